//! Binary WebSockets: Archipelago's, a ws-room's, and the opening of LiveKit's signalling.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, Stream, StreamExt};
use http::HeaderName;
use http::header::{SEC_WEBSOCKET_PROTOCOL, USER_AGENT};
use pulse_core::rooms::io::{RoomCommand, RoomInput};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::error::{CapacityError, ProtocolError};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::builder::Options;
use crate::media::SocketVoice;
use crate::net::{self, Dialer, Duplex, NetError, Target};
use crate::queues::TaskEnd;

const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Archipelago may say nothing for hours, so only pings can tell that a route has died.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const LAST_WORDS: Duration = Duration::from_millis(50);

pub(crate) type Socket = WebSocketStream<Box<dyn Duplex>>;

/// Returns the last input, or `None` if the application closed the socket.
pub(crate) async fn run(
    options: &Options,
    url: &str,
    subprotocol: &str,
    voice: SocketVoice,
    task_end: &mut TaskEnd,
) -> Option<RoomInput> {
    let target = match Target::parse(url) {
        Ok(target) => target,
        Err(error) => return Some(RoomInput::Failed(error.to_string())),
    };
    let resource = target.resource();
    let header = (!subprotocol.is_empty()).then_some((SEC_WEBSOCKET_PROTOCOL, subprotocol));
    let opening = open(&options.dialer, &target, &resource, header, MAX_MESSAGE_BYTES);
    let error = match task_end.reporter.unless_closed(net::within(options.timeout, opening)).await?
    {
        Ok((socket, _)) => relay(socket, voice, task_end).await.err()?,
        Err(error) => error,
    };
    Some(RoomInput::Failed(target.blame(error)))
}

/// Opens `resource` at the target's host, and says which address answered.
pub(crate) async fn open(
    dialer: &Dialer,
    target: &Target,
    resource: &str,
    header: Option<(HeaderName, &str)>,
    max_message_bytes: usize,
) -> Result<(Socket, SocketAddr), NetError> {
    let url = format!("ws://{}{resource}", target.authority());
    let mut request = url.into_client_request().map_err(|_| NetError::Request)?;
    for (name, value) in header.into_iter().chain([(USER_AGENT, net::USER_AGENT)]) {
        // Tungstenite quotes a value that is not ASCII in its error.
        let value = value.parse().ok().filter(|_| value.is_ascii());
        request.headers_mut().insert(name, value.ok_or(NetError::Request)?);
    }
    let config = WebSocketConfig::default()
        .read_buffer_size(8 << 10)
        .max_message_size(Some(max_message_bytes))
        .max_frame_size(Some(max_message_bytes));
    let (stream, peer) = dialer.dial(target).await?;
    let (socket, _) =
        tokio_tungstenite::client_async_with_config(request, stream, Some(config)).await?;
    Ok((socket, peer))
}

/// The next binary message, or `None` for any other sign of life.
pub(crate) async fn receive(
    socket: &mut (impl Stream<Item = Result<Message, Error>> + Unpin),
) -> Result<Option<Bytes>, NetError> {
    match socket.next().await.ok_or(NetError::Closed)?? {
        Message::Binary(bytes) => Ok(Some(bytes)),
        Message::Close(_) => Err(NetError::Closed),
        _ => Ok(None),
    }
}

/// Reads until the server hangs up. Hanging up first, with data unread, would reset the
/// connection and could discard what we sent last.
pub(crate) async fn close(socket: &mut Socket) {
    if socket.close(None).await.is_ok() {
        while receive(socket).await.is_ok() {}
    }
}

async fn relay(
    mut socket: Socket,
    voice: SocketVoice,
    task_end: &mut TaskEnd,
) -> Result<(), NetError> {
    let TaskEnd { commands, reporter } = task_end;
    reporter.report_when_room(RoomInput::Opened).await;
    // The two directions run side by side, so that a stall in one does not hold up the other.
    let (mut sink, mut stream) = (&mut socket).split();
    let (mut listener, mut speaker) = voice.split();
    let read = async {
        loop {
            let heard = tokio::time::timeout(SILENCE_LIMIT, receive(&mut stream)).await;
            if let Some(frame) = heard.map_err(|_| NetError::Silent(SILENCE_LIMIT))??
                && !listener.takes(&frame)
            {
                reporter.report_when_room(RoomInput::Frame(frame)).await;
            }
            // Frames that are already buffered would otherwise never let another task run.
            tokio::task::coop::consume_budget().await;
        }
    };
    let write = async {
        let mut pings = tokio::time::interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = pings.tick() => sink.send(Message::Ping(Bytes::new())).await?,
                frame = speaker.next() => sink.send(Message::Binary(frame)).await?,
                queued = commands.recv() => {
                    let Some(queued) = queued else { return Ok(()) };
                    let RoomCommand::SendFrame(frame) = queued.command else {
                        return Err(NetError::Misuse("a WebSocket takes only SendFrame and Close"));
                    };
                    sink.feed(Message::Binary(frame)).await?;
                    if commands.is_empty() {
                        sink.flush().await?;
                    }
                }
            }
        }
    };
    let outcome = tokio::select! {
        outcome = read => outcome,
        outcome = write => outcome,
    };
    drop((sink, stream));
    match outcome {
        Ok(()) => close(&mut socket).await,
        // A server that says why it hangs up may have done so just before our write failed.
        Err(NetError::Broken(_)) => {
            while let Ok(Ok(heard)) = tokio::time::timeout(LAST_WORDS, receive(&mut socket)).await {
                if let Some(frame) = heard {
                    reporter.report_when_room(RoomInput::Frame(frame)).await;
                }
            }
        }
        Err(_) => {}
    }
    outcome
}

impl From<Error> for NetError {
    fn from(error: Error) -> Self {
        match error {
            Error::Http(response) => Self::Refused(response.status().as_u16()),
            Error::Capacity(CapacityError::MessageTooLong { max_size, .. }) => {
                Self::TooLarge(max_size)
            }
            Error::ConnectionClosed
            | Error::AlreadyClosed
            | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => Self::Closed,
            Error::Io(error) => Self::Broken(error.to_string()),
            Error::Protocol(error) => Self::Broken(error.to_string()),
            _ => Self::Broken("the server does not speak WebSocket".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use pulse_core::rooms::io::ConnectionId;
    use tokio_tungstenite::tungstenite::protocol::Role;

    use super::*;
    use crate::inbox::{Inbox, Origin};

    #[tokio::test(start_paused = true)]
    async fn a_quiet_server_is_kept_for_as_long_as_it_answers_pings() {
        let (near, far) = tokio::io::duplex(4096);
        let client = Socket::from_raw_socket(Box::new(near), Role::Client, None).await;
        let mut server = Socket::from_raw_socket(Box::new(far), Role::Server, None).await;
        let origin = Origin { id: ConnectionId::new(1), serial: 0 };
        let (_driver_end, mut task_end) = crate::queues::pair(origin, &Arc::new(Inbox::new(None)));

        let voice = SocketVoice::new(&crate::media::Media::new(), 0, "");
        let start = Instant::now();
        let alive_for = Duration::from_secs(605);
        let answering = async { while receive(&mut server).await.is_ok() {} };
        let (outcome, _) = tokio::join!(
            relay(client, voice, &mut task_end),
            tokio::time::timeout(alive_for, answering)
        );

        assert!(matches!(outcome, Err(NetError::Silent(_))));
        assert_eq!(start.elapsed().as_secs(), 630);
    }
}
