//! Partitions whose work hangs, and the others meanwhile.

use std::fs::File;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use kelpie_fetch::Unavailable;
use kelpie_metadata::records::{PartitionChangeRecord, Record, RegisterBrokerRecord};
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{LeaderEpoch, NodeId};
use tokio::time::timeout;

use crate::catalog::{Changed, Replica};
use crate::fixture::{NODE, ORDERS, TestReplicas, new_topic};
use crate::partition::Staleness;
use crate::{Partition, Reconciler, WriteError, clock};

/// Keeps every job on the partition waiting, until it is dropped.
fn hang(partition: &Arc<Partition>) -> mpsc::Sender<()> {
    let ((release, released), (started, has_started)) = (mpsc::channel(), mpsc::channel());
    let partition = Arc::clone(partition);
    std::thread::spawn(move || {
        let _leadership = partition.leadership.lock();
        started.send(()).unwrap();
        released.recv().unwrap_err();
    });
    has_started.recv().unwrap();
    release
}

/// Applies the records, and goes on until `is_done`.
async fn apply_until(broker: &TestReplicas, records: Vec<Record>, is_done: impl Fn() -> bool) {
    let (image, reconciler): (_, &mut Reconciler) = (broker.image_with(records), &mut *broker.reconciler.lock().await);
    loop {
        reconciler.apply(Arc::clone(&image)).await;
        reconciler.confirm();
        if is_done() {
            return;
        }
        reconciler.more_to_do().await;
    }
}

/// The leader epoch in which a partition is served.
fn served(broker: &TestReplicas, name: &str, index: i32) -> Result<LeaderEpoch, Unavailable> {
    let catalog = broker.catalog();
    catalog.led(catalog.topic(name), index, None).map(|led| led.state.leader_epoch)
}

fn election(broker: &TestReplicas, name: &str, partition_id: i32) -> Record {
    let topic_id = broker.catalog().topic(name).unwrap().metadata.id;
    PartitionChangeRecord { topic_id, partition_id, leader: Some(NODE), ..Default::default() }.into()
}

#[tokio::test]
async fn a_deletion_that_hangs_holds_up_only_a_new_topic_of_the_same_name() {
    let broker = TestReplicas::with_orders(&[]).await;
    let (start, hung) = (broker.catalog().image.end_offset(), hang(broker.orders().partition(0).unwrap()));
    apply_until(&broker, vec![broker.deletion_of(ORDERS)], || true).await;
    let deletion = start..broker.catalog().image.end_offset();
    assert_eq!(served(&broker, ORDERS, 0), Err(Unavailable::UnknownTopicOrPartition));

    apply_until(&broker, new_topic("other", 1), || served(&broker, "other", 0).is_ok()).await;
    let creation = deletion.end..broker.catalog().image.end_offset();
    assert!(broker.applied().borrow().covers(&creation) && !broker.applied().borrow().covers(&deletion));

    apply_until(&broker, new_topic(ORDERS, 2), || served(&broker, ORDERS, 1).is_ok()).await;
    assert_eq!(served(&broker, ORDERS, 0), Err(Unavailable::NotLeader));

    drop(hung);
    apply_until(&broker, Vec::new(), || broker.applied().borrow().is_idle()).await;
    assert_eq!((served(&broker, ORDERS, 0), broker.size_of_orders()), (Ok(LeaderEpoch(0)), 0));
}

#[tokio::test]
async fn a_change_of_role_that_hangs_holds_up_no_other_partition_of_its_topic() {
    let broker = TestReplicas::with_orders(&[]).await;
    broker.create("wide", 2).await;
    let hung = hang(broker.catalog().topic("wide").unwrap().partition(0).unwrap());
    for epoch in [1, 2].map(LeaderEpoch) {
        let elections = vec![election(&broker, "wide", 0), election(&broker, "wide", 1)];
        apply_until(&broker, elections, || served(&broker, "wide", 1) == Ok(epoch)).await;
        assert_eq!(served(&broker, "wide", 0), Err(Unavailable::NotLeader));
    }

    drop(hung);
    apply_until(&broker, Vec::new(), || broker.applied().borrow().is_idle()).await;
    assert_eq!(served(&broker, "wide", 0), Ok(LeaderEpoch(2)));
    let partition = Arc::clone(broker.catalog().topic("wide").unwrap().partition(0).unwrap());
    assert_eq!(partition.log().peek().epochs().latest(), Some(LeaderEpoch(2)));
}

