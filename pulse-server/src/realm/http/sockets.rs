//! Carries frames between WebSockets and the hub.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use pulse_enet::clock;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};

use super::refusal;
use crate::BanList;
use crate::realm::hub::{Hub, SocketId, Transmit};
use crate::realm::protocol::SocketKind;

const MAX_FRAME_BYTES: usize = 64 * 1024;
const BUFFER_BYTES: usize = 16 * 1024;
/// Holds the welcome of the fullest room.
const MAX_UNWRITTEN_BYTES: usize = 512 * 1024;
/// A client that takes nothing for this long is gone.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// Closing on unread data resets the connection, which could cost the client our last frame.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(in crate::realm) struct Sockets {
    shared: Mutex<Shared>,
    deadline_moved: Notify,
    /// One for each further socket that may open.
    slots: Arc<Semaphore>,
}

#[derive(Debug)]
struct Shared {
    hub: Hub,
    writers: BTreeMap<SocketId, Arc<Notify>>,
}

impl Sockets {
    pub(in crate::realm) fn new(hub: Hub, capacity: usize) -> Self {
        let shared = Mutex::new(Shared { hub, writers: BTreeMap::new() });
        Self { shared, deadline_moved: Notify::new(), slots: Arc::new(Semaphore::new(capacity)) }
    }

    pub(in crate::realm) fn set_bans(&self, bans: BanList) {
        self.with(|shared| shared.hub.set_bans(bans));
    }

    /// Works on the hub, then wakes the tasks that this gave something to do.
    fn with<T>(&self, work: impl FnOnce(&mut Shared) -> T) -> T {
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let deadline = shared.hub.poll_timeout();
        let outcome = work(&mut shared);
        while let Some(id) = shared.hub.poll_ready() {
            if let Some(writer) = shared.writers.get(&id) {
                writer.notify_one();
            }
        }
        if shared.hub.poll_timeout() != deadline {
            self.deadline_moved.notify_one();
        }
        outcome
    }

    pub(in crate::realm) async fn keep_time(&self) {
        loop {
            let deadline = self.with(|Shared { hub, .. }| {
                hub.handle_timeout(clock::now(), clock::wall_clock());
                hub.poll_timeout()
            });
            match deadline {
                Some(at) => drop(timeout(at - clock::now(), self.deadline_moved.notified()).await),
                None => self.deadline_moved.notified().await,
            }
        }
    }

    pub(super) fn accept(
        self: &Arc<Self>,
        upgrade: WebSocketUpgrade,
        kind: SocketKind,
        host: String,
    ) -> Response {
        let mut nonce = [0; 16];
        if let Err(error) = getrandom::fill(&mut nonce) {
            return refusal(500, &format!("no randomness for a challenge: {error}"));
        }
        let Ok(slot) = self.slots.clone().try_acquire_owned() else {
            return refusal(503, "the realm is full");
        };
        let sockets = self.clone();
        upgrade
            .max_frame_size(MAX_FRAME_BYTES)
            .max_message_size(MAX_FRAME_BYTES)
            .read_buffer_size(BUFFER_BYTES)
            .write_buffer_size(BUFFER_BYTES)
            // Without this, the answers to a client that pings and never reads would pile up.
            .max_write_buffer_size(MAX_UNWRITTEN_BYTES)
            .on_upgrade(move |socket| async move {
                sockets.run(socket, kind, host, u128::from_le_bytes(nonce)).await;
                drop(slot);
            })
    }

    async fn run(&self, socket: WebSocket, kind: SocketKind, host: String, nonce: u128) {
        let has_frames = Arc::new(Notify::new());
        let id = self.with(|Shared { hub, writers }| {
            let id = hub.handle_open(clock::now(), kind, host, nonce);
            writers.insert(id, has_frames.clone());
            id
        });
        let (mut sink, stream) = socket.split();
        tokio::select! {
            () = self.read(id, stream) => {}
            _ = self.write(id, &mut sink, &has_frames) => {}
        }
        self.with(|Shared { hub, writers }| {
            writers.remove(&id);
            hub.handle_closed(id);
        });
        timeout(LINGER, sink.close()).await.ok();
    }

    async fn read(&self, id: SocketId, mut stream: SplitStream<WebSocket>) {
        while let Some(Ok(message)) = stream.next().await {
            let frame = match message {
                Message::Close(_) => return,
                Message::Ping(_) | Message::Pong(_) => continue,
                data => data.into_data(),
            };
            let pause = self.with(|shared| {
                shared.hub.handle_frame(clock::now(), clock::wall_clock(), id, frame)
            });
            if !pause.is_zero() {
                sleep(pause).await;
            }
        }
    }

    /// Ends when the hub closes the socket, or with `None` when a write fails.
    async fn write(
        &self,
        id: SocketId,
        sink: &mut SplitSink<WebSocket, Message>,
        has_frames: &Notify,
    ) -> Option<()> {
        loop {
            match self.with(|shared| shared.hub.poll_transmit(id)) {
                Some(Transmit::Frame(frame)) => {
                    within_timeout(sink.feed(Message::Binary(frame))).await?
                }
                Some(Transmit::Close(reason)) => {
                    let close = CloseFrame { code: close_code::POLICY, reason: reason.into() };
                    within_timeout(sink.send(Message::Close(Some(close)))).await?;
                    sleep(LINGER).await;
                    return Some(());
                }
                None => {
                    within_timeout(sink.flush()).await?;
                    has_frames.notified().await;
                }
            }
        }
    }
}

async fn within_timeout(write: impl Future<Output = Result<(), axum::Error>>) -> Option<()> {
    timeout(WRITE_TIMEOUT, write).await.ok()?.ok()
}
