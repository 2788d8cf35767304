//! Emits `FlatDelta`: the delta as an array with a presence mask, and a straight-line parser.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use prost_reflect::{DescriptorPool, FieldDescriptor, Kind};

const ENVELOPE: &str = "decentraland.pulse.ServerMessage";
const DELTA_FIELD: &str = "player_state_delta";
const WIRE_VARINT: u32 = 0;
const WIRE_LENGTH_DELIMITED: u32 = 2;

/// The pieces of code that repeat for each field.
#[derive(Default)]
struct Parts {
    members: String,
    constants: String,
    reads: String,
    header_copies: String,
    optional_copies: String,
    optional_count: usize,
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
    let Parts { members, constants, reads, header_copies, optional_copies, optional_count } = parts;
    let (name, envelope_key) = (delta.name(), key(envelope.number(), WIRE_LENGTH_DELIMITED));
    Ok(format!(
        "/// A [`{name}`] laid out for the hot path: its optional fields are an array and a bit mask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FlatDelta {{{members}
    present: u32,
    codes: [u32; Self::FIELDS],
}}

impl FlatDelta {{
    /// How many optional fields there are.
    pub const FIELDS: usize = {optional_count};{constants}

    /// Bit `i` is set if the field with index `i` is present.
    #[inline]
    pub fn present(&self) -> u32 {{
        self.present
    }}

    /// The optional fields by index, 0 where absent. Signed fields are in two's complement.
    #[inline]
    pub fn codes(&self) -> &[u32; Self::FIELDS] {{
        &self.codes
    }}

    /// Parses a `ServerMessage` that holds one delta in the order and form that encoders write.
    ///
    /// `None` is no verdict: the bytes may be another message, an unusual encoding or garbage,
    /// so pass them to prost. `Some` always equals what prost would read.
    #[inline]
    #[allow(clippy::field_reassign_with_default)]
    pub fn parse(bytes: &[u8]) -> Option<Self> {{
        let mut reader = crate::varint::Reader::of_sole_message(bytes, {envelope_key})?;
        let mut delta = Self::default();{reads}
        reader.is_empty().then_some(delta)
    }}

    #[inline(always)]
    fn set(&mut self, index: usize, code: Option<u32>) {{
        if let Some(code) = code {{
            self.present |= 1 << index;
            self.codes[index] = code;
        }}
    }}
}}

impl From<&{name}> for FlatDelta {{
    fn from(message: &{name}) -> Self {{
        let mut delta = Self {{{header_copies}
            ..Self::default()
        }};{optional_copies}
        delta
    }}
}}
"
    ))
}

impl Parts {
    fn add(&mut self, field: &FieldDescriptor) -> Result<()> {
        let (name, key) = (field.name(), key(field.number(), WIRE_VARINT));
        let signed = matches!(field.kind(), Kind::Int32 | Kind::Enum(_));
        let fits = field.kind() == Kind::Uint32 || signed && field.supports_presence();
        ensure!(
            fits && !field.is_list() && self.optional_count < 32,
            "field {} does not fit the fast path, which takes uint32 and up to 32 optional \
             uint32, int32 or enum fields",
            field.full_name()
        );
        if field.supports_presence() {
            let (constant, index) = (name.to_uppercase(), self.optional_count);
            let cast = if signed { ".map(|code| code as u32)" } else { "" };
            write!(self.constants, "\n    /// The index of `{name}`.")?;
            write!(self.constants, "\n    pub const {constant}: usize = {index};")?;
            write!(self.reads, "\n        delta.set(Self::{constant}, reader.field({key}));")?;
            write!(
                self.optional_copies,
                "\n        delta.set(Self::{constant}, message.{name}{cast});"
            )?;
            self.optional_count += 1;
        } else {
            write!(self.members, "\n    /// The message's `{name}`.\n    pub {name}: u32,")?;
            write!(self.reads, "\n        delta.{name} = reader.field({key}).unwrap_or(0);")?;
            write!(self.header_copies, "\n            {name}: message.{name},")?;
        }
        Ok(())
    }
}

/// A field's key on the wire, as a Rust array.
fn key(number: u32, wire_type: u32) -> String {
    let mut bytes = Vec::new();
    prost_reflect::prost::encoding::encode_varint(u64::from(number << 3 | wire_type), &mut bytes);
    format!("{bytes:?}")
}
