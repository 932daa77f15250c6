//! DeleteRecords, v0 to v2. Unlike Kafka's, the answer waits until the deletion would survive a crash.

use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::delete_records::{
    DeleteRecordsRequest, DeleteRecordsResponse, Partition, PartitionResult, Topic, TopicResult,
};

use super::repeats::merge_repeats;
use super::{Caller, Handle, codes};
use crate::clock;
use crate::replicas::{Catalog, WriteError};

impl Handle for DeleteRecordsRequest {
    async fn handle(mut self, caller: &Caller, _: &RequestHeader) -> DeleteRecordsResponse {
        merge_repeats(&mut self.topics);
        let catalog = caller.broker.replicas.catalog();
        let topics = caller.broker.lanes.write.run(move || delete_all(&catalog, self.topics)).await;
        DeleteRecordsResponse { throttle_time_ms: 0, topics }
    }
}

fn delete_all(catalog: &Catalog, topics: Vec<Topic>) -> Vec<TopicResult> {
    let delete = |name: &str, asked: &Partition| -> Result<_, WriteError> {
        let led = catalog.led(catalog.topic(name), asked.partition_index, None)?;
        Ok((led.delete_before(asked.offset, clock::now())?, led.partition))
    };
    // All of them first, so that the first save in each directory covers the others.
    let deleted: Vec<_> =
        topics.iter().flat_map(|topic| topic.partitions.iter().map(|asked| delete(&topic.name, asked))).collect();
    let mut saved = deleted.into_iter().map(|deleted| {
        let (start, partition) = deleted?;
        partition.log().directory().save_log_starts().inspect_err(|error| partition.report(error))?;
        Ok(start)
    });
    let result = |(asked, saved): (&Partition, Result<_, WriteError>)| PartitionResult {
        partition_index: asked.partition_index,
        error_code: saved.as_ref().map_or_else(codes::write, |_| ErrorCode::NONE),
        low_watermark: saved.ok(),
    };
    let results = |topic: &Topic| TopicResult {
        name: topic.name.clone(),
        partitions: topic.partitions.iter().zip(&mut saved).map(result).collect(),
    };
    topics.iter().map(results).collect()
}
