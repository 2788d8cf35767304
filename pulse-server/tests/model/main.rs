//! Whole clients against the relay and two realms, in any order of calls and faults.
//!
//! A seed draws a script. When it has been played the network heals, and what every client holds
//! must then equal what a model without time, packets or connections says.
//!
//! `PULSE_SEEDS=7` replays one seed. `PULSE_SEEDS=0..100000` runs many, best with `--release`.

mod app;
mod check;
mod model;
mod script;
mod stories;
mod world;

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use script::Step;

const DEFAULT_SEEDS: Range<u64> = 0..64;
const FAILURES_SHOWN: usize = 3;

/// The first thing that was not as the model says.
type Outcome = Result<(), String>;

/// Ends a check with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

/// Ends a check unless what a client holds equals what is expected.
macro_rules! ensure_eq {
    ($held:expr, $expected:expr, $($what:tt)+) => {
        match (&$held, &$expected) {
            (held, expected) => $crate::ensure!(
                held == expected, "{}: {held:?}, expected {expected:?}", format_args!($($what)+)
            ),
        }
    };
}
pub(crate) use {ensure, ensure_eq};

fn play(seed: u64, script: &[Step]) -> Outcome {
    catch_unwind(|| world::play(seed, script)).unwrap_or_else(|_| Err("a panic".into()))
}

/// Leaves out every step that the failure can do without.
fn shrink(seed: u64, mut script: Vec<Step>) -> Vec<Step> {
    let wording =
        |script: &[Step]| play(seed, script).map_err(|fault| fault.replace(char::is_numeric, ""));
    let failure = wording(&script);
    loop {
        let length = script.len();
        for index in (0..length).rev() {
            let step = script.remove(index);
            if wording(&script) != failure {
                script.insert(index, step);
            }
        }
        if script.len() == length {
            return script;
        }
    }
}

fn report(seed: u64) -> String {
    let describe = |script: &[Step]| {
        let steps: String = script.iter().map(|step| format!("    {step:?},\n")).collect();
        format!("{}\n{steps}", play(seed, script).err().unwrap_or_default())
    };
    let script = script::draw(seed);
    format!(
        "\nseed {seed}: {}reduced: {}",
        describe(&script),
        describe(&shrink(seed, script.clone()))
    )
}

fn chosen_seeds() -> Range<u64> {
    let Ok(choice) = std::env::var("PULSE_SEEDS") else { return DEFAULT_SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("PULSE_SEEDS is N or FROM..TO");
    match choice.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(&choice)..number(&choice) + 1,
    }
}

#[test]
fn once_the_network_heals_every_client_equals_the_model() {
    let seeds = chosen_seeds();
    let (next, failures) = (AtomicU64::new(seeds.start), Mutex::new(Vec::new()));
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for seed in claimed.take_while(|seed| seeds.contains(seed)) {
                    if let Err(fault) = play(seed, &script::draw(seed)) {
                        println!("seed {seed}: {fault}");
                        failures.lock().unwrap().push(seed);
                    }
                }
            });
        }
    });
    let mut failures = failures.into_inner().unwrap();
    failures.sort_unstable();
    let reports: String = failures.iter().take(FAILURES_SHOWN).map(|&seed| report(seed)).collect();
    assert!(
        failures.is_empty(),
        "{reports}\n{} of the seeds {seeds:?} failed; replay one with PULSE_SEEDS=N",
        failures.len()
    );
}
