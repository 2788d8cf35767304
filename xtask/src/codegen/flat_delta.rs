//! Emits `FlatDelta`: the delta as an array with a presence mask, and its parser.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use prost_reflect::prost::encoding::encode_varint;
use prost_reflect::{DescriptorPool, FieldDescriptor, Kind};

const ENVELOPE: &str = "decentraland.pulse.ServerMessage";
const DELTA_FIELD: &str = "player_state_delta";
const WIRE_LENGTH_DELIMITED: u32 = 2;

/// The pieces of code that repeat for each field.
#[derive(Default)]
struct Parts {
    constants: String,
    getters: String,
    copies: String,
    /// A bit for each field number.
    known: u32,
    optional_numbers: Vec<u32>,
}

pub(super) fn generate(pool: &DescriptorPool) -> Result<String> {
    let envelope =
        pool.get_message_by_name(ENVELOPE).and_then(|m| m.get_field_by_name(DELTA_FIELD));
    let envelope = envelope.with_context(|| format!("{ENVELOPE} has no {DELTA_FIELD}"))?;
    let delta = envelope.kind().as_message().cloned().context("the delta is not a message")?;
    let mut parts = Parts::default();
    for field in delta.fields() {
        parts.add(&field)?;
    }
    let Parts { constants, getters, copies, known, optional_numbers } = parts;
    let first = optional_numbers.first().context("the delta has no optional field")?;
    let (name, count) = (delta.name(), optional_numbers.len());
    let mut envelope_key = Vec::new();
    encode_varint((envelope.number() << 3 | WIRE_LENGTH_DELIMITED).into(), &mut envelope_key);
    Ok(format!(
        "/// A [`{name}`] laid out for the hot path: its optional fields are an array and a bit mask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FlatDelta {{
    /// By field number.
    slots: [u32; crate::varint::SLOTS],
    present: u32,
}}

impl FlatDelta {{
    /// How many optional fields there are.
    pub const FIELDS: usize = {count};{constants}
{getters}
    /// Bit `i` is set if the optional field with index `i` is present.
    #[inline]
    pub fn present(&self) -> u32 {{
        self.present
    }}

    /// The optional fields by index, 0 where absent. Signed fields are in two's complement.
    #[inline]
    pub fn codes(&self) -> &[u32] {{
        &self.slots[{first}..{first} + Self::FIELDS]
    }}

    /// Parses a `ServerMessage` that holds one delta in the form that encoders write.
    ///
    /// `None` is no verdict: the bytes may be another message, an unusual encoding or garbage,
    /// so pass them to prost. `Some` always equals what prost would read.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<Self> {{
        Self::parse_with(bytes, |delta| *delta)
    }}

    /// Like [`Self::parse`], and lends the delta to `take`, which spares copying it.
    #[inline(always)]
    pub fn parse_with<T>(bytes: &[u8], take: impl FnOnce(&Self) -> T) -> Option<T> {{
        let body = crate::varint::sole_message(bytes, {envelope_key:?})?;
        let mut delta = Self::default();
        let written = crate::varint::read_fields(body, &mut delta.slots)?;
        delta.present = written >> {first};
        if written & !{known:#x} != 0 {{
            return None;
        }}
        Some(take(&delta))
    }}

    fn set(&mut self, index: usize, code: Option<u32>) {{
        if let Some(code) = code {{
            self.present |= 1 << index;
            self.slots[{first} + index] = code;
        }}
    }}
}}

impl From<&{name}> for FlatDelta {{
    fn from(message: &{name}) -> Self {{
        let mut delta = Self::default();{copies}
        delta
    }}
}}
"
    ))
}

impl Parts {
    fn add(&mut self, field: &FieldDescriptor) -> Result<()> {
        let (name, number, is_optional) = (field.name(), field.number(), field.supports_presence());
        let is_signed = matches!(field.kind(), Kind::Int32 | Kind::Enum(_));
        let is_in_place =
            self.optional_numbers.last().is_none_or(|last| is_optional && number == last + 1);
        ensure!(
            (field.kind() == Kind::Uint32 || is_signed && is_optional)
                && !field.is_list()
                && is_in_place
                && number < 32,
            "field {} does not fit the fast path, which takes uint32 fields and then optional \
             uint32, int32 or enum fields with consecutive numbers below 32",
            field.full_name()
        );
        self.known |= 1 << number;
        if is_optional {
            let (constant, index) = (name.to_uppercase(), self.optional_numbers.len());
            let cast = if is_signed { ".map(|code| code as u32)" } else { "" };
            write!(self.constants, "\n    /// The index of `{name}`.")?;
            write!(self.constants, "\n    pub const {constant}: usize = {index};")?;
            write!(self.copies, "\n        delta.set(Self::{constant}, message.{name}{cast});")?;
            self.optional_numbers.push(number);
        } else {
            write!(
                self.getters,
                "
    /// The message's `{name}`.
    #[inline]
    pub fn {name}(&self) -> u32 {{
        self.slots[{number}]
    }}
"
            )?;
            write!(self.copies, "\n        delta.slots[{number}] = message.{name};")?;
        }
        Ok(())
    }
}
