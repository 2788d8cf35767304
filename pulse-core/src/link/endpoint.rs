//! Where a Pulse server listens.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::str::FromStr;

use crate::text::Escaped;

const URL_SCHEME: &str = "https://";
const URL_PORT: u16 = 443;
const MAX_PATH_BYTES: usize = 1024;

/// A host and a UDP port. Parses from `host`, `host:port`, `[v6]` or `[v6]:port`, or from a
/// WebTransport URL such as `https://host:7743/`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    host: String,
    port: u16,
    /// A WebTransport URL's path and query.
    path: Option<Box<str>>,
}

impl Endpoint {
    /// The port used when the text names none.
    pub const DEFAULT_PORT: u16 = 7777;
    /// The port on which a server that has ENet on [`Self::DEFAULT_PORT`] has WebTransport.
    pub const DEFAULT_WEBTRANSPORT_PORT: u16 = 7743;

    /// A host name in lower case, or an IP address without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The UDP port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Whether it is a WebTransport URL, and so prints as one.
    pub fn is_webtransport(&self) -> bool {
        self.path.is_some()
    }

    /// What a browser dials for this endpoint. A URL stays as it is. Any other keeps its host and
    /// port, except that ENet's default port becomes WebTransport's.
    #[must_use]
    pub fn to_webtransport(&self) -> Self {
        let is_default = !self.is_webtransport() && self.port == Self::DEFAULT_PORT;
        Self {
            host: self.host.clone(),
            port: if is_default { Self::DEFAULT_WEBTRANSPORT_PORT } else { self.port },
            path: self.path.clone().or_else(|| Some("/".into())),
        }
    }
}

/// Why a text is not an [`Endpoint`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseEndpointError {
    /// The port is not a number from 1 to 65535.
    #[error("bad port \"{}\": expected a number from 1 to 65535", Escaped(.0))]
    Port(String),
    /// The host is empty or holds characters that no host name has.
    #[error("bad host \"{}\": expected host, host:port or [IPv6]:port", Escaped(.0))]
    Host(String),
    /// A URL's path is too long, or holds a space, a `#` or a character outside ASCII.
    #[error("bad path \"{}\": expected a URL such as https://host:7743/", Escaped(.0))]
    Path(String),
}

impl FromStr for Endpoint {
    type Err = ParseEndpointError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let url = text.split_at_checked(URL_SCHEME.len());
        let Some((_, rest)) = url.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(URL_SCHEME))
        else {
            return Self::from_authority(text, Self::DEFAULT_PORT);
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if path.len() > MAX_PATH_BYTES || !path.chars().all(|c| c.is_ascii_graphic() && c != '#') {
            return Err(ParseEndpointError::Path(path.chars().take(300).collect()));
        }
        let path = Some(format!("/{}", path.strip_prefix('/').unwrap_or(path)).into());
        Ok(Self { path, ..Self::from_authority(authority, URL_PORT)? })
    }
}

impl Endpoint {
    fn from_authority(text: &str, default_port: u16) -> Result<Self, ParseEndpointError> {
        let bad_host = || ParseEndpointError::Host(text.chars().take(300).collect());
        let (host, port) = match text.strip_prefix('[') {
            Some(bracketed) => {
                let (host, rest) = bracketed.split_once(']').ok_or_else(bad_host)?;
                let host = host.parse::<Ipv6Addr>().map_err(|_| bad_host())?;
                let port = rest.strip_prefix(':');
                if port.is_none() && !rest.is_empty() {
                    return Err(bad_host());
                }
                (host.to_string(), port)
            }
            None => {
                let (host, port) =
                    text.rsplit_once(':').map_or((text, None), |(h, p)| (h, Some(p)));
                let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
                if !(1..=253).contains(&host.len()) || !host.chars().all(allowed) {
                    return Err(bad_host());
                }
                (host.to_ascii_lowercase(), port)
            }
        };
        let port = port.map_or(Ok(default_port), |digits| {
            let port = digits.parse().ok().filter(|&port| port != 0);
            port.ok_or_else(|| ParseEndpointError::Port(digits.chars().take(32).collect()))
        })?;
        Ok(Self { host, port, path: None })
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self { host: address.ip().to_string(), port: address.port(), path: None }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, path) = self.path.as_deref().map_or(("", ""), |path| (URL_SCHEME, path));
        if self.host.contains(':') {
            write!(f, "{scheme}[{}]:{}{path}", self.host, self.port)
        } else {
            write!(f, "{scheme}{}:{}{path}", self.host, self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_parses() {
        for (text, shown) in [
            ("Relay.Example", "relay.example:7777"),
            (" 127.0.0.1:9 ", "127.0.0.1:9"),
            ("[::1]", "[::1]:7777"),
            ("[0:0::1]:65535", "[::1]:65535"),
            ("HTTPS://Relay.Example", "https://relay.example:443/"),
            ("https://[::1]:7743/Pulse?a=1", "https://[::1]:7743/Pulse?a=1"),
            ("https://host:9?a", "https://host:9/?a"),
        ] {
            assert_eq!(text.parse::<Endpoint>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_browser_dials_the_same_server_by_its_url() {
        for (text, url) in [
            ("host", "https://host:7743/"),
            ("[::1]:9", "https://[::1]:9/"),
            ("https://host:7777/a", "https://host:7777/a"),
        ] {
            assert_eq!(text.parse::<Endpoint>().unwrap().to_webtransport().to_string(), url);
        }
    }

    #[test]
    fn errors_name_the_bad_part() {
        for port in ["", "0", "65536", "http"] {
            let error = format!("host:{port}").parse::<Endpoint>().unwrap_err();
            assert_eq!(error, ParseEndpointError::Port(port.into()));
        }
        for path in ["/a b", "#pin", "/é"] {
            let error = format!("https://host{path}").parse::<Endpoint>().unwrap_err();
            assert_eq!(error, ParseEndpointError::Path(path.into()));
        }
        for host in ["", ":7777", "::1", "[::1", "[::1]7777", "[name]:1", "udp://host:1", "a b"] {
            assert_eq!(host.parse::<Endpoint>(), Err(ParseEndpointError::Host(host.into())));
        }
    }
}
