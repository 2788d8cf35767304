//! Keeps us in the one LiveKit room that carries private and community chat, whatever the realm.

use std::time::Duration;

use super::channel::{self, Channel, ChatPrivacy, Members};
use crate::bucket::Bucket;
use crate::rooms::adapter::Route;
use crate::rooms::connect::Connections;
use crate::rooms::context::{Context, Input, backoff};
use crate::rooms::desired::Desired;
use crate::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use crate::rooms::rfc4::{Chat, ChatReaction, Message};
use crate::rooms::transport::{Fetch, JOIN_TIMEOUT, RECONNECT_TIMEOUT, route_in};
use crate::rooms::{Gatekeeper, Part, RoomError, RoomEvent, RoomState, Rooms, SendError};
use crate::{Address, Instant};

/// The router drops what exceeds 5 a second in bursts of 10. This leaves room for jitter.
const COMMUNITY_BURST: u32 = 8;
const COMMUNITY_REFILL: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
enum Phase {
    #[default]
    Off,
    LoggingIn(Fetch),
    InRoom {
        id: ConnectionId,
        state: RoomState,
        give_up: Option<Instant>,
    },
    Waiting(Instant),
    Refused,
}

#[derive(Debug)]
pub(super) struct PrivateChat {
    /// The latest gatekeeper that was known. It is kept between realms, and in one that has none.
    gatekeeper: Option<Gatekeeper>,
    me: Option<Address>,
    phase: Phase,
    reported: RoomState,
    /// Attempts in a row that never connected.
    failures: u32,
    members: Members,
    community_rate: Bucket,
}

impl Default for PrivateChat {
    fn default() -> Self {
        Self {
            gatekeeper: None,
            me: None,
            phase: Phase::Off,
            reported: RoomState::None,
            failures: 0,
            members: Members::default(),
            community_rate: Bucket::new(COMMUNITY_BURST, COMMUNITY_REFILL),
        }
    }
}

impl PrivateChat {
    /// The only error is a kick, which ends the session.
    pub(super) fn handle(&mut self, cx: &mut Context, input: Input<'_>) -> Result<(), RoomError> {
        match self.advance(cx, input) {
            Err(kick @ RoomError::Kicked(_)) => return Err(kick),
            Err(error) => self.fail(cx, error),
            Ok(()) => {}
        }
        Ok(())
    }

    fn advance(&mut self, cx: &mut Context, input: Input<'_>) -> Result<(), RoomError> {
        match (&mut self.phase, input) {
            (Phase::LoggingIn(fetch), _) => {
                let Some(answer) = fetch.handle(cx, input) else { return Ok(()) };
                let Route::LiveKit(url, token) = route_in(&answer?)? else {
                    return Err(RoomError::Protocol("a chat room that is not on LiveKit"));
                };
                let id = cx.open(RoomCommand::JoinTopicRoom { url: url.expose(), token });
                let (state, give_up) = (RoomState::Connecting, Some(cx.now + JOIN_TIMEOUT));
                self.phase = Phase::InRoom { id, state, give_up };
            }
            (Phase::InRoom { id, state, give_up }, Input::Io(about, input)) if *id == about => {
                match input {
                    RoomInput::Opened => {
                        (*state, *give_up, self.failures) = (RoomState::Connected, None, 0);
                    }
                    RoomInput::Reconnecting if *state == RoomState::Connected => {
                        *state = RoomState::Reconnecting;
                        *give_up = Some(cx.now + RECONNECT_TIMEOUT);
                    }
                    other => return self.receive(cx, other),
                }
            }
            (Phase::InRoom { give_up: Some(at), .. }, Input::Timeout) if cx.now >= *at => {
                return Err(RoomError::Timeout);
            }
            _ => {}
        }
        Ok(())
    }

    fn receive(&mut self, cx: &mut Context, input: &RoomInput) -> Result<(), RoomError> {
        match input {
            RoomInput::Participant { identity, metadata } => {
                self.members.insert(identity, metadata)
            }
            RoomInput::ParticipantLeft(identity) => self.members.remove(identity),
            RoomInput::TopicData { sender, topic, bytes } => {
                let Some(event) = self.me.and_then(|me| channel::read(me, sender, topic, bytes))
                else {
                    cx.counters.untrusted += 1;
                    return Ok(());
                };
                // The room lists a newcomer up to 3 s after their first data, and we may want to answer.
                if sender.parse().is_ok_and(|address| self.members.privacy(address).is_none()) {
                    self.members.insert(sender, "");
                }
                cx.counters.packets_received += 1;
                cx.counters.bytes_received += bytes.len() as u64;
                cx.emit_holding(bytes.len(), event);
            }
            other => return RoomError::ending(other).map_or(Ok(()), Err),
        }
        Ok(())
    }

    fn fail(&mut self, cx: &mut Context, error: RoomError) {
        self.close(cx);
        self.failures = self.failures.saturating_add(1);
        self.phase = if error.refusal().is_some() {
            cx.report(Part::PrivateChat, error, None);
            Phase::Refused
        } else {
            Phase::Waiting(cx.retry(Part::PrivateChat, error, backoff(self.failures)))
        };
    }

