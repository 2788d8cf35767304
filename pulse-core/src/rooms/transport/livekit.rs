//! A LiveKit room as a driver or the application reports it: who is in it, and what they send.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;

use super::room::MAX_MEMBERS;
use crate::link::Delivery;
use crate::rooms::context::{Context, Input, Notice};
use crate::rooms::event::{RoomError, RoomEvent, RoomKind};
use crate::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use crate::rooms::rfc4::{Recipients, Sender};
use crate::rooms::status::RoomState;
use crate::rooms::url::Url;
use crate::text::{Secret, excerpt};
use crate::{Address, Instant};

pub(in crate::rooms) const JOIN_TIMEOUT: Duration = Duration::from_secs(30);
pub(in crate::rooms) const RECONNECT_TIMEOUT: Duration = Duration::from_secs(60);
/// The server lists a newcomer up to 3 s after their first data. One it never lists is a straggler
/// from someone who has left, and no leave will come for them.
const UNLISTED_LIFETIME: Duration = Duration::from_secs(10);
const MAX_METADATA_BYTES: usize = 64 * 1024;

#[derive(Debug)]
pub(in crate::rooms) struct LiveKitRoom {
    kind: RoomKind,
    id: ConnectionId,
    state: RoomState,
    /// The application's own room gets no deadline from us.
    is_attached: bool,
    give_up: Option<Instant>,
    members: BTreeMap<Sender, Member>,
    next_sweep: Option<Instant>,
    fresh_token: Option<Secret>,
}

#[derive(Debug)]
struct Member {
    /// As the server spells it, since recipients are matched exactly.
    identity: String,
    unlisted_until: Option<Instant>,
}

impl LiveKitRoom {
    pub(in crate::rooms) fn join(
        cx: &mut Context,
        kind: RoomKind,
        url: &Url,
        token: Secret,
    ) -> Self {
        let id = cx.open(RoomCommand::JoinRoom { url: url.expose(), token });
        Self { is_attached: false, give_up: Some(cx.now + JOIN_TIMEOUT), ..Self::attach(kind, id) }
    }

    pub(in crate::rooms) fn attach(kind: RoomKind, id: ConnectionId) -> Self {
        Self {
            kind,
            id,
            state: RoomState::Connecting,
            is_attached: true,
            give_up: None,
            members: BTreeMap::new(),
            next_sweep: None,
            fresh_token: None,
        }
    }

    pub(in crate::rooms) fn handle(
        &mut self,
        cx: &mut Context,
        input: Input<'_>,
        me: Option<Address>,
    ) -> Result<(), RoomError> {
        let input = match input {
            Input::Io(id, input) if id == self.id => input,
            Input::Timeout => return self.handle_timeout(cx),
            _ => return Ok(()),
        };
        match input {
            RoomInput::Opened => (self.state, self.give_up) = (RoomState::Connected, None),
            RoomInput::Reconnecting if self.state == RoomState::Connected => {
                self.state = RoomState::Reconnecting;
                self.give_up = (!self.is_attached).then_some(cx.now + RECONNECT_TIMEOUT);
            }
            RoomInput::Participant { identity, metadata } => {
                if let Some(sender) = self.admit(cx, identity, me, true)
                    && (1..=MAX_METADATA_BYTES).contains(&metadata.len())
                {
                    cx.notices.push_back((self.kind, Notice::Metadata(sender, metadata.clone())));
                }
            }
            RoomInput::ParticipantLeft(identity) => {
                if let Some(sender) = Sender::from_identity(identity)
                    && self.members.get(&sender).is_some_and(|member| member.identity == *identity)
                {
                    self.members.remove(&sender);
                    cx.notices.push_back((self.kind, Notice::Left(sender)));
                }
            }
            RoomInput::Data { sender, bytes } | RoomInput::UnreliableData { sender, bytes } => {
                let is_reliable = matches!(input, RoomInput::Data { .. });
                let delivery = if is_reliable { Delivery::Reliable } else { Delivery::Unreliable };
                let notice = match self.admit(cx, sender, me, false) {
                    Some(from) => Notice::Packet(from, delivery, bytes.clone()),
                    None => Notice::ForeignPacket(excerpt(sender), delivery, bytes.clone()),
                };
                cx.notices.push_back((self.kind, notice));
            }
            RoomInput::RoomMetadata(metadata) if metadata.len() <= MAX_METADATA_BYTES => {
                if me.is_some_and(|me| bans(metadata, me)) {
                    return Err(RoomError::Banned);
                }
                let event = RoomEvent::RoomMetadata { room: self.kind, metadata: metadata.clone() };
                cx.emit_holding(metadata.len(), event);
            }
            RoomInput::TokenRefreshed(token) => self.fresh_token = Some(token.clone()),
            other => return RoomError::ending(other).map_or(Ok(()), Err),
        }
        Ok(())
    }

