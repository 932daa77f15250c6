//! What a `read_committed` consumer gets from a fetch. The broker sends aborted records too, and says whose they are.

use std::cmp::Reverse;
use std::collections::HashSet;

use kelpie_wire::batch::{Batch, BatchError, Marker, TxnResult};
use kelpie_wire::messages::fetch::AbortedTransaction;
use kelpie_wire::{Bytes, Offset, ProducerId};

use crate::batches;

/// The batches of one `read_committed` fetch that hold committed records.
#[derive(Debug)]
pub(crate) struct Committed {
    unread: Bytes,
    /// The aborted transactions that have not begun yet, with the next one last.
    upcoming: Vec<AbortedTransaction>,
    /// The producers that are in an aborted transaction at this point of the log.
    aborting: HashSet<ProducerId>,
    position: Offset,
}

impl Committed {
    /// Takes the answer to a fetch from `position`.
    pub(crate) fn new(records: Bytes, mut aborted: Vec<AbortedTransaction>, position: Offset) -> Self {
        aborted.sort_by_key(|transaction| Reverse(transaction.first_offset));
        Self { unread: records, upcoming: aborted, aborting: HashSet::new(), position }
    }

    /// The offset after all that has been given or passed over, which is where to fetch from next.
    pub(crate) fn position(&self) -> Offset {
        self.position
    }

    /// The next batch that is neither aborted, a marker nor empty. The first may begin before the fetch's position.
    pub(crate) fn next_batch(&mut self) -> Result<Option<Batch>, BatchError> {
        while let Some(batch) = batches::next_batch(&mut self.unread)? {
            let is_new = batch.header.next_offset() > self.position;
            self.position = self.position.max(batch.header.next_offset());
            if self.is_committed(&batch)? && is_new && batch.header.record_count > 0 {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    fn is_committed(&mut self, batch: &Batch) -> Result<bool, BatchError> {
        let header = &batch.header;
        while let Some(begun) = self.upcoming.pop_if(|next| next.first_offset <= header.last_offset()) {
            self.aborting.insert(begun.producer_id);
        }
        let is_aborted = header.attributes.is_transactional() && self.aborting.contains(&header.producer.id);
        if is_aborted && Marker::from_batch(batch)?.is_some_and(|marker| marker.txn_result == TxnResult::Abort) {
            self.aborting.remove(&header.producer.id);
        }
        Ok(!is_aborted && !header.attributes.is_control())
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::batch::{Attributes, BatchBuilder, Producer, ProducerStamp};
    use kelpie_wire::{LeaderEpoch, Timestamp};

    use super::*;

    #[test]
    fn aborted_batches_and_markers_are_passed_over() {
        let producer = |id| Producer { id: ProducerId(id), epoch: 0 };
        let data = |attributes, id| {
            let mut builder = BatchBuilder::new(attributes, ProducerStamp::unsequenced(producer(id)));
            builder.push(Timestamp(0), None, None);
            builder.finish()
        };
        let end = |id, txn_result| {
            Marker { producer: producer(id), txn_result, coordinator_epoch: LeaderEpoch(0) }.to_batch(Timestamp(0))
        };
        let within = |id| data(Attributes::TRANSACTIONAL, id);
        let log = [
            within(1),
            within(2),
            data(Attributes::default(), -1),
            end(1, TxnResult::Abort),
            within(1),
            end(1, TxnResult::Commit),
            end(2, TxnResult::Commit),
            within(2),
            end(2, TxnResult::Abort),
        ];
        let placed = (0..).zip(log).flat_map(|(offset, mut batch)| {
            batch.header.base_offset = Offset(offset);
            batch.to_vec()
        });
        let aborted = [(2, 7), (1, 0)]
            .map(|(id, first)| AbortedTransaction { producer_id: ProducerId(id), first_offset: Offset(first) });

        let mut committed = Committed::new(placed.collect(), aborted.into(), Offset(0));
        let given: Vec<_> = std::iter::from_fn(|| committed.next_batch().unwrap()).collect();
        assert_eq!(given.iter().map(|batch| batch.header.base_offset.0).collect::<Vec<_>>(), [1, 2, 4]);
        assert_eq!(committed.position(), Offset(9));
    }
}
