//! Electing partitions' leaders (KIP-460).

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};

use crate::topic_partition::by_topic;
use crate::{Answers, Client, Error, TopicPartition};

/// Before this version, every election is of the preferred replica.
const WITH_TYPE: i16 = 1;

/// Which replica an election chooses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ElectionType {
    /// The first, if it is in the ISR.
    Preferred = 0,
    /// Any that is up, if the partition has no leader. Records that it lacks are lost.
    Unclean = 1,
}

impl Client {
    /// Holds elections. One that is not needed any more is no error.
    pub fn elect_leaders(
        &self,
        kind: ElectionType,
        partitions: BTreeSet<TopicPartition>,
    ) -> BoxFuture<'_, Answers<()>> {
        Box::pin(async move {
            let elect = |partitions: BTreeSet<TopicPartition>, _| async move {
                let topics = by_topic(&partitions, |it| it.partition).into_iter();
                let request = ElectLeadersRequest {
                    election_type: kind as i8,
                    topic_partitions: Some(
                        topics.map(|(topic, partitions)| TopicPartitions { topic, partitions }).collect(),
                    ),
                    timeout_ms: self.broker_timeout_ms(),
                    recoveries: vec![],
                };
                let response = self.connect_to_controller().await?.call(&request, WITH_TYPE..).await?;
                Error::of_cluster(response.error_code, None)?;
                let mut answers = Answers::new();
                for topic in response.replica_election_results {
                    for result in topic.partition_result {
                        let outcome = match result.error_code {
                            ErrorCode::NONE | ErrorCode::ELECTION_NOT_NEEDED => Ok(()),
                            code => Err(Error::Partition(code).explained(result.error_message)),
                        };
                        answers.insert(TopicPartition::of(&topic.topic, result.partition_id), outcome);
                    }
                }
                Ok(answers)
            };
            self.retry_each(partitions, elect).await
        })
    }
}