    /// Makes the holder of an identity a member, unless they are nobody we talk to.
    fn admit(
        &mut self,
        cx: &mut Context,
        identity: &str,
        me: Option<Address>,
        is_listed: bool,
    ) -> Option<Sender> {
        let sender =
            Sender::from_identity(identity).filter(|s| Some(*s) != me.map(Sender::from))?;
        let lifetime = Some(cx.now + UNLISTED_LIFETIME);
        if self.members.len() >= MAX_MEMBERS && !self.members.contains_key(&sender) {
            cx.counters.overflowed += 1;
            return None;
        }
        let member = self.members.entry(sender).or_insert_with(|| {
            cx.notices.push_back((self.kind, Notice::Joined(sender)));
            Member { identity: identity.to_owned(), unlisted_until: lifetime }
        });
        if is_listed {
            identity.clone_into(&mut member.identity);
            member.unlisted_until = None;
        } else if member.unlisted_until.is_some() {
            member.unlisted_until = lifetime;
            self.next_sweep = self.next_sweep.or(lifetime);
        }
        Some(sender)
    }

    fn handle_timeout(&mut self, cx: &mut Context) -> Result<(), RoomError> {
        if self.give_up.is_some_and(|at| cx.now >= at) {
            return Err(RoomError::Timeout);
        }
        if self.next_sweep.is_some_and(|at| cx.now >= at) {
            self.members.retain(|&sender, member| {
                let stays = member.unlisted_until.is_none_or(|until| cx.now < until);
                if !stays {
                    cx.notices.push_back((self.kind, Notice::Left(sender)));
                }
                stays
            });
            self.next_sweep =
                self.members.values().filter_map(|member| member.unlisted_until).min();
        }
        Ok(())
    }

    pub(in crate::rooms) fn send(
        &self,
        cx: &mut Context,
        delivery: Delivery,
        recipients: &Recipients,
        packet: &Bytes,
    ) {
        let identity = |sender: &Sender| match self.members.get(sender) {
            Some(member) => member.identity.clone(),
            None => sender.to_string(),
        };
        for batch in recipients.batches() {
            let recipients = batch.as_slice().iter().map(identity).collect();
            cx.command(
                self.id,
                RoomCommand::SendData { delivery, recipients, bytes: packet.clone() },
            );
        }
    }

    pub(in crate::rooms) fn take_fresh_token(&mut self) -> Option<Secret> {
        self.fresh_token.take()
    }

    pub(in crate::rooms) fn id(&self) -> ConnectionId {
        self.id
    }

    pub(in crate::rooms) fn state(&self) -> RoomState {
        self.state
    }

    pub(in crate::rooms) fn deadline(&self) -> Option<Instant> {
        self.give_up.into_iter().chain(self.next_sweep).min()
    }

    pub(in crate::rooms) fn members(&self) -> impl Iterator<Item = Sender> {
        self.members.keys().copied()
    }
}

fn bans(metadata: &str, me: Address) -> bool {
    let metadata: Value = serde_json::from_str(metadata).unwrap_or_default();
    let banned = metadata["bannedAddresses"].as_array().into_iter().flatten();
    banned.filter_map(Value::as_str).any(|address| address.parse() == Ok(me))
}
