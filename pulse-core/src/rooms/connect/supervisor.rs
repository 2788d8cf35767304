//! Keeps us in one room: logs in, joins, and tries again as that kind of room requires.

use std::time::Duration;

use crate::Instant;
use crate::rooms::adapter::{AdapterError, Route};
use crate::rooms::context::{Context, Input, backoff};
use crate::rooms::desired::Desired;
use crate::rooms::event::{Part, RoomError, RoomEvent, RoomKind};
use crate::rooms::io::{ConnectionId, LeaveReason};
use crate::rooms::realm::RealmInfo;
use crate::rooms::status::RoomState;
use crate::rooms::transport::{Fetch, LiveKitRoom, Room, WsRoom, route_in};

const QUICK_RETRY: Duration = Duration::from_secs(1);
const SLOW_RETRY: Duration = Duration::from_secs(5);
/// After this many failed joins in a row, an island's token is taken for spent.
const ISLAND_ATTEMPTS: u32 = 3;
const MAX_LOGINS: u32 = 3;

/// Which room a supervisor is for, and how to get there.
#[derive(Debug)]
pub(in crate::rooms) enum RoomTarget {
    Main(Route),
    Island {
        id: String,
        route: Route,
    },
    Scene(Route),
    /// The application connects and reconnects this one.
    Attached(RoomKind),
}

/// What a supervisor cannot deal with by itself.
#[derive(Debug)]
pub(in crate::rooms) enum Escalation {
    Kicked(RoomError),
    /// The realm's login led to Archipelago, or offline.
    Rerouted(Route),
}

/// What a supervisor reads of the session.
#[derive(Clone, Copy)]
pub(in crate::rooms) struct View<'a> {
    pub(in crate::rooms) desired: &'a Desired,
    pub(in crate::rooms) realm: Option<&'a RealmInfo>,
}

#[derive(Debug)]
pub(in crate::rooms) struct RoomSupervisor {
    target: RoomTarget,
    phase: Phase,
    /// Attempts in a row that never connected.
    failures: u32,
}

#[derive(Debug)]
enum Phase {
    Waiting(Instant),
    LoggingIn {
        fetch: Fetch,
        logins: u32,
    },
    InRoom(Room),
    /// The way leads to LiveKit, which is switched off.
    Parked,
    /// No attempt will follow.
    Over(RoomState),
}

impl RoomSupervisor {
    pub(in crate::rooms) fn start(cx: &mut Context, view: View<'_>, target: RoomTarget) -> Self {
        let mut supervisor = Self { target, phase: Phase::Parked, failures: 0 };
        supervisor.attempt(cx, view);
        supervisor
    }

    pub(in crate::rooms) fn attach(kind: RoomKind, id: ConnectionId) -> Self {
        let phase = Phase::InRoom(Room::LiveKit(LiveKitRoom::attach(kind, id)));
        Self { target: RoomTarget::Attached(kind), phase, failures: 0 }
    }

    pub(in crate::rooms) fn handle(
        &mut self,
        cx: &mut Context,
        view: View<'_>,
        input: Input<'_>,
    ) -> Option<Escalation> {
        match &mut self.phase {
            Phase::Waiting(until) if cx.now >= *until => self.attempt(cx, view),
            Phase::LoggingIn { fetch, logins } => {
                let logins = *logins;
                match (fetch.handle(cx, input)?.and_then(|answer| route_in(&answer)), &self.target)
                {
                    (Ok(route @ (Route::Archipelago(_) | Route::Offline)), RoomTarget::Main(_)) => {
                        return Some(Escalation::Rerouted(route));
                    }
                    (Ok(route), _) => self.follow(cx, view, route, logins),
                    (Err(error), _) => self.fail(cx, view, error),
                }
            }
            Phase::InRoom(room) => match room.handle(cx, input, view.desired.identity) {
                Ok(()) => self.note_progress(),
                Err(kick @ RoomError::Kicked(_)) => return Some(Escalation::Kicked(kick)),
                Err(error) => self.fail(cx, view, error),
            },
            _ => {}
        }
        None
    }

    fn attempt(&mut self, cx: &mut Context, view: View<'_>) {
        if let Some(route) = self.route_mut().cloned() {
            self.follow(cx, view, route, 0);
        }
    }

    fn follow(&mut self, cx: &mut Context, view: View<'_>, route: Route, logins: u32) {
        let kind = self.kind();
        self.phase = match (route, view.desired.identity) {
            (Route::SignedLogin(_), _) if logins >= MAX_LOGINS => {
                return self.fail(cx, view, AdapterError::TooDeep.into());
            }
            (Route::SignedLogin(url), _) => {
                let realm = view.realm.filter(|_| kind == RoomKind::Scene);
                let scene = realm.and_then(|realm| view.desired.scene_place(realm));
                let metadata = view.desired.login_metadata(&url, view.realm, scene);
                Phase::LoggingIn {
                    fetch: Fetch::signed(cx, "POST", url, &metadata),
                    logins: logins + 1,
                }
            }
            (Route::LiveKit(..), _) if view.desired.livekit_off => Phase::Parked,
            (Route::LiveKit(url, token), _) => {
                Phase::InRoom(Room::LiveKit(LiveKitRoom::join(cx, kind, &url, token)))
            }
            (Route::WsRoom(url), Some(me)) => {
                Phase::InRoom(Room::Ws(WsRoom::open(cx, kind, &url, me)))
            }
            (Route::Archipelago(_), _) => {
                return self.fail(cx, view, RoomError::Protocol("an adapter that is not a room"));
            }
            (Route::Offline | Route::WsRoom(_), _) => Phase::Over(RoomState::None),
        };
    }

