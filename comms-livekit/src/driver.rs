//! The application's side: commands in, inputs out, and a task for each connection.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use pulse_core::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use pulse_core::{Client, Instant, UnixTime, WallClock};

use crate::builder::{BuildError, Builder, Options};
use crate::inbox::{Goal, Inbox, Origin, QueuedInput};
use crate::media::{Media, SocketVoice};
use crate::queues::{self, DriverEnd, LEAVE_GRACE, TaskEnd};
use crate::runtime::Runtime;
use crate::timer_hold::TimerHold;
use crate::{request, room, socket};

const MAX_CONNECTIONS: usize = 256;
/// Keeps a backlog from stalling a frame, or from overflowing the client's events.
const INPUTS_PER_CALL: usize = 2048;

/// Carries out one client's [`RoomCommand`]s and collects the [`RoomInput`]s that result.
///
/// Drivers are cheap, so make one for each client. Dropping one leaves its rooms, and blocks for
/// up to two seconds while it does. On a [lent runtime](Builder::runtime) it does not block:
/// await [`close`](Self::close) before that runtime stops.
pub struct RoomDriver {
    connections: BTreeMap<ConnectionId, Connection>,
    next_serial: u64,
    inbox: Arc<Inbox>,
    media: Media,
    options: Arc<Options>,
    runtime: Runtime,
    timer_hold: TimerHold,
}

/// A connection whose last input the application has not read yet.
struct Connection {
    serial: u64,
    /// `None` once the driver itself has ended it.
    driver_end: Option<DriverEnd>,
}

impl RoomDriver {
    /// A driver with the default settings, on a thread that all drivers of the process share.
    pub fn new() -> Result<Self, BuildError> {
        Self::builder().build()
    }

    /// Starts from the default settings.
    pub fn builder() -> Builder {
        Builder::new()
    }

    pub(crate) fn assemble(runtime: Runtime, options: Arc<Options>, inbox: Arc<Inbox>) -> Self {
        let timer_hold = TimerHold::default();
        let media = match &options.backend {
            room::Backend::Native => Media::new(),
            #[cfg(feature = "sdk")]
            room::Backend::Sdk(voice) => voice.media().clone(),
        };
        let connections = BTreeMap::new();
        Self { connections, next_serial: 0, inbox, media, options, runtime, timer_hold }
    }

    /// Switches voice chat on, and returns its controls. Until the first call, no audio is received.
    ///
    /// A driver that is used without a [`Client`] knows no distances and no realm. It hears
    /// everyone, and speaks in every room.
    #[cfg(feature = "voice")]
    pub fn voice(&self) -> crate::Voice {
        crate::Voice::of(self.media.clone())
    }

    /// Hands `client` what has arrived, runs its timers and starts on its commands. It never
    /// blocks. Call it every frame; or on waking, at [`Client::poll_timeout`] and after giving the
    /// client something to send.
    ///
    /// A large backlog is spread over several calls, and keeps the driver ready until it is gone.
    /// A loop that also has a Pulse transport calls [`receive`](Self::receive) and
    /// [`transmit`](Self::transmit) instead, so that timers run once, after both sides are read.
    pub fn drive(&mut self, client: &mut Client, now: Instant) {
        if self.receive(client, now) {
            client.handle_timeout(now);
        }
        self.transmit(client);
    }

    /// Hands `client` the calendar time and up to 2,048 inputs, and starts on the commands that
    /// result. Returns whether [`Client::handle_timeout`] may be called now.
    ///
    /// It returns `false` while input is unread, because a timer would take a peer for silent
    /// whose messages are waiting. What piled up while the caller stalled is read whole first.
    /// Beyond that, a flood holds timers off for one second at a time.
    #[must_use = "timers must not run while this is false"]
    pub fn receive(&mut self, client: &mut Client, now: Instant) -> bool {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        client.set_wall_clock(WallClock::new(now, UnixTime::default() + since_epoch));
        for _ in 0..INPUTS_PER_CALL {
            let Some((id, input)) = self.poll_input() else {
                return self.timer_hold.after_reading(now, 0, 0);
            };
            client.handle_room_input(now, id, input);
            self.run_commands(client);
        }
        self.timer_hold.after_reading(now, INPUTS_PER_CALL, self.inbox.len())
    }

    /// Starts on `client`'s commands, and calls the [waker](Builder::waker) if input is left.
    /// The commands of [attached](Client::attach_room) rooms stay for
    /// [`Client::poll_room_command`].
    pub fn transmit(&mut self, client: &mut Client) {
        self.run_commands(client);
        self.media.follow(client, self.connections.iter().map(|(&id, open)| (id, open.serial)));
        self.inbox.wake_if_pending();
    }

    /// Whether input is waiting, so that a loop should turn again instead of sleeping.
    pub fn has_input(&self) -> bool {
        self.inbox.len() > 0
    }

