//! Writes a profile over the JSON that it was read from.

use serde_json::{Value, json};

use super::Profile;
use crate::Address;

/// One field in the JSON.
struct Key {
    /// Whether it stands inside `avatar`.
    is_in_avatar: bool,
    name: &'static str,
    /// `None` leaves the key out, because some clients refuse a null.
    value: Option<Value>,
}

impl Profile {
    /// The JSON for an rfc4 profile response.
    ///
    /// A profile that was read from JSON is written as it came, with three exceptions: the fields
    /// that were changed since, an address other than `owner`, and missing keys that other clients
    /// require.
    pub fn to_json(&self, owner: Address) -> String {
        let raw = self.raw_json().unwrap_or("{}");
        let original: Value = serde_json::from_str(raw).unwrap_or_default();
        let mut root = original.clone();
        if !root["avatar"].is_object() {
            root["avatar"] = json!({});
        }
        let as_read = self.raw_json().map(|_| Self::from_object(&original).keys());
        for (index, Key { is_in_avatar, name, value }) in self.keys().into_iter().enumerate() {
            let object = if is_in_avatar { &mut root["avatar"] } else { &mut root };
            let is_changed = as_read.as_ref().is_none_or(|keys| keys[index].value != value);
            let is_lacking =
                object[name].is_null() && ["name", "version", "wearables"].contains(&name);
            match value {
                _ if !is_changed && !is_lacking => {}
                Some(value) => object[name] = value,
                None => _ = object.as_object_mut().and_then(|object| object.remove(name)),
            }
        }
        for (name, default) in [("description", json!("")), ("tutorialStep", json!(0))] {
            if root[name].is_null() {
                root[name] = default;
            }
        }
        for name in ["userId", "ethAddress"] {
            if root[name].as_str().is_none_or(|named| named.parse() != Ok(owner)) {
                root[name] = json!(owner);
            }
        }
        if root == original { raw.to_owned() } else { root.to_string() }
    }

    fn keys(&self) -> [Key; 13] {
        let rgb = |[r, g, b]: [f32; 3]| json!({"r": r, "g": g, "b": b});
        let part = |color: Option<[f32; 3]>| color.map(|color| json!({"color": rgb(color)}));
        let slots = self.emotes.iter().enumerate().filter(|(_, urn)| !urn.is_empty());
        let emotes = slots.map(|(slot, urn)| json!({"slot": slot, "urn": urn})).collect();
        let has_snapshots = !self.face_snapshot.is_empty() || !self.body_snapshot.is_empty();
        let snapshots = json!({"face256": self.face_snapshot, "body": self.body_snapshot});
        let top = |name, value| Key { is_in_avatar: false, name, value };
        let avatar = |name, value| Key { is_in_avatar: true, name, value };
        [
            top("name", Some(json!(self.name))),
            top("version", Some(json!(self.version))),
            top("hasConnectedWeb3", Some(json!(!self.is_guest))),
            top("hasClaimedName", Some(json!(self.has_claimed_name))),
            top("nameColor", self.name_color.map(rgb)),
            avatar("bodyShape", Some(json!(self.body_shape))),
            avatar("skin", part(self.skin_color)),
            avatar("eyes", part(self.eyes_color)),
            avatar("hair", part(self.hair_color)),
            avatar("wearables", Some(json!(self.wearables))),
            avatar("emotes", Some(emotes)),
            avatar(
                "forceRender",
                (!self.force_render.is_empty()).then(|| json!(self.force_render)),
            ),
            avatar("snapshots", has_snapshots.then_some(snapshots)),
        ]
    }
}
