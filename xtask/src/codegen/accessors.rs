//! Emits the accessors of quantized fields.

use std::fmt::Write;

use anyhow::{Result, ensure};
use prost_reflect::{DescriptorPool, FieldDescriptor};

use super::quantizer::Quantizer;

/// An `impl` block for each message of `package` that has quantized fields.
pub(super) fn generate(pool: &DescriptorPool, package: &str) -> Result<String> {
    let mut code = String::new();
    for message in pool.all_messages().filter(|message| message.package_name() == package) {
        let (mut items, mut checks) = (String::new(), Vec::new());
        for field in message.fields() {
            let Some(quantizer) = Quantizer::of(&field)? else { continue };
            ensure!(
                message.parent_message().is_none(),
                "field {} is quantized inside a nested message; move that to the top level",
                field.full_name()
            );
            items += &accessors(&field, quantizer);
            checks.push(range_check(&field));
        }
        if !checks.is_empty() {
            let (name, checks) = (message.name(), checks.join("\n            && "));
            write!(
                code,
                "
impl {name} {{{items}
    /// Whether every quantized field holds a code that its quantizer can produce.
    pub fn codes_in_range(&self) -> bool {{
        {checks}
    }}
}}
"
            )?;
        }
    }
    Ok(code)
}

fn accessors(field: &FieldDescriptor, quantizer: Quantizer) -> String {
    let (name, constant) = (field.name(), field.name().to_uppercase());
    let (kind, arguments) = quantizer.rust();
    let (returns, read) = if field.supports_presence() {
        ("Option<f32>", format!("self.{name}.map(|code| Self::{constant}.decode(code))"))
    } else {
        ("f32", format!("Self::{constant}.decode(self.{name})"))
    };
    format!(
        "
    /// The quantizer of `{name}`.
    pub const {constant}: ::pulse_quant::{kind} =
        ::pulse_quant::{kind}::new({arguments}).expect(\"checked when generated\");

    /// The value that `{name}` stands for.
    #[inline]
    pub fn {name}_dequantized(&self) -> {returns} {{
        {read}
    }}

    /// The `{name}` code nearest to `value`, clamped to the field's range.
    #[inline]
    pub fn {name}_quantized(value: f32) -> u32 {{
        Self::{constant}.encode(value)
    }}

    /// The widest gap between neighbouring values of `{name}`.
    #[inline]
    pub fn {name}_step() -> f32 {{
        Self::{constant}.step()
    }}
"
    )
}

fn range_check(field: &FieldDescriptor) -> String {
    let (name, constant) = (field.name(), field.name().to_uppercase());
    if field.supports_presence() {
        format!("self.{name}.is_none_or(|code| code <= Self::{constant}.max_code())")
    } else {
        format!("self.{name} <= Self::{constant}.max_code()")
    }
}
