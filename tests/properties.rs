//! The configuration of every property test in the workspace. Each crate's tests include this file.

use std::hash::{BuildHasher, RandomState};

use proptest::test_runner::{Config, RngSeed};

const FRESH_SEEDS: &str = "IBRAW_FRESH_SEEDS";

/// `cases` cases from a fixed seed; with `IBRAW_FRESH_SEEDS=N`, N times as many from a new seed.
pub(crate) fn seeded(cases: u32) -> Config {
    let (seed, cases) = match std::env::var(FRESH_SEEDS) {
        Err(_) => (4791, cases),
        Ok(factor) => {
            let factor = factor.parse().ok().filter(|factor| *factor > 0);
            let factor = factor.unwrap_or_else(|| panic!("{FRESH_SEEDS} takes a number from 1"));
            let seed = RandomState::new().hash_one(());
            // The test harness shows this only if the property fails.
            eprintln!("to repeat this run: {FRESH_SEEDS}={factor} PROPTEST_RNG_SEED={seed}");
            (seed, cases.saturating_mul(factor))
        }
    };
    let defaults = Config::default();
    Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        max_global_rejects: defaults.max_global_rejects.max(cases),
        failure_persistence: None,
        ..defaults
    }
}
