//! One group's committed offsets, and those that wait for a transaction to end.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use kelpie_metadata::Image;
use kelpie_wire::batch::TxnResult;
use kelpie_wire::{ProducerId, Timestamp, Uuid};

use crate::context::Context;
use crate::owned::Text;
use crate::records::{Key, OffsetCommitKey, OffsetCommitValue as Commit};

/// The topics whose names sort between two bounds.
pub(crate) type TopicRange<'a> = (Bound<&'a str>, Bound<&'a str>);

#[derive(Debug, Default)]
pub(crate) struct Offsets {
    committed: ByPartition<Commit>,
    /// In the order of the log, with at most one for each producer.
    pending: ByPartition<Vec<Pending>>,
}

/// A commit in an open transaction.
///
/// Of two commits, the later in the log wins, whenever their transactions end: that is the one that compaction keeps.
#[derive(Debug)]
struct Pending {
    producer: ProducerId,
    /// `None` once a later commit has taken effect.
    commit: Option<Commit>,
}

/// When a group's offsets expire (KIP-211, KIP-496).
#[derive(Debug, Default)]
pub(crate) struct Retention {
    /// Topics whose offsets stay, because members read them.
    pub(crate) subscribed: BTreeSet<Text>,
    /// When the time starts to run, if not at each commit.
    pub(crate) since: Option<Timestamp>,
}

impl Offsets {
    pub(crate) fn is_empty(&self) -> bool {
        self.committed.0.is_empty() && self.pending.0.is_empty()
    }

    pub(crate) fn get(&self, topic: &str, partition: i32) -> Option<&Commit> {
        self.committed.get(topic, partition)
    }

    pub(crate) fn is_pending(&self, topic: &str, partition: i32) -> bool {
        self.pending.get(topic, partition).is_some()
    }

    /// What is committed, by topic and partition.
    pub(crate) fn topics(&self) -> &BTreeMap<Text, BTreeMap<i32, Commit>> {
        &self.committed.0
    }

    /// Takes in a commit that is in the log.
    pub(crate) fn put(&mut self, topic: &str, partition: i32, commit: Commit, transaction: Option<ProducerId>) {
        if let Some(producer) = transaction {
            self.pending.update(topic, |partitions| {
                let pending = partitions.entry(partition).or_default();
                pending.retain(|earlier| earlier.producer != producer);
                pending.push(Pending { producer, commit: Some(commit) });
            });
        } else {
            if let Some(pending) = self.pending.0.get_mut(topic).and_then(|partitions| partitions.get_mut(&partition)) {
                supersede(pending);
            }
            self.committed.insert(topic, partition, commit);
        }
    }

    /// Takes in a tombstone that is in the log. It also voids the pending commits before it.
    pub(crate) fn remove(&mut self, topic: &str, partition: i32) {
        self.committed.remove(topic, partition);
        self.pending.remove(topic, partition);
    }

    pub(crate) fn end_transaction(&mut self, producer: ProducerId, txn_result: TxnResult) {
        self.pending.0.retain(|topic, partitions| {
            partitions.retain(|&partition, pending| {
                if let Some(position) = pending.iter().position(|pending| pending.producer == producer)
                    && let (Some(commit), TxnResult::Commit) = (pending.remove(position).commit, txn_result)
                {
                    supersede(&mut pending[..position]);
                    self.committed.insert(topic, partition, commit);
                }
                !pending.is_empty()
            });
            !partitions.is_empty()
        });
    }

    pub(crate) fn delete(&mut self, topic: &str, partition: i32, cx: &mut Context<'_>) {
        if self.get(topic, partition).is_some() || self.is_pending(topic, partition) {
            cx.log(OffsetCommitKey { group: cx.group_id.clone(), topic: topic.into(), partition }.tombstone());
            self.remove(topic, partition);
        }
    }

    pub(crate) fn delete_all(&mut self, cx: &mut Context<'_>) {
        let committed = self.committed.select(|_| true, |_, _, _| true);
        self.delete_each(committed.into_iter().chain(self.pending.select(|_| true, |_, _, _| true)), cx);
    }

