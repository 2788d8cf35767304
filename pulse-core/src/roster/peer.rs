//! One remote player.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::dedupe::Dedupe;
use super::emote::Emotes;
use super::gait::Gait;
use super::gate::Gate;
use crate::motion::{Marks, Pose, Sample, Track};
use crate::profile::Profile;
use crate::rooms::RoomKind;
use crate::{Address, AvatarState, Emote, EmoteEnd, Instant};

/// A remote player, as all sources together know them.
#[derive(Debug)]
// What every delta touches comes first, so that it lies in few cache lines.
#[repr(C)]
pub struct Peer {
    address: Address,
    slot: u32,
    pub(super) gate: Gate,
    pub(super) gait: Gait,
    state: Option<AvatarState>,
    track: Track,
    pub(super) teleported_at: Option<Instant>,
    /// For the realm room and the scene room.
    pub(super) membership: [Option<Membership>; 2],
    /// The roster's ticks since the last room movement.
    pub(super) silent_ticks: u32,
    pub(super) dedupe: Dedupe,
    pub(super) emotes: Box<Emotes>,
    pub(super) profile_version: u32,
    pub(super) profile: Option<Arc<Profile>>,
}

/// Why a room holds a peer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Membership {
    /// The room lists the peer, and will report the leave.
    Listed,
    /// Nothing but the peer's messages says so. The last one came then.
    Heard(Instant),
}

/// What drives an avatar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// The Pulse server. The peer's room movement is not drawn.
    Pulse,
    /// The realm room and the scene room, whichever is first with each packet.
    Rooms,
}

impl Peer {
    pub(super) fn new(address: Address, slot: u32) -> Self {
        Self {
            address,
            slot,
            gate: Gate::default(),
            gait: Gait::default(),
            state: None,
            track: Track::default(),
            teleported_at: None,
            membership: [None; 2],
            silent_ticks: 0,
            dedupe: Dedupe::default(),
            emotes: Box::default(),
            profile_version: 0,
            profile: None,
        }
    }

    /// The player's wallet.
    #[inline]
    pub fn address(&self) -> Address {
        self.address
    }

    /// What to draw at `now`. `None` while no source reports a position; do not draw the avatar then.
    #[inline]
    pub fn pose(&self, now: Instant) -> Option<Pose> {
        self.track.pose(now)
    }

    /// The newest state as it was reported, without smoothing or delay.
    #[inline]
    pub fn state(&self) -> Option<&AvatarState> {
        self.state.as_ref()
    }

    /// When the player last teleported. If that is after the previous frame, reset whatever
    /// follows the avatar, such as cloth or a trail; the pose has already jumped.
    pub fn teleported_at(&self) -> Option<Instant> {
        self.teleported_at
    }

    /// The emote that is playing. An avatar that loads late should start it from here.
    pub fn emote(&self) -> Option<&Emote> {
        self.emotes.playing().map(|play| &play.emote)
    }

    /// How long the emote has played at `now`, which is where a late avatar starts its clip.
    ///
    /// For an emote that began before we met the player, this is known once they or anyone near
    /// have sent movement. Until then it is too short.
    pub fn emote_elapsed(&self, now: Instant) -> Option<Duration> {
        self.emotes.playing().map(|play| play.elapsed(now))
    }

    /// How the last emote that was not replaced by another came to its end.
    pub(crate) fn emote_end(&self) -> EmoteEnd {
        self.emotes.last_end
    }

    /// The profile version last announced, or 0.
    pub fn profile_version(&self) -> u32 {
        self.profile_version
    }

    /// The profile, once it has come from a service, through a room or from the application.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_deref()
    }

    /// The profile's name, or empty while there is no profile. It is text from a peer.
    pub fn name(&self) -> &str {
        self.profile().map_or("", |profile| &profile.name)
    }

    /// What drives the avatar.
    pub fn source(&self) -> Source {
        self.gate.source()
    }

    /// Everything that holds the peer.
    pub fn rooms(&self) -> RoomLabel {
        let [realm, scene] = self.membership.map(|membership| membership.is_some());
        RoomLabel {
            pulse: self.gate.is_on_pulse(),
            is_overruled: self.gate.is_overruled(),
            scene,
            realm,
        }
    }

    /// A small number that no other peer has during this one's stay.
    #[inline]
    pub(crate) fn slot(&self) -> usize {
        self.slot as usize
    }

    #[inline]
    pub(super) fn has_source(&self) -> bool {
        self.gate.is_on_pulse() || self.membership != [None; 2]
    }

    pub(super) fn is_listed(&self) -> bool {
        self.membership.contains(&Some(Membership::Listed))
    }

    /// Whether the peer's room movement and emotes are kept from the avatar.
    pub(super) fn is_gated(&self) -> bool {
        self.source() == Source::Pulse
    }

    pub(super) fn restart_silence(&mut self, now: Instant) {
        self.silent_ticks = 0;
        for membership in self.membership.iter_mut().flatten() {
            if let Membership::Heard(heard) = membership {
                *heard = now;
            }
        }
    }

    pub(super) fn restart_room_stream(&mut self) {
        self.dedupe.restart();
        self.emotes.restart_room_stream();
    }

    /// Takes a state from Pulse, whose codes cannot stand for a number out of range.
    #[inline(always)]
    pub(super) fn push_dequantized(&mut self, now: Instant, state: &AvatarState, marks: Marks) {
        self.state = Some(*state);
        self.track.push_valid(now, state, marks);
    }

    pub(super) fn push(&mut self, now: Instant, sample: &Sample) {
        self.state = Some(sample.state);
        self.track.push(now, sample);
    }

    pub(super) fn forget_position(&mut self) {
        (self.state, self.track) = (None, Track::default());
        self.dedupe = Dedupe::default();
    }
}

/// The sources that hold a peer. It prints as a label such as `PULSE* + SCENE + ARCHIPELAGO`,
/// where the star marks Pulse as driving the avatar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RoomLabel {
    pulse: bool,
    is_overruled: bool,
    scene: bool,
    realm: bool,
}

impl RoomLabel {
    /// Whether this room holds the peer.
    pub fn contains(self, room: RoomKind) -> bool {
        match room {
            RoomKind::Realm => self.realm,
            RoomKind::Scene => self.scene,
        }
    }
}

impl fmt::Display for RoomLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pulse = if self.is_overruled { "PULSE" } else { "PULSE*" };
        let parts = [(self.pulse, pulse), (self.scene, "SCENE"), (self.realm, "ARCHIPELAGO")];
        let held: Vec<_> =
            parts.into_iter().filter_map(|(holds, name)| holds.then_some(name)).collect();
        if held.is_empty() { f.pad("NONE") } else { f.pad(&held.join(" + ")) }
    }
}

impl serde::Serialize for RoomLabel {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
