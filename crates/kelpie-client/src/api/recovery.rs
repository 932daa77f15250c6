//! Kelpie's additions to DescribeLogDirs and ElectLeaders, for partitions that have lost files.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::describe_log_dirs::{DescribeLogDirsRequest, Replica, TopicQuery};
use kelpie_wire::messages::elect_leaders::{ElectLeadersRequest, RECOVERY, RecoveryElection};
use kelpie_wire::{ErrorCode, Str};

use crate::{Broker, Client, Error, TopicPartition};

/// The first version of ElectLeaders with tagged fields.
const WITH_TAGS: i16 = 2;

impl Client {
    /// What one broker has of these partitions. `None` if it, or its cluster, cannot recover one.
    pub async fn replicas(
        &self,
        broker: &Broker,
        partitions: impl IntoIterator<Item = TopicPartition>,
    ) -> Result<Option<Vec<Replica>>, Error> {
        let mut topics = BTreeMap::<Str, Vec<_>>::new();
        for TopicPartition { topic, partition } in partitions {
            topics.entry(topic).or_default().push(partition);
        }
        let topics = topics.into_iter().map(|(topic, partitions)| TopicQuery { topic, partitions }).collect();
        let request = DescribeLogDirsRequest { topics: Some(topics), with_replicas: true, with_troubles: false };
        let response = self.connect(broker).await?.call(&request, ..).await?;
        response.error_code.into_result().map_err(Error::Cluster)?;
        Ok(response.replicas)
    }

    /// Has a partition go on without what it has lost. Asks only once, since a second request would be refused.
    pub fn recover(&self, recovery: RecoveryElection) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async move {
            let request = ElectLeadersRequest {
                election_type: RECOVERY,
                recoveries: vec![recovery],
                timeout_ms: self.broker_timeout_ms(),
                ..ElectLeadersRequest::default()
            };
            let response = self.connect_to_controller().await?.call(&request, WITH_TAGS..).await?;
            response.error_code.into_result().map_err(Error::Cluster)?;
            let mut results = response.replica_election_results.into_iter().flat_map(|topic| topic.partition_result);
            let result = results.next().ok_or(Error::Unanswered)?;
            match result.error_code {
                ErrorCode::NONE => Ok(()),
                code => Err(Error::Partition(code).explained(result.error_message)),
            }
        })
    }
}
