//! DescribeProducers, v0.

use kelpie_fetch::Unavailable;
use kelpie_log::ActiveProducer;
use kelpie_metadata::acl::Operation::Read;
use kelpie_replicas::{Catalog, ReplicaManager, WriteError};
use kelpie_security::Authorizer;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_producers::{
    DescribeProducersRequest, DescribeProducersResponse, Partition, ProducerState, Topic, TopicQuery,
};

use crate::api::describing::missing_topic;
use crate::api::repeats::merge_repeats;
use crate::api::{Handle, RequestContext};
use crate::codes;

impl Handle for DescribeProducersRequest {
    type Part = ReplicaManager;

    async fn handle(mut self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> DescribeProducersResponse {
        merge_repeats(&mut self.topics);
        let (replicas, authorizer) = context.item_by_item();
        let (catalog, authorizer) = (replicas.catalog(), authorizer.clone());
        let describe_topic = move |TopicQuery { name, partition_indexes }| Topic {
            partitions: partition_indexes
                .into_iter()
                .map(|index| describe(&catalog, &authorizer, &name, index))
                .collect(),
            name,
        };
        // Only a log's writer knows its producers, so this waits for any append.
        let topics = replicas.pools().write.run(move || self.topics.into_iter().map(describe_topic).collect()).await;
        DescribeProducersResponse { throttle_time_ms: 0, topics }
    }
}

fn describe(catalog: &Catalog, authorizer: &Authorizer, name: &str, partition_index: i32) -> Partition {
    let topic = catalog.topic_for((authorizer, Read), name);
    let producers =
        || -> Result<_, WriteError> { Ok(catalog.led(topic, partition_index, None)?.partition.log().producers()?) };
    let partition = Partition { partition_index, ..Partition::default() };
    match producers() {
        Ok(producers) => Partition { active_producers: producers.into_iter().map(state).collect(), ..partition },
        Err(_) if matches!(topic, Err(Unavailable::UnknownTopicOrPartition)) => {
            Partition { error_code: missing_topic(name), ..partition }
        }
        Err(error) => Partition { error_code: codes::write(&error), ..partition },
    }
}

fn state(active: ActiveProducer) -> ProducerState {
    ProducerState {
        producer_id: active.producer.id,
        producer_epoch: active.producer.epoch.into(),
        last_sequence: active.last_sequence.unwrap_or(-1),
        last_timestamp: Some(active.last_timestamp),
        coordinator_epoch: active.coordinator_epoch,
        current_txn_start_offset: active.transaction_start,
    }
}
