//! Choosing an observer's deltas, at a cost that follows its allowance and not the crowd.
//!
//! While everything fits, a tick looks at the views within 60 m, and every fourth tick at all.
//! When it does not, the nearest avatars are served first and in full. The others are taken in
//! laps: each tick carries on where the last stopped, until it has found twice as many deltas as
//! it may send, and sends the most urgent of them.

use super::{Interest, TickContext, Turn};
use crate::relay::prefetch::prefetch;
use crate::relay::space::{RANGE, distance_squared};
use crate::relay::view::{self, Tier, View};
use crate::relay::world::Spot;

/// A listener speaks for whole scenes, so it gets the deltas of this many players.
const LISTENER_SHARES: u32 = 8;
/// Avatars much nearer than this, in metres, count as equally near when deltas are rationed.
const NEAR_DISTANCE: f32 = 5.0;
/// One avatar is served in full for every this many deltas of the share, up to a limit.
const SHARE_PER_NEAREST: u32 = 3;
const MAX_NEAREST: u32 = 40;
/// The nearest are looked for this often, in ticks; a power of two.
const NEAREST_PERIOD: u64 = 8;
/// For how many ticks the nearest keep their privilege after the last shortage.
const RATIONING_TICKS: u64 = 20;
/// A tick looks at no more views than this for each delta of the share, however few are due.
const VISITS_PER_SHARE: usize = 8;
/// However small the share, a tick looks for this many deltas.
const MIN_CANDIDATES: usize = 48;

/// Past this many cache lines of views, the processor reads ahead by itself.
const PREFETCHED_LINES: usize = 16;

/// A delta that is due.
#[derive(Clone, Copy, Debug)]
pub(super) struct Due {
    view: u16,
    waited: u8,
    tier: Tier,
    /// Lower goes first.
    rank: u32,
}

impl Due {
    /// The rank falls with waiting, so the rate of updates ends up inversely proportional to
    /// distance, and nobody starves.
    #[inline]
    fn new(view: u16, waited: u8, tier: Tier, distance_squared: f32) -> Self {
        let urgency = f32::from(waited) + 1.0;
        let rank = (distance_squared + NEAR_DISTANCE * NEAR_DISTANCE) / (urgency * urgency);
        // Positive floats order as their bits do.
        Self { view, waited, tier, rank: rank.to_bits() }
    }
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    /// Deltas that the observer may still have.
    credit: u32,
    /// The views that are not far, as of the last tick that looked at all.
    close: Vec<u16>,
    knows_close: bool,
    /// The views that are served first while deltas are rationed.
    nearest: Vec<u16>,
    knows_nearest: bool,
    rationed_until: u64,
    /// The view at which the next tick carries on.
    cursor: usize,
    /// `None` while one tick looks at all views. Otherwise it counts laps.
    lap: Option<u64>,
    /// How many ticks a lap takes, rounded down to a power of two.
    lap_ticks: u64,
}

impl Schedule {
    /// An avatar may have come close without walking.
    pub(super) fn forget_distances(&mut self) {
        self.knows_close = false;
    }

    /// Views have been added or removed, so indices no longer hold.
    pub(super) fn forget_views(&mut self) {
        (self.knows_close, self.knows_nearest) = (false, false);
    }

    /// A value from the start of each list that [`send`](Self::send) reads.
    pub(super) fn sample(&self) -> u32 {
        let first = |indices: &[u16]| indices.first().copied().unwrap_or(0);
        u32::from(first(&self.close) ^ first(&self.nearest))
    }

    /// The views that the next [`send`](Self::send) is likely to begin with.
    pub(super) fn prefetch_views(&self, views: &[View]) {
        let from = if self.lap.is_some() { self.cursor.min(views.len()) } else { 0 };
        let ahead = views[from..].iter().step_by(View::PER_LINE).take(PREFETCHED_LINES);
        let nearest = if self.knows_nearest { &self.nearest[..] } else { &[] };
        let nearest = nearest.iter().filter_map(|&index| views.get(usize::from(index)));
        prefetch(nearest.chain(ahead).map(|view| view.version));
    }

    pub(super) fn send(&mut self, views: &mut [View], turn: Turn, tick: &mut TickContext) {
        let shares = if turn.interest.is_player() { 1 } else { LISTENER_SHARES };
        let share = tick.share.saturating_mul(shares);
        // Clients send at 10 Hz, so a crowd's deltas may all fall on every other tick.
        self.credit = self.credit.min(share).saturating_add(share);
        let (phase, mut due) = (turn.phase(tick), std::mem::take(&mut tick.scratch.due));

        if tick.number < self.rationed_until {
            self.find_nearest(views, turn, tick);
            Picker::new(turn, tick, &mut due).pick_among(views, &self.nearest, phase);
            self.grant(views, &mut due, turn, tick);
        } else {
            self.knows_nearest = false;
        }

        let mut picker = Picker::new(turn, tick, &mut due);
        if self.knows_close && !Tier::FAR.is_due(phase) {
            picker.pick_among(views, &self.close, phase);
        } else {
            self.scan(views, share, phase, &mut picker);
        }
        let is_short = self.grant(views, &mut due, turn, tick) || self.lap.is_some();
        if is_short {
            (self.rationed_until, self.knows_close) = (tick.number + RATIONING_TICKS, false);
        }
        tick.scratch.due = due;
    }

