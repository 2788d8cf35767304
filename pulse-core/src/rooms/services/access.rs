//! Asks whether we may be somewhere, without going there.

use crate::Instant;
use crate::rooms::connect::Connections;
use crate::rooms::context::{Context, Input};
use crate::rooms::desired::{Desired, ScenePlace};
use crate::rooms::transport::{Fetch, route_in};
use crate::rooms::{Refusal, RoomError, RoomEvent, Rooms, SendError};

const MAX_CHECKS: usize = 16;

/// Whether the wallet may enter a scene.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SceneAccess {
    /// The service would let us into the scene's room.
    Allowed,
    /// It would not.
    Refused(Refusal),
    /// It gave no usable answer. Other clients then let the player in.
    Unknown(RoomError),
}

#[derive(Debug, Default)]
pub(super) struct AccessChecks {
    scenes: Vec<(String, Fetch)>,
    /// The question whether a kick was a ban.
    ban: Option<Fetch>,
}

impl AccessChecks {
    pub(super) fn handle(&mut self, cx: &mut Context, input: Input<'_>) {
        self.scenes.retain_mut(|(scene_id, fetch)| {
            let Some(answer) = fetch.handle(cx, input) else { return true };
            let access = match answer.and_then(|answer| route_in(&answer)) {
                Ok(_) => SceneAccess::Allowed,
                Err(error) => {
                    error.refusal().map_or(SceneAccess::Unknown(error), SceneAccess::Refused)
                }
            };
            cx.emit(RoomEvent::SceneAccess { scene_id: std::mem::take(scene_id), access });
            false
        });
        if let Some(answer) = self.ban.as_mut().and_then(|fetch| fetch.handle(cx, input)) {
            self.ban = None;
            if answer.is_ok_and(|answer| answer["data"]["isBanned"] == true) {
                cx.last_error = Some(RoomError::wallet_banned());
                cx.emit(RoomEvent::Stopped(RoomError::wallet_banned()));
            }
        }
    }

    /// Asks the gatekeeper whether a kick was a ban, for as long as that kick stands.
    pub(super) fn explain_kick(
        &mut self,
        cx: &mut Context,
        desired: &Desired,
        rooms: &mut Connections,
    ) {
        if let Some(fetch) = self.ban.take_if(|_| !rooms.is_stopped()) {
            fetch.close(cx);
        }
        if std::mem::take(&mut rooms.has_unexplained_kick)
            && let Some(gatekeeper) = rooms.info().and_then(|realm| desired.gatekeeper_for(realm))
            && let Some(me) = desired.identity
        {
            self.ban = Some(Fetch::get(cx, &gatekeeper.route(&format!("/users/{me}/bans"))));
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.scenes.iter().map(|(_, fetch)| fetch).chain(&self.ban).map(Fetch::deadline).min()
    }
}

impl Rooms {
    /// Asks whether we may enter a scene, as before a teleport. One [`RoomEvent::SceneAccess`]
    /// answers, within 20 s.
    ///
    /// A scene of the current realm is asked about where its room would be. Any other realm's is
    /// asked about at the gatekeeper, which does not know of a world's password. It fails with
    /// `NotConnected` without an identity or a service to ask, and with `Backlog` while 16 wait.
    pub fn check_scene_access(
        &mut self,
        now: Instant,
        realm_name: &str,
        scene_id: &str,
    ) -> Result<(), SendError> {
        self.change(now, |Self { cx, desired, connections, services, .. }| {
            let known = connections.info();
            let realm = known.filter(|realm| realm.name().eq_ignore_ascii_case(realm_name));
            let url = match realm {
                Some(realm) => desired.scene_login(realm, scene_id),
                None => known
                    .map_or(desired.gatekeeper.as_ref(), |known| desired.gatekeeper_for(known))
                    .map(|gatekeeper| (*gatekeeper.0).clone()),
            };
            let url = url.filter(|_| desired.identity.is_some()).ok_or(SendError::NotConnected)?;
            if services.access.scenes.len() >= MAX_CHECKS {
                return Err(SendError::Backlog);
            }
            let scene = ScenePlace { realm_name, id: scene_id, parcel: None };
            let metadata = desired.login_metadata(&url, realm, Some(scene));
            let fetch = Fetch::signed(cx, "POST", url, &metadata);
            services.access.scenes.push((scene_id.to_owned(), fetch));
            Ok(())
        })
    }
}
