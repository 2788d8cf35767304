//! An avatar's state, and what we say about our own.

use std::ffi::c_char;
use std::time::Duration;

use pulse_client::{AvatarState, Emote};

use super::{PulseClient, call, tell};
use crate::PulseVector;
use crate::memory::{read, text};
use crate::status::{Failure, Outcome, PulseStatus};

/// The bits of an avatar's `flags`.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulseAvatarFlags {
    /// Standing on something.
    Grounded = 1,
    /// In a long jump.
    LongJump = 2,
    /// In a long fall.
    LongFall = 4,
    /// Falling.
    Falling = 8,
    /// Recovering from a hard landing.
    Stunned = 16,
    /// `head_yaw` counts.
    HeadYaw = 32,
    /// `head_pitch` counts.
    HeadPitch = 64,
    /// `point_at` counts.
    PointAt = 128,
}

/// One moment of an avatar, in Decentraland's axes, which are Unity's: metres, left-handed, Y up,
/// +X east and +Z north. Angles are degrees.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PulseAvatarState {
    /// The world position of the feet.
    position: PulseVector,
    /// Metres per second.
    velocity: PulseVector,
    /// The heading: 0 faces +Z and 90 faces +X.
    yaw: f32,
    /// The animation blend: 0 idle, 1 walk, 2 jog, 3 run.
    movement_blend: f32,
    /// The sliding blend, from 0 to 1.
    slide_blend: f32,
    /// The world heading of the head.
    head_yaw: f32,
    /// The pitch of the head, positive looking down.
    head_pitch: f32,
    /// The world point that the avatar points at.
    point_at: PulseVector,
    /// The glider: 0 closed, 1 opening, 2 gliding, 3 closing.
    glide: i32,
    /// Jumps since the avatar left the ground.
    jump_count: i32,
    /// `PulseAvatarFlags` bits.
    flags: u32,
}

impl From<&AvatarState> for PulseAvatarState {
    #[inline]
    fn from(state: &AvatarState) -> Self {
        let bit = |flag: PulseAvatarFlags, is_set: bool| flag as u32 * u32::from(is_set);
        Self {
            position: state.position.into(),
            velocity: state.velocity.into(),
            yaw: state.yaw,
            movement_blend: state.movement_blend,
            slide_blend: state.slide_blend,
            head_yaw: state.head_yaw.unwrap_or_default(),
            head_pitch: state.head_pitch.unwrap_or_default(),
            point_at: state.point_at.unwrap_or_default().into(),
            glide: state.glide.into(),
            jump_count: state.jump_count,
            flags: bit(PulseAvatarFlags::Grounded, state.grounded)
                | bit(PulseAvatarFlags::LongJump, state.long_jump)
                | bit(PulseAvatarFlags::LongFall, state.long_fall)
                | bit(PulseAvatarFlags::Falling, state.falling)
                | bit(PulseAvatarFlags::Stunned, state.stunned)
                | bit(PulseAvatarFlags::HeadYaw, state.head_yaw.is_some())
                | bit(PulseAvatarFlags::HeadPitch, state.head_pitch.is_some())
                | bit(PulseAvatarFlags::PointAt, state.point_at.is_some()),
        }
    }
}

impl From<PulseAvatarState> for AvatarState {
    fn from(given: PulseAvatarState) -> Self {
        let has = |flag: PulseAvatarFlags| given.flags & flag as u32 != 0;
        let mut state = Self::at(given.position.into());
        state.velocity = given.velocity.into();
        state.yaw = given.yaw;
        state.movement_blend = given.movement_blend;
        state.slide_blend = given.slide_blend;
        state.grounded = has(PulseAvatarFlags::Grounded);
        state.long_jump = has(PulseAvatarFlags::LongJump);
        state.long_fall = has(PulseAvatarFlags::LongFall);
        state.falling = has(PulseAvatarFlags::Falling);
        state.stunned = has(PulseAvatarFlags::Stunned);
        state.head_yaw = has(PulseAvatarFlags::HeadYaw).then_some(given.head_yaw);
        state.head_pitch = has(PulseAvatarFlags::HeadPitch).then_some(given.head_pitch);
        state.point_at = has(PulseAvatarFlags::PointAt).then_some(given.point_at.into());
        state.glide = given.glide.into();
        state.jump_count = given.jump_count;
        state
    }
}

