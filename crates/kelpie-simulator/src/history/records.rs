//! The records that were sent, each of which names itself in a header.

use std::time::Duration;

use kelpie_wire::batch::Record;
use kelpie_wire::{Bytes, Offset};

use super::transaction::Transaction;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RecordId {
    /// Numbers the scenario's partitions.
    pub(super) partition: u16,
    /// Numbers the records that were sent to it.
    pub(super) serial: u16,
}

#[derive(Debug)]
pub(super) struct Sent {
    pub(super) record: Record,
    pub(super) at: Duration,
    pub(super) transaction: Option<Transaction>,
    /// Where it is known to be committed.
    pub(super) offset: Option<Offset>,
    /// With `acks=all`.
    pub(super) is_acknowledged: bool,
    pub(super) copies_destroyed: usize,
}

impl RecordId {
    pub(crate) fn of(record: &Record) -> Option<Self> {
        let [a, b, c, d] = record.headers.first()?.1.as_deref()?.try_into().ok()?;
        Some(Self { partition: u16::from_be_bytes([a, b]), serial: u16::from_be_bytes([c, d]) })
    }

    pub(super) fn to_header(self) -> (Bytes, Option<Bytes>) {
        ("id".into(), Some([self.partition, self.serial].map(u16::to_be_bytes).concat().into()))
    }
}
