//! What every room machine shares: the time, fresh ids and the queues of output.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;

use super::event::{Part, RoomError, RoomEvent, RoomKind};
use super::io::{ConnectionId, RoomCommand, RoomInput};
use super::rfc4::Sender;
use super::status::RoomCounters;
use crate::identity::{AuthChain, Issuer, SignError, Ticket, Tickets};
use crate::link::Delivery;
use crate::{Instant, Rng, UnixTime, WallClock};

/// With this many commands unread, sending fails.
const MAX_COMMANDS: usize = 4096;
/// With this many events unread, movement is dropped.
const MAX_LOSSY_EVENTS: usize = 16 * 1024;
/// With this many events or bytes unread, the session stops rather than lose a reliable message.
const MAX_EVENTS: usize = 64 * 1024;
const MAX_EVENT_BYTES: usize = 32 << 20;

/// Offered to every machine; each takes what is its own.
#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    Io(ConnectionId, &'a RoomInput),
    Signature(Ticket, &'a Result<AuthChain, SignError>),
    Timeout,
}

/// What a room passes up to the exchange of messages.
#[derive(Debug)]
pub(super) enum Notice {
    Joined(Sender),
    Left(Sender),
    Packet(Sender, Delivery, Bytes),
    /// From this identity, which is no member: a streamer or a bot, say.
    ForeignPacket(String, Delivery, Bytes),
    Metadata(Sender, String),
}

#[derive(Debug)]
pub(super) struct Context {
    pub(super) now: Instant,
    pub(super) clock: WallClock,
    pub(super) counters: RoomCounters,
    pub(super) last_error: Option<RoomError>,
    /// The latest failure of each part, by its name, whether or not the part has recovered.
    pub(super) errors: BTreeMap<&'static str, RoomError>,
    /// Emptied before each call into the rooms returns.
    pub(super) notices: VecDeque<(RoomKind, Notice)>,
    rng: Rng,
    tickets: Tickets,
    last_id: u64,
    open: BTreeSet<ConnectionId>,
    commands: VecDeque<(ConnectionId, RoomCommand)>,
    /// The open connections that the application carries itself, and the commands for them.
    attached: BTreeSet<ConnectionId>,
    attached_commands: VecDeque<(ConnectionId, RoomCommand)>,
    events: VecDeque<(RoomEvent, usize)>,
    event_bytes: usize,
    /// The number and the bytes of the events that our owner has taken but not yet handed on.
    pub(super) unread_above: (usize, usize),
}

impl Context {
    pub(super) fn new(seed: u64, clock: WallClock) -> Self {
        Self {
            now: Instant::START,
            clock,
            counters: RoomCounters::default(),
            last_error: None,
            errors: BTreeMap::new(),
            notices: VecDeque::new(),
            rng: Rng::new(seed),
            tickets: Tickets::new(Issuer::Rooms),
            last_id: 0,
            open: BTreeSet::new(),
            commands: VecDeque::new(),
            attached: BTreeSet::new(),
            attached_commands: VecDeque::new(),
            events: VecDeque::new(),
            event_bytes: 0,
            unread_above: (0, 0),
        }
    }

    pub(super) fn unix_time(&self) -> UnixTime {
        self.clock.at(self.now)
    }

    /// An id for a connection that the application opens itself.
    pub(super) fn adopt(&mut self) -> ConnectionId {
        let id = self.next_id();
        self.attached.insert(id);
        id
    }

    fn next_id(&mut self) -> ConnectionId {
        self.last_id += 1;
        let id = ConnectionId::new(self.last_id);
        self.open.insert(id);
        id
    }

    pub(super) fn open(&mut self, command: RoomCommand) -> ConnectionId {
        let id = self.next_id();
        self.command(id, command);
        id
    }

    pub(super) fn command(&mut self, id: ConnectionId, command: RoomCommand) {
        let is_attached = self.attached.contains(&id);
        let queue = if is_attached { &mut self.attached_commands } else { &mut self.commands };
        queue.push_back((id, command));
    }

