//! Asking the controller to raise the [offset bounds](kelpie_metadata::Partition::offset_bound) of this broker's logs.

use std::sync::Arc;
use std::time::Duration;

use kelpie_controller::{PartitionLogEnd, RaiseOffsetBoundsRequest};
use kelpie_wire::ErrorCode;
use tokio::time::sleep;

use crate::cluster::Membership;
use crate::{Catalog, ReplicaManager};

/// Keeps a request well within what the controller will decode.
const MAX_PARTITIONS: usize = 5_000;
/// Writes keep ringing until the image shows the outcome, which this leaves time for.
const PAUSE: Duration = Duration::from_secs(1);

/// Has a bound raised whenever its log comes near it.
pub async fn keep_offset_bounds(replicas: Arc<ReplicaManager>, membership: Arc<Membership>) {
    // Logs that are older than bounds get theirs as soon as the cluster keeps any, whether or not they are written to.
    let _ = replicas.applied().wait_for(|_| replicas.with_image(|it| it.has_kelpie_version(1))).await;
    loop {
        let log_ends = near_their_bounds(&replicas.catalog());
        let mut has_failed = false;
        for log_ends in log_ends.chunks(MAX_PARTITIONS) {
            if let Err(code) = raise(&membership, log_ends).await {
                tracing::warn!(%code, "cannot raise the offset bounds of some partitions");
                has_failed = true;
            }
        }
        sleep(PAUSE).await;
        if !has_failed {
            replicas.queues.near_offset_bound.notified().await;
        }
    }
}

/// Followers count too, since a log that is older than bounds may have no leader that is running.
fn near_their_bounds(catalog: &Catalog) -> Vec<PartitionLogEnd> {
    let near = catalog.states().filter_map(|(topic, partition_index, state)| {
        let offset = topic.partition(partition_index)?.log().peek().end().offset();
        state.next_offset_bound(offset).map(|_| PartitionLogEnd {
            topic_id: topic.metadata.id,
            partition_index,
            offset,
        })
    });
    near.collect()
}

async fn raise(membership: &Membership, log_ends: &[PartitionLogEnd]) -> Result<(), ErrorCode> {
    let (broker_id, broker_epoch) = (membership.broker_id, membership.broker_epoch);
    let request = RaiseOffsetBoundsRequest { broker_id, broker_epoch, log_ends: log_ends.to_vec() };
    let response = membership.call(&request, |it| it.error_code).await;
    response.map_or(ErrorCode::REQUEST_TIMED_OUT, |response| response.error_code).into_result()
}
