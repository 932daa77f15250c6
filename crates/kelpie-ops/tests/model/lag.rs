use std::time::Duration;

use kelpie_client::Client;
use kelpie_ops::Error;
use kelpie_ops::lag::{self, Flag, GroupLag};
use kelpie_wire::Offset;

use crate::broker::{Broker, GROUP};
use crate::log::{DAWN, Log, NOW};
use crate::{for_each_seed, partition};

fn scope() -> lag::Scope {
    lag::Scope { groups: [GROUP.into()].into(), targets: vec![] }
}

async fn measure(client: &Client) -> GroupLag {
    lag::measure(client, &scope()).await.unwrap().groups.remove(GROUP).unwrap().unwrap()
}

#[tokio::test]
async fn every_partition_shows_its_next_record_and_an_age_from_that_or_a_neighbour() {
    for_each_seed(async |world| {
        let (seed, lag) = (world.seed, measure(&world.broker.client()).await);
        for (partition, log, commit) in world.partitions() {
            let partition_lag = &lag.partitions[&partition];
            let records: Vec<_> = log.consumable().collect();
            let index = records.partition_point(|record| Some(record.offset) < commit);
            assert_eq!(partition_lag.records(), commit.map(|commit| log.end - commit), "seed {seed}");
            assert_eq!(
                partition_lag.next_record().map(|it| it.offset.0),
                records.get(index).map(|it| it.offset),
                "seed {seed}"
            );
            let Some(next) = records.get(index) else { continue };
            let since = partition_lag.age(NOW).map(|age| NOW.0 - age.as_millis() as i64);
            if since != Some(next.time) {
                assert!(!world.is_ordered && partition_lag.flag(NOW).is_some(), "seed {seed}");
                let mut neighbours = records.iter().skip(index.saturating_sub(4)).take(9);
                assert!(since.is_none_or(|since| neighbours.any(|it| it.time == since)), "seed {seed}");
            }
            assert_ne!(since, Some(NOW.0), "seed {seed}: a stamp in the future makes no group look caught up");
        }
    })
    .await;
}

#[tokio::test]
async fn a_group_is_never_at_zero_for_want_of_an_answer() {
    let broker = Broker::start(vec![Log::of([vec![DAWN, DAWN]])], 0).await;
    broker.state().commits.insert(0, 1);
    let partition_lag = async || measure(&broker.impatient_client()).await.partitions.remove(&partition(0)).unwrap();
    assert_eq!(partition_lag().await.age(NOW), Some(Duration::from_millis((NOW.0 - DAWN) as u64)));

    broker.state().empty_percent = 100;
    let stalled = partition_lag().await;
    assert!(matches!((stalled.age(NOW), stalled.failure()), (None, Some(Error::Stalled(Offset(0))))), "{stalled:?}");

    broker.state().is_read_denied = true;
    let denied = partition_lag().await;
    assert_eq!((denied.records(), denied.age(NOW), denied.flag(NOW)), (Some(1), None, Some(Flag::ReadDenied)));
}

#[tokio::test]
async fn a_record_that_is_not_read_in_time_costs_only_its_age() {
    let broker = Broker::start(vec![Log::of([vec![DAWN, DAWN]])], 0).await;
    broker.state().commits.insert(0, 1);
    broker.state().empty_percent = 100;
    let report = lag::measure_within(&broker.client(), &scope(), |_| Duration::from_millis(20)).await;
    let partition_lag =
        report.unwrap().groups.remove(GROUP).unwrap().unwrap().partitions.remove(&partition(0)).unwrap();
    assert_eq!((partition_lag.records(), partition_lag.age(NOW)), (Some(1), None));
    assert!(matches!(partition_lag.failure(), Some(error) if !matches!(error, Error::Stalled(_))), "{partition_lag:?}");
}
