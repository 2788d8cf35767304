//! An avatar's 18 quantized fields as an array, so that sets of them can be bit masks.

use pulse_proto::pulse::{PlayerAnimationFlags, PlayerState, PlayerStateDeltaTier0};
use pulse_quant::ParcelGrid;

/// A bit for each field, at the field's index.
pub(super) type FieldMask = u32;

pub(super) const FIELD_COUNT: usize = 18;

/// Raw codes. Only head angles and the point-at target can be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Codes(pub(super) [Option<u32>; FIELD_COUNT]);

/// Lists each field once: its index's name, its name in both messages, and its width in bits.
macro_rules! fields {
    (
        always { $($Always:ident $always:ident $always_bits:literal,)* }
        optional { $($Optional:ident $optional:ident $optional_bits:literal,)* }
    ) => {
        #[derive(Clone, Copy)]
        enum Field { $($Always,)* $($Optional,)* }

        const BITS: [u32; FIELD_COUNT] = [$($always_bits,)* $($optional_bits,)*];

        impl Codes {
            fn unchecked(state: &PlayerState) -> Self {
                Self([$(Some(state.$always as u32),)* $(state.$optional,)*])
            }

            pub(super) fn to_state(self) -> PlayerState {
                PlayerState {
                    $($always: self.0[Field::$Always as usize].unwrap_or(0) as _,)*
                    $($optional: self.0[Field::$Optional as usize],)*
                }
            }

            /// A delta with the fields in `mask`, and no ids or times yet.
            pub(super) fn to_delta(self, mask: FieldMask) -> PlayerStateDeltaTier0 {
                let pick = |field: Field| self.0[field as usize].filter(|_| mask & field.bit() != 0);
                PlayerStateDeltaTier0 {
                    $($always: pick(Field::$Always).map(|code| code as _),)*
                    $($optional: pick(Field::$Optional),)*
                    ..Default::default()
                }
            }
        }
    };
}

fields! {
    always {
        Parcel parcel_index 32,
        X position_x 8,
        Y position_y 13,
        Z position_z 8,
        VelocityX velocity_x 8,
        VelocityY velocity_y 8,
        VelocityZ velocity_z 8,
        Rotation rotation_y 7,
        MovementBlend movement_blend 5,
        SlideBlend slide_blend 4,
        Flags state_flags 32,
        Glide glide_state 32,
        JumpCount jump_count 32,
    }
    optional {
        HeadYaw head_yaw 7,
        HeadPitch head_pitch 7,
        PointX point_at_x 17,
        PointY point_at_y 7,
        PointZ point_at_z 17,
    }
}

impl Field {
    const fn bit(self) -> FieldMask {
        1 << self as u32
    }
}

/// Too subtle to see from afar.
pub(super) const DETAIL: FieldMask =
    Field::SlideBlend.bit() | Field::HeadYaw.bit() | Field::HeadPitch.bit();
/// What an observer can estimate from positions.
pub(super) const MOTION: FieldMask = Field::VelocityX.bit()
    | Field::VelocityY.bit()
    | Field::VelocityZ.bit()
    | Field::MovementBlend.bit();

/// A state whose every code is in range, with the position that it stands for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pose {
    pub(super) codes: Codes,
    pub(super) parcel_index: i32,
    /// World x and z, in metres.
    pub(super) ground: [f32; 2],
}

impl Pose {
    pub(super) fn validate(state: Option<&PlayerState>, grid: &ParcelGrid) -> Option<Self> {
        let state = state?;
        let [x, z] = grid.parcel(state.parcel_index)?.origin();
        let mut codes = Codes::unchecked(state);
        let fits = |(code, bits): (&Option<u32>, u32)| u64::from(code.unwrap_or(0)) >> bits == 0;
        codes.0.iter().zip(BITS).all(fits).then_some(())?;

        let target = &mut codes.0[Field::PointX as usize..=Field::PointZ as usize];
        let pointing = state.state_flags & PlayerAnimationFlags::PointingAt as u32 != 0;
        if !pointing || target.contains(&None) {
            target.fill(None);
        }
        let ground = [x + state.position_x_dequantized(), z + state.position_z_dequantized()];
        Some(Self { codes, parcel_index: state.parcel_index, ground })
    }

    /// A teleport stops an avatar, but leaves it facing, looking and pointing as it was.
    pub(super) fn facing_as(mut self, before: &Codes) -> Self {
        use Field::*;
        for field in [Rotation, HeadYaw, HeadPitch, PointX, PointY, PointZ] {
            self.codes.0[field as usize] = before.0[field as usize];
        }
        self
    }
}

impl Default for Codes {
    fn default() -> Self {
        Self::unchecked(&PlayerState::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_widths_are_those_of_the_schema() {
        let top = f32::INFINITY;
        let tops = [
            (Field::X, PlayerState::position_x_quantized(top)),
            (Field::Y, PlayerState::position_y_quantized(top)),
            (Field::Z, PlayerState::position_z_quantized(top)),
            (Field::VelocityX, PlayerState::velocity_x_quantized(-top)),
            (Field::VelocityY, PlayerState::velocity_y_quantized(-top)),
            (Field::VelocityZ, PlayerState::velocity_z_quantized(-top)),
            (Field::Rotation, PlayerState::rotation_y_quantized(top)),
            (Field::MovementBlend, PlayerState::movement_blend_quantized(top)),
            (Field::SlideBlend, PlayerState::slide_blend_quantized(top)),
            (Field::HeadYaw, PlayerState::head_yaw_quantized(top)),
            (Field::HeadPitch, PlayerState::head_pitch_quantized(top)),
            (Field::PointX, PlayerState::point_at_x_quantized(top)),
            (Field::PointY, PlayerState::point_at_y_quantized(top)),
            (Field::PointZ, PlayerState::point_at_z_quantized(top)),
        ];
        for (field, top) in tops {
            assert_eq!((1 << BITS[field as usize]) - 1, top);
        }
    }
}
