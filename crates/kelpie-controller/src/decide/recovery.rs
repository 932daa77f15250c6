//! Choosing a leader by comparing logs, when no replica is known to be whole (KIP-966's unclean recovery).
//!
//! The best log is the one with the latest epoch, and then the longest. It is elected unasked only once no other can be
//! better. Kafka would hear only those that were last in sync, but after a crash of all they are merely the ones that
//! the controller gave up on last. So every replica is waited for, unless a leader has put a bound on what it has.

use kelpie_metadata::{Image, LogEnd, Partition, Topic};
use kelpie_wire::{NodeId, Offset};

use super::Context;
use super::log_reports::{PartitionId, ReplicaLog};

/// Why nobody is elected.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Obstacle {
    /// These have every acknowledged record, and are away.
    Eligible(Vec<NodeId>),
    /// These may have more than any that could lead now.
    Silent(Vec<NodeId>),
    /// So may these, whose logs cannot be read.
    Unreadable(Vec<NodeId>),
    /// The replicas that were in sync have lost their logs or cannot read them, and the others may be behind.
    NoWitness,
}

/// The reports for one partition that has no leader.
pub(super) struct UncleanRecovery<'a> {
    image: &'a Image,
    id: PartitionId,
    partition: &'a Partition,
    /// In the order of the replicas.
    log_reports: Vec<(NodeId, Option<ReplicaLog>)>,
}

impl<'a> UncleanRecovery<'a> {
    pub(super) fn new(context: &Context<'a>, topic: &Topic, index: i32, partition: &'a Partition) -> Self {
        let (image, id) = (context.image, (topic.id, index));
        let log_reports = partition.replicas.iter().map(|&broker| (broker, context.log_reports.of(image, id, broker)));
        Self { image, id, partition, log_reports: log_reports.collect() }
    }

    /// The replica that has every acknowledged record which any has.
    pub(super) fn safe_choice(&self) -> Result<NodeId, Obstacle> {
        if !self.partition.elr.is_empty() {
            return Err(Obstacle::Eligible(self.partition.elr.clone()));
        }
        let best = self.best_live_log();
        let is_covered = |end: LogEnd| best.is_some_and(|(_, best)| best.covers(end));
        let silent = self.replicas_where(|id, log| match (self.image.broker(id), log) {
            // Unregistering a broker is the operator's word that it is gone.
            (None, _) | (_, Some(ReplicaLog::Unreadable | ReplicaLog::Missing)) => false,
            (Some(broker), Some(ReplicaLog::Log(end))) => broker.fenced && !is_covered(end),
            (Some(broker), None) => !broker.log_end_bounds.get(&self.id).copied().is_some_and(is_covered),
        });
        if !silent.is_empty() {
            return Err(Obstacle::Silent(silent));
        }

        let unreadable = self.replicas_where(|_, log| log == Some(ReplicaLog::Unreadable));
        let has_lost_logs = self.partition.has_lost_all_in_sync()
            || self.log_reports.iter().any(|&(_, log)| log == Some(ReplicaLog::Missing));
        match best {
            Some((id, _)) if self.has_witness() => Ok(id),
            Some(_) if !unreadable.is_empty() => Err(Obstacle::Unreadable(unreadable)),
            // A crash has emptied those that were in sync, of writes that were never synced.
            Some((id, _)) if !has_lost_logs => Ok(id),
            _ => Err(Obstacle::NoWitness),
        }
    }

    /// Whether a replica that was in sync to the last still has its log, which shows how far the partition went.
    ///
    /// An empty log beside one with records shows nothing: it has replaced a lost one.
    pub(super) fn has_witness(&self) -> bool {
        let has_records = |end: LogEnd| end.offset > Offset(0);
        let is_unused = !self.logs().any(|(_, end)| has_records(end));
        self.logs().any(|(id, end)| self.partition.last_known_elr.contains(&id) && (has_records(end) || is_unused))
    }

    /// Those of the last known replicas that could stand in for `leader`, because they have all that it has.
    pub(super) fn equals_of(&self, leader: NodeId) -> Vec<NodeId> {
        tracing::debug!(%leader, logs = ?Vec::from_iter(self.logs()), "compared the logs of a partition");
        let end_of = |wanted| self.logs().find(|&(id, _)| id == wanted).map(|(_, end)| end);
        let is_equal = |&id: &NodeId| end_of(id).zip(end_of(leader)).is_some_and(|(own, best)| own.covers(best));
        self.partition.last_known_elr.iter().copied().filter(is_equal).collect()
    }

    /// The best of the live replicas, once they have all reported. It may lack acknowledged records.
    pub(super) fn unclean_choice(&self) -> Option<NodeId> {
        let is_live = |id| self.image.live_broker(id).is_some();
        if !self.replicas_where(|id, log| is_live(id) && log.is_none()).is_empty() {
            return None;
        }
        let emptied = || self.replicas_where(|id, log| is_live(id) && log == Some(ReplicaLog::Missing));
        self.best_live_log().map(|(id, _)| id).or_else(|| emptied().first().copied())
    }

    /// Among equals, the one that comes first in the assignment.
    fn best_live_log(&self) -> Option<(NodeId, LogEnd)> {
        let mut live: Vec<_> = self.logs().filter(|&(id, _)| self.image.live_broker(id).is_some()).collect();
        // A log without records compares by its end alone, so it meets only the best of the others.
        live.sort_by_key(|(_, end)| end.last_epoch.is_none());
        live.into_iter().reduce(|best, other| if best.1.covers(other.1) { best } else { other })
    }

    fn logs(&self) -> impl Iterator<Item = (NodeId, LogEnd)> {
        self.log_reports.iter().filter_map(|&(id, log)| match log? {
            ReplicaLog::Log(end) => Some((id, end)),
            ReplicaLog::Unreadable | ReplicaLog::Missing => None,
        })
    }

    fn replicas_where(&self, is_meant: impl Fn(NodeId, Option<ReplicaLog>) -> bool) -> Vec<NodeId> {
        self.log_reports.iter().filter(|&&(id, log)| is_meant(id, log)).map(|&(id, _)| id).collect()
    }
}

impl Obstacle {
    /// What is missing, and the command that goes on without it.
    pub(super) fn explain(&self, topic: &str, index: i32) -> String {
        let brokers = |ids: &[NodeId]| {
            let list = Vec::from_iter(ids.iter().map(NodeId::to_string)).join(", ");
            if ids.len() == 1 { format!("broker {list}") } else { format!("brokers {list}") }
        };
        let missing = match self {
            Self::Eligible(ids) => format!("it waits for a replica with every acknowledged record: {}", brokers(ids)),
            Self::Silent(ids) => format!("it waits for {}, which may have records that the others lack", brokers(ids)),
            Self::Unreadable(ids) => {
                return format!(
                    "it waits for a log that cannot be read, and may have the most records, on {}. Mend it or put its \
                     files back, or go on with what is left: kelpie recover {topic}:{index}",
                    brokers(ids)
                );
            }
            Self::NoWitness => {
                return format!(
                    "the replicas that were in sync have lost their logs, and the others may lack records. Put the \
                     files back, or give the records up with: kelpie recover {topic}:{index}"
                );
            }
        };
        format!(
            "{missing}. To go on with the best replica that is up, which may lose records, run: \
             kafka-leader-election.sh --bootstrap-server HOST:PORT --election-type unclean --topic {topic} \
             --partition {index}"
        )
    }
}
