//! Decides which connections should exist, and keeps exactly those.

mod status;

use super::about::About;
use super::archipelago::{Archipelago, Island};
use super::supervisor::{Escalation, RoomSupervisor, RoomTarget, View};
use crate::Instant;
use crate::rooms::adapter::Route;
use crate::rooms::context::{Context, Input};
use crate::rooms::desired::Desired;
use crate::rooms::event::{AttachError, RoomError, RoomEvent, RoomKind};
use crate::rooms::io::ConnectionId;
use crate::rooms::realm::RealmInfo;
use crate::rooms::status::RoomState;
use crate::rooms::transport::Room;
use crate::rooms::url::Url;

#[derive(Debug, Default)]
pub(in crate::rooms) struct Connections {
    about: Option<About>,
    /// Where the realm's signed login led, if that was not a room.
    rerouted: Option<Route>,
    archipelago: Option<Archipelago>,
    realm: Option<RoomSupervisor>,
    scene: Option<RoomSupervisor>,
    is_stopped: bool,
    /// Archipelago sent us away. It says the same for a ban as for a second sign-in.
    pub(in crate::rooms) has_unexplained_kick: bool,
}

fn view<'a>(desired: &'a Desired, about: &'a Option<About>) -> View<'a> {
    View { desired, realm: about.as_ref().and_then(About::info) }
}

impl Connections {
    pub(in crate::rooms) fn handle(
        &mut self,
        cx: &mut Context,
        desired: &Desired,
        input: Input<'_>,
    ) {
        if let Some(about) = &mut self.about {
            about.handle(cx, input);
        }
        match self.archipelago.as_mut().map(|archipelago| archipelago.handle(cx, input)) {
            Some(Ok(Some(island))) => self.enter_island(cx, desired, island),
            Some(Err(kick)) => {
                self.has_unexplained_kick = kick == RoomError::signed_in_elsewhere();
                self.stop(cx, kick);
            }
            _ => {}
        }
        let view = view(desired, &self.about);
        let supervisors = [&mut self.realm, &mut self.scene];
        let escalations =
            supervisors.map(|supervisor| supervisor.as_mut()?.handle(cx, view, input));
        for escalation in escalations.into_iter().flatten() {
            match escalation {
                Escalation::Kicked(kick) => self.stop(cx, kick),
                Escalation::Rerouted(route) => {
                    self.leave(cx, RoomKind::Realm);
                    self.rerouted = Some(route);
                }
            }
        }
    }

    fn enter_island(&mut self, cx: &mut Context, desired: &Desired, Island { id, route }: Island) {
        self.archipelago.iter_mut().for_each(Archipelago::note_island);
        if let Some(supervisor) =
            self.realm.as_mut().filter(|supervisor| supervisor.island() == Some(&id))
        {
            return supervisor.renew(cx, view(desired, &self.about), route);
        }
        self.leave(cx, RoomKind::Realm);
        self.realm = Some(RoomSupervisor::start(
            cx,
            view(desired, &self.about),
            RoomTarget::Island { id, route },
        ));
    }

    /// Opens what is wanted and missing, and closes what is no longer wanted.
    pub(in crate::rooms) fn reconcile(&mut self, cx: &mut Context, desired: &Desired) {
        let is_halted = self.is_inactive(desired);
        if is_halted {
            for supervisor in [&mut self.realm, &mut self.scene].into_iter().flatten() {
                supervisor.park(cx);
            }
        }
        let me = desired.identity.filter(|_| !is_halted);
        let is_online = self.route().is_some_and(|route| *route != Route::Offline);
        if me.is_none() || !is_online {
            self.leave_own_rooms(cx);
        } else if desired.livekit_off {
            self.leave_islands(cx);
            self.leave_own(cx, RoomKind::Scene);
        } else if desired.archipelago_off {
            self.leave_islands(cx);
        }

        let view = view(desired, &self.about);
        for supervisor in [&mut self.realm, &mut self.scene].into_iter().flatten() {
            supervisor.follow_switch(cx, view);
        }
        let (Some(me), true) = (me, is_online) else { return };
        if self.realm.is_none() && self.archipelago.is_none() && !desired.is_scene_server {
            match self.route().cloned() {
                Some(Route::Archipelago(_)) if desired.livekit_off || desired.archipelago_off => {}
                Some(Route::Archipelago(url)) => {
                    self.archipelago = Some(Archipelago::start(cx, url, me));
                }
                route => {
                    self.realm =
                        route.map(|route| RoomSupervisor::start(cx, view, RoomTarget::Main(route)))
                }
            }
        }
        if self.scene.is_none()
            && !desired.livekit_off
            && let Some(login) = self.scene_login(desired)
        {
            let target = RoomTarget::Scene(Route::SignedLogin(login));
            self.scene = Some(RoomSupervisor::start(cx, view, target));
        }
        self.update_island(cx, desired);
    }

