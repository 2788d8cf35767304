//! Bounds what a connection may cost before it has become a WebSocket.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::serve::Listener;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Sleep, sleep};

/// Further clients wait in the system's backlog. Each player holds three.
const MAX_CONNECTIONS: usize = 4096;
const MAX_REQUEST_BYTES: usize = 64 * 1024;
const REQUEST_PATIENCE: Duration = Duration::from_secs(10);
const UPGRADE: &[u8] = b"HTTP/1.1 101 ";

pub(super) struct BoundedListener {
    socket: TcpListener,
    slots: Arc<Semaphore>,
}

impl BoundedListener {
    pub(super) fn new(socket: TcpListener) -> Self {
        Self { socket, slots: Arc::new(Semaphore::new(MAX_CONNECTIONS)) }
    }
}

impl Listener for BoundedListener {
    type Io = BoundedStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (BoundedStream, SocketAddr) {
        let slot = self.slots.clone().acquire_owned().await.expect("the semaphore is never closed");
        let (stream, peer) = Listener::accept(&mut self.socket).await;
        // Failing that, small frames are only later.
        stream.set_nodelay(true).ok();
        let allowance =
            Allowance { bytes: MAX_REQUEST_BYTES, time: Box::pin(sleep(REQUEST_PATIENCE)) };
        (BoundedStream { stream, allowance: Some(allowance), _slot: slot }, peer)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

/// A connection for one HTTP request. Once we accept an upgrade, the hub's limits take over.
pub(super) struct BoundedStream {
    stream: TcpStream,
    allowance: Option<Allowance>,
    _slot: OwnedSemaphorePermit,
}

struct Allowance {
    bytes: usize,
    time: Pin<Box<Sleep>>,
}

impl BoundedStream {
    fn check_time(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        let is_up =
            self.allowance.as_mut().is_some_and(|left| left.time.as_mut().poll(cx).is_ready());
        if is_up { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }
}

impl AsyncRead for BoundedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.check_time(cx)?;
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        if let Some(left) = &mut self.allowance {
            let read = buffer.filled().len() - before;
            left.bytes = left.bytes.checked_sub(read).ok_or(io::ErrorKind::InvalidData)?;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for BoundedStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if bytes.starts_with(UPGRADE) {
            self.allowance = None;
        }
        self.check_time(cx)?;
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
