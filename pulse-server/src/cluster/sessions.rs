//! One session for each wallet, and one use for each handshake, over all relays.
//!
//! A relay never waits for the bus: it admits a client, and then tells the others. When two
//! sessions conflict, both relays reach the same verdict, and the loser's relay ends it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use pulse_core::identity::SignedFetch;
use pulse_core::link::DisconnectCode;
use pulse_core::{Instant, UnixTime};

use super::RelayId;
use super::outbox::Outbox;
use super::wire::{BATCH_BYTES, Body, SignIn, SignIns};
use crate::Config;
use crate::relay::{Feed, SessionId};

/// How long a handshake's timestamp can pass on some relay.
const REPLAY_WINDOW: Duration = SignedFetch::MAX_CLOCK_SKEW.saturating_mul(2);
/// Past this many sign-ins, those that have ended are forgotten early.
const MAX_REMEMBERED: usize = 3 * Config::CLIENT_LIMIT;
/// Each takes at most 48 bytes.
const PER_MESSAGE: usize = BATCH_BYTES / 48;

/// That a relay accepted a sign-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Claim {
    pub(super) session: SessionId,
    pub(super) accepted_at: u64,
    pub(super) relay: RelayId,
}

impl Claim {
    /// As on one relay, a wallet's later session wins, but a handshake's earlier use.
    pub(super) fn beats(&self, other: &Self) -> bool {
        let (ours, theirs) = ((self.accepted_at, self.relay), (other.accepted_at, other.relay));
        if self.session == other.session { ours < theirs } else { ours > theirs }
    }
}

#[derive(Debug, Default)]
pub(super) struct Sessions {
    /// When this relay accepted each session that is live or recent.
    accepted: BTreeMap<SessionId, u64>,
    /// The same sessions, and when to see whether each has ended.
    reviews: VecDeque<(Instant, SessionId)>,
    /// The latest time of acceptance heard of. Ours come after it, even if our clock is behind.
    latest: u64,
    unsent: Vec<SignIn>,
}

impl Sessions {
    /// Announces a sign-in on this relay.
    pub(super) fn accept(&mut self, now: Instant, today: UnixTime, session: SessionId) -> u64 {
        self.latest = micros(today).max(self.latest.saturating_add(1));
        if self.accepted.insert(session, self.latest).is_none() {
            self.reviews.push_back((now + REPLAY_WINDOW, session));
        }
        self.unsent.push(SignIn::new(session, self.latest, false));
        self.latest
    }

    pub(super) fn accepted_at(&self, session: SessionId) -> Option<u64> {
        self.accepted.get(&session).copied()
    }

    /// Another relay has accepted a sign-in. `own` is this relay.
    pub(super) fn handle_claim(
        &mut self,
        (now, today): (Instant, UnixTime),
        (theirs, has_ended): (Claim, bool),
        own: RelayId,
        feed: &Feed,
    ) {
        self.latest = self.latest.max(theirs.accepted_at.min(micros(today + REPLAY_WINDOW)));
        if theirs.session.signed_at.abs_diff(today) <= REPLAY_WINDOW {
            feed.record_handshake(now, theirs.session);
        }
        let live = feed.local_session(theirs.session.wallet);
        let rival = live.filter(|&session| session != theirs.session && !has_ended);
        let replay = (Some(theirs.session), DisconnectCode::HandshakeReplay);
        for (session, code) in [replay, (rival, DisconnectCode::DuplicateSession)] {
            // A sign-in that is not announced yet will come after theirs, and is settled then.
            let Some((&session, &accepted_at)) =
                session.and_then(|session| self.accepted.get_key_value(&session))
            else {
                continue;
            };
            if theirs.beats(&Claim { session, accepted_at, relay: own }) {
                feed.evict(session, code);
            } else {
                if !has_ended {
                    self.unsent.push(SignIn::new(session, accepted_at, live != Some(session)));
                }
                return;
            }
        }
    }

    pub(super) fn flush(&mut self, outbox: &mut Outbox) {
        for chunk in std::mem::take(&mut self.unsent).chunks(PER_MESSAGE) {
            outbox
                .send_to_all(Body::SignIns(SignIns { starts_over: false, sign_ins: chunk.into() }));
        }
    }

    /// Sends every sign-in again, for a relay that is new or has missed some.
    pub(super) fn repeat(&mut self, feed: &Feed, outbox: &mut Outbox) {
        outbox.send_to_all(Body::SignIns(SignIns { starts_over: true, sign_ins: Vec::new() }));
        let sign_in = |(&session, &at)| SignIn::new(session, at, !is_live(feed, session));
        self.unsent.extend(self.accepted.iter().map(sign_in));
        self.flush(outbox);
    }

    pub(super) fn expire(&mut self, now: Instant, feed: &Feed) {
        while let Some(&(due, session)) = self.reviews.front()
            && (due <= now || self.reviews.len() > MAX_REMEMBERED)
        {
            self.reviews.pop_front();
            if is_live(feed, session) {
                self.reviews.push_back((now + REPLAY_WINDOW, session));
            } else {
                self.accepted.remove(&session);
            }
        }
    }
}

fn is_live(feed: &Feed, session: SessionId) -> bool {
    feed.local_session(session.wallet) == Some(session)
}

fn micros(time: UnixTime) -> u64 {
    time.as_millis().saturating_mul(1000)
}
