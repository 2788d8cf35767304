//! When to ask the server for a subject's whole state.
//!
//! A gap is asked about at once. A lost *last* delta has no successor to reveal it, so silence
//! is asked about too: soon if the subject was moving, and rarely if it stood still.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use pulse_proto::pulse::{ResyncRequest, client_message::Message};

use super::{Subject, Table, is_newer};
use crate::Instant;
use crate::bucket::Bucket;
use crate::outbound::encode;

const NANOS_PER_MILLI: u64 = 1_000_000;
const MIN_MOVING_SILENCE_NANOS: u64 = 250 * NANOS_PER_MILLI;
const STILL_SILENCE: Duration = Duration::from_secs(30);
/// A server drops a request without a word if the subject is out of view at that moment.
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_GAP_RETRY: Duration = Duration::from_secs(5);
/// The slowest tier's, so that a distant newcomer is not asked about before its first delta.
const FIRST_INTERVAL_NANOS: u64 = 200 * NANOS_PER_MILLI;
const LONGEST_INTERVAL_NANOS: u64 = 2000 * NANOS_PER_MILLI;
const LONGEST_RUN_GAP_NANOS: u64 = 1000 * NANOS_PER_MILLI;
const MAX_ORPHANS: usize = 1024;
/// At most 200 requests a second, which is twice what 5% loss among 200 walkers needs.
const REQUEST_SPACING: Duration = Duration::from_millis(5);
const REQUEST_BURST: u32 = 100;

/// When one subject is next asked about.
#[derive(Debug)]
pub(super) struct Schedule {
    due: Instant,
    /// Requests since the subject last changed.
    unanswered: u32,
    last_delta: Instant,
    interval_nanos: u64,
}

impl Schedule {
    pub(super) fn new(now: Instant, is_moving: bool) -> Self {
        let mut schedule =
            Self { due: now, unanswered: 0, last_delta: now, interval_nanos: FIRST_INTERVAL_NANOS };
        schedule.expect_more(now, is_moving);
        schedule
    }

    /// The time since the last delta says nothing of the server's pace after a loss or a pause.
    #[inline]
    pub(super) fn note_delta(&mut self, now: Instant, shows_pace: bool) {
        if shows_pace {
            let nanos = now.nanos_since(self.last_delta).min(LONGEST_INTERVAL_NANOS);
            self.interval_nanos = (3 * self.interval_nanos + nanos) / 4;
        }
        self.last_delta = now;
    }

    /// Whether a delta that arrives at `now` closely follows another.
    #[inline]
    pub(super) fn is_in_a_run(&self, now: Instant) -> bool {
        (1..=LONGEST_RUN_GAP_NANOS).contains(&now.nanos_since(self.last_delta))
    }

    pub(super) fn last_delta(&self) -> Instant {
        self.last_delta
    }

    /// The state is exact as of `now`; ask if nothing follows.
    #[inline]
    pub(super) fn expect_more(&mut self, now: Instant, is_moving: bool) {
        let timeout = (self.interval_nanos * 5 / 2).max(MIN_MOVING_SILENCE_NANOS);
        self.unanswered = 0;
        self.due = if is_moving { now.plus_nanos(timeout) } else { now + STILL_SILENCE };
    }

    pub(super) fn ask_at(&mut self, now: Instant) {
        (self.due, self.unanswered) = (now, 0);
    }
}

/// The requests of all subjects.
#[derive(Debug)]
pub(super) struct Repairs {
    pub(super) round_trip: Duration,
    /// No subject is due before this. Deltas push their subjects later, so it may be too early.
    next_scan: Option<Instant>,
    due: VecDeque<u32>,
    budget: Bucket,
    /// The newest sequence seen for ids that have not joined.
    orphans: BTreeMap<u32, u32>,
}

impl Default for Repairs {
    fn default() -> Self {
        Self {
            round_trip: Duration::ZERO,
            next_scan: None,
            due: VecDeque::new(),
            budget: Bucket::new(REQUEST_BURST, REQUEST_SPACING),
            orphans: BTreeMap::new(),
        }
    }
}

impl Repairs {
    /// Call after a shown subject's schedule may have changed.
    #[inline]
    pub(super) fn watch(&mut self, subject: &Subject) {
        let due = subject.schedule.due;
        self.next_scan = Some(self.next_scan.map_or(due, |scan| scan.min(due)));
    }

    /// A whole state names no wallet, so an unknown id cannot be repaired before its join.
    #[cold]
    pub(super) fn note_orphan(&mut self, id: u32, sequence: u32) {
        if self.orphans.len() >= MAX_ORPHANS {
            self.orphans.pop_first();
        }
        self.orphans.insert(id, sequence);
    }

    /// Whether a delta newer than a join arrived before it.
    pub(super) fn was_overtaken(&mut self, id: u32, join_sequence: u32) -> bool {
        self.orphans.remove(&id).is_some_and(|seen| is_newer(seen, join_sequence))
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        if self.due.is_empty() { self.next_scan } else { Some(self.budget.ready_at()) }
    }

    pub(super) fn poll(&mut self, now: Instant, subjects: &mut Table) -> Option<Bytes> {
        while self.next_due()? <= now {
            let Some(id) = self.due.pop_front() else {
                self.scan(now, subjects);
                continue;
            };
            let Some(subject) = subjects.get_mut(id).filter(|s| s.showing.is_some()) else {
                continue;
            };
            let is_due = subject.schedule.due <= now;
            if is_due {
                self.budget.take(now);
                subject.schedule.due = now + self.retry_delay(subject);
                subject.schedule.unanswered = subject.schedule.unanswered.saturating_add(1);
            }
            self.watch(subject);
            if is_due {
                let known_seq = subject.last_exact_sequence();
                return Some(encode(Message::Resync(ResyncRequest { subject_id: id, known_seq })));
            }
        }
        None
    }

    fn scan(&mut self, now: Instant, subjects: &Table) {
        self.next_scan = None;
        for subject in subjects.iter().filter(|subject| subject.showing.is_some()) {
            if subject.schedule.due <= now {
                self.due.push_back(subject.id());
            } else {
                self.watch(subject);
            }
        }
    }

    fn retry_delay(&self, subject: &Subject) -> Duration {
        let first = FIRST_RETRY.max(self.round_trip.saturating_mul(3));
        let doubled = first.saturating_mul(1 << subject.schedule.unanswered.min(8));
        match (subject.is_exact(), subject.codes().is_moving()) {
            (false, _) => doubled.min(LONGEST_GAP_RETRY),
            (true, true) => doubled.saturating_mul(2).min(STILL_SILENCE),
            (true, false) => STILL_SILENCE,
        }
    }
}
