//! Keeping track of a group's state on the share coordinators.
//!
//! The intent to make or delete state is logged, the host then asks the share coordinators, and the outcome is logged.
//! So no crash leaves state that the group does not know of. One such change is under way at a time.

use std::collections::BTreeSet;
use std::time::Duration;

use kelpie_metadata::Topic;
use kelpie_wire::{ErrorCode, Uuid};

use super::group::{ShareGroup, StatePartitions};
use crate::assignor::{Partition, Partitions};
use crate::context::{Context, TooLarge};
use crate::owned::Text;

/// If the host has not told the outcome of a change by then, it never will.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(30);

/// What the host is to ask of the share coordinators. It then tells the group of the outcome, whatever that is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StateChange {
    /// The group's epoch, which fences every earlier change.
    pub state_epoch: i32,
    /// By topic id and index, in order.
    pub partitions: Vec<(Uuid, i32)>,
    /// Those among them that start at offset 0, whatever `share.auto.offset.reset` says.
    pub added: BTreeSet<(Uuid, i32)>,
}

impl StatePartitions {
    fn begin_initializing(&mut self, partitions: impl Iterator<Item = Partition>) {
        for partition in partitions.filter(|partition| !self.initialized.contains(partition)) {
            self.deleting.remove(&partition.topic);
            self.initializing.insert(partition);
        }
    }

    fn lacks(&self, partition: &Partition) -> bool {
        !self.initialized.contains(partition) && !self.initializing.contains(partition)
    }

    fn topics(&self) -> BTreeSet<Uuid> {
        let partitions = self.initializing.iter().chain(&self.initialized);
        partitions.map(|partition| partition.topic).chain(self.deleting.iter().copied()).collect()
    }

    fn retain_topics(&mut self, is_kept: impl Fn(Uuid) -> bool) {
        self.initializing.retain(|partition| is_kept(partition.topic));
        self.initialized.retain(|partition| is_kept(partition.topic));
        self.deleting.retain(|&topic| is_kept(topic));
    }
}

impl ShareGroup {
    pub(crate) fn has_state(&self) -> bool {
        self.state != StatePartitions::default()
    }

    pub(crate) fn initialized(&self) -> Vec<(Uuid, i32)> {
        listed(&self.state.initialized)
    }

    /// Call it before a subscription changes. What the present ones lack state for has been made since they began.
    pub(super) fn note_added_to_subscriptions(&mut self, cx: &Context<'_>) {
        if self.checked_at != Some(cx.image.end_offset()) {
            for topic in self.subscribed_topics().iter().filter_map(|name| cx.image.topic(name)) {
                self.added.extend(partitions_of(topic).filter(|partition| self.state.lacks(partition)));
            }
        }
    }

    /// Notes that every partition of these topics needs state.
    pub(super) fn require_state_for(&mut self, topics: &BTreeSet<Text>, cx: &mut Context<'_>) -> Result<(), TooLarge> {
        let image = cx.image;
        let topics = topics.iter().filter_map(|name| image.topic(name));
        let wanted = topics.flat_map(|topic| partitions_of(topic));
        let lacking = Vec::from_iter(wanted.filter(|partition| self.state.lacks(partition)));
        // A topic may also have grown while the group had no members.
        let known = &self.state.topics() - &self.state.deleting;
        self.added.extend(lacking.iter().filter(|partition| known.contains(&partition.topic)));
        self.change_state(cx, |state| state.begin_initializing(lacking.into_iter()))
    }

    pub(super) fn begin_initializing(&mut self, cx: &Context<'_>) -> Option<StateChange> {
        let is_due = !self.state.initializing.is_empty() && !self.is_changing(cx);
        is_due.then(|| self.begin_change(listed(&self.state.initializing), cx))
    }