    fn find_nearest(&mut self, views: &[View], turn: Turn, tick: &mut TickContext) {
        let is_fresh = self.knows_nearest && !turn.phase(tick).is_multiple_of(NEAREST_PERIOD);
        let (Interest::Around(own, around), false) = (turn.interest, is_fresh) else { return };
        // The observer's own avatar is found too.
        let count = (tick.share / SHARE_PER_NEAREST).min(MAX_NEAREST) as usize + 1;
        let trees = around.cells.iter().flatten().map(|occupants| &occupants.points[..]);
        let found = tick.scratch.search.run(trees, own.ground, RANGE, count);
        self.nearest.clear();
        self.nearest.extend(found.filter_map(|slot| Some(view::find(views, slot)? as u16)));
        self.knows_nearest = true;
    }

    /// Carries on through the views, once around at most.
    fn scan(&mut self, views: &[View], share: u32, phase: u64, picker: &mut Picker) {
        let wanted = (self.credit as usize).saturating_mul(2).max(MIN_CANDIDATES);
        let visits = (share as usize).saturating_mul(VISITS_PER_SHARE).max(wanted).min(views.len());
        self.close.clear();
        let mut visited = 0;
        while visited < visits && picker.due.len() < wanted {
            if self.cursor >= views.len() {
                (self.cursor, self.lap) = (0, self.lap.map(|lap| lap + 1));
            }
            // A lap that takes as long as a tier's period has waited long enough for that tier.
            let phase = self.lap.map_or(phase, |lap| lap * self.lap_ticks);
            let count = (visits - visited).min(wanted - picker.due.len());
            let range = self.cursor..views.len().min(self.cursor + count);
            (visited, self.cursor) = (visited + range.len(), range.end);
            for index in range {
                let tier = picker.pick(&views[index], index as u16, phase);
                if self.lap.is_none() && !tier.is_far() {
                    self.close.push(index as u16);
                }
            }
        }
        let is_whole = visited == views.len();
        self.knows_close = is_whole && self.lap.is_none();
        self.lap = (!is_whole).then(|| self.lap.unwrap_or(phase));
        self.lap_ticks = 1 << (views.len() / visited.max(1)).clamp(1, 4).ilog2();
    }

    /// Sends the most urgent deltas that the credit covers. True if some had to wait.
    fn grant(
        &mut self,
        views: &mut [View],
        due: &mut [Due],
        turn: Turn,
        tick: &mut TickContext,
    ) -> bool {
        let granted = due.len().min(self.credit as usize);
        self.credit -= granted as u32;
        if granted < due.len() {
            due.select_nth_unstable_by_key(granted, |due| due.rank);
            tick.stats.deltas_deferred += (due.len() - granted) as u64;
            for due in &due[granted..] {
                views[usize::from(due.view)].waited = due.waited.saturating_add(1);
            }
        }
        let (world, encoder) = (tick.world, &mut tick.scratch.encoder);
        if tick.number < self.rationed_until {
            // In a crowd few observers share a baseline, so most deltas must be made afresh.
            prefetch(due[..granted].iter().map(|due| {
                let slot = views[usize::from(due.view)].slot;
                encoder.sample(slot) ^ world.subject(slot).map_or(0, |s| s.avatar.sample())
            }));
        }
        for due in &due[..granted] {
            let view = &mut views[usize::from(due.view)];
            if let Some(delta) = view.delta(world, due.tier, encoder, tick.outbox) {
                tick.outbox.send(turn.to, delta);
            }
        }
        granted < due.len()
    }
}

/// Collects the deltas that are due.
struct Picker<'a> {
    /// `None` for a listener, to whom all are close.
    centre: Option<[f32; 2]>,
    spots: &'a [Spot],
    told_in: &'a [u64],
    turn: u64,
    due: &'a mut Vec<Due>,
}

impl<'a> Picker<'a> {
    fn new(turn: Turn, tick: &'a TickContext, due: &'a mut Vec<Due>) -> Self {
        due.clear();
        Self {
            centre: if let Interest::Around(own, _) = turn.interest {
                Some(own.ground)
            } else {
                None
            },
            spots: &tick.world.spots,
            told_in: &tick.scratch.told_in,
            turn: tick.scratch.turn,
            due,
        }
    }

    fn pick_among(&mut self, views: &[View], indices: &[u16], phase: u64) {
        for &index in indices {
            self.pick(&views[usize::from(index)], index, phase);
        }
    }

    #[inline]
    fn pick(&mut self, view: &View, index: u16, phase: u64) -> Tier {
        let spot = &self.spots[usize::from(view.slot)];
        let squared = self.centre.map_or(0.0, |centre| distance_squared(centre, spot.ground));
        let tier = Tier::at(squared);
        // After an event the delta waits a tick, since it could overtake its own baseline.
        if view.version != spot.version
            && (tier.is_due(phase) || view.waited > 0)
            && !view.has(View::NEWS)
            && self.told_in[usize::from(view.slot)] != self.turn
        {
            self.due.push(Due::new(index, view.waited, tier, squared));
        }
        tier
    }
}
