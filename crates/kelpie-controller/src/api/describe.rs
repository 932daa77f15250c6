//! DescribeQuorum v0-v2, and DescribeCluster v1-v2 for tools that are pointed at the controllers (KIP-919).

use kelpie_metadata::METADATA_TOPIC;
use kelpie_settings::Settings;
use kelpie_wire::messages::describe_cluster::{Broker, CONTROLLERS, DescribeClusterRequest, DescribeClusterResponse};
use kelpie_wire::messages::describe_quorum::{
    DescribeQuorumRequest, DescribeQuorumResponse, Listener, Node, PartitionData, ReplicaState, TopicData,
};
use kelpie_wire::{ErrorCode, Offset, Timestamp};

use super::Observers;
use crate::quorum::{Member, Quorum, now};
use crate::refusal::Refusable;

pub(super) fn quorum(
    quorum: &Quorum,
    observers: &Observers,
    settings: &Settings,
    request: &DescribeQuorumRequest,
) -> DescribeQuorumResponse {
    let active_controller = quorum.active_controller().borrow().clone();
    match &request.topics[..] {
        [only]
            if only.topic_name == METADATA_TOPIC
                && matches!(&only.partitions[..], [one] if one.partition_index == 0) => {}
        _ => return request.refused(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "Only the metadata log has a quorum."),
    }
    let mut partition =
        PartitionData { error_message: None, leader_epoch: active_controller.epoch, ..PartitionData::default() };
    let members = quorum.members();
    if active_controller.is_leading {
        let (committed, now) = (quorum.image().end_offset(), now());
        let state = |member: &Member| {
            let heard = member.silence.map(|silence| Timestamp(now.0 - silence.as_millis() as i64));
            ReplicaState {
                replica_id: member.voter.node_id,
                replica_directory_id: member.voter.directory_id,
                log_end_offset: member.end_offset.unwrap_or(Offset(-1)),
                last_fetch_timestamp: heard,
                last_caught_up_timestamp: heard.filter(|_| member.end_offset >= Some(committed)),
            }
        };
        // The broker beside a controller observes too, and is the same node. Until it registers, nothing else tells of it.
        let image = quorum.image();
        let is_shown_elsewhere = |id| members.iter().any(|it| it.voter.node_id == id) && image.broker(id).is_some();
        let observers = observers.list(now).into_iter().filter(|it| !is_shown_elsewhere(it.replica_id));
        (partition.leader_id, partition.high_watermark) = (settings.node_id, committed);
        partition.current_voters = members.iter().filter(|member| member.has_vote).map(state).collect();
        partition.observers = members.iter().filter(|member| !member.has_vote).map(state).chain(observers).collect();
    } else {
        partition.error_code = ErrorCode::NOT_LEADER_OR_FOLLOWER;
    }
    let node = |Member { voter, address, .. }: Member| {
        let name = settings.cluster.controller_listener.as_ref().map(|own| own.name.as_str().into());
        let listener = name.map(|name| Listener { name, host: address.host.into(), port: address.port });
        Node { node_id: voter.node_id, listeners: listener.into_iter().collect() }
    };
    DescribeQuorumResponse {
        error_code: ErrorCode::NONE,
        error_message: None,
        topics: vec![TopicData { topic_name: METADATA_TOPIC.into(), partitions: vec![partition] }],
        nodes: members.into_iter().filter(|member| member.has_vote).map(node).collect(),
    }
}

impl Refusable for DescribeQuorumRequest {
    fn refused(&self, error_code: ErrorCode, message: &str) -> DescribeQuorumResponse {
        DescribeQuorumResponse { error_code, error_message: Some(message.into()), ..Default::default() }
    }
}

pub(super) fn cluster(quorum: &Quorum, request: &DescribeClusterRequest) -> DescribeClusterResponse {
    if request.endpoint_type != CONTROLLERS {
        return request.refused(ErrorCode::MISMATCHED_ENDPOINT_TYPE, "this is a controller's endpoint, not a broker's");
    }
    let controller = |Member { voter, address, .. }: Member| Broker {
        broker_id: voter.node_id,
        host: address.host.into(),
        port: address.port.into(),
        ..Broker::default()
    };
    DescribeClusterResponse {
        endpoint_type: CONTROLLERS,
        cluster_id: quorum.cluster_id().clone(),
        controller_id: quorum.active_controller().borrow().leader.as_ref().map(|&(id, _)| id),
        brokers: quorum.members().into_iter().filter(|member| member.has_vote).map(controller).collect(),
        ..DescribeClusterResponse::default()
    }
}

impl Refusable for DescribeClusterRequest {
    fn refused(&self, error_code: ErrorCode, message: &str) -> DescribeClusterResponse {
        DescribeClusterResponse { error_code, error_message: Some(message.into()), ..Default::default() }
    }
}
