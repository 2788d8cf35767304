//! Addresses and realms as people type them. Every flag that takes one reads it here.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use pulse_client::{Destination, Endpoint, Escaped, Gatekeeper, ProfileService};

use crate::failure::{Failure, Outcome};
use crate::output::note;

const WORLDS_URL: &str = "https://worlds-content-server.decentraland.org/world";

/// Puts this machine's address before a port that stands alone, as in `8000` and `:8000`.
pub(crate) fn with_host(text: &str) -> String {
    let text = text.trim();
    let port = text.strip_prefix(':').unwrap_or(text);
    if is_number(port) { format!("127.0.0.1:{port}") } else { text.to_owned() }
}

/// Parses an address whose name is resolved only when it is used.
pub(crate) fn unresolved(text: &str) -> Result<String, Infallible> {
    Ok(with_host(text))
}

/// Parses an address to listen on. Of a name's addresses, IPv4 is preferred.
pub(crate) fn listen(text: &str) -> Result<SocketAddr, String> {
    let bad = |cause: &dyn std::fmt::Display| {
        format!("{cause}; expected a port or HOST:PORT, such as 8000, localhost:8000 or [::]:8000")
    };
    let found = with_host(text).to_socket_addrs().map_err(|error| bad(&error))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| bad(&"the name has no address"))
}

/// Parses a Pulse server.
pub(crate) fn pulse_server(text: &str) -> Result<Endpoint, String> {
    if text.contains("://") {
        return Err("a Pulse server is HOST:PORT; a realm's URL goes with --realm".into());
    }
    with_host(text).parse::<Endpoint>().map_err(|error| error.to_string())
}

/// Parses a gatekeeper's URL, whose scheme may be left out.
pub(crate) fn gatekeeper(text: &str) -> Result<Gatekeeper, String> {
    with_scheme(text).parse::<Gatekeeper>().map_err(|error| error.to_string())
}

/// Parses a profile service's URL, whose scheme may be left out.
pub(crate) fn profile_service(text: &str) -> Result<ProfileService, String> {
    with_scheme(text).parse::<ProfileService>().map_err(|error| error.to_string())
}

/// Reads a realm: a URL, whose scheme may be left out, or a bare name for Pulse alone. Text that
/// could be either is a name if there is a Pulse server to use it on, and a note says so.
pub(crate) fn realm(text: &str, has_pulse_server: bool) -> Outcome<Destination> {
    let (realm, remark) = read_realm(text.trim(), has_pulse_server).map_err(Failure::Input)?;
    remark.inspect(|remark| note(format_args!("note: {remark}")));
    realm.parse().map_err(|error| Failure::input(format!("bad realm: {error}")))
}

/// Whether the text names one of Decentraland's worlds, as `foo.dcl.eth` does.
pub(crate) fn is_world(text: &str) -> bool {
    !text.contains(['/', ':']) && text.trim().to_ascii_lowercase().ends_with(".eth")
}

/// A whole URL or a bare name, and a remark for the user.
fn read_realm(text: &str, has_pulse_server: bool) -> Result<(String, Option<String>), String> {
    let as_name = |hint: String| {
        let remark = format!("\"{}\" is taken for a bare name on Pulse; {hint}", Escaped(text));
        Ok((text.to_owned(), Some(remark)))
    };
    if is_world(text) {
        let name = text.to_ascii_lowercase();
        let hint = format!("to join that world, pass --realm {WORLDS_URL}/{}", Escaped(&name));
        if has_pulse_server {
            return as_name(hint);
        }
        return Err(format!("\"{}\" is a world on Decentraland's servers; {hint}", Escaped(text)));
    }
    let url = with_scheme(text);
    let (host, port) = host_and_port(text);
    let is_host = host.contains('.') || host.starts_with('[') || is_this_machine(host);
    let has_more = port.is_some() || text.contains('/');
    if text.contains("://") || is_host && has_more || host.is_empty() && port.is_some() {
        Ok((url, None))
    } else if !(is_host || port.is_some() || is_number(text)) || url.parse::<Destination>().is_err()
    {
        Ok((text.to_owned(), None))
    } else if has_pulse_server {
        as_name(format!("for the realm at that address, pass --realm {url}"))
    } else {
        Ok((url, None))
    }
}

/// Completes a URL: `https` for a domain without a port or with port 443, and `http` otherwise.
fn with_scheme(text: &str) -> String {
    if text.contains("://") {
        return text.to_owned();
    }
    let text = with_host(text);
    let (host, port) = host_and_port(&text);
    let is_ip = host.starts_with('[') || host.parse::<Ipv4Addr>().is_ok();
    let is_secure = port.map_or(!is_ip && !is_this_machine(host), |port| port == "443");
    format!("{}://{text}", if is_secure { "https" } else { "http" })
}

fn host_and_port(text: &str) -> (&str, Option<&str>) {
    let authority = text.split('/').next().unwrap_or_default();
    match authority.rsplit_once(':') {
        Some((host, port)) if is_number(port) => (host, Some(port)),
        _ => (authority, None),
    }
}

fn is_this_machine(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_alone_is_on_this_machine() {
        for (text, shown) in [
            ("8000", "127.0.0.1:8000"),
            (" :8000", "127.0.0.1:8000"),
            ("[::1]:7777", "[::1]:7777"),
            ("0.0.0.0:1", "0.0.0.0:1"),
        ] {
            assert_eq!(listen(text).map(|address| address.to_string()), Ok(shown.into()));
            assert_eq!(pulse_server(text).map(|server| server.to_string()), Ok(shown.into()));
        }
        assert_eq!(listen("localhost:7777"), listen("7777"));
        assert_eq!(gatekeeper(":8000"), gatekeeper("http://127.0.0.1:8000"));
        for bad in ["", "70000", "127.0.0.1", "localhost:http"] {
            assert!(listen(bad).is_err_and(|cause| cause.contains("such as 8000")), "{bad}");
        }
    }

    #[test]
    fn a_realm_is_a_url_a_name_or_whichever_can_be_used() {
        let read = |text, has_server| read_realm(text, has_server).expect("it is a realm");
        for (text, realm) in [
            ("127.0.0.1:8000", "http://127.0.0.1:8000"),
            (":8000", "http://127.0.0.1:8000"),
            ("LocalHost:8000/about", "http://LocalHost:8000/about"),
            ("[::1]:8000", "http://[::1]:8000"),
            ("realm.example:443", "https://realm.example:443"),
            ("realm.example/world/a.dcl.eth", "https://realm.example/world/a.dcl.eth"),
            ("https://realm.example", "https://realm.example"),
            ("main", "main"),
            ("lsd:b64-L2hvbWU/x", "lsd:b64-L2hvbWU/x"),
            ("St. Ives", "St. Ives"),
        ] {
            assert_eq!([read(text, false), read(text, true)], [0, 1].map(|_| (realm.into(), None)));
        }
        for (text, url) in [
            ("8000", "http://127.0.0.1:8000"),
            ("lobby:2", "http://lobby:2"),
            ("realm.example", "https://realm.example"),
        ] {
            assert_eq!(read(text, false), (url.into(), None));
            let (name, remark) = read(text, true);
            assert!(name == text && remark.is_some_and(|remark| remark.ends_with(url)), "{text}");
        }
    }
}
