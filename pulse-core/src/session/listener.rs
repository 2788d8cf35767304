//! Scene listeners: connections that watch parcels and have no avatar.

use bytes::Bytes;
use prost::Message as _;
use pulse_proto::pulse::client_message::Message;
use pulse_proto::pulse::{ParcelRect, SceneListenerAoi, SceneListenerHandshakeRequest};
use pulse_proto::pulse_single_realm as single_realm;
use pulse_quant::{Parcel, ParcelGrid};

use crate::outbound::encode;
use crate::settings::PulseRealm;

/// The parcels that a scene listener watches, checked against a server's rules.
#[derive(Clone, Debug, PartialEq)]
pub struct ListenerArea {
    grid: ParcelGrid,
    realm: PulseRealm,
    rectangles: Vec<ParcelRect>,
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
        let side = |a: i32, b: i32| u64::from(a.abs_diff(b)) + 1;
        let parcels = corners.iter().map(|(a, b)| side(a.x, b.x) * side(a.z, b.z)).sum();
        if parcels > Self::MAX_PARCELS {
            return Err(AreaError::TooLarge(parcels));
        }
        let rectangles = corners.iter().map(|(a, b)| ParcelRect {
            min_x: a.x.min(b.x),
            min_z: a.z.min(b.z),
            max_x: a.x.max(b.x),
            max_z: a.z.max(b.z),
        });
        Ok(Self { grid, realm, rectangles: rectangles.collect() })
    }

    pub(super) fn grid(&self) -> ParcelGrid {
        self.grid
    }
}

/// Servers disagree about the listener handshake's field 2, and none says which form it reads.
/// The single-realm form goes first, because a server that cannot read it stays silent, whereas
/// one that cannot read the other form disconnects for good.
#[derive(Debug)]
pub(super) struct Listener {
    area: ListenerArea,
    uses_single_realm_form: bool,
}

impl Listener {
    pub(super) fn new(area: ListenerArea) -> Self {
        Self { area, uses_single_realm_form: true }
    }

    pub(super) fn try_other_schema(&mut self) {
        self.uses_single_realm_form ^= true;
    }

    pub(super) fn handshake(&self, signed_headers: &str) -> Bytes {
        let auth_chain = Bytes::copy_from_slice(signed_headers.as_bytes());
        let (realm, parcel_rects) =
            (self.area.realm.as_str().to_owned(), self.area.rectangles.clone());
        if self.uses_single_realm_form {
            let request =
                single_realm::SceneListenerHandshakeRequest { auth_chain, realm, parcel_rects };
            single_realm::ClientMessage { scene_listener_handshake: Some(request) }
                .encode_to_vec()
                .into()
        } else {
            let aoi = vec![SceneListenerAoi { realm, parcel_rects }];
            encode(Message::SceneListenerHandshake(SceneListenerHandshakeRequest {
                auth_chain,
                aoi,
            }))
        }
    }
}
