//! What is known of other players.

use std::ffi::c_char;

use pulse_client::{Locomotion, Peer, Profile, Source};

use super::address::{PulseAddress, read_address};
use super::avatars::PulseAvatarState;
use super::{PulseClient, ask, call};
use crate::memory::{Buffer, Out, text};
use crate::status::{Failure, Outcome, PulseStatus};

/// The gait that suits an avatar's drawn speed.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulseLocomotion {
    /// Standing.
    Idle = 0,
    /// From 0.1 m/s.
    Walk = 1,
    /// From 4 m/s.
    Jog = 2,
    /// From 9.5 m/s.
    Run = 3,
}

/// What drives an avatar.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulseSource {
    /// The Pulse server.
    Pulse = 0,
    /// The rooms.
    Rooms = 1,
}

impl From<Source> for PulseSource {
    #[inline]
    fn from(source: Source) -> Self {
        if source == Source::Pulse { Self::Pulse } else { Self::Rooms }
    }
}

/// What to draw for one player now.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PulsePose {
    /// Who it is.
    address: PulseAddress,
    /// The smoothed state.
    state: PulseAvatarState,
    /// The gait.
    locomotion: PulseLocomotion,
    /// What drives the avatar.
    source: PulseSource,
}

/// What else is known of a player. It changes seldom.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PulsePeer {
    /// Seconds since the player last teleported, or -1. After a teleport, reset cloth and trails.
    since_teleport: f32,
    /// Seconds for which the emote has played, where a late avatar starts its clip, or -1.
    emote_elapsed: f32,
    /// The emote's mask: 0 for the full body.
    emote_mask: i32,
    /// Whether the emote loops: 1, 0, or -1 if the player did not say.
    emote_looping: i32,
    /// The profile version last announced, or 0.
    profile_version: u32,
}

/// Fills `poses` with every player who has a position, in the order of addresses. It needs room
/// for every player; on `PULSE_STATUS_SHORT_BUFFER`, `count` says how many those are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_poses(
    client: *mut PulseClient,
    poses: *mut PulsePose,
    capacity: usize,
    count: *mut usize,
) -> PulseStatus {
    ask(client, |client, now| {
        let written = Out::new(count, "count")?;
        let slots = Buffer::new(poses, capacity, count)?.reserve(client.peers().len())?;
        let mut used = 0;
        for peer in client.peers() {
            let Some(pose) = &peer.pose(now) else { continue };
            slots[used].write(PulsePose {
                address: peer.address().into(),
                state: (&pose.state).into(),
                locomotion: match pose.locomotion {
                    Locomotion::Idle => PulseLocomotion::Idle,
                    Locomotion::Walk => PulseLocomotion::Walk,
                    Locomotion::Jog => PulseLocomotion::Jog,
                    _ => PulseLocomotion::Run,
                },
                source: peer.source().into(),
            });
            used += 1;
        }
        written.set(used);
        Ok(())
    })
}

/// Fills `addresses` with every player, also those without a position, in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_peers(
    client: *mut PulseClient,
    addresses: *mut PulseAddress,
    capacity: usize,
    count: *mut usize,
) -> PulseStatus {
    ask(client, |client, _| {
        Buffer::new(addresses, capacity, count)?.fill(client.peers().map(|it| it.address().into()))
    })
}

/// Describes one player, or returns `PULSE_STATUS_EMPTY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_peer(
    client: *mut PulseClient,
    address: *const PulseAddress,
    peer: *mut PulsePeer,
) -> PulseStatus {
    ask(client, |client, now| {
        let out = Out::new(peer, "peer")?;
        Ok(client.peer(read_address(address)?).map(|peer| {
            let emote = peer.emote();
            out.set(PulsePeer {
                since_teleport: peer.teleported_at().map_or(-1.0, |at| (now - at).as_secs_f32()),
                emote_elapsed: peer.emote_elapsed(now).map_or(-1.0, |span| span.as_secs_f32()),
                emote_mask: emote.and_then(|emote| emote.mask()).unwrap_or(0),
                emote_looping: emote.and_then(|emote| emote.is_looping()).map_or(-1, i32::from),
                profile_version: peer.profile_version(),
            });
        }))
    })
}

unsafe fn peer_text(
    client: *mut PulseClient,
    address: *const PulseAddress,
    (buffer, capacity, size): (*mut c_char, usize, *mut usize),
    describe: fn(&Peer) -> Option<String>,
) -> PulseStatus {
    ask(client, |client, _| {
        let buffer = Buffer::for_text(buffer, capacity, size)?;
        let text = client.peer(read_address(address)?).and_then(describe);
        text.map(|text| buffer.fill_text(&text)).transpose()
    })
}

/// Writes a player's name, or returns `PULSE_STATUS_EMPTY` while there is no profile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_peer_name(
    client: *mut PulseClient,
    address: *const PulseAddress,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    peer_text(client, address, (buffer, capacity, size), |peer| Some(peer.profile()?.name.clone()))
}

/// Writes a player's profile as JSON, with every key that it came with, or returns
/// `PULSE_STATUS_EMPTY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_peer_profile(
    client: *mut PulseClient,
    address: *const PulseAddress,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    peer_text(client, address, (buffer, capacity, size), |peer| {
        Some(peer.profile()?.to_json(peer.address()))
    })
}

/// Writes the id of the emote that a player is playing, or returns `PULSE_STATUS_EMPTY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_peer_emote(
    client: *mut PulseClient,
    address: *const PulseAddress,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    peer_text(client, address, (buffer, capacity, size), |peer| Some(peer.emote()?.id().into()))
}

/// Supplies a profile that the application fetched, before or after its player joins.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_set_peer_profile(
    client: *mut PulseClient,
    address: *const PulseAddress,
    json: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        client.set_peer_profile(now, read_address(address)?, read_profile(json)?);
        Ok(())
    })
}

pub(super) unsafe fn read_profile(json: *const c_char) -> Outcome<Profile> {
    Profile::from_json(text(json, "json")?).map_err(Failure::invalid)
}
