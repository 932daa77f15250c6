//! DeleteRecords, v0 to v2. Unlike Kafka's, the answer waits until the deletion would survive a crash.

use kelpie_metadata::acl::Operation::Delete;
use kelpie_replicas::{ReplicaManager, clock};
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::delete_records::{
    DeleteRecordsRequest, DeleteRecordsResponse, PartitionResult, Topic, TopicResult,
};

use super::repeats::merge_repeats;
use super::{Handle, RequestContext};
use crate::codes;

impl Handle for DeleteRecordsRequest {
    type Part = ReplicaManager;

    async fn handle(mut self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> DeleteRecordsResponse {
        merge_repeats(&mut self.topics);
        let (replicas, authorizer) = context.item_by_item();
        let (catalog, mut deletions) = (replicas.catalog(), Vec::new());
        for Topic { name, partitions } in &self.topics {
            let topic = catalog.topic_for((authorizer, Delete), name);
            deletions.extend(partitions.iter().map(|asked| (topic.cloned(), asked.partition_index, asked.offset)));
        }
        let mut starts =
            replicas.delete_records(catalog, deletions, clock::deadline(self.timeout_ms)).await.into_iter();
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
