//! One subject's state, and how deltas and whole states merge into it.

use std::collections::VecDeque;

use pulse_proto::pulse::{FlatDelta, PlayerState};
use pulse_quant::{Parcel, ParcelGrid};

use super::event::{Cause, Queued, Update};
use super::repair::Schedule;
use super::{Snapshot, is_newer};
use crate::link::Delivery;
use crate::{Address, Codes, Emote, EmoteEnd, Instant};

const PLACE_FIELDS: u32 = 1 << FlatDelta::POSITION_X
    | 1 << FlatDelta::POSITION_Y
    | 1 << FlatDelta::POSITION_Z
    | 1 << FlatDelta::ROTATION_Y;
const VELOCITY_FIELDS: u32 =
    1 << FlatDelta::VELOCITY_X | 1 << FlatDelta::VELOCITY_Y | 1 << FlatDelta::VELOCITY_Z;

/// What is known of one remote player on a Pulse connection.
#[derive(Debug)]
// What every delta touches comes first, so that it lies in four cache lines instead of seven.
#[repr(C, align(64))]
pub struct Subject {
    latest: Snapshot,
    id: u32,
    wallet: Address,
    /// While it speaks for its wallet and is in our realm: a number for this stay in view.
    pub(super) showing: Option<u64>,
    /// The cause of an update that is queued and not yet polled.
    unread: Option<Cause>,
    pub(super) schedule: Schedule,
    /// The sequence at which each field was last written.
    stamps: [u32; FlatDelta::FIELDS],
    gap: Option<Box<Gap>>,
    pub(super) emote: Option<Box<Emote>>,
    /// Orders the ids of one wallet by when they joined.
    pub(super) join: u64,
    pub(super) realm: String,
    pub(super) profile_version: u32,
    /// The server's tick at which the latest emote began, and how that one or the last ended.
    pub(crate) emote_tick: u32,
    pub(crate) emote_end: EmoteEnd,
}

/// A loss that has not been repaired.
#[derive(Debug)]
struct Gap {
    /// The state before the loss, which a server may answer with a delta from.
    last_exact: Snapshot,
    /// A whole state from this sequence on fills the gap.
    filled_from: u32,
}

impl Subject {
    pub(super) fn new(now: Instant, id: u32, join: u64, wallet: Address, latest: Snapshot) -> Self {
        Self {
            id,
            wallet,
            latest,
            stamps: [latest.sequence; FlatDelta::FIELDS],
            gap: None,
            unread: None,
            join,
            showing: None,
            schedule: Schedule::new(now, latest.codes.is_moving()),
            realm: String::new(),
            profile_version: 0,
            emote: None,
            emote_tick: 0,
            emote_end: EmoteEnd::default(),
        }
    }

    /// The server's number for it. Servers reuse these.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The player.
    pub fn wallet(&self) -> Address {
        self.wallet
    }

    /// The realm that it joined or teleported into; empty from older servers.
    pub fn realm(&self) -> &str {
        &self.realm
    }

    /// The sequence number of its newest state.
    pub fn sequence(&self) -> u32 {
        self.latest.sequence
    }

    /// Its newest state.
    pub fn codes(&self) -> &Codes {
        &self.latest.codes
    }

    /// False between a lost delta and its repair.
    pub fn is_exact(&self) -> bool {
        self.gap.is_none()
    }

    /// The profile version that it last announced.
    pub fn profile_version(&self) -> u32 {
        self.profile_version
    }

    /// The emote that it is playing.
    pub fn emote(&self) -> Option<&Emote> {
        self.emote.as_deref()
    }

    pub(super) fn last_exact_sequence(&self) -> u32 {
        self.gap.as_ref().map_or(&self.latest, |gap| &gap.last_exact).sequence
    }

    /// Applies any delta that is newer, gap or not. `None` if it changed nothing.
    #[inline(always)]
    pub(super) fn apply_delta(
        &mut self,
        now: Instant,
        delivery: Delivery,
        delta: &FlatDelta,
        grid: &ParcelGrid,
    ) -> Option<Cause> {
        if delivery == Delivery::Reliable
            && let Some(gap) = &self.gap
            && gap.last_exact.sequence == delta.baseline_seq()
        {
            self.apply_answer(now, gap.last_exact, delta);
            return Some(Cause::Repair);
        }
        if !is_newer(delta.new_seq(), self.latest.sequence) {
            return None;
        }
        let follows_on = delta.baseline_seq() == self.latest.sequence;
        if !follows_on {
            self.open_gap(now, delta);
        }
        if self.gap.is_some() {
            self.guess_parcel(delta, grid);
        }
        let was_moving = self.latest.codes.is_moving();
        write(&mut self.latest, &mut self.stamps, delta);
        let is_moving = self.latest.codes.is_moving() || self.moves_without_velocity(now, delta);
        self.schedule.note_delta(now, follows_on && was_moving);
        if self.gap.is_none() {
            self.schedule.expect_more(now, is_moving);
        }
        Some(if delivery == Delivery::Reliable { Cause::Repair } else { Cause::Delta })
    }

    /// Whether this delta continues a run of steps that came with no velocity, as those of a
    /// distant avatar, or of one that turns or rides a platform, do.
    #[inline]
    fn moves_without_velocity(&self, now: Instant, delta: &FlatDelta) -> bool {
        delta.present() & PLACE_FIELDS != 0
            && delta.present() & VELOCITY_FIELDS == 0
            && self.schedule.is_in_a_run(now)
    }

