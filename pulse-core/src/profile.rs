//! What a player looks like.
//!
//! ```
//! use pulse_core::profile::Profile;
//!
//! let json = r#"{"name":"Ada","version":3,"avatar":{"emotes":[{"slot":1,"urn":"wave"}]}}"#;
//! let profile = Profile::from_json(json)?;
//! assert_eq!((profile.name.as_str(), profile.version), ("Ada", 3));
//! assert_eq!(profile.emotes, ["", "wave"]);
//! # Ok::<(), pulse_core::profile::ProfileError>(())
//! ```

mod read;
mod request;
mod write;

use std::sync::Arc;

pub(crate) use self::request::ProfileRequest;

/// A player's profile. Its fields are the parts that others draw and that scenes read.
///
/// One that was read from JSON also keeps [that text](Self::raw_json), so that writing it loses no
/// key. Two profiles are equal when their fields are.
///
/// Start from [`Profile::new`] and set the fields that differ. A remote player's strings are text
/// from a peer: show them with [`Escaped`](crate::text::Escaped).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The display name.
    pub name: String,
    /// Rises with every change.
    pub version: u32,
    /// The player has no wallet of their own.
    pub is_guest: bool,
    /// The URN of the body.
    pub body_shape: String,
    /// Red, green and blue, from 0 to 1.
    pub skin_color: Option<[f32; 3]>,
    /// Red, green and blue, from 0 to 1.
    pub eyes_color: Option<[f32; 3]>,
    /// Red, green and blue, from 0 to 1.
    pub hair_color: Option<[f32; 3]>,
    /// The URNs of what is worn.
    pub wearables: Vec<String>,
    /// The URN in each slot of the emote wheel; an empty string for a gap.
    pub emotes: Vec<String>,
    /// The player owns the name, which is then shown without a suffix. Only a profile service
    /// checks this; in a profile that came through a room it is the peer's own word.
    pub has_claimed_name: bool,
    /// The colour that the player chose for the name: red, green and blue, from 0 to 1.
    pub name_color: Option<[f32; 3]>,
    /// The wearable categories that are drawn even where another wearable hides them.
    pub force_render: Vec<String>,
    /// The URL or content hash of a picture of the face, or empty.
    pub face_snapshot: String,
    /// The URL or content hash of a picture of the whole avatar, or empty.
    pub body_snapshot: String,
    /// Where content hashes are to be fetched from, or empty. It travels beside the JSON. A peer
    /// may have chosen it and the snapshots, so check a host against a list before fetching.
    pub base_url: String,
    raw: RawJson,
}

/// The text that a profile was read from. It takes no part in comparisons, and is not printed.
#[derive(Clone, Default)]
struct RawJson(Option<Arc<str>>);

impl PartialEq for RawJson {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for RawJson {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.0.as_deref().map_or(0, str::len))
    }
}

/// Why a text is not a profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProfileError {
    /// It has this many bytes, which is too many.
    #[error("the profile has {0} bytes; the most is {max}", max = Profile::MAX_JSON_BYTES)]
    TooLong(usize),
    /// It is not JSON, for this reason.
    #[error("the profile is not JSON: {0}")]
    Syntax(String),
    /// It is JSON of another kind.
    #[error("the JSON is not a profile: it has neither a name nor an avatar")]
    Shape,
    /// An entry of a list does not say whose it is.
    #[error("the profile has no ethAddress of the form 0x and 40 hex digits")]
    NoAddress,
}

impl Profile {
    /// The longest JSON that is read.
    pub const MAX_JSON_BYTES: usize = 64 * 1024;
    const DEFAULT_BODY: &str = "urn:decentraland:off-chain:base-avatars:BaseFemale";

    /// Version 1 of a wallet user with the default body.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: 1,
            is_guest: false,
            body_shape: Self::DEFAULT_BODY.to_owned(),
            skin_color: None,
            eyes_color: None,
            hair_color: None,
            wearables: Vec::new(),
            emotes: Vec::new(),
            has_claimed_name: false,
            name_color: None,
            force_render: Vec::new(),
            face_snapshot: String::new(),
            body_snapshot: String::new(),
            base_url: String::new(),
            raw: RawJson::default(),
        }
    }

    /// The JSON object that this was read from, byte for byte and without a service's wrapping.
    /// It does not follow changes to the fields; [`Self::to_json`] does.
    pub fn raw_json(&self) -> Option<&str> {
        self.raw.0.as_deref()
    }

    /// Whether nothing at all differs, not even a key that has no field.
    pub(crate) fn is_identical_to(&self, other: &Self) -> bool {
        self == other && self.raw_json() == other.raw_json()
    }
}
