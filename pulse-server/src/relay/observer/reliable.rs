//! Keeping an observer's views true: the leaves, events and joins, in that order for each wallet.

use pulse_proto::pulse::PlayerLeft;
use pulse_proto::pulse::server_message::Message;

use super::{Observer, TickContext, Turn};
use crate::relay::avatar::{Avatar, Notice};
use crate::relay::joins::{GUARANTEED_VIEWS, Standing};
use crate::relay::space::RANGE;
use crate::relay::view::{self, Tier, View};
use crate::relay::{Outbound, Slot};

/// What one observer is sent in a tick of events, and again of joins. The rest waits its turn.
const BUDGET: usize = 24 << 10;
/// What a reliable message costs the transport besides its bytes.
const OVERHEAD: usize = 16;
/// However rare surveys are, the first to find an avatar at the edge does not make it leave.
const MAX_ELAPSED: u64 = 48;

/// One observer's reliable messages of one tick.
pub(super) struct Review<'a, 't> {
    observer: &'a mut Observer,
    turn: Turn<'a>,
    tick: &'a mut TickContext<'t>,
    spent: usize,
    has_leavers: bool,
    /// Whether every view so far is in range and up to date.
    is_settled: bool,
}

impl<'a, 't> Review<'a, 't> {
    pub(super) fn new(
        observer: &'a mut Observer,
        turn: Turn<'a>,
        tick: &'a mut TickContext<'t>,
    ) -> Self {
        observer.needs_survey = false;
        tick.scratch.newcomers.clear();
        Self { observer, turn, tick, spent: 0, has_leavers: false, is_settled: true }
    }

    /// Looks at every view, and at every avatar nearby. The last survey was `elapsed` ticks ago.
    pub(super) fn survey(mut self, elapsed: u64) {
        let (world, turn) = (self.tick.world, self.tick.scratch.turn);
        let resume_at = std::mem::take(&mut self.observer.resume_at);
        let first = view::find(&self.observer.views, resume_at).unwrap_or(0);
        for range in [first..self.observer.views.len(), 0..first] {
            for index in range {
                if self.review(index, elapsed.min(MAX_ELAPSED) as u8) {
                    self.tick.scratch.seen_in[usize::from(self.observer.views[index].slot)] = turn;
                }
            }
        }
        self.observer.starts_over = false;
        self.observer.resyncs.clear();
        let wants_newcomers = self.wants_newcomers();
        for occupants in self.turn.interest.cells(&world.space).filter(|_| wants_newcomers) {
            for &slot in &occupants.slots {
                if self.tick.scratch.seen_in[usize::from(slot)] != turn {
                    self.consider(slot);
                }
            }
        }
        self.finish();
        self.observer.is_settled = self.is_settled && !self.observer.needs_survey;
    }

    /// Looks only at the avatars that did something notable, and at those asked for.
    pub(super) fn look_up_notable(mut self) {
        for &slot in &self.tick.world.notable {
            let index = view::find(&self.observer.views, slot);
            if index.is_some() {
                self.observer.schedule.forget_distances();
            }
            if !index.is_some_and(|index| self.review(index, 0)) && self.wants_newcomers() {
                self.consider(slot);
            }
        }
        let mut resyncs = std::mem::take(&mut self.observer.resyncs);
        for slot in resyncs.drain(..) {
            let views = &self.observer.views;
            let is_open = |&i: &usize| views[i].has(View::RESYNC) && !views[i].has(View::GONE);
            if let Some(index) = view::find(views, slot).filter(is_open) {
                self.review(index, 0);
            }
        }
        self.observer.resyncs = resyncs;
        self.finish();
    }

    /// Sends the leave or the news that one view calls for. False if the avatar has left.
    #[inline]
    fn review(&mut self, index: usize, elapsed: u8) -> bool {
        let Observer { views, synced_at, starts_over, .. } = &mut *self.observer;
        let view = &mut views[index];
        let spot = self.tick.world.spot(view.slot);
        let mut distance = self.turn.interest.distance_squared(spot).filter(|_| !*starts_over);
        if spot.news_at > *synced_at
            && let Some(subject) = self.tick.world.subject(view.slot)
        {
            distance = distance.filter(|_| subject.came_at <= *synced_at);
            view.set(if subject.profile_at > *synced_at { View::PROFILE } else { View::EVENTS });
        }
        let Some(squared) = distance.filter(|&squared| view.stays_in_sight(squared, elapsed))
        else {
            self.leave(index);
            return false;
        };
        let is_still = view.version == spot.version;
        self.is_settled &= is_still && squared <= RANGE * RANGE;
        // A still avatar makes no delta that could carry what was withheld from afar.
        if is_still && view.is_owed_at(Tier::at(squared)) {
            view.set(View::RESYNC);
        }
        if view.has(View::NEWS) {
            self.catch_up(index);
        }
        true
    }

