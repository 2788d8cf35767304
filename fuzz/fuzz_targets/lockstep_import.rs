//! SGCT and nDisplay files.
#![cfg_attr(fuzzing, no_main)]

use pulse_core::Instant;
use pulse_core::lockstep::Leader;
use pulse_fuzz::{accepted, assert_plain, seeds};

pulse_fuzz::target!(samples, check);

fn samples() -> [Vec<u8>; 2] {
    ["sgct.json", "corner.ndisplay"]
        .map(|name| seeds::file(&format!("lockstep/tests/samples/{name}")))
}

fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let Some(imported) = accepted(lockstep::import::from_json(text)) else { return };
    imported.warnings().iter().for_each(assert_plain);
    Leader::new(Instant::START, imported.layout().leader_config(), 1).expect("a leader takes it");
}
