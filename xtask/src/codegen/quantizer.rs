//! Reads and checks a field's `quantized` or `quantized_power` option.

use anyhow::{Context, Result, bail, ensure};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind};
use pulse_quant::{Linear, MAX_BITS, PowerLaw};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantizer {
    Linear { min: f32, max: f32, bits: u32 },
    PowerLaw { max: f32, pow: f32, bits: u32 },
}

impl Quantizer {
    /// The field's quantizer, if it has one.
    pub(crate) fn of(field: &FieldDescriptor) -> Result<Option<Self>> {
        Self::read(field).with_context(|| format!("bad option on field {}", field.full_name()))
    }

    fn read(field: &FieldDescriptor) -> Result<Option<Self>> {
        let quantizer = match (option(field, "quantized"), option(field, "quantized_power")) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => bail!("it has both quantized and quantized_power; keep one"),
            (Some(option), None) => {
                let (min, max, bits) =
                    (float(&option, "min"), float(&option, "max"), bits(&option));
                ensure!(
                    Linear::new(min, max, bits).is_some(),
                    "quantized needs a finite min below max and bits from 1 to {MAX_BITS}; \
                     got min {min}, max {max}, bits {bits}"
                );
                Self::Linear { min, max, bits }
            }
            (None, Some(option)) => {
                let (max, pow, bits) =
                    (float(&option, "max"), float(&option, "pow"), bits(&option));
                ensure!(
                    PowerLaw::new(max, pow, bits).is_some(),
                    "quantized_power needs a positive max and pow and bits from 2 to {MAX_BITS}; \
                     got max {max}, pow {pow}, bits {bits}"
                );
                Self::PowerLaw { max, pow, bits }
            }
        };
        let in_oneof = field.containing_oneof().is_some_and(|oneof| !oneof.is_synthetic());
        ensure!(
            field.kind() == Kind::Uint32 && !field.is_list() && !in_oneof,
            "only a single uint32 outside a oneof can be quantized"
        );
        Ok(Some(quantizer))
    }

    pub(super) fn bits(self) -> u32 {
        let (Self::Linear { bits, .. } | Self::PowerLaw { bits, .. }) = self;
        bits
    }

    /// The Rust type and the arguments of its constructor.
    pub(super) fn rust(self) -> (&'static str, String) {
        match self {
            Self::Linear { min, max, bits } => ("Linear", format!("{min:?}, {max:?}, {bits}")),
            Self::PowerLaw { max, pow, bits } => ("PowerLaw", format!("{max:?}, {pow:?}, {bits}")),
        }
    }
}

fn option(field: &FieldDescriptor, name: &str) -> Option<DynamicMessage> {
    let extension =
        field.parent_pool().get_extension_by_name(&format!("decentraland.common.{name}"))?;
    let options = field.options();
    options
        .has_extension(&extension)
        .then(|| options.get_extension(&extension).as_message().cloned())?
}

fn float(option: &DynamicMessage, name: &str) -> f32 {
    option.get_field_by_name(name).and_then(|value| value.as_f32()).unwrap_or_default()
}

fn bits(option: &DynamicMessage) -> u32 {
    option.get_field_by_name("bits").and_then(|value| value.as_u32()).unwrap_or_default()
}
