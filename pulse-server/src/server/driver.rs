//! One thread of a server: it moves messages between its listeners and its shard of the relay.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mio::{Events, Poll};
use pulse_core::Instant;
use pulse_enet::clock;

use super::listener::{Event, Listener, OnEvent, Prefix};
use super::verifier::Verifier;
use super::{Shared, lock};
use crate::metrics::{Metrics, SocketStats};
use crate::{Relay, RelayCommand};

/// How long one spell of reading may put off a tick.
const READ_SLICE: Duration = Duration::from_millis(5);
/// While packets keep coming, they are read this often and not as each arrives. Waking up costs
/// more than reading a packet does, and inputs wait for the tick anyway.
const READ_INTERVAL: Duration = Duration::from_millis(5);
/// After reading this many, the thread comes back sooner, lest a small socket buffer overflow.
const MANY_PACKETS: usize = 192;
/// A long tick is sent in steps of about this many messages, with reading in between.
const TICK_STEP: usize = 2048;
/// How often an idle thread shows that it is alive.
const IDLE_TURN: Duration = Duration::from_millis(250);
/// How long a stopping server waits for its goodbyes to be acknowledged.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Driver {
    shard: u8,
    relay: Relay,
    /// A listener's index is the transport in its connections' ids.
    listeners: Vec<Box<dyn Listener>>,
    verifier: Verifier,
    poll: Poll,
    events: Events,
    shared: Arc<Shared>,
    last_read: Instant,
    /// The time spent awake, up to `awake_since`.
    busy: Duration,
    awake_since: Instant,
    /// The time, and the busy time, at which the relay was last told the load.
    last_load: (Instant, Duration),
}

impl Driver {
    pub(super) fn new(
        shard: u8,
        relay: Relay,
        listeners: Vec<Box<dyn Listener>>,
        verifier: Verifier,
        poll: Poll,
        shared: Arc<Shared>,
    ) -> Self {
        let now = clock::now();
        Self {
            shard,
            relay,
            listeners,
            verifier,
            poll,
            events: Events::with_capacity(8),
            shared,
            last_read: now,
            busy: Duration::ZERO,
            awake_since: now,
            last_load: (now, Duration::ZERO),
        }
    }

    pub(super) fn run(mut self) -> io::Result<()> {
        while !self.shared.stopping.load(Ordering::Relaxed) {
            let packets = self.turn()?;
            self.sleep(packets)?;
        }
        let deadline = clock::now() + SHUTDOWN_GRACE;
        loop {
            self.relay.close_all();
            let packets = self.turn()?;
            if self.next_deadline().is_none() || clock::now() >= deadline {
                return Ok(());
            }
            self.sleep(packets)?;
        }
    }

    /// Gives how many packets it read, or `usize::MAX` if more are waiting.
    fn turn(&mut self) -> io::Result<usize> {
        self.relay.handle_wall_clock(clock::wall_clock());
        let mut packets = self.read()?;
        let now = clock::now();
        self.each_listener(|listener, on_event| listener.handle_timeout(now, on_event));
        if self.relay.poll_timeout().is_some_and(|due| now >= due) {
            self.report_load(now);
        }
        self.relay.begin_tick(now);
        while self.send_step() {
            if clock::now() - self.last_read >= READ_INTERVAL / 2 {
                packets = packets.max(self.read()?);
                self.relay.publish();
            }
        }
        self.publish_metrics();
        Ok(packets)
    }

    /// Lends out each listener, with a sink that leads to the relay.
    fn each_listener(&mut self, mut work: impl FnMut(&mut dyn Listener, OnEvent)) {
        for (transport, listener) in self.listeners.iter_mut().enumerate() {
            let (prefix, relay) = (Prefix { transport, shard: self.shard }, &mut self.relay);
            work(&mut **listener, &mut |now, connection, event| {
                let connection = prefix.add(connection);
                match event {
                    Event::Connected(ip) => relay.handle_connect(now, connection, ip),
                    Event::Message(bytes) => relay.handle_message(now, connection, bytes),
                    Event::Congestion(congested) => relay.handle_congestion(connection, congested),
                    Event::Closed(code) => relay.handle_disconnect(connection, code),
                }
            });
        }
    }

    fn read(&mut self) -> io::Result<usize> {
        let (deadline, mut packets) = (clock::now() + READ_SLICE, 0);
        self.each_listener(|listener, on_event| packets += listener.receive(deadline, on_event));
        self.last_read = clock::now();
        self.verifier.exchange(self.last_read, &mut self.relay)?;
        Ok(if self.last_read < deadline { packets } else { usize::MAX })
    }

    /// Whether the tick has more to send.
    fn send_step(&mut self) -> bool {
        let more = self.relay.continue_tick(TICK_STEP);
        let now = clock::now();
        while let Some(command) = self.relay.poll_command() {
            match command {
                RelayCommand::Send { to, delivery, bytes } => {
                    let (transport, to) = Prefix::split(to);
                    self.listeners[transport].send(now, to, delivery, bytes);
                }
                RelayCommand::Close { connection, code } => {
                    let (transport, connection) = Prefix::split(connection);
                    self.listeners[transport].close(now, connection, code);
                }
            }
        }
        self.listeners.iter_mut().for_each(|listener| listener.flush(now));
        more
    }

    fn next_deadline(&self) -> Option<Instant> {
        let listeners = self.listeners.iter().filter_map(|listener| listener.poll_timeout());
        listeners.chain(self.relay.poll_timeout()).min()
    }

    /// `packets` were read in the last turn.
    fn sleep(&mut self, packets: usize) -> io::Result<()> {
        let now = clock::now();
        self.note_busy(now);
        let interval = match packets {
            0 => None,
            1..MANY_PACKETS => Some(READ_INTERVAL),
            usize::MAX => return Ok(()),
            _ => Some(READ_INTERVAL / 4),
        };
        if let Some(interval) = interval {
            // The listeners' timers can wait that long, but a tick is on time.
            let next_read = self.last_read + interval;
            let tick = self.relay.poll_timeout().filter(|&due| due < next_read + interval / 2);
            std::thread::sleep(tick.unwrap_or(next_read) - now);
        } else {
            let longest = self.next_deadline().map_or(IDLE_TURN, |deadline| deadline - now);
            match self.poll.poll(&mut self.events, Some(longest.min(IDLE_TURN))) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        self.awake_since = clock::now();
        Ok(())
    }

    fn note_busy(&mut self, now: Instant) {
        self.busy += now - std::mem::replace(&mut self.awake_since, now);
    }

    fn report_load(&mut self, now: Instant) {
        self.note_busy(now);
        let (then, busy_then) = std::mem::replace(&mut self.last_load, (now, self.busy));
        self.relay.handle_load((self.busy - busy_then).div_duration_f32(now - then));
    }

    fn publish_metrics(&self) {
        let mut socket = SocketStats { busy: self.busy, ..SocketStats::default() };
        self.listeners.iter().for_each(|listener| listener.count(&mut socket));
        let report = &self.shared.reports[usize::from(self.shard)];
        *lock(&report.metrics) = Metrics { relay: self.relay.stats(), socket };
        report.note_turn(clock::now());
    }
}
