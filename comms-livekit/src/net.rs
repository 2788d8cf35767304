//! URLs, TCP and TLS.
//!
//! A URL may hold a token in its path or query, and a server may echo one. So errors name a host
//! and a port, and never quote the rest of a URL or anything that a server wrote.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::Uri;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls;
use tokio_rustls::rustls::pki_types::ServerName;

use crate::tls;

/// How long one address of a host has before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 8;

pub(crate) const USER_AGENT: &str = concat!("comms-livekit/", env!("CARGO_PKG_VERSION"));

#[derive(Debug, thiserror::Error)]
pub(crate) enum NetError {
    #[error("the URL {0}")]
    Url(&'static str),
    #[error("the request has a method or header that HTTP does not allow")]
    Request,
    #[error("{0}")]
    Misuse(&'static str),
    #[error("cannot resolve the name: {0}")]
    Resolve(io::Error),
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("TLS failed: {0}")]
    Tls(io::Error),
    #[error("timed out after {0:?}")]
    Timeout(Duration),
    #[error("the server answered HTTP {0} instead of opening a WebSocket")]
    Refused(u16),
    #[error("the server sent a message of more than {0} bytes")]
    TooLarge(usize),
    #[error("the server closed the connection")]
    Closed,
    #[error("the server has been silent for {0:?}")]
    Silent(Duration),
    #[error("the connection broke: {0}")]
    Broken(String),
}

/// A checked URL. It displays as `host:port`.
#[derive(Clone)]
pub(crate) struct Target {
    secure: bool,
    port: u16,
    uri: Uri,
}

impl Target {
    pub(crate) fn parse(url: &str) -> Result<Self, NetError> {
        let uri: Uri = url.parse().map_err(|_| NetError::Url("is malformed"))?;
        let secure = match uri.scheme_str().map(str::to_ascii_lowercase).as_deref() {
            Some("https" | "wss") => true,
            Some("http" | "ws") => false,
            _ => return Err(NetError::Url("must start with http://, https://, ws:// or wss://")),
        };
        let host = uri.host().filter(|host| !host.is_empty());
        let (Some(authority), Some(host)) = (uri.authority(), host) else {
            return Err(NetError::Url("has no host"));
        };
        if authority.as_str().contains('@') {
            return Err(NetError::Url("must not hold a user name or password"));
        }
        let port = match uri.port_u16() {
            Some(port @ 1..) => port,
            None if authority.as_str() == host && secure => 443,
            None if authority.as_str() == host => 80,
            _ => return Err(NetError::Url("has a port outside 1 to 65535")),
        };
        Ok(Self { secure, port, uri })
    }

    pub(crate) fn authority(&self) -> &str {
        self.uri.authority().map_or("", |authority| authority.as_str())
    }

    pub(crate) fn path(&self) -> &str {
        self.uri.path()
    }

    pub(crate) fn query(&self) -> Option<&str> {
        self.uri.query()
    }

    /// The path and query, as a request line has them.
    pub(crate) fn resource(&self) -> String {
        match self.query() {
            Some(query) => format!("{}?{query}", self.path()),
            None => self.path().to_owned(),
        }
    }

    /// The text of a failure at this target.
    pub(crate) fn blame(&self, cause: impl fmt::Display) -> String {
        format!("{}:{}: {cause}", self.uri.host().unwrap_or_default(), self.port)
    }

    /// The host's addresses, in the order in which to try them.
    pub(crate) async fn resolve(&self) -> Result<Vec<SocketAddr>, NetError> {
        let found = tokio::net::lookup_host((self.host(), self.port)).await;
        Ok(alternate_families(found.map_err(NetError::Resolve)?.collect()))
    }

    fn host(&self) -> &str {
        self.uri.host().unwrap_or_default().trim_matches(['[', ']'])
    }
}

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

#[derive(Clone)]
pub(crate) struct Dialer(TlsConnector);

impl Dialer {
    pub(crate) fn new(extra_roots: Vec<Vec<u8>>) -> Result<Self, rustls::Error> {
        Ok(Self(Arc::new(tls::client_config(extra_roots)?).into()))
    }

