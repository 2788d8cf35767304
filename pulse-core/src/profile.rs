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

mod request;

use serde_json::{Value, json};

pub(crate) use self::request::ProfileRequest;
use crate::Address;

/// The parts of a player's profile that others draw and that scenes read.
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
}

impl Profile {
    /// The longest JSON that is read.
    pub const MAX_JSON_BYTES: usize = 64 * 1024;
    const MAX_NAME_CHARS: usize = 64;
    const MAX_URN_BYTES: usize = 256;
    const MAX_WEARABLES: usize = 64;
    const EMOTE_SLOTS: u64 = 10;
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
        }
    }

    /// Reads the JSON of an rfc4 profile response, or a catalyst's `{"avatars": [...]}`.
    ///
    /// Clients disagree on the details, so a field that is missing or of the wrong type takes its
    /// default. The name is cut at 64 characters; URNs over 256 bytes, wearables after the 64th and
    /// emotes outside the ten slots are left out. The address inside is not read: a profile
    /// belongs to whoever sent it.
    pub fn from_json(text: &str) -> Result<Self, ProfileError> {
        if text.len() > Self::MAX_JSON_BYTES {
            return Err(ProfileError::TooLong(text.len()));
        }
        let document: Value =
            serde_json::from_str(text).map_err(|error| ProfileError::Syntax(error.to_string()))?;
        let root = document["avatars"].get(0).unwrap_or(&document);
        let avatar = &root["avatar"];
        if !root["name"].is_string() && !avatar.is_object() {
            return Err(ProfileError::Shape);
        }
        let names = [&root["name"], &root["unclaimedName"], &avatar["name"]];
        let name = names.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty());
        Ok(Self {
            name: name.unwrap_or_default().chars().take(Self::MAX_NAME_CHARS).collect(),
            version: root["version"].as_f64().map_or(0, |version| version as u32),
            is_guest: root["hasConnectedWeb3"] != true,
            body_shape: urn(&avatar["bodyShape"]).unwrap_or_else(|| Self::DEFAULT_BODY.to_owned()),
            skin_color: color(&avatar["skin"]),
            eyes_color: color(&avatar["eyes"]),
            hair_color: color(&avatar["hair"]),
            wearables: items(&avatar["wearables"])
                .filter_map(urn)
                .take(Self::MAX_WEARABLES)
                .collect(),
            emotes: emote_wheel(&avatar["emotes"]),
        })
    }

    /// The JSON for an rfc4 profile response, with every field that other clients require.
    pub fn to_json(&self, owner: Address) -> String {
        let slots = self.emotes.iter().enumerate().filter(|(_, urn)| !urn.is_empty());
        let emotes: Vec<_> = slots.map(|(slot, urn)| json!({"slot": slot, "urn": urn})).collect();
        let mut avatar =
            json!({"bodyShape": self.body_shape, "wearables": self.wearables, "emotes": emotes});
        let colors =
            [("skin", self.skin_color), ("eyes", self.eyes_color), ("hair", self.hair_color)];
        // Some clients refuse a null, so an unknown colour is left out.
        for (part, [r, g, b]) in colors.into_iter().filter_map(|(part, rgb)| Some((part, rgb?))) {
            avatar[part] = json!({"color": {"r": r, "g": g, "b": b}});
        }
        let profile = json!({
            "userId": owner,
            "ethAddress": owner,
            "name": self.name,
            "version": self.version,
            "hasConnectedWeb3": !self.is_guest,
            "hasClaimedName": false,
            "description": "",
            "tutorialStep": 0,
            "avatar": avatar,
        });
        profile.to_string()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn urn(value: &Value) -> Option<String> {
    value.as_str().filter(|urn| (1..=Profile::MAX_URN_BYTES).contains(&urn.len())).map(Into::into)
}

fn color(part: &Value) -> Option<[f32; 3]> {
    let channel = |name| part["color"][name].as_f64().map(|level| level.clamp(0.0, 1.0) as f32);
    Some([channel("r")?, channel("g")?, channel("b")?])
}

fn emote_wheel(list: &Value) -> Vec<String> {
    let mut wheel = Vec::new();
    for emote in items(list) {
        let slot = emote["slot"].as_u64().filter(|&slot| slot < Profile::EMOTE_SLOTS);
        if let (Some(slot), Some(urn)) = (slot.map(|slot| slot as usize), urn(&emote["urn"])) {
            wheel.resize(wheel.len().max(slot + 1), String::new());
            wheel[slot] = urn;
        }
    }
    wheel
}
