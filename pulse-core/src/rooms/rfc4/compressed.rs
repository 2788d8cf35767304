//! Bit-packed movement. We read it and never send it.

use std::time::Duration;

use pulse_proto::rfc4::MovementCompressed;

use super::movement::normalized;
use super::{Movement, PacketError};
use crate::decoder::Update;
use crate::{AvatarState, Parcel, ParcelGrid};

/// The timestamp starts again from zero after this long.
const LAP: Duration = Duration::from_millis(655_360);
const MAX_HEIGHT: f32 = 200.0;
const MAX_POINTING_DISTANCE: f32 = 1000.0;

/// How compressed movement packs its flags. Nothing in a packet tells the layouts apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompressedLayout {
    /// One bit for jumping: Godot, Bevy, and Unity before March 2026.
    #[default]
    JumpFlag,
    /// Two bits that count jumps, with head angles and pointing: later Unity.
    JumpCount,
}

/// Hands out the fields of a word, lowest first.
struct Bits(u64);

impl Bits {
    fn of(word: i32) -> Self {
        Self(word.cast_unsigned().into())
    }

    fn take(&mut self, width: u32) -> u32 {
        let field = self.0 & ((1 << width) - 1);
        self.0 >>= width;
        field as u32
    }

    fn flag(&mut self) -> bool {
        self.take(1) == 1
    }

    /// A field scaled onto `0..=1`.
    fn unit(&mut self, width: u32) -> f32 {
        self.take(width) as f32 / ((1 << width) - 1) as f32
    }

    /// A sign bit and then a magnitude, scaled onto `-1..=1`.
    fn signed_unit(&mut self, width: u32) -> f32 {
        let sign = if self.flag() { -1.0 } else { 1.0 };
        sign * self.unit(width - 1)
    }
}

/// Expands the compressed movement of one sender.
#[derive(Clone, Debug, Default)]
pub(super) struct Expander {
    layout: CompressedLayout,
    grid: ParcelGrid,
    latest: Option<Duration>,
}

impl Expander {
    pub(super) fn new(layout: CompressedLayout, grid: ParcelGrid) -> Self {
        Self { layout, grid, latest: None }
    }

    pub(super) fn expand(&mut self, wire: &MovementCompressed) -> Result<Movement, PacketError> {
        let counts_jumps = self.layout == CompressedLayout::JumpCount;
        let mut state = AvatarState::default();

        let mut bits = Bits::of(wire.temporal_data);
        let within_lap = LAP * bits.take(15) / if counts_jumps { 32_768 } else { 32_767 };
        state.movement_blend = bits.take(2) as f32;
        state.slide_blend = bits.unit(1);
        state.stunned = bits.flag();
        state.grounded = bits.flag();
        state.jump_count = bits.take(if counts_jumps { 2 } else { 1 }).cast_signed();
        state.long_jump = bits.flag();
        state.falling = bits.flag();
        state.long_fall = bits.flag();
        state.yaw = bits.unit(6) * 360.0;
        // The jump count pushed the tier's high bit out of the word. Unity reads what is left so.
        let tier = if counts_jumps { bits.take(1) * 3 } else { bits.take(2) };

        let (ground_bits, velocity_bits, top_speed) = match tier {
            0 | 1 => (10, 4, 4.0),
            2 => (8, 6, 12.0),
            _ => (8, 6, 50.0),
        };
        let mut bits = Bits(wire.movement_data.cast_unsigned());
        let parcel = self.grid.parcel(bits.take(17).cast_signed());
        let origin = parcel.ok_or(PacketError::BadNumber("parcel index"))?.origin();
        // The top code stands for the far edge, which belongs to the next parcel.
        let inside = Parcel::SIZE - Update::EDGE_MARGIN;
        let [x, z] =
            origin.map(|corner| corner + (bits.unit(ground_bits) * Parcel::SIZE).min(inside));
        state.position = [x, bits.unit(13) * MAX_HEIGHT, z];
        state.velocity = std::array::from_fn(|_| bits.signed_unit(velocity_bits) * top_speed);

        if counts_jumps {
            let mut bits = Bits::of(wire.head_sync_data);
            let (pitch, yaw) = (bits.unit(6) * 360.0, bits.unit(6) * 360.0);
            state.head_pitch = bits.flag().then_some(pitch);
            state.head_yaw = bits.flag().then_some(yaw);

            let mut bits = Bits::of(wire.point_at_data);
            let target = state.position.map(|from| {
                let root = bits.signed_unit(10);
                from + root * root.abs() * MAX_POINTING_DISTANCE
            });
            state.point_at = bits.flag().then_some(target);
        }
        Ok(Movement::new(self.unwrap_timestamp(within_lap), normalized(state)?))
    }

    fn unwrap_timestamp(&mut self, within_lap: Duration) -> Duration {
        let latest = self.latest.unwrap_or(within_lap);
        let laps = u32::try_from(latest.as_millis() / LAP.as_millis()).unwrap_or(u32::MAX);
        let same_lap = LAP * laps + within_lap;
        let jump = LAP * 3 / 4;
        if same_lap > latest + jump && laps > 0 {
            // A straggler from before the wrap, such as the copy from a slower room.
            return same_lap - LAP;
        }
        let timestamp = if same_lap + jump < latest { same_lap + LAP } else { same_lap };
        self.latest = Some(timestamp);
        timestamp
    }
}
