//! What the application has asked for.

use std::collections::BTreeSet;

use serde::Serialize;

use super::event::RoomKind;
use super::realm::{Gatekeeper, Realm, RealmInfo};
use super::url::Url;
use crate::{Address, Parcel};

/// The scene that the player stands in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CurrentScene {
    pub(super) id: String,
    parcel: Parcel,
}

impl CurrentScene {
    /// The scene with this entity id. The gatekeeper looks up bans by `parcel`, any of the scene's.
    pub fn new(id: impl Into<String>, parcel: Parcel) -> Self {
        Self { id: id.into(), parcel }
    }
}

#[derive(Debug, Default)]
pub(super) struct Desired {
    pub(super) identity: Option<Address>,
    pub(super) is_guest: bool,
    pub(super) realm: Option<Realm>,
    pub(super) position: Option<[f32; 3]>,
    pub(super) scene: Option<CurrentScene>,
    /// The running scenes that have no parcels. They talk through the realm room.
    pub(super) global_scenes: BTreeSet<String>,
    pub(super) gatekeeper: Option<Gatekeeper>,
    pub(super) preview_gatekeeper: Option<Gatekeeper>,
    pub(super) livekit_off: bool,
    pub(super) on_hold: bool,
    /// The session has ended on every transport.
    pub(super) is_halted: bool,
}

/// The metadata of a signed login.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Login<'a> {
    intent: &'a str,
    signer: &'a str,
    is_guest: bool,
    #[serde(flatten)]
    scene: Option<SceneLogin<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SceneLogin<'a> {
    realm_name: &'a str,
    realm: serde_json::Value,
    scene_id: &'a str,
    parcel: String,
}

impl Desired {
    pub(super) fn scene_id(&self) -> Option<&str> {
        self.scene.as_ref().map(|scene| scene.id.as_str())
    }

    /// A realm's own gatekeeper comes first, so that a local realm contacts no other host.
    pub(super) fn gatekeeper_for<'a>(&'a self, realm: &'a RealmInfo) -> Option<&'a Gatekeeper> {
        let named = if realm.is_preview() { &self.preview_gatekeeper } else { &self.gatekeeper };
        realm.gatekeeper.as_ref().or(named.as_ref())
    }

    pub(super) fn login_metadata(&self, room: RoomKind, realm_name: &str, url: &Url) -> String {
        let scene = self.scene.as_ref().filter(|_| room == RoomKind::Scene);
        let login = Login {
            intent: "dcl:explorer:comms-handshake",
            signer: "dcl:explorer",
            is_guest: self.is_guest,
            scene: scene.map(|scene| SceneLogin {
                realm_name,
                realm: serde_json::json!({ "serverName": realm_name }),
                scene_id: &scene.id,
                parcel: scene.parcel.to_string(),
            }),
            origin: scene.is_none().then(|| url.origin()),
            secret: self.realm.as_ref().and_then(|realm| Some(realm.password.as_ref()?.expose())),
        };
        serde_json::to_string(&login).expect("strings and flags always serialize")
    }
}
