//! First inputs, made from the workspace's test vectors whenever a target starts.

use std::fs;
use std::path::Path;

use serde_json::Value;

const HERE: &str = env!("CARGO_MANIFEST_DIR");

/// Writes `seeds` where `cargo xtask fuzz` looks for the corpus of `target`.
pub fn plant(target: &str, seeds: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = Path::new(HERE).join("corpus").join(target);
    fs::create_dir_all(&corpus).expect("the corpus folder is writable");
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("a seed is writable");
    }
}

/// A file of the workspace.
pub fn file(path: &str) -> Vec<u8> {
    fs::read(Path::new(HERE).join("..").join(path)).unwrap_or_else(|e| panic!("{path}: {e}"))
}

/// The items of a JSON array, or the lines of JSON Lines.
pub fn rows(path: &str) -> Vec<Value> {
    let bytes = file(path);
    let values = serde_json::Deserializer::from_slice(&bytes).into_iter();
    let items = |value: Result<_, _>| match value.unwrap_or_else(|e| panic!("{path}: {e}")) {
        Value::Array(items) => items,
        line => vec![line],
    };
    values.flat_map(items).collect()
}

/// The bytes under a row's `hex` key.
pub fn hex_of(row: &Value) -> Vec<u8> {
    hex::decode(row["hex"].as_str().expect("the row has hex")).expect("the hex is valid")
}

/// The paths of the reference server's recorded traces.
pub fn traces() -> [String; 4] {
    ["events", "lifecycle", "tiers", "walk"]
        .map(|name| format!("pulse-core/tests/vectors/pulse/{name}.trace.jsonl"))
}
