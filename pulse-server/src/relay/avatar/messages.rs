//! The reliable messages that observers are sent about an avatar.

use pulse_proto::pulse::server_message::Message;
use pulse_proto::pulse::{
    EmoteStarted, EmoteStopped, PlayerJoined, PlayerProfileVersionsAnnounced, PlayerStateFull,
    TeleportPerformed,
};

use super::{Avatar, Snapshot};
use crate::relay::{Outbound, Slot};

/// The reliable messages about an avatar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::relay) enum Notice {
    Joined,
    /// The emote under way, to follow a join.
    EmoteUnderWay,
    Full,
    Profile,
    Teleported,
    EmoteStarted,
    EmoteStopped,
}

impl Avatar {
    /// `None` if there is no such event to tell of.
    pub(in crate::relay) fn compose(
        &self,
        slot: Slot,
        notice: Notice,
    ) -> Option<(Outbound, Message)> {
        let subject_id = slot.into();
        let realm = || self.realm().map(|realm| realm.to_string());
        let full = |at: &Snapshot| PlayerStateFull {
            subject_id,
            sequence: self.sequence(at.version),
            server_tick: at.tick,
            state: Some(at.codes.to_state()),
        };
        Some(match notice {
            Notice::Joined => {
                let joined = PlayerJoined {
                    user_id: self.details.session.wallet.to_string(),
                    profile_version: self.profile_version,
                    state: Some(full(&self.latest)),
                    realm: realm()?,
                };
                (Outbound::Joined, Message::PlayerJoined(joined))
            }
            Notice::Full => (Outbound::Full, Message::PlayerStateFull(full(&self.latest))),
            Notice::Profile => {
                let version = self.profile_version;
                let announced = PlayerProfileVersionsAnnounced { subject_id, version };
                (Outbound::Profile, Message::PlayerProfileVersionAnnounced(announced))
            }
            Notice::Teleported => {
                let PlayerStateFull { sequence, server_tick, state, .. } =
                    full(&self.details.teleport?);
                let teleported =
                    TeleportPerformed { subject_id, sequence, server_tick, state, realm: realm()? };
                (Outbound::Teleported, Message::Teleported(teleported))
            }
            Notice::EmoteStarted | Notice::EmoteUnderWay => {
                let (emote, start) = self.details.emote.as_ref()?;
                let at = full(if notice == Notice::EmoteStarted { start } else { &self.latest });
                let started = EmoteStarted {
                    subject_id,
                    sequence: at.sequence,
                    server_tick: emote.start_tick,
                    emote_id: emote.id.clone(),
                    player_state: at.state,
                    mask: emote.mask,
                };
                (Outbound::EmoteStarted, Message::EmoteStarted(started))
            }
            Notice::EmoteStopped => {
                let (reason, stop) = self.details.emote_stop.as_ref()?;
                let PlayerStateFull { sequence, server_tick, state: player_state, .. } = full(stop);
                let reason = *reason as i32;
                let stopped =
                    EmoteStopped { subject_id, server_tick, reason, sequence, player_state };
                (Outbound::EmoteStopped, Message::EmoteStopped(stopped))
            }
        })
    }
}
