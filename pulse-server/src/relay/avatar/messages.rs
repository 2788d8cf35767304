//! What observers are told about an avatar. Each message is encoded at most once a tick.

use pulse_proto::pulse::server_message::Message;
use pulse_proto::pulse::{
    EmoteStarted, EmoteStopped, PlayerJoined, PlayerProfileVersionsAnnounced, PlayerStateFull,
    TeleportPerformed,
};

use super::{Avatar, Snapshot, Version};
use crate::relay::Outbound;
use crate::relay::codes::FieldMask;
use crate::relay::outbox::{Encoded, Outbox};

/// Observers rarely hold more than a few baselines; a longer search would cost more than it saves.
const MAX_SHARED_DELTAS: usize = 24;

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

/// All that decides a delta's bytes within one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct DeltaKey {
    baseline: Version,
    overdue: FieldMask,
    withheld: FieldMask,
}

/// This tick's messages.
#[derive(Debug, Default)]
pub(super) struct Cache {
    notices: Vec<(Notice, Encoded)>,
    /// Each with the changed fields that it leaves out.
    deltas: Vec<(DeltaKey, Encoded, FieldMask)>,
}

impl Cache {
    pub(super) fn clear(&mut self) {
        self.notices.clear();
        self.deltas.clear();
    }
}

impl Avatar {
    /// The delta from `baseline` to the latest snapshot, for an observer that is `owed` some
    /// fields from earlier and whose distance rules out `withheld`. Gives what it is owed after.
    #[inline]
    pub(in crate::relay) fn delta(
        &mut self,
        baseline: Version,
        owed: FieldMask,
        withheld: FieldMask,
        outbox: &mut Outbox,
    ) -> (Encoded, FieldMask) {
        let key = DeltaKey { baseline, overdue: owed & !withheld, withheld };
        let shared = self.cache.deltas.iter().find(|(other, ..)| *other == key).copied();
        let (_, delta, left_out) = shared.unwrap_or_else(|| self.encode_delta(key, outbox));
        (delta, left_out | owed & withheld)
    }

    fn encode_delta(
        &mut self,
        key: DeltaKey,
        outbox: &mut Outbox,
    ) -> (DeltaKey, Encoded, FieldMask) {
        let changed = self.changed_since(key.baseline);
        let mut delta = self.latest.codes.to_delta(changed & !key.withheld | key.overdue);
        delta.subject_id = self.slot.into();
        delta.baseline_seq = self.sequence(key.baseline);
        delta.new_seq = self.sequence(self.latest.version);
        delta.server_tick = self.latest.tick;
        let encoded = outbox.encode(Outbound::Delta, Message::PlayerStateDelta(delta));
        let entry = (key, encoded, changed & key.withheld);
        if self.cache.deltas.len() < MAX_SHARED_DELTAS {
            self.cache.deltas.push(entry);
        }
        entry
    }

    /// `None` if there is no such event to tell of.
    pub(in crate::relay) fn notice(
        &mut self,
        notice: Notice,
        outbox: &mut Outbox,
    ) -> Option<Encoded> {
        if let Some(&(_, shared)) = self.cache.notices.iter().find(|(other, _)| *other == notice) {
            return Some(shared);
        }
        let (kind, message) = self.compose(notice)?;
        let encoded = outbox.encode(kind, message);
        self.cache.notices.push((notice, encoded));
        Some(encoded)
    }

    fn compose(&self, notice: Notice) -> Option<(Outbound, Message)> {
        let subject_id = self.slot.into();
        let realm = || self.realm.as_ref().map(|realm| realm.name.to_string());
        let full = |at: &Snapshot| PlayerStateFull {
            subject_id,
            sequence: self.sequence(at.version),
            server_tick: at.tick,
            state: Some(at.codes.to_state()),
        };
        Some(match notice {
            Notice::Joined => {
                let joined = PlayerJoined {
                    user_id: self.wallet.to_string(),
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
                let PlayerStateFull { sequence, server_tick, state, .. } = full(&self.teleport?);
                let teleported =
                    TeleportPerformed { subject_id, sequence, server_tick, state, realm: realm()? };
                (Outbound::Teleported, Message::Teleported(teleported))
            }
            Notice::EmoteStarted | Notice::EmoteUnderWay => {
                let (emote, start) = self.emote.as_ref()?;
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
                let (reason, stop) = self.emote_stop.as_ref()?;
                let PlayerStateFull { sequence, server_tick, state: player_state, .. } = full(stop);
                let reason = *reason as i32;
                let stopped =
                    EmoteStopped { subject_id, server_tick, reason, sequence, player_state };
                (Outbound::EmoteStopped, Message::EmoteStopped(stopped))
            }
        })
    }
}
