//! The default backend: LiveKit's signalling on a WebSocket, and data channels on str0m.
//!
//! [`signalling`], [`roster`] and [`outbox`] hold the logic and touch no socket. A [`session`]
//! wires them to the network for one join, and this module joins again when that is lost.

mod outbox;
mod peer;
mod roster;
mod session;
mod signalling;

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::time::Duration;

use http::header::AUTHORIZATION;
use pulse_core::text::Secret;
use tokio::time::Instant;

use self::outbox::Outbox;
use self::session::Session;
use self::signalling::Signalling;
use super::End;
use crate::ConnectionMode;
use crate::builder::Options;
use crate::net::{self, NetError, Target};
use crate::queues::TaskEnd;
use crate::socket::{self, Socket};

/// The first message lists every participant with their metadata.
const MAX_SIGNAL_BYTES: usize = 16 << 20;
const REJOIN_ATTEMPTS: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(7);
/// A connection that is lost sooner than this counts as one more failed attempt.
const STABLE_AFTER: Duration = Duration::from_secs(10);

/// What outlives a lost connection.
struct RejoinState {
    signalling: Signalling,
    outbox: Outbox,
}

pub(super) async fn run(
    options: &Options,
    target: &Target,
    token: Secret,
    task_end: &mut TaskEnd,
) -> End {
    let mut rejoin = RejoinState { signalling: Signalling::new(token), outbox: Outbox::default() };
    let mut failures = 0;
    loop {
        let (end, open_for) = attempt(options, target, &mut rejoin, task_end).await;
        if open_for >= STABLE_AFTER {
            failures = 0;
        }
        // Retrying a first join is up to the core, which may want a new token for it.
        let cause = match end {
            End::Lost(cause) if rejoin.signalling.has_opened() => cause,
            end => return end,
        };
        if failures == REJOIN_ATTEMPTS {
            return End::Failed(format!("{REJOIN_ATTEMPTS} attempts to rejoin failed: {cause}"));
        }
        tracing::debug!("rejoining the LiveKit room at {}", target.blame(cause));
        if task_end.reporter.unless_closed(tokio::time::sleep(pause(failures))).await.is_none() {
            return End::Closed;
        }
        failures += 1;
    }
}

/// Joins once. Returns how that ended, and for how long the room was open.
async fn attempt(
    options: &Options,
    target: &Target,
    rejoin: &mut RejoinState,
    task_end: &mut TaskEnd,
) -> (End, Duration) {
    let deadline = Instant::now() + options.timeout;
    let opening = net::within(options.timeout, open(options, target, rejoin.signalling.token()));
    match task_end.reporter.unless_closed(opening).await {
        Some(Ok((socket, server))) => {
            Session::new(socket, server, rejoin, task_end).run(deadline).await
        }
        Some(Err(error)) => (error.into(), Duration::ZERO),
        None => (End::Closed, Duration::ZERO),
    }
}

async fn open(
    options: &Options,
    target: &Target,
    token: &Secret,
) -> Result<(Socket, SocketAddr), NetError> {
    let bearer = format!("Bearer {}", token.expose());
    let mut mode = options.mode;
    loop {
        let resource = signalling::resource(target.path(), target.query(), mode);
        let header = Some((AUTHORIZATION, bearer.as_str()));
        match socket::open(&options.dialer, target, &resource, header, MAX_SIGNAL_BYTES).await {
            Err(NetError::Refused(404)) if mode == ConnectionMode::Single => {
                mode = ConnectionMode::SubscriberPrimary;
            }
            outcome => return outcome,
        }
    }
}

/// Doubles with each failure, less up to a quarter so that a room does not return all at once.
fn pause(failures: u32) -> Duration {
    let full = (FIRST_PAUSE * 2u32.pow(failures)).min(LONGEST_PAUSE);
    let random = RandomState::new().hash_one(failures) as u8;
    full - full * u32::from(random) / 1024
}
