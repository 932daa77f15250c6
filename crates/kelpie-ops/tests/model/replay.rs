use std::time::Duration;

use kelpie_client::Client;
use kelpie_ops::replay::{Caveat, Error, Notice, Options, Plan, Query, Replay, Sifting};
use kelpie_ops::{Lateness, TopicIdentity, When};
use kelpie_wire::batch::TxnResult;
use kelpie_wire::{Offset, Timestamp, Uuid};
use tokio::time;

use crate::broker::{Broker, TOPIC};
use crate::log::{DAWN, Log, MINUTE, NOW};
use crate::{for_each_seed, partition, selection, target};

/// A record's time, partition and offset.
type Given = (i64, i32, i64);

fn query(from: i64, until: i64) -> Query {
    let (from, until) = (When::Time(Timestamp(from)), When::Time(Timestamp(until)));
    Query { from, until, ..Query::of(target()) }
}

fn following() -> Query {
    Query { follow: true, ..Query::of(target()) }
}

fn options() -> Options {
    Options {
        is_ordered: false,
        lateness: None,
        transaction_wait: Duration::ZERO,
        closes_at: None,
        is_whole_topic: true,
        sifting: None,
    }
}

async fn resume(client: &Client, plan: Plan, options: Options) -> Replay {
    let (topic, _) = TopicIdentity::find(client, &TOPIC.into()).await.unwrap();
    Replay::start(client, topic, plan, options).await.unwrap()
}

async fn start(client: &Client, query: &Query, options: Options) -> Replay {
    resume(client, Plan::make(client, query).await.unwrap().0, options).await
}

/// Takes up to so many more records, and says whether the replay has any left.
async fn take(replay: &mut Replay, count: usize, given: &mut Vec<Given>) -> Result<bool, Error> {
    let goal = given.len().saturating_add(count);
    while given.len() < goal {
        if let Some(next) = replay.peek()? {
            assert_eq!(next.record.value, Some(next.record.offset.to_string().into()));
            given.push((next.record.timestamp.0, next.source.partition, next.record.offset.0));
            replay.advance();
        } else if !replay.fill().await? {
            return Ok(false);
        }
    }
    Ok(true)
}

#[tokio::test]
async fn exactly_the_range_is_given_however_often_a_replay_is_resumed() {
    for_each_seed(async |mut world| {
        let (seed, client) = (world.seed, world.broker.client());
        for (is_ordered, is_filtered) in [(false, false), (true, false), (false, true), (true, true)] {
            let sifting = Sifting { selection: selection(".value % 3 > 0"), render: None, stops_at_undecodable: true };
            let sifting = is_filtered.then_some(sifting);
            let (one, other) = (world.time(), world.time());
            let times = one.min(other)..one.max(other);
            let query = Query { scan: world.random.u8(..4) == 0, ..query(times.start, times.end) };
            let (mut plan, mut given) = (Plan::make(&client, &query).await.unwrap().0, Vec::new());
            let outcome = loop {
                let mut replay =
                    resume(&client, plan, Options { is_ordered, sifting: sifting.clone(), ..options() }).await;
                match take(&mut replay, world.random.usize(1..40), &mut given).await {
                    Ok(true) => plan = replay.remaining(),
                    outcome => break outcome,
                }
            };
            let wanted = world.partitions().flat_map(|(partition, log, _)| {
                let records = log.consumable().filter(|record| times.contains(&record.time));
                records.map(move |it| ((it.time, partition.partition, it.offset), it.offset < log.last_stable()))
            });
            let (stable, hidden): (Vec<_>, Vec<_>) = wanted.partition(|&(_, is_stable)| is_stable);
            let mut expected: Vec<_> = stable.into_iter().map(|(record, _)| record).collect();
            expected.retain(|(.., offset)| !is_filtered || offset % 3 > 0);
            match outcome {
                Err(Error::OpenTransaction(..)) if !hidden.is_empty() => expected.retain(|_| !is_ordered),
                outcome => assert!(outcome.is_ok() && hidden.is_empty(), "seed {seed}: {outcome:?}"),
            }
            if is_ordered {
                expected.sort_unstable();
            } else {
                given.sort_by_key(|&(_, partition, _)| partition);
            }
            assert_eq!(given, expected, "seed {seed}");
        }
    })
    .await;
}

/// Two partitions of 2,000 minutes. Each begins with a record from the future, and ends with one from the start.
async fn long_logs() -> Broker {
    let minutes = [NOW.0 / MINUTE].into_iter().chain(0..2000).chain([1]);
    Broker::start(vec![Log::of(minutes.map(|minute| vec![DAWN + minute * MINUTE])); 2], 0).await
}

#[tokio::test]
async fn ends_choose_the_partitions_and_must_be_within_their_logs() {
    let broker = long_logs().await;
    let client = broker.client();
    let ending = |partition, end| Query { ends: Some([(partition, Offset(end))].into()), ..Query::of(target()) };
    let mut given = Vec::new();
    take(&mut start(&client, &ending(1, 3), options()).await, usize::MAX, &mut given).await.unwrap();
    assert_eq!(
        given.iter().map(|&(_, partition, offset)| (partition, offset)).collect::<Vec<_>>(),
        [(1, 0), (1, 1), (1, 2)]
    );
    assert!(Plan::make(&client, &ending(0, 2002)).await.is_ok());
    for query in [ending(0, 2003), ending(2, 1)] {
        assert!(matches!(Plan::make(&client, &query).await, Err(Error::Truncated(..))), "{query:?}");
    }
}

