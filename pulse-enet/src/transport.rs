//! The client's end: a non-blocking byte transport.

mod dial;
mod path;
mod stall;

use std::io;
use std::time::Duration;

use pulse_core::Instant;
use pulse_core::link::{Delivery, DisconnectCode, LinkCommand, LinkId, LinkInput};

use self::dial::Dial;
use self::path::Path;
use self::stall::StallDetector;
use crate::clock;
use crate::connection::{Event, SendError};
use crate::waiter::{Waiter, Watch};

/// ENet keeps its deadlines to itself, so it is polled: often while an answer is awaited.
const BUSY_POLL: Duration = Duration::from_millis(10);
const IDLE_POLL: Duration = Duration::from_millis(100);
/// How often the round trip is reported and a quiet server is pinged.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// ENet's estimate starts at 500 ms and is replaced by the first measurement.
const FIRST_CHECK: Duration = Duration::from_millis(100);

/// Carries [`LinkCommand`]s to a Pulse server over ENet and reports [`LinkInput`]s.
///
/// No method blocks. Call [`poll`](Self::poll) every frame, or whenever a [`Waiter`] wakes or
/// [`poll_timeout`](Self::poll_timeout) passes; then hand over the core's commands and
/// [`flush`](Self::flush). Dropping the transport tells the server goodbye.
///
/// A reliable message is delivered or the link ends: one that cannot be queued is reported as
/// [`LinkInput::Failed`]. While the network holds what we send, it reports [`LinkInput::Stalled`].
///
/// ```no_run
/// use pulse_core::link::{LinkCommand, LinkId, LinkInput};
/// use pulse_enet::{Transport, Waiter};
///
/// let mut waiter = Waiter::new()?;
/// let mut transport = Transport::new();
/// transport.notify(&waiter, 0)?;
/// let endpoint = "localhost:7777".parse()?;
/// transport.handle_command(LinkCommand::Connect { link: LinkId::new(1), endpoint });
/// while let Some(deadline) = transport.poll_timeout() {
///     waiter.wait(Some(deadline))?;
///     transport.poll(|_link, input| {
///         if let LinkInput::Message { bytes, .. } = input {
///             println!("{} bytes", bytes.len());
///         }
///     });
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Transport {
    timeout: Duration,
    watch: Option<Watch>,
    link: Option<(LinkId, Stage)>,
    last_poll: Instant,
}

#[derive(Debug)]
enum Stage {
    Dialing(Dial),
    Open {
        path: Path,
        next_check: Instant,
        stall: StallDetector,
    },
    /// Over, for a reason that the next poll reports.
    Failed(String),
}

impl Default for Transport {
    fn default() -> Self {
        Self::new()
    }
}

impl Transport {
    /// How long a server may be silent unless [`with_timeout`](Self::with_timeout) says otherwise.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

    /// A transport without a link. It opens no socket until told to connect.
    pub fn new() -> Self {
        Self { timeout: Self::DEFAULT_TIMEOUT, watch: None, link: None, last_poll: clock::now() }
    }

