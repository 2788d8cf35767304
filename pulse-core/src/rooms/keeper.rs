//! Keeps us in one room: logs in, joins, and tries again as that kind of room requires.

use std::time::Duration;

use serde_json::Value;

use super::adapter::{Adapter, AdapterError, Route};
use super::context::{Context, Input, backoff};
use super::event::{Part, RoomError, RoomKind};
use super::fetch::{Fetch, adapter_in, explanation};
use super::io::{ConnectionId, LeaveReason};
use super::livekit::LiveKitRoom;
use super::room::Room;
use super::status::RoomState;
use super::wishes::Wishes;
use super::ws_room::WsRoom;
use crate::Instant;

const QUICK_RETRY: Duration = Duration::from_secs(1);
const SLOW_RETRY: Duration = Duration::from_secs(5);
const MAX_LOGINS: u32 = 3;

/// Which room a keeper is for, and how to get there.
#[derive(Debug)]
pub(super) enum Goal {
    Main(Route),
    Island {
        id: String,
        route: Route,
    },
    Scene(Route),
    /// The application connects and reconnects this one.
    Attached(RoomKind),
}

/// What a keeper cannot deal with by itself.
#[derive(Debug)]
pub(super) enum Escalation {
    Kicked(RoomError),
    /// The realm's login led to Archipelago, or offline.
    Rerouted(Route),
}

/// What a keeper reads of the session.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) wishes: &'a Wishes,
    pub(super) realm_name: &'a str,
}

#[derive(Debug)]
pub(super) struct Keeper {
    goal: Goal,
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

impl Keeper {
    pub(super) fn start(cx: &mut Context, view: View<'_>, goal: Goal) -> Self {
        let mut keeper = Self { goal, phase: Phase::Parked, failures: 0 };
        keeper.attempt(cx, view);
        keeper
    }

    pub(super) fn attach(kind: RoomKind, id: ConnectionId) -> Self {
        let phase = Phase::InRoom(Room::LiveKit(LiveKitRoom::attach(kind, id)));
        Self { goal: Goal::Attached(kind), phase, failures: 0 }
    }

