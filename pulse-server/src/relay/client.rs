//! One connection.

use pulse_core::{Address, Instant};

use super::Slot;
use super::admission::Origin;
use super::area::Area;
use super::bucket::Bucket;
use super::hold::Arrivals;
use super::observer::{Interest, Observer, TickContext};
use crate::ConnectionId;

#[derive(Debug)]
pub(super) struct Client {
    pub(super) connection: ConnectionId,
    pub(super) role: Role,
    pub(super) congested: bool,
    pub(super) arrivals: Arrivals,
    pub(super) inputs: Bucket,
    pub(super) events: Bucket,
    pub(super) corrupt: Bucket,
}

#[derive(Debug)]
pub(super) enum Role {
    Pending {
        origin: Origin,
        deadline: Instant,
        attempts: u8,
    },
    SignedIn {
        wallet: Address,
        observer: Observer,
        /// A scene listener has an area. A player has an avatar instead.
        area: Option<Area>,
    },
}

impl Client {
    pub(super) fn new(connection: ConnectionId, origin: Origin, deadline: Instant) -> Self {
        Self {
            connection,
            role: Role::Pending { origin, deadline, attempts: 0 },
            congested: false,
            arrivals: Arrivals::default(),
            inputs: Bucket::INPUTS,
            events: Bucket::EVENTS,
            corrupt: Bucket::CORRUPT,
        }
    }

    pub(super) fn update(&mut self, slot: Slot, tick: &mut TickContext) {
        let Role::SignedIn { observer, area, .. } = &mut self.role else { return };
        let place = tick.avatars[usize::from(slot)].as_ref().and_then(|avatar| avatar.place);
        let interest = area.as_ref().map(Interest::Over).or(place.map(Interest::Around));
        if let Some(interest) = interest.filter(|_| !self.congested) {
            observer.update(self.connection, slot, interest, tick);
        }
        tick.stats.visible_pairs += observer.views.len();
    }
}