/// Sets our avatar's state. Call it on every frame: the client decides what is sent and when.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_set_state(
    client: *mut PulseClient,
    state: *const PulseAvatarState,
) -> PulseStatus {
    call(client, |client, now| {
        client.set_state(now, &read(state, "state")?.into()).map_err(Failure::invalid)
    })
}

/// Like `pulse_client_set_state`, and observers jump there instead of gliding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_teleport(
    client: *mut PulseClient,
    state: *const PulseAvatarState,
) -> PulseStatus {
    call(client, |client, now| {
        client.teleport(now, &read(state, "state")?.into()).map_err(Failure::invalid)
    })
}

unsafe fn emote(id: *const c_char, duration_ms: u32, mask: i32) -> Outcome<Emote> {
    let mut emote = Emote::new(text(id, "id")?);
    if duration_ms != 0 {
        emote = emote.with_duration(Duration::from_millis(duration_ms.into()));
    }
    Ok(if mask == 0 { emote } else { emote.with_mask(mask) })
}

/// Starts an emote whose clip is playing already. With a duration of 0 it loops until it is
/// stopped. A mask of 0 is the full body, and 1 the upper body.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_play_emote(
    client: *mut PulseClient,
    id: *const c_char,
    duration_ms: u32,
    mask: i32,
) -> PulseStatus {
    call(client, |client, now| {
        client.play_emote(now, emote(id, duration_ms, mask)?).map_err(Failure::invalid)
    })
}

/// Holds an emote whose clip must load first, until `pulse_client_set_emote_playing` says true.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_request_emote(
    client: *mut PulseClient,
    id: *const c_char,
    duration_ms: u32,
    mask: i32,
) -> PulseStatus {
    call(client, |client, _| {
        client.request_emote(emote(id, duration_ms, mask)?).map_err(Failure::invalid)
    })
}

/// Says whether our avatar is playing an emote. It may be called on every frame.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_set_emote_playing(
    client: *mut PulseClient,
    playing: bool,
) -> PulseStatus {
    tell(client, |client, now| client.set_emote_playing(now, playing))
}

/// Ends the playing emote and discards a held one.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_stop_emote(client: *mut PulseClient) -> PulseStatus {
    tell(client, |client, now| client.stop_emote(now))
}

/// Says whether a clip loops, for the scenes that watch others play it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_set_emote_looping(
    client: *mut PulseClient,
    id: *const c_char,
    looping: bool,
) -> PulseStatus {
    call(client, |client, _| text(id, "id").map(|id| client.set_emote_looping(id, looping)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_and_each_flag_crosses_both_ways() {
        let changes: [fn(&mut AvatarState); 8] = [
            |state| state.grounded = true,
            |state| state.long_jump = true,
            |state| state.long_fall = true,
            |state| state.falling = true,
            |state| state.stunned = true,
            |state| state.head_yaw = Some(10.0),
            |state| state.head_pitch = Some(11.0),
            |state| state.point_at = Some([12.0, 13.0, 14.0]),
        ];
        for (bit, change) in changes.into_iter().enumerate() {
            let mut state = AvatarState::at([1.0, 2.0, 3.0]);
            (state.velocity, state.yaw, state.grounded) = ([4.0, 5.0, 6.0], 7.0, false);
            (state.movement_blend, state.slide_blend) = (2.5, 0.5);
            (state.glide, state.jump_count) = (2.into(), 9);
            change(&mut state);
            let plain = PulseAvatarState::from(&state);
            assert_eq!(plain.flags, 1 << bit);
            assert_eq!(AvatarState::from(plain), state);
        }
    }
}
