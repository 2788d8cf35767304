//! One HTTP request for a JSON answer, signed or not.

use std::time::Duration;

use serde_json::Value;

use crate::Instant;
use crate::identity::{SignedFetch, Ticket};
use crate::rooms::context::{Context, Input};
use crate::rooms::event::RoomError;
use crate::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use crate::rooms::url::Url;
use crate::text::{Secret, excerpt};

/// Covers the signature too, and so keeps a signed request inside the minute it is good for.
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(in crate::rooms) struct Fetch {
    stage: Stage,
    deadline: Instant,
}

#[derive(Debug)]
enum Stage {
    Signing { ticket: Ticket, request: SignedFetch, url: Url },
    Sent(ConnectionId),
}

impl Fetch {
    pub(in crate::rooms) fn get(cx: &mut Context, url: &Url) -> Self {
        let id = cx.open(RoomCommand::Http { method: "GET", url: url.expose(), headers: vec![] });
        Self { stage: Stage::Sent(id), deadline: cx.now + TIMEOUT }
    }

    pub(in crate::rooms) fn signed_post(cx: &mut Context, url: Url, metadata: &str) -> Self {
        let request = SignedFetch::new("POST", url.path(), metadata, cx.unix_time());
        let ticket = cx.request_signature(request.payload());
        Self { stage: Stage::Signing { ticket, request, url }, deadline: cx.now + TIMEOUT }
    }

    /// The outcome, once there is one. The fetch is then over and closed.
    pub(in crate::rooms) fn handle(
        &mut self,
        cx: &mut Context,
        input: Input<'_>,
    ) -> Option<Result<Value, RoomError>> {
        match (&self.stage, input) {
            (Stage::Signing { ticket, request, url }, Input::Signature(answered, chain))
                if *ticket == answered =>
            {
                let headers = match chain {
                    Ok(chain) => request.headers(chain).into_iter(),
                    Err(error) => return Some(Err(error.clone().into())),
                };
                let headers = headers.map(|(name, value)| (name, Secret::new(value))).collect();
                let command = RoomCommand::Http { method: "POST", url: url.expose(), headers };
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

fn read(status: u16, retry_after: Option<Duration>, body: &[u8]) -> Result<Value, RoomError> {
    let json = if body.len() > MAX_BODY_BYTES {
        Err(RoomError::Protocol("an answer of more than 1 MiB"))
    } else {
        serde_json::from_slice::<Value>(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body))
            .map_err(|_| RoomError::Protocol("an answer that is not JSON"))
    };
    if (200..300).contains(&status) {
        return json;
    }
    Err(RoomError::Http { status, message: explanation(&json.unwrap_or_default()), retry_after })
}

/// What a refusal says of itself.
pub(in crate::rooms) fn explanation(answer: &Value) -> String {
    excerpt(answer["message"].as_str().or(answer["error"].as_str()).unwrap_or("no reason given"))
}

/// The adapter string in a login's answer, or in the `comms` of an `/about`.
pub(in crate::rooms) fn adapter_in(object: &Value) -> Option<&str> {
    let mut given = ["adapter", "fixedAdapter"].into_iter().filter_map(|key| object[key].as_str());
    given.find(|text| !text.is_empty())
}
