//! What holds for any input and any order of calls. The seeds are fixed.

mod connection;
mod identity;
mod session;

use proptest::test_runner::{Config, RngSeed};

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() }
}
