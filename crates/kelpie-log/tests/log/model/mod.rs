//! Random histories, with every answer compared with that of a plain model.
//!
//! `KELPIE_LOG_SEEDS=500` runs that many histories, and `KELPIE_LOG_SEED=17` runs that one.

mod check;
mod history;
mod plain;

use std::panic;

const USUAL_SEEDS: u64 = 12;

#[test]
fn every_lookup_and_fetch_agrees_with_the_model() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = match number("KELPIE_LOG_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("KELPIE_LOG_SEEDS").unwrap_or(USUAL_SEEDS),
    };
    for seed in seeds {
        assert!(panic::catch_unwind(|| history::run(seed)).is_ok(), "repeat this with KELPIE_LOG_SEED={seed}");
    }
}
