//! What `pulse join TARGET` means.

use std::time::Duration;

use pulse_client::{Deeplink, Endpoint, Event, Part, Realm, RoomEvent, Settings, clock};

use crate::address;
use crate::failure::{Failure, Outcome};

/// How long a port is given to answer as a realm.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq)]
pub(super) enum Target {
    Link,
    Realm,
    /// A Pulse server, unless a realm answers there.
    Address(Endpoint),
}

impl Target {
    pub(super) fn of(text: &str) -> Outcome<Self> {
        if is_link(text) {
            Ok(Self::Link)
        } else if text.contains('/') || address::is_world(text) {
            Ok(Self::Realm)
        } else {
            address::pulse_server(text).map(Self::Address).map_err(|cause| {
                Failure::input(format!("expected a realm's URL, a Pulse server or a link: {cause}"))
            })
        }
    }
}

/// A link need have no parameters, so the URL of one of Decentraland's own realms parses as one.
fn is_link(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let host = lower.rsplit("://").next().and_then(|rest| rest.split('/').next());
    let subdomain = host.and_then(|host| host.split_once(".decentraland.")).map(|parts| parts.0);
    let is_service = subdomain.is_some_and(|name| !matches!(name, "www" | "play"));
    lower.contains('=') || lower.contains("%3d") || !is_service && text.parse::<Deeplink>().is_ok()
}

/// The URL of the realm that answers on the TCP port of this number, if one does. Pulse's usual
/// port is not asked.
pub(super) fn realm_at(address: &Endpoint) -> Outcome<Option<String>> {
    if address.port() == Endpoint::DEFAULT_PORT {
        return Ok(None);
    }
    let url = format!("http://{address}");
    // A client that is not signed in reads `/about` and connects to nothing else.
    let mut client = crate::client::builder(Settings::default()).build().map_err(Failure::job)?;
    client.join(clock::now(), Realm::from_url(&url).map_err(Failure::input)?.into());
    let deadline = clock::now() + PROBE_TIMEOUT;
    while client.poll() < deadline {
        if client.rooms().realm().is_some() {
            return Ok(Some(url));
        }
        let mut events = std::iter::from_fn(|| client.poll_event());
        if events.any(|it| matches!(it, Event::Room(RoomEvent::Failed { part: Part::About, .. }))) {
            break;
        }
        client.wait(deadline - clock::now())?;
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_realms_and_servers_are_told_apart() {
        let of = |text| Target::of(text).expect("it is a target");
        for link in [
            "decentraland://open?pulse-server=127.0.0.1:7777",
            "'decentraland://open'",
            "realm=http://127.0.0.1:8000",
            "https://decentraland.zone/play",
            "https://play.decentraland.org/?position=1,2",
            "decentraland%3A%2F%2Fopen%3Fpulse%3Dtrue",
        ] {
            assert_eq!(of(link), Target::Link, "{link}");
        }
        for realm in [
            "http://127.0.0.1:8000",
            "127.0.0.1:8000/about",
            "foo.dcl.eth",
            "https://worlds-content-server.decentraland.org/world/foo.dcl.eth",
        ] {
            assert_eq!(of(realm), Target::Realm, "{realm}");
        }
        for server in ["7777", "localhost", "[::1]:7777", "pulse-server.decentraland.org"] {
            assert!(matches!(of(server), Target::Address(at) if at.port() == 7777), "{server}");
        }
    }
}
