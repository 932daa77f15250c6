//! Where partitions end, wherever they are led. A share group's lag is measured from there.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_replicas::ReplicaManager;
use kelpie_replicas::cluster::BrokerClient;
use kelpie_wire::messages::list_offsets::{CONSUMER, LATEST, ListOffsetsRequest, PartitionQuery, TopicQuery};
use kelpie_wire::messages::share_group_state::by_topic;
use kelpie_wire::{ErrorCode, NodeId, Offset};

use super::reading::PartitionId;

const TIMEOUT: Duration = Duration::from_secs(5);

/// The high watermarks. A partition whose leader cannot tell is left out.
pub(super) async fn end_offsets(
    replicas: &ReplicaManager,
    to_leaders: &BrokerClient,
    partitions: &[PartitionId],
) -> BTreeMap<PartitionId, Offset> {
    let (catalog, mut ends, mut elsewhere) = (replicas.catalog(), BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for &(topic_id, index) in partitions {
        let topic = catalog.topic_by_id(topic_id);
        if let Ok(led) = catalog.led(topic, index, None) {
            ends.insert((topic_id, index), led.partition.log().peek().high_watermark().offset());
        } else if let Some(leader) = topic.ok().and_then(|it| it.state(index)?.leader).filter(|&it| it != catalog.node)
        {
            elsewhere.entry(leader).or_default().push((topic_id, index));
        }
    }
    let mut calls = Vec::new();
    for (leader, partitions) in elsewhere {
        calls.push(ask(replicas, to_leaders, leader, partitions));
    }
    ends.extend(join_all(calls).await.into_iter().flatten());
    ends
}

async fn ask(
    replicas: &ReplicaManager,
    to_leaders: &BrokerClient,
    leader: NodeId,
    partitions: Vec<PartitionId>,
) -> Vec<(PartitionId, Offset)> {
    let image = replicas.catalog().image.clone();
    let query = |partition_index| PartitionQuery { partition_index, current_leader_epoch: None, timestamp: LATEST };
    let topics = by_topic(partitions).filter_map(|(id, indexes)| {
        Some(TopicQuery {
            name: image.topic_by_id(id)?.name.clone(),
            partitions: indexes.into_iter().map(query).collect(),
        })
    });
    let request = ListOffsetsRequest { replica_id: CONSUMER, topics: topics.collect(), ..Default::default() };
    let mut ends = Vec::new();
    for topic in to_leaders.ask(leader, &request, TIMEOUT).await.unwrap_or_default().topics {
        let answers = topic.partitions.iter().filter(|answer| answer.error_code == ErrorCode::NONE);
        ends.extend(answers.filter_map(|it| Some(((image.topic(&topic.name)?.id, it.partition_index), it.offset?))));
    }
    ends
}