    /// Where the current scene's room is asked for.
    pub(in crate::rooms) fn scene_login(&self, desired: &Desired) -> Option<Url> {
        desired.scene_login(self.info()?, desired.scene_id()?)
    }

    /// A live island outlasts the socket that assigned it. A dead one waits for a new assignment.
    fn update_island(&mut self, cx: &mut Context, desired: &Desired) {
        let Some(archipelago) = &mut self.archipelago else { return };
        if let Some(position) = desired.position {
            archipelago.beat(cx, position);
        }
        archipelago.await_island(cx, desired.position.is_some() && self.realm.is_none());
        let Some(island) = self.realm.as_ref().filter(|k| k.state() == RoomState::Disconnected)
        else {
            return;
        };
        if archipelago.state() == RoomState::Connected {
            if !island.has_spent_token() {
                return;
            }
            archipelago.restart(cx);
        }
        self.leave(cx, RoomKind::Realm);
    }

    /// Forgets the realm and starts on the one now desired.
    pub(in crate::rooms) fn change_realm(&mut self, cx: &mut Context, desired: &Desired) {
        self.restart(cx);
        if let Some(about) = &self.about {
            about.close(cx);
        }
        self.about = desired.realm.as_ref().map(|realm| About::start(cx, realm));
    }

    /// Leaves the rooms that we found ourselves, and forgets kicks and refusals.
    pub(in crate::rooms) fn restart(&mut self, cx: &mut Context) {
        self.leave_own_rooms(cx);
        self.rerouted = None;
        self.is_stopped = false;
    }

    /// Forgets kicks and refusals and cuts pauses short, but keeps what is connected.
    pub(in crate::rooms) fn retry(&mut self, cx: &mut Context, desired: &Desired) {
        self.is_stopped = false;
        if let Some(About::Waiting { .. }) = self.about {
            self.change_realm(cx, desired);
        }
        let is_down = |state| matches!(state, RoomState::Disconnected | RoomState::Refused);
        let needs_token = is_down(self.state(RoomKind::Realm));
        for &kind in RoomKind::ALL {
            if is_down(self.state(kind)) {
                self.leave_own(cx, kind);
            }
        }
        if let Some(archipelago) = &mut self.archipelago
            && (needs_token || is_down(archipelago.state()))
        {
            archipelago.restart(cx);
        }
    }

    pub(in crate::rooms) fn stop(&mut self, cx: &mut Context, error: RoomError) {
        if !std::mem::replace(&mut self.is_stopped, true) {
            cx.last_error = Some(error.clone());
            cx.emit(RoomEvent::Stopped(error));
        }
    }

    pub(in crate::rooms) fn attach(
        &mut self,
        cx: &mut Context,
        desired: &Desired,
        kind: RoomKind,
    ) -> Result<ConnectionId, AttachError> {
        match kind {
            _ if desired.livekit_off || self.is_inactive(desired) => {
                return Err(AttachError::Inactive);
            }
            RoomKind::Scene if desired.scene.is_none() => return Err(AttachError::NoScene),
            RoomKind::Scene => {}
            RoomKind::Realm => self.leave_islands(cx),
        }
        self.leave(cx, kind);
        let id = cx.adopt();
        *self.slot(kind) = Some(RoomSupervisor::attach(kind, id));
        Ok(id)
    }

    pub(in crate::rooms) fn leave(&mut self, cx: &mut Context, kind: RoomKind) {
        if let Some(supervisor) = self.slot(kind).take() {
            supervisor.close(cx);
        }
    }

    /// Leaves a room unless it is the application's.
    pub(in crate::rooms) fn leave_own(&mut self, cx: &mut Context, kind: RoomKind) {
        if !self.is_attached(kind) {
            self.leave(cx, kind);
        }
    }

