//! A relay's `/health` and `/metrics`, beside a realm or on a port of their own.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use axum::routing::get;
use pulse_core::text::Secret;
use sha2::{Digest, Sha256};

use super::http::{TEXT, refusal, reply};
use super::listener::{HttpThread, Listener};
use super::{RealmError, reachable};
use crate::Monitor;

/// Health checks and scrapers are few, and each is answered at once.
const MAX_CONNECTIONS: usize = 32;
/// A thread of the relay that has not finished a turn for this long is stuck.
const STUCK: Duration = Duration::from_secs(5);

/// `/health` and `/metrics` for one [`Server`](crate::Server). [`bind`](Self::bind) serves them
/// alone, and [`RealmBuilder::status`](super::RealmBuilder::status) beside a realm.
///
/// ```
/// use pulse_core::text::Secret;
/// use pulse_server::realm::StatusRoutes;
/// use pulse_server::{Config, Server};
///
/// let relay = Server::bind("127.0.0.1:0".parse()?, Config::new())?;
/// let routes = StatusRoutes::new(relay.monitor()).metrics_token(Secret::new("open sesame"));
/// let status = routes.bind("127.0.0.1:0".parse()?)?;
/// println!("curl {}/health", status.url());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct StatusRoutes {
    monitor: Monitor,
    /// Digests are compared, so the time that it takes says nothing about the token.
    token_digest: Option<[u8; 32]>,
    more_metrics: Arc<dyn Fn() -> String + Send + Sync>,
}

impl StatusRoutes {
    /// Routes that anyone may read.
    pub fn new(monitor: Monitor) -> Self {
        Self { monitor, token_digest: None, more_metrics: Arc::new(String::new) }
    }

    /// `/metrics` then needs the header `Authorization: Bearer TOKEN`. `/health` stays open.
    pub fn metrics_token(self, token: Secret) -> Self {
        Self { token_digest: Some(Sha256::digest(token.expose()).into()), ..self }
    }

    /// Adds the program's own lines of Prometheus text to `/metrics`. `text` must not block.
    pub fn more_metrics(self, text: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { more_metrics: Arc::new(text), ..self }
    }

    /// Serves these two routes and nothing else on `address`. Port 0 takes a free one.
    pub fn bind(self, address: SocketAddr) -> Result<StatusServer, RealmError> {
        let router = self.router().fallback(async || refusal(404, "try /health or /metrics"));
        let listener = Listener::bind(address, MAX_CONNECTIONS)?;
        listener.start("pulse-status", router, std::future::pending()).map(StatusServer)
    }

    pub(super) fn router(self) -> Router {
        Router::new().route("/health", get(health)).route("/metrics", get(metrics)).with_state(self)
    }
}

impl fmt::Debug for StatusRoutes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_token = self.token_digest.is_some();
        f.debug_struct("StatusRoutes").field("has_token", &has_token).finish_non_exhaustive()
    }
}

async fn health(State(routes): State<StatusRoutes>) -> Response {
    let (status, text) = verdict(routes.monitor.is_healthy(), &routes.monitor.tick_ages());
    reply(status, TEXT, text.into())
}

fn verdict(is_serving: bool, tick_ages: &[Duration]) -> (u16, &'static str) {
    if !is_serving {
        (503, "the relay is stopping\n")
    } else if tick_ages.iter().any(|&age| age >= STUCK) {
        (503, "a thread of the relay is stuck\n")
    } else {
        (200, "ok\n")
    }
}

async fn metrics(State(routes): State<StatusRoutes>, headers: HeaderMap) -> Response {
    let given = bearer_token(&headers).map(|token| Sha256::digest(token).into());
    if routes.token_digest.is_none() || routes.token_digest == given {
        return reply(200, TEXT, routes.monitor.metrics() + &(routes.more_metrics)());
    }
    let mut response = refusal(401, "send the header Authorization: Bearer TOKEN");
    response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    response
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let value = headers.get(header::AUTHORIZATION)?.as_bytes();
    let (scheme, token) = value.split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}

/// [`StatusRoutes`] on a port and a thread of their own. Dropping it stops it.
#[derive(Debug)]
pub struct StatusServer(HttpThread);

impl StatusServer {
    /// The address it listens on, with the real port.
    pub fn local_addr(&self) -> SocketAddr {
        self.0.address
    }

    /// The URL by which a program on this machine reaches it.
    pub fn url(&self) -> String {
        format!("http://{}", reachable(self.0.address))
    }
}
