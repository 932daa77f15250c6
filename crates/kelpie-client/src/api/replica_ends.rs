//! How far one broker's replicas have got, whether or not it leads them.

use std::collections::BTreeMap;

use kelpie_wire::messages::list_offsets::{DEBUGGER, LATEST, ListOffsetsRequest, PartitionQuery, TopicQuery};
use kelpie_wire::{Offset, Str};

use crate::{Broker, Client, Error, TopicPartition};

impl Client {
    /// Gives the log end of each of these replicas, leaving out those for which the broker has none. Asks only once.
    pub async fn replica_ends(
        &self,
        broker: &Broker,
        partitions: impl IntoIterator<Item = TopicPartition>,
    ) -> Result<BTreeMap<TopicPartition, Offset>, Error> {
        let mut topics = BTreeMap::<Str, Vec<_>>::new();
        for TopicPartition { topic, partition } in partitions {
            let query = PartitionQuery { partition_index: partition, current_leader_epoch: None, timestamp: LATEST };
            topics.entry(topic).or_default().push(query);
        }
        let request = ListOffsetsRequest {
            replica_id: DEBUGGER,
            topics: topics.into_iter().map(|(name, partitions)| TopicQuery { name, partitions }).collect(),
            timeout_ms: self.broker_timeout_ms(),
            ..ListOffsetsRequest::default()
        };
        let mut ends = BTreeMap::new();
        for topic in self.connect(broker).await?.call(&request, ..).await?.topics {
            for answer in topic.partitions {
                ends.extend(answer.offset.map(|end| (TopicPartition::of(&topic.name, answer.partition_index), end)));
            }
        }
        Ok(ends)
    }
}
