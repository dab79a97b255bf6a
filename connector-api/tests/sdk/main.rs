//! The SDK's data types and parsers.

mod batch;
mod cures;
mod duration;
mod key_patterns;
mod options;
mod rows;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
