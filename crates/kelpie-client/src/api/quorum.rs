//! The controllers, and the brokers that follow their log (KIP-595, KIP-836).

use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::describe_quorum::{
    DescribeQuorumRequest, DescribeQuorumResponse, PartitionQuery, ReplicaState, TopicQuery,
};
use kelpie_wire::{LeaderEpoch, NodeId, Offset, Uuid};

use crate::{Address, Client, Error};

const METADATA_TOPIC: &str = "__cluster_metadata";

/// The quorum as its leader sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Quorum {
    /// The active controller.
    pub leader: NodeId,
    /// It rises with every election.
    pub epoch: LeaderEpoch,
    /// The controllers that have a vote, the leader included, by rising id.
    pub voters: Vec<QuorumMember>,
    /// The other nodes that follow the metadata, by rising id.
    pub observers: Vec<QuorumMember>,
}

/// A node that holds the metadata log. `None` stands for what the leader does not know, or is too old to say.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QuorumMember {
    /// Its `node.id`.
    pub id: NodeId,
    /// Tells it from an earlier node that had its id.
    pub directory: Option<Uuid>,
    /// Where a voter listens for the other nodes.
    pub address: Option<Address>,
    /// How many of the leader's records it lacks.
    pub lag: Option<u64>,
    /// How long ago the leader heard from it, by the leader's clock.
    pub silence: Option<Duration>,
}

impl Client {
    /// Describes the quorum. Only its leader can, and a cluster that uses ZooKeeper has none.
    pub fn quorum(&self) -> BoxFuture<'_, Result<Quorum, Error>> {
        Box::pin(async move {
            let partitions = vec![PartitionQuery { partition_index: 0 }];
            let request =
                DescribeQuorumRequest { topics: vec![TopicQuery { topic_name: METADATA_TOPIC.into(), partitions }] };
            self.retry_one(|_| async { quorum(self.ask_any(&request, 0..).await?) }).await
        })
    }
}

fn quorum(response: DescribeQuorumResponse) -> Result<Quorum, Error> {
    response.error_code.into_result().map_err(Error::Cluster)?;
    let log = response.topics.first().and_then(|topic| topic.partitions.first()).ok_or(Error::Unanswered)?;
    log.error_code.into_result().map_err(Error::Cluster)?;
    // A leader that is being removed has no vote.
    let leader = log.current_voters.iter().chain(&log.observers).find(|state| state.replica_id == log.leader_id);
    let end = leader.map_or(log.high_watermark, |leader| leader.log_end_offset);
    // The leader gives the present as its own last fetch.
    let now = leader.and_then(|leader| leader.last_fetch_timestamp);
    let member = |state: &ReplicaState| {
        let node = response.nodes.iter().find(|node| node.node_id == state.replica_id);
        QuorumMember {
            id: state.replica_id,
            directory: Some(state.replica_directory_id).filter(|&id| id != Uuid::ZERO),
            address: node.and_then(|node| node.listeners.first()).map(|at| Address::new(&at.host, at.port)),
            lag: (state.log_end_offset >= Offset(0)).then(|| distance(state.log_end_offset.0, end.0)),
            silence: state.last_fetch_timestamp.zip(now).map(|(at, now)| Duration::from_millis(distance(at.0, now.0))),
        }
    };
    let [voters, observers] = [&log.current_voters, &log.observers].map(|states| {
        let mut members: Vec<_> = states.iter().map(member).collect();
        members.sort_by_key(|member| member.id);
        members
    });
    Ok(Quorum { leader: log.leader_id, epoch: log.leader_epoch, voters, observers })
}

fn distance(from: i64, to: i64) -> u64 {
    to.saturating_sub(from).try_into().unwrap_or(0)
}
