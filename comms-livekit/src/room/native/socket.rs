//! The signalling WebSocket. Nothing here waits on it but a goodbye, so that a socket that stalls
//! holds up neither data nor audio.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, SinkExt};
use http::header::AUTHORIZATION;
use livekit_protocol::SignalRequest;
use livekit_protocol::signal_request::Message as Request;
use prost::Message as _;
use tokio_tungstenite::tungstenite::Message;

use crate::net::{Dialer, NetError, Target};
use crate::room::signalling::io::Dial;
use crate::socket::{self, Socket};

/// The first message lists every participant with their metadata.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_UNSENT_BYTES: usize = 8 << 20;
const GOODBYE_LIMIT: Duration = Duration::from_millis(500);

pub(super) enum SocketEvent {
    /// With the address that answered.
    Open(SocketAddr),
    Message(Bytes),
    Lost(NetError),
}

#[derive(Default)]
pub(super) enum SignalSocket {
    #[default]
    Closed,
    Opening(BoxFuture<'static, Result<(Socket, SocketAddr), NetError>>),
    Open(Box<Open>),
}

pub(super) struct Open {
    socket: Socket,
    unsent: VecDeque<Message>,
    unsent_bytes: usize,
    needs_flush: bool,
    /// Whether writing failed. Reading goes on, because the server may have said why it hung up.
    is_broken: bool,
}

impl SignalSocket {
    pub(super) fn connect(&mut self, dialer: Dialer, dial: Dial) {
        *self = Self::Opening(Box::pin(async move {
            let target = Target::parse(&dial.url)?;
            let resource = dial.resource(target.path(), target.query());
            let bearer = format!("Bearer {}", dial.token.expose());
            let header = Some((AUTHORIZATION, bearer.as_str()));
            socket::open(&dialer, &target, &resource, header, MAX_MESSAGE_BYTES).await
        }));
    }

    pub(super) fn send(&mut self, request: Request) {
        if let Self::Open(open) = self {
            let encoded = SignalRequest { message: Some(request) }.encode_to_vec();
            open.unsent_bytes += encoded.len();
            open.unsent.push_back(Message::binary(encoded));
        }
    }

    pub(super) async fn disconnect(&mut self, flush: bool) {
        if let (Self::Open(mut open), true) = (std::mem::take(self), flush) {
            let goodbye = async {
                _ = poll_fn(|context| open.poll_write(context)).await;
                socket::close(&mut open.socket).await;
            };
            _ = tokio::time::timeout(GOODBYE_LIMIT, goodbye).await;
        }
    }

    /// Writes what is queued until something happens. Cancelling it loses nothing.
    pub(super) async fn next(&mut self) -> SocketEvent {
        let outcome = match self {
            Self::Closed => std::future::pending().await,
            Self::Opening(opening) => opening.await.map(|(socket, server)| {
                let unsent = VecDeque::new();
                let open =
                    Open { socket, unsent, unsent_bytes: 0, needs_flush: false, is_broken: false };
                *self = Self::Open(Box::new(open));
                SocketEvent::Open(server)
            }),
            Self::Open(open) => poll_fn(|cx| open.poll_next(cx)).await.map(SocketEvent::Message),
        };
        outcome.unwrap_or_else(|error| {
            *self = Self::Closed;
            SocketEvent::Lost(error)
        })
    }
}

impl Open {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Bytes, NetError>> {
        if !self.is_broken {
            self.is_broken = matches!(self.poll_write(context), Poll::Ready(Err(_)));
        }
        if self.unsent_bytes > MAX_UNSENT_BYTES {
            return Poll::Ready(Err(NetError::Broken("the server reads nothing".into())));
        }
        let heard = ready!(std::pin::pin!(socket::receive(&mut self.socket)).poll_unpin(context));
        // To the machine, a ping or a text is an empty message.
        Poll::Ready(heard.map(Option::unwrap_or_default))
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<Result<(), NetError>> {
        while !self.unsent.is_empty() {
            ready!(self.socket.poll_ready_unpin(context))?;
            if let Some(message) = self.unsent.pop_front() {
                self.unsent_bytes -= message.len();
                self.needs_flush = true;
                self.socket.start_send_unpin(message)?;
            }
        }
        if self.needs_flush {
            ready!(self.socket.poll_flush_unpin(context))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }
}
