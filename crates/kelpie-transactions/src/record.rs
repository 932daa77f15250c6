//! The records of `__transaction_state`. The key is a transactional id, and the value is its whole status.

use kelpie_coordinator::Entry;
use kelpie_wire::batch::Producer;
use kelpie_wire::schema::MessageSchema;
use kelpie_wire::{DecodeError, Message, ProducerId, Str, Timestamp};

use crate::status::{Partitions, Protocol, State, Status};

const KEY_TYPE: i16 = 0;

#[derive(Message, Debug)]
#[message(versions = 0..=0)]
struct TransactionLogKey {
    transactional_id: Str,
}

#[derive(Message, Debug)]
#[message(versions = 0..=1, flexible = 1)]
struct TransactionLogValue {
    producer_id: ProducerId,
    #[field(since = 1, tag = 0)]
    previous_producer_id: Option<ProducerId>,
    #[field(since = 1, tag = 1)]
    next_producer_id: Option<ProducerId>,
    producer_epoch: i16,
    transaction_timeout_ms: i32,
    /// An index into [`State::ALL`].
    transaction_status: i8,
    transaction_partitions: Option<Vec<PartitionsSchema>>,
    transaction_last_update_timestamp_ms: Timestamp,
    transaction_start_timestamp_ms: Option<Timestamp>,
    #[field(since = 1, tag = 2)]
    client_transaction_version: i16,
}

#[derive(Message, Debug)]
struct PartitionsSchema {
    topic: Str,
    partition_ids: Vec<i32>,
}

/// The declarations of the records, to be compared with Kafka's specs.
pub fn schemas() -> Vec<MessageSchema> {
    vec![MessageSchema::of::<TransactionLogKey>(), MessageSchema::of::<TransactionLogValue>()]
}

/// The entry that sets a status, in the format of a `transaction.version`.
pub(crate) fn put(id: &Str, status: &Status, level: i16) -> Entry {
    let topics = status.partitions.by_topic().map(|(topic, indexes)| PartitionsSchema {
        topic: topic.clone(),
        partition_ids: indexes.iter().copied().collect(),
    });
    let value = TransactionLogValue {
        producer_id: status.producer.id,
        previous_producer_id: status.previous_id,
        next_producer_id: status.next_id,
        producer_epoch: status.producer.epoch,
        transaction_timeout_ms: status.timeout_ms,
        transaction_status: State::ALL.iter().take_while(|&&state| state != status.state).count() as i8,
        transaction_partitions: (status.state != State::Empty).then(|| topics.collect()),
        transaction_last_update_timestamp_ms: status.updated,
        transaction_start_timestamp_ms: status.started,
        client_transaction_version: status.protocol as i16,
    };
    Entry::put(KEY_TYPE, &TransactionLogKey { transactional_id: id.clone() }, level.clamp(0, 1), &value)
}

/// The entry that forgets a transactional id.
pub(crate) fn tombstone(id: &Str) -> Entry {
    Entry::tombstone(KEY_TYPE, &TransactionLogKey { transactional_id: id.clone() })
}

/// No entry for this id and these partitions is larger, in any state or format. So if a transaction's partitions can
/// be logged, its end can be too.
pub(crate) fn size_bound(id: &str, partitions: &Partitions) -> usize {
    const FIXED_BYTES: usize = 96;
    const BYTES_PER_TOPIC: usize = 6;
    let topics = partitions.by_topic().map(|(topic, indexes)| BYTES_PER_TOPIC + topic.len() + 4 * indexes.len());
    FIXED_BYTES + id.len() + topics.sum::<usize>()
}

/// The transactional id that an entry is about, unless the entry is of another type.
pub(crate) fn read_id(entry: &Entry) -> Result<Option<Str>, DecodeError> {
    if entry.key_type()? != KEY_TYPE {
        return Ok(None);
    }
    Ok(Some(Str::from(&*entry.key::<TransactionLogKey>()?.transactional_id)))
}

/// The status in an entry, unless the entry is a tombstone.
pub(crate) fn read_status(entry: &Entry) -> Result<Option<Status>, DecodeError> {
    let Some(value) = entry.value::<TransactionLogValue>()? else { return Ok(None) };
    let state = usize::try_from(value.transaction_status).ok().and_then(|index| State::ALL.get(index));
    let Some(&state) = state else {
        return Err(DecodeError::UnknownValue { name: "transaction status", value: value.transaction_status.into() });
    };
    let mut partitions = Partitions::default();
    for topic in value.transaction_partitions.iter().flatten().filter(|_| state.is_open()) {
        topic.partition_ids.iter().for_each(|&index| partitions.insert(&topic.topic, index));
    }
    Ok(Some(Status {
        producer: Producer { id: value.producer_id, epoch: value.producer_epoch },
        previous_id: value.previous_producer_id,
        next_id: value.next_producer_id,
        previous_epoch: None,
        timeout_ms: value.transaction_timeout_ms,
        state,
        partitions,
        protocol: Protocol::of_level(value.client_transaction_version),
        started: value.transaction_start_timestamp_ms,
        updated: value.transaction_last_update_timestamp_ms,
    }))
}
