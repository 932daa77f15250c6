//! Markers and offset commits that meet in a group shard, and shards that stop.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use kelpie_coordinator::runtime::{Admission, Shard};
use kelpie_groups::Client;
use kelpie_log::{AppendError, DataDir, Origin};
use kelpie_metadata::records::RegisterBrokerRecord;
use kelpie_metadata::{Image, OFFSETS_TOPIC, Partition};
use kelpie_replicas::{Reconciler, ReplicaManager};
use kelpie_settings::Settings;
use kelpie_wire::batch::{Marker, Producer, TxnResult};
use kelpie_wire::messages::offset_fetch::GroupQuery;
use kelpie_wire::messages::txn_offset_commit::{self, Topic, TxnOffsetCommitRequest};
use kelpie_wire::{ErrorCode, LeaderEpoch, NodeId, Offset, ProducerId, Uuid};
use tempfile::TempDir;

use super::GroupCoordinator;
use super::groups::GroupHost;
use super::marker_writer::write_markers;

const ORDERS: &str = "orders";
const GROUP: &str = "billing";
const PRODUCER: Producer = Producer { id: ProducerId(7), epoch: 0 };
const CLIENT: Client<'_> = Client { id: "test", host: "/127.0.0.1", version: 5 };

/// A broker that leads one partition of the offsets topic, and one of another.
async fn start() -> (Arc<GroupCoordinator>, Arc<Shard<GroupHost>>, TempDir) {
    let (directory, node) = (TempDir::new().unwrap(), NodeId(1));
    let mut image = Image::default();
    let registration = RegisterBrokerRecord { broker_id: node, ..Default::default() };
    image.apply(registration.into()).unwrap();
    let registered = Arc::new(image.clone());
    for (name, id) in [(OFFSETS_TOPIC, Uuid([7; 16])), (ORDERS, Uuid([8; 16]))] {
        let state = Partition { replicas: vec![node], isr: vec![node], leader: Some(node), ..Default::default() };
        let topic =
            kelpie_metadata::Topic { name: name.into(), id, partitions: vec![state], configs: Default::default() };
        topic.records().for_each(|record| image.apply(record).unwrap());
    }
    let directories = DataDir::open_all(&[directory.path().to_owned()], node, None, 0).unwrap();
    let replicas = ReplicaManager::new(&Arc::new(Settings::new([]).unwrap().0), directories, false);
    Reconciler::open(&replicas, registered).await.unwrap().apply_wholly(Arc::new(image)).await;
    let groups = GroupCoordinator::for_groups(&replicas);
    groups.follow();
    (Arc::clone(&groups), groups.of(GROUP).unwrap(), directory)
}

fn log_end(groups: &GroupCoordinator) -> Offset {
    groups.replicas.catalog().topic(OFFSETS_TOPIC).unwrap().partition(0).unwrap().log().peek().end().offset()
}

async fn write_marker(groups: &GroupCoordinator, producer: Producer) {
    let marker = Marker { producer, txn_result: TxnResult::Commit, coordinator_epoch: LeaderEpoch(0) };
    write_markers(groups, marker, Origin::Coordinator, 0, vec![(OFFSETS_TOPIC.into(), 0)]).await[0]
        .into_result()
        .unwrap();
}

async fn commit(shard: &Arc<Shard<GroupHost>>, admission: Admission, offset: i64) {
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

async fn committed(shard: &Arc<Shard<GroupHost>>) -> Option<Offset> {
    let query = GroupQuery { group_id: GROUP.into(), topics: None, ..Default::default() };
    let group = shard.call(|groups, step| groups.fetch_offsets(&query, true, CLIENT, step)).await.unwrap();
    group.topics.first()?.partitions[0].committed_offset
}

#[tokio::test]
async fn a_commit_that_a_marker_has_overtaken_is_refused_and_the_shard_goes_on() {
    let (groups, shard, _directory) = start().await;
    let verified_at = Some(log_end(&groups));
    write_marker(&groups, PRODUCER).await;
    assert!(matches!(groups.admit(&shard, PRODUCER, verified_at).await, Err(AppendError::Unverified { .. })));
    write_marker(&groups, Producer { epoch: 1, ..PRODUCER }).await;
    assert!(matches!(groups.admit(&shard, PRODUCER, verified_at).await, Err(AppendError::StaleProducerEpoch { .. })));
    assert_eq!(committed(&shard).await, None);
}

#[tokio::test]
async fn a_marker_waits_for_a_commit_of_its_own_producer_that_has_been_admitted() {
    let (groups, shard, _directory) = start().await;
    let admission = groups.admit(&shard, PRODUCER, Some(log_end(&groups))).await.unwrap();
    tokio::join!(write_marker(&groups, PRODUCER), async {
        write_marker(&groups, Producer { id: ProducerId(8), epoch: 0 }).await;
        commit(&shard, admission, 2).await;
    });
    assert_eq!(committed(&shard).await, Some(Offset(2)));
}

#[tokio::test]
async fn a_marker_is_left_in_the_log_for_the_successor_of_a_shard_that_has_stopped() {
    let (groups, shard, _directory) = start().await;
    commit(&shard, groups.admit(&shard, PRODUCER, Some(log_end(&groups))).await.unwrap(), 2).await;
    shard.unload();
    write_marker(&groups, PRODUCER).await;

    groups.stop();
    groups.follow();
    assert_eq!(committed(&groups.of(GROUP).unwrap()).await, Some(Offset(2)));
}

#[tokio::test]
async fn a_marker_is_appended_once_however_long_its_shard_takes_to_load() {
    let (groups, shard, _directory) = start().await;
    committed(&shard).await;
    let mut hangs = Vec::new();
    for _ in 0..groups.replicas.in_force().recovery_threads_per_dir {
        let (hang, released) = mpsc::channel::<()>();
        groups.replicas.pools().upkeep.spawn(move || _ = released.recv());
        hangs.push(hang);
    }
    groups.stop();
    groups.follow();
    let loading = groups.of(GROUP).unwrap();
    tokio::join!(write_marker(&groups, PRODUCER), async {
        while loading.log().partition.log().peek().high_watermark().offset() == Offset(0) {
            tokio::task::yield_now().await;
        }
        tokio::time::pause();
        for _ in 0..3 {
            let (call, ()) = tokio::join!(loading.call(|_, _| ()), tokio::time::advance(Duration::from_secs(3)));
            assert_eq!(call, Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS));
        }
        drop(hangs);
    });
    assert_eq!(log_end(&groups), Offset(1));
}

#[tokio::test]
async fn groups_are_not_listed_while_a_partition_that_is_led_here_has_no_shard() {
    let (groups, _, _directory) = start().await;
    let list = async || groups.gather(|_, _| vec![()]).await;
    assert_eq!(list().await, Ok(vec![()]));
    groups.stop();
    assert_eq!(list().await, Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS));
}
