//! What brokers have said of their logs of the partitions that have no leader.
//!
//! It is kept in memory only: brokers repeat it, so a new active controller soon has it again. A log cannot change while
//! its partition has no leader, so a report holds until the broker restarts or the leader epoch ends.

use std::collections::HashMap;

use kelpie_metadata::{Image, LogEnd};
use kelpie_wire::messages::report_log_ends::{LogReport, ReportLogEndsRequest};
use kelpie_wire::{LeaderEpoch, NodeId, Uuid};

/// A topic's id and a partition's index.
pub(super) type PartitionId = (Uuid, i32);

/// What a broker has of a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ReplicaLog {
    Log(LogEnd),
    Unreadable,
    Missing,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct LogReports(HashMap<(PartitionId, NodeId), Reported>);

#[derive(Debug, Clone, Copy)]
struct Reported {
    broker_epoch: i64,
    leader_epoch: LeaderEpoch,
    log: ReplicaLog,
}

impl LogReports {
    /// Passes over what is out of date, so a late request replaces nothing newer.
    pub(crate) fn note(&mut self, image: &Image, request: &ReportLogEndsRequest) {
        for report in &request.partitions {
            let (broker_epoch, leader_epoch) = (request.broker_epoch, report.leader_epoch);
            let reported = Reported { broker_epoch, leader_epoch, log: report.into() };
            let key = ((report.topic_id, report.partition_index), request.broker_id);
            if reported.is_current(image, key) {
                self.0.insert(key, reported);
            }
        }
    }

    pub(crate) fn forget_outdated(&mut self, image: &Image) {
        self.0.retain(|&key, reported| reported.is_current(image, key));
    }

    /// Whether a live broker has yet to report for some partition.
    pub(crate) fn are_due(&self, image: &Image) -> bool {
        image.topics().any(|topic| {
            let mut asked = topic.partitions.iter().zip(0..).filter(|(it, _)| it.leader.is_none());
            asked.any(|(partition, index)| {
                let is_due = |&id| image.live_broker(id).is_some() && self.of(image, (topic.id, index), id).is_none();
                image.can_compare_logs(partition) && partition.replicas.iter().any(is_due)
            })
        })
    }

    pub(super) fn of(&self, image: &Image, partition: PartitionId, broker: NodeId) -> Option<ReplicaLog> {
        let key = (partition, broker);
        self.0.get(&key).filter(|reported| reported.is_current(image, key)).map(|reported| reported.log)
    }
}

impl Reported {
    fn is_current(&self, image: &Image, ((topic_id, index), broker): (PartitionId, NodeId)) -> bool {
        let partition = image.topic_by_id(topic_id).and_then(|topic| topic.partition(index));
        partition.is_some_and(|it| it.leader.is_none() && it.leader_epoch == self.leader_epoch)
            && image.broker(broker).is_some_and(|it| it.epoch == self.broker_epoch)
    }
}

impl From<&LogReport> for ReplicaLog {
    fn from(report: &LogReport) -> Self {
        match report.log_state {
            LogReport::READABLE => Self::Log(LogEnd { last_epoch: report.last_epoch, offset: report.end_offset }),
            LogReport::MISSING => Self::Missing,
            _ => Self::Unreadable,
        }
    }
}
