//! Random histories, with every answer compared with that of a plain model.
//!
//! `KELPIE_LOG_SEEDS=500` runs that many histories, and `KELPIE_LOG_SEED=17` runs that one.

mod check;
mod committed;
mod follower;
mod history;
mod interrupted;
mod plain;
mod power;
mod producers;

use std::panic;

use power::Life;

const USUAL_SEEDS: u64 = 12;
/// Each takes some hundreds of starts.
const POWER_CUT_SEEDS: u64 = 8;

#[test]
fn every_lookup_and_fetch_agrees_with_the_model() {
    for_each_seed(USUAL_SEEDS, history::run);
}

#[test]
fn a_read_committed_consumer_sees_the_committed_records_through_compactions_and_crashes() {
    for_each_seed(USUAL_SEEDS, committed::run);
}

#[test]
fn a_follower_answers_as_if_it_had_only_ever_had_the_batches_that_survive() {
    for_each_seed(USUAL_SEEDS, follower::run);
}

#[test]
fn a_power_cut_at_any_step_of_a_leader_loses_nothing_acknowledged() {
    for_each_seed(POWER_CUT_SEEDS, |seed| power::run(seed, Life::Leader));
}

#[test]
fn a_power_cut_at_any_step_of_compaction_loses_nothing_acknowledged() {
    for_each_seed(POWER_CUT_SEEDS, |seed| power::run(seed, Life::Compacted));
}

#[test]
fn a_power_cut_at_any_step_of_a_follower_loses_nothing_acknowledged() {
    for_each_seed(POWER_CUT_SEEDS, |seed| power::run(seed, Life::Follower));
}

fn for_each_seed(usual: u64, run: fn(u64)) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = match number("KELPIE_LOG_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("KELPIE_LOG_SEEDS").unwrap_or(usual),
    };
    for seed in seeds {
        assert!(panic::catch_unwind(|| run(seed)).is_ok(), "repeat this with KELPIE_LOG_SEED={seed}");
    }
}
