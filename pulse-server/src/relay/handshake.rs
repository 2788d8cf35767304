//! Signing in, as a player or as a scene listener.

use std::sync::Arc;

use pulse_core::Instant;
use pulse_core::link::DisconnectCode;
use pulse_proto::pulse::client_message::Message;
use pulse_proto::pulse::{HandshakeRequest, HandshakeResponse, server_message};

use super::admission::SessionId;
use super::area::Area;
use super::avatar::{Avatar, Emote};
use super::client::Role;
use super::codes::Pose;
use super::gameplay::Verdict;
use super::observer::Observer;
use super::signature::{CheckedSignature, SignatureCheck, Ticket};
use super::{Outbound, Relay, Slot};

const MAX_ATTEMPTS: u8 = 2;
/// How many messages, and how many bytes of them, may wait behind a handshake for its signature
/// check. Later ones are skipped, like any other that comes before signing in.
const MAX_WAITING: usize = 64;
const MAX_WAITING_BYTES: usize = 16 << 10;

/// The progress of a client that has not signed in.
#[derive(Default)]
pub(super) struct Handshake {
    attempts: u8,
    /// The request whose signature is being checked.
    checking: Option<(Ticket, Box<Message>)>,
    /// What has arrived since, and when.
    waiting: Vec<(Instant, Message)>,
}

impl std::fmt::Debug for Handshake {
    // The messages hold signatures, which must not reach a log.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Handshake").field("attempts", &self.attempts).finish_non_exhaustive()
    }
}

impl Relay {
    /// The next signature to check, if [`Config::defer_signature_checks`] is set. Run it on any
    /// thread, and give the result to [`handle_signature`](Self::handle_signature) of this relay.
    /// There is at most one for each client that has not signed in.
    ///
    /// [`Config::defer_signature_checks`]: crate::Config::defer_signature_checks
    pub fn poll_signature_check(&mut self) -> Option<SignatureCheck> {
        self.signature_checks.pop_front()
    }

    /// Answers the handshake that a check was for, and handles what its client has sent since.
    /// If the client has gone meanwhile, nothing happens.
    pub fn handle_signature(&mut self, now: Instant, checked: CheckedSignature) {
        let CheckedSignature { ticket, outcome } = checked;
        let role = self.clients.get_mut(ticket.slot).map(|client| &mut client.role);
        let Some(Role::Pending(handshake)) = role else { return };
        let Some((_, request)) = handshake.checking.take_if(|(awaited, _)| *awaited == ticket)
        else {
            return;
        };
        let mut waiting = std::mem::take(&mut handshake.waiting).into_iter();
        let verdict = self.conclude(now, ticket.slot, *request, outcome).and_then(|()| {
            waiting.try_for_each(|(arrived, message)| self.act_on(arrived, ticket.slot, message))
        });
        if let Err(code) = verdict {
            self.kick(ticket.slot, code);
        }
    }

    /// Handles a message from a client that has not signed in.
    pub(super) fn handshake(&mut self, now: Instant, slot: Slot, message: Message) -> Verdict {
        let role = self.clients.get_mut(slot).map(|client| &mut client.role);
        let Some(Role::Pending(handshake)) = role else { return Ok(()) };
        if handshake.checking.is_some() {
            let lengths = handshake.waiting.iter().map(|(_, message)| message.encoded_len());
            if lengths.len() < MAX_WAITING && lengths.sum::<usize>() < MAX_WAITING_BYTES {
                handshake.waiting.push((now, message));
            } else {
                self.stats.unauthenticated_messages += 1;
            }
            return Ok(());
        }
        let auth_chain = match &message {
            Message::Handshake(request) => request.auth_chain.clone(),
            Message::SceneListenerHandshake(request) => request.auth_chain.clone(),
            _ => {
                self.stats.unauthenticated_messages += 1;
                return Ok(());
            }
        };
        if handshake.attempts == MAX_ATTEMPTS {
            return Err(DisconnectCode::AuthFailed);
        }
        handshake.attempts += 1;
        self.tickets += 1;
        let ticket = Ticket { slot, number: self.tickets };
        let check = SignatureCheck { ticket, auth_chain, received_at: self.wall_clock.at(now) };
        if self.config.defers_signature_checks {
            handshake.checking = Some((ticket, Box::new(message)));
            self.signature_checks.push_back(check);
            return Ok(());
        }
        self.conclude(now, slot, message, check.run().outcome)
    }

    fn conclude(
        &mut self,
        now: Instant,
        slot: Slot,
        request: Message,
        outcome: Result<SessionId, String>,
    ) -> Verdict {
        let session = match outcome {
            Ok(session) => session,
            Err(error) => {
                tracing::debug!(slot, %error, "refusing a handshake");
                self.stats.handshakes_failed += 1;
                self.respond(slot, Some(error));
                return Ok(());
            }
        };
        let (avatar, area) = match request {
            Message::Handshake(request) => (self.restore(now, session, request), None),
            Message::SceneListenerHandshake(request) => {
                (None, Area::validate(&request.aoi, &self.config.grid, &mut self.realms))
            }
            _ => (None, None),
        };
        let mut registry = self.shared.write();
        registry.accept(now, session)?;
        if avatar.is_none() && area.is_none() {
            return Err(DisconnectCode::InvalidHandshake);
        }
        registry.sign_in((self.shard, slot), session, &self.config)?;
        drop(registry);
        self.close_evicted();

        let Some(client) = self.clients.get_mut(slot) else { return Ok(()) };
        let (wallet, observer) = (session.wallet, Observer::new(self.stats.ticks));
        self.stats.pending -= 1;
        self.listeners.extend(area.as_ref().map(|_| slot));
        client.role = Role::SignedIn { wallet, observer, area: area.map(Arc::new) };
        client.avatar = avatar;
        tracing::debug!(connection = client.connection.get(), %wallet, "signed in");
        self.clients.note_change(slot);
        self.respond(slot, None);
        Ok(())
    }

    /// A new avatar, where its client says it is. `None` if that is invalid.
    fn restore(
        &mut self,
        now: Instant,
        session: SessionId,
        request: HandshakeRequest,
    ) -> Option<Avatar> {
        let realm = match &request.initial_state {
            Some(initial) => Some(self.realms.get(&initial.realm)?.name),
            None => None,
        };
        let mut avatar = Avatar::new(session, realm, self.config.first_sequence);
        avatar.profile_version = request.profile_version;
        let Some(initial) = request.initial_state else { return Some(avatar) };
        let moment = self.moment(now);
        let pose = Pose::validate(initial.state.as_ref(), &self.config.grid)?;
        let emote = Emote::validate(
            moment,
            initial.emote_id.unwrap_or_default(),
            initial.emote_duration_ms,
            initial.emote_start_offset_ms.unwrap_or(0),
            initial.emote_mask,
        )?;
        if emote.id.is_empty() {
            avatar.input(moment, pose);
        } else {
            avatar.start_emote(moment, emote, pose);
        }
        Some(avatar)
    }

    fn respond(&mut self, slot: Slot, error: Option<String>) {
        let Some(client) = self.clients.get(slot) else { return };
        let response = HandshakeResponse { success: error.is_none(), error };
        // Ticks recycle the buffer too, but there are none while nobody stays connected.
        self.outbox.recycle();
        let message = server_message::Message::Handshake(response);
        let message = self.outbox.encode(Outbound::Handshake, message);
        self.outbox.send(client.connection, message);
    }
}
