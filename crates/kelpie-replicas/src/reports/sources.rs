//! Asking leaders whether they have the logs that this broker's unusable replicas are to be copied from.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::list_offsets::{LATEST, ListOffsetsRequest, PartitionQuery, TopicQuery};
use tokio::time::timeout;

use crate::cluster::{BrokerClient, ControllerLink};
use crate::sources::{Source, Sources};
use crate::{Catalog, HostedTopic, ReplicaManager};

const TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// Asks until each has answered.
pub async fn confirm_sources(replicas: Arc<ReplicaManager>, controller: Arc<ControllerLink>) {
    let brokers = BrokerClient::new("healing", replicas.settings(), &controller);
    let mut watch = replicas.catalogs.watch();
    loop {
        let (catalog, changed) = watch.take();
        let unanswered = replicas.sources.to_ask(&catalog, &changed);
        watch.revisit_topics(unanswered.iter().map(|(_, topic, _)| topic.metadata.id));
        let mut by_source = BTreeMap::<_, Vec<_>>::new();
        for (source, topic, index) in unanswered {
            by_source.entry(source).or_default().push((topic, index));
        }
        let pause = if by_source.is_empty() { Duration::MAX } else { RETRY_INTERVAL };
        let ask = |(source, wanted)| ask(&replicas.sources, &brokers, &catalog, source, wanted);
        join_all(by_source.into_iter().map(ask)).await;
        // It would keep the logs of deleted topics open.
        drop(catalog);
        // Either way, it is time to look again.
        let _ = timeout(pause, watch.changed()).await;
    }
}

/// The partitions of one topic are next to each other in `wanted`.
async fn ask(
    sources: &Sources,
    brokers: &BrokerClient,
    catalog: &Catalog,
    source: Source,
    wanted: Vec<(&HostedTopic, i32)>,
) {
    let query = |&(topic, partition_index): &(&HostedTopic, i32)| PartitionQuery {
        partition_index,
        current_leader_epoch: topic.state(partition_index).map(|state| state.leader_epoch),
        timestamp: LATEST,
    };
    let topics = wanted.chunk_by(|one, next| one.0.metadata.id == next.0.metadata.id);
    let topics = topics
        .map(|run| TopicQuery { name: run[0].0.metadata.name.clone(), partitions: run.iter().map(query).collect() });
    let request = ListOffsetsRequest { replica_id: catalog.node.0, topics: topics.collect(), ..Default::default() };
    let (leader, _) = source;
    let Some(response) = brokers.ask(leader, &request, TIMEOUT).await else { return };
    for answers in response.topics {
        let Ok(topic) = catalog.topic(&answers.name) else { continue };
        for answer in answers.partitions.iter().filter(|answer| answer.error_code == ErrorCode::NONE) {
            sources.confirm((topic.metadata.id, answer.partition_index), source);
        }
    }
}
