use std::ops::Range;

use kelpie_ops::When;
use kelpie_ops::rewind::{Budget, Destination, Move, Plan, Request};
use kelpie_wire::batch::TxnResult;
use kelpie_wire::{Offset, Timestamp};

use crate::broker::{Broker, GROUP};
use crate::log::{DAWN, Kind, Log, MINUTE, NOW};
use crate::{for_each_seed, partition};

async fn plan(broker: &Broker, destination: Destination, scan: bool) -> Plan {
    let request = Request { scan, budget: Budget::UNLIMITED, ..Request::new(GROUP.into(), destination) };
    Plan::make(&broker.client(), request).await.unwrap()
}

/// Where the group would read next.
fn position(log: &Log, commit: Option<i64>) -> i64 {
    commit.map_or(log.start, |commit| commit.clamp(log.start, log.end))
}

fn records(log: &Log, within: Range<i64>) -> Vec<i64> {
    log.consumable().map(|record| record.offset).filter(|offset| within.contains(offset)).collect()
}

/// A marker is as good a place as the first record at or after the time, if no other record lies between them.
fn first_match(log: &Log, time: i64) -> Option<i64> {
    let entry = log.live().find(|entry| entry.time >= time)?;
    let mut records = log.live().filter(|it| it.offset >= entry.offset && it.kind != Kind::Marker).peekable();
    match records.peek() {
        Some(next) if next.time < time => records.find(|record| record.time >= time).map(|record| record.offset),
        _ => Some(entry.offset),
    }
}

fn assert_moves(step: &Move, log: &Log, commit: Option<i64>, to: i64, case: &str) {
    assert_eq!(step.offsets(), (commit.map(Offset), Some(Offset(to))), "{case}");
    let here = position(log, commit);
    let passed = records(log, here.min(to)..here.max(to));
    assert_eq!((step.count.records, step.count.is_exact()), (passed.len() as i64, true), "{case}");
}

#[tokio::test]
async fn a_rewind_lands_on_the_first_match_and_counts_the_records_that_it_passes() {
    for_each_seed(async |mut world| {
        let (time, scan) = (world.time(), world.random.bool());
        let plan = plan(&world.broker, Destination::Time(When::Time(Timestamp(time))), scan).await;
        for (partition, log, commit) in world.partitions() {
            let case = format!("seed {}, {partition}", world.seed);
            let step = plan.moves[&partition].as_ref().expect(&case);
            let first = first_match(log, time);
            let to = first.unwrap_or(log.last_stable());
            assert_moves(step, log, commit, to, &case);

            let reread = to..position(log, commit);
            let older = log.consumable().filter(|it| reread.contains(&it.offset) && (0..time).contains(&it.time));
            if first.is_some() {
                assert_eq!(step.count.disorder.map_or(0, |it| it.older), older.count() as i64, "{case}");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_shift_or_a_skip_passes_so_many_records_or_all_that_there_are() {
    for_each_seed(async |mut world| {
        let count = world.random.usize(1..30);
        let by = count as i64;
        for destination in [Destination::Shift(-by), Destination::Shift(by), Destination::Skip(count as u32)] {
            let plan = plan(&world.broker, destination.clone(), false).await;
            for (partition, log, commit) in world.partitions() {
                let case = format!("seed {}, {partition}, {destination:?}", world.seed);
                let step = plan.moves[&partition].as_ref().expect(&case);
                let here = position(log, commit);
                let to = if destination == Destination::Shift(-by) {
                    let behind = records(log, log.start..here);
                    behind.first().map(|_| behind.iter().rev().nth(count - 1).copied().unwrap_or(log.start))
                } else {
                    let limit = if here > log.last_stable() { log.end } else { log.last_stable() };
                    let ahead = records(log, here..limit);
                    ahead.first().map(|_| ahead.get(count - 1).map_or(limit, |last| last + 1))
                };
                match to.filter(|_| commit.is_some() || matches!(destination, Destination::Skip(_))) {
                    Some(to) => assert_moves(step, log, commit, to, &case),
                    None => assert_eq!(step.from, step.to, "{case}"),
                }
            }
        }
    })
    .await;
}

#[tokio::test]
async fn markers_with_the_brokers_time_pull_no_rewind_back() {
    let mut log = Log::default();
    for minute in 0..10 {
        log.append_in_transaction(&[DAWN + minute * MINUTE]);
        log.close(TxnResult::Commit, NOW.0);
    }
    let broker = Broker::start(vec![log.clone()], 0).await;
    broker.state().commits.insert(0, 20);
    for (minute, to) in [(8, 16), (99, 20)] {
        let plan = plan(&broker, Destination::Time(When::Time(Timestamp(DAWN + minute * MINUTE))), false).await;
        assert_moves(plan.moves[&partition(0)].as_ref().unwrap(), &log, Some(20), to, &format!("minute {minute}"));
    }
}