    /// Connects, and says which address answered.
    pub(crate) async fn dial(
        &self,
        target: &Target,
    ) -> Result<(Box<dyn Duplex>, SocketAddr), NetError> {
        self.dial_among(target, target.resolve().await?).await
    }

    /// Connects to one of these addresses of the target, and says which answered.
    pub(crate) async fn dial_among(
        &self,
        target: &Target,
        addresses: Vec<SocketAddr>,
    ) -> Result<(Box<dyn Duplex>, SocketAddr), NetError> {
        let tcp = connect_any(addresses).await.map_err(NetError::Connect)?;
        let peer = tcp.set_nodelay(true).and(tcp.peer_addr()).map_err(NetError::Connect)?;
        if !target.secure {
            return Ok((Box::new(tcp), peer));
        }
        let name = ServerName::try_from(target.host().to_owned());
        let name = name.map_err(|_| NetError::Url("has a host that no certificate can name"))?;
        Ok((Box::new(self.0.connect(name, tcp).await.map_err(NetError::Tls)?), peer))
    }
}

/// Keeps the resolver's preference, but lets the other family go second: one may be a dead end.
fn alternate_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let prefers_v6 = addresses.first().is_some_and(SocketAddr::is_ipv6);
    let (mut ordered, others): (Vec<_>, Vec<_>) =
        addresses.into_iter().partition(|address| address.is_ipv6() == prefers_v6);
    for (index, other) in others.into_iter().enumerate() {
        ordered.insert((2 * index + 1).min(ordered.len()), other);
    }
    ordered.truncate(MAX_ADDRESSES);
    ordered
}

async fn connect_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut untried = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut failure = io::Error::other("the name has no address");
    loop {
        attempts.extend(untried.next().map(TcpStream::connect));
        match tokio::time::timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            Ok(Some(Err(error))) => failure = error,
            Ok(None) => return Err(failure),
            Err(_) => {}
        }
    }
}

pub(crate) async fn within<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, NetError>>,
) -> Result<T, NetError> {
    tokio::time::timeout(timeout, work).await.unwrap_or(Err(NetError::Timeout(timeout)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_give_host_port_and_resource() {
        for (url, blamed, secure, resource) in [
            ("https://realm.example", "realm.example:443: ", true, "/"),
            ("WSS://realm.example:8443/ws?x=1#part", "realm.example:8443: ", true, "/ws?x=1"),
            ("ws://[::1]?x=1", "[::1]:80: ", false, "/?x=1"),
        ] {
            let target = Target::parse(url).unwrap();
            assert_eq!((target.blame("").as_str(), target.secure), (blamed, secure));
            assert_eq!(target.resource(), resource);
        }
    }

    #[test]
    fn bad_urls_name_their_fault() {
        for (url, fault) in [
            ("", "malformed"),
            ("http://realm.example/a b", "malformed"),
            ("realm.example", "must start with"),
            ("ftp://realm.example", "must start with"),
            ("http://:80/", "no host"),
            ("http://me:hunter2@realm.example", "user name"),
            ("http://realm.example:65536", "port"),
            ("http://realm.example:0", "port"),
        ] {
            let error = Target::parse(url).err().unwrap().to_string();
            assert!(error.contains(fault), "{url}: {error}");
        }
    }

    #[test]
    fn the_other_family_is_tried_second() {
        let parse = |list: [&str; 4]| list.map(|text| text.parse().unwrap()).to_vec();
        assert_eq!(
            alternate_families(parse(["[::1]:1", "[::1]:2", "[::1]:3", "127.0.0.1:4"])),
            parse(["[::1]:1", "127.0.0.1:4", "[::1]:2", "[::1]:3"])
        );
    }
}
