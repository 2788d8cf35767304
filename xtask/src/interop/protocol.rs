//! Compares our `.proto` files with Decentraland's published ones.
//!
//! Every message, field, enum value and quantizer of ours must equal theirs. In the Pulse package
//! they must also have nothing that we lack.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use prost_reflect::{DescriptorPool, FieldDescriptor};

use crate::codegen::{self, quantizer::Quantizer};
use crate::shell;

const MANIFEST: &str = r#"{
  "private": true,
  "dependencies": { "@dcl/protocol": "1.0.0-35600014993.commit-874bb91" }
}"#;

/// Deployed servers speak this form, but the published package no longer holds it.
const UNPUBLISHED: &str = "decentraland.pulse_single_realm.";

pub(super) fn check() -> Result<()> {
    let ours = codegen::our_schema()?;
    let include =
        shell::npm_install("protocol", MANIFEST)?.join("node_modules/@dcl/protocol/proto");
    let files =
        ours.files().filter(|file| !format!("{}.", file.package_name()).starts_with(UNPUBLISHED));
    let names: Vec<String> = files.map(|file| file.name().to_owned()).collect();
    let (ours, theirs) = (facts(&ours)?, facts(&codegen::compile(&include, &names)?)?);

    let only_ours = ours.difference(&theirs).filter(|fact| !fact.starts_with(UNPUBLISHED));
    let only_theirs =
        theirs.difference(&ours).filter(|fact| fact.starts_with("decentraland.pulse."));
    let differences: Vec<String> = (only_ours.map(|fact| format!("only ours:   {fact}")))
        .chain(only_theirs.map(|fact| format!("only theirs: {fact}")))
        .collect();
    ensure!(differences.is_empty(), "the schemas differ:\n{}", differences.join("\n"));
    println!("{} declarations agree with @dcl/protocol", ours.intersection(&theirs).count());
    Ok(())
}

/// One line for each thing in a schema that matters on the wire or in a name.
fn facts(pool: &DescriptorPool) -> Result<BTreeSet<String>> {
    let mut facts = BTreeSet::new();
    for message in pool.all_messages() {
        facts.insert(message.full_name().to_owned());
        for field in message.fields() {
            facts.insert(describe(&field)?);
        }
    }
    for enumeration in pool.all_enums() {
        facts.extend(enumeration.values().map(|v| format!("{} = {}", v.full_name(), v.number())));
    }
    facts.extend(pool.all_extensions().map(|e| format!("{} = {}", e.full_name(), e.number())));
    facts.retain(|fact| fact.starts_with("decentraland."));
    Ok(facts)
}

fn describe(field: &FieldDescriptor) -> Result<String> {
    Ok(format!(
        "{} = {}: {:?} {:?}, oneof {:?}, {:?}",
        field.full_name(),
        field.number(),
        field.cardinality(),
        field.kind(),
        field.containing_oneof().map(|oneof| oneof.name().to_owned()),
        Quantizer::of(field)?,
    ))
}
