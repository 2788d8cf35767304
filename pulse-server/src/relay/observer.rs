//! One client's share of a tick: leaves, events, joins, and then as many deltas as it may have.

use std::collections::BTreeSet;

use pulse_proto::pulse::PlayerLeft;
use pulse_proto::pulse::server_message::Message;

use super::Slot;
use super::area::Area;
use super::avatar::{Avatar, Notice};
use super::outbox::Outbox;
use super::space::{Place, RANGE, Space};
use super::stats::{Outbound, Stats};
use super::view::{Tier, View};
use crate::ConnectionId;

/// What one observer is sent in a tick of events, and again of joins. The rest waits its turn.
const RELIABLE_BUDGET: usize = 32 << 10;
/// What a reliable message costs the transport besides its bytes.
const RELIABLE_OVERHEAD: usize = 200;
/// A listener speaks for whole scenes, so it gets the deltas of this many players.
const LISTENER_SHARES: u32 = 8;
/// Avatars much nearer than this, in metres, count as equally near when deltas are rationed.
const NEAR_DISTANCE: f32 = 5.0;

/// Which avatars an observer sees.
#[derive(Clone, Copy, Debug)]
pub(super) enum Interest<'a> {
    /// A player's: those within range of its own.
    Around(Place),
    /// A listener's: those in its parcels, all as if close by.
    Over(&'a Area),
}

impl Interest<'_> {
    /// `None` if the place is out of sight at any distance.
    #[inline]
    fn distance_squared(&self, place: &Place) -> Option<f32> {
        match self {
            Self::Around(own) => (own.realm == place.realm).then(|| own.distance_squared(place)),
            Self::Over(area) => area.contains(place).then_some(0.0),
        }
    }

    fn is_player(&self) -> bool {
        matches!(self, Self::Around(_))
    }
}

/// What all observers share during one tick.
pub(super) struct TickContext<'a> {
    pub(super) number: u64,
    pub(super) share: u32,
    pub(super) space: &'a Space,
    pub(super) avatars: &'a mut [Option<Box<Avatar>>],
    pub(super) scratch: &'a mut Scratch,
    pub(super) outbox: &'a mut Outbox,
    pub(super) stats: &'a mut Stats,
}

/// Working memory that observers take turns with, so that a tick allocates nothing.
#[derive(Debug)]
pub(super) struct Scratch {
    /// Counts observers' turns.
    turn: u64,
    /// For each slot, the last turn whose observer had it in view.
    seen_in: Vec<u64>,
    due: Vec<Due>,
}

impl Scratch {
    pub(super) fn new(slots: usize) -> Self {
        Self { turn: 0, seen_in: vec![0; slots], due: Vec::new() }
    }
}

/// A delta that is due.
#[derive(Clone, Copy, Debug)]
struct Due {
    view: u16,
    waited: u8,
    distance_squared: f32,
}

impl Due {
    /// Lower goes first. It falls with waiting, so the rate of updates ends up inversely
    /// proportional to distance, and nobody starves.
    fn rank(&self) -> f32 {
        let urgency = f32::from(self.waited) + 1.0;
        (self.distance_squared + NEAR_DISTANCE * NEAR_DISTANCE) / (urgency * urgency)
    }
}

/// Sends one observer reliable messages until a budget is spent.
struct ReliableSender<'a> {
    to: ConnectionId,
    outbox: &'a mut Outbox,
    spent: usize,
}

impl ReliableSender<'_> {
    fn has_budget(&self) -> bool {
        self.spent < RELIABLE_BUDGET
    }

    fn tell(&mut self, avatar: &mut Avatar, notice: Notice) {
        if let Some(message) = avatar.notice(notice, self.outbox) {
            self.spent += usize::from(message.length) + RELIABLE_OVERHEAD;
            self.outbox.send(self.to, message);
        }
    }

    /// A leave never waits: were it to follow the same wallet's next join, clients would remove
    /// the new avatar.
    fn tell_left(&mut self, slot: Slot) {
        let left = Message::PlayerLeft(PlayerLeft { subject_id: slot.into() });
        let message = self.outbox.encode(Outbound::Left, left);
        self.outbox.send(self.to, message);
    }
}

#[derive(Debug, Default)]
pub(super) struct Observer {
    pub(super) views: Vec<View>,
    pub(super) resyncs: BTreeSet<Slot>,
    /// Some clients forget everyone when they change realm, so everyone is introduced again.
    pub(super) changed_realm: bool,
    /// Deltas that it may still have.
    credit: u32,
}

