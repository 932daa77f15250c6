//! Explaining what is wrong with a share group, whose members share each partition and finish records in any order.

use std::collections::BTreeSet;

use kelpie_client::TopicPartition;
use kelpie_ops::lag::PartitionLag;
use kelpie_ops::{Application, Delivery};

use super::explanation::{Explainer, Explanation, Fix, first_few};
use crate::phrases::{self, count, some_of};

impl Explainer<'_> {
    pub(super) fn not_acknowledging(&self, partitions: &[TopicPartition]) -> Explanation {
        let names = some_of(partitions);
        let mut evidence = vec![format!("No record was finished there in {}.", self.watched())];
        evidence.extend(self.facts(partitions, |partition_lag| self.backlog(partition_lag)));
        let summary = match self.diagnosis.was_too_brief() {
            true => format!("The members have yet to finish a record in {names}."),
            false => format!("The members finish no record in {names}."),
        };
        self.about_members(partitions, Explanation { cause: "not_acknowledging", summary, evidence, fixes: vec![] })
    }

    pub(super) fn unfinished_record(&self, partitions: &[TopicPartition]) -> Explanation {
        let Delivery { count_limit, max_locks, .. } = self.delivery();
        let mut evidence = vec![format!("The start offset did not move in {}.", self.watched())];
        evidence.extend(self.facts(partitions, |partition_lag| self.backlog(partition_lag)));
        evidence.extend(self.facts(partitions, |partition_lag| {
            let limit = max_locks.filter(|&limit| reaches_past(partition_lag, limit))?;
            Some(format!(
                "delivery stops about {limit} offsets past the start offset (share.partition.max.record.locks)"
            ))
        }));
        evidence.extend(count_limit.map(|limit| {
            let times = count(limit, "time");
            format!("A record that keeps failing is given up once it has been delivered {times} (share.delivery.count.limit).")
        }));
        evidence.extend(self.may_trail(partitions));
        let summary = format!("The start offset of {} stays behind records that are finished.", some_of(partitions));
        self.about_members(partitions, Explanation { cause: "unfinished_record", summary, evidence, fixes: vec![] })
    }

    pub(super) fn no_start_offset(&self, partitions: &[TopicPartition]) -> Explanation {
        let mut evidence =
            self.facts(partitions, |it| Some(format!("the log holds {}", count(it.backlog()?, "record"))));
        evidence.push("The group starts where share.auto.offset.reset says, which by default is the end.".to_owned());
        let targets = partitions.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let rewind = self.advice.kelpie("rewind", self.group, &["--topic", &targets, "--to", "earliest"]);
        Explanation {
            cause: "no_start_offset",
            summary: format!("The group has no start offset in {} yet, so its lag is not known.", some_of(partitions)),
            evidence,
            fixes: vec![Fix::new("If it is meant to get those records, plan to start it at the first:", rewind)],
        }
    }

    /// Why the record at a start offset need not be the one to blame, if any past it are finished.
    pub(super) fn may_trail(&self, partitions: &[TopicPartition]) -> Option<String> {
        partitions.iter().any(|it| self.partition_lag(it).finished().at_least > 0).then(|| {
            "Apache Kafka stores a start offset one acknowledgement late, so there the oldest unfinished record may be \
             a later one."
                .to_owned()
        })
    }

    /// Adds the members that may have the records, and what to do about them. No broker tells which member has which.
    fn about_members(&self, partitions: &[TopicPartition], mut explanation: Explanation) -> Explanation {
        let members = self.diagnosis.lag.group.members.iter();
        let readers = members.filter(|member| partitions.iter().any(|it| member.assignment.contains(it)));
        let facts = readers.clone().map(|member| format!("Member {} takes records there.", phrases::member(member)));
        explanation.evidence.extend(first_few(facts, "member"));
        if let Some((fact, fix)) = self.too_brief() {
            explanation.evidence.push(fact);
            explanation.fixes.push(fix);
        }
        let hosts = some_of(BTreeSet::from_iter(readers.map(|member| &member.host)));
        let action = format!("See why the consumers on {hosts} neither accept nor reject, and watch the group:");
        explanation.fixes.push(Fix::new(action, self.watch_lag()));
        explanation.fixes.extend(self.skip_next(partitions));
        explanation
    }

    fn delivery(&self) -> Delivery {
        match self.diagnosis.application {
            Application::ShareConsumers(delivery) => delivery,
            _ => Delivery::default(),
        }
    }
}

/// Whether the log goes on for more than so many offsets from the start offset.
fn reaches_past(partition_lag: &PartitionLag, offsets: u32) -> bool {
    partition_lag.bounds.zip(partition_lag.committed).is_some_and(|(log, start)| log.end - start > offsets.into())
}
