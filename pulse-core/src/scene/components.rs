//! The components that tell a scene about players and the realm.
//!
//! ```
//! use pulse_core::scene::components::{AvatarBase, Component};
//!
//! let mut base = AvatarBase::default();
//! base.name = "Bob".into();
//! assert_eq!(base.encode(), b"\x2a\x03Bob");
//! assert_eq!(AvatarBase::decode(b"\x2a\x03Bob"), Ok(base));
//! ```

use prost::Message as _;

use super::crdt::{CrdtError, Entity};

/// A component's id and its encoding, byte for byte that of the scene SDK.
pub trait Component: Sized {
    /// The id in CRDT messages.
    const ID: u32;

    /// The data of a put or an append.
    fn encode(&self) -> Vec<u8>;

    /// Reads the data of a put or an append.
    fn decode(data: &[u8]) -> Result<Self, CrdtError>;
}

/// Defines a plain struct beside a private protobuf twin, which keeps prost out of the API.
macro_rules! protobuf_component {
    ($(#[$doc:meta])* $name:ident = $id:literal {
        $($(#[$field_doc:meta])* $field:ident: $plain:ty => $wire:ty [$($proto:tt)*],)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $plain,)*
        }

        const _: () = {
            #[derive(prost::Message)]
            struct Wire {
                $(#[prost($($proto)*)] $field: $wire,)*
            }

            impl Component for $name {
                const ID: u32 = $id;

                fn encode(&self) -> Vec<u8> {
                    let plain = self.clone();
                    Wire { $($field: plain.$field.cast(),)* }.encode_to_vec()
                }

                fn decode(data: &[u8]) -> Result<Self, CrdtError> {
                    let malformed = |_| CrdtError::BadComponent { component: $id };
                    let wire = Wire::decode(data).map_err(malformed)?;
                    Ok(Self { $($field: wire.$field.cast(),)* })
                }
            }
        };
    };
}

protobuf_component! {
    /// Who a player is.
    PlayerIdentityData = 1089 {
        /// The wallet address in lower case.
        address: String => String [string, tag = "1"],
        /// The player has no wallet of their own.
        is_guest: bool => bool [bool, tag = "3"],
    }
}

protobuf_component! {
    /// A player's name and body. Colours are red, green and blue from 0 to 1.
    AvatarBase = 1087 {
        /// The colour of the skin.
        skin_color: Option<[f32; 3]> => Option<Color> [message, optional, tag = "1"],
        /// The colour of the eyes.
        eyes_color: Option<[f32; 3]> => Option<Color> [message, optional, tag = "2"],
        /// The colour of the hair.
        hair_color: Option<[f32; 3]> => Option<Color> [message, optional, tag = "3"],
        /// The URN of the body.
        body_shape_urn: String => String [string, tag = "4"],
        /// The display name.
        name: String => String [string, tag = "5"],
    }
}

protobuf_component! {
    /// What a player wears and can play.
    AvatarEquippedData = 1091 {
        /// The URNs of what is worn.
        wearable_urns: Vec<String> => Vec<String> [string, repeated, tag = "1"],
        /// The URN in each slot of the emote wheel.
        emote_urns: Vec<String> => Vec<String> [string, repeated, tag = "2"],
        /// The categories that are drawn even where hidden. An SDK without this field skips it.
        force_render: Vec<String> => Vec<String> [string, repeated, tag = "3"],
    }
}

protobuf_component! {
    /// An emote that a player performed. The only grow-only component here.
    AvatarEmoteCommand = 1088 {
        /// The URN or built-in name.
        emote_urn: String => String [string, tag = "1"],
        /// It repeats until stopped.
        looping: bool => bool [bool, tag = "2"],
        /// Orders the emotes of one entity.
        timestamp: u32 => u32 [uint32, tag = "3"],
        /// The bones it is limited to, as the SDK numbers them.
        mask: Option<i32> => Option<i32> [int32, optional, tag = "4"],
        /// 0 or absent: started. 1: finished. 2: interrupted.
        state: Option<i32> => Option<i32> [int32, optional, tag = "5"],
    }
}

protobuf_component! {
    /// The realm that the host is in, on the root entity.
    RealmInfo = 1106 {
        /// The realm's URL.
        base_url: String => String [string, tag = "1"],
        /// The realm's name.
        realm_name: String => String [string, tag = "2"],
        /// The Ethereum network.
        network_id: i32 => i32 [int32, tag = "3"],
        /// The adapter string. Scenes read it, so leave out any token.
        comms_adapter: String => String [string, tag = "4"],
        /// The realm is a local preview.
        is_preview: bool => bool [bool, tag = "5"],
        /// The id of the room that the host is in.
        room: Option<String> => Option<String> [string, optional, tag = "6"],
        /// The scene's own room carries data. The SDK asks for state when this turns true.
        is_connected_scene_room: Option<bool> => Option<bool> [bool, optional, tag = "7"],
    }
}

#[derive(prost::Message)]
struct Color {
    #[prost(float, tag = "1")]
    r: f32,
    #[prost(float, tag = "2")]
    g: f32,
    #[prost(float, tag = "3")]
    b: f32,
}

/// Turns a plain field into its twin's, and back.
trait Cast<T> {
    fn cast(self) -> T;
}

impl<T> Cast<T> for T {
    fn cast(self) -> T {
        self
    }
}

impl Cast<Option<Color>> for Option<[f32; 3]> {
    fn cast(self) -> Option<Color> {
        self.map(|[r, g, b]| Color { r, g, b })
    }
}

impl Cast<Option<[f32; 3]>> for Option<Color> {
    fn cast(self) -> Option<[f32; 3]> {
        self.map(|Color { r, g, b }| [r, g, b])
    }
}

/// Where an entity is. A player's is relative to the scene's base parcel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transform {
    /// Metres.
    pub position: [f32; 3],
    /// A quaternion: x, y, z, w.
    pub rotation: [f32; 4],
    /// The factor on each axis.
    pub scale: [f32; 3],
    /// The entity that this is relative to.
    pub parent: Entity,
}

impl Transform {
    const BYTES: usize = 44;

    /// An upright avatar at `position`, facing `yaw` degrees.
    pub fn upright(position: [f32; 3], yaw: f32) -> Self {
        let (sin, cos) = (yaw.to_radians() / 2.0).sin_cos();
        Self { position, rotation: [0.0, sin, 0.0, cos], scale: [1.0; 3], parent: Entity::ROOT }
    }

    pub(super) fn to_bytes(self) -> [u8; Self::BYTES] {
        let floats = self.position.into_iter().chain(self.rotation).chain(self.scale);
        let words = floats.map(f32::to_bits).chain([self.parent.into()]);
        let mut bytes = [0; Self::BYTES];
        for (field, word) in bytes.chunks_exact_mut(4).zip(words) {
            field.copy_from_slice(&word.to_le_bytes());
        }
        bytes
    }
}

impl Component for Transform {
    const ID: u32 = 1;

    fn encode(&self) -> Vec<u8> {
        self.to_bytes().to_vec()
    }

    fn decode(data: &[u8]) -> Result<Self, CrdtError> {
        if data.len() != Self::BYTES {
            return Err(CrdtError::BadComponent { component: Self::ID });
        }
        let (words, _) = data.as_chunks();
        let float = |index: usize| f32::from_le_bytes(words[index]);
        Ok(Self {
            position: [0, 1, 2].map(float),
            rotation: [3, 4, 5, 6].map(float),
            scale: [7, 8, 9].map(float),
            parent: u32::from_le_bytes(words[10]).into(),
        })
    }
}
