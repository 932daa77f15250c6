//! Moving partitions between brokers (KIP-455).

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use kelpie_wire::NodeId;
use kelpie_wire::messages::alter_partition_reassignments::{AlterPartitionReassignmentsRequest, Partition, Topic};
use kelpie_wire::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;

use crate::topic_partition::by_topic;
use crate::{Answers, Client, Error, TopicPartition};

/// A move that is under way. Until it ends, the partition's replicas are the old ones and the new together.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reassignment {
    /// The new replicas in their order, and then those that are being removed.
    pub replicas: Vec<NodeId>,
    /// The brokers that are copying the partition.
    pub adding: Vec<NodeId>,
    /// The brokers that will then drop it.
    pub removing: Vec<NodeId>,
}

impl Reassignment {
    /// The replicas that the partition had before, though perhaps in another order.
    pub fn original(&self) -> Vec<NodeId> {
        self.replicas.iter().copied().filter(|it| !self.adding.contains(it)).collect()
    }

    /// The replicas that it will have.
    pub fn target(&self) -> Vec<NodeId> {
        self.replicas.iter().copied().filter(|it| !self.removing.contains(it)).collect()
    }
}

impl Client {
    /// Begins to move partitions to these replicas. From Kafka 4.1 on, their number changes only if it `may_resize`.
    pub fn reassign<'a>(
        &'a self,
        targets: &'a BTreeMap<TopicPartition, Vec<NodeId>>,
        may_resize: bool,
    ) -> BoxFuture<'a, Answers<()>> {
        Box::pin(async move {
            let alter = |partitions: BTreeSet<TopicPartition>, _| async move {
                let entry = |it: &TopicPartition| Partition {
                    partition_index: it.partition,
                    replicas: Some(targets[it].clone()),
                };
                let topics =
                    by_topic(&partitions, entry).into_iter().map(|(name, partitions)| Topic { name, partitions });
                let request = AlterPartitionReassignmentsRequest {
                    timeout_ms: self.broker_timeout_ms(),
                    allow_replication_factor_change: may_resize,
                    topics: topics.collect(),
                };
                let response = self.connect_to_controller().await?.call(&request, ..).await?;
                Error::of_cluster(response.error_code, response.error_message)?;
                let mut answers = Answers::new();
                for topic in response.responses {
                    for result in topic.partitions {
                        let refusal = |code| Error::Partition(code).explained(result.error_message);
                        let name = TopicPartition::of(&topic.name, result.partition_index);
                        answers.insert(name, result.error_code.into_result().map_err(refusal));
                    }
                }
                Ok(answers)
            };
            self.retry_each(targets.keys().cloned().collect(), alter).await
        })
    }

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
                    let moving = Reassignment {
                        replicas: partition.replicas,
                        adding: partition.adding_replicas,
                        removing: partition.removing_replicas,
                    };
                    moves.insert(TopicPartition::of(&topic.name, partition.partition_index), moving);
                }
            }
            Ok(moves)
        })
    }
}
