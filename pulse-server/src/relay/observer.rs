//! One client's share of a tick: leaves, events, joins, and then as many deltas as it may have.
//!
//! A tick does not look at every avatar in view. It looks at the few that did something notable.
//! Who has walked into or out of range is found by a survey, and the larger the crowd, the longer
//! the time between surveys, so that their cost per tick stays the same.

mod deltas;
mod reliable;

use self::deltas::{Due, Schedule};
use self::reliable::Review;
use super::Slot;
use super::area::Area;
use super::encoder::Encoder;
use super::joins::{JoinPacer, Standing};
use super::nearest::Search;
use super::outbox::Outbox;
use super::space::{Activity, Neighbourhood, Occupants, Space, distance_squared};
use super::stats::Stats;
use super::view::{self, View};
use super::world::{JUMP, Spot, World};
use crate::ConnectionId;

/// A player's surveys are at least this many ticks apart.
const MIN_SURVEY_PERIOD: usize = 8;
/// On average, the most avatars that surveys look at in a tick, for a player and for a listener.
const PLAYER_SURVEY_RATE: usize = 96;
const LISTENER_SURVEY_RATE: usize = 1024;
/// Looking up one view costs about as much as surveying this many avatars.
const LOOKUP_COST: usize = 6;

/// Which avatars an observer sees.
#[derive(Clone, Copy, Debug)]
pub(super) enum Interest<'a> {
    /// A player's: those within range of its own.
    Around(Spot, &'a Neighbourhood<'a>),
    /// A listener's: those in its parcels, all as if close by.
    Over(&'a Area),
}

impl<'a> Interest<'a> {
    /// `None` if the spot is out of sight at any distance.
    #[inline]
    fn distance_squared(&self, spot: &Spot) -> Option<f32> {
        match self {
            Self::Around(own, _) => {
                (own.realm == spot.realm).then(|| distance_squared(own.ground, spot.ground))
            }
            Self::Over(area) => area.contains(spot.realm, spot.parcel_index).then_some(0.0),
        }
    }

    fn is_player(&self) -> bool {
        matches!(self, Self::Around(..))
    }

    /// The cells that hold everyone in sight.
    fn cells(self, space: &'a Space) -> impl Iterator<Item = &'a Occupants> {
        let (around, over) = match self {
            Self::Around(_, neighbourhood) => (&neighbourhood.cells[..], &[][..]),
            Self::Over(area) => (&[][..], &area.cells[..]),
        };
        around.iter().flatten().copied().chain(over.iter().filter_map(|&cell| space.get(cell)))
    }

    fn activity(self, space: &'a Space) -> Activity {
        match self {
            Self::Around(_, neighbourhood) => neighbourhood.activity,
            Self::Over(_) => Activity::of(self.cells(space)),
        }
    }

    /// A power of two, in ticks.
    fn survey_period(&self, avatars: usize) -> u64 {
        let ticks = match self {
            Self::Around(..) => avatars.div_ceil(PLAYER_SURVEY_RATE).max(MIN_SURVEY_PERIOD),
            Self::Over(_) => avatars.div_ceil(LISTENER_SURVEY_RATE),
        };
        ticks.next_power_of_two() as u64
    }
}

/// What all observers of a shard share during one tick.
pub(super) struct TickContext<'a> {
    pub(super) number: u64,
    pub(super) share: u32,
    pub(super) world: &'a World,
    pub(super) joins: &'a mut JoinPacer,
    pub(super) scratch: &'a mut Scratch,
    pub(super) outbox: &'a mut Outbox,
    pub(super) stats: &'a mut Stats,
}

/// Working memory that observers take turns with, so that a tick allocates nothing.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    /// Counts observers' turns.
    turn: u64,
    /// For each slot, the last turn whose survey found it in view.
    seen_in: Vec<u64>,
    /// For each slot, the last turn in which its state went out in a reliable message.
    told_in: Vec<u64>,
    /// Avatars in range but not in view, each after the bits of its squared distance.
    newcomers: Vec<(u32, Slot)>,
    due: Vec<Due>,
    search: Search,
    encoder: Encoder,
}