    /// Takes each field of a whole state unless a later message has written it. Returns whether
    /// the subject changed.
    pub(super) fn apply_snapshot(
        &mut self,
        now: Instant,
        snapshot: &Snapshot,
        cause: Cause,
    ) -> bool {
        let before = self.latest;
        let had_gap = self.gap.is_some();
        self.gap.take_if(|gap| !is_newer(gap.filled_from, snapshot.sequence));
        if is_newer(before.sequence, snapshot.sequence) {
            let span = before.sequence.wrapping_sub(snapshot.sequence);
            // A state from before the loss knows less about the parcel than our guess does.
            let keep_parcel = self.gap.is_some() && cause != Cause::Teleport;
            for (field, stamp) in self.stamps.iter_mut().enumerate() {
                let written_since = before.sequence.wrapping_sub(*stamp) < span;
                if !(written_since || keep_parcel && field == FlatDelta::PARCEL_INDEX) {
                    self.latest.codes.0[field] = snapshot.codes.0[field];
                    *stamp = snapshot.sequence;
                }
            }
        } else {
            self.latest = *snapshot;
            self.stamps.fill(snapshot.sequence);
            // An emote's tick is its start, which may be long before the state held.
            if snapshot.sequence == before.sequence {
                self.latest.tick = before.tick;
            }
        }
        let changed = self.latest.codes != before.codes
            || self.latest.sequence != before.sequence
            || had_gap != self.gap.is_some();
        if self.gap.is_none() {
            if changed {
                // An answer that only fills a gap is no sign of life since the last delta.
                let is_news = self.latest.sequence != before.sequence;
                let heard = if is_news { now } else { self.schedule.last_delta() };
                self.schedule.expect_more(heard, self.latest.codes.is_moving());
            }
        } else if cause == Cause::Repair {
            self.schedule.ask_at(now);
        }
        changed
    }

    #[inline(always)]
    pub(super) fn queue_update(&mut self, cause: Cause, events: &mut VecDeque<Queued>) {
        if let (Some(showing), None) = (self.showing, self.unread) {
            events.push_back(Queued::Moved { id: self.id, showing });
        }
        self.unread = self.unread.max(Some(cause));
    }

    /// Starts a new showing. An update that is still queued from the last one comes up empty.
    pub(super) fn show(&mut self, showing: u64, events: &mut VecDeque<Queued>) {
        (self.showing, self.unread) = (Some(showing), None);
        self.queue_update(Cause::Join, events);
    }

    #[inline(always)]
    pub(super) fn take_update(&mut self, grid: &ParcelGrid) -> Option<Update> {
        let cause = self.unread.take()?;
        self.update(cause, grid)
    }

    #[inline(always)]
    pub(super) fn update(&self, cause: Cause, grid: &ParcelGrid) -> Option<Update> {
        let is_top =
            |field: usize| self.latest.codes.0[field] == PlayerState::POSITION_X.max_code();
        Some(Update {
            cause,
            subject_id: self.id,
            is_on_far_edge: [is_top(FlatDelta::POSITION_X), is_top(FlatDelta::POSITION_Z)],
            wallet: self.wallet,
            state: self.latest.codes.dequantize(grid)?,
            tick: self.latest.tick,
            is_exact: self.gap.is_none(),
            is_emoting: self.emote.is_some(),
        })
    }

    /// A delta from the last exact state amounts to a whole state.
    #[cold]
    fn apply_answer(&mut self, now: Instant, mut state: Snapshot, delta: &FlatDelta) {
        write(&mut state, &mut [0; FlatDelta::FIELDS], delta);
        self.apply_snapshot(now, &state, Cause::Repair);
    }

    #[cold]
    fn open_gap(&mut self, now: Instant, delta: &FlatDelta) {
        // From a baseline that we are past, a field may have changed and changed back unseen.
        let is_ahead = is_newer(delta.baseline_seq(), self.latest.sequence);
        let filled_from = if is_ahead { delta.baseline_seq() } else { delta.new_seq() };
        match &mut self.gap {
            Some(gap) => gap.filled_from = filled_from,
            None => {
                self.gap = Some(Box::new(Gap { last_exact: self.latest, filled_from }));
                self.schedule.ask_at(now);
            }
        }
    }

    /// If the lost delta held a parcel change, a local code jumps across its range. Taking that
    /// for a step into the neighbour avoids a 16 m leap. The guess is not stamped, so any repair
    /// overwrites it.
    #[cold]
    fn guess_parcel(&mut self, delta: &FlatDelta, grid: &ParcelGrid) {
        let has = |field: usize| delta.present() & 1 << field != 0;
        let held = &mut self.latest.codes.0;
        let step = |field: usize| {
            let moved = i64::from(delta.codes()[field]) - i64::from(held[field]);
            if has(field) && moved.abs() > 127 { -moved.signum() as i32 } else { 0 }
        };
        let (east, north) = (step(FlatDelta::POSITION_X), step(FlatDelta::POSITION_Z));
        let neighbour = grid.parcel(held[FlatDelta::PARCEL_INDEX] as i32).and_then(|parcel| {
            grid.index(Parcel::new(parcel.x.checked_add(east)?, parcel.z.checked_add(north)?))
        });
        if let Some(index) = neighbour {
            held[FlatDelta::PARCEL_INDEX] = index as u32;
        }
    }
}

#[inline]
fn write(state: &mut Snapshot, stamps: &mut [u32; FlatDelta::FIELDS], delta: &FlatDelta) {
    let mut present = delta.present();
    while present != 0 {
        let field = present.trailing_zeros() as usize;
        state.codes.0[field] = delta.codes()[field];
        stamps[field] = delta.new_seq();
        present &= present - 1;
    }
    (state.sequence, state.tick) = (delta.new_seq(), delta.server_tick());
}