    /// Sets how long a server may be silent before the link counts as lost: at least a second,
    /// as an idle server speaks only twice in one.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.max(2 * CHECK_INTERVAL);
        self
    }

    /// Makes this transport's datagrams wake `waiter`, which reports them under `key` (any number
    /// below `usize::MAX`). Call it once.
    pub fn notify(&mut self, waiter: &Waiter, key: usize) -> io::Result<()> {
        let watch = self.watch.insert(waiter.watch(key));
        let paths = match &mut self.link {
            Some((_, Stage::Dialing(dial))) => dial.paths.as_mut_slice(),
            Some((_, Stage::Open { path, .. })) => std::slice::from_mut(path),
            _ => &mut [],
        };
        paths.iter_mut().try_for_each(|path| watch.add(&mut path.socket))
    }

    /// Carries out one command. Messages are queued until the next flush or poll.
    pub fn handle_command(&mut self, command: LinkCommand) {
        match command {
            LinkCommand::Connect { link, endpoint } if endpoint.is_webtransport() => {
                let cause = format!("{endpoint} is for browsers; name the server as HOST:PORT");
                self.link = Some((link, Stage::Failed(cause)));
            }
            LinkCommand::Connect { link, endpoint } => {
                self.link = None;
                let now = clock::now();
                let mut dial = Dial::new(now, endpoint);
                dial.advance(now, self.timeout, self.watch.as_ref());
                self.link = Some((link, Stage::Dialing(dial)));
            }
            LinkCommand::Send { delivery, bytes } => self.send(delivery, &bytes),
            LinkCommand::Close => self.link = None,
            other => tracing::warn!(?other, "this transport does not know the command"),
        }
    }

    fn send(&mut self, delivery: Delivery, bytes: &[u8]) {
        // Without a link, its end has been or will be reported.
        let Some((_, stage)) = &mut self.link else { return };
        let outcome = match stage {
            Stage::Open { path, stall, .. } => {
                if stall.handle_send(clock::now(), delivery) {
                    path.connection.ping();
                }
                path.connection.send(delivery, bytes)
            }
            Stage::Dialing(_) => Err(SendError::NotOpen),
            Stage::Failed(_) => return,
        };
        if let (Err(error), Delivery::Reliable) = (outcome, delivery) {
            *stage = Stage::Failed(format!("cannot send: {error}"));
        }
    }

    /// Puts queued messages on the wire.
    pub fn flush(&mut self) {
        if let Some((_, Stage::Open { path, .. })) = &mut self.link {
            path.flush(clock::now());
        }
    }

    /// Reads the socket, runs the timers and reports what happened, in order.
    pub fn poll(&mut self, mut on_input: impl FnMut(LinkId, LinkInput<'_>)) {
        let now = clock::now();
        self.last_poll = now;
        let Some((link, stage)) = &mut self.link else { return };
        let mut ended = false;
        let mut report = |input: LinkInput<'_>| {
            if !ended {
                ended = matches!(input, LinkInput::Closed(_) | LinkInput::Failed(_));
                on_input(*link, input);
            }
        };
        match stage {
            Stage::Dialing(dial) => match dial.poll(now, |event| report(to_input(event))) {
                Some(path) => {
                    let (next_check, stall) = (now + FIRST_CHECK, StallDetector::default());
                    *stage = Stage::Open { path, next_check, stall };
                }
                None => {
                    dial.advance(now, self.timeout, self.watch.as_ref());
                    if let Some(failure) = dial.failure(now) {
                        report(LinkInput::Failed(&failure));
                    }
                }
            },
            Stage::Open { path, next_check, stall } => {
                poll_open(now, path, next_check, &mut report);
                poll_stall(now, path, stall, report);
            }
            Stage::Failed(failure) => report(LinkInput::Failed(failure)),
        }
        if ended {
            self.link = None;
        }
    }

    /// When, on the [`clock`], to poll again even if no datagram comes. `None` without a link.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let stage = &self.link.as_ref()?.1;
        let pause = match stage {
            Stage::Failed(_) => Duration::ZERO,
            Stage::Open { path, .. } if path.has_more => Duration::ZERO,
            Stage::Open { path, .. } if path.connection.backlog() == 0 => IDLE_POLL,
            Stage::Open { .. } | Stage::Dialing(_) => BUSY_POLL,
        };
        let stall_check = match stage {
            Stage::Open { stall, .. } => stall.poll_timeout(self.last_poll),
            _ => None,
        };
        stall_check.into_iter().chain([self.last_poll + pause]).min()
    }
}

fn poll_open(
    now: Instant,
    path: &mut Path,
    next_check: &mut Instant,
    mut report: impl FnMut(LinkInput<'_>),
) {
    // Reading comes first: after a stalled frame, the server's signs of life are in the socket.
    if let Err(refusal) = path.poll(now, |event| report(to_input(event))) {
        report(LinkInput::Failed(&format!("the server sent {refusal}")));
    } else if path.connection.is_silent(now) {
        report(LinkInput::Closed(DisconnectCode::None));
    } else if now >= *next_check {
        *next_check = now + CHECK_INTERVAL;
        report(LinkInput::RoundTrip(path.connection.round_trip()));
        // ENet's retries back off, and could sleep through the end of a short outage.
        if now - path.connection.last_heard() >= CHECK_INTERVAL {
            path.connection.ping();
            path.flush(now);
        }
    }
}

fn poll_stall(
    now: Instant,
    path: &mut Path,
    stall: &mut StallDetector,
    report: impl FnOnce(LinkInput<'_>),
) {
    stall.handle_confirmation(path.connection.confirmed_until());
    // After a long frame, the acknowledgements may be among what is still unread.
    if !path.has_more
        && let Some(is_stalled) = stall.poll_change(now, path.connection.round_trip())
    {
        report(LinkInput::Stalled(is_stalled));
    }
    if stall.poll_ping(now) {
        path.connection.ping();
        path.flush(now);
    }
}

fn to_input(event: Event<'_>) -> LinkInput<'_> {
    match event {
        Event::Connected => LinkInput::Connected,
        Event::Message { delivery, bytes } => LinkInput::Message { delivery, bytes },
        Event::Closed(code) => LinkInput::Closed(code),
    }
}
