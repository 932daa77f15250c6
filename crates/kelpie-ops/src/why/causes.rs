//! From what was seen to what is wrong.

use kelpie_client::TopicPartition;
use kelpie_wire::{NodeId, Str};

use super::baseline::is_rebalancing;
use super::observation::Observation;
use super::{Holder, Replication};
use crate::lag::{Flag, PartitionLag};
use crate::survey::Each;
use crate::{Application, GroupKind};

/// One thing that is wrong, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// What is wrong.
    pub cause: Cause,
    /// The partitions that it holds back. A cause in the group itself may have none.
    pub partitions: Vec<TopicPartition>,
}

/// Why a group is not moving.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    /// None of these replicas leads the partition.
    NoLeader(Vec<NodeId>),
    /// The partition could not be examined, for this reason.
    Unreadable(String),
    /// The leader has records that consumers may not see until they are replicated.
    HeldWatermark(Replication),
    /// An open transaction holds the last stable offset.
    OpenTransaction(Holder),
    /// Retention has passed the commit.
    CommitDeleted,
    /// The commit is past the end of the log.
    CommitBeyondEnd,
    /// So many rebalances were seen, and the group is still in one or has not moved since.
    Rebalancing(u32),
    /// The group's consumers have left it.
    NoMembers,
    /// Nothing was committed by whatever reads without joining, which may yet be running.
    SelfAssigned,
    /// The member with this id has records to read, and commits nothing.
    NotCommitting(Str),
    /// The group has members, and none of them reads the partition, or any at all.
    Unassigned,
    /// A share group's members have records to take, and finish none.
    NotAcknowledging,
    /// A share group has finished later records, and its start offset stays behind at one that it has not.
    UnfinishedRecord,
    /// A share group has no start offset, so it is not known whether the log's records are for it.
    NoStartOffset,
}

impl Cause {
    /// Whether a healthy group may show it for a moment, so that it counts only once it has lasted.
    pub(super) fn needs_time(&self) -> bool {
        !matches!(self, Self::NoLeader(_) | Self::Unreadable(_) | Self::CommitDeleted | Self::CommitBeyondEnd)
    }

    /// A group's own trouble often follows from the cluster's, which is therefore told first.
    fn rank(&self) -> u8 {
        match self {
            Self::NoLeader(_) | Self::Unreadable(_) => 0,
            Self::HeldWatermark(_) | Self::OpenTransaction(_) => 1,
            Self::CommitDeleted | Self::CommitBeyondEnd => 2,
            Self::Rebalancing(_)
            | Self::NoMembers
            | Self::SelfAssigned
            | Self::NotCommitting(_)
            | Self::Unassigned
            | Self::NotAcknowledging
            | Self::UnfinishedRecord => 3,
            Self::NoStartOffset => 4,
        }
    }
}

pub(super) fn find(
    seen: &Observation,
    application: &Application,
    holders: &Each<Holder>,
    replication: &Each<Replication>,
) -> Vec<Finding> {
    let group = &seen.last.lag.group;
    // A job may have taken over the name of a group that once had members, and then only a commit shows it.
    let is_self_assigned =
        *application == Application::SelfAssigned || (seen.advanced() > 0 && !group.is_share_group());
    let mut findings = vec![];
    if is_rebalancing(group) {
        findings.push(Finding { cause: Cause::Rebalancing(seen.rebalances), partitions: vec![] });
    } else if seen.has_no_work() {
        findings.push(Finding { cause: Cause::Unassigned, partitions: vec![] });
    } else if group.members.is_empty() && !is_self_assigned {
        findings.push(Finding { cause: Cause::NoMembers, partitions: vec![] });
    }
    for (partition, partition_lag) in &seen.last.lag.partitions {
        let causes = [
            log_cause(seen, partition, partition_lag),
            replication.get(partition).cloned().map(Cause::HeldWatermark),
            holders.get(partition).cloned().map(Cause::OpenTransaction),
            seen.is_neglected(partition).then(|| idle_cause(seen, partition, is_self_assigned)),
        ];
        for cause in causes.into_iter().flatten() {
            match findings.iter_mut().find(|finding| finding.cause == cause) {
                Some(finding) => finding.partitions.push(partition.clone()),
                None => findings.push(Finding { cause, partitions: vec![partition.clone()] }),
            }
        }
    }
    findings.sort_by_key(|finding| finding.cause.rank());
    findings
}

/// What the last look alone shows to be wrong with a partition, or with the commit in it.
fn log_cause(seen: &Observation, partition: &TopicPartition, partition_lag: &PartitionLag) -> Option<Cause> {
    match (seen.last.layout.partitions.get(partition), partition_lag.failure(), partition_lag.range_flag()) {
        (Some(placement), ..) if placement.leader.is_none() => Some(Cause::NoLeader(placement.replicas.clone())),
        (_, _, Some(Flag::BeyondEnd)) => Some(Cause::CommitBeyondEnd),
        // A share group goes on from the log start by itself.
        (_, _, Some(_)) if partition_lag.kind() == GroupKind::Consumer => Some(Cause::CommitDeleted),
        (_, Some(error), _) => Some(Cause::Unreadable(error.to_string())),
        (_, None, _) => None,
    }
}

/// Why nothing is committed, given who was meant to. No member is blamed for the time that a rebalance took.
fn idle_cause(seen: &Observation, partition: &TopicPartition, is_self_assigned: bool) -> Cause {
    let group = &seen.last.lag.group;
    let is_empty = group.members.is_empty() && !is_rebalancing(group);
    match seen.last.lag.readers(partition).next() {
        _ if seen.last.lag.partitions[partition].lacks_start_offset() => Cause::NoStartOffset,
        _ if is_empty && is_self_assigned => Cause::SelfAssigned,
        _ if is_empty => Cause::NoMembers,
        _ if seen.rebalances > 0 => Cause::Rebalancing(seen.rebalances),
        Some(_) if seen.has_finished_past_start(partition) => Cause::UnfinishedRecord,
        Some(_) if group.is_share_group() => Cause::NotAcknowledging,
        Some(member) => Cause::NotCommitting(member.id.clone()),
        None => Cause::Unassigned,
    }
}