    /// Closes a connection, unless the driver has ended it or has yet to hear of it.
    pub(super) fn close(&mut self, id: ConnectionId) {
        use RoomCommand::{Http, JoinRoom, JoinTopicRoom, OpenSocket, PostJson};
        if !self.open.remove(&id) {
            return;
        }
        let opens = |command: &_| {
            matches!(
                command,
                Http { .. }
                    | PostJson { .. }
                    | OpenSocket { .. }
                    | JoinRoom { .. }
                    | JoinTopicRoom { .. }
            )
        };
        if self.commands.iter().any(|(queued, command)| *queued == id && opens(command)) {
            self.commands.retain(|(queued, _)| *queued != id);
        } else {
            self.command(id, RoomCommand::Close);
        }
        self.attached.remove(&id);
    }

    /// Whether an input is about a connection that we still care for.
    pub(super) fn admit(&mut self, id: ConnectionId, input: &RoomInput) -> bool {
        match input {
            RoomInput::Response { .. } | RoomInput::Left(_) | RoomInput::Failed(_) => {
                self.attached.remove(&id);
                self.open.remove(&id)
            }
            _ => self.open.contains(&id),
        }
    }

    pub(super) fn request_signature(&mut self, payload: &str) -> Ticket {
        let request = self.tickets.request(payload);
        let ticket = request.ticket();
        self.emit(RoomEvent::SignatureNeeded(request));
        ticket
    }

    /// Reports a failure and returns when to try again. Up to a tenth is added to `pause`, so
    /// that the clients of a restarted server do not all return at once.
    pub(super) fn retry(&mut self, part: Part, error: RoomError, pause: Duration) -> Instant {
        const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(600);
        let asked = match error {
            RoomError::Http { retry_after: Some(asked), .. } => asked.min(LONGEST_ASKED_PAUSE),
            _ => Duration::ZERO,
        };
        let pause = pause.max(asked) + self.rng.up_to(pause / 10);
        self.report(part, error, Some(pause));
        self.now + pause
    }

    pub(super) fn report(&mut self, part: Part, error: RoomError, retry_in: Option<Duration>) {
        tracing::debug!(?part, %error, ?retry_in, "room failure");
        self.last_error = Some(error.clone());
        self.errors.insert(part.as_str(), error.clone());
        if !self.is_overflowing() {
            self.emit(RoomEvent::Failed { part, error, retry_in });
        }
    }

    pub(super) fn emit(&mut self, event: RoomEvent) {
        self.emit_holding(0, event);
    }

    /// Queues an event that holds about `bytes` of a peer's or a server's data.
    pub(super) fn emit_holding(&mut self, bytes: usize, event: RoomEvent) {
        self.event_bytes += bytes;
        self.events.push_back((event, bytes));
    }

    /// Whether whoever carries this connection has left too many commands unread.
    pub(super) fn is_backlogged(&self, id: ConnectionId) -> bool {
        let is_attached = self.attached.contains(&id);
        (if is_attached { &self.attached_commands } else { &self.commands }).len() >= MAX_COMMANDS
    }

    pub(super) fn has_room_for_movement(&self) -> bool {
        self.events.len() < MAX_LOSSY_EVENTS
    }

    pub(super) fn is_overflowing(&self) -> bool {
        let (events, bytes) = self.unread_above;
        self.events.len() + events >= MAX_EVENTS || self.event_bytes + bytes >= MAX_EVENT_BYTES
    }

    pub(super) fn poll_attached_command(&mut self) -> Option<(ConnectionId, RoomCommand)> {
        self.attached_commands.pop_front()
    }

    pub(super) fn poll_driver_command(&mut self) -> Option<(ConnectionId, RoomCommand)> {
        self.commands.pop_front()
    }

    pub(super) fn poll_event(&mut self) -> Option<RoomEvent> {
        let (event, bytes) = self.events.pop_front()?;
        self.event_bytes -= bytes;
        Some(event)
    }
}

/// The pause after a number of failures in a row: 5 s, doubling to 60 s.
pub(super) fn backoff(failures: u32) -> Duration {
    Duration::from_secs((5 << failures.saturating_sub(1).min(4)).min(60))
}
