//! Deleting the start of some logs.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use kelpie_fetch::Unavailable;
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use super::ReplicaManager;
use crate::{Catalog, HostedTopic, Partition, WriteError};

/// A topic, or why it may not be changed. Then a partition's index, and its new start or else its high watermark.
type Deletion = (Result<Arc<HostedTopic>, Unavailable>, i32, Option<Offset>);

/// A partition, its new start, and the epoch in which this broker moved that.
type Deleted = Result<(Arc<Partition>, Offset, LeaderEpoch), WriteError>;

impl ReplicaManager {
    /// Gives each log's new start, once that would survive a crash and no live replica has a record before it.
    pub async fn delete_records(
        &self,
        catalog: Arc<Catalog>,
        deletions: Vec<Deletion>,
        deadline: Instant,
    ) -> Vec<Result<Offset, WriteError>> {
        let now = self.clock.now().for_stamps();
        let deleted = self.pools.write.run(move || delete_here(&catalog, &deletions, now)).await;
        let everywhere = async |deleted: Deleted| {
            let (partition, start, epoch) = deleted?;
            partition.deleted_everywhere(start, epoch, deadline, || self.with_image(Arc::clone)).await.map(|()| start)
        };
        join_all(deleted.into_iter().map(everywhere)).await
    }
}

/// Blocks.
fn delete_here(catalog: &Catalog, deletions: &[Deletion], now: Timestamp) -> Vec<Deleted> {
    let delete = |(topic, index, offset): &Deletion| -> Deleted {
        let led = catalog.led(topic.as_ref().map_err(|&reason| reason), *index, None)?;
        Ok((Arc::clone(led.partition), led.delete_before(*offset, now)?, led.state.leader_epoch))
    };
    // All of them first, so that the first save in each directory covers the others.
    let deleted: Vec<_> = deletions.iter().map(delete).collect();
    let save = |deleted: Deleted| {
        let (partition, start, epoch) = deleted?;
        partition.log().directory().save_log_starts().inspect_err(|error| partition.report(error))?;
        Ok((partition, start, epoch))
    };
    deleted.into_iter().map(save).collect()
}