    fn leave_islands(&mut self, cx: &mut Context) {
        if let Some(archipelago) = self.archipelago.take() {
            archipelago.close(cx);
            self.leave(cx, RoomKind::Realm);
        }
    }

    fn leave_own_rooms(&mut self, cx: &mut Context) {
        self.leave_islands(cx);
        self.leave_own(cx, RoomKind::Realm);
        self.leave_own(cx, RoomKind::Scene);
    }

    fn slot(&mut self, kind: RoomKind) -> &mut Option<RoomSupervisor> {
        match kind {
            RoomKind::Realm => &mut self.realm,
            RoomKind::Scene => &mut self.scene,
        }
    }

    fn supervisor(&self, kind: RoomKind) -> Option<&RoomSupervisor> {
        match kind {
            RoomKind::Realm => self.realm.as_ref(),
            RoomKind::Scene => self.scene.as_ref(),
        }
    }

    fn is_inactive(&self, desired: &Desired) -> bool {
        desired.on_hold || desired.is_halted || self.is_stopped
    }

    pub(in crate::rooms) fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    pub(in crate::rooms) fn lacks_island(&self) -> bool {
        self.archipelago.as_ref().is_some_and(Archipelago::withholds_island)
    }

    /// Shakes hands with Archipelago anew, and returns whether there is one. An island is kept.
    pub(in crate::rooms) fn restart_archipelago(&mut self, cx: &mut Context) -> bool {
        self.archipelago.as_mut().map(|archipelago| archipelago.restart(cx)).is_some()
    }

    /// Whether the realm, or the login that it sent us to, says that there are no comms.
    pub(in crate::rooms) fn is_offline(&self) -> bool {
        self.info().is_some_and(RealmInfo::is_offline) || self.rerouted == Some(Route::Offline)
    }

    /// The name of the connected realm room: an island's id, or else the realm's own name.
    pub(in crate::rooms) fn realm_room_name(&self) -> Option<&str> {
        self.connected(RoomKind::Realm)?;
        self.realm.as_ref()?.island().or(self.info().map(RealmInfo::name))
    }

    /// Which room carries the messages of a scene, if any does.
    pub(in crate::rooms) fn carrier_of(
        &self,
        desired: &Desired,
        scene_id: &str,
    ) -> Option<RoomKind> {
        if desired.scene_id() == Some(scene_id) {
            return Some(self.scene_carrier());
        }
        desired.global_scenes.contains(scene_id).then_some(RoomKind::Realm)
    }

    fn route(&self) -> Option<&Route> {
        self.rerouted.as_ref().or(self.info().map(|realm| &realm.adapter.0))
    }

    pub(in crate::rooms) fn info(&self) -> Option<&RealmInfo> {
        self.about.as_ref()?.info()
    }

    pub(in crate::rooms) fn is_attached(&self, kind: RoomKind) -> bool {
        self.supervisor(kind).is_some_and(RoomSupervisor::is_attached)
    }

    pub(in crate::rooms) fn state(&self, kind: RoomKind) -> RoomState {
        self.supervisor(kind).map_or(RoomState::None, RoomSupervisor::state)
    }

    pub(in crate::rooms) fn room(&self, kind: RoomKind) -> Option<&Room> {
        self.supervisor(kind)?.room()
    }

    /// The room of this kind, if it can carry data.
    pub(in crate::rooms) fn connected(&self, kind: RoomKind) -> Option<&Room> {
        self.room(kind).filter(|room| room.state() == RoomState::Connected)
    }

    /// A preview has no scene room, so its ws-room serves.
    fn scene_carrier(&self) -> RoomKind {
        match (&self.scene, self.route()) {
            (None, Some(Route::WsRoom(_))) => RoomKind::Realm,
            _ => RoomKind::Scene,
        }
    }

    pub(in crate::rooms) fn deadline(&self, desired: &Desired) -> Option<Instant> {
        let deadlines = [
            self.about.as_ref().and_then(About::deadline),
            self.archipelago.as_ref().and_then(|a| a.deadline(desired.position.is_some())),
            self.realm.as_ref().and_then(RoomSupervisor::deadline),
            self.scene.as_ref().and_then(RoomSupervisor::deadline),
        ];
        deadlines.into_iter().flatten().min()
    }
}
