//! Emits the table of an avatar's fields, and conversions between messages and arrays of codes.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use prost_reflect::{DescriptorPool, Kind};

use super::quantizer::Quantizer;

const STATE: &str = "decentraland.pulse.PlayerState";
const DELTA: &str = "decentraland.pulse.PlayerStateDeltaTier0";

/// The pieces of code that repeat for each field.
#[derive(Default)]
struct Parts {
    table: String,
    state_to_codes: String,
    codes_to_state: String,
    codes_to_delta: String,
}

/// The order is that of the delta's optional fields, which `FlatDelta` numbers.
pub(super) fn generate(pool: &DescriptorPool) -> Result<String> {
    let message = |name| pool.get_message_by_name(name).with_context(|| format!("no {name}"));
    let (state, delta) = (message(STATE)?, message(DELTA)?);
    let fields: Vec<_> = delta.fields().filter(|field| field.supports_presence()).collect();
    ensure!(fields.len() == state.fields().len(), "{DELTA} must have every field of {STATE}");

    let mut parts = Parts::default();
    for field in fields {
        let (name, quantizer) = (field.name(), Quantizer::of(&field)?);
        let twin =
            state.get_field_by_name(name).with_context(|| format!("{STATE} has no {name}"))?;
        ensure!(
            twin.kind() == field.kind() && Quantizer::of(&twin)? == quantizer,
            "field {name} differs between {STATE} and {DELTA}"
        );
        let (bits, is_signed) =
            (quantizer.map_or(u32::BITS, Quantizer::bits), field.kind() != Kind::Uint32);
        let cast =
            |to| if is_signed { format!(".map(|code| code as {to})") } else { String::new() };
        let code = format!("code(FlatDelta::{}){}", name.to_uppercase(), cast("i32"));
        let (read, fallback) = match (twin.supports_presence(), is_signed) {
            (true, _) => (format!("self.{name}{}", cast("u32")), ""),
            (false, true) => (format!("Some(self.{name} as u32)"), ".unwrap_or(0)"),
            (false, false) => (format!("Some(self.{name})"), ".unwrap_or(0)"),
        };
        write!(
            parts.table,
            "\n        StateField {{ name: {name:?}, bits: {bits}, is_signed: {is_signed} }},"
        )?;
        write!(parts.state_to_codes, "\n            {read},")?;
        write!(parts.codes_to_state, "\n            {name}: {code}{fallback},")?;
        write!(parts.codes_to_delta, "\n            {name}: {code},")?;
    }
    let Parts { table, state_to_codes, codes_to_state, codes_to_delta } = parts;
    let (state, delta) = (state.name(), delta.name());
    Ok(format!(
        "/// One of the fields in which Pulse carries an avatar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateField {{
    /// Its name in the schema.
    pub name: &'static str,
    /// How many bits a valid code has.
    pub bits: u32,
    /// Whether its code is an `i32` in two's complement.
    pub is_signed: bool,
}}

impl StateField {{
    /// Every field, at the index that [`FlatDelta`] gives it.
    pub const ALL: [Self; FlatDelta::FIELDS] = [{table}
    ];
}}

impl {state} {{
    /// The codes in the order of [`StateField::ALL`]. Only an optional field can be `None`.
    #[inline]
    pub fn to_codes(&self) -> [Option<u32>; FlatDelta::FIELDS] {{
        [{state_to_codes}
        ]
    }}

    /// The state that has `code(index)` in each field. A field that cannot be absent takes `None` as 0.
    #[inline]
    pub fn from_codes(code: impl Fn(usize) -> Option<u32>) -> Self {{
        Self {{{codes_to_state}
        }}
    }}
}}

impl {delta} {{
    /// The delta that has `code(index)` in each field of the state, and no ids or times yet.
    #[inline]
    pub fn from_codes(code: impl Fn(usize) -> Option<u32>) -> Self {{
        Self {{{codes_to_delta}
            ..Self::default()
        }}
    }}
}}
"
    ))
}
