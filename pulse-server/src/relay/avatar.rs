//! A player's avatar: its latest snapshot, and the latest event of each kind.
//!
//! No history is kept. Each field remembers the version that last changed it, which is enough to
//! make a delta from any baseline.

mod messages;

use std::time::Duration;

use pulse_core::{Address, Instant};
use pulse_proto::pulse::EmoteStopReason;

use self::messages::Cache;
pub(super) use self::messages::Notice;
use super::Slot;
use super::codes::{Codes, FIELD_COUNT, FieldMask, Pose};
use super::space::{Place, Realm};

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
    tick: u32,
    pub(super) codes: Codes,
}

/// An emote as a client asked for it, within the limits.
#[derive(Debug)]
pub(super) struct Emote {
    pub(super) id: String,
    mask: Option<i32>,
    start_tick: u32,
    ends: Option<Instant>,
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

#[derive(Debug)]
pub(super) struct Avatar {
    slot: Slot,
    /// Tells this avatar from earlier ones in its slot.
    pub(super) serial: u32,
    wallet: Address,
    first_sequence: u32,
    pub(super) profile_version: i32,
    /// `None` until the client names a realm.
    pub(super) realm: Option<Realm>,
    pub(super) place: Option<Place>,

    pub(super) latest: Snapshot,
    changed_in: [Version; FIELD_COUNT],
    /// The next input counts even if it changes nothing.
    just_teleported: bool,

    /// The version of the newest of the three events below.
    pub(super) last_event: Version,
    teleport: Option<Snapshot>,
    emote: Option<(Emote, Snapshot)>,
    emote_stop: Option<(EmoteStopReason, Snapshot)>,

    cache: Cache,
}

impl Avatar {
    pub(super) fn new(slot: Slot, serial: u32, wallet: Address, first_sequence: u32) -> Self {
        Self {
            slot,
            serial,
            wallet,
            first_sequence,
            profile_version: 0,
            realm: None,
            place: None,
            latest: Snapshot::default(),
            changed_in: [0; FIELD_COUNT],
            just_teleported: false,
            last_event: 0,
            teleport: None,
            emote: None,
            emote_stop: None,
            cache: Cache::default(),
        }
    }

    pub(super) fn input(&mut self, moment: Moment, pose: Pose) {
        if pose.codes != self.latest.codes || self.just_teleported || self.latest.version == 0 {
            self.take_pose(moment, pose);
        }
    }

    pub(super) fn teleport(&mut self, moment: Moment, realm: Realm, pose: Pose) {
        self.realm = Some(realm);
        self.take_pose(moment, pose.facing_as(&self.latest.codes));
        self.just_teleported = true;
        self.teleport = Some(self.event());
    }

    pub(super) fn start_emote(&mut self, moment: Moment, emote: Emote, pose: Pose) {
        self.take_pose(moment, pose);
        self.emote = Some((emote, self.event()));
    }

    pub(super) fn stop_emote(&mut self, moment: Moment, reason: EmoteStopReason) {
        if self.emote.take().is_some() {
            self.publish(moment, self.latest.codes);
            self.emote_stop = Some((reason, self.event()));
        }
    }

    pub(super) fn begin_tick(&mut self, moment: Moment) {
        self.cache.clear();
        if self.playing().and_then(|emote| emote.ends).is_some_and(|ends| moment.now >= ends) {
            self.stop_emote(moment, EmoteStopReason::Completed);
        }
    }

    fn take_pose(&mut self, moment: Moment, Pose { codes, parcel_index, ground }: Pose) {
        let place =
            |realm: &Realm| Place { slot: self.slot, realm: realm.id, parcel_index, ground };
        self.place = self.realm.as_ref().map(place);
        self.just_teleported = false;
        self.publish(moment, codes);
    }

    fn publish(&mut self, moment: Moment, codes: Codes) {
        let version = self.latest.version + 1;
        for field in (0..FIELD_COUNT).filter(|&field| codes.0[field] != self.latest.codes.0[field])
        {
            // A delta cannot clear a field, so clearing one leaves nothing to send.
            self.changed_in[field] = if codes.0[field].is_some() { version } else { 0 };
        }
        self.latest = Snapshot { version, tick: moment.millis as u32, codes };
    }

    fn event(&mut self) -> Snapshot {
        self.last_event = self.latest.version;
        self.latest
    }

    pub(super) fn playing(&self) -> Option<&Emote> {
        self.emote.as_ref().map(|(emote, _)| emote)
    }

    /// The latest teleport, and the emote that plays or else the latest stop, oldest first.
    pub(super) fn events(&self) -> impl Iterator<Item = (Version, Notice)> + use<> {
        let teleport = self.teleport.map(|at| (at.version, Notice::Teleported));
        let started = self.emote.as_ref().map(|(_, at)| (at.version, Notice::EmoteStarted));
        let emote = started.or(self.emote_stop.map(|(_, at)| (at.version, Notice::EmoteStopped)));
        let mut events = [teleport, emote];
        events.sort_by_key(|event| event.map(|(version, _)| version));
        events.into_iter().flatten()
    }

    pub(super) fn sequence(&self, version: Version) -> u32 {
        self.first_sequence.wrapping_add(version as u32).wrapping_sub(1)
    }

    fn changed_since(&self, baseline: Version) -> FieldMask {
        let fields = self.changed_in.iter().enumerate();
        fields.map(|(field, &version)| FieldMask::from(version > baseline) << field).sum()
    }
}
