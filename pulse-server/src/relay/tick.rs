//! A tick: publish this shard's avatars, copy everyone's, and bring each observer up to date.

use pulse_core::Instant;
use pulse_core::link::DisconnectCode;
use pulse_proto::pulse::EmoteStopReason;

use super::Relay;
use super::client::{Client, Role};
use super::observer::{Interest, Observer, TickContext, Turn};
use super::prefetch::prefetch;
use super::space::Neighbourhood;

/// Between the steps of a tick, a buffer larger than this is started afresh. That keeps it in the
/// processor's cache, at the price of encoding some messages again.
const MAX_SHARED_BYTES: usize = 256 << 10;
/// How many observers are fetched from memory together.
const PREFETCHED_TURNS: usize = 8;

impl Relay {
    /// Runs a tick if one is due. Missed ticks are not made up.
    ///
    /// Any call, due or not, also lets the other shards see what this one's clients have sent.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.begin_tick(now);
        self.continue_tick(usize::MAX);
    }

    /// [`handle_timeout`](Self::handle_timeout), without the work of [`Self::continue_tick`].
    pub(crate) fn begin_tick(&mut self, now: Instant) {
        if self.poll_timeout().is_none_or(|due| now < due) {
            return self.publish();
        }
        self.notice_stall(now);
        let on_schedule = self.next_tick + Self::TICK;
        self.next_tick = if on_schedule > now { on_schedule } else { now + Self::TICK };
        self.stats.ticks += 1;
        self.shedder.handle_tick(now);

        self.expire_deadlines(now);
        let mut registry = self.shared.write();
        self.clients.publish(&mut registry);
        registry.replays.expire(now);
        drop(registry);
        self.close_evicted();
        self.world.copy(self.stats.ticks, &self.shared.read(), &mut self.realms);
        self.world.index(self.stats.ticks);
        self.scratch.reserve(self.world.spots.len());
        self.realms.forget_unused();
        self.outbox.recycle();

        self.turns.clear();
        if !self.outbox.is_full() {
            self.stats.visible_pairs = 0;
            for (slot, joins) in self.joins.begin_tick(self.shedder.joins()) {
                let role = self.clients.get_mut(slot).map(|client| &mut client.role);
                if let Some(Role::SignedIn { observer, .. }) = role {
                    observer.grant_joins(joins);
                }
            }
            // Neighbours follow each other, since they are sent much the same.
            let players = self.world.space.slots().filter(|&slot| self.clients.get(slot).is_some());
            self.turns.extend(players.chain(self.listeners.iter().copied()));
        }
    }

    /// Shows the other shards what has changed. If one holds the lock, the next call will do.
    pub(crate) fn publish(&mut self) {
        if self.clients.has_unpublished()
            && let Some(mut registry) = self.shared.try_write()
        {
            self.clients.publish(&mut registry);
        }
    }

    fn expire_deadlines(&mut self, now: Instant) {
        let moment = self.moment(now);
        while let Some(slot) = self.clients.pop_expired(now) {
            match self.clients.get_mut(slot).and_then(|client| client.avatar.as_mut()) {
                Some(avatar) => {
                    avatar.stop_emote(moment, EmoteStopReason::Completed);
                    self.clients.note_change(slot);
                }
                None => self.kick(slot, DisconnectCode::AuthTimeout),
            }
        }
    }

    /// Updates observers until this many commands are waiting. True if some observers remain.
    /// Any input may be handled between two calls.
    pub(crate) fn continue_tick(&mut self, commands: usize) -> bool {
        if self.outbox.buffered_bytes() > MAX_SHARED_BYTES {
            self.outbox.recycle();
        }
        let world = &self.world;
        let mut tick = TickContext {
            number: self.stats.ticks,
            share: self.shedder.stretched_share(),
            world,
            joins: &mut self.joins,
            scratch: &mut self.scratch,
            outbox: &mut self.outbox,
            stats: &mut self.stats,
        };
        let (mut cell, mut neighbourhood) = (None, Neighbourhood::default());
        while tick.outbox.commands() < commands
            && let Some(own) = self.turns.pop_front()
        {
            if self.turns.len().is_multiple_of(PREFETCHED_TURNS) {
                let next = self.turns.iter().take(PREFETCHED_TURNS);
                let next = next.filter_map(|&slot| self.clients.get(slot));
                prefetch(next.clone().map(|client| client.connection.get() as u32));
                prefetch(next.clone().filter_map(Client::observer).map(Observer::sample));
                next.filter_map(Client::observer).for_each(Observer::prefetch_views);
            }
            let Some(client) = self.clients.get_mut(own) else { continue };
            let Role::SignedIn { observer, area, .. } = &mut client.role else { continue };
            // The slot may have changed hands since the tick began.
            if !client.congested && observer.signed_in_at < tick.number {
                let spot = *world.spot(own);
                if area.is_none() && cell.replace(spot.cell()) != cell {
                    neighbourhood = world.space.around(spot.cell());
                }
                let around = Interest::Around(spot, &neighbourhood);
                let interest = area.as_deref().map_or(around, Interest::Over);
                observer.update(Turn { to: client.connection, own, interest }, &mut tick);
            }
            tick.stats.visible_pairs += observer.views.len();
        }
        !self.turns.is_empty()
    }
}
