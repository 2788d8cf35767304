//! One HTTP request and its JSON answer, signed or not.

use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;

use crate::Instant;
use crate::identity::{SignedFetch, Ticket};
use crate::rooms::adapter::{Adapter, Route};
use crate::rooms::context::{Context, Input};
use crate::rooms::event::RoomError;
use crate::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use crate::rooms::refusal::Refusal;
use crate::rooms::url::Url;
use crate::text::{Secret, excerpt};

/// Covers the signature too, and so keeps a signed request inside the minute it is good for.
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BODY_BYTES: usize = 1 << 20;
const NOT_JSON: RoomError = RoomError::Protocol("an answer that is not JSON");

#[derive(Debug)]
pub(in crate::rooms) struct Fetch {
    stage: Stage,
    deadline: Instant,
}

#[derive(Debug)]
enum Stage {
    Signing { ticket: Ticket, method: &'static str, request: SignedFetch, url: Url },
    Sent(ConnectionId),
}

impl Fetch {
    pub(in crate::rooms) fn get(cx: &mut Context, url: &Url) -> Self {
        Self::send(cx, RoomCommand::Http { method: "GET", url: url.expose(), headers: vec![] })
    }

    pub(in crate::rooms) fn post(cx: &mut Context, url: &Url, body: &Value) -> Self {
        Self::send(cx, RoomCommand::PostJson { url: url.expose(), body: body.to_string() })
    }

    fn send(cx: &mut Context, command: RoomCommand) -> Self {
        Self { stage: Stage::Sent(cx.open(command)), deadline: cx.now + TIMEOUT }
    }

    pub(in crate::rooms) fn signed(
        cx: &mut Context,
        method: &'static str,
        url: Url,
        metadata: &str,
    ) -> Self {
        let request = SignedFetch::new(method, url.path(), metadata, cx.unix_time());
        let ticket = cx.request_signature(request.payload());
        Self { stage: Stage::Signing { ticket, method, request, url }, deadline: cx.now + TIMEOUT }
    }

    /// The outcome, once there is one. The fetch is then over and closed.
    pub(in crate::rooms) fn handle(
        &mut self,
        cx: &mut Context,
        input: Input<'_>,
    ) -> Option<Result<Value, RoomError>> {
        let parse = |body: Bytes| serde_json::from_slice(&body).map_err(|_| NOT_JSON);
        Some(self.handle_unparsed(cx, input)?.and_then(parse))
    }

    /// Like [`Self::handle`], and leaves the body of a success as it came.
    pub(in crate::rooms) fn handle_unparsed(
        &mut self,
        cx: &mut Context,
        input: Input<'_>,
    ) -> Option<Result<Bytes, RoomError>> {
        match (&self.stage, input) {
            (
                Stage::Signing { ticket, method, request, url },
                Input::Signature(answered, chain),
            ) if *ticket == answered => {
                let headers = match chain {
                    Ok(chain) => request.headers(chain).into_iter(),
                    Err(error) => return Some(Err(error.clone().into())),
                };
                let headers = headers.map(|(name, value)| (name, Secret::new(value))).collect();
                let command = RoomCommand::Http { method, url: url.expose(), headers };
                self.stage = Stage::Sent(cx.open(command));
                None
            }
            (Stage::Sent(id), Input::Io(about, input)) if *id == about => match input {
                RoomInput::Response { status, retry_after, body } => {
                    Some(read(*status, *retry_after, body))
                }
                other => RoomError::ending(other).map(Err),
            },
            (_, Input::Timeout) if cx.now >= self.deadline => {
                self.close(cx);
                Some(Err(RoomError::Timeout))
            }
            _ => None,
        }
    }

    pub(in crate::rooms) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(in crate::rooms) fn close(&self, cx: &mut Context) {
        if let Stage::Sent(id) = self.stage {
            cx.close(id);
        }
    }
}

fn read(status: u16, retry_after: Option<Duration>, body: &Bytes) -> Result<Bytes, RoomError> {
    let body = body.slice_ref(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body));
    let body = Some(body).filter(|body| body.len() <= MAX_BODY_BYTES);
    if (200..300).contains(&status) {
        return body.ok_or(RoomError::Protocol("an answer of more than 1 MiB"));
    }
    let json = body.and_then(|body| serde_json::from_slice(&body).ok()).unwrap_or_default();
    let (message, refusal) = (explanation(&json), Refusal::of_answer(status, &json));
    Err(RoomError::Http { status, message, retry_after, refusal })
}

/// Where the answer to a login leads.
pub(in crate::rooms) fn route_in(answer: &Value) -> Result<Route, RoomError> {
    let Some(adapter) = adapter_in(answer) else {
        let message = explanation(answer);
        return Err(RoomError::Http { status: 200, message, retry_after: None, refusal: None });
    };
    Ok(adapter.parse::<Adapter>()?.0)
}

/// What a refusal says of itself.
fn explanation(answer: &Value) -> String {
    excerpt(answer["message"].as_str().or(answer["error"].as_str()).unwrap_or("no reason given"))
}

/// The adapter string in a login's answer, or in the `comms` of an `/about`.
pub(in crate::rooms) fn adapter_in(object: &Value) -> Option<&str> {
    let mut given = ["adapter", "fixedAdapter"].into_iter().filter_map(|key| object[key].as_str());
    given.find(|text| !text.is_empty())
}
