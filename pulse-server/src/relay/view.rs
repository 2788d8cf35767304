//! What one observer has been told about one avatar.

use super::Slot;
use super::avatar::{Avatar, Notice};
use super::codes::{DETAIL, MOTION};
use super::encoder::{DeltaKey, Encoder};
use super::outbox::{Encoded, Outbox};
use super::space::RANGE;
use super::world::World;

/// An avatar that is just out of range stays for a while, so that pacing at the edge does not
/// make clients load and unload it.
pub(super) const EDGE: f32 = RANGE + 16.0;
const TICKS_AT_EDGE: u8 = 96;

/// How often, and how fully, an avatar at some distance is updated.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tier {
    /// In ticks; a power of two.
    period: u8,
    /// A mask of fields. All that can be withheld are among the first sixteen.
    pub(super) withheld: u16,
}

impl Tier {
    pub(super) const FAR: Self = Self { period: 4, withheld: (DETAIL | MOTION) as u16 };

    #[inline]
    pub(super) fn at(distance_squared: f32) -> Self {
        if distance_squared <= 30.0 * 30.0 {
            Self { period: 1, withheld: 0 }
        } else if distance_squared <= 60.0 * 60.0 {
            Self { period: 2, withheld: DETAIL as u16 }
        } else {
            Self::FAR
        }
    }

    #[inline]
    pub(super) fn is_far(self) -> bool {
        self.period == Self::FAR.period
    }

    #[inline]
    pub(super) fn is_due(self, tick: u64) -> bool {
        tick as u8 & (self.period - 1) == 0
    }
}

/// A crowd has one of these for each pair, so it is kept to ten bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(2))]
pub(super) struct View {
    /// The low half of the version that is the next delta's baseline.
    pub(super) version: u32,
    pub(super) slot: Slot,
    /// The flags below, and the fields that changed but were left out for distance.
    bits: u16,
    /// How often a due delta has been put off.
    pub(super) waited: u8,
    ticks_at_edge: u8,
}

impl View {
    /// The observer has been told that the avatar is emoting.
    const EMOTING: u16 = 1;
    /// The observer has yet to be told of events, of the profile, or of the whole state.
    pub(super) const EVENTS: u16 = 1 << 12;
    pub(super) const PROFILE: u16 = 1 << 13;
    pub(super) const RESYNC: u16 = 1 << 14;
    pub(super) const NEWS: u16 = Self::EVENTS | Self::PROFILE | Self::RESYNC;
    /// The observer has been told that the avatar left, and the view awaits removal.
    pub(super) const GONE: u16 = 1 << 15;
    const OWED: u16 = Tier::FAR.withheld;

    /// A step that meets every cache line of a list of views.
    pub(super) const PER_LINE: usize = 64 / size_of::<Self>();

    /// The view of an observer that has just been sent the join.
    pub(super) fn new(slot: Slot, avatar: &Avatar) -> Self {
        const { assert!(Self::OWED & (Self::EMOTING | Self::NEWS | Self::GONE) == 0) };
        let bits = if avatar.playing().is_some() { Self::EMOTING } else { 0 };
        Self { slot, version: avatar.latest.version as u32, bits, ..Self::default() }
    }

    #[inline]
    pub(super) fn has(&self, flags: u16) -> bool {
        self.bits & flags != 0
    }

    #[inline]
    pub(super) fn set(&mut self, flags: u16) {
        self.bits |= flags;
    }

    /// Whether fields were left out that an observer in this tier should have.
    #[inline]
    pub(super) fn is_owed_at(&self, tier: Tier) -> bool {
        self.has(Self::OWED & !tier.withheld)
    }

    /// `ticks` have passed since the last call.
    #[inline]
    pub(super) fn stays_in_sight(&mut self, distance_squared: f32, ticks: u8) -> bool {
        let in_range = distance_squared <= RANGE * RANGE;
        self.ticks_at_edge = if in_range { 0 } else { self.ticks_at_edge.saturating_add(ticks) };
        distance_squared <= EDGE * EDGE && self.ticks_at_edge < TICKS_AT_EDGE
    }

    /// How many snapshots the observer is behind.
    #[inline]
    fn lag(&self, avatar: &Avatar) -> u32 {
        (avatar.latest.version as u32).wrapping_sub(self.version)
    }

    /// The reliable messages that settle this view's news. Listeners, for whom `social` is false,
    /// get no emotes or profiles.
    pub(super) fn catch_up(&mut self, avatar: &Avatar, social: bool, mut tell: impl FnMut(Notice)) {
        if social && self.has(Self::PROFILE) {
            tell(Notice::Profile);
        }
        let baseline = avatar.latest.version - u64::from(self.lag(avatar));
        for (version, notice) in avatar.events().filter(|&(version, _)| version > baseline) {
            let matters = match notice {
                Notice::EmoteStarted => social,
                Notice::EmoteStopped => social && self.has(Self::EMOTING),
                _ => true,
            };
            if matters {
                tell(notice);
                (self.version, self.bits) = (version as u32, self.bits & !Self::OWED);
            }
        }
        if self.has(Self::RESYNC) {
            tell(Notice::Full);
            (self.version, self.bits) = (avatar.latest.version as u32, 0);
        }
        let emoting = if avatar.playing().is_some() { Self::EMOTING } else { 0 };
        self.bits = self.bits & Self::OWED | emoting;
    }

    #[inline]
    pub(super) fn delta(
        &mut self,
        world: &World,
        Tier { withheld, .. }: Tier,
        encoder: &mut Encoder,
        outbox: &mut Outbox,
    ) -> Option<Encoded> {
        let (version, overdue) =
            (world.spot(self.slot).version, self.bits & Self::OWED & !withheld);
        let key = DeltaKey { lag: version.wrapping_sub(self.version), overdue, withheld };
        let (delta, left_out) = encoder.delta(self.slot, world, key, outbox)?;
        (self.version, self.waited) = (version, 0);
        self.bits = self.bits & !overdue | left_out;
        Some(delta)
    }
}

/// Where the view of `slot` is among `views`, which are sorted by slot.
pub(super) fn find(views: &[View], slot: Slot) -> Option<usize> {
    // A long list is rarely in the processor's cache, but slots are spread evenly enough for a
    // guess to land within a cache line or two.
    let (first, last) = (views.first()?.slot, views.last()?.slot);
    let offset = usize::from(slot.checked_sub(first).filter(|_| slot <= last)?);
    let guess = offset * (views.len() - 1) / usize::from(last - first).max(1);
    let (mut low, mut high, mut step) = (guess, guess, 2);
    while views[low].slot > slot {
        (high, low, step) = (low, low.saturating_sub(step), step * 4);
    }
    while views[high].slot < slot {
        (low, high, step) = (high, (high + step).min(views.len() - 1), step * 4);
    }
    Some(low + views[low..=high].binary_search_by_key(&slot, |view| view.slot).ok()?)
}
