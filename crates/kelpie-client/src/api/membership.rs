//! Being a member of a consumer group (KIP-848).

use futures_util::future::BoxFuture;
use kelpie_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use kelpie_wire::messages::offset_commit::OffsetCommitRequest;
use kelpie_wire::{ErrorCode, Str};

use crate::{Answers, Client, Commits, Error};

const JOINING: i32 = 0;
const LEAVING: i32 = -1;
/// The default `max.poll.interval.ms`.
const REBALANCE_TIMEOUT_MS: i32 = 300_000;

/// A place in a group. The member accepts every assignment at once, so it must have no work to finish first.
#[derive(Debug, Clone)]
pub struct Membership {
    group: Str,
    id: Str,
    topics: Vec<Str>,
    epoch: i32,
    assignment: Vec<TopicPartitions>,
}

impl Membership {
    /// A member of this id that subscribes to these topics. Its first heartbeat joins the group.
    pub fn new(group: Str, id: Str, topics: Vec<Str>) -> Self {
        Self { group, id, topics, epoch: JOINING, assignment: vec![] }
    }
}

impl Client {
    /// Joins the group, or stays in it. If the group has dropped the member, this fails and the next one joins again.
    pub fn heartbeat<'a>(&'a self, member: &'a mut Membership) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let outcome = self.send_heartbeat(member).await;
            if let Some(ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::FENCED_MEMBER_EPOCH) =
                outcome.as_ref().err().and_then(Error::code)
            {
                member.epoch = JOINING;
                member.assignment.clear();
            }
            let response = outcome?;
            member.epoch = response.member_epoch;
            if let Some(assignment) = response.assignment {
                member.assignment = assignment.topic_partitions;
            }
            Ok(())
        })
    }

    /// Leaves the group, which then need not wait for the session to time out.
    pub fn leave(&self, member: Membership) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async move { self.send_heartbeat(&Membership { epoch: LEAVING, ..member }).await.map(drop) })
    }

    /// As [`Self::commit`], from a member that has joined.
    pub fn commit_as<'a>(&'a self, member: &Membership, commits: &'a Commits) -> BoxFuture<'a, Answers<()>> {
        let sender = OffsetCommitRequest {
            group_id: member.group.clone(),
            member_id: member.id.clone(),
            generation_id_or_member_epoch: member.epoch,
            ..Default::default()
        };
        self.commit_from(sender, commits)
    }

    /// Every heartbeat says everything, so that one that was lost needs no making up for.
    async fn send_heartbeat(&self, member: &Membership) -> Result<ConsumerGroupHeartbeatResponse, Error> {
        let group = &member.group;
        let request = &ConsumerGroupHeartbeatRequest {
            group_id: group.clone(),
            member_id: member.id.clone(),
            member_epoch: member.epoch,
            rebalance_timeout_ms: REBALANCE_TIMEOUT_MS,
            subscribed_topic_names: Some(member.topics.clone()),
            topic_partitions: Some(member.assignment.clone()),
            ..Default::default()
        };
        self.retry_one(|attempt| async move {
            let response = self.connect_to_coordinator(group, attempt).await?.call(request, ..).await?;
            response.error_code.into_result().map_err(|code| Error::group(group, code))?;
            Ok(response)
        })
        .await
    }
}
