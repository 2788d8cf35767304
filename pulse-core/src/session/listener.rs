//! Scene listeners: connections that watch parcels and have no avatar.

use std::time::Duration;

use bytes::Bytes;
use prost::Message as _;
use pulse_proto::pulse::client_message::Message;
use pulse_proto::pulse::{
    ParcelRect, SceneListenerAoi, SceneListenerHandshakeRequest, SceneListenerUpdate,
};
use pulse_proto::pulse_single_realm as single_realm;
use pulse_quant::{Parcel, ParcelGrid};

use crate::Instant;
use crate::connection::Loss;
use crate::link::DisconnectCode;
use crate::outbound::encode;
use crate::settings::PulseRealm;

/// Servers charge an update like an emote, and disconnect a sender of too many.
const UPDATE_GAP: Duration = Duration::from_millis(250);
/// What current servers count for each realm, in parcels.
const REALM_COST: u64 = 4;
/// What one rectangle may take of a packet. A further realm's name counts in these units.
const RECTANGLE_BYTES: usize = 14;

/// The parcels that a scene listener watches, checked against a server's rules.
#[derive(Clone, Debug, PartialEq)]
pub struct ListenerArea {
    grid: ParcelGrid,
    /// Never empty, and each realm once.
    realms: Vec<SceneListenerAoi>,
}

/// Why a server would refuse a listener's area.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AreaError {
    /// There are no rectangles, or too many for one packet.
    #[error("a listener needs 1 to {max} rectangles; got {0}", max = ListenerArea::MAX_RECTANGLES)]
    Rectangles(usize),
    /// A corner is outside the grid.
    #[error("parcel {0} is outside the grid")]
    OutsideGrid(Parcel),
    /// The rectangles cover too much.
    #[error("the rectangles sum to {0} parcels; the limit is {max}", max = ListenerArea::MAX_PARCELS)]
    TooLarge(u64),
}

impl ListenerArea {
    /// The most parcels. Where rectangles overlap, a parcel counts twice.
    ///
    /// Current servers also count 4 for each realm, so only older ones take more than 4,092.
    pub const MAX_PARCELS: u64 = 4096;
    /// As many as fit one handshake beside the longest realm name.
    pub const MAX_RECTANGLES: usize = 128;

    /// Rectangles in one realm, each given by two opposite corners, which it includes.
    pub fn new(
        grid: ParcelGrid,
        realm: PulseRealm,
        corners: &[(Parcel, Parcel)],
    ) -> Result<Self, AreaError> {
        if !(1..=Self::MAX_RECTANGLES).contains(&corners.len()) {
            return Err(AreaError::Rectangles(corners.len()));
        }
        if let Some(outside) =
            corners.iter().flat_map(|&(a, b)| [a, b]).find(|&p| !grid.contains(p))
        {
            return Err(AreaError::OutsideGrid(outside));
        }
        let rectangles = corners.iter().map(|(a, b)| ParcelRect {
            min_x: a.x.min(b.x),
            min_z: a.z.min(b.z),
            max_x: a.x.max(b.x),
            max_z: a.z.max(b.z),
        });
        let (realm, parcel_rects) = (realm.as_str().to_owned(), rectangles.collect());
        Self { grid, realms: vec![SceneListenerAoi { realm, parcel_rects }] }.within_limit(0)
    }

    /// Adds rectangles, in another realm or the same. Only current servers watch several realms.
    ///
    /// Each realm then counts as 4 parcels, and each further one as a rectangle for every 14 bytes
    /// of its name, plus one.
    pub fn and(
        mut self,
        realm: PulseRealm,
        corners: &[(Parcel, Parcel)],
    ) -> Result<Self, AreaError> {
        for added in Self::new(self.grid, realm, corners)?.realms {
            match self.realms.iter_mut().find(|known| known.realm == added.realm) {
                Some(known) => known.parcel_rects.extend(added.parcel_rects),
                None => self.realms.push(added),
            }
        }
        let names = self.realms[1..].iter().map(|it| it.realm.len().div_ceil(RECTANGLE_BYTES) + 1);
        let rectangles = self.rectangles().count() + names.sum::<usize>();
        if rectangles > Self::MAX_RECTANGLES {
            return Err(AreaError::Rectangles(rectangles));
        }
        self.within_limit(REALM_COST)
    }

