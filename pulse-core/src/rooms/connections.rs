//! Decides which connections should exist, and keeps exactly those.

use super::adapter::{Adapter, Route};
use super::archipelago::{Archipelago, Island};
use super::context::{Context, Input};
use super::event::{AttachError, RoomError, RoomEvent, RoomKind};
use super::io::ConnectionId;
use super::keeper::{Escalation, Goal, Keeper, View};
use super::realm::{About, RealmInfo};
use super::room::Room;
use super::status::{ConnectionState, RoomState, RoomType, RoomsStatus};
use super::wishes::Wishes;
use crate::Instant;

/// After this many failed joins in a row, an island's token is taken for spent.
const ISLAND_ATTEMPTS: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct Connections {
    about: Option<About>,
    /// Where the realm's signed login led, if that was not a room.
    rerouted: Option<Route>,
    archipelago: Option<Archipelago>,
    realm: Option<Keeper>,
    scene: Option<Keeper>,
    is_stopped: bool,
}

fn view<'a>(wishes: &'a Wishes, about: &'a Option<About>) -> View<'a> {
    View { wishes, realm_name: about.as_ref().and_then(About::info).map_or("", RealmInfo::name) }
}

impl Connections {
    pub(super) fn handle(&mut self, cx: &mut Context, wishes: &Wishes, input: Input<'_>) {
        if let Some(about) = &mut self.about {
            about.handle(cx, input);
        }
        match self.archipelago.as_mut().map(|archipelago| archipelago.handle(cx, input)) {
            Some(Ok(Some(island))) => self.enter_island(cx, wishes, island),
            Some(Err(kick)) => self.stop(cx, kick),
            _ => {}
        }
        let view = view(wishes, &self.about);
        let keepers = [&mut self.realm, &mut self.scene];
        let escalations = keepers.map(|keeper| keeper.as_mut()?.handle(cx, view, input));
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

    fn enter_island(&mut self, cx: &mut Context, wishes: &Wishes, Island { id, route }: Island) {
        if let Some(keeper) = self.realm.as_mut().filter(|keeper| keeper.island() == Some(&id)) {
            return keeper.renew(cx, view(wishes, &self.about), route);
        }
        self.leave(cx, RoomKind::Realm);
        self.realm = Some(Keeper::start(cx, view(wishes, &self.about), Goal::Island { id, route }));
    }

    /// Opens what is wanted and missing, and closes what is no longer wanted.
    pub(super) fn reconcile(&mut self, cx: &mut Context, wishes: &Wishes) {
        let is_halted = wishes.on_hold || self.is_stopped;
        if is_halted {
            for keeper in [&mut self.realm, &mut self.scene].into_iter().flatten() {
                keeper.park(cx);
            }
        }
        let me = wishes.identity.filter(|_| !is_halted);
        let is_online = self.route().is_some_and(|route| *route != Route::Offline);
        if me.is_none() || !is_online {
            self.leave_own_rooms(cx);
        } else if wishes.livekit_off {
            self.leave_islands(cx);
            self.leave_own(cx, RoomKind::Scene);
        }

        let view = view(wishes, &self.about);
        for keeper in [&mut self.realm, &mut self.scene].into_iter().flatten() {
            keeper.follow_switch(cx, view);
        }
        let (Some(me), true) = (me, is_online) else { return };
        if self.realm.is_none() && self.archipelago.is_none() {
            match self.route().cloned() {
                Some(Route::Archipelago(_)) if wishes.livekit_off => {}
                Some(Route::Archipelago(url)) => {
                    self.archipelago = Some(Archipelago::start(cx, url, me));
                }
                route => self.realm = route.map(|route| Keeper::start(cx, view, Goal::Main(route))),
            }
        }
        if self.scene.is_none()
            && wishes.scene.is_some()
            && !wishes.livekit_off
            && let Some(gatekeeper) = self.info().and_then(|realm| wishes.gatekeeper_for(realm))
        {
            let goal = Goal::Scene(Route::SignedLogin(gatekeeper.0.clone()));
            self.scene = Some(Keeper::start(cx, view, goal));
        }
        self.tend_island(cx, wishes);
    }

    /// A live island outlasts the socket that assigned it. A dead one waits for a new assignment.
    fn tend_island(&mut self, cx: &mut Context, wishes: &Wishes) {
        let Some(archipelago) = &mut self.archipelago else { return };
        if let Some(position) = wishes.position {
            archipelago.beat(cx, position);
        }
        let Some(island) = self.realm.as_ref().filter(|k| k.state() == RoomState::Disconnected)
        else {
            return;
        };
        if archipelago.state() == RoomState::Connected {
            if island.failures() < ISLAND_ATTEMPTS {
                return;
            }
            archipelago.restart(cx);
        }
        self.leave(cx, RoomKind::Realm);
    }

    /// Forgets the realm and starts on the one now wished for.
    pub(super) fn change_realm(&mut self, cx: &mut Context, wishes: &Wishes) {
        self.restart(cx);
        if let Some(about) = &self.about {
            about.close(cx);
        }
        self.about = wishes.realm.as_ref().map(|realm| About::start(cx, realm));
    }

    /// Leaves the rooms that we found ourselves, and forgets kicks and refusals.
    pub(super) fn restart(&mut self, cx: &mut Context) {
        self.leave_own_rooms(cx);
        self.rerouted = None;
        self.is_stopped = false;
    }

    /// Forgets kicks and refusals and cuts pauses short, but keeps what is connected.
    pub(super) fn resume(&mut self, cx: &mut Context, wishes: &Wishes) {
        self.is_stopped = false;
        if let Some(About::Waiting { .. }) = self.about {
            self.change_realm(cx, wishes);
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

    pub(super) fn stop(&mut self, cx: &mut Context, error: RoomError) {
        if !std::mem::replace(&mut self.is_stopped, true) {
            cx.last_error = Some(error.clone());
            cx.emit(RoomEvent::Stopped(error));
        }
    }

    pub(super) fn attach(
        &mut self,
        cx: &mut Context,
        wishes: &Wishes,
        kind: RoomKind,
    ) -> Result<ConnectionId, AttachError> {
        match kind {
            _ if wishes.on_hold || wishes.livekit_off || self.is_stopped => {
                return Err(AttachError::Inactive);
            }
            RoomKind::Scene if wishes.scene.is_none() => return Err(AttachError::NoScene),
            RoomKind::Scene => {}
            RoomKind::Realm => self.leave_islands(cx),
        }
        self.leave(cx, kind);
        let id = cx.adopt();
        *self.slot(kind) = Some(Keeper::attach(kind, id));
        Ok(id)
    }

    pub(super) fn leave(&mut self, cx: &mut Context, kind: RoomKind) {
        if let Some(keeper) = self.slot(kind).take() {
            keeper.close(cx);
        }
    }

    /// Leaves a room unless it is the application's.
    pub(super) fn leave_own(&mut self, cx: &mut Context, kind: RoomKind) {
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

    fn slot(&mut self, kind: RoomKind) -> &mut Option<Keeper> {
        match kind {
            RoomKind::Realm => &mut self.realm,
            RoomKind::Scene => &mut self.scene,
        }
    }

    fn keeper(&self, kind: RoomKind) -> Option<&Keeper> {
        match kind {
            RoomKind::Realm => self.realm.as_ref(),
            RoomKind::Scene => self.scene.as_ref(),
        }
    }

    fn route(&self) -> Option<&Route> {
        self.rerouted.as_ref().or(self.info().map(|realm| &realm.adapter.0))
    }

    pub(super) fn info(&self) -> Option<&RealmInfo> {
        self.about.as_ref()?.info()
    }

    pub(super) fn is_attached(&self, kind: RoomKind) -> bool {
        self.keeper(kind).is_some_and(Keeper::is_attached)
    }

    pub(super) fn state(&self, kind: RoomKind) -> RoomState {
        self.keeper(kind).map_or(RoomState::None, Keeper::state)
    }

    pub(super) fn room(&self, kind: RoomKind) -> Option<&Room> {
        self.keeper(kind)?.room()
    }

    /// The room of this kind, if it can carry data.
    pub(super) fn connected(&self, kind: RoomKind) -> Option<&Room> {
        self.room(kind).filter(|room| room.state() == RoomState::Connected)
    }

    /// Which room scene messages use. A preview has no scene room, so its ws-room serves.
    pub(super) fn scene_carrier(&self) -> RoomKind {
        match (&self.scene, self.route()) {
            (None, Some(Route::WsRoom(_))) => RoomKind::Realm,
            _ => RoomKind::Scene,
        }
    }

    pub(super) fn deadline(&self, wishes: &Wishes) -> Option<Instant> {
        let deadlines = [
            self.about.as_ref().and_then(About::deadline),
            self.archipelago.as_ref().and_then(|a| a.deadline(wishes.position.is_some())),
            self.realm.as_ref().and_then(Keeper::deadline),
            self.scene.as_ref().and_then(Keeper::deadline),
        ];
        deadlines.into_iter().flatten().min()
    }

    pub(super) fn status(&self, cx: &Context, wishes: &Wishes) -> RoomsStatus {
        let (island, main) = match &self.realm {
            Some(keeper) if keeper.island().is_some() => (Some(keeper), None),
            keeper => (None, keeper.as_ref()),
        };
        let main_room = main.and_then(Keeper::room);
        let connection_state = if self.room(RoomKind::Realm).is_some() {
            ConnectionState::Connected
        } else if self.archipelago.is_some() {
            ConnectionState::Archipelago
        } else if self.state(RoomKind::Realm) == RoomState::Connecting {
            ConnectionState::SignedLogin
        } else if wishes.identity.is_none() && self.route().is_some_and(|r| *r != Route::Offline) {
            ConnectionState::WaitingIdentity
        } else {
            ConnectionState::None
        };
        RoomsStatus {
            realm_name: view(wishes, &self.about).realm_name.to_owned(),
            adapter: self
                .info()
                .map(RealmInfo::adapter)
                .map(Adapter::to_string)
                .unwrap_or_default(),
            uses_archipelago: matches!(self.route(), Some(Route::Archipelago(_))),
            connection_state,
            main_room_type: main_room.map_or(RoomType::None, Room::room_type),
            main_room_state: main.map(Keeper::state).unwrap_or_default(),
            archipelago_state: self
                .archipelago
                .as_ref()
                .map(Archipelago::state)
                .unwrap_or_default(),
            island_id: island.and_then(Keeper::island).unwrap_or_default().to_owned(),
            island_room_state: island.map(Keeper::state).unwrap_or_default(),
            scene_room: self.scene.as_ref().and(wishes.scene_id()).unwrap_or_default().to_owned(),
            scene_room_state: self.state(RoomKind::Scene),
            livekit_enabled: !wishes.livekit_off,
            comms_on_hold: wishes.on_hold || self.is_stopped,
            main_connected: main_room.is_some(),
            scene_connected: self.room(RoomKind::Scene).is_some(),
            last_room_error: cx.last_error.as_ref().map(RoomError::to_string).unwrap_or_default(),
            room_counters: cx.counters,
        }
    }
}
