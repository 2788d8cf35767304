//! Moves a member's messages to and from NATS. It never waits for NATS, so that leases run out on
//! time however the connection fails.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, ServerAddr, Subscriber};
use futures_util::stream::{AbortHandle, Abortable, SelectAll, abortable};
use futures_util::{FutureExt, StreamExt};
use pulse_core::Instant;
use pulse_core::text::Escaped;
use pulse_enet::clock;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::NatsMonitor;
use super::config::Dial;
use crate::cluster::{BusCommand, Member};

const RETRY: Duration = Duration::from_millis(500);
/// After three of these without a word from NATS, the connection counts as lost.
const PING_INTERVAL: Duration = Duration::from_secs(1);
/// Commands that wait to be written.
const MAX_OUTGOING: usize = 16_384;
/// Messages that wait to be read, on one subject. The longest ban list fits.
const MAX_INCOMING: usize = 4096;
/// How long the last departures may take to be written.
const FAREWELL: Duration = Duration::from_millis(500);

pub(super) async fn run(
    member: Member,
    Dial { servers, options, prefix }: Dial,
    monitor: NatsMonitor,
    mut stopped: oneshot::Receiver<()>,
) {
    let log = Arc::new(Log::default());
    let mut connecting = pin!(connect(servers, options, Arc::clone(&log)));
    let mut driver = Driver {
        member,
        prefix,
        log,
        monitor,
        client: None,
        is_up: false,
        waiting: BTreeSet::new(),
        subscriptions: HashMap::new(),
        incoming: SelectAll::new(),
    };
    let mut timer = pin!(sleep(Duration::ZERO));
    loop {
        tokio::select! {
            biased;
            _ = &mut stopped => break,
            () = &mut timer => {
                let next = driver.turn();
                timer.set(sleep(next - clock::now()));
            }
            client = &mut connecting, if driver.client.is_none() => driver.client = Some(client),
            Some(message) = driver.incoming.next() => {
                driver.member.handle_message(clock::now(), &message.payload);
                driver.send();
                // Under a flood, the timer and the connection must still have their turns.
                tokio::task::coop::consume_budget().await;
            }
        }
    }
    driver.turn();
    if let Some(client) = driver.client.filter(|_| driver.is_up) {
        // Failing that, the avatars expire.
        let _ = timeout(FAREWELL, client.flush()).await;
    }
}

/// The first connection. After that the client reconnects, and subscribes again, by itself.
async fn connect(servers: Vec<ServerAddr>, options: ConnectOptions, log: Arc<Log>) -> Client {
    let events = Arc::clone(&log);
    let options = options
        .name("pulse relay")
        .no_echo()
        .ping_interval(PING_INTERVAL)
        .client_capacity(MAX_OUTGOING)
        .subscription_capacity(MAX_INCOMING)
        .reconnect_delay_callback(|attempt| if attempt > 1 { RETRY } else { Duration::ZERO })
        .event_callback(move |event| {
            events.note(&event);
            std::future::ready(())
        });
    loop {
        match options.clone().connect(servers.clone()).await {
            Ok(client) => return client,
            Err(error) => {
                log.warn(format!("cannot connect to NATS, and will keep trying: {error}"))
            }
        }
        sleep(RETRY).await;
    }
}

struct Driver {
    member: Member,
    prefix: String,
    log: Arc<Log>,
    monitor: NatsMonitor,
    client: Option<Client>,
    is_up: bool,
    /// Subjects that the client could not be told of yet.
    waiting: BTreeSet<String>,
    subscriptions: HashMap<String, AbortHandle>,
    incoming: SelectAll<Abortable<Subscriber>>,
}

impl Driver {
    /// Gives the time of the next turn.
    fn turn(&mut self) -> Instant {
        let now = clock::now();
        let state = self.client.as_ref().map(Client::connection_state);
        let is_up = state == Some(async_nats::connection::State::Connected);
        if std::mem::replace(&mut self.is_up, is_up) != is_up {
            self.member.handle_connection(now, is_up);
        }
        self.member.handle_wall_clock(clock::wall_clock());
        self.member.handle_timeout(now);
        self.send();
        let mut stats = self.member.stats(now);
        stats.dropped = self.log.dropped.load(Ordering::Relaxed);
        self.monitor.set(stats, self.member.bans());
        self.member.poll_timeout()
    }

    fn send(&mut self) {
        self.subscribe();
        while let Some(command) = self.member.poll_command() {
            match command {
                BusCommand::Subscribe(subject) => {
                    self.waiting.insert(subject);
                    self.subscribe();
                }
                BusCommand::Unsubscribe(subject) => {
                    self.waiting.remove(&subject);
                    self.subscriptions.remove(&subject).inspect(AbortHandle::abort);
                }
                BusCommand::Publish { subject, payload } => {
                    let Some(client) = &self.client else { continue };
                    let subject = format!("{}.{subject}", self.prefix);
                    match at_once(client.publish(subject, payload.into())) {
                        Some(Ok(())) => {}
                        Some(Err(error)) => self.log.drop_message(error),
                        None => self.log.drop_message("NATS does not read them fast enough"),
                    }
                }
            }
        }
    }

    fn subscribe(&mut self) {
        while let Some(client) = self.client.as_ref().filter(|_| self.is_up)
            && let Some(subject) = self.waiting.first()
            && let Some(Ok(subscriber)) =
                at_once(client.subscribe(format!("{}.{subject}", self.prefix)))
        {
            let (messages, handle) = abortable(subscriber);
            self.incoming.push(messages);
            self.subscriptions.extend(self.waiting.pop_first().map(|subject| (subject, handle)));
        }
    }
}

/// `None` if the client's queue is full.
fn at_once<F: Future>(call: F) -> Option<F::Output> {
    tokio::task::coop::unconstrained(call).now_or_never()
}

/// Tells the operator what is wrong with the connection, without repeating itself.
#[derive(Default)]
struct Log {
    /// The last warning, and when it was given. There is none while all is well.
    last_warning: Mutex<Option<(String, Instant)>>,
    dropped: AtomicU64,
}

impl Log {
    fn note(&self, event: &Event) {
        match event {
            Event::Connected => {
                let last = self.last_warning.lock().unwrap_or_else(PoisonError::into_inner).take();
                if last.is_some() {
                    tracing::warn!("connected to NATS");
                } else {
                    tracing::info!("connected to NATS");
                }
            }
            Event::Disconnected => self.warn("lost NATS; serving only this relay's players".into()),
            Event::SlowConsumer(_) => {
                self.drop_message("this relay does not read them fast enough")
            }
            Event::ServerError(error) => self.warn(format!("NATS reports: {error}")),
            Event::ClientError(error) => self.warn(format!("cannot reconnect to NATS: {error}")),
            Event::LameDuckMode | Event::Draining | Event::Closed => {}
        }
    }

    fn drop_message(&self, cause: impl std::fmt::Display) {
        self.dropped.fetch_add(1, Ordering::Relaxed);
        self.warn(format!("dropping messages between relays: {cause}"));
    }

    /// The same text is logged once a minute, and any text once a second.
    fn warn(&self, text: String) {
        let now = clock::now();
        let mut last = self.last_warning.lock().unwrap_or_else(PoisonError::into_inner);
        let pause = |before: &String| Duration::from_secs(if *before == text { 60 } else { 1 });
        if last.as_ref().is_none_or(|(before, at)| now - *at >= pause(before)) {
            tracing::warn!("{}", Escaped(&text));
            *last = Some((text, now));
        }
    }
}
