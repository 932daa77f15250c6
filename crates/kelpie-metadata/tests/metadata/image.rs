//! Records build an image, by way of batches and of checkpoints.

use std::sync::Arc;

use kelpie_metadata::records::*;
use kelpie_metadata::{ApplyError, Image, Partition, REMEMBERED_DELETIONS, ReplayError, Topic, encode_batch};
use kelpie_wire::{Bytes, LeaderEpoch, NodeId, Offset, ProducerId, Timestamp, Uuid};

const ONE: NodeId = NodeId(1);

fn id(number: u8) -> Uuid {
    Uuid([number; 16])
}

fn topic(name: &str, id: Uuid, partitions: usize) -> Vec<Record> {
    let partition = Partition {
        replicas: vec![ONE],
        directories: vec![Partition::UNASSIGNED_DIRECTORY],
        isr: vec![ONE],
        leader: Some(ONE),
        ..Partition::default()
    };
    let configs = [("retention.ms".to_owned(), "5".to_owned())].into();
    Topic { name: name.into(), id, partitions: vec![partition; partitions], configs }.records().collect()
}

fn try_after(image: &Image, records: &[Record]) -> Result<Image, ReplayError> {
    let mut next = image.clone();
    next.replay(&encode_batch(records, image.end_offset(), LeaderEpoch(1), Timestamp(1)))?;
    Ok(next)
}

fn after(image: &Image, records: &[Record]) -> Image {
    try_after(image, records).expect("records that follow from the image")
}

#[test]
fn only_a_changed_topic_is_copied() {
    let before = after(&Image::default(), &[topic("b", id(2), 1), topic("a", id(1), 1)].concat());
    let change = PartitionChangeRecord { partition_id: 0, topic_id: id(2), leader: None, ..Default::default() };
    let now = after(&before, &[change.into()]);
    let shared = before.topics().zip(now.topics()).map(|(old, new)| (&*new.name, Arc::ptr_eq(old, new)));
    assert!(shared.eq([("a", true), ("b", false)]));
    assert!(now.topics_from("aa").map(|topic| topic.id).eq([id(2)]));
    assert_eq!(now.last_offset(), Some(Offset(6)));
}

#[test]
fn a_change_starts_a_leader_epoch_only_if_it_names_a_leader() {
    let mut image = after(&Image::default(), &topic("a", id(1), 1));
    for (leader, expected) in
        [(PartitionChangeRecord::SAME_LEADER, (Some(ONE), 0, 1)), (Some(ONE), (Some(ONE), 1, 2)), (None, (None, 2, 3))]
    {
        let change = PartitionChangeRecord { partition_id: 0, topic_id: id(1), leader, ..Default::default() };
        image = after(&image, &[change.into()]);
        let partition = &image.topic("a").unwrap().partitions[0];
        assert_eq!((partition.leader, partition.leader_epoch.0, partition.partition_epoch), expected);
    }
}

#[test]
fn a_record_that_does_not_follow_is_an_error() {
    let image = after(&Image::default(), &topic("a", id(1), 1));
    for record in [
        Record::from(TopicRecord { name: "a".into(), topic_id: id(2) }),
        RemoveTopicRecord { topic_id: id(2) }.into(),
        PartitionRecord { topic_id: id(1), partition_id: i32::MAX, ..Default::default() }.into(),
        PartitionChangeRecord { topic_id: id(1), ..Default::default() }.into(),
        BrokerRegistrationChangeRecord::default().into(),
    ] {
        assert!(matches!(try_after(&image, &[record]), Err(ReplayError::Apply(_))));
    }
}

#[test]
fn partitions_may_come_in_any_order_but_skip_no_more_than_could_follow() {
    let mut records = topic("a", id(1), 1000);
    let image = after(&Image::default(), &records);
    records[1..].reverse();
    assert_eq!(after(&Image::default(), &records), image);

    let stray = PartitionRecord { topic_id: id(1), partition_id: 1_000_000, ..Default::default() };
    assert!(matches!(try_after(&image, &[stray.into()]), Err(ReplayError::Apply(ApplyError::NoPartition { .. }))));
}

#[test]
fn transactions_do_not_nest() {
    let begin = [BeginTransactionRecord {}.into()];
    let open = after(&Image::default(), &begin);
    assert!(matches!(try_after(&open, &begin), Err(ReplayError::Apply(ApplyError::NestedTransaction))));
}

