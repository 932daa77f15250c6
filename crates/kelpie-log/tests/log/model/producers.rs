//! What follows from the model's batches for its producers and their transactions.

use std::collections::BTreeMap;

use kelpie_log::ActiveProducer;
use kelpie_wire::batch::{Marker, TxnResult};
use kelpie_wire::{Offset, ProducerId};

use super::plain::Model;

struct Transaction {
    producer: ProducerId,
    first: Offset,
    /// Where its marker is, and what that says.
    ending: Option<(Offset, TxnResult)>,
}

impl Model {
    pub(super) fn producers(&self) -> Vec<ActiveProducer> {
        self.replay().0.into_values().collect()
    }

    pub(super) fn last_stable(&self) -> Offset {
        let is_unstable = |it: &Transaction| it.ending.is_none_or(|(marker, _)| marker >= self.high_watermark);
        let starts = self.replay().1.into_iter().filter(is_unstable).map(|it| it.first.max(self.start));
        starts.fold(self.high_watermark, Offset::min)
    }

    /// The producer, the first offset and the marker of each aborted transaction that overlaps the offsets.
    pub(super) fn aborted(&self, from: Offset, until: Offset) -> Vec<(ProducerId, Offset, Offset)> {
        let overlapping = |Transaction { producer, first, ending }| match ending? {
            (marker, TxnResult::Abort) if from < until && from <= marker && first < until => {
                Some((producer, first, marker))
            }
            _ => None,
        };
        self.replay().1.into_iter().filter_map(overlapping).collect()
    }

    /// The transactions come in the order of their markers, and then those that are open.
    fn replay(&self) -> (BTreeMap<ProducerId, ActiveProducer>, Vec<Transaction>) {
        let (mut producers, mut transactions) = (BTreeMap::<_, ActiveProducer>::new(), Vec::new());
        for batch in self.batches.iter().map(|stored| &stored.batch).filter(|it| it.header.producer.is_idempotent()) {
            let (header, producer) = (batch.header, batch.header.producer.producer());
            let before = producers.get(&producer.id);
            let mut state = ActiveProducer {
                producer,
                last_sequence: before.filter(|it| it.producer == producer).and_then(|it| it.last_sequence),
                last_timestamp: header.max_timestamp,
                coordinator_epoch: before.and_then(|it| it.coordinator_epoch),
                transaction_start: before.and_then(|it| it.transaction_start),
            };
            if let Some(Marker { txn_result, coordinator_epoch, .. }) = Marker::from_batch(batch).unwrap() {
                let (first, ending) = (state.transaction_start.take(), Some((header.base_offset, txn_result)));
                transactions.extend(first.map(|first| Transaction { producer: producer.id, first, ending }));
                state.coordinator_epoch = Some(coordinator_epoch);
            } else {
                let begun = header.attributes.is_transactional().then_some(header.base_offset);
                state.transaction_start = state.transaction_start.or(begun);
                state.last_sequence = Some(header.producer.base_sequence + header.last_offset_delta);
            }
            producers.insert(producer.id, state);
        }
        transactions.extend(producers.iter().filter_map(|(&producer, state)| {
            Some(Transaction { producer, first: state.transaction_start?, ending: None })
        }));
        (producers, transactions)
    }
}
