//! The partitions that are moving between brokers.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use kelpie_wire::NodeId;
use kelpie_wire::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;

use crate::{Client, Error, TopicPartition};

/// A move that is under way. Until it ends, the partition's replicas are the old ones and the new together.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reassignment {
    /// The brokers that are copying the partition.
    pub adding: Vec<NodeId>,
    /// The brokers that will then drop it.
    pub removing: Vec<NodeId>,
}

impl Client {
    /// Lists every move that is under way.
    pub fn reassignments(&self) -> BoxFuture<'_, Result<BTreeMap<TopicPartition, Reassignment>, Error>> {
        Box::pin(async move {
            let request = ListPartitionReassignmentsRequest { timeout_ms: self.broker_timeout_ms(), topics: None };
            let list = |_| async {
                let response = self.connect_to_controller().await?.call(&request, ..).await?;
                response
                    .error_code
                    .into_result()
                    .map_err(|code| Error::Cluster(code).explained(response.error_message))?;
                Ok(response.topics)
            };
            let mut moves = BTreeMap::new();
            for topic in self.retry_one(list).await? {
                for partition in topic.partitions {
                    let moving =
                        Reassignment { adding: partition.adding_replicas, removing: partition.removing_replicas };
                    moves.insert(TopicPartition::of(&topic.name, partition.partition_index), moving);
                }
            }
            Ok(moves)
        })
    }
}
