//! Markers and offset commits that meet in a group shard, and shards that stop.

use kelpie_groups::{Client, Groups};
use kelpie_log::{AppendError, Origin};
use kelpie_metadata::OFFSETS_TOPIC;
use kelpie_wire::batch::{Marker, Producer, TxnResult};
use kelpie_wire::messages::offset_fetch::GroupQuery;
use kelpie_wire::messages::txn_offset_commit::{self, Topic, TxnOffsetCommitRequest};
use kelpie_wire::{Offset, ProducerId};

use super::journal::Admission;
use super::*;
use crate::fixture::{ORDERS, TestBroker};

const GROUP: &str = "billing";
const PRODUCER: Producer = Producer { id: ProducerId(7), epoch: 0 };
const CLIENT: Client<'_> = Client { id: "test", host: "/127.0.0.1", version: 5 };

async fn start() -> (TestBroker, Arc<Shard<Groups>>) {
    let broker = TestBroker::with_orders(&[]).await;
    Shards::<Groups>::create_topic(&broker).await;
    let shard = broker.groups.at(0).unwrap();
    (broker, shard)
}

fn log_end(broker: &Broker) -> Offset {
    broker.replicas.catalog().topic(OFFSETS_TOPIC).unwrap().partition(0).unwrap().log().peek().end().offset()
}

async fn write_marker(broker: &Broker, producer: Producer) {
    let marker = Marker { producer, txn_result: TxnResult::Commit, coordinator_epoch: LeaderEpoch(0) };
    broker.write_markers(marker, Origin::Coordinator, 0, vec![(OFFSETS_TOPIC.into(), 0)]).await[0]
        .into_result()
        .unwrap();
}

async fn commit(shard: &Arc<Shard<Groups>>, admission: Admission, offset: i64) {
    let partitions = vec![txn_offset_commit::Partition { committed_offset: Offset(offset), ..Default::default() }];
    let request = TxnOffsetCommitRequest {
        group_id: GROUP.into(),
        producer_id: PRODUCER.id,
        producer_epoch: PRODUCER.epoch,
        topics: vec![Topic { name: ORDERS.into(), partitions, ..Default::default() }],
        ..Default::default()
    };
    let answered = shard
        .call_admitted(Some(admission), |groups, step| groups.commit_transactional_offsets(&request, CLIENT, step));
    assert_eq!(answered.await.unwrap().topics[0].partitions[0].error_code, ErrorCode::NONE);
}

async fn committed(shard: &Arc<Shard<Groups>>) -> Option<Offset> {
    let query = GroupQuery { group_id: GROUP.into(), topics: None, ..Default::default() };
    let group = shard.call(|groups, step| groups.fetch_offsets(&query, true, CLIENT, step)).await.unwrap();
    group.topics.first()?.partitions[0].committed_offset
}

#[tokio::test]
async fn a_commit_that_a_marker_has_overtaken_is_refused_and_the_shard_goes_on() {
    let (broker, shard) = start().await;
    let verified_at = Some(log_end(&broker));
    write_marker(&broker, PRODUCER).await;
    assert!(matches!(shard.admit(PRODUCER, verified_at).await, Err(AppendError::Unverified { .. })));
    write_marker(&broker, Producer { epoch: 1, ..PRODUCER }).await;
    assert!(matches!(shard.admit(PRODUCER, verified_at).await, Err(AppendError::StaleProducerEpoch { .. })));
    assert_eq!(committed(&shard).await, None);
}

#[tokio::test]
async fn a_marker_waits_for_a_commit_of_its_own_producer_that_has_been_admitted() {
    let (broker, shard) = start().await;
    let admission = shard.admit(PRODUCER, Some(log_end(&broker))).await.unwrap();
    tokio::join!(write_marker(&broker, PRODUCER), async {
        write_marker(&broker, Producer { id: ProducerId(8), epoch: 0 }).await;
        commit(&shard, admission, 2).await;
    });
    assert_eq!(committed(&shard).await, Some(Offset(2)));
}

#[tokio::test]
async fn a_marker_is_left_in_the_log_for_the_successor_of_a_shard_that_has_stopped() {
    let (broker, shard) = start().await;
    commit(&shard, shard.admit(PRODUCER, Some(log_end(&broker))).await.unwrap(), 2).await;
    shard.unload();
    write_marker(&broker, PRODUCER).await;

    broker.groups.stop();
    broker.groups.follow(&broker);
    assert_eq!(committed(&broker.groups.at(0).unwrap()).await, Some(Offset(2)));
}

#[tokio::test]
async fn a_marker_is_appended_once_however_long_its_shard_takes_to_load() {
    let (broker, shard) = start().await;
    let loading = broker.groups.replace(&shard).unwrap();
    tokio::join!(write_marker(&broker, PRODUCER), async {
        // The marker's first call began during the first of these, so it has been turned away by the end of the second.
        for _ in 0..2 {
            assert_eq!(loading.call(|_, _| ()).await, Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS));
        }
        tokio::spawn(keep_running(loading));
    });
    assert_eq!(log_end(&broker), Offset(1));
}

#[tokio::test]
async fn a_shard_has_no_successor_in_a_later_tenure() {
    let (broker, stopped) = start().await;
    broker.groups.stop();
    broker.groups.follow(&broker);
    let current = broker.groups.at(0).unwrap();
    assert!(broker.groups.replace(&stopped).is_none());
    assert!(Arc::ptr_eq(&broker.groups.at(0).unwrap(), &current));
}