#[test]
fn a_checkpoint_restores_the_image_unless_it_is_cut_short() {
    let broker_config = |broker: &str| ConfigRecord {
        resource_type: ConfigRecord::BROKER,
        resource_name: broker.into(),
        name: "log.retention.ms".into(),
        value: Some("1".into()),
    };
    let list = |id| Some(vec![NodeId(id)]);
    let moving = PartitionChangeRecord {
        partition_id: 1,
        topic_id: id(1),
        adding_replicas: list(2),
        removing_replicas: list(3),
        eligible_leader_replicas: list(4),
        last_known_elr: list(5),
        offset_bound: Some(Offset(9)),
        recovered_at: Some(Offset(8)),
        may_lag_store: 1,
        ..Default::default()
    };
    let others = vec![
        moving.into(),
        RegisterBrokerRecord { broker_id: NodeId(2), ..Default::default() }.into(),
        UnregisterBrokerRecord { broker_id: NodeId(2), broker_epoch: 0 }.into(),
        FeatureLevelRecord { name: "metadata.version".into(), feature_level: 33 }.into(),
        RegisterBrokerRecord { broker_id: ONE, log_dirs: vec![id(9)], ..Default::default() }.into(),
        BrokerRegistrationChangeRecord { broker_id: ONE, fenced: -1, ..Default::default() }.into(),
        ProducerIdsRecord { next_producer_id: ProducerId(1000), ..Default::default() }.into(),
        RemoveTopicRecord { topic_id: id(2) }.into(),
        broker_config("").into(),
        broker_config("1").into(),
    ];
    // Enough partitions for more than one batch.
    let image = after(&Image::default(), &[topic("wide", id(1), 15_000), topic("gone", id(2), 1), others].concat());
    let Partition { adding, removing, elr, last_known_elr, .. } = image.topic("wide").unwrap().partitions[1].clone();
    assert_eq!([adding, removing, elr, last_known_elr].map(Some), [2, 3, 4, 5].map(list));
    assert!(image.brokers().map(|broker| broker.id).eq([ONE]));

    let file = Bytes::from(image.to_checkpoint(LeaderEpoch(1), Timestamp(1)));
    assert!(Image::from_checkpoint(file.clone(), image.end_offset()).unwrap() == image);
    for length in [0, 100, file.len() - 1] {
        assert!(Image::from_checkpoint(file.slice(..length), image.end_offset()).is_err());
    }
}

fn through_checkpoint(image: &Image) -> Image {
    let file = image.to_checkpoint(LeaderEpoch(1), Timestamp(1));
    Image::from_checkpoint(file.into(), image.end_offset()).expect("a checkpoint that was just written")
}

#[test]
fn the_latest_deletions_outlive_a_checkpoint() {
    let ids = Vec::from_iter((1..=REMEMBERED_DELETIONS as u128 + 1).map(|number| Uuid(number.to_be_bytes())));
    let life = |&topic_id: &Uuid| {
        [Record::from(TopicRecord { name: "a".into(), topic_id }), RemoveTopicRecord { topic_id }.into()]
    };
    let image = after(&Image::default(), &Vec::from_iter(ids.iter().flat_map(life)));
    let image = through_checkpoint(&after(&image, &topic(&ids[1].to_string(), id(1), 1)));
    assert!(ids[1..].iter().all(|&id| image.is_topic_deleted(id)));
    for (why, id) in [("forgotten", ids[0]), ("alive", id(1)), ("never heard of", id(2))] {
        assert!(!image.is_topic_deleted(id), "{why}");
    }
}

#[test]
fn a_removed_replica_is_on_record_until_it_is_added_again() {
    let mut image = after(&Image::default(), &topic("a", id(1), 1));
    for (replica, expected) in [(2, [Some(1), None]), (3, [Some(1), Some(2)]), (1, [None, Some(2)])] {
        let (leader, replicas) = (Some(NodeId(replica)), Some(vec![NodeId(replica)]));
        let joins =
            PartitionChangeRecord { partition_id: 0, topic_id: id(1), isr: replicas.clone(), ..Default::default() };
        let leads = PartitionChangeRecord { partition_id: 0, topic_id: id(1), leader, replicas, ..Default::default() };
        image = through_checkpoint(&after(&image, &[joins.into(), leads.into()]));
        let partition = &image.topic("a").unwrap().partitions[0];
        assert_eq!([1, 2].map(|id| partition.removed_in(NodeId(id)).map(|epoch| epoch.0)), expected);
    }
}

#[test]
fn a_broker_is_known_to_have_all_its_directories_since_one_was_last_missing() {
    let mut image = Image::default();
    for (dirs, since) in [(&[1][..], 0), (&[1], 0), (&[1, 2], 0), (&[1, 3], 3), (&[1, 3], 3), (&[1], 5)] {
        let (broker_epoch, log_dirs) = (image.end_offset().0, dirs.iter().copied().map(id).collect());
        let registration = RegisterBrokerRecord { broker_id: ONE, broker_epoch, log_dirs, ..Default::default() };
        image = through_checkpoint(&after(&image, &[registration.into()]));
        assert_eq!(image.broker(ONE).unwrap().log_dirs_since, Offset(since), "{dirs:?}");
    }
}

#[test]
fn a_secret_that_is_set_dynamically_is_not_printed_with_the_metadata() {
    let (name, value) = ("listener.name.a.ssl.key.password".into(), Some("hunter2".into()));
    let record = ConfigRecord { resource_type: ConfigRecord::BROKER, resource_name: "1".into(), name, value };
    let mut image = Image::default();
    image.apply(record.clone().into()).unwrap();
    let printed = format!("{record:?} {image:?}");
    assert!(printed.contains("ssl.key.password") && !printed.contains("hunter2"), "{printed}");
}
