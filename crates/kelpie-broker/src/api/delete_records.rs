//! DeleteRecords, v0 to v2. Unlike Kafka's, the answer waits until the deletion would survive a crash.

use std::sync::Arc;

use futures_util::future::join_all;
use kelpie_metadata::acl::Operation::Delete;
use kelpie_security::Authorizer;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::delete_records::{
    DeleteRecordsRequest, DeleteRecordsResponse, PartitionResult, Topic, TopicResult,
};
use kelpie_wire::{ErrorCode, LeaderEpoch, Offset, Timestamp};

use super::repeats::merge_repeats;
use super::{Asker, Handle, codes};
use crate::clock;
use crate::replicas::{Catalog, Partition, WriteError};

/// A partition, its new start, and the epoch in which this broker moved that.
type Deleted = Result<(Arc<Partition>, Offset, LeaderEpoch), WriteError>;

impl Handle for DeleteRecordsRequest {
    async fn handle(mut self, asker: Asker<'_>, _: &RequestHeader) -> DeleteRecordsResponse {
        merge_repeats(&mut self.topics);
        let (caller, authorizer) = asker.item_by_item();
        let (replicas, deadline) = (&caller.broker.replicas, clock::deadline(self.timeout_ms));
        let (catalog, authorizer, topics) = (replicas.catalog(), authorizer.clone(), self.topics.clone());
        let everywhere = async |deleted: Deleted| {
            let (partition, start, epoch) = deleted?;
            partition.deleted_everywhere(start, epoch, deadline, || replicas.catalog()).await.map(|()| start)
        };
        let now = replicas.clock.now().for_stamps();
        let deleted = caller.broker.pools.write.run(move || delete_all(&catalog, &authorizer, &topics, now)).await;
        let mut starts = join_all(deleted.into_iter().map(everywhere)).await.into_iter();
        let results = |Topic { name, partitions }| {
            let partitions = partitions.iter().zip(&mut starts).map(|(asked, start)| PartitionResult {
                partition_index: asked.partition_index,
                error_code: start.as_ref().map_or_else(codes::write, |_| ErrorCode::NONE),
                low_watermark: start.ok(),
            });
            TopicResult { name, partitions: partitions.collect() }
        };
        DeleteRecordsResponse { throttle_time_ms: 0, topics: self.topics.into_iter().map(results).collect() }
    }
}

fn delete_all(catalog: &Catalog, authorizer: &Authorizer, topics: &[Topic], now: Timestamp) -> Vec<Deleted> {
    let delete = |name: &str, index, offset| -> Deleted {
        let led = catalog.led(catalog.topic_for((authorizer, Delete), name), index, None)?;
        Ok((Arc::clone(led.partition), led.delete_before(offset, now)?, led.state.leader_epoch))
    };
    // All of them first, so that the first save in each directory covers the others.
    let asked = topics.iter().flat_map(|topic| topic.partitions.iter().map(move |asked| (topic, asked)));
    let deleted: Vec<_> =
        asked.map(|(topic, asked)| delete(&topic.name, asked.partition_index, asked.offset)).collect();
    let save = |deleted: Deleted| {
        let (partition, start, epoch) = deleted?;
        partition.log().directory().save_log_starts().inspect_err(|error| partition.report(error))?;
        Ok((partition, start, epoch))
    };
    deleted.into_iter().map(save).collect()
}
