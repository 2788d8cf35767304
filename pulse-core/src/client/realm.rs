//! Which realm we are in, and what that means for Pulse, the rooms and the scenes.

use std::net::IpAddr;

use super::Destination;
use crate::link::Endpoint;
use crate::rooms::{Gatekeeper, Realm, RealmInfo};
use crate::scene::components;
use crate::settings::{DclEnv, Deployment, PulseRealm};

/// How the ids of a local preview's scenes begin.
const PREVIEW_SCENE_PREFIX: &str = "b64-";

/// Which of a realm's services a client finds by itself.
///
/// A Pulse server that is found turns Pulse on, unless the [settings](crate::settings) name
/// another or turn Pulse off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Discovery {
    /// Only the rooms. The Pulse server comes from the settings.
    #[default]
    Off,
    /// Also the Pulse server that its `/about` names. One on another host than the realm is sent
    /// our signed handshake only after [approval](crate::Event::ApprovalNeeded).
    Realm,
    /// Also Decentraland's Pulse server and gatekeeper, for a realm under `decentraland.org` or
    /// `decentraland.zone` that names none.
    Public,
}

#[derive(Debug, Default)]
enum State {
    /// No realm has been asked for yet.
    #[default]
    Unset,
    Left,
    /// Its `/about` is awaited.
    Resolving(Destination),
    /// A bare name has no info.
    Known(Destination, Option<Box<RealmInfo>>),
}

#[derive(Debug, Default)]
pub(super) struct CurrentRealm {
    discovery: Discovery,
    uses_webtransport: bool,
    state: State,
    /// The Pulse server on another host that the user has agreed to.
    approved: Option<Endpoint>,
    /// The scene of a preview, which outlasts a reload.
    preview_scene: Option<String>,
}

impl CurrentRealm {
    pub(super) fn new(discovery: Discovery, uses_webtransport: bool) -> Self {
        Self { discovery, uses_webtransport, ..Self::default() }
    }

    pub(super) fn destination(&self) -> Option<&Destination> {
        match &self.state {
            State::Resolving(destination) | State::Known(destination, _) => Some(destination),
            State::Unset | State::Left => None,
        }
    }

    /// Heads for another realm, or for none.
    pub(super) fn set(&mut self, destination: Option<Destination>) {
        self.preview_scene = None;
        self.state = match destination {
            None => State::Left,
            Some(destination) => match destination.rooms.as_ref().map(Realm::given_info) {
                Some(None) => State::Resolving(destination),
                info => {
                    let info = info.flatten().cloned().map(Box::new);
                    State::Known(destination, info)
                }
            },
        };
    }

    pub(super) fn handle_info(&mut self, info: &RealmInfo) {
        if let Some(destination) = self.destination() {
            self.state = State::Known(destination.clone(), Some(Box::new(info.clone())));
        }
    }

    /// Picks a preview's scene among the running ones, as everyone who previews it would.
    pub(super) fn handle_scenes<'a>(&mut self, ids: impl Iterator<Item = &'a str>) {
        if self.info().is_some_and(RealmInfo::is_preview)
            && let Some(id) = ids.min_by_key(|id| (!id.starts_with(PREVIEW_SCENE_PREFIX), *id))
        {
            self.preview_scene = Some(id.to_owned());
        }
    }

    pub(super) fn is_known(&self) -> bool {
        matches!(self.state, State::Known(..))
    }

    /// The name under which Pulse is to show us, given the settings' override.
    pub(super) fn pulse_realm(&self, name_override: Option<&str>) -> Option<PulseRealm> {
        match (&self.state, name_override) {
            (State::Left, _) => None,
            (State::Known(_, Some(info)), _) if info.is_offline() => None,
            (_, Some(name)) => name.parse().ok(),
            (State::Unset | State::Resolving(_), None) => None,
            // Every preview has the same name, so its scene tells one from another.
            (State::Known(_, Some(info)), None) if info.is_preview() => {
                self.preview_scene.as_deref().map(PulseRealm::local_preview)
            }
            (State::Known(_, Some(info)), None) => info.name().parse().ok(),
            (State::Known(destination, None), None) => destination.name.clone(),
        }
    }

    /// Whether it is too soon to say which Pulse server the realm leads to.
    pub(super) fn may_name_server(&self) -> bool {
        self.discovery != Discovery::Off && matches!(self.state, State::Left | State::Resolving(_))
    }

    /// The Pulse server that the realm leads to and that may be dialled.
    pub(super) fn pulse_server(&self) -> Option<Endpoint> {
        match self.named_server() {
            Some(named) => self.unapproved_server().is_none().then(|| named.clone()),
            None => self.deployment().map(DclEnv::pulse_endpoint).map(|public| {
                if self.uses_webtransport { public.to_webtransport() } else { public }
            }),
        }
    }

    /// The Pulse server that the realm names on another host, until the user agrees to it.
    pub(super) fn unapproved_server(&self) -> Option<&Endpoint> {
        self.named_server().filter(|&named| {
            self.approved.as_ref() != Some(named)
                && !self.host().is_some_and(|host| is_same_host(host, named.host()))
        })
    }

    pub(super) fn approve(&mut self, endpoint: &Endpoint) {
        if self.unapproved_server() == Some(endpoint) {
            self.approved = Some(endpoint.clone());
        }
    }

    pub(super) fn gatekeeper(&self) -> Option<Gatekeeper> {
        self.deployment()?.gatekeeper_url().parse().ok()
    }

    /// What scenes are told, given the connected realm room. `None` before the first realm.
    pub(super) fn for_scenes(&self, room: Option<&str>) -> Option<components::RealmInfo> {
        let mut told = components::RealmInfo::default();
        let State::Known(destination, info) = &self.state else {
            return (!matches!(self.state, State::Unset)).then_some(told);
        };
        let about = destination.rooms.as_ref().and_then(Realm::url).map(ToString::to_string);
        told.base_url =
            about.as_deref().and_then(|url| url.strip_suffix("/about")).unwrap_or("").to_owned();
        told.realm_name = destination.name.as_ref().map_or("", PulseRealm::as_str).to_owned();
        told.room = room.map(str::to_owned);
        if let Some(info) = info {
            told.realm_name = info.name().to_owned();
            told.network_id = info.network_id().unwrap_or_default();
            told.comms_adapter = info.adapter().to_string();
            told.is_preview = info.is_preview();
        }
        Some(told)
    }

    pub(super) fn info(&self) -> Option<&RealmInfo> {
        if let State::Known(_, info) = &self.state { info.as_deref() } else { None }
    }

    fn host(&self) -> Option<&str> {
        Some(self.destination()?.rooms.as_ref()?.url()?.host())
    }

    fn named_server(&self) -> Option<&Endpoint> {
        let info = self.info().filter(|_| self.discovery != Discovery::Off)?;
        if self.uses_webtransport { info.webtransport_endpoint() } else { info.pulse_endpoint() }
    }

    /// Which of Decentraland's deployments the realm belongs to, if its services may be used.
    fn deployment(&self) -> Option<DclEnv> {
        self.info().filter(|info| self.discovery == Discovery::Public && !info.is_offline())?;
        let host = self.host()?;
        let is_under = |domain| {
            host.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'))
        };
        [("decentraland.org", Deployment::Org), ("decentraland.zone", Deployment::Zone)]
            .into_iter()
            .find_map(|(domain, deployment)| is_under(domain).then(|| deployment.into()))
    }
}

fn is_same_host(a: &str, b: &str) -> bool {
    let is_loopback =
        |host: &str| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    a == b || is_loopback(a) && is_loopback(b)
}
