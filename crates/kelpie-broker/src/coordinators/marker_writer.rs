//! Appending a transaction's marker to the partitions that this broker leads.

use std::sync::Arc;

use futures_util::future::join_all;
use kelpie_log::Origin;
use kelpie_metadata::OFFSETS_TOPIC;
use kelpie_replicas::{PendingAppend, WriteError};
use kelpie_wire::batch::Marker;
use kelpie_wire::{ErrorCode, Str};

use super::GroupCoordinator;
use super::log::commit_deadline;
use crate::codes;

/// Appends a marker to partitions that this broker leads. Each code is given once the marker is committed there.
pub(super) async fn write_markers(
    groups: &GroupCoordinator,
    marker: Marker,
    origin: Origin,
    transaction_version: i8,
    partitions: Vec<(Str, i32)>,
) -> Vec<ErrorCode> {
    let _lock = groups.shards.host().producer_locks.lock(marker.producer.id).await;
    let replicas = &groups.replicas;
    let (catalog, now) = (replicas.catalog(), replicas.clock().now().for_stamps());
    let append = move |(topic, index): (Str, i32)| -> Result<_, WriteError> {
        let led = catalog.led(catalog.topic(&topic), index, None)?;
        Ok(led.append_marker(marker, origin, transaction_version >= 2, now)?.1)
    };
    let mut appended: Vec<_> = replicas.pools().write.run(move || partitions.into_iter().map(append).collect()).await;
    PendingAppend::start_syncs(appended.iter_mut().flatten(), &replicas.pools().sync);
    let settle = async |appended: Result<PendingAppend, WriteError>| {
        let pending = appended?;
        let partition = Arc::clone(pending.partition());
        pending.committed(replicas.pools().sync.clone(), commit_deadline(replicas)).await?;
        let name = partition.log().name();
        if &*name.topic == OFFSETS_TOPIC {
            groups.tell_of_marker(name.index, marker).await;
        }
        Ok(())
    };
    let outcomes: Vec<Result<(), WriteError>> = join_all(appended.into_iter().map(settle)).await;
    outcomes.iter().map(|outcome| outcome.as_ref().err().map(codes::write).unwrap_or_default()).collect()
}
