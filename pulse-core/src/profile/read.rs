//! Reads profiles as clients and services write them.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Profile, ProfileError, RawJson};
use crate::Address;
use crate::rooms::rfc4::ProfileResponse;

const MAX_NAME_CHARS: usize = 64;
const MAX_URN_BYTES: usize = 256;
const MAX_URL_BYTES: usize = 2048;
const MAX_LIST_ITEMS: usize = 64;
const EMOTE_SLOTS: u64 = 10;

/// How a service wraps one profile.
#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    avatars: Vec<&'a RawValue>,
}

impl Profile {
    /// Reads the JSON of an rfc4 profile response, a service's `{"avatars": [...]}`, or the first
    /// of a service's list of those.
    ///
    /// Clients disagree on the details, so a field that is missing or of the wrong type takes its
    /// default. The fields are bounded: the name is cut at 64 characters, and URNs over 256 bytes,
    /// wearables after the 64th and emotes outside the ten slots are left out. The address inside
    /// is not read: a profile belongs to whoever sent it.
    pub fn from_json(text: &str) -> Result<Self, ProfileError> {
        check_length(text)?;
        let first = entries(text)?.into_iter().next().ok_or(ProfileError::Shape)?;
        read_entry(first).map(|(_, profile)| profile)
    }

    /// Reads a service's answer for several wallets: a list of `{"avatars": [...]}`, or one of them.
    ///
    /// Each entry gives its `ethAddress` and its profile, or the reason why it cannot be used.
    pub fn list_from_json(
        text: &str,
    ) -> Result<impl Iterator<Item = Result<(Address, Self), ProfileError>>, ProfileError> {
        Ok(entries(text)?.into_iter().map(|entry| {
            let (owner, profile) = read_entry(entry)?;
            Ok((owner.ok_or(ProfileError::NoAddress)?, profile))
        }))
    }

    /// Reads what a peer sent through a room, with its base URL.
    pub fn from_response(response: &ProfileResponse) -> Result<Self, ProfileError> {
        let base_url = Some(response.base_url()).filter(|url| url.len() <= MAX_URL_BYTES);
        let base_url = base_url.unwrap_or_default().to_owned();
        Ok(Self { base_url, ..Self::from_json(response.serialized())? })
    }

    /// The fields that a profile's JSON object gives.
    pub(super) fn from_object(root: &Value) -> Self {
        let avatar = &root["avatar"];
        let names = [&root["name"], &root["unclaimedName"], &avatar["name"]];
        let name = names.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty());
        let snapshot = |part| text(&avatar["snapshots"][part], MAX_URL_BYTES).unwrap_or_default();
        Self {
            name: name.unwrap_or_default().chars().take(MAX_NAME_CHARS).collect(),
            version: number(&root["version"]).map_or(0, |version| version as u32),
            is_guest: root["hasConnectedWeb3"] != true,
            body_shape: urn(&avatar["bodyShape"]).unwrap_or_else(|| Self::DEFAULT_BODY.to_owned()),
            skin_color: color(&avatar["skin"]["color"]),
            eyes_color: color(&avatar["eyes"]["color"]),
            hair_color: color(&avatar["hair"]["color"]),
            wearables: urns(&avatar["wearables"]),
            emotes: emote_wheel(&avatar["emotes"]),
            has_claimed_name: root["hasClaimedName"] == true,
            name_color: color(&root["nameColor"]),
            force_render: urns(&avatar["forceRender"]),
            face_snapshot: snapshot("face256"),
            body_snapshot: snapshot("body"),
            base_url: String::new(),
            raw: RawJson::default(),
        }
    }
}

/// The items of a list, or else the one value.
fn entries(text: &str) -> Result<Vec<&RawValue>, ProfileError> {
    if text.trim_start().starts_with('[') {
        serde_json::from_str(text).map_err(syntax)
    } else {
        Ok(vec![serde_json::from_str(text).map_err(syntax)?])
    }
}

/// A profile, wrapped by a service or not, and the wallet that it names.
fn read_entry(entry: &RawValue) -> Result<(Option<Address>, Profile), ProfileError> {
    let wrapper = serde_json::from_str::<Entry<'_>>(entry.get()).ok();
    let unwrapped = wrapper.and_then(|wrapper| wrapper.avatars.first().copied());
    let text = unwrapped.unwrap_or(entry).get();
    check_length(text)?;
    let root: Value = serde_json::from_str(text).map_err(syntax)?;
    if !root["name"].is_string() && !root["avatar"].is_object() {
        return Err(ProfileError::Shape);
    }
    let mut profile = Profile { raw: RawJson(Some(text.into())), ..Profile::from_object(&root) };
    // Services hold the profiles of wallets, many of which were deployed without this key.
    profile.is_guest &= unwrapped.is_none() || root["hasConnectedWeb3"] == false;
    let owner = ["ethAddress", "userId"]
        .into_iter()
        .find_map(|key| root[key].as_str()?.trim().parse().ok());
    Ok((owner, profile))
}

fn check_length(text: &str) -> Result<(), ProfileError> {
    if text.len() > Profile::MAX_JSON_BYTES {
        Err(ProfileError::TooLong(text.len()))
    } else {
        Ok(())
    }
}

fn syntax(error: serde_json::Error) -> ProfileError {
    ProfileError::Syntax(error.to_string())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A number, with or without quotes.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| serde_json::from_str(value.as_str()?).ok())
}

fn text(value: &Value, max_bytes: usize) -> Option<String> {
    value.as_str().filter(|text| (1..=max_bytes).contains(&text.len())).map(Into::into)
}

fn urn(value: &Value) -> Option<String> {
    text(value, MAX_URN_BYTES)
}

fn urns(list: &Value) -> Vec<String> {
    items(list).filter_map(urn).take(MAX_LIST_ITEMS).collect()
}

fn color(color: &Value) -> Option<[f32; 3]> {
    let channel = |name| color[name].as_f64().map(|level| level.clamp(0.0, 1.0) as f32);
    Some([channel("r")?, channel("g")?, channel("b")?])
}

fn emote_wheel(list: &Value) -> Vec<String> {
    let mut wheel = Vec::new();
    for emote in items(list) {
        let slot = emote["slot"].as_u64().filter(|&slot| slot < EMOTE_SLOTS);
        if let (Some(slot), Some(urn)) = (slot.map(|slot| slot as usize), urn(&emote["urn"])) {
            wheel.resize(wheel.len().max(slot + 1), String::new());
            wheel[slot] = urn;
        }
    }
    wheel
}
