//! A player's avatar: its latest snapshot, and the latest event of each kind.
//!
//! No history is kept. Each field remembers how many versions ago it changed, which is enough to
//! make a delta from any baseline.

mod messages;
mod record;

use std::sync::Arc;
use std::time::Duration;

use pulse_core::Instant;
use pulse_proto::pulse::EmoteStopReason;

pub(super) use self::messages::Notice;
pub(crate) use self::record::{AvatarRecord, EmoteRecord, Stamped};
pub(super) use self::record::{CheckedRecord, Progress};
use super::admission::SessionId;
use super::codes::{Codes, FIELD_COUNT, FieldMask, Pose, mask_of};

const MAX_EMOTE_ID: usize = 1024;
const MAX_EMOTE_MS: u32 = 60_000;

/// Counts an avatar's snapshots from 1. Unlike the sequence number on the wire, it never wraps.
pub(super) type Version = u64;

/// One time on the relay's two clocks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub(super) now: Instant,
    /// The server tick, before it wraps.
    pub(super) millis: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Snapshot {
    pub(super) version: Version,
    pub(super) tick: u32,
    pub(super) codes: Codes,
}

/// An emote as a client asked for it, within the limits.
#[derive(Clone, Debug)]
pub(super) struct Emote {
    pub(super) id: String,
    mask: Option<i32>,
    start_tick: u32,
    pub(super) ends: Option<Instant>,
}

impl Emote {
    /// `played_ms` of it have passed already.
    pub(super) fn validate(
        moment: Moment,
        id: String,
        duration_ms: Option<u32>,
        played_ms: u32,
        mask: Option<i32>,
    ) -> Option<Self> {
        let left = |ms: u32| Duration::from_millis(ms.saturating_sub(played_ms).into());
        (id.len() <= MAX_EMOTE_ID && duration_ms.unwrap_or(0) <= MAX_EMOTE_MS).then(|| Self {
            id,
            mask,
            // Clients order emotes by tick, so one from before the relay started must not wrap.
            start_tick: moment.millis.saturating_sub(played_ms.into()) as u32,
            ends: duration_ms.map(|ms| moment.now + left(ms)),
        })
    }
}

/// What movement leaves alone. Copies of an avatar share it.
#[derive(Clone, Debug)]
struct Details {
    session: SessionId,
    /// `None` until the client names a realm.
    realm: Option<Arc<str>>,
    teleport: Option<Snapshot>,
    emote: Option<(Emote, Snapshot)>,
    emote_stop: Option<(EmoteStopReason, Snapshot)>,
}

#[derive(Clone, Debug)]
pub(super) struct Avatar {
    pub(super) latest: Snapshot,
    /// World x and z, in metres.
    pub(super) ground: [f32; 2],
    /// For each field, how many snapshots have followed the one that changed it. It saturates.
    ages: [u8; FIELD_COUNT],
    /// The next input counts even if it changes nothing.
    just_teleported: bool,
    first_sequence: u32,
    pub(super) profile_version: i32,
    details: Arc<Details>,
}

impl Avatar {
    pub(super) fn new(session: SessionId, realm: Option<Arc<str>>, first_sequence: u32) -> Self {
        let details = Details { session, realm, teleport: None, emote: None, emote_stop: None };
        Self {
            latest: Snapshot::default(),
            ground: [0.0; 2],
            ages: [u8::MAX; FIELD_COUNT],
            just_teleported: false,
            first_sequence,
            profile_version: 0,
            details: Arc::new(details),
        }
    }

    /// Makes this a copy of a later state of the same avatar. True if it has had an event since.
    pub(super) fn catch_up_with(&mut self, later: &Self) -> bool {
        (self.latest, self.ground, self.ages) = (later.latest, later.ground, later.ages);
        self.profile_version = later.profile_version;
        // Leaving the count alone spares threads from writing to each other's cache lines.
        let had_event = !Arc::ptr_eq(&self.details, &later.details);
        if had_event {
            self.details = Arc::clone(&later.details);
        }
        had_event
    }

    pub(super) fn input(&mut self, moment: Moment, pose: Pose) {
        if pose.codes != self.latest.codes || self.just_teleported || self.latest.version == 0 {
            self.take_pose(moment.millis as u32, pose);
        }
    }

    pub(super) fn teleport(&mut self, moment: Moment, realm: Arc<str>, pose: Pose) {
        self.take_pose(moment.millis as u32, pose.facing_as(&self.latest.codes));
        self.just_teleported = true;
        let details = Arc::make_mut(&mut self.details);
        (details.realm, details.teleport) = (Some(realm), Some(self.latest));
    }

    pub(super) fn start_emote(&mut self, moment: Moment, emote: Emote, pose: Pose) {
        self.take_pose(moment.millis as u32, pose);
        Arc::make_mut(&mut self.details).emote = Some((emote, self.latest));
    }

    pub(super) fn stop_emote(&mut self, moment: Moment, reason: EmoteStopReason) {
        if self.playing().is_some() {
            self.take_snapshot(moment.millis as u32, self.latest.codes);
            let details = Arc::make_mut(&mut self.details);
            (details.emote, details.emote_stop) = (None, Some((reason, self.latest)));
        }
    }

    fn take_pose(&mut self, tick: u32, Pose { codes, ground }: Pose) {
        (self.ground, self.just_teleported) = (ground, false);
        self.take_snapshot(tick, codes);
    }

    fn take_snapshot(&mut self, tick: u32, codes: Codes) {
        let changed = codes.differences(&self.latest.codes);
        for (field, age) in self.ages.iter_mut().enumerate() {
            *age = if changed & 1 << field == 0 { age.saturating_add(1) } else { 0 };
        }
        self.latest = Snapshot { version: self.latest.version + 1, tick, codes };
    }

    /// An avatar with a realm always has a pose too.
    pub(super) fn realm(&self) -> Option<&Arc<str>> {
        self.details.realm.as_ref()
    }

    pub(super) fn playing(&self) -> Option<&Emote> {
        self.details.emote.as_ref().map(|(emote, _)| emote)
    }

    /// The latest teleport, and the emote that plays or else the latest stop, oldest first.
    pub(super) fn events(&self) -> impl Iterator<Item = (Version, Notice)> + use<> {
        let Details { teleport, emote, emote_stop, .. } = &*self.details;
        let teleport = teleport.as_ref().map(|at| (at.version, Notice::Teleported));
        let started = emote.as_ref().map(|(_, at)| (at.version, Notice::EmoteStarted));
        let stopped = emote_stop.as_ref().map(|(_, at)| (at.version, Notice::EmoteStopped));
        let mut events = [teleport, started.or(stopped)];
        events.sort_by_key(|event| event.map(|(version, _)| version));
        events.into_iter().flatten()
    }

    /// A value from each cache line that a delta is made from.
    #[inline]
    pub(super) fn sample(&self) -> u32 {
        let [first, .., last] = self.latest.codes.values;
        first ^ last ^ self.latest.version as u32 ^ self.first_sequence ^ u32::from(self.ages[0])
    }

    pub(super) fn sequence(&self, version: Version) -> u32 {
        self.first_sequence.wrapping_add(version as u32).wrapping_sub(1)
    }

    /// The fields that the last `snapshots` changed; past 255 snapshots, all. A delta cannot clear
    /// a field, so a cleared one is left out.
    #[inline]
    pub(super) fn changed_within(&self, snapshots: u32) -> FieldMask {
        let Ok(snapshots) = u8::try_from(snapshots) else { return self.latest.codes.present };
        mask_of(|field| self.ages[field] < snapshots) & self.latest.codes.present
    }
}
