//! Decoding a client's message, and what it does once the client has signed in.

use std::sync::Arc;

use prost::Message as _;
use pulse_core::link::DisconnectCode;
use pulse_core::{Instant, hosting};
use pulse_proto::pulse::client_message::Message;
use pulse_proto::pulse::{
    ClientMessage, EmoteStart, EmoteStopReason, PlayerAnimationFlags, PlayerState,
    SceneListenerAoi, SceneListenerHandshakeRequest, TeleportRequest,
};
use pulse_proto::pulse_single_realm;

use super::area::Area;
use super::avatar::Emote;
use super::client::Role;
use super::codes::Pose;
use super::{Inbound, Relay, Slot};

/// A longer message counts as corrupt.
const MAX_MESSAGE: usize = 4096;

/// An error is the code to disconnect the sender with.
pub(super) type Verdict = Result<(), DisconnectCode>;

impl Relay {
    pub(super) fn dispatch(&mut self, now: Instant, slot: Slot, bytes: &[u8]) -> Verdict {
        let Some(client) = self.clients.get_mut(slot) else { return Ok(()) };
        let Some(decoded) = decode(bytes) else {
            self.stats.corrupt_messages += 1;
            if bytes.len() > hosting::MAX_MESSAGE {
                return Err(DisconnectCode::PacketCorrupted);
            }
            return client.corrupt.take(now, now);
        };
        // An empty message, or one from a later version of the protocol.
        let Some(message) = decoded.message else { return Ok(()) };
        self.stats.received[kind(&message) as usize] += 1;
        self.act_on(now, slot, message)
    }

    pub(super) fn act_on(&mut self, now: Instant, slot: Slot, message: Message) -> Verdict {
        match self.clients.get(slot).map(|client| &client.role) {
            Some(Role::Pending(_)) => self.handshake(now, slot, message),
            Some(Role::SignedIn { .. }) => self.play(now, slot, message),
            None => Ok(()),
        }
    }

    fn play(&mut self, now: Instant, slot: Slot, message: Message) -> Verdict {
        let (moment, earliest) = (self.moment(now), self.earliest_arrival(now));
        let grid = &self.config.grid;
        let Some(client) = self.clients.get_mut(slot) else { return Ok(()) };
        let Role::SignedIn { observer, area, .. } = &mut client.role else { return Ok(()) };
        let is_input = matches!(message, Message::Input(_));
        let earliest =
            earliest.min(client.arrivals.note(now, is_input, self.config.client_timeout));
        match (message, &mut client.avatar) {
            (Message::Resync(request), _) => {
                observer.request_resync(request.subject_id);
                return Ok(());
            }
            (Message::Input(input), Some(avatar)) => {
                client.inputs.take(now, earliest)?;
                let pose = Pose::validate(input.state.as_ref(), grid);
                avatar.input(moment, pose.ok_or(DisconnectCode::InvalidInput)?);
            }
            (Message::ProfileAnnouncement(announcement), Some(avatar)) => {
                avatar.profile_version = announcement.version;
            }
            (Message::EmoteStart(start), Some(avatar)) => {
                client.events.take(now, earliest)?;
                let EmoteStart { emote_id, duration_ms, player_state, mask } = start;
                let (emote, pose) = Emote::validate(moment, emote_id, duration_ms, 0, mask)
                    .zip(Pose::validate(player_state.as_ref(), grid))
                    .ok_or(DisconnectCode::InvalidEmote)?;
                avatar.start_emote(moment, emote, pose);
            }
            (Message::EmoteStop(_), Some(avatar)) => {
                client.events.take(now, earliest)?;
                avatar.stop_emote(moment, EmoteStopReason::Cancelled);
            }
            (Message::Teleport(request), Some(avatar)) => {
                client.events.take(now, earliest)?;
                let (realm, pose) = (self.realms.get(&request.realm))
                    .zip(Pose::validate(Some(&landing(&request)), grid))
                    .ok_or(DisconnectCode::InvalidTeleport)?;
                if avatar.realm().is_some_and(|from| *from != realm.name) {
                    observer.start_over();
                }
                avatar.teleport(moment, realm.name, pose);
            }
            (Message::SceneListenerUpdate(update), None) => {
                client.events.take(now, earliest)?;
                let moved = Area::validate(&update.aoi, grid, &mut self.realms);
                *area = Some(Arc::new(moved.ok_or(DisconnectCode::InvalidListenerUpdate)?));
                observer.request_survey();
            }
            // A second handshake, or a message meant for the other role.
            _ => return Ok(()),
        }
        self.clients.note_change(slot);
        Ok(())
    }
}

fn landing(request: &TeleportRequest) -> PlayerState {
    PlayerState {
        parcel_index: request.parcel_index,
        position_x: request.position_x,
        position_y: request.position_y,
        position_z: request.position_z,
        state_flags: PlayerAnimationFlags::Grounded as u32,
        ..PlayerState::default()
    }
}

/// Reads either form of the listener's handshake as the current one. `None` if corrupt.
fn decode(bytes: &[u8]) -> Option<ClientMessage> {
    if bytes.len() > MAX_MESSAGE {
        return None;
    }
    let current = ClientMessage::decode(bytes).ok();
    let may_be_older = current
        .as_ref()
        .is_none_or(|decoded| matches!(decoded.message, Some(Message::SceneListenerHandshake(_))));
    let older = may_be_older
        .then(|| pulse_single_realm::ClientMessage::decode(bytes).ok()?.scene_listener_handshake)
        .flatten()
        .filter(|older| !older.parcel_rects.is_empty() || current.is_none());
    let Some(older) = older else { return current };
    let aoi = vec![SceneListenerAoi { realm: older.realm, parcel_rects: older.parcel_rects }];
    let request = SceneListenerHandshakeRequest { auth_chain: older.auth_chain, aoi };
    Some(ClientMessage { message: Some(Message::SceneListenerHandshake(request)) })
}

fn kind(message: &Message) -> Inbound {
    match message {
        Message::Handshake(_) => Inbound::Handshake,
        Message::Input(_) => Inbound::Input,
        Message::Resync(_) => Inbound::Resync,
        Message::ProfileAnnouncement(_) => Inbound::Profile,
        Message::EmoteStart(_) => Inbound::EmoteStart,
        Message::EmoteStop(_) => Inbound::EmoteStop,
        Message::Teleport(_) => Inbound::Teleport,
        Message::SceneListenerHandshake(_) => Inbound::ListenerHandshake,
        Message::SceneListenerUpdate(_) => Inbound::ListenerUpdate,
    }
}