    /// Lets an operator set these partitions' start offsets.
    pub(crate) fn begin_altering(
        &mut self,
        partitions: Vec<(Uuid, i32)>,
        cx: &mut Context<'_>,
    ) -> Result<StateChange, ErrorCode> {
        self.check_idle(cx)?;
        self.raise_epoch(cx);
        let each = partitions.iter().map(|&(topic, index)| Partition { topic, index });
        self.change_state(cx, |state| state.begin_initializing(each))?;
        Ok(self.begin_change(partitions, cx))
    }

    pub(crate) fn finish_initializing(&mut self, done: &[(Uuid, i32)], cx: &mut Context<'_>) -> Result<(), ErrorCode> {
        self.changing_until = None;
        let done = done.iter().map(|&(topic, index)| Partition { topic, index });
        let done = Vec::from_iter(done.filter(|partition| self.state.initializing.contains(partition)));
        if done.is_empty() {
            return Ok(());
        }
        self.raise_epoch(cx);
        Ok(self.change_state(cx, |state| {
            done.iter().for_each(|partition| _ = state.initializing.remove(partition));
            state.initialized.extend(done);
        })?)
    }

    /// Begins to delete the state of those of these topics that have any, or else of all.
    pub(crate) fn begin_deleting(
        &mut self,
        topics: Option<&BTreeSet<Uuid>>,
        cx: &mut Context<'_>,
    ) -> Result<StateChange, ErrorCode> {
        self.check_idle(cx)?;
        let mut doomed = self.state.topics();
        doomed.retain(|topic| topics.is_none_or(|topics| topics.contains(topic)));
        self.change_state(cx, |state| {
            state.retain_topics(|topic| !doomed.contains(&topic));
            state.deleting.extend(&doomed);
        })?;
        let partitions = doomed.iter().filter_map(|&id| cx.image.topic_by_id(id)).flat_map(|it| partitions_of(it));
        Ok(self.begin_change(listed(&partitions.collect()), cx))
    }

    pub(crate) fn finish_deleting(&mut self, done: &BTreeSet<Uuid>, cx: &mut Context<'_>) -> Result<(), ErrorCode> {
        self.changing_until = None;
        Ok(self.change_state(cx, |state| state.deleting.retain(|topic| !done.contains(topic)))?)
    }

    fn is_changing(&self, cx: &Context<'_>) -> bool {
        self.changing_until.is_some_and(|until| cx.now.instant < until)
    }

    fn check_idle(&self, cx: &Context<'_>) -> Result<(), ErrorCode> {
        match (self.is_empty(), self.is_changing(cx)) {
            (false, _) => Err(ErrorCode::NON_EMPTY_GROUP),
            // The code on which clients wait a moment, and ask the same broker again.
            (true, true) => Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
            (true, false) => Ok(()),
        }
    }

    fn begin_change(&mut self, partitions: Vec<(Uuid, i32)>, cx: &Context<'_>) -> StateChange {
        self.changing_until = Some(cx.after(CHANGE_TIMEOUT));
        StateChange { state_epoch: self.epoch, partitions, added: listed(&self.added).into_iter().collect() }
    }

    /// It also forgets the topics that no longer exist. The share coordinators drop those by themselves.
    fn change_state(
        &mut self,
        cx: &mut Context<'_>,
        change: impl FnOnce(&mut StatePartitions),
    ) -> Result<(), TooLarge> {
        let mut state = self.state.clone();
        change(&mut state);
        state.retain_topics(|topic| cx.image.topic_by_id(topic).is_some());
        if state != self.state {
            cx.log_together([state.entry(cx.group_id, cx.image)])?;
            self.added.retain(|partition| state.initializing.contains(partition));
            self.state = state;
        }
        Ok(())
    }
}

fn partitions_of(topic: &Topic) -> impl Iterator<Item = Partition> + use<> {
    let id = topic.id;
    (0..topic.partitions.len() as i32).map(move |index| Partition { topic: id, index })
}

fn listed(partitions: &Partitions) -> Vec<(Uuid, i32)> {
    partitions.iter().map(|partition| (partition.topic, partition.index)).collect()
}
