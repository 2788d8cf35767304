//! Accepts connections, and bounds what each may cost before it has become a WebSocket.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{io, thread};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::JoinHandle;

use super::RealmError;

/// Files that the rest of the process may need.
const RESERVED_FILES: usize = 64;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// Ends a connection whose client does not read its answer.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(20);

/// A bound port that is not served yet.
pub(super) struct Listener {
    socket: std::net::TcpListener,
    pub(super) address: SocketAddr,
    capacity: usize,
}

impl Listener {
    /// It will hold `wanted` connections, or as many as the open-file limit leaves room for.
    pub(super) fn bind(address: SocketAddr, wanted: usize) -> Result<Self, RealmError> {
        let socket = std::net::TcpListener::bind(address)
            .map_err(|cause| RealmError::Bind { address, cause })?;
        socket.set_nonblocking(true).map_err(RealmError::Start)?;
        let address = socket.local_addr().map_err(RealmError::Start)?;
        let limit = open_file_limit();
        let capacity = limit.saturating_sub(RESERVED_FILES).max(limit / 4).min(wanted);
        if capacity < wanted {
            tracing::warn!(
                "the open-file limit of {limit} leaves room for {capacity} connections to \
                 {address}, not {wanted}; raise it with ulimit -n"
            );
        }
        Ok(Self { socket, address, capacity })
    }

    /// WebSockets leave some room, so that a full realm still answers requests.
    pub(super) fn max_websockets(&self) -> usize {
        self.capacity - self.capacity.div_ceil(64)
    }

    /// Serves `router` on a new thread, on which `background` runs too.
    pub(super) fn start(
        self,
        name: &str,
        router: Router,
        background: impl Future<Output = ()> + Send + 'static,
    ) -> Result<HttpThread, RealmError> {
        let Self { socket, address, capacity } = self;
        let (stop, stopped) = oneshot::channel::<()>();
        let (report, started) = std::sync::mpsc::channel();
        // The runtime lives and dies on this thread: an async caller could not drop it.
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            let run = || {
                tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(
                    async {
                        let socket = TcpListener::from_std(socket)?;
                        report.send(Ok(())).ok();
                        tokio::select! {
                            () = serve(socket, capacity, router) => {}
                            () = background => {}
                            _ = stopped => {}
                        }
                        Ok(())
                    },
                )
            };
            report.send(run()).ok();
        });
        let thread = thread.map_err(RealmError::Start)?;
        let outcome = started.recv().unwrap_or_else(|gone| Err(io::Error::other(gone)));
        outcome.map_err(RealmError::Start)?;
        Ok(HttpThread { address, running: Some((stop, thread)) })
    }
}

/// A port that is being served. Dropping it closes every connection and frees the port.
#[derive(Debug)]
pub(super) struct HttpThread {
    pub(super) address: SocketAddr,
    running: Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>,
}

impl Drop for HttpThread {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            if thread.join().is_err() {
                tracing::error!("the thread that served {} panicked", self.address);
            }
        }
    }
}

#[cfg(unix)]
fn open_file_limit() -> usize {
    let limit = rlimit::Resource::NOFILE.get_soft().ok();
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

/// Sockets count against no such limit here.
#[cfg(not(unix))]
fn open_file_limit() -> usize {
    usize::MAX
}

/// Serves until it is dropped. When it is full, a newcomer takes the place of the connection that
/// has taken longest over its request, so idle connections cannot keep a health check out.
async fn serve(mut socket: TcpListener, capacity: usize, router: Router) {
    let slots = Arc::new(Semaphore::new(capacity));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    // The buffer's limit alone is not exact, as one read may overshoot it.
    http.max_buf_size(MAX_HEAD_BYTES).max_header_size(MAX_HEAD_BYTES);
    let mut exchanges = VecDeque::<JoinHandle<_>>::new();
    let mut has_warned = false;
    loop {
        // Unlike the socket's own `accept`, this waits out errors such as a lack of descriptors.
        let (stream, _) = axum::serve::Listener::accept(&mut socket).await;
        exchanges.retain(|exchange| !exchange.is_finished());
        if slots.available_permits() == 0
            && let Some(oldest) = exchanges.pop_front()
        {
            oldest.abort();
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("at the limit of {capacity} HTTP connections; idle ones are closed");
            }
        }
        let Ok(slot) = slots.clone().acquire_owned().await else { return };
        // Failing that, small frames are only later.
        stream.set_nodelay(true).ok();
        let stream = TokioIo::new(CountedStream { stream, _slot: slot });
        let exchange = http.serve_connection(stream, TowerToHyperService::new(router.clone()));
        // An upgrade ends the exchange, and the hub's limits take over.
        let exchange = tokio::time::timeout(EXCHANGE_TIMEOUT, exchange.with_upgrades());
        exchanges.push_back(tokio::spawn(exchange));
        // A request that has arrived is answered before a flood behind it can push it out.
        tokio::task::yield_now().await;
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