impl Observer {
    pub(super) fn update(
        &mut self,
        to: ConnectionId,
        own: Slot,
        interest: Interest,
        tick: &mut TickContext,
    ) {
        tick.scratch.turn += 1;
        tick.scratch.seen_in[usize::from(own)] = tick.scratch.turn;
        tick.scratch.due.clear();
        // Observers take their far updates on different ticks, which evens out the load.
        let first_kept_waiting = self.review(to, tick.number + u64::from(own), interest, tick);
        match interest {
            Interest::Around(place) => self.discover(to, interest, tick.space.around(&place), tick),
            Interest::Over(area) => self.discover(to, interest, area.around(tick.space), tick),
        }
        self.send_deltas(to, interest, tick);
        if let Some(index) = first_kept_waiting {
            self.views.rotate_left(index);
        }
        if self.views.len() < self.views.capacity() / 4 {
            self.views.shrink_to(self.views.len() * 2);
        }
    }

    /// Drops the views that are out of sight, sends events and notes which deltas are due.
    /// Gives the first view whose events did not fit the budget.
    fn review(
        &mut self,
        to: ConnectionId,
        phase: u64,
        interest: Interest,
        tick: &mut TickContext,
    ) -> Option<usize> {
        let Scratch { turn, seen_in, due } = &mut *tick.scratch;
        let mut sender = ReliableSender { to, outbox: tick.outbox, spent: 0 };
        let start_over = std::mem::take(&mut self.changed_realm);
        let resyncs = std::mem::take(&mut self.resyncs);
        let (mut kept, mut first_kept_waiting) = (0, None);
        self.views.retain_mut(|view| {
            let avatar = tick.avatars[usize::from(view.slot)].as_deref_mut();
            let seen = avatar
                .filter(|avatar| avatar.serial == view.serial && !start_over)
                .and_then(|avatar| {
                    Some((interest.distance_squared(avatar.place.as_ref()?)?, avatar))
                })
                .filter(|&(distance_squared, _)| view.stays_in_sight(distance_squared));
            let Some((distance_squared, avatar)) = seen else {
                sender.tell_left(view.slot);
                return false;
            };
            seen_in[usize::from(view.slot)] = *turn;
            let index = kept;
            kept += 1;

            let tier = Tier::at(distance_squared);
            let baseline = view.version;
            let moved = baseline != avatar.latest.version;
            // A still avatar makes no delta that could carry what was withheld from afar.
            let resync = resyncs.contains(&view.slot) || !moved && view.owed & !tier.withheld != 0;
            if resync || view.has_news(avatar) {
                if !sender.has_budget() {
                    first_kept_waiting.get_or_insert(index);
                    self.resyncs.extend(resync.then_some(view.slot));
                    return true;
                }
                view.catch_up(avatar, interest.is_player(), resync, |avatar, notice| {
                    sender.tell(avatar, notice);
                });
            }
            // After an event the delta waits a tick, since it could overtake its own baseline.
            if moved && view.version == baseline && (tier.is_due(phase) || view.waited > 0) {
                due.push(Due { view: index as u16, waited: view.waited, distance_squared });
            }
            true
        });
        first_kept_waiting
    }

    fn discover<'a>(
        &mut self,
        to: ConnectionId,
        interest: Interest,
        candidates: impl Iterator<Item = &'a Place>,
        tick: &mut TickContext,
    ) {
        let Scratch { turn, seen_in, .. } = &*tick.scratch;
        let mut sender = ReliableSender { to, outbox: tick.outbox, spent: 0 };
        candidates.filter(|place| seen_in[usize::from(place.slot)] != *turn).for_each(|place| {
            if interest.distance_squared(place).is_some_and(|squared| squared <= RANGE * RANGE)
                && sender.has_budget()
                && let Some(avatar) = &mut tick.avatars[usize::from(place.slot)]
            {
                sender.tell(avatar, Notice::Joined);
                if interest.is_player() {
                    sender.tell(avatar, Notice::EmoteUnderWay);
                }
                self.views.push(View::new(place.slot, avatar));
            }
        });
    }

    fn send_deltas(&mut self, to: ConnectionId, interest: Interest, tick: &mut TickContext) {
        let share =
            tick.share.saturating_mul(if interest.is_player() { 1 } else { LISTENER_SHARES });
        // Clients send at 10 Hz, so a crowd's deltas may all fall on every other tick.
        self.credit = self.credit.min(share).saturating_add(share);
        let due = &mut tick.scratch.due;
        let granted = due.len().min(self.credit as usize);
        self.credit -= granted as u32;
        if granted < due.len() {
            // Positive floats order as their bits do.
            due.select_nth_unstable_by_key(granted, |due| due.rank().to_bits());
            tick.stats.deltas_deferred += (due.len() - granted) as u64;
            for due in &due[granted..] {
                self.views[usize::from(due.view)].waited = due.waited.saturating_add(1);
            }
        }
        for due in &due[..granted] {
            let view = &mut self.views[usize::from(due.view)];
            if let Some(avatar) = &mut tick.avatars[usize::from(view.slot)] {
                let delta = view.delta(avatar, Tier::at(due.distance_squared), tick.outbox);
                tick.outbox.send(to, delta);
            }
        }
    }
}
