//! An avatar state as Pulse carries it, and its conversion to and from world units.

use std::sync::LazyLock;

use pulse_proto::pulse::{
    FlatDelta as Field, PlayerAnimationFlags as Flag, PlayerState as Wire, StateField,
};
use pulse_quant::{Parcel, ParcelGrid, signed_degrees, wrap_degrees};

use crate::AvatarState;

/// The values of the narrow fields, which every delta needs. A look-up replaces a division.
struct Tables {
    position_xz: Table,
    velocity: Table,
    yaw: Table,
    movement_blend: Table,
    slide_blend: Table,
}

struct Table([f32; 256]);

static TABLES: LazyLock<Tables> = LazyLock::new(|| Tables {
    position_xz: Table::of(|code| Wire::POSITION_X.decode(code)),
    velocity: Table::of(|code| Wire::VELOCITY_X.decode(code)),
    yaw: Table::of(|code| wrap_degrees(Wire::ROTATION_Y.decode(code))),
    movement_blend: Table::of(|code| Wire::MOVEMENT_BLEND.decode(code)),
    slide_blend: Table::of(|code| Wire::SLIDE_BLEND.decode(code)),
});

impl Table {
    fn of(decode: fn(u32) -> f32) -> Self {
        Self(std::array::from_fn(|code| decode(code as u32)))
    }

    /// A server relays no code above 255, so it matters only that one stays in range.
    #[inline]
    fn get(&self, code: u32) -> f32 {
        self.0[usize::from(code as u8)]
    }
}

/// The 18 integer fields in which Pulse carries an avatar.
///
/// The machines hold these rather than floats, so that a delta which changes only the parcel
/// still moves the avatar, and so that "unchanged" means what it means to the server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Codes(pub(crate) [u32; Field::FIELDS]);

impl Codes {
    /// Quantizes a state. `None` if its x or z is outside the grid or not finite; other values
    /// are clamped, and angles wrapped.
    pub fn quantize(state: &AvatarState, grid: &ParcelGrid) -> Option<Self> {
        let (parcel, [x, z]) = Parcel::split(state.position[0], state.position[2])?;
        let angle = |degrees| Wire::rotation_y_quantized(wrap_degrees(degrees));
        let flags = [
            (state.grounded, Flag::Grounded),
            (state.long_jump, Flag::LongJump),
            (state.long_fall, Flag::LongFall),
            (state.falling, Flag::Falling),
            (state.stunned, Flag::Stunned),
            (state.head_yaw.is_some(), Flag::HeadYaw),
            (state.head_pitch.is_some(), Flag::HeadPitch),
            (state.point_at.is_some(), Flag::PointingAt),
        ];
        Some(Self::from_wire(&Wire {
            parcel_index: grid.index(parcel)?,
            position_x: Wire::position_x_quantized(x),
            position_y: Wire::position_y_quantized(state.position[1]),
            position_z: Wire::position_z_quantized(z),
            velocity_x: Wire::velocity_x_quantized(state.velocity[0]),
            velocity_y: Wire::velocity_y_quantized(state.velocity[1]),
            velocity_z: Wire::velocity_z_quantized(state.velocity[2]),
            rotation_y: angle(state.yaw),
            movement_blend: Wire::movement_blend_quantized(state.movement_blend),
            slide_blend: Wire::slide_blend_quantized(state.slide_blend),
            head_yaw: state.head_yaw.map(angle),
            head_pitch: state.head_pitch.map(angle),
            state_flags: flags.iter().filter(|(set, _)| *set).map(|&(_, flag)| flag as u32).sum(),
            glide_state: state.glide.into(),
            jump_count: state.jump_count,
            point_at_x: state.point_at.map(|point| Wire::point_at_x_quantized(point[0])),
            point_at_y: state.point_at.map(|point| Wire::point_at_y_quantized(point[1])),
            point_at_z: state.point_at.map(|point| Wire::point_at_z_quantized(point[2])),
        }))
    }

