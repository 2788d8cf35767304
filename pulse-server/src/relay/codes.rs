//! An avatar's 18 quantized fields as an array, so that sets of them can be bit masks.

use pulse_proto::pulse::{FlatDelta as Field, PlayerAnimationFlags, PlayerState, StateField};
use pulse_quant::ParcelGrid;

/// A bit for each field, at the field's index.
pub(super) type FieldMask = u32;

pub(super) const FIELD_COUNT: usize = Field::FIELDS;

/// Raw codes. Only head angles and the point-at target can be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Codes {
    /// Zero where absent.
    pub(super) values: [u32; FIELD_COUNT],
    pub(super) present: FieldMask,
}

/// Too subtle to see from afar.
pub(super) const DETAIL: FieldMask =
    1 << Field::SLIDE_BLEND | 1 << Field::HEAD_YAW | 1 << Field::HEAD_PITCH;
/// What an observer can estimate from positions.
pub(super) const MOTION: FieldMask = 1 << Field::VELOCITY_X
    | 1 << Field::VELOCITY_Y
    | 1 << Field::VELOCITY_Z
    | 1 << Field::MOVEMENT_BLEND;

impl Codes {
    fn new(codes: [Option<u32>; FIELD_COUNT]) -> Self {
        let present = mask_of(|field| codes[field].is_some());
        Self { values: codes.map(|code| code.unwrap_or(0)), present }
    }

    fn get(&self, field: usize) -> Option<u32> {
        (self.present & 1 << field != 0).then_some(self.values[field])
    }

    pub(super) fn parcel_index(&self) -> i32 {
        self.values[Field::PARCEL_INDEX] as i32
    }

    pub(super) fn differences(&self, other: &Self) -> FieldMask {
        mask_of(|field| self.values[field] != other.values[field]) | self.present ^ other.present
    }

    pub(super) fn to_state(self) -> PlayerState {
        PlayerState::from_codes(|field| self.get(field))
    }
}

/// The fields for which `test` holds.
#[inline]
pub(super) fn mask_of(test: impl Fn(usize) -> bool) -> FieldMask {
    (0..FIELD_COUNT).fold(0, |mask, field| mask | FieldMask::from(test(field)) << field)
}

/// A state whose every code is in range, with the position that it stands for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pose {
    pub(super) codes: Codes,
    /// World x and z, in metres.
    pub(super) ground: [f32; 2],
}

impl Pose {
    pub(super) fn validate(state: Option<&PlayerState>, grid: &ParcelGrid) -> Option<Self> {
        let state = state?;
        let [x, z] = grid.parcel(state.parcel_index)?.origin();
        let mut codes = state.to_codes();
        let fits = |(code, field): (&Option<u32>, &StateField)| {
            u64::from(code.unwrap_or(0)) >> field.bits == 0
        };
        codes.iter().zip(&StateField::ALL).all(fits).then_some(())?;

        let target = &mut codes[Field::POINT_AT_X..=Field::POINT_AT_Z];
        let pointing = state.state_flags & PlayerAnimationFlags::PointingAt as u32 != 0;
        if !pointing || target.contains(&None) {
            target.fill(None);
        }
        let ground = [x + state.position_x_dequantized(), z + state.position_z_dequantized()];
        Some(Self { codes: Codes::new(codes), ground })
    }

    /// A teleport stops an avatar, but leaves it facing, looking and pointing as it was.
    pub(super) fn facing_as(mut self, before: &Codes) -> Self {
        let angles = [Field::ROTATION_Y, Field::HEAD_YAW, Field::HEAD_PITCH];
        let kept = |field| angles.contains(&field) || field >= Field::POINT_AT_X;
        let source = |field| if kept(field) { before } else { &self.codes };
        self.codes = Codes::new(std::array::from_fn(|field| source(field).get(field)));
        self
    }
}

impl Default for Codes {
    fn default() -> Self {
        Self::new(PlayerState::default().to_codes())
    }
}
