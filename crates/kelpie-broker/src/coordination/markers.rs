//! Getting a transaction's markers into its partitions.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_coordinator::Coordinator;
use kelpie_log::{AppendError, Origin};
use kelpie_metadata::OFFSETS_TOPIC;
use kelpie_transactions::{Markers, Transactions};
use kelpie_wire::batch::Marker;
use kelpie_wire::{ErrorCode, Str};

use super::Shard;
use crate::broker::Broker;
use crate::clock;
use crate::replicas::{Partition, Unavailable, WriteError};

const RETRY_BACKOFF: Duration = Duration::from_millis(250);
/// A marker that keeps failing is reported at this attempt, and whenever the attempts have doubled.
const FIRST_REPORTED_ATTEMPT: u64 = 8;

/// Writes a decided transaction's markers, however long that takes, and then tells its coordinator.
///
/// It gives up only with the coordinator, whose successor finds the decision in the log and starts again.
pub(super) async fn deliver(shard: Arc<Shard<Transactions>>, markers: Markers) {
    let (Markers { marker, transaction_version, .. }, mut remaining) = (&markers, markers.partitions.clone());
    for attempt in (1_u64..).take_while(|_| !shard.is_unloaded()) {
        let outcomes =
            shard.broker.write_markers(*marker, Origin::Coordinator, *transaction_version, remaining.clone()).await;
        let failures: Vec<_> = (remaining.into_iter().zip(outcomes))
            .filter_map(|(partition, outcome)| Some((partition, outcome.err().filter(|error| !is_final(error))?)))
            .collect();
        let Some(((topic, index), error)) = failures.first() else {
            let complete = shard.call(|transactions, step| {
                transactions.markers_written(&markers, step);
                shard.progress.notify_waiters();
            });
            // If that is not logged, the markers are written again, which does no harm.
            return complete.await.unwrap_or_default();
        };
        if attempt >= FIRST_REPORTED_ATTEMPT && attempt.is_power_of_two() {
            tracing::warn!(
                transactional_id = &*markers.transactional_id,
                partition = %format_args!("{topic}-{index}"),
                failing_partitions = failures.len(),
                attempt,
                %error,
                "cannot write a transaction's marker; its producer and read_committed consumers wait for it"
            );
        }
        remaining = failures.into_iter().map(|(partition, _)| partition).collect();
        tokio::time::sleep(RETRY_BACKOFF).await;
    }
}

/// Whether a partition that refused the marker has no use for it.
fn is_final(error: &WriteError) -> bool {
    matches!(
        error,
        WriteError::Unavailable(Unavailable::UnknownTopicOrPartition)
            // The producer has moved on there, so this transaction was ended by an earlier marker.
            | WriteError::Log(AppendError::StaleProducerEpoch { .. })
    )
}

impl Broker {
    /// Appends a marker to partitions that this broker leads. Each outcome is given once the marker is committed there.
    pub(crate) async fn write_markers(
        &self,
        marker: Marker,
        origin: Origin,
        transaction_version: i8,
        partitions: Vec<(Str, i32)>,
    ) -> Vec<Result<(), WriteError>> {
        let _turn = self.turns.take(marker.producer.id).await;
        let catalog = self.replicas.catalog();
        let append = move |(topic, index): (Str, i32)| -> Result<_, WriteError> {
            let led = catalog.led(catalog.topic(&topic), index, None)?;
            let appended = led.append_marker(marker, origin, transaction_version >= 2, clock::now())?;
            Ok((appended.unsynced, Arc::clone(led.partition)))
        };
        let appended: Vec<_> = self.lanes.write.run(move || partitions.into_iter().map(append).collect()).await;
        let settle = async |appended: Result<(_, Arc<Partition>), WriteError>| {
            let (unsynced, partition) = appended?;
            self.replicas.note_change(&partition);
            if let Some(offset) = unsynced {
                Arc::clone(&partition).sync_through(offset, self.lanes.sync.clone()).await?;
            }
            let name = partition.log().name();
            if &*name.topic == OFFSETS_TOPIC {
                self.tell_groups(name.index, marker).await;
            }
            Ok(())
        };
        join_all(appended.into_iter().map(settle)).await
    }

    /// Tells a shard of a marker that is in its log. One that is loading may have read past the place already, and is
    /// waited for. If there is none, or it has stopped, the next one finds the marker when it loads.
    async fn tell_groups(&self, index: i32, Marker { producer, verdict, .. }: Marker) {
        let Some(shard) = self.groups.at(index) else { return };
        let tell = || shard.call(|groups, _| groups.end_transaction(producer, verdict));
        while tell().await == Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS) {}
    }
}
