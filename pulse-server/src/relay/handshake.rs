//! Signing in, as a player or as a scene listener.

use pulse_core::identity::SignedFetch;
use pulse_core::link::DisconnectCode;
use pulse_core::{Address, Instant};
use pulse_proto::pulse::client_message::Message;
use pulse_proto::pulse::{HandshakeResponse, PlayerInitialState, server_message};

use super::area::Area;
use super::avatar::{Avatar, Emote};
use super::client::Role;
use super::codes::Pose;
use super::gameplay::Verdict;
use super::observer::Observer;
use super::{Inbound, Outbound, Relay, Slot};

const MAX_ATTEMPTS: u8 = 2;

impl Relay {
    /// Handles a message from a client that has not signed in.
    pub(super) fn handshake(&mut self, now: Instant, slot: Slot, message: Message) -> Verdict {
        const INVALID: DisconnectCode = DisconnectCode::InvalidHandshake;
        match message {
            Message::Handshake(request) => {
                let Some(wallet) = self.authenticate(now, slot, &request.auth_chain)? else {
                    return Ok(());
                };
                let serial = self.stats.received[Inbound::Handshake as usize] as u32;
                let mut avatar = Avatar::new(slot, serial, wallet, self.config.first_sequence);
                avatar.profile_version = request.profile_version;
                if let Some(initial) = request.initial_state {
                    self.restore(now, &mut avatar, initial).ok_or(INVALID)?;
                }
                self.avatars[usize::from(slot)] = Some(Box::new(avatar));
                self.sign_in(slot, wallet, None);
            }
            Message::SceneListenerHandshake(request) => {
                if let Some(wallet) = self.authenticate(now, slot, &request.auth_chain)? {
                    let area = Area::validate(&request.aoi, &self.config.grid, &mut self.realms);
                    self.sign_in(slot, wallet, Some(area.ok_or(INVALID)?));
                }
            }
            _ => self.stats.unauthenticated_messages += 1,
        }
        Ok(())
    }

    /// The wallet that the chain proves. `None` if the client has been told why it proves none.
    fn authenticate(
        &mut self,
        now: Instant,
        slot: Slot,
        chain: &[u8],
    ) -> Result<Option<Address>, DisconnectCode> {
        let role = self.clients[usize::from(slot)].as_mut().map(|client| &mut client.role);
        match role {
            Some(Role::Pending { attempts, .. }) if *attempts < MAX_ATTEMPTS => *attempts += 1,
            _ => return Err(DisconnectCode::AuthFailed),
        }
        match SignedFetch::verify_connect(chain, self.wall_clock.at(now)) {
            Err(error) => {
                tracing::debug!(slot, %error, "refusing a handshake");
                self.stats.handshakes_failed += 1;
                self.respond(slot, Some(error.to_string()));
                Ok(None)
            }
            Ok(proof) if self.config.bans.contains(proof.address) => Err(DisconnectCode::Banned),
            Ok(proof) if !self.replays.insert(now, proof.address, proof.timestamp) => {
                Err(DisconnectCode::HandshakeReplay)
            }
            Ok(proof) => Ok(Some(proof.address)),
        }
    }

    /// Puts a new avatar where its client says it is. `None` if that is invalid.
    fn restore(
        &mut self,
        now: Instant,
        avatar: &mut Avatar,
        initial: PlayerInitialState,
    ) -> Option<()> {
        let moment = self.moment(now);
        let pose = Pose::validate(initial.state.as_ref(), &self.config.grid)?;
        let emote = Emote::validate(
            moment,
            initial.emote_id.unwrap_or_default(),
            initial.emote_duration_ms,
            initial.emote_start_offset_ms.unwrap_or(0),
            initial.emote_mask,
        )?;
        avatar.realm = Some(self.realms.get(&initial.realm)?);
        if emote.id.is_empty() {
            avatar.input(moment, pose);
        } else {
            avatar.start_emote(moment, emote, pose);
        }
        Some(())
    }

    fn sign_in(&mut self, slot: Slot, wallet: Address, area: Option<Area>) {
        if let Some(&earlier) = self.wallets.get(&wallet) {
            self.kick(earlier, DisconnectCode::DuplicateSession);
        }
        let Some(client) = &mut self.clients[usize::from(slot)] else { return };
        if let Role::Pending { origin, .. } = client.role {
            self.pending.release(origin);
        }
        self.stats.listeners += usize::from(area.is_some());
        client.role = Role::SignedIn { wallet, observer: Observer::default(), area };
        self.wallets.insert(wallet, slot);
        tracing::debug!(connection = client.connection.get(), %wallet, "signed in");
        self.respond(slot, None);
    }

    fn respond(&mut self, slot: Slot, error: Option<String>) {
        let Some(client) = &self.clients[usize::from(slot)] else { return };
        let response = HandshakeResponse { success: error.is_none(), error };
        // Ticks recycle the buffer too, but there are none while nobody stays connected.
        self.outbox.recycle();
        let message = server_message::Message::Handshake(response);
        let message = self.outbox.encode(Outbound::Handshake, message);
        self.outbox.send(client.connection, message);
    }
}