    fn close(&mut self, cx: &mut Context) {
        match std::mem::take(&mut self.phase) {
            Phase::LoggingIn(fetch) => fetch.close(cx),
            Phase::InRoom { id, .. } => cx.close(id),
            _ => {}
        }
        self.members = Members::default();
    }

    pub(super) fn reconcile(&mut self, cx: &mut Context, desired: &Desired, rooms: &Connections) {
        let named = match rooms.info() {
            Some(realm) => desired.gatekeeper_for(realm),
            // The realm that is being asked may have a gatekeeper of its own.
            None => desired.gatekeeper.as_ref().filter(|_| desired.realm.is_none()),
        };
        let is_moved = named.is_some_and(|named| self.gatekeeper.as_ref() != Some(named));
        if is_moved {
            self.gatekeeper = named.cloned();
        }
        let is_off = desired.livekit_off || desired.is_halted || rooms.is_stopped();
        let me = desired.identity.filter(|_| desired.wants_private_chat && !is_off);
        if std::mem::replace(&mut self.me, me) != me || is_moved {
            self.close(cx);
            self.failures = 0;
        }
        let is_due = match self.phase {
            Phase::Off => me.is_some(),
            Phase::Waiting(until) => cx.now >= until,
            _ => false,
        };
        if let Some(gatekeeper) = self.gatekeeper.as_ref().filter(|_| is_due) {
            let url = gatekeeper.route("/private-messages/token");
            let metadata = desired.login_metadata(&url, None, None);
            self.phase = Phase::LoggingIn(Fetch::signed(cx, "GET", url, &metadata));
        }
        let state = self.state();
        if std::mem::replace(&mut self.reported, state) != state {
            cx.emit(RoomEvent::PrivateChatState(state));
        }
    }

    /// Forgets a refusal and cuts a pause short.
    pub(super) fn retry(&mut self) {
        if matches!(self.phase, Phase::Waiting(_) | Phase::Refused) {
            self.phase = Phase::Off;
        }
    }

    /// A room that is reconnecting takes the message too, and its driver holds it.
    fn send(&mut self, cx: &mut Context, to: &Channel, message: &Message) -> Result<(), SendError> {
        let Phase::InRoom { id, state: RoomState::Connected | RoomState::Reconnecting, .. } =
            self.phase
        else {
            return Err(SendError::NotConnected);
        };
        let ((topic, recipient), bytes) = (self.members.address(to)?, message.encode()?);
        if cx.is_backlogged(id) {
            return Err(SendError::Backlog);
        }
        if matches!(to, Channel::Community(_)) && !self.community_rate.take(cx.now) {
            return Err(SendError::TooFast);
        }
        cx.counters.packets_sent += 1;
        cx.counters.bytes_sent += bytes.len() as u64;
        cx.command(id, RoomCommand::SendTopicData { topic, recipients: vec![recipient], bytes });
        Ok(())
    }

    pub(super) fn state(&self) -> RoomState {
        match self.phase {
            Phase::Off => RoomState::None,
            Phase::LoggingIn(_) => RoomState::Connecting,
            Phase::InRoom { state, .. } => state,
            Phase::Waiting(_) => RoomState::Disconnected,
            Phase::Refused => RoomState::Refused,
        }
    }

    pub(super) fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match &self.phase {
            Phase::LoggingIn(fetch) => Some(fetch.deadline()),
            Phase::InRoom { give_up, .. } => *give_up,
            Phase::Waiting(until) => Some(*until),
            Phase::Off | Phase::Refused => None,
        }
    }
}

/// Private and community chat.
impl Rooms {
    /// Joins or leaves the gatekeeper's chat room, in which everyone who is online can be reached.
    /// It is off by default. The room is kept through a hold and a change of realm.
    pub fn set_private_chat(&mut self, now: Instant, enabled: bool) {
        self.change(now, |rooms| rooms.desired.wants_private_chat = enabled);
    }

    /// From whom a player wants private messages, or `None` if they are not in the chat room.
    pub fn chat_privacy(&self, address: Address) -> Option<ChatPrivacy> {
        self.services.chat.members.privacy(address)
    }

    /// Sends a line of private or community chat, and returns it as others receive it.
    ///
    /// The room keeps nothing for those who are offline, so sending to them is an error.
    pub fn send_channel_chat(
        &mut self,
        now: Instant,
        channel: &Channel,
        text: &str,
    ) -> Result<Chat, SendError> {
        let line = self.outbox.chat(self.cx.clock.at(now), text);
        self.send_in_channel(now, channel, &Message::Chat(line.clone())).map(|()| line)
    }

    /// Puts an emoji on the line with this [id](Chat::id) in a private or community chat.
    pub fn send_channel_reaction(
        &mut self,
        now: Instant,
        channel: &Channel,
        emoji: i32,
        message_id: &str,
    ) -> Result<(), SendError> {
        let reaction = ChatReaction::new(emoji, message_id, self.desired.identity);
        self.send_in_channel(now, channel, &Message::ChatReaction(reaction))
    }

    fn send_in_channel(
        &mut self,
        now: Instant,
        channel: &Channel,
        message: &Message,
    ) -> Result<(), SendError> {
        self.change(now, |rooms| rooms.services.chat.send(&mut rooms.cx, channel, message))
    }
}
