//! Turns a Pulse server's messages into avatars, and repairs what the network loses.
//!
//! ```
//! use pulse_core::decoder::{Decoder, DecoderEvent};
//! use pulse_core::link::Delivery;
//! use pulse_core::{Instant, ParcelGrid};
//!
//! # let received = hex::decode("22470a2a3078643532613461353934393036656164616638333761323634343966343531633130393231346232301a1208c80118cbdc34220908e8fa02109f01680122057469657273")?;
//! let mut decoder = Decoder::new(ParcelGrid::GENESIS_CITY);
//! decoder.handle_message(Instant::START, Delivery::Reliable, &received)?;
//! while let Some(event) = decoder.poll_event() {
//!     if let DecoderEvent::Moved(update) = event {
//!         println!("{} is at {:?}", update.wallet, update.state.position);
//!     }
//! }
//! assert_eq!(decoder.subjects().count(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Deltas are folded into each subject's state, so a late reader finds one
//! [`Moved`](DecoderEvent::Moved) per subject and every join, leave and emote. Send whatever
//! [`Decoder::poll_transmit`] gives reliably: those are the requests that repair a loss.

mod event;
mod presence;
mod repair;
mod subject;
mod table;
mod trace;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use prost::Message as _;
use pulse_proto::pulse::server_message::Message;
use pulse_proto::pulse::{EmoteStopReason, FlatDelta, PlayerState, ServerMessage};
use pulse_quant::ParcelGrid;

use self::event::Queued;
pub use self::event::{Cause, DecodeError, DecoderEvent, DecoderStats, Update};
use self::repair::Repairs;
pub use self::subject::Subject;
use self::table::Table;
pub use self::trace::{TraceEntry, TraceError, TraceReader};
use crate::link::Delivery;
use crate::{Address, Codes, Emote, EmoteEnd, Instant};

/// The state of every subject on one Pulse connection.
#[derive(Debug)]
pub struct Decoder {
    grid: ParcelGrid,
    subjects: Table,
    /// The id that speaks for each wallet. After a reconnect the wallet briefly has two.
    owners: BTreeMap<Address, u32>,
    /// Numbers joins and showings.
    serial: u64,
    realm: Option<String>,
    realm_since: Instant,
    repairs: Repairs,
    events: VecDeque<Queued>,
    stats: DecoderStats,
}

impl Decoder {
    /// The most subjects held. A Pulse server has 4,095 ids.
    pub const MAX_SUBJECTS: usize = 8192;
    /// With this many events unread, messages are refused with [`DecodeError::Backlog`].
    pub const MAX_EVENTS: usize = 65_536;

    /// A decoder with no subjects, for a server that numbers `grid`.
    pub fn new(grid: ParcelGrid) -> Self {
        Self {
            grid,
            subjects: Table::default(),
            owners: BTreeMap::new(),
            serial: 0,
            realm: None,
            realm_since: Instant::START,
            repairs: Repairs::default(),
            events: VecDeque::new(),
            stats: DecoderStats::default(),
        }
    }

    /// Takes one message from the server. On an error nothing has changed.
    #[inline]
    pub fn handle_message(
        &mut self,
        now: Instant,
        delivery: Delivery,
        bytes: &[u8],
    ) -> Result<(), DecodeError> {
        if self.events.len() >= Self::MAX_EVENTS {
            return Err(DecodeError::Backlog);
        }
        if FlatDelta::parse_with(bytes, |delta| self.handle_delta(now, delivery, delta)).is_some() {
            return Ok(());
        }
        self.handle_general(now, delivery, bytes).inspect_err(|_| self.stats.skipped += 1)
    }

    /// Takes an unreliable message if it is a plain delta, and returns whether it was. The update
    /// goes straight to `on_update` instead of through the queue, so that must be empty.
    #[inline(always)]
    pub(crate) fn handle_plain_delta(
        &mut self,
        now: Instant,
        bytes: &[u8],
        on_update: impl FnOnce(&mut Update),
    ) -> bool {
        let take = |delta: &FlatDelta| {
            self.merge_delta(now, Delivery::Unreliable, delta, |subject, cause, grid, _| {
                if let Some(update) = &mut subject.update(cause, grid) {
                    on_update(update);
                }
            });
        };
        FlatDelta::parse_with(bytes, take).is_some()
    }

    /// Whether any event waits to be polled.
    #[inline]
    pub(crate) fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// Tells the decoder the link's round trip, which paces its retries.
    pub fn handle_round_trip(&mut self, round_trip: Duration) {
        self.repairs.round_trip = round_trip;
    }

