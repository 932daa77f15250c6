//! OffsetForLeaderEpoch, v2 to v4.

use std::sync::Arc;

use kelpie_fetch::Unavailable;
use kelpie_fetch::source::ReadableLog;
use kelpie_log::EpochEnd;
use kelpie_metadata::acl::Operation::{ClusterAction, Describe};
use kelpie_metadata::acl::Resource;
use kelpie_replicas::{Catalog, HostedTopic, ReplicaManager};
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::offset_for_leader_epoch::{
    OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse, PartitionQuery, PartitionResult, TopicQuery, TopicResult,
};

use super::{Handle, RequestContext};
use crate::codes;

impl Handle for OffsetForLeaderEpochRequest {
    type Part = ReplicaManager;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> OffsetForLeaderEpochResponse {
        let (replicas, authorizer) = context.item_by_item();
        let catalog = replicas.catalog();
        let is_broker = authorizer.may(&catalog.image, ClusterAction, Resource::Cluster);
        let answer = |name: &str, asked: &PartitionQuery| {
            let unknown = PartitionResult { partition: asked.partition, ..PartitionResult::default() };
            let topic = if is_broker { catalog.topic(name) } else { catalog.topic_for((authorizer, Describe), name) };
            match topic.and_then(|topic| end_of_epoch(&catalog, topic, asked)) {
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

fn end_of_epoch(
    catalog: &Catalog,
    topic: &Arc<HostedTopic>,
    asked: &PartitionQuery,
) -> Result<Option<EpochEnd>, Unavailable> {
    let led = catalog.led(Ok(topic), asked.partition, asked.current_leader_epoch)?;
    let view = led.partition.view()?;
    Ok(asked.leader_epoch.and_then(|epoch| view.epochs().end_of(epoch, view.end().offset())))
}