    /// The state in world units, or `None` if the grid has no such parcel index.
    #[inline(always)]
    pub fn dequantize(&self, grid: &ParcelGrid) -> Option<AvatarState> {
        let (code, tables) = (&self.0, &*TABLES);
        let [west, south] = grid.parcel(code[Field::PARCEL_INDEX] as i32)?.origin();
        let head = |field: usize| signed_degrees(Wire::HEAD_YAW.decode(code[field]));
        Some(AvatarState {
            position: [
                west + tables.position_xz.get(code[Field::POSITION_X]),
                Wire::POSITION_Y.decode(code[Field::POSITION_Y]),
                south + tables.position_xz.get(code[Field::POSITION_Z]),
            ],
            velocity: [
                tables.velocity.get(code[Field::VELOCITY_X]),
                tables.velocity.get(code[Field::VELOCITY_Y]),
                tables.velocity.get(code[Field::VELOCITY_Z]),
            ],
            yaw: tables.yaw.get(code[Field::ROTATION_Y]),
            movement_blend: tables.movement_blend.get(code[Field::MOVEMENT_BLEND]),
            slide_blend: tables.slide_blend.get(code[Field::SLIDE_BLEND]),
            grounded: self.has(Flag::Grounded),
            long_jump: self.has(Flag::LongJump),
            long_fall: self.has(Flag::LongFall),
            falling: self.has(Flag::Falling),
            stunned: self.has(Flag::Stunned),
            head_yaw: self.has(Flag::HeadYaw).then(|| head(Field::HEAD_YAW)),
            head_pitch: self.has(Flag::HeadPitch).then(|| head(Field::HEAD_PITCH)),
            point_at: self.has(Flag::PointingAt).then(|| {
                [
                    Wire::POINT_AT_X.decode(code[Field::POINT_AT_X]),
                    Wire::POINT_AT_Y.decode(code[Field::POINT_AT_Y]),
                    Wire::POINT_AT_Z.decode(code[Field::POINT_AT_Z]),
                ]
            }),
            glide: (code[Field::GLIDE_STATE] as i32).into(),
            jump_count: code[Field::JUMP_COUNT] as i32,
        })
    }

    /// How far a true position may lie from a dequantized one on each axis: half a step.
    #[inline]
    pub fn position_precision() -> [f32; 3] {
        [Wire::POSITION_X, Wire::POSITION_Y, Wire::POSITION_Z].map(|axis| axis.step() / 2.0)
    }

    /// The height in Pulse's range that is nearest to this one.
    pub(crate) fn nearest_height(metres: f32) -> f32 {
        Wire::POSITION_Y.decode(Wire::POSITION_Y.encode(metres))
    }

    /// Whether Pulse carries this height to within 10 cm, which spares feet that sink into the ground.
    pub(crate) fn carries_height(metres: f32) -> bool {
        (Self::nearest_height(metres) - metres).abs() <= 0.1
    }

    /// Each field's protocol name and value; `None` where the field's flag is off.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, Option<i64>)> {
        StateField::ALL.into_iter().enumerate().map(|(index, field)| {
            let widen =
                |code: u32| if field.is_signed { i64::from(code as i32) } else { i64::from(code) };
            (field.name, self.if_flagged(index).map(widen))
        })
    }

    pub(crate) fn from_wire(wire: &Wire) -> Self {
        Self(wire.to_codes().map(Option::unwrap_or_default))
    }

    pub(crate) fn to_wire(self) -> Wire {
        Wire::from_codes(|index| self.if_flagged(index))
    }

    /// Whether any velocity is not zero. Code 1 is negative zero.
    #[inline]
    pub(crate) fn is_moving(&self) -> bool {
        self.0[Field::VELOCITY_X] | self.0[Field::VELOCITY_Y] | self.0[Field::VELOCITY_Z] > 1
    }

    #[inline]
    fn has(&self, flag: Flag) -> bool {
        self.0[Field::STATE_FLAGS] & flag as u32 == flag as u32
    }

    /// A field's code, unless the flag that it counts under is off.
    #[inline]
    fn if_flagged(&self, index: usize) -> Option<u32> {
        let flag = match index {
            Field::HEAD_YAW => Flag::HeadYaw,
            Field::HEAD_PITCH => Flag::HeadPitch,
            Field::POINT_AT_X | Field::POINT_AT_Y | Field::POINT_AT_Z => Flag::PointingAt,
            _ => Flag::None,
        };
        self.has(flag).then_some(self.0[index])
    }
}
