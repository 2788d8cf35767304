//! The realm's routes. They move bytes; the directory and the hub decide.

mod cors;
mod sockets;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State, WebSocketUpgrade};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use bytes::Bytes;
use pulse_core::link::Endpoint;
use pulse_enet::clock;
use serde_json::{Value, json};

use super::directory::{ABOUT, ARCHIPELAGO, Directory, GATEKEEPER, ROOMS};
use super::protocol::SocketKind;
use super::services::MAX_BODY_BYTES;
use super::{StatusRoutes, reachable};
pub(super) use sockets::Sockets;

pub(super) const TEXT: &str = "text/plain; charset=utf-8";
const MAX_ROOM_NAME_BYTES: usize = 128;

/// A path that the embedding program adds: its content type, and what makes its body.
pub(super) type Route = (&'static str, Box<dyn Fn() -> Bytes + Send + Sync>);

struct Site {
    address: SocketAddr,
    directory: Arc<Directory>,
    sockets: Arc<Sockets>,
    routes: BTreeMap<String, Route>,
}

/// Whether an added route may have this path.
pub(super) fn is_free(path: &str) -> bool {
    path.starts_with('/')
        && !path.starts_with(ROOMS)
        && ![ABOUT, ARCHIPELAGO, GATEKEEPER].contains(&path)
}

pub(super) fn router(
    address: SocketAddr,
    directory: Arc<Directory>,
    sockets: Arc<Sockets>,
    routes: BTreeMap<String, Route>,
    status: Option<StatusRoutes>,
) -> Router {
    let prefix = directory.path_prefix().to_owned();
    let router = Router::new()
        .route(ABOUT, get(about))
        .route(GATEKEEPER, post(gatekeeper))
        .route(ARCHIPELAGO, get(archipelago))
        .route(&format!("{ROOMS}{{name}}"), get(room))
        .fallback(other)
        .with_state(Arc::new(Site { address, directory, sockets, routes }))
        .layer(axum::middleware::from_fn(cors::allow_any_origin))
        .merge(status.map(StatusRoutes::router).unwrap_or_default());
    if prefix.is_empty() {
        return router;
    }
    // Some proxies strip the public URL's path, and others pass it on.
    Router::new().nest_service(&prefix, router.clone()).fallback_service(router)
}

impl Site {
    /// The name by which the client reached us, or our own address if it gave no proper one.
    fn host(&self, headers: &HeaderMap) -> String {
        let given = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let given =
            given.filter(|host| host.parse().is_ok_and(|it: Endpoint| !it.is_webtransport()));
        given.map_or_else(|| reachable(self.address).to_string(), str::to_owned)
    }
}

async fn about(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    json_reply(200, &site.directory.about(&site.host(&headers)))
}

async fn gatekeeper(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    match site.directory.scene_adapter(&site.host(&headers), pairs(&headers), clock::unix_time()) {
        Ok(answer) => json_reply(200, &answer),
        Err((status, reason)) => refusal(status, &reason),
    }
}

async fn archipelago(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    site.sockets.accept(
        upgrade.protocols(["archipelago"]),
        SocketKind::Archipelago,
        site.host(&headers),
    )
}

async fn room(
    State(site): State<Arc<Site>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    if name.len() > MAX_ROOM_NAME_BYTES {
        return refusal(400, &format!("a room's name is at most {MAX_ROOM_NAME_BYTES} bytes"));
    }
    site.sockets.accept(upgrade.protocols(["rfc5"]), SocketKind::Room(name), site.host(&headers))
}

/// A text route comes before a service's route of the same path.
async fn other(
    State(site): State<Arc<Site>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    match site.routes.get(uri.path()) {
        Some((content_type, content)) if method == Method::GET || method == Method::HEAD => {
            return reply_with_bytes(200, content_type, content());
        }
        Some(_) => return refusal(405, "use GET"),
        None => {}
    }
    let Ok(body) = to_bytes(body, MAX_BODY_BYTES).await else {
        return refusal(413, &format!("a body is at most {MAX_BODY_BYTES} bytes"));
    };
    let target = (method.as_str(), uri.path());
    match site.directory.serve(target, pairs(&headers), &body, clock::unix_time()) {
        Ok(json) => reply(200, "application/json", json),
        Err((status, reason)) => refusal(status, &reason),
    }
}

/// The headers whose values are text.
fn pairs(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    headers.iter().filter_map(|(name, value)| {
        Some((name.as_str(), std::str::from_utf8(value.as_bytes()).ok()?))
    })
}

pub(super) fn refusal(status: u16, reason: &str) -> Response {
    json_reply(status, &json!({ "error": reason }))
}

fn json_reply(status: u16, body: &Value) -> Response {
    reply(status, "application/json", body.to_string())
}

/// The listener allows a connection only the time of one request, so none is kept alive.
pub(super) fn reply(status: u16, content_type: &'static str, body: String) -> Response {
    reply_with_bytes(status, content_type, body.into())
}

fn reply_with_bytes(status: u16, content_type: &'static str, body: Bytes) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, [(header::CONTENT_TYPE, content_type), (header::CONNECTION, "close")], body)
        .into_response()
}
