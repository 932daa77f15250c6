//! A throttle is an order to wait. It is no answer, and no failure.

use std::future;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use kelpie_client::{Address, Client, Error, Fetched, Peers, Settings, Timeouts, TopicPartition};
use kelpie_wire::messages::fetch::{FetchRequest, FetchResponse, FetchTopic, PartitionData, TopicResponse};
use kelpie_wire::{Bytes, ErrorCode, Offset, Records};
use tokio::{task, time};

use crate::fake::{Cluster, TOPIC, client, without_retries};

const END: Offset = Offset(10);

fn response(throttle_time_ms: i32, records: &'static str) -> FetchResponse {
    let records = Some(Records::Bytes(Bytes::from(records)));
    let partitions = vec![PartitionData { high_watermark: Some(END), records, ..Default::default() }];
    let responses = vec![TopicResponse { topic: TOPIC.into(), partitions, ..Default::default() }];
    FetchResponse { throttle_time_ms, responses, ..Default::default() }
}

/// Kafka's has no partitions.
fn throttled_by_kafka(throttle_time_ms: i32) -> FetchResponse {
    FetchResponse { throttle_time_ms, ..Default::default() }
}

async fn start(fetches: impl IntoIterator<Item = FetchResponse>, settings: impl Into<Settings>) -> (Cluster, Client) {
    let cluster = Cluster::start(1).await;
    cluster.script().fetches.extend(fetches);
    let client = client(&cluster.script().advertised, settings);
    (cluster, client)
}

async fn fetch(client: &Client, position: Offset) -> Result<Bytes, Error> {
    let mut answers = client.fetch([(TopicPartition { topic: TOPIC.into(), partition: 0 }, position)].into()).await;
    answers.pop_first().unwrap().1.map(|Fetched { records, .. }| records)
}

#[tokio::test]
async fn a_fetch_that_a_throttle_left_empty_is_made_again_and_smaller() {
    let script = [throttled_by_kafka(50), response(50, ""), response(0, "a"), response(0, "b")];
    let (cluster, client) = start(script, without_retries()).await;
    assert_eq!(fetch(&client, Offset(0)).await, Ok("a".into()));
    assert_eq!(fetch(&client, Offset(1)).await, Ok("b".into()));
    let (times, sizes): (Vec<_>, Vec<_>) = cluster.script().fetched.iter().copied().unzip();
    assert!(times[2] - times[0] >= Duration::from_millis(100));
    assert_eq!(sizes, [16 << 20, 4 << 20, 1 << 20, 2 << 20]);
}

#[tokio::test]
async fn a_throttled_fetch_still_answers_with_records_or_at_the_end() {
    let (_cluster, client) = start([response(1, "a"), response(1, ""), response(0, "b")], without_retries()).await;
    assert_eq!(fetch(&client, Offset(0)).await, Ok("a".into()));
    assert_eq!(fetch(&client, END).await, Ok("".into()));
}

#[tokio::test]
async fn every_connection_waits_and_none_times_out() {
    let timeouts = Timeouts { request: Duration::from_secs(1), ..without_retries() };
    let (cluster, client) = start([response(1500, "a")], timeouts).await;
    fetch(&client, Offset(0)).await.unwrap();
    let fetches = join_all((0..3).map(|_| fetch(&client, Offset(0))));
    assert!(client.within(timeouts.request, fetches).await.unwrap().iter().all(Result::is_ok));
    let script = cluster.script();
    assert_eq!(script.connections, 3);
    assert!(script.fetched[1].0 - script.fetched[0].0 >= Duration::from_millis(1500));
}

#[tokio::test(start_paused = true)]
async fn work_is_given_up_when_exactly_no_time_is_left() {
    let client = Client::new(Vec::new(), Settings::from(without_retries()));
    assert_eq!(client.within(Duration::from_secs(1), future::pending::<()>()).await, None);
}

#[tokio::test]
async fn a_throttle_leaves_the_time_to_retry_whole_and_is_reported_once() {
    static REPORTS: AtomicU32 = AtomicU32::new(0);
    let settings = Settings::from(Timeouts { retry: Duration::from_secs(2), ..Timeouts::default() });
    let settings = settings.reporting_throttles(|_| _ = REPORTS.fetch_add(1, Ordering::Relaxed));
    let moved = |time| FetchResponse { error_code: ErrorCode::NOT_LEADER_OR_FOLLOWER, ..throttled_by_kafka(time) };
    let (_cluster, client) = start([moved(3100), moved(100), response(0, "a")], settings).await;
    // The report comes as the wait begins. The clock runs again at once, since the sockets are real.
    let skip_the_wait = async {
        while REPORTS.load(Ordering::Relaxed) == 0 {
            task::yield_now().await;
        }
        time::pause();
        time::advance(Duration::from_secs(3)).await;
        time::resume();
        future::pending().await
    };
    let outcome = tokio::select! {
        outcome = fetch(&client, Offset(0)) => outcome,
        never = skip_the_wait => never,
    };
    assert_eq!(outcome, Ok("a".into()));
    assert_eq!(REPORTS.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn a_change_that_is_over_its_quota_is_asked_for_again() {
    let (cluster, client) = start([], without_retries()).await;
    cluster.script().throttled_deletions.extend([100, 0, 100]);
    let started = Instant::now();
    assert_eq!(client.delete_topics(&[TOPIC.into()].into()).await[TOPIC], Ok(()));
    assert!(started.elapsed() >= Duration::from_millis(200));
}

#[tokio::test]
async fn a_node_is_not_held_back() {
    let (cluster, _) = start([throttled_by_kafka(i32::MAX)], without_retries()).await;
    let address: Address = cluster.script().advertised[0].to_string().parse().unwrap();
    let peers = Peers::new("node".into(), &Settings::default());
    let request = FetchRequest { topics: vec![FetchTopic::default()], ..Default::default() };
    for expected in [i32::MAX, 0] {
        assert_eq!(peers.call(&address, &request, Duration::from_secs(30)).await.unwrap().throttle_time_ms, expected);
    }
}
