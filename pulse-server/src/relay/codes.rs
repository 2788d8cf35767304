//! An avatar's 18 quantized fields as an array, so that sets of them can be bit masks.

use pulse_proto::pulse::{
    FlatDelta as Field, PlayerAnimationFlags, PlayerState, PlayerStateDeltaTier0, StateField,
};
use pulse_quant::ParcelGrid;

/// A bit for each field, at the field's index.
pub(super) type FieldMask = u32;

pub(super) const FIELD_COUNT: usize = Field::FIELDS;

/// Raw codes. Only head angles and the point-at target can be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Codes(pub(super) [Option<u32>; FIELD_COUNT]);

/// Too subtle to see from afar.
pub(super) const DETAIL: FieldMask =
    1 << Field::SLIDE_BLEND | 1 << Field::HEAD_YAW | 1 << Field::HEAD_PITCH;
/// What an observer can estimate from positions.
pub(super) const MOTION: FieldMask = 1 << Field::VELOCITY_X
    | 1 << Field::VELOCITY_Y
    | 1 << Field::VELOCITY_Z
    | 1 << Field::MOVEMENT_BLEND;

impl Codes {
    pub(super) fn to_state(self) -> PlayerState {
        PlayerState::from_codes(|field| self.0[field])
    }

    /// A delta with the fields in `mask`, and no ids or times yet.
    pub(super) fn to_delta(self, mask: FieldMask) -> PlayerStateDeltaTier0 {
        PlayerStateDeltaTier0::from_codes(|field| self.0[field].filter(|_| mask & 1 << field != 0))
    }
}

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
        let mut codes = Codes(state.to_codes());
        let fits = |(code, field): (&Option<u32>, &StateField)| {
            u64::from(code.unwrap_or(0)) >> field.bits == 0
        };
        codes.0.iter().zip(&StateField::ALL).all(fits).then_some(())?;

        let target = &mut codes.0[Field::POINT_AT_X..=Field::POINT_AT_Z];
        let pointing = state.state_flags & PlayerAnimationFlags::PointingAt as u32 != 0;
        if !pointing || target.contains(&None) {
            target.fill(None);
        }
        let ground = [x + state.position_x_dequantized(), z + state.position_z_dequantized()];
        Some(Self { codes, parcel_index: state.parcel_index, ground })
    }

    /// A teleport stops an avatar, but leaves it facing, looking and pointing as it was.
    pub(super) fn facing_as(mut self, before: &Codes) -> Self {
        let angles = [Field::ROTATION_Y, Field::HEAD_YAW, Field::HEAD_PITCH];
        for field in angles.into_iter().chain(Field::POINT_AT_X..=Field::POINT_AT_Z) {
            self.codes.0[field] = before.0[field];
        }
        self
    }
}

impl Default for Codes {
    fn default() -> Self {
        Self(PlayerState::default().to_codes())
    }
}
