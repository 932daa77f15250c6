use jiff::tz::TimeZone;
use kelpie_ops::When;
use kelpie_ops::timeline::{self, Chart, Frame, TimeSlot};
use kelpie_wire::Timestamp;

use crate::broker::{Broker, GROUP};
use crate::log::{DAWN, Log, MINUTE, NOW};
use crate::{for_each_seed, target};

async fn chart(broker: &Broker, from: When, count_bytes: u64) -> Chart {
    let frame = Frame { from, until: When::Latest, max_buckets: 12, zone: TimeZone::UTC, now: NOW, count_bytes };
    let chart = timeline::chart(&broker.client(), &target(), &frame).await.unwrap();
    assert!(chart.failed.is_empty(), "{:?}", chart.failed);
    chart
}

fn count(logs: &[Log], is_counted: impl Fn(Timestamp) -> bool) -> i64 {
    logs.iter().flat_map(Log::consumable).filter(|record| is_counted(Timestamp(record.time))).count() as i64
}

#[tokio::test]
async fn each_record_is_counted_at_its_own_time() {
    for_each_seed(async |mut world| {
        let from = if world.random.bool() { When::Earliest } else { When::Time(Timestamp(world.time())) };
        let (seed, chart) = (world.seed, chart(&world.broker, from, Frame::QUICK_BYTES).await);
        let Some((first, last)) = chart.buckets.first().zip(chart.buckets.last()) else {
            return assert_eq!(count(&world.logs, |time| time > Timestamp::NONE), 0, "seed {seed}");
        };
        assert!(!chart.is_estimate, "seed {seed}");
        for (partition, log, _) in world.partitions().filter(|_| world.is_ordered) {
            let mut deleted = log.entries.iter().filter(|entry| entry.offset < log.start);
            let is_holed = matches!(from, When::Time(from) if deleted.any(|entry| entry.time > from.0));
            assert!(!is_holed || chart.deleted.contains(&partition), "seed {seed}");
        }
        for bucket in &chart.buckets {
            assert_eq!(bucket.records, count(&world.logs, |time| bucket.times.contains(&time)), "seed {seed}");
        }
        assert_eq!(chart.earlier, count(&world.logs, |time| time < first.times.start), "seed {seed}");
        assert_eq!(chart.later, count(&world.logs, |time| time >= last.times.end), "seed {seed}");
        if world.is_ordered && from == When::Earliest {
            assert_eq!((chart.earlier, chart.later), (0, 0), "seed {seed}");
            let committed = world.partitions().filter_map(|(_, log, commit)| Some((log, commit?)));
            let next = committed.filter_map(|(log, commit)| log.consumable().find(|it| it.offset >= commit));
            let bucket = |time| chart.buckets.iter().position(|it| it.times.contains(&Timestamp(time))).unwrap();
            let slot = next.map(|it| it.time).min().map_or(TimeSlot::CaughtUp, |time| TimeSlot::Bucket(bucket(time)));
            assert_eq!(chart.groups[GROUP], slot, "seed {seed}");
        }
    })
    .await;
}

#[tokio::test]
async fn an_estimate_says_so_and_has_no_false_spike_or_hole() {
    // Ten hours at ten records a minute, but for an hour of silence and an hour at four times the rate.
    let rate = |minute| [10, 10, 10, 0, 10, 10, 40, 10, 10, 10][minute as usize / 60];
    let ordered = (0..600).flat_map(|minute| (0..rate(minute)).map(move |_| DAWN + minute * MINUTE));
    for (why, odd, time) in [
        ("in order", 0..0, 0),
        ("one record hours ahead", 100..101, DAWN + 500 * MINUTE),
        ("the first record in the future", 0..1, NOW.0 + 600 * MINUTE),
        ("one record from years ago", 3000..3001, 5),
        ("a backfill", 5000..6000, DAWN + 10 * MINUTE),
    ] {
        let times: Vec<_> =
            (0..).zip(ordered.clone()).map(|(at, own)| if odd.contains(&at) { time } else { own }).collect();
        let logs = vec![Log::of(times.chunks(5).map(<[_]>::to_vec))];
        let chart = chart(&Broker::start(logs.clone(), 0).await, When::Earliest, 0).await;
        assert!(chart.is_estimate && chart.buckets.len() >= 10, "{why}: {chart:?}");
        for bucket in &chart.buckets {
            let counted = count(&logs, |time| bucket.times.contains(&time));
            assert!((bucket.records - counted).abs() <= 20, "{why}: {bucket:?} has {counted}");
        }
    }
}
