//! Members of a consumer group (KIP-848), which commit offsets for the partitions that they are given.

use kelpie_client::TopicPartition;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::requests::{Client, Member, current_group};
use crate::entropy::{any, duration, number};
use crate::report::{self, Kind};
use crate::simulation::Simulation;

const PROTOCOL: &str = "consumer";
const TOPIC: &str = "plain";

pub(super) fn start(simulation: &Simulation) -> Vec<AbortHandle> {
    [(); 2].map(|()| simulation.world.spawn(run(Client::new(simulation)))).into()
}

async fn run(mut client: Client) {
    loop {
        if take_part(&mut client).await.is_err() {
            client.connections.back_off().await;
        }
    }
}

async fn take_part(client: &mut Client) -> Result<(), ErrorCode> {
    let mut member = Member::find(client, PROTOCOL).await?;
    member.id = format!("member-{}", number(0..u64::MAX)).into();
    let mut owned = Vec::new();
    while member.group == current_group(PROTOCOL) {
        let heartbeat = ConsumerGroupHeartbeatRequest {
            group_id: member.group.clone(),
            member_id: member.id.clone(),
            member_epoch: member.epoch,
            rebalance_timeout_ms: 1000,
            subscribed_topic_names: Some(vec![TOPIC.into()]),
            topic_partitions: Some(owned.clone()),
            ..Default::default()
        };
        let response = client.connections.call(member.coordinator, &heartbeat, 1).await?;
        response.error_code.into_result()?;
        member.epoch = response.member_epoch;
        if let Some(assignment) = response.assignment.filter(|assignment| assignment.topic_partitions != owned) {
            owned = assignment.topic_partitions;
            report::count(Kind::Work, "assignments in consumer groups", 1);
        }
        if let Some(&partition) = any(owned.iter().flat_map(|topic| &topic.partitions)) {
            client.commit(&member, &TopicPartition { topic: TOPIC.into(), partition }).await?;
        }
        sleep(duration(200..500)).await;
    }
    Ok(())
}