    fn within_limit(self, realm_cost: u64) -> Result<Self, AreaError> {
        match self.cost(realm_cost) {
            ..=Self::MAX_PARCELS => Ok(self),
            parcels => Err(AreaError::TooLarge(parcels)),
        }
    }

    fn cost(&self, realm_cost: u64) -> u64 {
        let side = |min: i32, max: i32| u64::from(min.abs_diff(max)) + 1;
        let areas = self.rectangles().map(|it| side(it.min_x, it.max_x) * side(it.min_z, it.max_z));
        areas.sum::<u64>() + realm_cost * self.realms.len() as u64
    }

    fn rectangles(&self) -> impl Iterator<Item = &ParcelRect> {
        self.realms.iter().flat_map(|realm| &realm.parcel_rects)
    }

    pub(super) fn grid(&self) -> ParcelGrid {
        self.grid
    }
}

/// Servers disagree about the listener handshake's field 2, and none says which form it reads.
/// The current form, a list of realms, goes first. An older server refuses it or stays silent, and
/// is then sent the form with one realm.
#[derive(Debug)]
pub(super) struct Listener {
    area: ListenerArea,
    uses_single_realm_form: bool,
    /// The other form has been refused since the last sign-in, so a refusal now is the area's fault.
    was_refused: bool,
    /// The server has yet to hear of `area`.
    is_outdated: bool,
    next_update: Instant,
}

impl Listener {
    pub(super) fn new(area: ListenerArea) -> Self {
        Self {
            area,
            uses_single_realm_form: false,
            was_refused: false,
            is_outdated: false,
            next_update: Instant::START,
        }
    }

    /// Returns whether it takes a new link to tell the server.
    pub(super) fn set_area(&mut self, area: ListenerArea) -> bool {
        if self.area == area {
            return false;
        }
        (self.area, self.is_outdated, self.was_refused) = (area, true, false);
        let needs_new_link = self.uses_single_realm_form;
        self.uses_single_realm_form &= self.area.realms.len() == 1;
        needs_new_link
    }

    pub(super) fn handle_established(&mut self) {
        self.was_refused = false;
    }

    /// Changes form if the loss may have been the form's fault. Returns whether to dial at once
    /// although the server's code was final.
    pub(super) fn handle_loss(&mut self, loss: &Loss) -> bool {
        let has_two_forms = self.area.realms.len() == 1;
        let is_first_refusal = *loss == Loss::Closed(DisconnectCode::InvalidHandshake)
            && has_two_forms
            && !std::mem::replace(&mut self.was_refused, true);
        self.uses_single_realm_form ^=
            is_first_refusal || has_two_forms && *loss == Loss::ResponseTimeout;
        is_first_refusal
    }

    pub(super) fn handshake(&mut self, signed_headers: &str) -> Bytes {
        self.is_outdated = false;
        let auth_chain = Bytes::copy_from_slice(signed_headers.as_bytes());
        let aoi = self.area.realms.clone();
        if !self.uses_single_realm_form {
            let request = SceneListenerHandshakeRequest { auth_chain, aoi };
            return encode(Message::SceneListenerHandshake(request));
        }
        let request = aoi.into_iter().next().map(|SceneListenerAoi { realm, parcel_rects }| {
            single_realm::SceneListenerHandshakeRequest { auth_chain, realm, parcel_rects }
        });
        single_realm::ClientMessage { scene_listener_handshake: request }.encode_to_vec().into()
    }

    /// When an update is due on an established link.
    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.is_outdated.then_some(self.next_update)
    }

    /// The update that is due on an established link.
    pub(super) fn poll_transmit(&mut self, now: Instant) -> Option<Bytes> {
        self.poll_timeout().filter(|&due| due <= now)?;
        (self.is_outdated, self.next_update) = (false, now + UPDATE_GAP);
        let aoi = self.area.realms.clone();
        Some(encode(Message::SceneListenerUpdate(SceneListenerUpdate { aoi })))
    }
}
