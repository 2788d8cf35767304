//! Where a Pulse server listens.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::str::FromStr;

use crate::text::Escaped;

/// A host and a UDP port. Parses from `host`, `host:port`, `[v6]` or `[v6]:port`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    host: String,
    port: u16,
}

impl Endpoint {
    /// The port used when the text names none.
    pub const DEFAULT_PORT: u16 = 7777;

    /// A host name in lower case, or an IP address without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The UDP port.
    pub fn port(&self) -> u16 {
        self.port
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
}

impl FromStr for Endpoint {
    type Err = ParseEndpointError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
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
        let port = port.map_or(Ok(Self::DEFAULT_PORT), |digits| {
            let port = digits.parse().ok().filter(|&port| port != 0);
            port.ok_or_else(|| ParseEndpointError::Port(digits.chars().take(32).collect()))
        })?;
        Ok(Self { host, port })
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self { host: address.ip().to_string(), port: address.port() }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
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
        ] {
            assert_eq!(text.parse::<Endpoint>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn errors_name_the_bad_part() {
        for port in ["", "0", "65536", "http"] {
            let error = format!("host:{port}").parse::<Endpoint>().unwrap_err();
            assert_eq!(error, ParseEndpointError::Port(port.into()));
        }
        for host in ["", ":7777", "::1", "[::1", "[::1]7777", "[name]:1", "udp://host:1", "a b"] {
            assert_eq!(host.parse::<Endpoint>(), Err(ParseEndpointError::Host(host.into())));
        }
    }
}
