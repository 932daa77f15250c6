//! The offsets that groups have committed. Each commit is of an offset that no other has.

use std::collections::BTreeMap;
use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_wire::{Offset, Str};

use crate::clock;
use crate::report::{self, Kind};

#[derive(Debug, Default)]
pub(crate) struct Commits {
    /// By the offset that each commits.
    all: Vec<Commit>,
}

#[derive(Debug)]
struct Commit {
    group: Str,
    partition: TopicPartition,
    sent: Duration,
    acknowledged: Option<Duration>,
}

impl Commits {
    /// Gives the offset to commit.
    pub(crate) fn send(&mut self, group: &Str, partition: &TopicPartition) -> Offset {
        self.all.push(Commit {
            group: group.clone(),
            partition: partition.clone(),
            sent: clock::now(),
            acknowledged: None,
        });
        Offset(self.all.len() as i64 - 1)
    }

    pub(crate) fn acknowledge(&mut self, offset: Offset) {
        self.all[offset.0 as usize].acknowledged = Some(clock::now());
        report::count(Kind::Work, "commits acknowledged", 1);
    }

    /// The commits so far may rightly be gone, as when an operator has given up records of `__consumer_offsets`.
    pub(crate) fn forfeit(&mut self) {
        self.all.iter_mut().for_each(|commit| commit.acknowledged = None);
    }

    /// The partitions that each group has tried to commit.
    pub(crate) fn by_group(&self) -> BTreeMap<Str, Vec<TopicPartition>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for Commit { group, partition, .. } in &self.all {
            let partitions = groups.entry(group.clone()).or_default();
            if !partitions.contains(partition) {
                partitions.push(partition.clone());
            }
        }
        groups
    }

    /// Checks what a coordinator has at the end. A commit that got no answer may have taken effect at any time since.
    pub(crate) fn check(&self, group: &Str, partition: &TopicPartition, found: Option<Offset>) {
        let is_own = |commit: &&Commit| commit.group == *group && commit.partition == *partition;
        let done = found.map_or(Some(Duration::ZERO), |offset| {
            let commit = self.all.get(offset.0 as usize).filter(is_own);
            commit
                .unwrap_or_else(|| panic!("group {group} has {offset} for {partition}, and never committed it"))
                .acknowledged
        });
        let is_later = |commit: &&Commit| commit.acknowledged.is_some() && done.is_some_and(|done| commit.sent > done);
        if let Some(Commit { sent, .. }) = self.all.iter().filter(is_own).find(is_later) {
            panic!("group {group} has {found:?} for {partition}, and has lost a commit that was sent at {sent:?}");
        }
    }
}
