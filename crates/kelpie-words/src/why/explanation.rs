//! What every explanation is made of.

use std::collections::BTreeMap;
use std::time::Duration;

use kelpie_client::{Address, TopicPartition};
use kelpie_ops::lag::PartitionLag;
use kelpie_ops::why::{Cause, Diagnosis, Finding};
use kelpie_wire::Timestamp;

use super::records::Shown;
use crate::{Advice, Clock, count, duration, position};

/// Evidence of one kind beyond this many lines only buries the fix.
const MAX_FACTS: usize = 5;

/// A diagnosis, and what it takes to put it into words.
#[derive(Debug)]
pub struct Explainer<'a> {
    /// The group's name.
    pub group: &'a str,
    /// What was found out about it.
    pub diagnosis: &'a Diagnosis,
    /// What ages are counted from.
    pub now: Timestamp,
    /// Shows times.
    pub clock: &'a Clock,
    /// Writes the commands of the fixes.
    pub advice: &'a Advice,
    /// The brokers that Kafka's own tools are pointed at.
    pub brokers: &'a [Address],
    /// The diagnosis's next records, [decoded](super::decode).
    pub records: &'a BTreeMap<TopicPartition, Shown>,
}

/// One finding in plain words. Nothing in it is escaped yet.
#[derive(Debug)]
pub struct Explanation {
    /// The name that scripts know the cause by.
    pub cause: &'static str,
    /// What is wrong.
    pub summary: String,
    /// The facts that show it.
    pub evidence: Vec<String>,
    /// The gentlest comes first.
    pub fixes: Vec<Fix>,
}

/// A sentence, and the command that it leads to.
#[derive(Debug)]
pub struct Fix {
    /// What to do.
    pub action: String,
    /// A line for a shell.
    pub command: String,
}

impl Fix {
    pub(super) fn new(action: impl Into<String>, command: String) -> Self {
        Self { action: action.into(), command }
    }
}

impl Explainer<'_> {
    /// Puts one of the diagnosis's findings into words.
    pub fn explain(&self, Finding { cause, partitions }: &Finding) -> Explanation {
        let mut explanation = match cause {
            Cause::NoLeader(replicas) => self.no_leader(partitions, replicas),
            Cause::Unreadable(error) => self.unreadable(partitions, error),
            Cause::HeldWatermark(replication) => self.held_watermark(partitions, replication),
            Cause::OpenTransaction(holder) => self.open_transaction(partitions, holder),
            Cause::CommitDeleted => self.commit_deleted(partitions),
            Cause::CommitBeyondEnd => self.commit_beyond_end(partitions),
            Cause::Rebalancing(count) => self.rebalancing(partitions, *count),
            Cause::NoMembers => self.no_members(partitions),
            Cause::SelfAssigned => self.self_assigned(partitions),
            Cause::NotCommitting(id) => self.not_committing(partitions, id),
            Cause::NotAcknowledging => self.not_acknowledging(partitions),
            Cause::UnfinishedRecord => self.unfinished_record(partitions),
            Cause::NoStartOffset => self.no_start_offset(partitions),
            Cause::Unassigned if partitions.is_empty() => self.nothing_assigned(),
            Cause::Unassigned => self.unassigned(partitions),
        };
        explanation.evidence.extend(partitions.iter().filter_map(|it| Some(self.records.get(it)?.fact.clone())));
        explanation
    }

    pub(super) fn partition_lag(&self, partition: &TopicPartition) -> &PartitionLag {
        &self.diagnosis.lag.partitions[partition]
    }

    /// A fact about each of the first few partitions.
    pub(super) fn facts(
        &self,
        partitions: &[TopicPartition],
        fact: impl Fn(&PartitionLag) -> Option<String>,
    ) -> Vec<String> {
        let line = |partition| Some(format!("In {partition}, {}.", fact(self.partition_lag(partition))?));
        first_few(partitions.iter().filter_map(line), "partition")
    }

    /// A time, and how far it is from now.
    pub(super) fn moment(&self, time: Timestamp) -> String {
        let distance = duration(Duration::from_millis(time.0.abs_diff(self.now.0)));
        let relative = if time <= self.now { format!("{distance} ago") } else { format!("in {distance}") };
        format!("{} ({relative})", self.clock.show(time))
    }

    /// What the group calls its place in a partition.
    pub(super) fn position(&self) -> &'static str {
        position(self.diagnosis.lag.kind())
    }

    pub(super) fn watched(&self) -> String {
        duration(self.diagnosis.watched)
    }

    pub(super) fn watch_lag(&self) -> String {
        self.advice.kelpie("lag", self.group, &["--watch"])
    }
}

pub(super) fn first_few(mut facts: impl Iterator<Item = String>, noun: &str) -> Vec<String> {
    let mut shown: Vec<_> = facts.by_ref().take(MAX_FACTS).collect();
    match facts.count() {
        0 => {}
        more => shown.push(format!("And {}.", count(more, &format!("more {noun}")))),
    }
    shown
}
