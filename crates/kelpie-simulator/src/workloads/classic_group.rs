//! Members of a classic group, which share the partitions out and commit offsets for their own.

use bytes::Bytes;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::heartbeat::HeartbeatRequest;
use kelpie_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse, Protocol};
use kelpie_wire::messages::sync_group::{Assignment, SyncGroupRequest};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::requests::{Client, Member, current_group};
use crate::entropy::{any, duration};
use crate::report::{self, Kind};
use crate::simulation::Simulation;

const PROTOCOL: &str = "classic";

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
    while member.group == current_group(PROTOCOL) {
        match serve_generation(client, &mut member).await {
            Ok(()) | Err(ErrorCode::REBALANCE_IN_PROGRESS | ErrorCode::MEMBER_ID_REQUIRED) => {}
            Err(code) => return Err(code),
        }
    }
    Ok(())
}

async fn serve_generation(client: &mut Client, member: &mut Member) -> Result<(), ErrorCode> {
    let joined = join(client, member).await?;
    let assignment = sync(client, member, joined).await?;
    report::count(Kind::Work, "assignments in classic groups", 1);
    let (group_id, member_id) = (member.group.clone(), member.id.clone());
    let heartbeat = HeartbeatRequest { group_id, generation_id: member.epoch, member_id, group_instance_id: None };
    while member.group == current_group(PROTOCOL) {
        if let Some(&number) = any(&assignment) {
            let partition = client.history.partitions().nth(number.into()).expect("it was assigned").clone();
            client.commit(member, &partition).await?;
        }
        sleep(duration(200..500)).await;
        client.connections.call(member.coordinator, &heartbeat, 4).await?.error_code.into_result()?;
    }
    Ok(())
}

async fn join(client: &mut Client, member: &mut Member) -> Result<JoinGroupResponse, ErrorCode> {
    let request = JoinGroupRequest {
        group_id: member.group.clone(),
        session_timeout_ms: 1500,
        rebalance_timeout_ms: 1000,
        member_id: member.id.clone(),
        protocol_type: "simulated".into(),
        protocols: vec![Protocol { name: "in turn".into(), metadata: Bytes::new() }],
        ..Default::default()
    };
    let response = client.connections.call(member.coordinator, &request, 9).await?;
    (member.id, member.epoch) = (response.member_id.clone(), response.generation_id);
    response.error_code.into_result().map(|()| response)
}

/// Gives the member's assignment, which is a byte for each partition. Only the leader is told of the members.
async fn sync(client: &mut Client, member: &Member, joined: JoinGroupResponse) -> Result<Bytes, ErrorCode> {
    let (partitions, members) = (client.history.partitions().count() as u8, joined.members.len());
    let assignments = joined.members.into_iter().zip(0..).map(|(other, first)| Assignment {
        member_id: other.member_id,
        assignment: (first..partitions).step_by(members).collect(),
    });
    let request = SyncGroupRequest {
        group_id: member.group.clone(),
        generation_id: member.epoch,
        member_id: member.id.clone(),
        assignments: assignments.collect(),
        ..Default::default()
    };
    let response = client.connections.call(member.coordinator, &request, 4).await?;
    response.error_code.into_result().map(|()| response.assignment)
}
