//! Random histories, with every answer compared with that of a plain model.
//!
//! `KELPIE_LOG_SEEDS=500` runs that many histories, and `KELPIE_LOG_SEED=17` runs that one.

mod check;
mod committed;
mod follower;
mod history;
mod interrupted;
mod plain;
mod producers;

use std::panic;

const USUAL_SEEDS: u64 = 12;

#[test]
fn every_lookup_and_fetch_agrees_with_the_model() {
    for_each_seed(history::run);
}

#[test]
fn a_read_committed_consumer_sees_the_committed_records_through_compactions_and_crashes() {
    for_each_seed(committed::run);
}

#[test]
fn a_follower_answers_as_if_it_had_only_ever_had_the_batches_that_survive() {
    for_each_seed(follower::run);
}

fn for_each_seed(run: fn(u64)) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = match number("KELPIE_LOG_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("KELPIE_LOG_SEEDS").unwrap_or(USUAL_SEEDS),
    };
    for seed in seeds {
        assert!(panic::catch_unwind(|| run(seed)).is_ok(), "repeat this with KELPIE_LOG_SEED={seed}");
    }
}