#[tokio::test]
async fn the_range_comes_before_the_search_for_late_records() {
    let (broker, mut given) = (long_logs().await, Vec::new());
    let mut replay = start(&broker.client(), &query(DAWN, DAWN + 100 * MINUTE), options()).await;
    take(&mut replay, 200, &mut given).await.unwrap();
    assert!(given.iter().all(|&(.., offset)| offset <= 100) && replay.notices().is_empty());
    assert!(!take(&mut replay, 3, &mut given).await.unwrap());
    assert_eq!(given[200..].iter().map(|&(.., offset)| offset).collect::<Vec<_>>(), [2001, 2001]);
    assert!(matches!(replay.notices()[..], [Notice::Trailing(3500..4000)]));
}

#[tokio::test]
async fn the_users_word_on_lateness_spares_the_rest_of_the_log() {
    let (broker, mut given) = (long_logs().await, Vec::new());
    let lateness = Some(Lateness { limit: Duration::from_secs(600), now: NOW });
    let mut replay =
        start(&broker.client(), &query(DAWN, DAWN + 100 * MINUTE), Options { lateness, ..options() }).await;
    take(&mut replay, usize::MAX, &mut given).await.unwrap();
    assert_eq!(given.len(), 200);
    assert!(broker.state().fetched_bytes < 40_000, "of about 300,000");
}

#[tokio::test]
async fn an_open_transaction_is_waited_for() {
    let mut log = Log::of([vec![DAWN]]);
    log.append_in_transaction(&[DAWN]);
    let (broker, mut given) = (Broker::start(vec![log], 0).await, Vec::new());
    let patient = Options { transaction_wait: Duration::MAX, ..options() };
    let mut replay = start(&broker.client(), &query(DAWN, NOW.0), patient).await;
    take(&mut replay, 1, &mut given).await.unwrap();
    for _ in 0..20 {
        assert!(replay.fill().await.unwrap() && replay.peek().unwrap().is_none());
    }
    broker.state().logs[0].close(TxnResult::Commit, DAWN);
    assert!(!take(&mut replay, 2, &mut given).await.unwrap());
    assert_eq!(given, [(DAWN, 0, 0), (DAWN, 0, 1)]);
}

#[tokio::test]
async fn fetches_that_stay_empty_are_a_failure_and_not_a_gap() {
    let broker = Broker::start(vec![Log::of([vec![DAWN]])], 0).await;
    let mut replay = start(&broker.impatient_client(), &following(), options()).await;
    broker.state().empty_percent = 100;
    let outcome = take(&mut replay, 1, &mut Vec::new()).await;
    assert!(matches!(outcome, Err(Error::Partition(_, kelpie_ops::Error::Stalled(Offset(0))))), "{outcome:?}");
}

#[tokio::test]
async fn a_new_partition_is_followed_from_its_start() {
    for is_ordered in [false, true] {
        let (broker, mut given) = (Broker::start(vec![Log::of([vec![2, 1]])], 0).await, Vec::new());
        let mut replay = start(&broker.client(), &following(), Options { is_ordered, ..options() }).await;
        take(&mut replay, 1, &mut given).await.unwrap();
        broker.state().logs.push(Log::of([vec![0]]));
        let mut replay = resume(&broker.client(), replay.remaining(), Options { is_ordered, ..options() }).await;
        take(&mut replay, 2, &mut given).await.unwrap();
        broker.state().logs.push(Log::of([vec![3]]));
        // A replay looks for new partitions once a second. The clock runs again at once, since the sockets are real.
        time::pause();
        time::advance(Duration::from_secs(1)).await;
        time::resume();
        take(&mut replay, 1, &mut given).await.unwrap();
        given.sort_unstable();
        assert_eq!(given, [(0, 1, 0), (1, 0, 1), (2, 0, 0), (3, 2, 0)]);
        assert_eq!(replay.notices(), [Notice::Added(partition(1)), Notice::Added(partition(2))]);
    }
}

#[tokio::test]
async fn a_topic_that_was_made_again_is_not_read_on() {
    for (fetch_version, records) in [(12, 5), (12, 1), (18, 5)] {
        let (broker, mut given) = (Broker::start(vec![Log::of([vec![1, 1]])], 0).await, Vec::new());
        broker.state().fetch_version = fetch_version;
        let mut replay = start(&broker.client(), &following(), Options { is_whole_topic: false, ..options() }).await;
        take(&mut replay, 2, &mut given).await.unwrap();
        broker.state().topic_id = Uuid::random(&mut fastrand::Rng::with_seed(9));
        broker.state().logs[0] = Log::of([vec![2; records]]);
        let outcome = take(&mut replay, 1, &mut given).await;
        assert!(matches!(outcome, Err(Error::Topic(kelpie_ops::Error::Replaced(_)))), "{outcome:?}");
    }
}

#[tokio::test]
async fn deleted_records_that_may_be_in_the_range_are_named_by_a_scan_too() {
    let mut log = Log::of((0..4).map(|minute| vec![DAWN + minute * MINUTE]));
    log.start = 2;
    let broker = Broker::start(vec![log], 0).await;
    for (from, scan) in [(1, false), (1, true), (2, false), (2, true)] {
        let query = Query { scan, ..query(DAWN + from * MINUTE, NOW.0) };
        let (_, caveats) = Plan::make(&broker.client(), &query).await.unwrap();
        assert_eq!(caveats.contains(&Caveat::Deleted(partition(0), Offset(2))), from == 1, "{query:?}");
    }
}
