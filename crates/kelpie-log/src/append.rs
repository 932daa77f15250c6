//! What a log is told with each batch, and passes on to its producers' state.

use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

/// Who wrote a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A producer.
    Client,
    /// A coordinator. Its batches have no sequence numbers, and may take half of a full disk's reserve.
    Coordinator,
}

/// The circumstances of an append.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Append {
    /// The epoch to stamp the batch with.
    pub leader_epoch: LeaderEpoch,
    /// The wall clock.
    pub now: Timestamp,
    /// The batch must be synced before it is acknowledged or read, if it brings the records that are not yet synced
    /// to this many. So 1 is always, and `None` never.
    pub sync_every: Option<u64>,
    /// Whether the batch is likely to be read soon, which makes it worth keeping in memory if it is small.
    pub keep_in_tail: bool,
    /// Who wrote it.
    pub origin: Origin,
    /// Where the log ended when the broker began to ask the coordinator about the batch's transaction, if the
    /// coordinator vouched for it. A batch opens a transaction only if its producer has had no marker since.
    pub verified_at: Option<Offset>,
    /// Whether the producer's epoch rises with every marker (KIP-890). Then its transaction begins at sequence
    /// number 0, and only a marker of a later epoch ends it.
    pub epoch_per_transaction: bool,
}

impl Append {
    /// A client's batch that opens no transaction, needs no sync and is not kept in memory.
    pub const fn new(leader_epoch: LeaderEpoch, now: Timestamp) -> Self {
        Self {
            leader_epoch,
            now,
            sync_every: None,
            keep_in_tail: false,
            origin: Origin::Client,
            verified_at: None,
            epoch_per_transaction: false,
        }
    }
}
