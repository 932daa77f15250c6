//! The records of `__share_group_state`. Types and fields have the names that Kafka's specs give them.

use kelpie_wire::messages::share_group_state::StateBatch;
use kelpie_wire::schema::MessageSchema;
use kelpie_wire::{LeaderEpoch, Message, Offset, Timestamp};

use crate::SharePartitionKey;

/// The type of a [`ShareSnapshotValue`]'s key. Its tombstone deletes the share partition.
pub(super) const SNAPSHOT: i16 = 0;
/// The type of a [`ShareUpdateValue`]'s key.
pub(super) const UPDATE: i16 = 1;

/// All that is known of a share partition.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(super) struct ShareSnapshotValue {
    pub(super) snapshot_epoch: i32,
    pub(super) state_epoch: i32,
    pub(super) leader_epoch: Option<LeaderEpoch>,
    pub(super) start_offset: Option<Offset>,
    #[field(tag = 0, default = -1)]
    pub(super) delivery_complete_count: i32,
    pub(super) create_timestamp: Timestamp,
    pub(super) write_timestamp: Timestamp,
    pub(super) state_batches: Vec<StateBatch>,
}

/// A change to it.
#[derive(Message, Debug)]
#[message(versions = 0..=0, flexible = 0)]
pub(super) struct ShareUpdateValue {
    pub(super) snapshot_epoch: i32,
    pub(super) leader_epoch: Option<LeaderEpoch>,
    pub(super) start_offset: Option<Offset>,
    #[field(tag = 0, default = -1)]
    pub(super) delivery_complete_count: i32,
    pub(super) state_batches: Vec<StateBatch>,
}

/// The declaration of every record, to be compared with Kafka's specs.
pub fn schemas() -> Vec<MessageSchema> {
    let key = |name| MessageSchema { name, ..MessageSchema::of::<SharePartitionKey>() };
    vec![
        key("ShareSnapshotKey"),
        MessageSchema::of::<ShareSnapshotValue>(),
        key("ShareUpdateKey"),
        MessageSchema::of::<ShareUpdateValue>(),
    ]
}