    pub(super) fn handle(
        &mut self,
        cx: &mut Context,
        view: View<'_>,
        input: Input<'_>,
    ) -> Option<Escalation> {
        match &mut self.phase {
            Phase::Waiting(until) if cx.now >= *until => self.attempt(cx, view),
            Phase::LoggingIn { fetch, logins } => {
                let logins = *logins;
                match (fetch.handle(cx, input)?.and_then(|answer| route_in(&answer)), &self.goal) {
                    (Ok(route @ (Route::Archipelago(_) | Route::Offline)), Goal::Main(_)) => {
                        return Some(Escalation::Rerouted(route));
                    }
                    (Ok(route), _) => self.follow(cx, view, route, logins),
                    (Err(error), _) => self.fail(cx, error),
                }
            }
            Phase::InRoom(room) => match room.handle(cx, input, view.wishes.identity) {
                Ok(()) => self.note_progress(),
                Err(kick @ RoomError::Kicked(_)) => return Some(Escalation::Kicked(kick)),
                Err(error) => self.fail(cx, error),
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
        self.phase = match (route, view.wishes.identity) {
            (Route::SignedLogin(_), _) if logins >= MAX_LOGINS => {
                return self.fail(cx, AdapterError::TooDeep.into());
            }
            (Route::SignedLogin(url), _) => {
                let metadata = view.wishes.login_metadata(kind, view.realm_name, &url);
                Phase::LoggingIn {
                    fetch: Fetch::signed_post(cx, url, &metadata),
                    logins: logins + 1,
                }
            }
            (Route::LiveKit(..), _) if view.wishes.livekit_off => Phase::Parked,
            (Route::LiveKit(url, token), _) => {
                Phase::InRoom(Room::LiveKit(LiveKitRoom::join(cx, kind, &url, token)))
            }
            (Route::WsRoom(url), Some(me)) => {
                Phase::InRoom(Room::Ws(WsRoom::open(cx, kind, &url, me)))
            }
            (Route::Archipelago(_), _) => {
                return self.fail(cx, RoomError::Protocol("an adapter that is not a room"));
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

    fn fail(&mut self, cx: &mut Context, error: RoomError) {
        let was_connected = matches!(self.state(), RoomState::Connected | RoomState::Reconnecting);
        self.failures = self.failures.saturating_add((!was_connected).into());
        self.close(cx);
        let part = Part::Room(self.kind());
        self.phase = match self.pause_after(&error, was_connected) {
            Ok(pause) => Phase::Waiting(cx.retry(part, error, pause)),
            Err(state) => {
                cx.report(part, error, None);
                Phase::Over(state)
            }
        };
    }

    /// The pause before the next attempt, or the state to stay in if there is to be none.
    fn pause_after(&self, error: &RoomError, was_connected: bool) -> Result<Duration, RoomState> {
        use LeaveReason::{Removed, Unauthorized};
        match (error, &self.goal) {
            (RoomError::Banned | RoomError::Left(Removed) | RoomError::Http { status: 403, .. }, _)
            // A token given once and for all has no successor.
            | (RoomError::Left(Unauthorized), Goal::Main(Route::LiveKit(..))) => {
                Err(RoomState::Refused)
            }
            (_, Goal::Attached(_)) => Err(RoomState::Disconnected),
            (_, Goal::Main(Route::WsRoom(_))) => Ok(QUICK_RETRY),
            (_, Goal::Island { .. }) if was_connected => Ok(QUICK_RETRY),
            (_, Goal::Island { .. } | Goal::Main(_)) => Ok(SLOW_RETRY),
            (_, Goal::Scene(_)) => Ok(backoff(self.failures)),
        }
    }

    /// Takes a new way into the same room. A connection in use or under way is kept.
    pub(super) fn renew(&mut self, cx: &mut Context, view: View<'_>, fresh: Route) {
        if let Some(route) = self.route_mut() {
            *route = fresh;
        }
        self.failures = 0;
        if let Phase::Waiting(_) = self.phase {
            self.attempt(cx, view);
        }
    }

    /// Leaves or re-enters a LiveKit room as the switch now stands.
    pub(super) fn follow_switch(&mut self, cx: &mut Context, view: View<'_>) {
        match (&self.phase, view.wishes.livekit_off) {
            (Phase::InRoom(Room::LiveKit(_)), true) => self.park(cx),
            (Phase::Parked, false) => self.attempt(cx, view),
            _ => {}
        }
    }

    pub(super) fn park(&mut self, cx: &mut Context) {
        self.close(cx);
        self.phase = Phase::Parked;
    }

    pub(super) fn close(&self, cx: &mut Context) {
        match &self.phase {
            Phase::LoggingIn { fetch, .. } => fetch.close(cx),
            Phase::InRoom(room) => room.close(cx, self.kind()),
            _ => {}
        }
    }

    fn route_mut(&mut self) -> Option<&mut Route> {
        match &mut self.goal {
            Goal::Main(route) | Goal::Island { route, .. } | Goal::Scene(route) => Some(route),
            Goal::Attached(_) => None,
        }
    }

    fn kind(&self) -> RoomKind {
        match self.goal {
            Goal::Main(_) | Goal::Island { .. } => RoomKind::Realm,
            Goal::Scene(_) => RoomKind::Scene,
            Goal::Attached(kind) => kind,
        }
    }

    pub(super) fn island(&self) -> Option<&str> {
        if let Goal::Island { id, .. } = &self.goal { Some(id) } else { None }
    }

    pub(super) fn is_attached(&self) -> bool {
        matches!(self.goal, Goal::Attached(_))
    }

    pub(super) fn failures(&self) -> u32 {
        self.failures
    }

    pub(super) fn room(&self) -> Option<&Room> {
        if let Phase::InRoom(room) = &self.phase { Some(room) } else { None }
    }

    pub(super) fn state(&self) -> RoomState {
        match &self.phase {
            Phase::Waiting(_) => RoomState::Disconnected,
            Phase::LoggingIn { .. } => RoomState::Connecting,
            Phase::InRoom(room) => room.state(),
            Phase::Parked => RoomState::None,
            Phase::Over(state) => *state,
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match &self.phase {
            Phase::Waiting(until) => Some(*until),
            Phase::LoggingIn { fetch, .. } => Some(fetch.deadline()),
            Phase::InRoom(room) => room.deadline(),
            Phase::Parked | Phase::Over(_) => None,
        }
    }
}

fn route_in(answer: &Value) -> Result<Route, RoomError> {
    let refusal =
        || RoomError::Http { status: 200, message: explanation(answer), retry_after: None };
    let Adapter(route) = adapter_in(answer).ok_or_else(refusal)?.parse()?;
    Ok(route)
}
