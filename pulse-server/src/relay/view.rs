//! What one observer has been told about one avatar.

use super::Slot;
use super::avatar::{Avatar, Notice, Version};
use super::codes::{DETAIL, FieldMask, MOTION};
use super::outbox::{Encoded, Outbox};
use super::space::RANGE;

/// An avatar that is just out of range stays for a while, so that pacing at the edge does not
/// make clients load and unload it.
const EDGE: f32 = RANGE + 16.0;
const TICKS_AT_EDGE: u8 = 100;

/// How often, and how fully, an avatar at some distance is updated.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tier {
    /// In ticks; a power of two.
    period: u64,
    pub(super) withheld: FieldMask,
}

impl Tier {
    #[inline]
    pub(super) fn at(distance_squared: f32) -> Self {
        if distance_squared <= 30.0 * 30.0 {
            Self { period: 1, withheld: 0 }
        } else if distance_squared <= 60.0 * 60.0 {
            Self { period: 2, withheld: DETAIL }
        } else {
            Self { period: 4, withheld: DETAIL | MOTION }
        }
    }

    #[inline]
    pub(super) fn is_due(self, tick: u64) -> bool {
        tick & (self.period - 1) == 0
    }
}

#[derive(Debug)]
pub(super) struct View {
    pub(super) slot: Slot,
    pub(super) serial: u32,
    /// The baseline of the next delta.
    pub(super) version: Version,
    /// Fields that changed but were left out for distance.
    pub(super) owed: FieldMask,
    profile_version: i32,
    emoting: bool,
    /// For how many ticks a due delta has been put off.
    pub(super) waited: u8,
    ticks_at_edge: u8,
}

impl View {
    /// The view of an observer that has just been sent the join.
    pub(super) fn new(slot: Slot, avatar: &Avatar) -> Self {
        Self {
            slot,
            serial: avatar.serial,
            version: avatar.latest.version,
            owed: 0,
            profile_version: avatar.profile_version,
            emoting: avatar.playing().is_some(),
            waited: 0,
            ticks_at_edge: 0,
        }
    }

    /// Call it once a tick.
    #[inline]
    pub(super) fn stays_in_sight(&mut self, distance_squared: f32) -> bool {
        let in_range = distance_squared <= RANGE * RANGE;
        self.ticks_at_edge = if in_range { 0 } else { self.ticks_at_edge + 1 };
        distance_squared <= EDGE * EDGE && self.ticks_at_edge <= TICKS_AT_EDGE
    }

    #[inline]
    pub(super) fn has_news(&self, avatar: &Avatar) -> bool {
        avatar.last_event > self.version || avatar.profile_version != self.profile_version
    }

    /// The reliable messages that bring this view up to date with the avatar's events, and with
    /// its whole state if `resync`. Listeners, for whom `social` is false, get no emotes or profiles.
    pub(super) fn catch_up(
        &mut self,
        avatar: &mut Avatar,
        social: bool,
        resync: bool,
        mut tell: impl FnMut(&mut Avatar, Notice),
    ) {
        if social && self.profile_version != avatar.profile_version {
            tell(avatar, Notice::Profile);
        }
        self.profile_version = avatar.profile_version;
        let baseline = self.version;
        for (version, notice) in avatar.events().filter(|&(version, _)| version > baseline) {
            let matters = match notice {
                Notice::EmoteStarted => social,
                Notice::EmoteStopped => social && self.emoting,
                _ => true,
            };
            if matters {
                tell(avatar, notice);
                (self.version, self.owed) = (version, 0);
            }
        }
        self.emoting = avatar.playing().is_some();
        if resync {
            tell(avatar, Notice::Full);
            (self.version, self.owed) = (avatar.latest.version, 0);
        }
    }

    #[inline]
    pub(super) fn delta(
        &mut self,
        avatar: &mut Avatar,
        tier: Tier,
        outbox: &mut Outbox,
    ) -> Encoded {
        let (delta, owed) = avatar.delta(self.version, self.owed, tier.withheld, outbox);
        (self.version, self.owed, self.waited) = (avatar.latest.version, owed, 0);
        delta
    }
}
