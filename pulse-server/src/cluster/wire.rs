//! The messages between relays, as protobuf. Fields may be added, but never renumbered.
//!
//! A time is sent as an age, in milliseconds before its envelope's tick, since each relay has its
//! own clock.

use prost::{Message, Oneof};
use pulse_core::{Address, UnixTime};
use pulse_proto::pulse::{EmoteStopReason, PlayerState};

use super::RelayId;
use super::cell::Cell;
use crate::relay::{AvatarRecord, EmoteRecord, SessionId, Stamped};

/// A message is sent once it is this long.
pub(super) const BATCH_BYTES: usize = 32 << 10;
/// A longer message is refused.
pub(super) const MAX_BYTES: usize = 2 * BATCH_BYTES;
/// Above the longest realm name and emote id together.
const MAX_AVATAR_BYTES: usize = 4096;

#[derive(Message)]
pub(super) struct Envelope {
    #[prost(fixed64, tag = "1")]
    pub(super) relay: RelayId,
    /// The sender's server tick.
    #[prost(uint32, tag = "2")]
    pub(super) tick: u32,
    /// Counts the sender's messages to all relays, from 1. It is 0 on a cell's subject.
    #[prost(uint64, tag = "3")]
    pub(super) sequence: u64,
    #[prost(oneof = "Body", tags = "4, 5, 6, 7, 8, 9, 10")]
    pub(super) body: Option<Body>,
}

#[derive(Oneof)]
pub(super) enum Body {
    #[prost(message, tag = "4")]
    Avatars(Avatars),
    /// A new subscriber asks for every avatar in this cell.
    #[prost(message, tag = "5")]
    AskAvatars(Cell),
    #[prost(message, tag = "6")]
    Heartbeat(Heartbeat),
    #[prost(message, tag = "7")]
    SignIns(SignIns),
    /// Asks this relay for all the sign-ins that it remembers.
    #[prost(fixed64, tag = "8")]
    AskSignIns(RelayId),
    #[prost(message, tag = "9")]
    Bans(BanChunk),
    /// Asks this relay for its ban list.
    #[prost(fixed64, tag = "10")]
    AskBans(RelayId),
}

/// News of the sender's avatars in one cell. Each has an id that its relay never reuses.
#[derive(Message)]
pub(super) struct Avatars {
    #[prost(uint64, repeated, tag = "1")]
    pub(super) left: Vec<u64>,
    #[prost(message, repeated, tag = "2")]
    pub(super) whole: Vec<Avatar>,
    #[prost(message, repeated, tag = "3")]
    pub(super) moved: Vec<Move>,
}

#[derive(Clone, Message)]
pub(super) struct Avatar {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    /// Rises whenever more than `latest` changes.
    #[prost(uint64, tag = "2")]
    pub(super) revision: u64,
    #[prost(message, required, tag = "3")]
    pub(super) sign_in: SignIn,
    #[prost(string, tag = "4")]
    realm: String,
    #[prost(int32, tag = "5")]
    profile_version: i32,
    #[prost(message, required, tag = "6")]
    latest: Snapshot,
    #[prost(message, optional, tag = "7")]
    teleport: Option<Snapshot>,
    #[prost(message, optional, tag = "8")]
    emote: Option<Emote>,
    #[prost(message, optional, tag = "9")]
    emote_stop: Option<Snapshot>,
    #[prost(int32, tag = "10")]
    emote_stop_reason: i32,
}

/// A new snapshot of an avatar, for those who hold this revision of it.
#[derive(Message)]
pub(super) struct Move {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(uint64, tag = "2")]
    pub(super) revision: u64,
    #[prost(message, required, tag = "3")]
    pub(super) latest: Snapshot,
}

#[derive(Clone, Message)]
pub(super) struct Snapshot {
    #[prost(uint64, tag = "1")]
    version: u64,
    #[prost(uint32, tag = "2")]
    age: u32,
    #[prost(message, required, tag = "3")]
    state: PlayerState,
}

#[derive(Clone, Message)]
struct Emote {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(int32, optional, tag = "2")]
    mask: Option<i32>,
    #[prost(uint32, tag = "3")]
    start_age: u32,
    #[prost(message, required, tag = "4")]
    at: Snapshot,
}

#[derive(Message)]
pub(super) struct Heartbeat {
    /// A fingerprint of the sender's parcel grid.
    #[prost(fixed64, tag = "1")]
    pub(super) grid: u64,
    #[prost(message, required, tag = "2")]
    pub(super) bans: BanListId,
}