    pub(crate) fn delete_expired(&mut self, retention: &Retention, cx: &mut Context<'_>) {
        let retention_ms = i64::try_from(cx.settings.offsets_retention.as_millis()).unwrap_or(i64::MAX);
        let expiry = |commit: &Commit| {
            let since = retention.since.unwrap_or(commit.commit_timestamp);
            commit.expire_timestamp.unwrap_or(Timestamp(since.0.saturating_add(retention_ms)))
        };
        let expired = self.committed.select(
            |topic| !retention.subscribed.contains(topic),
            |topic, partition, commit| expiry(commit) <= cx.now.for_expiry() && !self.is_pending(topic, partition),
        );
        self.delete_each(expired, cx);
    }

    /// Deletes the offsets of topics that are gone, so that a new topic of the same name is read from its start.
    /// Looks only among `topics`, so that one deletion does not cost a look at every topic that the group reads.
    pub(crate) fn delete_orphans(&mut self, topics: TopicRange<'_>, before: &Image, cx: &mut Context<'_>) {
        let ids = |topic: &str| [before, cx.image].map(|image| image.topic(topic).map(|topic| topic.id));
        let is_suspect = |topic: &str| !matches!(ids(topic), [Some(was), Some(is)] if was == is);
        let is_orphan = |topic: &str, commit: &Commit| match (commit.topic_id, ids(topic)) {
            // Older records have no topic id, so their topic must be seen to go.
            (Uuid::ZERO, [was, _]) => was.is_some(),
            (id, [_, is]) => Some(id) != is,
        };
        let committed = self.committed.select_among(topics, is_suspect, |topic, _, commit| is_orphan(topic, commit));
        let pending = self.pending.select_among(topics, is_suspect, |topic, _, pending| {
            pending.iter().filter_map(|pending| pending.commit.as_ref()).any(|commit| is_orphan(topic, commit))
        });
        self.delete_each(committed.into_iter().chain(pending), cx);
    }

    fn delete_each(&mut self, partitions: impl IntoIterator<Item = (Text, i32)>, cx: &mut Context<'_>) {
        for (topic, partition) in partitions {
            self.delete(&topic, partition, cx);
        }
    }
}

fn supersede(earlier: &mut [Pending]) {
    for pending in earlier {
        pending.commit = None;
    }
}

/// Values by topic name and partition. No topic is without one.
#[derive(Debug, Default)]
struct ByPartition<T>(BTreeMap<Text, BTreeMap<i32, T>>);

impl<T> ByPartition<T> {
    fn get(&self, topic: &str, partition: i32) -> Option<&T> {
        self.0.get(topic)?.get(&partition)
    }

    /// Copies the topic's name only if it is new.
    fn update(&mut self, topic: &str, change: impl FnOnce(&mut BTreeMap<i32, T>)) {
        match self.0.get_mut(topic) {
            Some(partitions) => change(partitions),
            None => change(self.0.entry(Text::copy(topic)).or_default()),
        }
    }

    fn insert(&mut self, topic: &str, partition: i32, value: T) {
        self.update(topic, |partitions| drop(partitions.insert(partition, value)));
    }

    fn remove(&mut self, topic: &str, partition: i32) {
        if let Some(partitions) = self.0.get_mut(topic)
            && partitions.remove(&partition).is_some()
            && partitions.is_empty()
        {
            self.0.remove(topic);
        }
    }

    /// The partitions that pass `test`, among the topics that pass `topics`.
    fn select(&self, topics: impl Fn(&str) -> bool, test: impl Fn(&str, i32, &T) -> bool) -> Vec<(Text, i32)> {
        self.select_among((Bound::Unbounded, Bound::Unbounded), topics, test)
    }

    fn select_among(
        &self,
        range: TopicRange<'_>,
        topics: impl Fn(&str) -> bool,
        test: impl Fn(&str, i32, &T) -> bool,
    ) -> Vec<(Text, i32)> {
        let mut selected = Vec::new();
        for (topic, partitions) in self.0.range::<str, _>(range).filter(|(topic, _)| topics(topic)) {
            let passing = partitions.iter().filter(|&(&partition, value)| test(topic, partition, value));
            selected.extend(passing.map(|(&partition, _)| (topic.clone(), partition)));
        }
        selected
    }
}
