//! The remote players that a client draws, and the gate that gives each avatar a single source.
//!
//! A peer exists while Pulse or a room holds it. While Pulse does, the peer's room movement and
//! emotes are not shown: the two carry different clocks, and merging them would starve one. The
//! rooms take over when Pulse loses the peer, or when they show that Pulse has it wrong.
//!
//! ```
//! use pulse_core::decoder::DecoderEvent;
//! use pulse_core::rooms::RoomKind;
//! use pulse_core::roster::{Roster, Source};
//! use pulse_core::{Address, Instant};
//!
//! let (now, ada) = (Instant::START, Address::from_bytes([7; 20]));
//! let mut roster = Roster::default();
//! roster.handle_room_listing(RoomKind::Realm, ada);
//! roster.handle_pulse(now, &DecoderEvent::Joined(ada));
//! assert_eq!(roster.peer(ada).unwrap().rooms().to_string(), "PULSE* + ARCHIPELAGO");
//!
//! roster.handle_pulse(now, &DecoderEvent::Left(ada));
//! assert_eq!(roster.peer(ada).unwrap().source(), Source::Rooms);
//! ```

mod dedupe;
mod emote;
mod gait;
mod gate;
mod peer;
mod pulse;
mod rooms;
mod table;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use self::peer::{Peer, RoomLabel, Source};
use self::pulse::PulseTime;
use self::table::Table;
use crate::profile::Profile;
use crate::queue::EventQueue;
use crate::{Address, Emote, Instant};

/// Silence is counted in ticks of this length rather than by the clock. A stall of our own is then
/// one tick, however long it lasts, and is not taken for the silence of others.
const TICK: Duration = Duration::from_millis(500);

/// Something that happened to a peer. Movement is no event: ask each [`Peer`] for its pose.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PeerEvent {
    /// The first source has reported this player.
    Joined(Address),
    /// The last source has lost this player.
    Left(Address),
    /// Another source drives the avatar from now on.
    SourceChanged(Address, Source),
    /// An emote began, and replaces any other. It is reported once, whichever ways it came.
    EmoteStarted(Address, Emote),
    /// The emote ended.
    EmoteStopped(Address),
    /// The player announced a profile version other than the last.
    ProfileVersion(Address, u32),
    /// [`Peer::profile`] has changed.
    ProfileChanged(Address),
    /// A room still lists the player, but nothing says where they are. They have no pose until it does.
    PositionLost(Address),
    /// This many events were dropped because nobody polled them. The peers themselves are right.
    Overflow(u64),
}

/// Every remote player, whichever sources report them.
#[derive(Debug, Default)]
pub struct Roster {
    peers: Table,
    pulse_time: PulseTime,
    on_pulse: usize,
    viewpoint: Option<[f32; 3]>,
    /// No room falls silent about an unlisted peer before this.
    next_sweep: Option<Instant>,
    /// `None` while there is no silence to count.
    next_tick: Option<Instant>,
    events: EventQueue<PeerEvent>,
}

impl Roster {
    /// The most peers, which is more than a decoder and both rooms can hold together.
    pub const MAX_PEERS: usize = 16_384;

    /// Says where our own avatar is. Pulse tells more of nearby players, so this is needed to know
    /// that one of them stands idle on a moving platform.
    pub fn set_viewpoint(&mut self, position: [f32; 3]) {
        self.viewpoint = Some(position);
    }

    /// Stores a peer's profile, unless a newer one is held.
    pub fn handle_profile(&mut self, address: Address, profile: Profile) {
        let held = self.peer(address).and_then(Peer::profile);
        if held.is_none_or(|held| held.version <= profile.version) {
            self.set_profile(address, Arc::new(profile));
        }
    }

    /// Stores a peer's profile, whatever its version.
    pub(crate) fn set_profile(&mut self, address: Address, profile: Arc<Profile>) {
        if let Some(peer) = self.peers.get_mut(address)
            && !peer.profile().is_some_and(|held| held.is_identical_to(&profile))
        {
            peer.profile = Some(profile);
            self.events.push(PeerEvent::ProfileChanged(address));
        }
    }

    /// Acts on silence in the rooms. After 5 s without movement a peer whom they drive has no
    /// position, and after 5 s without a message a room no longer holds a peer that it never listed.
    /// Pulse is silent about a still avatar, so its peers are exempt.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.next_sweep.take_if(|sweep| *sweep <= now).is_some() {
            self.drop_unlisted(now);
        }
        if self.next_tick.take_if(|tick| *tick <= now).is_some() {
            self.tick(now);
        }
    }

    /// When to call [`Self::handle_timeout`].
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.next_sweep.into_iter().chain(self.next_tick).min()
    }

    /// The next thing that happened.
    pub fn poll_event(&mut self) -> Option<PeerEvent> {
        self.events.pop(PeerEvent::Overflow)
    }

    #[inline]
    pub(crate) fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// Every peer, in the order of addresses.
    #[inline]
    pub fn peers(&self) -> impl ExactSizeIterator<Item = &Peer> {
        self.peers.shown()
    }

    /// Leaves these wallets out of [`Self::peers`]. They are still tracked, and still have events.
    /// Returns the present peers for whom that is a change.
    pub(crate) fn set_hidden(&mut self, hidden: BTreeSet<Address>) -> Vec<Address> {
        let present = self.peers.iter().map(Peer::address);
        let changed = present.filter(|&it| self.is_hidden(it) != hidden.contains(&it)).collect();
        self.peers.set_hidden(hidden);
        changed
    }

    pub(crate) fn is_hidden(&self, address: Address) -> bool {
        self.peers.is_hidden(address)
    }

    /// The peer with this address.
    pub fn peer(&self, address: Address) -> Option<&Peer> {
        self.peers.get(address)
    }

    /// The peer in this [slot](Peer::slot).
    pub(crate) fn peer_in_slot(&self, slot: usize) -> Option<&Peer> {
        self.peers.in_slot(slot)
    }

    /// A version of 0 means "unknown", so it never replaces a known one.
    fn note_version(&mut self, address: Address, version: u32) {
        if let Some(peer) = self.peers.get_mut(address).filter(|_| version != 0)
            && std::mem::replace(&mut peer.profile_version, version) != version
        {
            self.events.push(PeerEvent::ProfileVersion(address, version));
        }
    }

    fn admit(&mut self, address: Address) -> Option<&mut Peer> {
        if self.peers.len() < Self::MAX_PEERS && !address.is_service() && self.peers.insert(address)
        {
            self.events.push(PeerEvent::Joined(address));
        }
        self.peers.get_mut(address)
    }

    fn remove_if_sourceless(&mut self, address: Address) {
        if self.peer(address).is_some_and(|peer| !peer.has_source()) {
            self.peers.remove(address);
            self.events.push(PeerEvent::Left(address));
            self.next_tick.take_if(|_| self.peers.len() == 0);
        }
    }

    fn start_ticking(&mut self, now: Instant) {
        self.next_tick.get_or_insert(now + TICK);
    }
}

/// Reports a peer's emote, if it has changed.
fn report_emote(events: &mut EventQueue<PeerEvent>, peer: &Peer, has_changed: bool) {
    if has_changed {
        let started = |emote: &Emote| PeerEvent::EmoteStarted(peer.address(), emote.clone());
        events.push(peer.emote().map_or(PeerEvent::EmoteStopped(peer.address()), started));
    }
}
