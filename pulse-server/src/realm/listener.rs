//! Accepts connections, and bounds what each may cost before it has become a WebSocket.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Further clients wait in the system's backlog. Each player holds three.
const MAX_CONNECTIONS: usize = 4096;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// Ends a connection whose client does not read its answer.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(20);

/// Serves until it is dropped.
pub(super) async fn serve(mut socket: TcpListener, router: Router) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    // The buffer's limit alone is not exact, as one read may overshoot it.
    http.max_buf_size(MAX_HEAD_BYTES).max_header_size(MAX_HEAD_BYTES);
    while let Ok(slot) = slots.clone().acquire_owned().await {
        // Unlike the socket's own `accept`, this waits out errors such as a lack of descriptors.
        let (stream, _) = Listener::accept(&mut socket).await;
        // Failing that, small frames are only later.
        stream.set_nodelay(true).ok();
        let stream = TokioIo::new(CountedStream { stream, _slot: slot });
        let exchange = http.serve_connection(stream, TowerToHyperService::new(router.clone()));
        // An upgrade ends the exchange, and the hub's limits take over.
        tokio::spawn(tokio::time::timeout(EXCHANGE_TIMEOUT, exchange.with_upgrades()));
    }
}

/// A connection that keeps its slot for as long as it is open, also as a WebSocket.
struct CountedStream {
    stream: TcpStream,
    _slot: OwnedSemaphorePermit,
}

impl AsyncRead for CountedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for CountedStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
