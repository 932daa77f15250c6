//! What this broker has to tell the controller of where its logs end.

use kelpie_wire::messages::report_log_ends::LogReport;

use super::{Catalog, Changed, Replica};

impl Catalog {
    /// A report for each partition that has no leader, and for each that is led here and has a replica that has gone away.
    pub(crate) fn log_reports(&self, among: &Changed) -> Vec<LogReport> {
        let reports = self.states_among(among).filter_map(|(topic, partition_index, state)| {
            let topic_id = topic.metadata.id;
            let has_absentee = || self.image.unbounded_absentees((topic_id, partition_index), state).next().is_some();
            let is_wanted = match state.leader {
                None => true,
                Some(leader) => leader == self.node && !topic.is_offline(partition_index as usize) && has_absentee(),
            };
            if !is_wanted || state.replicas.len() == 1 || !self.image.can_compare_logs(state) {
                return None;
            }
            let (leader_epoch, partition_epoch) = (state.leader_epoch, state.partition_epoch);
            let report = describe(&topic.replicas[partition_index as usize])?;
            Some(LogReport { topic_id, partition_index, leader_epoch, partition_epoch, ..report })
        });
        reports.collect()
    }
}

fn describe(replica: &Replica) -> Option<LogReport> {
    match replica {
        Replica::Elsewhere | Replica::Changing => None,
        Replica::Open(partition) if !partition.log().directory().is_offline() => {
            let view = partition.log().peek();
            let end_offset = view.end().offset();
            // Not the latest epoch, which a leader begins before it has written anything in it.
            let last_epoch = (end_offset > view.start()).then(|| view.epochs().at(end_offset + -1)).flatten();
            Some(LogReport { log_state: LogReport::READABLE, last_epoch, end_offset, ..LogReport::default() })
        }
        Replica::Missing(missing) if missing.remains.is_none() => {
            Some(LogReport { log_state: LogReport::MISSING, ..LogReport::default() })
        }
        // What is left of a log that lacks some segments may still be more than any other has.
        Replica::Open(_)
        | Replica::Missing(_)
        | Replica::Failed
        | Replica::Damaged
        | Replica::Obsolete
        | Replica::Lost
        | Replica::Refused => Some(LogReport { log_state: LogReport::UNREADABLE, ..LogReport::default() }),
    }
}