    /// The next request to send reliably.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Bytes> {
        let request = self.repairs.poll(now, &mut self.subjects)?;
        self.stats.resyncs += 1;
        Some(request)
    }

    /// When to call [`Self::poll_transmit`] again.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.repairs.next_due()
    }

    /// The next thing that happened. A pose always precedes the emote that goes with it.
    #[inline(always)]
    pub fn poll_event(&mut self) -> Option<DecoderEvent> {
        loop {
            match self.events.pop_front()? {
                Queued::Event(event) => return Some(*event),
                Queued::Moved { id, showing } => {
                    let subject = self.subjects.get_mut(id).filter(|s| s.showing == Some(showing));
                    if let Some(update) =
                        subject.and_then(|subject| subject.take_update(&self.grid))
                    {
                        return Some(DecoderEvent::Moved(update));
                    }
                }
            }
        }
    }

    /// The subjects that are present and in our realm, one per wallet, in the order of wallets.
    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.owners.keys().filter_map(|&wallet| self.subject(wallet))
    }

    /// The subject with this wallet, if it is present and in our realm.
    pub fn subject(&self, wallet: Address) -> Option<&Subject> {
        self.subjects.get(*self.owners.get(&wallet)?).filter(|subject| subject.showing.is_some())
    }

    /// Counters since the decoder was made.
    pub fn stats(&self) -> DecoderStats {
        self.stats
    }

    #[inline(always)]
    fn handle_delta(&mut self, now: Instant, delivery: Delivery, delta: &FlatDelta) {
        self.merge_delta(now, delivery, delta, |subject, cause, _, events| {
            subject.queue_update(cause, events);
        });
    }

    /// Applies a delta, and calls `on_change` if that changed a subject in view.
    #[inline(always)]
    fn merge_delta(
        &mut self,
        now: Instant,
        delivery: Delivery,
        delta: &FlatDelta,
        on_change: impl FnOnce(&mut Subject, Cause, &ParcelGrid, &mut VecDeque<Queued>),
    ) {
        self.stats.deltas += 1;
        let Some(subject) = self.subjects.get_mut(delta.subject_id()) else {
            self.stats.for_unknown_subjects += 1;
            return self.repairs.note_orphan(delta.subject_id(), delta.new_seq());
        };
        let was_exact = subject.is_exact();
        let Some(cause) = subject.apply_delta(now, delivery, delta, &self.grid) else {
            self.stats.stale += 1;
            return;
        };
        self.stats.gaps += u64::from(was_exact && !subject.is_exact());
        if subject.showing.is_some() {
            self.repairs.watch(subject);
            on_change(subject, cause, &self.grid, &mut self.events);
        } else {
            self.handle_hidden_delta(now, delta.subject_id());
        }
    }

    #[inline(never)]
    fn handle_general(
        &mut self,
        now: Instant,
        delivery: Delivery,
        bytes: &[u8],
    ) -> Result<(), DecodeError> {
        let message = ServerMessage::decode(bytes).map_err(|_| DecodeError::Malformed)?;
        match message.message.ok_or(DecodeError::UnknownKind)? {
            Message::Handshake(_) => {}
            Message::PlayerStateDelta(delta) => self.handle_delta(now, delivery, &(&delta).into()),
            Message::PlayerJoined(joined) => self.handle_join(now, joined)?,
            Message::PlayerLeft(left) => self.remove(left.subject_id),
            Message::PlayerStateFull(full) => {
                let snapshot = Snapshot::new(full.sequence, full.server_tick, full.state);
                self.apply_state(now, full.subject_id, snapshot, Cause::Repair);
            }
            Message::Teleported(jump) => {
                check_length("realm", &jump.realm)?;
                let snapshot = Snapshot::new(jump.sequence, jump.server_tick, jump.state);
                self.move_to_realm(jump.subject_id, jump.realm);
                self.apply_state(now, jump.subject_id, snapshot, Cause::Teleport);
            }
            Message::EmoteStarted(start) => {
                check_length("emote id", &start.emote_id)?;
                let snapshot = Snapshot::new(start.sequence, start.server_tick, start.player_state);
                let emote =
                    start.mask.into_iter().fold(Emote::new(start.emote_id), Emote::with_mask);
                self.apply_state(now, start.subject_id, snapshot, Cause::Emote);
                if let Some(subject) = self.subjects.get_mut(start.subject_id) {
                    subject.emote_tick = start.server_tick;
                }
                self.set_emote(start.subject_id, Some(emote));
            }
            Message::EmoteStopped(stop) => {
                if let Some(subject) = self.subjects.get_mut(stop.subject_id) {
                    subject.emote_end = match stop.reason() {
                        EmoteStopReason::Completed => EmoteEnd::Finished,
                        EmoteStopReason::Cancelled => EmoteEnd::Interrupted,
                    };
                }
                let snapshot = Snapshot::new(stop.sequence, stop.server_tick, stop.player_state);
                self.apply_state(now, stop.subject_id, snapshot, Cause::Repair);
                self.set_emote(stop.subject_id, None);
            }
            Message::PlayerProfileVersionAnnounced(profile) => {
                self.set_profile_version(profile.subject_id, profile.version);
            }
        }
        Ok(())
    }

    fn apply_state(&mut self, now: Instant, id: u32, snapshot: Option<Snapshot>, cause: Cause) {
        let Some(subject) = self.subjects.get_mut(id) else {
            self.stats.for_unknown_subjects += 1;
            return;
        };
        let Some(snapshot) = snapshot else { return };
        let changed = subject.apply_snapshot(now, &snapshot, cause);
        if subject.showing.is_some() {
            self.repairs.watch(subject);
            if changed || cause > Cause::Repair {
                subject.queue_update(cause, &mut self.events);
            }
        }
    }
}

/// A whole state, as reliable messages carry it.
#[derive(Clone, Copy, Debug)]
struct Snapshot {
    sequence: u32,
    tick: u32,
    codes: Codes,
}

impl Snapshot {
    fn new(sequence: u32, tick: u32, state: Option<PlayerState>) -> Option<Self> {
        Some(Self { sequence, tick, codes: Codes::from_wire(&state?) })
    }
}

/// Whether `a` comes after `b`. Sequences and ticks wrap, so they compare by their difference.
#[inline]
fn is_newer(a: u32, b: u32) -> bool {
    a.wrapping_sub(b) as i32 > 0
}

/// No client can get a longer text through a server, whose packets end at 4,096 bytes.
fn check_length(field: &'static str, text: &str) -> Result<(), DecodeError> {
    if text.len() <= 4096 { Ok(()) } else { Err(DecodeError::BadField(field)) }
}
