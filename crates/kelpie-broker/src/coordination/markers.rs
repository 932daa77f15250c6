//! Getting a transaction's markers into its partitions.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_coordinator::Coordinator;
use kelpie_log::AppendError;
use kelpie_metadata::OFFSETS_TOPIC;
use kelpie_transactions::{Markers, Transactions};
use kelpie_wire::Str;
use kelpie_wire::batch::Marker;

use super::Shard;
use crate::broker::Broker;
use crate::clock;
use crate::replicas::{Partition, Unavailable, WriteError};

const RETRY_BACKOFF: Duration = Duration::from_millis(250);

/// Writes a decided transaction's markers, however long that takes, and then tells its coordinator.
///
/// It gives up only with the coordinator, whose successor finds the decision in the log and starts again.
pub(super) async fn deliver(shard: Arc<Shard<Transactions>>, markers: Markers) {
    let mut remaining = markers.partitions.clone();
    while !shard.is_unloaded() {
        let outcomes = shard.broker.write_markers(markers.marker, markers.transaction_version, remaining.clone()).await;
        remaining = remaining
            .into_iter()
            .zip(outcomes)
            .filter(|(_, outcome)| !is_final(outcome))
            .map(|(partition, _)| partition)
            .collect();
        if remaining.is_empty() {
            let complete = shard.call(|transactions, step| {
                transactions.markers_written(&markers, step);
                shard.progress.notify_waiters();
            });
            // If that is not logged, the markers are written again, which does no harm.
            return complete.await.unwrap_or_default();
        }
        tokio::time::sleep(RETRY_BACKOFF).await;
    }
}

/// Whether a partition has the marker, or has no use for it.
fn is_final(outcome: &Result<(), WriteError>) -> bool {
    matches!(
        outcome,
        Ok(())
            | Err(WriteError::Unavailable(Unavailable::UnknownTopicOrPartition))
            // The producer has moved on there, so this transaction was ended by an earlier marker.
            | Err(WriteError::Log(AppendError::StaleProducerEpoch { .. }))
    )
}

impl Broker {
    /// Appends a marker to partitions that this broker leads. Each outcome is given once the marker is committed there.
    pub(crate) async fn write_markers(
        &self,
        marker: Marker,
        transaction_version: i8,
        partitions: Vec<(Str, i32)>,
    ) -> Vec<Result<(), WriteError>> {
        let catalog = self.replicas.catalog();
        let append = move |(topic, index): (Str, i32)| -> Result<_, WriteError> {
            let led = catalog.led(catalog.topic(&topic), index, None)?;
            Ok((led.append_marker(marker, transaction_version >= 2, clock::now())?.unsynced, Arc::clone(led.partition)))
        };
        let appended: Vec<_> = self.lanes.write.run(move || partitions.into_iter().map(append).collect()).await;
        let settle = async |appended: Result<(_, Arc<Partition>), WriteError>| {
            let (unsynced, partition) = appended?;
            self.replicas.note_change(&partition);
            if let Some(offset) = unsynced {
                Arc::clone(&partition).sync_through(offset, self.lanes.sync.clone()).await?;
            }
            let name = partition.log().name();
            // A shard that begins later finds the marker in the log.
            if let Some(shard) = self.groups.at(name.index).filter(|_| &*name.topic == OFFSETS_TOPIC) {
                let applied = shard.call(|groups, _| groups.end_transaction(marker.producer, marker.verdict));
                applied.await.map_err(|_| Unavailable::NotLeader)?;
            }
            Ok(())
        };
        join_all(appended.into_iter().map(settle)).await
    }
}
