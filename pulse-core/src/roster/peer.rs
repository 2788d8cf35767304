//! One remote player.

use std::fmt;

use super::dedupe::Dedupe;
use super::emote::Emotes;
use crate::motion::{Pose, Sample, Track};
use crate::profile::Profile;
use crate::rooms::RoomKind;
use crate::{Address, AvatarState, Emote, Instant};

/// A remote player, as all sources together know them.
#[derive(Debug)]
pub struct Peer {
    address: Address,
    pub(super) on_pulse: bool,
    /// When each room that holds the peer last heard from them.
    heard_in_realm_room: Option<Instant>,
    heard_in_scene_room: Option<Instant>,
    pub(super) dedupe: Dedupe,
    pub(super) emotes: Emotes,
    pub(super) profile_version: u32,
    pub(super) profile: Option<Profile>,
    state: Option<AvatarState>,
    track: Track,
}

/// What drives an avatar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// The Pulse server. The peer's room movement is discarded.
    Pulse,
    /// The realm room and the scene room, whichever is first with each packet.
    Rooms,
}

impl Peer {
    pub(super) fn new(address: Address) -> Self {
        Self {
            address,
            on_pulse: false,
            heard_in_realm_room: None,
            heard_in_scene_room: None,
            dedupe: Dedupe::default(),
            emotes: Emotes::default(),
            profile_version: 0,
            profile: None,
            state: None,
            track: Track::default(),
        }
    }

    /// The player's wallet.
    pub fn address(&self) -> Address {
        self.address
    }

    /// What to draw at `now`. `None` until a position has come; do not draw the avatar then.
    pub fn pose(&self, now: Instant) -> Option<Pose> {
        self.track.pose(now)
    }

    /// The newest state as it was reported, without smoothing or delay.
    pub fn state(&self) -> Option<&AvatarState> {
        self.state.as_ref()
    }

    /// The emote that is playing. An avatar that loads late should start it from here.
    pub fn emote(&self) -> Option<&Emote> {
        self.emotes.playing()
    }

    /// The profile version last announced, or 0.
    pub fn profile_version(&self) -> u32 {
        self.profile_version
    }

    /// The profile, once it has come through a room or from the application.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    /// What drives the avatar.
    pub fn source(&self) -> Source {
        if self.on_pulse { Source::Pulse } else { Source::Rooms }
    }

    /// Everything that holds the peer.
    pub fn rooms(&self) -> RoomLabel {
        RoomLabel {
            pulse: self.on_pulse,
            scene: self.heard_in_scene_room.is_some(),
            realm: self.heard_in_realm_room.is_some(),
        }
    }

    pub(super) fn has_source(&self) -> bool {
        self.rooms() != RoomLabel::default()
    }

    pub(super) fn heard_mut(&mut self, room: RoomKind) -> &mut Option<Instant> {
        match room {
            RoomKind::Realm => &mut self.heard_in_realm_room,
            RoomKind::Scene => &mut self.heard_in_scene_room,
        }
    }

    pub(super) fn restart_silence(&mut self, now: Instant) {
        for &room in RoomKind::ALL {
            self.heard_mut(room).iter_mut().for_each(|heard| *heard = now);
        }
    }

    pub(super) fn restart_room_stream(&mut self) {
        self.dedupe.restart();
    }

    pub(super) fn push(&mut self, now: Instant, sample: Sample) {
        self.state = Some(sample.state);
        self.track.push(now, &sample);
    }
}

/// The sources that hold a peer. It prints as a label such as `PULSE* + SCENE + ARCHIPELAGO`,
/// where the star marks Pulse as driving the avatar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RoomLabel {
    pulse: bool,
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
        let parts = [(self.pulse, "PULSE*"), (self.scene, "SCENE"), (self.realm, "ARCHIPELAGO")];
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
