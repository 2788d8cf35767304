//! What is known of a player, whatever scene they are in.

use std::sync::Arc;

use super::components::{AvatarBase, AvatarEquippedData, Component, PlayerIdentityData};
use crate::profile::Profile;
use crate::{Address, Parcel};

/// A profile as components, encoded once and shared by every scene.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct EncodedProfile {
    pub(super) address: Address,
    /// In the order of [`Self::IDS`].
    pub(super) components: [Vec<u8>; 3],
}

impl EncodedProfile {
    pub(super) const IDS: [u32; 3] =
        [PlayerIdentityData::ID, AvatarBase::ID, AvatarEquippedData::ID];

    pub(super) fn new(address: Address, profile: &Profile) -> Arc<Self> {
        let Profile { is_guest, skin_color, eyes_color, hair_color, .. } = *profile;
        let Profile { name, body_shape, wearables, emotes, force_render, .. } = profile.clone();
        let components = [
            PlayerIdentityData { address: address.to_string(), is_guest }.encode(),
            AvatarBase { skin_color, eyes_color, hair_color, body_shape_urn: body_shape, name }
                .encode(),
            AvatarEquippedData { wearable_urns: wearables, emote_urns: emotes, force_render }
                .encode(),
        ];
        Arc::new(Self { address, components })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Place {
    pub(super) position: [f32; 3],
    pub(super) yaw: f32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Player {
    /// Orders those who enter a scene together: the longest known first.
    pub(super) arrival_order: u64,
    pub(super) profile: Option<Arc<EncodedProfile>>,
    pub(super) place: Option<(Parcel, Place)>,
}

/// The parcel under a position, unless that is not finite.
pub(super) fn parcel_under([x, y, z]: [f32; 3]) -> Option<Parcel> {
    Parcel::containing(x, z).filter(|_| y.is_finite())
}
