//! What the application has asked for.

use std::collections::BTreeSet;

use serde::Serialize;

use super::realm::{Gatekeeper, Realm, RealmInfo};
use super::url::Url;
use crate::text::Secret;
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
    pub(super) archipelago_off: bool,
    pub(super) wants_private_chat: bool,
    /// We are the current scene's authoritative server, so join its room and no other.
    pub(super) is_scene_server: bool,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    parcel: Option<String>,
}

/// The scene that a login is for.
#[derive(Clone, Copy)]
pub(super) struct ScenePlace<'a> {
    pub(super) realm_name: &'a str,
    pub(super) id: &'a str,
    pub(super) parcel: Option<Parcel>,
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

    /// Where to ask for the room of a scene in `realm`. A gatekeeper knows nothing of a world's
    /// password, and may name its rooms otherwise, so a world's own server comes before it.
    pub(super) fn scene_login(&self, realm: &RealmInfo, scene_id: &str) -> Option<Url> {
        let gatekeeper = self.gatekeeper_for(realm);
        if self.is_scene_server {
            return Some(gatekeeper?.route("/get-server-scene-adapter"));
        }
        let world = realm.world_scene_login(scene_id).filter(|_| realm.gatekeeper.is_none());
        world.or_else(|| Some(Url::clone(&gatekeeper?.0)))
    }

    /// The current scene, as a login in `realm` names it.
    pub(super) fn scene_place<'a>(&'a self, realm: &'a RealmInfo) -> Option<ScenePlace<'a>> {
        let CurrentScene { id, parcel } = self.scene.as_ref()?;
        Some(ScenePlace { realm_name: realm.name(), id, parcel: Some(*parcel) })
    }

    /// The metadata of a login at `url`. It has the password only if the login is `realm`'s own.
    pub(super) fn login_metadata(
        &self,
        url: &Url,
        realm: Option<&RealmInfo>,
        scene: Option<ScenePlace<'_>>,
    ) -> String {
        let password = self.realm.as_ref().and_then(|realm| realm.password.as_ref());
        let password = password.filter(|_| realm.is_some_and(|realm| realm.owns_login(url)));
        let login = Login {
            intent: "dcl:explorer:comms-handshake",
            signer: "dcl:explorer",
            is_guest: self.is_guest,
            scene: scene.map(|ScenePlace { realm_name, id, parcel }| SceneLogin {
                realm_name,
                realm: serde_json::json!({ "serverName": realm_name }),
                scene_id: id,
                parcel: parcel.map(|parcel| parcel.to_string()),
            }),
            origin: scene.is_none().then(|| url.origin()),
            secret: password.map(Secret::expose),
        };
        serde_json::to_string(&login).expect("strings and flags always serialize")
    }
}
