//! An avatar as a plain value, for passing between relays.

use std::sync::Arc;

use pulse_proto::pulse::{EmoteStopReason, FlatDelta, PlayerAnimationFlags, PlayerState};
use pulse_quant::ParcelGrid;

use super::{Avatar, Details, Emote, MAX_EMOTE_ID, Snapshot};
use crate::relay::admission::SessionId;
use crate::relay::codes::Pose;
use crate::relay::space::is_realm_name;

/// The most that one record can add to a remote avatar's sequence number, besides its snapshots.
const MAX_SKIP: u64 = 1 << 16;

/// One snapshot of an avatar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamped {
    /// From 1. It rises with each snapshot and event.
    pub(crate) version: u64,
    /// The server tick, in milliseconds.
    pub(crate) tick: u32,
    pub(crate) state: PlayerState,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EmoteRecord {
    pub(crate) id: String,
    pub(crate) mask: Option<i32>,
    pub(crate) start_tick: u32,
    pub(crate) at: Stamped,
}

/// All that a relay holds of an avatar. An event is new if its version is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AvatarRecord {
    pub(crate) session: SessionId,
    pub(crate) realm: Arc<str>,
    pub(crate) profile_version: i32,
    pub(crate) latest: Stamped,
    /// The latest teleport.
    pub(crate) teleport: Option<Stamped>,
    /// The emote that is playing. The avatar's own relay ends a timed one.
    pub(crate) emote: Option<EmoteRecord>,
    /// The latest end of an emote.
    pub(crate) emote_stop: Option<(EmoteStopReason, Stamped)>,
}

/// A record whose every value is within the limits.
pub(in crate::relay) struct CheckedRecord<'a> {
    pub(in crate::relay) record: &'a AvatarRecord,
    latest: Pose,
    /// The teleport, and the emote or else its stop, oldest first.
    events: [Option<(Event<'a>, &'a Stamped, Pose)>; 2],
}

#[derive(Clone, Copy)]
enum Event<'a> {
    Teleport,
    Emote(&'a EmoteRecord),
    EmoteStop(EmoteStopReason),
}

/// The versions, as its own relay counts them, that a remote avatar has been given. The copy here
/// keeps in step with them, but no record can make its sequence numbers leap or go back.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::relay) struct Progress {
    latest: u64,
    teleport: u64,
    emote: u64,
}

impl<'a> CheckedRecord<'a> {
    pub(in crate::relay) fn new(record: &'a AvatarRecord, grid: &ParcelGrid) -> Option<Self> {
        let pose = |at: &Stamped| {
            let is_past = (1..=record.latest.version).contains(&at.version);
            validate(&at.state, grid).filter(|_| is_past)
        };
        let id_length = record.emote.as_ref().map_or(0, |emote| emote.id.len());
        (is_realm_name(&record.realm) && id_length <= MAX_EMOTE_ID).then_some(())?;
        let teleport = record.teleport.as_ref().map(|at| (Event::Teleport, at));
        let started = record.emote.as_ref().map(|emote| (Event::Emote(emote), &emote.at));
        let stopped = record.emote_stop.as_ref().map(|(why, at)| (Event::EmoteStop(*why), at));
        let mut events = [None; 2];
        for (checked, event) in events.iter_mut().zip([teleport, started.or(stopped)]) {
            if let Some((event, at)) = event {
                *checked = Some((event, at, pose(at)?));
            }
        }
        events.sort_by_key(|event| event.map(|(_, at, _)| at.version));
        Some(Self { record, latest: pose(&record.latest)?, events })
    }
}

/// Unlike a client's, a relay's state may have a point-at target without the flag: a teleport
/// clears only the flag.
fn validate(state: &PlayerState, grid: &ParcelGrid) -> Option<Pose> {
    let state_flags = state.state_flags | PlayerAnimationFlags::PointingAt as u32;
    let mut pose = Pose::validate(Some(&PlayerState { state_flags, ..*state }), grid)?;
    pose.codes.values[FlatDelta::STATE_FLAGS] = state.state_flags;
    Some(pose)
}

impl Avatar {
    /// `None` while it has no place.
    pub(in crate::relay) fn to_record(&self) -> Option<AvatarRecord> {
        let Details { session, realm, teleport, emote, emote_stop } = &*self.details;
        let stamped = |&Snapshot { version, tick, codes }: &Snapshot| Stamped {
            version,
            tick,
            state: codes.to_state(),
        };
        Some(AvatarRecord {
            session: *session,
            realm: realm.clone()?,
            profile_version: self.profile_version,
            latest: stamped(&self.latest),
            teleport: teleport.as_ref().map(stamped),
            emote: emote.as_ref().map(|(emote, at)| EmoteRecord {
                id: emote.id.clone(),
                mask: emote.mask,
                start_tick: emote.start_tick,
                at: stamped(at),
            }),
            emote_stop: emote_stop.as_ref().map(|(reason, at)| (*reason, stamped(at))),
        })
    }

    /// Replays what is new in a record of this avatar.
    pub(in crate::relay) fn apply(&mut self, checked: &CheckedRecord, progress: &mut Progress) {
        let record = checked.record;
        if record.latest.version < progress.latest {
            return;
        }
        self.profile_version = record.profile_version;
        if self.realm() != Some(&record.realm) {
            Arc::make_mut(&mut self.details).realm = Some(Arc::clone(&record.realm));
        }
        for &(event, at, pose) in checked.events.iter().flatten() {
            let known = match event {
                Event::Teleport => &mut progress.teleport,
                Event::Emote(_) | Event::EmoteStop(_) => &mut progress.emote,
            };
            if at.version > *known {
                *known = at.version;
                self.skip_to(at.version, progress);
                self.take_pose(at.tick, pose);
                self.note(event);
            }
        }
        if record.latest.version > progress.latest {
            self.skip_to(record.latest.version, progress);
            self.take_pose(record.latest.tick, checked.latest);
        }
        if record.emote.is_none() && self.playing().is_some() {
            self.take_pose(record.latest.tick, checked.latest);
            self.note(Event::EmoteStop(EmoteStopReason::Cancelled));
        }
    }

    /// Counts the snapshots before `version` that never arrived, as if they had changed nothing.
    fn skip_to(&mut self, version: u64, progress: &mut Progress) {
        let missed = version.saturating_sub(progress.latest).saturating_sub(1).min(MAX_SKIP);
        let older = u8::try_from(missed).unwrap_or(u8::MAX);
        self.ages = self.ages.map(|age| age.saturating_add(older));
        self.latest.version += missed;
        progress.latest = version;
    }

    /// Makes the latest snapshot that of `event`.
    fn note(&mut self, event: Event) {
        let details = Arc::make_mut(&mut self.details);
        match event {
            Event::Teleport => details.teleport = Some(self.latest),
            Event::Emote(&EmoteRecord { ref id, mask, start_tick, .. }) => {
                let emote = Emote { id: id.clone(), mask, start_tick, ends: None };
                details.emote = Some((emote, self.latest));
            }
            Event::EmoteStop(reason) => {
                (details.emote, details.emote_stop) = (None, Some((reason, self.latest)));
            }
        }
    }
}