#[derive(Message)]
pub(super) struct SignIns {
    /// With this message, the sender begins to repeat all that it remembers.
    #[prost(bool, tag = "1")]
    pub(super) starts_over: bool,
    #[prost(message, repeated, tag = "2")]
    pub(super) sign_ins: Vec<SignIn>,
}

#[derive(Clone, Message)]
pub(super) struct SignIn {
    #[prost(bytes = "vec", tag = "1")]
    wallet: Vec<u8>,
    /// The handshake's timestamp, in Unix milliseconds.
    #[prost(uint64, tag = "2")]
    signed_at: u64,
    /// When the sender accepted it, in Unix microseconds.
    #[prost(uint64, tag = "3")]
    pub(super) accepted_at: u64,
    #[prost(bool, tag = "4")]
    pub(super) has_ended: bool,
}

/// Names a ban list by its content.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Message)]
pub(super) struct BanListId {
    #[prost(fixed64, tag = "1")]
    pub(super) fingerprint: u64,
    #[prost(uint32, tag = "2")]
    pub(super) wallets: u32,
}

#[derive(Message)]
pub(super) struct BanChunk {
    #[prost(message, required, tag = "1")]
    pub(super) list: BanListId,
    /// How many wallets come before these.
    #[prost(uint32, tag = "2")]
    pub(super) offset: u32,
    /// Twenty bytes each, in order.
    #[prost(bytes = "vec", tag = "3")]
    pub(super) wallets: Vec<u8>,
}

/// A tick that is a moment newer than the envelope's counts as new.
fn age(tick: u32, now: u32) -> u32 {
    (now.wrapping_sub(tick) as i32).max(0) as u32
}

impl Snapshot {
    pub(super) fn new(at: &Stamped, now: u32) -> Self {
        Self { version: at.version, age: age(at.tick, now), state: at.state }
    }

    /// `tick` turns an age into a tick of this relay.
    pub(super) fn read(&self, tick: &impl Fn(u32) -> u32) -> Stamped {
        Stamped { version: self.version, tick: tick(self.age), state: self.state }
    }
}

impl Avatar {
    pub(super) fn new(
        (id, revision): (u64, u64),
        record: &AvatarRecord,
        accepted_at: u64,
        now: u32,
    ) -> Self {
        Self {
            id,
            revision,
            sign_in: SignIn::new(record.session, accepted_at, false),
            realm: record.realm.to_string(),
            profile_version: record.profile_version,
            latest: Snapshot::new(&record.latest, now),
            teleport: record.teleport.as_ref().map(|at| Snapshot::new(at, now)),
            emote: record.emote.as_ref().map(|emote| Emote {
                id: emote.id.clone(),
                mask: emote.mask,
                start_age: age(emote.start_tick, now),
                at: Snapshot::new(&emote.at, now),
            }),
            emote_stop: record.emote_stop.as_ref().map(|(_, at)| Snapshot::new(at, now)),
            emote_stop_reason: record.emote_stop.map_or(0, |(reason, _)| reason.into()),
        }
    }

    /// `None` if it is malformed. The relay checks the values.
    pub(super) fn read(self, tick: &impl Fn(u32) -> u32) -> Option<AvatarRecord> {
        (self.encoded_len() <= MAX_AVATAR_BYTES).then_some(())?;
        let reason = EmoteStopReason::try_from(self.emote_stop_reason).unwrap_or_default();
        Some(AvatarRecord {
            session: self.sign_in.session()?,
            realm: self.realm.into(),
            profile_version: self.profile_version,
            latest: self.latest.read(tick),
            teleport: self.teleport.map(|at| at.read(tick)),
            emote: self.emote.map(|Emote { id, mask, start_age, at }| EmoteRecord {
                id,
                mask,
                start_tick: tick(start_age),
                at: at.read(tick),
            }),
            emote_stop: self.emote_stop.map(|at| (reason, at.read(tick))),
        })
    }
}

impl SignIn {
    pub(super) fn new(session: SessionId, accepted_at: u64, has_ended: bool) -> Self {
        let (wallet, signed_at) = (session.wallet.as_bytes().into(), session.signed_at.as_millis());
        Self { wallet, signed_at, accepted_at, has_ended }
    }

    pub(super) fn session(&self) -> Option<SessionId> {
        let wallet = Address::from_bytes(self.wallet.as_slice().try_into().ok()?);
        Some(SessionId { wallet, signed_at: UnixTime::from_millis(self.signed_at) })
    }
}
