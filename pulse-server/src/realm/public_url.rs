//! The URL by which clients reach a realm that is behind a proxy.

use pulse_core::link::Endpoint;

use super::http::is_free;

#[derive(Debug)]
pub(super) struct PublicUrl {
    is_secure: bool,
    /// `host[:port]`.
    pub(super) authority: String,
    /// Empty, or it starts with `/` and does not end in one.
    pub(super) path: String,
}

impl PublicUrl {
    /// An error says what the URL must be like. It does not repeat a URL that may hold a password.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let is_secure = scheme.eq_ignore_ascii_case("https");
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let path = path.trim_end_matches('/');
        let is_plain = |segment: &str| {
            !segment.trim_matches('.').is_empty()
                && segment.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._~%".contains(&b))
        };
        let first_segment = path.split('/').nth(1).unwrap_or_default();
        if !is_secure && !scheme.eq_ignore_ascii_case("http") {
            Err("must start with http:// or https://")
        } else if authority.parse::<Endpoint>().is_err() || authority.trim() != authority {
            Err("must have a host, with or without a port, and no user name or query")
        } else if !path.split('/').skip(1).all(is_plain) {
            Err("must have a path of letters, digits and -._~%, and no query")
        } else if !is_free(&format!("/{first_segment}")) || !is_free(&format!("/{first_segment}/"))
        {
            Err("must not have a path that starts with one of the realm's own")
        } else {
            Ok(Self { is_secure, authority: authority.to_ascii_lowercase(), path: path.to_owned() })
        }
    }

    /// The URL of `path` below this one. `scheme` is `http` or `ws`, and gains an `s` with TLS.
    pub(super) fn join(&self, scheme: &str, path: &str) -> String {
        let tls = if self.is_secure { "s" } else { "" };
        format!("{scheme}{tls}://{}{}{path}", self.authority, self.path)
    }
}