    fn note_progress(&mut self) {
        if self.state() == RoomState::Connected {
            self.failures = 0;
        }
        if let Phase::InRoom(Room::LiveKit(room)) = &mut self.phase
            && let Some(fresh) = room.take_fresh_token()
            && let Some(Route::LiveKit(_, token)) = self.route_mut()
        {
            *token = fresh;
        }
    }

    fn fail(&mut self, cx: &mut Context, view: View<'_>, error: RoomError) {
        let was_connected = matches!(self.state(), RoomState::Connected | RoomState::Reconnecting);
        self.failures = self.failures.saturating_add((!was_connected).into());
        if self.island().is_some() && error == RoomError::Left(LeaveReason::Unauthorized) {
            self.failures = ISLAND_ATTEMPTS;
        }
        self.close(cx);
        let (room, refusal) = (self.kind(), error.refusal());
        let part = Part::Room(room);
        self.phase = match self.pause_after(&error, was_connected) {
            Ok(pause) => Phase::Waiting(cx.retry(part, error, pause)),
            Err(state) => {
                cx.report(part, error, None);
                if let Some(refusal) = refusal {
                    let scene_id = view.desired.scene_id().filter(|_| room == RoomKind::Scene);
                    let scene_id = scene_id.map(str::to_owned);
                    cx.emit(RoomEvent::Refused { room, scene_id, refusal });
                }
                Phase::Over(state)
            }
        };
    }

    /// The pause before the next attempt, or the state to stay in if there is to be none.
    fn pause_after(&self, error: &RoomError, was_connected: bool) -> Result<Duration, RoomState> {
        match (error, &self.target) {
            _ if error.refusal().is_some() => Err(RoomState::Refused),
            // A token given once and for all has no successor.
            (RoomError::Left(LeaveReason::Unauthorized), RoomTarget::Main(Route::LiveKit(..))) => {
                Err(RoomState::Refused)
            }
            (_, RoomTarget::Attached(_)) => Err(RoomState::Disconnected),
            (_, RoomTarget::Main(Route::WsRoom(_))) => Ok(QUICK_RETRY),
            (_, RoomTarget::Island { .. }) if was_connected => Ok(QUICK_RETRY),
            (_, RoomTarget::Island { .. }) => Ok(SLOW_RETRY),
            (_, RoomTarget::Main(_) | RoomTarget::Scene(_)) => Ok(backoff(self.failures)),
        }
    }

    /// Takes a new way into the same room. A connection in use or under way is kept.
    pub(in crate::rooms) fn renew(&mut self, cx: &mut Context, view: View<'_>, fresh: Route) {
        if let Some(route) = self.route_mut() {
            *route = fresh;
        }
        self.failures = 0;
        if let Phase::Waiting(_) = self.phase {
            self.attempt(cx, view);
        }
    }

    /// Leaves or re-enters a LiveKit room as the switch now stands.
    pub(in crate::rooms) fn follow_switch(&mut self, cx: &mut Context, view: View<'_>) {
        match (&self.phase, view.desired.livekit_off) {
            (Phase::InRoom(Room::LiveKit(_)), true) => self.park(cx),
            (Phase::Parked, false) => self.attempt(cx, view),
            _ => {}
        }
    }

    pub(in crate::rooms) fn park(&mut self, cx: &mut Context) {
        self.close(cx);
        self.phase = Phase::Parked;
    }

    pub(in crate::rooms) fn close(&self, cx: &mut Context) {
        match &self.phase {
            Phase::LoggingIn { fetch, .. } => fetch.close(cx),
            Phase::InRoom(room) => room.close(cx, self.kind()),
            _ => {}
        }
    }

    fn route_mut(&mut self) -> Option<&mut Route> {
        match &mut self.target {
            RoomTarget::Main(route)
            | RoomTarget::Island { route, .. }
            | RoomTarget::Scene(route) => Some(route),
            RoomTarget::Attached(_) => None,
        }
    }

    fn kind(&self) -> RoomKind {
        match self.target {
            RoomTarget::Main(_) | RoomTarget::Island { .. } => RoomKind::Realm,
            RoomTarget::Scene(_) => RoomKind::Scene,
            RoomTarget::Attached(kind) => kind,
        }
    }

    pub(in crate::rooms) fn island(&self) -> Option<&str> {
        if let RoomTarget::Island { id, .. } = &self.target { Some(id) } else { None }
    }

    pub(in crate::rooms) fn is_attached(&self) -> bool {
        matches!(self.target, RoomTarget::Attached(_))
    }

    /// Whether an island needs a new token before it is worth another attempt.
    pub(in crate::rooms) fn has_spent_token(&self) -> bool {
        self.failures >= ISLAND_ATTEMPTS
    }

    pub(in crate::rooms) fn is_failing(&self) -> bool {
        self.failures > 0 || matches!(self.state(), RoomState::Disconnected | RoomState::Refused)
    }

    pub(in crate::rooms) fn room(&self) -> Option<&Room> {
        if let Phase::InRoom(room) = &self.phase { Some(room) } else { None }
    }

    pub(in crate::rooms) fn state(&self) -> RoomState {
        match &self.phase {
            Phase::Waiting(_) => RoomState::Disconnected,
            Phase::LoggingIn { .. } => RoomState::Connecting,
            Phase::InRoom(room) => room.state(),
            Phase::Parked => RoomState::None,
            Phase::Over(state) => *state,
        }
    }

    pub(in crate::rooms) fn deadline(&self) -> Option<Instant> {
        match &self.phase {
            Phase::Waiting(until) => Some(*until),
            Phase::LoggingIn { fetch, .. } => Some(fetch.deadline()),
            Phase::InRoom(room) => room.deadline(),
            Phase::Parked | Phase::Over(_) => None,
        }
    }
}