    /// A leave never waits: were it to follow the same wallet's next join, clients would remove
    /// the new avatar.
    fn leave(&mut self, index: usize) {
        let view = &mut self.observer.views[index];
        view.set(View::GONE);
        self.has_leavers = true;
        let left = Message::PlayerLeft(PlayerLeft { subject_id: view.slot.into() });
        let message = self.tick.outbox.encode(Outbound::Left, left);
        self.tick.outbox.send(self.turn.to, message);
    }

    fn catch_up(&mut self, index: usize) {
        let mut view = self.observer.views[index];
        let (slot, baseline) = (view.slot, view.version);
        if self.spent >= BUDGET {
            if !std::mem::replace(&mut self.observer.needs_survey, true) {
                self.observer.resume_at = slot;
            }
        } else if let Some(subject) = self.tick.world.subject(slot) {
            let (avatar, social) = (&subject.avatar, self.turn.interest.is_player());
            view.catch_up(avatar, social, |notice| self.tell(slot, avatar, notice));
            if view.version != baseline {
                self.tick.scratch.told_in[usize::from(slot)] = self.tick.scratch.turn;
            }
            self.observer.views[index] = view;
        }
    }

    fn tell(&mut self, slot: Slot, avatar: &Avatar, notice: Notice) {
        let TickContext { scratch, outbox, .. } = self.tick;
        if let Some(message) = scratch.encoder.notice(slot, avatar, notice, outbox) {
            self.spent += usize::from(message.length) + OVERHEAD;
            outbox.send(self.turn.to, message);
        }
    }

    /// An observer in line finds its newcomers when its turn comes.
    fn wants_newcomers(&self) -> bool {
        self.observer.standing != Standing::InLine
            || self.observer.views.len() < GUARANTEED_VIEWS
            || self.has_leavers
    }

    /// Notes an avatar that is not in view as a newcomer, if it is in range.
    #[inline]
    fn consider(&mut self, slot: Slot) {
        let distance = self.turn.interest.distance_squared(self.tick.world.spot(slot));
        if let Some(squared) = distance.filter(|&d| d <= RANGE * RANGE && slot != self.turn.own) {
            self.tick.scratch.newcomers.push((squared.to_bits(), slot));
        }
    }

    fn finish(&mut self) {
        if self.has_leavers {
            let views = &mut self.observer.views;
            views.retain(|view| !view.has(View::GONE));
            if views.len() < views.capacity() / 4 {
                views.shrink_to(views.len() * 2);
            }
            self.observer.schedule.forget_views();
        }
        if !self.tick.scratch.newcomers.is_empty() {
            let mut newcomers = std::mem::take(&mut self.tick.scratch.newcomers);
            self.introduce(&mut newcomers);
            self.add_views(&newcomers);
            self.tick.scratch.newcomers = newcomers;
        } else if let Standing::Granted(_) = self.observer.standing {
            self.observer.standing = Standing::UpToDate;
        }
    }

    /// Sends the joins that fit the budgets, and keeps only those, by slot. Of a crowd, the nearest
    /// come first.
    fn introduce(&mut self, newcomers: &mut Vec<(u32, Slot)>) {
        let waiting = newcomers.len();
        let allowed =
            self.tick.joins.take(self.observer.standing, self.observer.views.len(), waiting);
        if waiting > allowed {
            newcomers.select_nth_unstable(allowed);
            newcomers.truncate(allowed);
            newcomers.sort_unstable();
        } else {
            newcomers.sort_unstable_by_key(|&(_, slot)| slot);
        }
        self.spent = 0;
        newcomers.retain(|&(_, slot)| {
            let subject = self.tick.world.subject(slot).filter(|_| self.spent < BUDGET);
            let Some(subject) = subject else { return false };
            self.tell(slot, &subject.avatar, Notice::Joined);
            if self.turn.interest.is_player() && subject.avatar.playing().is_some() {
                self.tell(slot, &subject.avatar, Notice::EmoteUnderWay);
            }
            true
        });
        newcomers.sort_unstable_by_key(|&(_, slot)| slot);
        if self.observer.standing != Standing::InLine {
            self.observer.standing = Standing::UpToDate;
            if newcomers.len() < waiting {
                self.observer.standing = Standing::InLine;
                self.tick.joins.enqueue(self.turn.own);
            }
        }
    }

    /// Merges from the back, so that each view moves at most once.
    fn add_views(&mut self, joined: &[(u32, Slot)]) {
        if !joined.is_empty() {
            self.observer.schedule.forget_views();
        }
        let views = &mut self.observer.views;
        let mut unmoved = views.len();
        if views.capacity() < unmoved + joined.len() {
            // Doubling would waste a large part of a crowd's memory.
            views.reserve_exact(joined.len() + unmoved / 8);
        }
        views.resize(unmoved + joined.len(), View::default());
        for (before, &(_, slot)) in joined.iter().enumerate().rev() {
            let place = views[..unmoved].partition_point(|view| view.slot < slot);
            views.copy_within(place..unmoved, place + before + 1);
            let subject = self.tick.world.subject(slot).expect("it has just been introduced");
            views[place + before] = View::new(slot, &subject.avatar);
            unmoved = place;
        }
    }
}
