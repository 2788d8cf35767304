//! As much of a URL as the rooms need: its origin, for trust, and its path, for signatures.

use std::fmt;

/// Room for a token in the query.
const MAX_BYTES: usize = 8192;

/// An absolute URL of printable ASCII, without credentials. It prints without its query, where
/// tokens travel.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Url {
    /// Lower-case `scheme://host[:port]`, without a default port.
    origin: String,
    path: String,
    query: String,
}

impl Url {
    pub(super) fn http(text: &str) -> Option<Self> {
        Self::parse(text, [("http", 80), ("https", 443)])
    }

    /// A WebSocket URL. Text without a scheme means `wss`, and `http` stands for `ws`.
    pub(super) fn socket(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("wss", text));
        let scheme = scheme.to_ascii_lowercase().replace("http", "ws");
        Self::parse(&format!("{scheme}://{rest}"), [("ws", 80), ("wss", 443)])
    }

    fn parse(text: &str, schemes: [(&str, u16); 2]) -> Option<Self> {
        // Parsers disagree about backslashes, and so about which host such a URL names.
        if text.len() > MAX_BYTES || !text.bytes().all(|b| b.is_ascii_graphic() && b != b'\\') {
            return None;
        }
        let (scheme, rest) = text.split('#').next()?.split_once("://")?;
        let (scheme, usual_port) =
            schemes.into_iter().find(|(name, _)| scheme.eq_ignore_ascii_case(name))?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()?),
            _ => (authority, usual_port),
        };
        let is_name = host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b));
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_ipv6 = bracketed.is_some_and(|host| host.parse::<std::net::Ipv6Addr>().is_ok());
        if host.is_empty() || port == 0 || !(is_name || is_ipv6) {
            return None;
        }
        let port = if port == usual_port { String::new() } else { format!(":{port}") };
        let origin = format!("{scheme}://{}{port}", host.to_ascii_lowercase());
        Some(Self { origin, path: path.to_owned(), query: query.to_owned() })
    }

    pub(super) fn origin(&self) -> &str {
        &self.origin
    }

    /// The host in lower case, and an IPv6 address without its brackets.
    pub(crate) fn host(&self) -> &str {
        let authority = self.origin.split_once("://").map_or("", |(_, authority)| authority);
        let end = if authority.starts_with('[') { ']' } else { ':' };
        authority.split(end).next().unwrap_or_default().trim_start_matches('[')
    }

    /// The path as a server sees it: never empty.
    pub(super) fn path(&self) -> &str {
        if self.path.is_empty() { "/" } else { &self.path }
    }

    /// This URL with `segment` at the end of its path, unless it is there already.
    pub(super) fn ending_in(mut self, segment: &str) -> Self {
        let path = self.path.trim_end_matches('/');
        self.path = format!("{}{segment}", path.strip_suffix(segment).unwrap_or(path));
        self
    }

    /// This URL with `new` at the end of its path, in the place of `old` if that is there.
    pub(super) fn with_ending(&self, old: &str, new: &str) -> Self {
        let path = format!("{}{new}", self.path.strip_suffix(old).unwrap_or(&self.path));
        Self { path, ..self.clone() }
    }

    /// Removes a query parameter and returns its value.
    pub(super) fn take_parameter(&mut self, name: &str) -> Option<String> {
        let mut pairs: Vec<&str> = self.query.split('&').collect();
        let value_in = |pair: &str| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        let value = pairs.iter().find_map(|pair| value_in(pair))?;
        pairs.retain(|pair| value_in(pair).is_none());
        self.query = pairs.join("&");
        Some(value)
    }

    /// The whole URL, for a driver.
    pub(super) fn expose(&self) -> String {
        let mark = if self.query.is_empty() { "" } else { "?" };
        format!("{self}{mark}{}", self.query)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.path)
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Any text as one segment of a path.
pub(super) fn segment(text: &str) -> String {
    // Only a space becomes a plus sign, which a path would take literally.
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
