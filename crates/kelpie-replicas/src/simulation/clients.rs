//! Producers, consumers and deletions. They go to any broker, whatever it believes about the partition.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use kelpie_fetch::source::LogCatalog;
use kelpie_fetch::{OffsetQuery, Reader};
use kelpie_log::{AppendError, Io, StorageError};
use kelpie_wire::batch::{Batch, BatchBuilder};
use kelpie_wire::messages::fetch::FetchPartition;
use kelpie_wire::{IsolationLevel, NodeId, Offset, Records};

use super::broker::Broker;
use super::network::{Answer, serve};
use super::{Event, Promise, Simulation, TOPIC};
use crate::{Acks, ProducedBatch, WriteError, clock};

const CONSUMER: Reader = Reader::Consumer(IsolationLevel::ReadUncommitted);

#[derive(Default)]
pub(super) struct Clients {
    /// Makes each batch unlike any other.
    produced: u64,
    unanswered: Vec<Write>,
    /// The highest end of the log that ListOffsets has told of.
    latest: Offset,
}

/// One with `acks=all`.
struct Write {
    broker: NodeId,
    batch: Batch,
    answer: LocalBoxFuture<'static, Result<(), WriteError>>,
}

impl Clients {
    pub(super) fn disconnect(&mut self, id: NodeId) {
        self.unanswered.retain(|write| write.broker != id);
    }
}

impl Simulation {
    pub(super) fn produce(&mut self, id: NodeId) {
        let Some(catalog) = self.catalog_of(id) else { return };
        let Ok(led) = catalog.led(catalog.topic(TOPIC), 0, None) else { return };
        let (mut builder, acks) = (BatchBuilder::default(), self.random.choice([Acks::All, Acks::Leader]).unwrap());
        self.clients.produced += 1;
        for _ in 0..self.random.u8(1..=3) {
            builder.push(clock::now(), None, Some(&self.clients.produced.to_be_bytes()));
        }
        let mut batch = builder.finish();
        let records = batch.to_vec().into();
        let produced =
            ProducedBatch { records, acks, zstd_allowed: true, verified_at: None, epoch_per_transaction: false };
        let (appended, mut pending) = match led.append(produced, clock::now()) {
            Ok(written) => written,
            Err(WriteError::NotEnoughReplicas) => return,
            Err(WriteError::Log(AppendError::StaleLeaderEpoch { .. } | AppendError::Storage(StorageError::Closed))) => {
                return;
            }
            Err(error) => panic!("broker {id} cannot append: {error}"),
        };
        // Here and not in a thread pool, whose timing no seed decides.
        if std::mem::take(&mut pending.needs_sync) {
            led.partition.sync().unwrap();
        }
        if acks == Acks::All {
            (batch.header.base_offset, batch.header.leader_epoch) = (appended.base_offset, led.state.leader_epoch);
            let answer = pending
                .committed(self.brokers[&id].replicas.pools().sync.clone(), Instant::now() + Duration::from_secs(3600));
            self.clients.unanswered.push(Write { broker: id, batch, answer: answer.boxed_local() });
        }
    }

    /// The batches that have been acknowledged since the last call.
    pub(super) fn take_acknowledged(&mut self) -> Vec<Batch> {
        let mut acknowledged = Vec::new();
        self.clients.unanswered.retain_mut(|write| {
            let answer = write.answer.as_mut().now_or_never();
            acknowledged.extend(matches!(answer, Some(Ok(()))).then(|| write.batch.clone()));
            answer.is_none()
        });
        acknowledged
    }

    pub(super) fn consume(&mut self, id: NodeId) {
        let (Some(catalog), Some(view)) = (self.catalog_of(id), self.brokers.get(&id).and_then(Broker::view)) else {
            return;
        };
        let fetch_offset = Offset(self.random.i64(view.start().0..=view.end().offset().0));
        let wanted = FetchPartition { fetch_offset, partition_max_bytes: i32::MAX, ..Default::default() };
        if let Some(Answer::Data(data)) = serve(&catalog, &wanted, CONSUMER) {
            let mut records = data.records.and_then(Records::into_bytes).unwrap_or_default();
            while !records.is_empty() {
                let batch = Batch::split_from(&mut records).unwrap();
                assert!(Some(batch.header.next_offset()) <= data.high_watermark, "a reader passed the high watermark");
                assert!(
                    self.promise == Promise::Waived || self.ledger.has(&batch),
                    "a reader saw what is not committed"
                );
                self.events.push(Event::Read);
            }
        }
        if let Ok(led) = catalog.topic(TOPIC).and_then(|topic| catalog.readable(topic, 0, None, false))
            && let Ok(Some(latest)) = led.list_offset(OffsetQuery::Latest, CONSUMER, Io::Blocking)
        {
            let is_bound =
                self.promise == Promise::Kept && led.state.leader_epoch == self.controller.state().leader_epoch;
            assert!(!is_bound || latest.offset >= self.clients.latest, "the latest offset stepped back");
            self.clients.latest = self.clients.latest.max(latest.offset);
        }
    }

    pub(super) fn delete_records(&mut self, id: NodeId) {
        let Some(catalog) = self.catalog_of(id) else { return };
        let Ok(led) = catalog.led(catalog.topic(TOPIC), 0, None) else { return };
        let view = led.partition.log().view();
        let offset = Offset(self.random.i64(view.start().0..=view.high_watermark().offset().0));
        if let Ok(start) = led.delete_before(self.random.bool().then_some(offset), clock::now()) {
            self.ledger.deleted = self.ledger.deleted.max(start);
        }
    }
}
