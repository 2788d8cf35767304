//! One session's task on the QUIC thread, and what passes between it and the relay's thread.

use std::future::pending;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use mio::Waker;
use pulse_core::link::DisconnectCode;
use pulse_core::link::framing::{DatagramReader, FrameReader, MAX_MESSAGE_BYTES};
use tokio::sync::{mpsc, oneshot};
use web_transport_quinn::{RecvStream, SendStream, Session};

use crate::ConnectionId;

/// Reports that wait for the relay. When there are this many, sessions stop reading.
const MAX_REPORTS: usize = 4096;
/// A browser discards what it has not read when the close arrives, such as why it was refused. So
/// the close follows the last message by a round trip and this long.
const LAST_WORDS: Duration = Duration::from_millis(50);
const MAX_LAST_WORDS: Duration = Duration::from_millis(400);

/// What a session tells the relay.
pub(super) enum Report {
    Opened(IpAddr, Box<Handle>),
    Message(Bytes),
    /// A frame that is too long, or a datagram that is too short.
    Corrupt,
    /// The last report.
    Ended,
}

/// The relay's end of a session.
pub(super) struct Handle {
    pub(super) session: Session,
    /// Frames for the stream. It is bounded through `unsent`.
    pub(super) frames: mpsc::UnboundedSender<Vec<u8>>,
    /// The bytes in `frames`.
    pub(super) unsent: Arc<AtomicUsize>,
    pub(super) close: oneshot::Sender<DisconnectCode>,
}

/// The sessions' end of the one queue that leads to the relay.
#[derive(Clone)]
pub(super) struct Reporter {
    reports: mpsc::Sender<(ConnectionId, Report)>,
    has_woken: Arc<AtomicBool>,
    waker: Arc<Waker>,
}

/// The relay's end of that queue.
pub(super) struct Reports {
    reports: mpsc::Receiver<(ConnectionId, Report)>,
    has_woken: Arc<AtomicBool>,
}

pub(super) fn queue(waker: Arc<Waker>) -> (Reporter, Reports) {
    let ((sender, reports), has_woken) = (mpsc::channel(MAX_REPORTS), Arc::<AtomicBool>::default());
    (
        Reporter { reports: sender, has_woken: has_woken.clone(), waker },
        Reports { reports, has_woken },
    )
}

impl Reporter {
    async fn report(&self, id: ConnectionId, report: Report) {
        // Both fail only when the relay has stopped.
        let _ = self.reports.send((id, report)).await;
        if !self.has_woken.swap(true, Ordering::SeqCst) {
            let _ = self.waker.wake();
        }
    }
}

impl Reports {
    pub(super) fn next(&mut self) -> Option<(ConnectionId, Report)> {
        self.has_woken.store(false, Ordering::SeqCst);
        self.reports.try_recv().ok()
    }
}

pub(super) async fn run(id: ConnectionId, ip: IpAddr, session: Session, reporter: Reporter) {
    let ((frames, queued), (close, closing)) = (mpsc::unbounded_channel(), oneshot::channel());
    let unsent = Arc::<AtomicUsize>::default();
    let handle = Handle { session: session.clone(), frames, unsent: unsent.clone(), close };
    reporter.report(id, Report::Opened(ip, Box::new(handle))).await;

    let stream = async {
        // Only the first stream counts, and the session outlives it.
        if let Ok((mut sending, mut receiving)) = session.accept_bi().await {
            tokio::join!(write(&mut sending, queued, &unsent), read(&mut receiving, id, &reporter));
            // Dropping a stream ends it, which a client would take for the end without a code.
            pending::<()>().await;
        }
        pending::<()>().await;
    };
    let close = async {
        let code = closing.await.unwrap_or(DisconnectCode::None);
        tokio::time::sleep(MAX_LAST_WORDS.min(session.rtt() + LAST_WORDS)).await;
        session.close(code.into(), b"");
        pending::<()>().await;
    };
    tokio::select! {
        () = stream => {}
        () = close => {}
        () = read_datagrams(&session, id, &reporter) => {}
        _ = session.closed() => {}
    }
    reporter.report(id, Report::Ended).await;
}

async fn write(
    stream: &mut SendStream,
    mut queued: mpsc::UnboundedReceiver<Vec<u8>>,
    unsent: &AtomicUsize,
) {
    while let Some(frames) = queued.recv().await {
        if stream.write_all(&frames).await.is_err() {
            // `unsent` now only grows, until the relay gives the client up.
            return;
        }
        unsent.fetch_sub(frames.len(), Ordering::Relaxed);
    }
}

async fn read(stream: &mut RecvStream, id: ConnectionId, reporter: &Reporter) {
    let (mut reader, mut messages) = (FrameReader::default(), Vec::new());
    while let Ok(Some(chunk)) = stream.read_chunk(MAX_MESSAGE_BYTES, true).await {
        let keep = |message: &[u8]| messages.push(Report::Message(Bytes::copy_from_slice(message)));
        let corrupt = reader.read(&chunk.bytes, keep).err().map(|_| Report::Corrupt);
        for report in messages.drain(..).chain(corrupt) {
            reporter.report(id, report).await;
        }
    }
}

async fn read_datagrams(session: &Session, id: ConnectionId, reporter: &Reporter) {
    let mut reader = DatagramReader::default();
    loop {
        let report = match session.read_datagram().await {
            Ok(datagram) => match reader.read(&datagram) {
                Ok(Some(message)) => Report::Message(Bytes::copy_from_slice(message)),
                Ok(None) => {
                    // Stale ones cost the client nothing, so they must not hold up the others.
                    tokio::task::coop::consume_budget().await;
                    continue;
                }
                Err(_) => Report::Corrupt,
            },
            Err(_) if session.close_reason().is_some() => return,
            // It names another session.
            Err(_) => Report::Corrupt,
        };
        reporter.report(id, report).await;
    }
}
