//! How a group is doing on the whole.

use super::baseline::has_backlog;
use super::{Cause, Diagnosis, Finding};
use crate::lag::PartitionLag;

/// How a group is doing on the whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// It has nothing left to read.
    CaughtUp,
    /// It commits, or what it has to read has only just arrived.
    Moving,
    /// Something holds it back.
    Stalled,
    /// It was not watched for long enough to tell, since a healthy group of its kind need not commit in that time.
    Unknown,
}

impl Diagnosis {
    /// How the group is doing on the whole.
    pub fn status(&self) -> Status {
        // A group that has no members and nothing to read is idle, which is worth a finding but is no stall.
        let holding = || self.findings.iter().filter(|it| it.cause != Cause::NoMembers || !it.partitions.is_empty());
        if holding().any(|finding| self.is_conclusive(finding)) {
            Status::Stalled
        } else if self.is_premature || holding().next().is_some() {
            Status::Unknown
        } else if self.waiting().next().is_some() {
            Status::Moving
        } else {
            Status::CaughtUp
        }
    }

    /// The partitions in which the group has something to read.
    pub fn waiting(&self) -> impl Iterator<Item = &PartitionLag> {
        self.lag.partitions.values().filter(|partition_lag| has_backlog(partition_lag))
    }

    /// Whether the watch ended before an application of this kind, with its defaults, would have committed.
    pub fn was_too_brief(&self) -> bool {
        self.application.commit_interval().is_some_and(|(interval, _)| self.watched < interval)
    }

    fn is_conclusive(&self, Finding { cause, partitions }: &Finding) -> bool {
        // A consumer that has read a whole transaction stays one offset behind, before its marker.
        let may_be_marker =
            |partition_lag: &PartitionLag| partition_lag.is_read_denied() && partition_lag.records() == Some(1);
        let may_be_done = !partitions.is_empty() && partitions.iter().all(|it| may_be_marker(&self.lag.partitions[it]));
        match cause {
            Cause::SelfAssigned | Cause::NoStartOffset => false,
            Cause::NotCommitting(_) | Cause::NotAcknowledging | Cause::UnfinishedRecord => {
                !may_be_done && !self.was_too_brief()
            }
            Cause::NoMembers | Cause::Unassigned => !may_be_done,
            _ => true,
        }
    }
}
