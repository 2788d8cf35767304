//! Plain movement, and the older position packet.

use std::time::Duration;

use pulse_proto::rfc4 as wire;
use pulse_quant::{signed_degrees, wrap_degrees};

use super::{PacketError, timestamp_from_wire};
use crate::AvatarState;

/// An avatar's state at one moment of its owner's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Movement {
    /// The sender's clock, whose origin only the sender knows. It travels as `f32` seconds.
    pub timestamp: Duration,
    /// The avatar.
    pub state: AvatarState,
    /// Jump to this state instead of moving towards it.
    pub is_instant: bool,
    /// An emote is playing.
    pub is_emoting: bool,
}

/// A position and heading without animation, as older clients send it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Position {
    /// Rises with each packet of one sender.
    pub index: u32,
    /// Only `position` and `yaw` travel.
    pub state: AvatarState,
}

fn check_finite(what: &'static str, numbers: &[f32]) -> Result<(), PacketError> {
    if numbers.iter().all(|n| n.is_finite()) { Ok(()) } else { Err(PacketError::BadNumber(what)) }
}

/// The state with its angles in their documented ranges, if all its numbers are finite.
pub(super) fn normalized(mut state: AvatarState) -> Result<AvatarState, PacketError> {
    check_finite("position", &state.position)?;
    check_finite("velocity", &state.velocity)?;
    check_finite("yaw", &[state.yaw])?;
    check_finite("animation blend", &[state.movement_blend, state.slide_blend])?;
    check_finite("head angle", &[state.head_yaw, state.head_pitch].map(Option::unwrap_or_default))?;
    check_finite("point-at target", &state.point_at.unwrap_or_default())?;
    state.yaw = wrap_degrees(state.yaw);
    state.head_yaw = state.head_yaw.map(signed_degrees);
    state.head_pitch = state.head_pitch.map(signed_degrees);
    Ok(state)
}

impl Movement {
    /// An ordinary step: not instant, and not emoting.
    pub fn new(timestamp: Duration, state: AvatarState) -> Self {
        Self { timestamp, state, is_instant: false, is_emoting: false }
    }

    pub(super) fn to_wire(self) -> Result<wire::Movement, PacketError> {
        let state = normalized(self.state)?;
        let [position_x, position_y, position_z] = state.position;
        let [velocity_x, velocity_y, velocity_z] = state.velocity;
        let [point_at_x, point_at_y, point_at_z] = state.point_at.unwrap_or_default();
        Ok(wire::Movement {
            timestamp: self.timestamp.as_secs_f32(),
            position_x,
            position_y,
            position_z,
            velocity_x,
            velocity_y,
            velocity_z,
            movement_blend_value: state.movement_blend,
            slide_blend_value: state.slide_blend,
            is_grounded: state.grounded,
            is_jumping: state.is_jumping(),
            jump_count: state.jump_count,
            is_long_jump: state.long_jump,
            is_long_fall: state.long_fall,
            is_falling: state.falling,
            is_stunned: state.stunned,
            glide_state: state.glide.into(),
            rotation_y: state.yaw,
            is_instant: self.is_instant,
            is_emoting: self.is_emoting,
            head_ik_yaw_enabled: state.head_yaw.is_some(),
            head_ik_pitch_enabled: state.head_pitch.is_some(),
            head_yaw: state.head_yaw.map_or(0.0, wrap_degrees),
            head_pitch: state.head_pitch.map_or(0.0, wrap_degrees),
            point_at_x,
            point_at_y,
            point_at_z,
            is_pointing_at: state.point_at.is_some(),
        })
    }

    pub(super) fn from_wire(wire: &wire::Movement) -> Result<Self, PacketError> {
        let point_at = [wire.point_at_x, wire.point_at_y, wire.point_at_z];
        let state = normalized(AvatarState {
            position: [wire.position_x, wire.position_y, wire.position_z],
            velocity: [wire.velocity_x, wire.velocity_y, wire.velocity_z],
            yaw: wire.rotation_y,
            movement_blend: wire.movement_blend_value,
            slide_blend: wire.slide_blend_value,
            grounded: wire.is_grounded,
            long_jump: wire.is_long_jump,
            long_fall: wire.is_long_fall,
            falling: wire.is_falling,
            stunned: wire.is_stunned,
            head_yaw: wire.head_ik_yaw_enabled.then_some(wire.head_yaw),
            head_pitch: wire.head_ik_pitch_enabled.then_some(wire.head_pitch),
            point_at: wire.is_pointing_at.then_some(point_at),
            glide: wire.glide_state.into(),
            // Clients that predate the count send only the flag.
            jump_count: wire.jump_count.max(wire.is_jumping.into()),
        })?;
        let timestamp = timestamp_from_wire(wire.timestamp)?;
        Ok(Self { timestamp, state, is_instant: wire.is_instant, is_emoting: wire.is_emoting })
    }
}

impl Position {
    /// A standing avatar at `position`, facing `yaw` degrees.
    pub fn new(index: u32, position: [f32; 3], yaw: f32) -> Self {
        Self { index, state: AvatarState { yaw, ..AvatarState::at(position) } }
    }

    pub(super) fn to_wire(self) -> Result<wire::Position, PacketError> {
        let state = normalized(self.state)?;
        let [position_x, position_y, position_z] = state.position;
        let (rotation_y, rotation_w) = (state.yaw.to_radians() / 2.0).sin_cos();
        Ok(wire::Position {
            index: self.index,
            position_x,
            position_y,
            position_z,
            rotation_y,
            rotation_w,
            ..Default::default()
        })
    }

    pub(super) fn from_wire(wire: &wire::Position) -> Result<Self, PacketError> {
        let (x, y, z, w) = (wire.rotation_x, wire.rotation_y, wire.rotation_z, wire.rotation_w);
        check_finite("rotation", &[x, y, z, w])?;
        // The heading of the rotated +Z axis; this form needs no unit quaternion.
        let yaw = (2.0 * (x * z + w * y)).atan2(w * w - x * x - y * y + z * z).to_degrees();
        let position =
            Self::new(wire.index, [wire.position_x, wire.position_y, wire.position_z], yaw);
        Ok(Self { state: normalized(position.state)?, ..position })
    }
}
