//! The election of `kelpie recover`: an operator agrees that a partition goes on without records that it has lost.
//!
//! The new leader finds the agreement in the metadata, and skips to the agreed offset before it takes a write.

use kelpie_metadata::records::{PartitionChangeRecord, Record};
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::elect_leaders::{ElectLeadersResponse, PartitionResult, RecoveryElection, TopicResult};

use super::leadership::Reviser;
use super::{Context, Decision, Refusal, tally};

/// Leaves room for more records than any partition will get.
const MAX_OFFSET: i64 = i64::MAX / 2;

/// An earlier release would pass over what is decided here.
pub(super) fn require_support(context: &Context<'_>) -> Result<(), Refusal> {
    let refusal = || Refusal::new(ErrorCode::UNSUPPORTED_VERSION, "Some nodes have yet to be upgraded.");
    context.image.has_kelpie_version(1).then_some(()).ok_or_else(refusal)
}

pub(super) fn decide(
    context: &Context<'_>,
    asked: &[RecoveryElection],
) -> Result<Decision<ElectLeadersResponse>, Refusal> {
    require_support(context)?;
    if tally(asked.iter().map(|it| (it.topic_id, it.partition_index))).len() < asked.len() {
        return Err(Refusal::invalid_request("A partition is named twice."));
    }
    let (mut records, mut reply) = (Vec::new(), ElectLeadersResponse::default());
    for asked in asked {
        let recovered = recover(context, asked);
        let (error_code, error_message) = Refusal::fields(recovered.as_ref().err());
        reply.replica_election_results.push(TopicResult {
            topic: context.image.topic_by_id(asked.topic_id).map(|topic| topic.name.clone()).unwrap_or_default(),
            partition_result: vec![PartitionResult { partition_id: asked.partition_index, error_code, error_message }],
        });
        records.extend(recovered);
    }
    Decision::for_client(records, reply, false)
}

fn recover(context: &Context<'_>, asked: &RecoveryElection) -> Result<Record, Refusal> {
    let &RecoveryElection { topic_id, partition_index, leader_epoch, leader, next_offset } = asked;
    let topic = context.image.topic_by_id(topic_id).ok_or_else(Refusal::unknown_topic)?;
    let before = topic.partition(partition_index).ok_or_else(Refusal::unknown_topic)?;
    let refuse = |message| Err(Refusal::invalid_request(message));
    if leader_epoch != before.leader_epoch || next_offset < before.offset_bound() {
        return refuse("The partition has changed since the plan was made.");
    } else if !before.replicas.contains(&leader) || context.image.live_broker(leader).is_none() {
        return refuse("The broker that is to lead is down, or has no replica.");
    } else if next_offset.0 > MAX_OFFSET {
        return refuse("The offset is too high.");
    }
    tracing::warn!(topic = %topic.name, partition_index, %leader, %next_offset, "going on without lost records, as asked");
    Ok(Record::from(PartitionChangeRecord {
        partition_id: partition_index,
        topic_id,
        leader: Some(leader),
        isr: Some(vec![leader]),
        eligible_leader_replicas: Some(Vec::new()),
        last_known_elr: Some(Vec::new()),
        offset_bound: before.next_offset_bound(next_offset),
        recovered_at: Some(next_offset),
        may_lag_store: Reviser::new(context.image, context.settings, topic).has_store().into(),
        ..Default::default()
    }))
}

#[cfg(test)]
mod tests {
    use kelpie_wire::messages::elect_leaders::{ElectLeadersRequest, RECOVERY};
    use kelpie_wire::{LeaderEpoch, NodeId, Offset};

    use super::super::fixture::Cluster;
    use super::super::offset_bounds::{PartitionLogEnd, RaiseOffsetBoundsRequest};
    use super::*;

    const BILLION: i64 = 1_000_000_000;

    fn recover(cluster: &mut Cluster, leader: i32, epoch: i32, next_offset: i64) -> ErrorCode {
        let recovery = RecoveryElection {
            topic_id: cluster.image.topic("t").unwrap().id,
            partition_index: 0,
            leader_epoch: LeaderEpoch(epoch),
            leader: NodeId(leader),
            next_offset: Offset(next_offset),
        };
        let reply = cluster.run(ElectLeadersRequest {
            election_type: RECOVERY,
            recoveries: vec![recovery],
            ..Default::default()
        });
        reply.replica_election_results.first().map_or(reply.error_code, |it| it.partition_result[0].error_code)
    }

    #[test]
    fn a_recovery_goes_on_past_the_bound_and_only_as_it_was_planned() {
        let mut cluster = Cluster::of(3).with_topic("t", &[&[1, 2]]);
        let (topic_id, broker_id) = (cluster.image.topic("t").unwrap().id, NodeId(1));
        let log_ends = vec![PartitionLogEnd { topic_id, partition_index: 0, offset: Offset(BILLION - 1) }];
        let broker_epoch = cluster.image.broker(broker_id).unwrap().epoch;
        cluster.run(RaiseOffsetBoundsRequest { broker_id, broker_epoch, log_ends });

        for (why, leader, epoch, offset) in [
            ("under the raised bound", 2, 0, BILLION),
            ("another epoch", 2, 1, 2 * BILLION),
            ("no replica", 3, 0, 2 * BILLION),
            ("no room after it", 2, 0, i64::MAX),
        ] {
            assert_eq!(recover(&mut cluster, leader, epoch, offset), ErrorCode::INVALID_REQUEST, "{why}");
        }
        assert_eq!(recover(&mut cluster, 2, 0, 2 * BILLION), ErrorCode::NONE);
        assert_eq!(cluster.leadership("t"), (Some(2), 1, vec![2]));
        let state = &cluster.image.topic("t").unwrap().partitions[0];
        assert_eq!(state.recovery.map(|it| (it.leader_epoch.0, it.next_offset.0)), Some((1, 2 * BILLION)));
        assert_eq!(state.offset_bound(), Offset(3 * BILLION));
        assert_eq!(recover(&mut cluster, 2, 0, 2 * BILLION), ErrorCode::INVALID_REQUEST, "repeated");
    }

    #[test]
    fn a_recovery_waits_until_every_node_is_upgraded() {
        let mut cluster = Cluster::outdated(1).with_topic("t", &[&[1]]);
        assert_eq!(recover(&mut cluster, 1, 0, BILLION), ErrorCode::UNSUPPORTED_VERSION);
    }
}
