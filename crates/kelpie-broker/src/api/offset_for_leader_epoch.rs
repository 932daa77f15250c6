//! OffsetForLeaderEpoch, v2 to v4.

use kelpie_log::EpochEnd;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::offset_for_leader_epoch::{
    OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse, PartitionQuery, PartitionResult, TopicQuery, TopicResult,
};

use super::{Caller, Handle, codes};
use crate::replicas::{Catalog, Unavailable};

impl Handle for OffsetForLeaderEpochRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> OffsetForLeaderEpochResponse {
        let catalog = caller.broker.replicas.catalog();
        let answer = |topic: &str, asked: &PartitionQuery| {
            let unknown = PartitionResult { partition: asked.partition, ..PartitionResult::default() };
            match end_of_epoch(&catalog, topic, asked) {
                Ok(Some(end)) => {
                    PartitionResult { leader_epoch: Some(end.epoch), end_offset: Some(end.offset), ..unknown }
                }
                Ok(None) => unknown,
                Err(reason) => PartitionResult { error_code: codes::unavailable(reason), ..unknown },
            }
        };
        let topics = self.topics.into_iter().map(|TopicQuery { topic, partitions }| TopicResult {
            partitions: partitions.iter().map(|asked| answer(&topic, asked)).collect(),
            topic,
        });
        OffsetForLeaderEpochResponse { throttle_time_ms: 0, topics: topics.collect() }
    }
}

fn end_of_epoch(catalog: &Catalog, topic: &str, asked: &PartitionQuery) -> Result<Option<EpochEnd>, Unavailable> {
    let led = catalog.led(catalog.topic(topic), asked.partition, asked.current_leader_epoch)?;
    let view = led.view()?;
    Ok(asked.leader_epoch.and_then(|epoch| view.epochs().end_of(epoch, view.end().offset())))
}
