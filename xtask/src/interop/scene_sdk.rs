//! The official scene SDK must fire exactly the expected events for the bytes of `pulse scene`.

mod model;
mod scripts;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::shell::{cache, capture, command, npm_install, root, run};
use model::{Model, Tick};

/// `@dcl/ecs` needs `long` and `protobufjs` without saying so. The override keeps the SDK's
/// command-line tool, some 300 packages that are not used here, from being installed.
const PACKAGES: &str = r#"{
    "private": true,
    "dependencies": {
        "@dcl/ecs": "7.28.0",
        "@dcl/sdk": "7.28.0",
        "esbuild": "0.25.0",
        "long": "5.3.2",
        "protobufjs": "7.2.4"
    },
    "overrides": { "@dcl/sdk-commands": "npm:long@5.3.2" }
}"#;

/// One scene from its start to its stop.
#[derive(Default)]
struct Life {
    title: String,
    batches: Vec<Value>,
    /// The script's line, and what the model expects of that tick.
    expected: Vec<(usize, Tick)>,
}

pub(super) fn check() -> Result<()> {
    let sdk = npm_install("scene-sdk", PACKAGES)?;
    let folder = cache("scene-scripts")?;
    run(&mut command("cargo build --quiet --package pulse-cli"))?;
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let pulse = root().join(target).join("debug/pulse");

    let mut lives = Vec::new();
    for (name, steps) in scripts::all()? {
        let script = folder.join(format!("{name}.jsonl"));
        std::fs::write(&script, steps.iter().map(|step| format!("{step}\n")).collect::<String>())?;
        lives.extend(play(&pulse, &script, &steps)?);
    }

    let input = folder.join("batches.json");
    std::fs::write(
        &input,
        json!(lives.iter().map(|life| &life.batches).collect::<Vec<_>>()).to_string(),
    )?;
    let observer = root().join("xtask/interop/scene-sdk.mjs");
    let seen = capture(command("node").arg(observer).arg(input).current_dir(sdk))?;
    let seen: Vec<Vec<Value>> = serde_json::from_str(&seen)?;
    ensure!(seen.len() == lives.len(), "the SDK ran {} of {} scenes", seen.len(), lives.len());

    let (mut ticks, mut events) = (0, 0);
    for (life, seen) in lives.iter().zip(seen) {
        ensure!(seen.len() == life.expected.len(), "{}: ticks are missing", life.title);
        for ((line, expected), seen) in life.expected.iter().zip(seen) {
            compare(expected, seen).with_context(|| format!("{}, line {line}", life.title))?;
            (ticks, events) = (ticks + 1, events + expected.leaves.len() + expected.enters.len());
        }
    }
    println!(
        "the SDK fired the {events} expected events in {ticks} ticks of {} scenes",
        lives.len()
    );
    Ok(())
}

/// Runs a script through both the program and the model.
fn play(pulse: &Path, script: &Path, steps: &[Value]) -> Result<Vec<Life>> {
    let output =
        std::process::Command::new(pulse).args(["scene", "--json"]).arg(script).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let reports = String::from_utf8(output.stdout)?;
    ensure!(reports.lines().count() == steps.len(), "expected a line for each step");

    let (mut model, mut running, mut ended) = (Model::default(), BTreeMap::new(), Vec::new());
    for (line, (step, report)) in (1..).zip(steps.iter().zip(reports.lines())) {
        if let Some(id) = step["start"].as_str().or(step["stop"].as_str()) {
            ended.extend(running.remove(id));
        }
        model.apply(step);
        if step["hold"] == true {
            continue;
        }
        let report: Value = serde_json::from_str(report)?;
        for (id, tick) in model.tick() {
            let mut scenes = report["scenes"].as_array().into_iter().flatten();
            let scene = scenes.find(|scene| scene["id"] == id).context("a scene is missing")?;
            let title = format!("scene {id} of {}", script.display());
            let life = running.entry(id).or_insert(Life { title, ..Life::default() });
            life.batches.push(scene["hex"].clone());
            life.expected.push((line, tick));
        }
    }
    Ok(ended.into_iter().chain(running.into_values()).collect())
}

/// Within a tick the leaves must precede the enters; the order of each is the SDK's business.
fn compare(expected: &Tick, mut seen: Value) -> Result<()> {
    let events: Vec<String> = serde_json::from_value(seen["events"].take())?;
    let (leaves, enters) =
        events.split_at(events.iter().take_while(|e| e.starts_with("leave")).count());
    let sorted = |texts: &[String], prefix| {
        let mut texts: Vec<_> = texts.iter().map(|text| text.replace(prefix, "")).collect();
        texts.sort();
        texts
    };
    let mut players: Vec<String> = serde_json::from_value(seen["players"].take())?;
    players.sort();
    let tick = Tick { leaves: sorted(leaves, "leave "), enters: sorted(enters, "enter "), players };
    ensure!(tick == *expected, "expected {expected:?}, but the SDK saw {tick:?}");
    ensure!(seen["reply"] == 0, "the scene objected with {} bytes", seen["reply"]);
    Ok(())
}
