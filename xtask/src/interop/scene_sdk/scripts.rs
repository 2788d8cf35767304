//! The scripts that are played: written ones, and random ones from fixed seeds.

use anyhow::Result;
use serde_json::{Value, json};

use crate::shell::root;

const RANDOM_SCRIPTS: u64 = 40;
const INSIDE: [i64; 3] = [8, 0, 8];
const OUTSIDE: [i64; 3] = [8, 0, 40];

pub(super) fn all() -> Result<Vec<(String, Vec<Value>)>> {
    let example = std::fs::read_to_string(root().join("examples/plaza.scene.jsonl"))?;
    let example = example.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let written = [("example", example), ("one-batch", one_batch()), ("crowd", crowd())];
    let written = written.map(|(name, steps)| (name.to_owned(), steps));
    let random = (0..RANDOM_SCRIPTS).map(|seed| (format!("random-{seed}"), random(seed)));
    Ok(written.into_iter().chain(random).collect())
}

fn address(number: u64) -> String {
    format!("0x{:040x}", 0xa0000 + number)
}

fn host(at: [i64; 3]) -> Value {
    json!({"host": address(0), "name": "Host", "at": at})
}

fn player(number: u64, at: [i64; 3]) -> Value {
    json!({"player": address(number), "name": format!("Player {number}"), "at": at})
}

fn gone(number: u64) -> Value {
    json!({"gone": address(number)})
}

fn held(mut step: Value) -> Value {
    step["hold"] = true.into();
    step
}

/// Scene `number` of a row that runs east from x = -32, with a gap after the second.
fn start(number: u64) -> Value {
    let parcels = [json!([[-2, 0], [-1, 0], [-1, -1]]), json!([[0, 0]]), json!([[2, 0]])];
    match parcels.get(number as usize) {
        Some(parcels) => {
            json!({"start": format!("s{number}"), "base": parcels[0], "parcels": parcels})
        }
        None => json!({"start": format!("s{number}"), "global": true}),
    }
}

/// The changes that are easiest to get wrong when they share a tick.
fn one_batch() -> Vec<Value> {
    let opening = [host(INSIDE), start(1), player(1, INSIDE)];
    let replace = [held(gone(1)), player(2, INSIDE)];
    let leave_and_return = [held(player(2, OUTSIDE)), player(2, INSIDE)];
    let pass_through = [held(player(3, INSIDE)), player(3, OUTSIDE)];
    let swap_entities = [held(gone(2)), held(player(3, INSIDE)), player(2, INSIDE)];
    let host_returns = [held(host(OUTSIDE)), host(INSIDE), host(OUTSIDE)];
    [&opening[..], &replace, &leave_and_return, &pass_through, &swap_entities, &host_returns]
        .concat()
}

/// A thousand come and go; then more than fit arrive, and some make room.
fn crowd() -> Vec<Value> {
    let mut steps = vec![host(INSIDE), start(1)];
    steps.extend((1..=1000).flat_map(|number| [player(number, INSIDE), gone(number)]));
    steps.extend((2001..=2227).map(|number| player(number, INSIDE)));
    steps.extend([gone(2100), gone(2226), player(2001, OUTSIDE), host(OUTSIDE), host(INSIDE)]);
    steps
}

fn random(seed: u64) -> Vec<Value> {
    let mut state = seed;
    let mut below = |limit: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(0x1405_7b7e_f767_814f);
        (state >> 33) % limit
    };
    let mut steps = vec![start(0), start(1), start(2), start(3)];
    for _ in 0..300 {
        let (number, scene) = (1 + below(8), below(4));
        let at = [below(80) as i64 - 32, 0, below(20) as i64 - 2];
        let step = match below(40) {
            0..=5 => host(at),
            6..=19 => json!({"player": address(number), "at": at}),
            20..=29 => player(number, at),
            30..=32 => json!({"player": address(number), "name": format!("Name {}", below(3))}),
            33..=34 => json!({"player": address(number), "emote": "wave"}),
            35..=37 => gone(number),
            38 => json!({"room": format!("s{scene}"), "connected": below(2) == 0}),
            _ => {
                steps.extend((below(2) == 0).then(|| json!({"stop": format!("s{scene}")})));
                start(scene)
            }
        };
        steps.push(if below(3) == 0 { held(step) } else { step });
    }
    steps
}
