//! DeleteRecords, for the older records of some partitions.

use kelpie_client::TopicPartition;
use kelpie_wire::messages::delete_records::{self, DeleteRecordsRequest};
use kelpie_wire::messages::metadata::{MetadataRequest, TopicQuery};
use kelpie_wire::{ErrorCode, NodeId};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::requests::Client;
use crate::connections::BROKER_TIMEOUT_MS;
use crate::entropy::{any, duration, one_in};
use crate::report::{self, Kind};
use crate::simulation::Simulation;

pub(super) fn start(simulation: &Simulation) -> Vec<AbortHandle> {
    let chosen = simulation.scenario.partitions().filter(|(_, topic)| !topic.is_compacted && one_in(4));
    chosen.map(|(partition, _)| simulation.world.spawn(run(Client::new(simulation), partition))).collect()
}

async fn run(mut client: Client, partition: TopicPartition) {
    loop {
        sleep(duration(1000..6000)).await;
        if delete_records(&mut client, &partition).await.is_ok() {
            report::count(Kind::Work, "deletions of records", 1);
        }
    }
}

async fn delete_records(client: &mut Client, partition: &TopicPartition) -> Result<(), ErrorCode> {
    let (leader, _) = client.connections.leader(partition)?;
    let known = Vec::from_iter(client.history.of(partition).offsets());
    let offset = *any(&known[..known.len() / 2]).ok_or(ErrorCode::OFFSET_OUT_OF_RANGE)?;
    client.history.of(partition).request_deletion(offset);
    let partitions = vec![delete_records::Partition { partition_index: partition.partition, offset: Some(offset) }];
    let topics = vec![delete_records::Topic { name: partition.topic.clone(), partitions }];
    let request = DeleteRecordsRequest { topics, timeout_ms: BROKER_TIMEOUT_MS };
    let was_whole = has_whole_isr(client, leader, partition).await?;
    client.connections.call(leader, &request, 2).await?.topics[0].partitions[0].error_code.into_result()?;
    // A replica that is away does not hear of the deletion, and may be elected before it does.
    if was_whole && has_whole_isr(client, leader, partition).await? {
        client.history.of(partition).acknowledge_deletion(offset);
    }
    Ok(())
}

async fn has_whole_isr(client: &mut Client, leader: NodeId, partition: &TopicPartition) -> Result<bool, ErrorCode> {
    let topics = vec![TopicQuery { name: Some(partition.topic.clone()), ..Default::default() }];
    let request = MetadataRequest { topics: Some(topics), ..Default::default() };
    let response = client.connections.call(leader, &request, 12).await?;
    let state = response.topics[0].partitions.iter().find(|state| state.partition_index == partition.partition);
    Ok(state.is_some_and(|state| state.isr_nodes.len() == state.replica_nodes.len()))
}