#[tokio::test]
async fn a_copy_that_had_no_room_begins_once_there_is_some() {
    let broker = TestReplicas::with_orders(&[]).await;
    let (topic, leader) = (broker.orders(), NodeId(2));
    let (topic_id, partition) = (topic.metadata.id, topic.partition(0).unwrap());
    let (directory, name) = (partition.log().directory(), partition.log().name());
    // A sparse file makes the folder larger than the disk's free space.
    let ballast = directory.folder(name).join("ballast");
    File::create(&ballast).unwrap().set_len(2 * directory.space().unwrap().usable_bytes).unwrap();
    partition.outdate(Staleness::Repaired);
    let (isr, replicas) = (Some(vec![leader]), Some(vec![leader, NODE]));
    let directories = Some(vec![kelpie_metadata::Partition::UNASSIGNED_DIRECTORY; 2]);
    let release = PartitionChangeRecord {
        topic_id,
        partition_id: 0,
        leader: Some(leader),
        isr,
        replicas,
        directories,
        ..Default::default()
    };
    broker.apply([RegisterBrokerRecord { broker_id: leader, ..Default::default() }.into(), release.into()]).await;
    broker.sources.confirm((topic_id, 0), (leader, broker.catalog().image.broker(leader).unwrap().epoch));
    broker.apply([]).await;
    assert!(matches!(broker.orders().replicas[0], Replica::Damaged));

    std::fs::remove_file(ballast).unwrap();
    let copying = apply_until(&broker, Vec::new(), || broker.orders().partition(0).is_some());
    timeout(Duration::from_secs(30), copying).await.unwrap();
    assert_eq!(broker.size_of_orders(), 0);
}

#[tokio::test]
async fn a_new_topic_is_all_that_anybody_looks_at() {
    let broker = TestReplicas::with_orders(&[]).await;
    let (orders, mut watch) = (broker.orders(), broker.catalogs.watch());
    assert_eq!(watch.take().1, Changed::Everything);
    broker.create("other", 1).await;
    let (catalog, changed) = watch.take();
    assert_eq!(changed, Changed::Topics([catalog.topic("other").unwrap().metadata.id].into()));
    assert!(Arc::ptr_eq(&orders, &broker.orders()));
}

#[tokio::test]
async fn a_write_that_waits_for_a_follower_hears_at_once_that_its_partition_has_gone() {
    for is_deleted in [true, false] {
        let broker = TestReplicas::with_orders(&[]).await;
        let (topic_id, other) = (broker.orders().metadata.id, NodeId(2));
        let assign = |replicas: Vec<NodeId>| {
            let (leader, isr) = (Some(replicas[0]), Some(replicas.clone()));
            PartitionChangeRecord {
                topic_id,
                partition_id: 0,
                leader,
                isr,
                replicas: Some(replicas),
                ..Default::default()
            }
            .into()
        };
        broker.apply([assign(vec![NODE, other])]).await;
        let catalog = broker.catalog();
        let mut batch = BatchBuilder::default();
        batch.push(clock::now(), None, None);
        let led = catalog.led(catalog.topic(ORDERS), 0, None).unwrap();
        led.append_own(batch.finish(), None, clock::now()).unwrap();
        let (partition, epoch) = (Arc::clone(led.partition), led.state.leader_epoch);
        let write = tokio::spawn(async move { partition.all_committed(epoch).await });
        tokio::task::yield_now().await;
        assert!(!write.is_finished());

        // The catalog is published, and the write has looked again, before the partition's job gets anywhere.
        let record = if is_deleted { broker.deletion_of(ORDERS) } else { assign(vec![other]) };
        apply_until(&broker, vec![record], || true).await;
        assert!(matches!(write.await.unwrap(), Err(WriteError::Unavailable(Unavailable::NotLeader))));
    }
}