impl Scratch {
    pub(super) fn reserve(&mut self, slots: usize) {
        self.seen_in.resize(slots, 0);
        self.told_in.resize(slots, 0);
        self.encoder.reserve(slots);
    }
}

/// One observer's part in a tick.
#[derive(Clone, Copy, Debug)]
pub(super) struct Turn<'a> {
    pub(super) to: ConnectionId,
    pub(super) own: Slot,
    pub(super) interest: Interest<'a>,
}

impl Turn<'_> {
    /// Observers do their periodic work on different ticks, which evens out the load.
    fn phase(&self, tick: &TickContext) -> u64 {
        tick.number + u64::from(self.own)
    }
}

#[derive(Debug, Default)]
pub(super) struct Observer {
    /// Sorted by slot.
    pub(super) views: Vec<View>,
    /// The latest tick before it signed in.
    pub(super) signed_in_at: u64,
    /// The latest tick whose news its views have taken in.
    pub(super) synced_at: u64,
    /// The views that it has asked to be sent whole, each once.
    resyncs: Vec<Slot>,
    /// Some clients forget everyone when they change realm, so everyone is introduced again.
    starts_over: bool,
    needs_survey: bool,
    standing: Standing,
    /// When and where the last survey was made.
    surveyed: (u64, [f32; 2]),
    /// The first avatar whose news did not fit the budget. The next survey starts there.
    resume_at: Slot,
    /// Nothing is left to send, and nothing around it has changed since.
    is_settled: bool,
    schedule: Schedule,
}

impl Observer {
    pub(super) fn new(tick: u64) -> Self {
        Self { signed_in_at: tick, synced_at: tick, needs_survey: true, ..Self::default() }
    }

    pub(super) fn request_resync(&mut self, subject_id: u32) {
        let index = Slot::try_from(subject_id).ok().and_then(|slot| view::find(&self.views, slot));
        if let Some(view) = index.map(|index| &mut self.views[index])
            && !view.has(View::RESYNC)
        {
            view.set(View::RESYNC);
            self.resyncs.push(view.slot);
        }
    }

    pub(super) fn request_survey(&mut self) {
        self.needs_survey = true;
    }

    pub(super) fn grant_joins(&mut self, count: usize) {
        (self.standing, self.needs_survey) = (Standing::Granted(count), true);
    }

    pub(super) fn start_over(&mut self) {
        (self.starts_over, self.needs_survey) = (true, true);
    }

    /// A value from each cache line that [`update`](Self::update) begins with.
    pub(super) fn sample(&self) -> u32 {
        let own = self.synced_at as usize ^ self.views.len() ^ usize::from(self.is_settled);
        own as u32 ^ self.schedule.sample()
    }

    pub(super) fn prefetch_views(&self) {
        if !self.is_settled {
            self.schedule.prefetch_views(&self.views);
        }
    }

    pub(super) fn update(&mut self, turn: Turn, tick: &mut TickContext) {
        let activity = turn.interest.activity(&tick.world.space);
        let ground =
            if let Interest::Around(own, _) = turn.interest { own.ground } else { [0.0; 2] };
        let missed_a_tick = self.synced_at + 1 != tick.number;
        let is_urgent = self.needs_survey
            || missed_a_tick
            || distance_squared(ground, self.surveyed.1) > JUMP * JUMP;
        self.is_settled &=
            !is_urgent && activity.changed_at < tick.number && self.resyncs.is_empty();
        if !self.is_settled {
            tick.scratch.turn += 1;
            let period = turn.interest.survey_period(activity.avatars);
            let lookups = tick.world.notable.len() + self.resyncs.len();
            if is_urgent
                || turn.phase(tick) & (period - 1) == 0
                || lookups * LOOKUP_COST > self.views.len() + activity.avatars
            {
                let elapsed = (tick.number - self.surveyed.0).min(period);
                self.surveyed = (tick.number, ground);
                Review::new(self, turn, tick).survey(elapsed);
            } else if lookups > 0 {
                Review::new(self, turn, tick).look_up_notable();
            }
            self.schedule.send(&mut self.views, turn, tick);
        }
        self.synced_at = tick.number;
    }
}
