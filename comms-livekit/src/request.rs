//! One HTTP request. Redirects are not followed: a signature is good for one path only, and the
//! user named one host.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, RETRY_AFTER, USER_AGENT};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_util::rt::TokioIo;
use pulse_core::rooms::io::RoomInput;
use pulse_core::text::Secret;

use crate::builder::Options;
use crate::net::{self, NetError, Target};

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_HEAD_BYTES: usize = 64 << 10;

/// `json` is the body, or empty for none.
pub(crate) async fn run(
    options: &Options,
    method: &str,
    url: &str,
    headers: &[(String, Secret)],
    json: String,
) -> RoomInput {
    let target = match Target::parse(url) {
        Ok(target) => target,
        Err(error) => return RoomInput::Failed(error.to_string()),
    };
    let outcome =
        net::within(options.timeout, fetch(options, method, &target, headers, json)).await;
    outcome.unwrap_or_else(|error| RoomInput::Failed(target.blame(error)))
}

async fn fetch(
    options: &Options,
    method: &str,
    target: &Target,
    headers: &[(String, Secret)],
    json: String,
) -> Result<RoomInput, NetError> {
    let mut request = http::Request::builder()
        .method(method)
        .uri(target.resource())
        .header(HOST, target.authority())
        .header(USER_AGENT, net::USER_AGENT)
        .header(CONNECTION, "close");
    if method != "GET" {
        // Load balancers answer 411 to a POST that states no length.
        request = request.header(CONTENT_LENGTH, json.len());
    }
    if !json.is_empty() {
        request = request.header(CONTENT_TYPE, "application/json");
    }
    for (name, value) in headers {
        request = request.header(name, value.expose());
    }
    let request = request.body(Full::new(Bytes::from(json))).map_err(|_| NetError::Request)?;

    let (stream, _) = options.dialer.dial(target).await?;
    let mut http1 = hyper::client::conn::http1::Builder::new();
    let handshake = http1.max_buf_size(MAX_HEAD_BYTES).handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(broken)?;
    let exchange = async {
        let (head, body) = sender.send_request(request).await.map_err(broken)?.into_parts();
        let body = match Limited::new(body, MAX_BODY_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(e) if e.is::<LengthLimitError>() => return Err(NetError::TooLarge(MAX_BODY_BYTES)),
            Err(error) => return Err(broken(error)),
        };
        let seconds = head.headers.get(RETRY_AFTER).and_then(|v| v.to_str().ok()?.parse().ok());
        let retry_after = seconds.map(Duration::from_secs);
        Ok(RoomInput::Response { status: head.status.as_u16(), retry_after, body })
    };
    tokio::select! {
        biased;
        outcome = exchange => outcome,
        Err(error) = connection => Err(broken(error)),
    }
}

fn broken(error: impl ToString) -> NetError {
    NetError::Broken(error.to_string())
}
