//! ReportLogEnds v0, which is Kelpie's own. The reports in it have been [noted](super::LogReports::note) already.
//!
//! For a partition without a leader, it holds the election if that can be won by now. From a leader, it records that the
//! replicas which are away have no more than the leader has, so that a later recovery need not wait for them.

use std::collections::BTreeMap;

use kelpie_metadata::records::Record;
use kelpie_metadata::{Partition, Topic};
use kelpie_wire::messages::report_log_ends::{
    LogReport, OfflinePartition, ReportLogEndsRequest, ReportLogEndsResponse,
};

use super::leadership::{Election, Reviser};
use super::log_reports::ReplicaLog;
use super::recovery::{Obstacle, UncleanRecovery};
use super::{Context, Decision, Operation, Refusal, distinct};

/// How long a topic that allows unclean elections waits for the replicas that are away, which may only be restarting.
const UNCLEAN_DELAY_MS: i64 = 5_000;

impl Operation for ReportLogEndsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        context.sender(self.broker_id, self.broker_epoch)?;
        let (image, mut records, mut reply) = (context.image, Vec::new(), ReportLogEndsResponse::default());
        let mut bounds = BTreeMap::new();
        for (report, _) in distinct(&self.partitions, |report| (report.topic_id, report.partition_index)) {
            let id @ (topic_id, partition_index) = (report.topic_id, report.partition_index);
            let Some(topic) = image.topic_by_id(topic_id) else { continue };
            let Some(partition) = topic.partition(partition_index) else { continue };
            if partition.leader_epoch != report.leader_epoch || !image.can_compare_logs(partition) {
                continue;
            } else if partition.leader.is_none() {
                match recover(context, topic, partition, report) {
                    Ok(record) => records.extend(record),
                    Err(obstacle) => {
                        let reason = obstacle.explain(&topic.name, partition_index).into();
                        reply.offline_partitions.push(OfflinePartition { topic_id, partition_index, reason });
                    }
                }
            } else if let ReplicaLog::Log(end) = ReplicaLog::from(report)
                && partition.leader == Some(self.broker_id)
                && partition.partition_epoch == report.partition_epoch
            {
                for absentee in image.unbounded_absentees(id, partition) {
                    bounds.entry(absentee.id).or_insert((absentee, Vec::new())).1.push((id, end));
                }
            }
        }
        records.extend(bounds.into_values().map(|(absentee, bounds)| absentee.bounds_record(bounds)));
        Ok(Decision { records, reply })
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        ReportLogEndsResponse { error_code: refusal.code, ..Default::default() }
    }
}

fn recover(
    context: &Context<'_>,
    topic: &Topic,
    before: &Partition,
    report: &LogReport,
) -> Result<Option<Record>, Obstacle> {
    let (index, reviser) = (report.partition_index, Reviser::new(context.image, context.settings, topic));
    let recovery = UncleanRecovery::new(context, topic, index, before);
    let mut next = before.clone();
    let election = match recovery.safe_choice() {
        Ok(leader) if recovery.has_witness() => {
            next.last_known_elr = recovery.equals_of(leader);
            Election::Recovered(leader)
        }
        // It has all that is left, which may not be all that was acknowledged.
        Ok(leader) => Election::UncleanOf(leader),
        Err(obstacle) if report.leaderless_ms >= UNCLEAN_DELAY_MS && reviser.allows_unclean_election() => {
            Election::UncleanOf(recovery.unclean_choice().ok_or(obstacle)?)
        }
        Err(obstacle) => return Err(obstacle),
    };
    Ok(reviser.change_if_any(index, before, reviser.settle(before, next, election, None)))
}