    /// Starts on a command and returns at once.
    ///
    /// What is sent before a connection opens waits for it. What is sent before
    /// [`RoomCommand::Close`] on an open connection still goes out. Commands for a connection
    /// that has ended are ignored, and opening under an id in use closes the earlier connection.
    pub fn handle_command(&mut self, id: ConnectionId, command: RoomCommand) {
        match command {
            RoomCommand::Http { .. }
            | RoomCommand::PostJson { .. }
            | RoomCommand::OpenSocket { .. }
            | RoomCommand::JoinRoom { .. }
            | RoomCommand::JoinTopicRoom { .. } => self.open(id, command),
            RoomCommand::Close => _ = self.connections.remove(&id),
            command => {
                let driver_end = self.connections.get(&id).and_then(|c| c.driver_end.as_ref());
                if let Some(driver_end) = driver_end
                    && let Err(overflow) = driver_end.send(command, &self.inbox)
                {
                    self.fail(driver_end.origin, overflow.to_string());
                }
            }
        }
    }

    /// The next input, in order of arrival. Call it until it returns `None`.
    pub fn poll_input(&mut self) -> Option<(ConnectionId, RoomInput)> {
        loop {
            let QueuedInput { origin, input, share } = self.inbox.pop()?;
            if self.connections.get(&origin.id).is_some_and(|c| c.serial == origin.serial) {
                if share.is_none() {
                    self.connections.remove(&origin.id);
                }
                return Some((origin.id, input));
            }
        }
    }

    /// Blocks until [`poll_input`](Self::poll_input) is worth calling, or returns `false` when
    /// the time is up.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.inbox.block_until(Goal::InputWaiting, timeout)
    }

    /// Resolves when [`poll_input`](Self::poll_input) is worth calling. It works on any executor,
    /// and cancelling it loses nothing.
    pub async fn ready(&self) {
        self.inbox.until(Goal::InputWaiting).await;
    }

    /// Closes every connection and waits until each has said goodbye, two seconds at most.
    pub async fn close(mut self) {
        self.connections.clear();
        self.inbox.until(Goal::TasksEnded).await;
    }

    /// How many unreliable packets were dropped, in either direction, because a queue was full,
    /// the room was not connected or the packet was too large.
    pub fn dropped_packets(&self) -> u64 {
        self.inbox.dropped()
    }

    fn run_commands(&mut self, client: &mut Client) {
        while let Some((id, command)) = client.poll_driver_command() {
            self.handle_command(id, command);
        }
    }

    fn open(&mut self, id: ConnectionId, command: RoomCommand) {
        let origin = Origin { id, serial: self.next_serial };
        self.next_serial += 1;
        self.connections.remove(&id);
        if self.connections.len() >= MAX_CONNECTIONS {
            return self
                .fail(origin, format!("a driver holds {MAX_CONNECTIONS} connections at most"));
        }
        let (driver_end, task_end) = queues::pair(origin, &self.inbox);
        self.connections
            .insert(id, Connection { serial: origin.serial, driver_end: Some(driver_end) });
        let (media, options) = (self.media.clone(), self.options.clone());
        self.runtime.handle().spawn(serve(command, media, origin.serial, options, task_end));
    }

    fn fail(&mut self, origin: Origin, cause: String) {
        self.connections.insert(origin.id, Connection { serial: origin.serial, driver_end: None });
        self.inbox.push(QueuedInput { origin, input: RoomInput::Failed(cause), share: None });
    }
}

async fn serve(
    command: RoomCommand,
    media: Media,
    serial: u64,
    options: Arc<Options>,
    mut task_end: TaskEnd,
) {
    let closed = task_end.reporter.closed();
    let out_of_time = async {
        closed.await;
        tokio::time::sleep(LEAVE_GRACE).await;
    };
    let work = async {
        match command {
            RoomCommand::Http { method, url, headers } => {
                task_end
                    .reporter
                    .unless_closed(request::run(&options, method, &url, &headers, String::new()))
                    .await
            }
            RoomCommand::PostJson { url, body } => {
                let request = request::run(&options, "POST", &url, &[], body);
                task_end.reporter.unless_closed(request).await
            }
            RoomCommand::OpenSocket { url, subprotocol } => {
                let voice = SocketVoice::new(&media, serial, subprotocol);
                socket::run(&options, &url, subprotocol, voice, &mut task_end).await
            }
            // Boxed, so that requests and sockets do not pay for the size of a room.
            RoomCommand::JoinRoom { url, token } => {
                let kind = room::Kind::Players(media.open_room(serial));
                Box::pin(room::run(&options, &url, token, kind, &mut task_end)).await
            }
            RoomCommand::JoinTopicRoom { url, token } => {
                Box::pin(room::run(&options, &url, token, room::Kind::Topics, &mut task_end)).await
            }
            _ => None,
        }
    };
    let last = tokio::select! {
        last = work => last,
        () = out_of_time => None,
    };
    if let Some(last) = last {
        task_end.finish(last);
    }
}

impl Drop for RoomDriver {
    fn drop(&mut self) {
        self.connections.clear();
        // Blocking a lent runtime could stall the very tasks that are waited for.
        if matches!(self.runtime, Runtime::Shared(_)) {
            self.inbox.block_until(Goal::TasksEnded, LEAVE_GRACE);
        }
    }
}

impl fmt::Debug for RoomDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("RoomDriver");
        shown.field("connections", &self.connections.keys()).finish_non_exhaustive()
    }
}
