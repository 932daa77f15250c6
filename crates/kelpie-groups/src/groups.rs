//! All the groups of one partition: loading them, finding them and waking them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::time::Instant;

use kelpie_coordinator::{Coordinator, Deadlines, Entry, Step};
use kelpie_metadata::{Image, MetadataDelta};
use kelpie_settings::GroupSettings;
use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::{DecodeError, LeaderEpoch, ProducerId, Str};

use crate::Answer;
use crate::context::Context;
use crate::group::Group;
use crate::offsets::TopicRange;
use crate::owned::Text;
use crate::records::Record;

/// The groups that hash to one partition of `__consumer_offsets`.
#[derive(Debug)]
pub struct Groups {
    pub(crate) settings: GroupSettings,
    pub(crate) groups: BTreeMap<Text, Group>,
    /// The groups that each open transaction has committed offsets for.
    transactions: BTreeMap<ProducerId, BTreeSet<Text>>,
    /// No later than each group's own first deadline. A heartbeat only postpones that, and so leaves this alone.
    wakeups: Deadlines<Text>,
    /// When to look for expired offsets. `None` while there are no groups.
    next_sweep: Option<Instant>,
}

impl Groups {
    /// A partition with nothing in it, ready for [`Coordinator::replay`].
    pub fn new(settings: GroupSettings) -> Self {
        let (groups, transactions, wakeups) = Default::default();
        Self { settings, groups, transactions, wakeups, next_sweep: None }
    }

    /// Lets a group act, if it exists.
    pub(crate) fn visit<T>(
        &mut self,
        id: &Str,
        step: &mut Step<'_, Answer>,
        act: impl FnOnce(&mut Group, &mut Context<'_>) -> T,
    ) -> Option<T> {
        let group = self.groups.get_mut(&**id)?;
        let outcome = act(group, &mut Context::new(id, &self.settings, step));
        if let Some(due) = group.next_deadline() {
            self.wakeups.set_at_latest(&group.id, due);
        }
        self.next_sweep.get_or_insert(step.now.instant + self.settings.offsets_retention_check_interval);
        Some(outcome)
    }

    /// Lets a group act, after making it if need be. A request that is refused leaves no group behind.
    pub(crate) fn visit_or_create<T>(
        &mut self,
        id: &Str,
        step: &mut Step<'_, Answer>,
        act: impl FnOnce(&mut Group, &mut Context<'_>) -> T,
    ) -> T {
        let is_new = self.create(id);
        let outcome = self.visit(id, step, act).expect("the group exists");
        if is_new {
            self.forget_if_blank(id);
        }
        outcome
    }

    /// Whether the group had to be made.
    fn create(&mut self, id: &str) -> bool {
        let is_new = !self.groups.contains_key(id);
        if is_new {
            let id = Text::copy(id);
            self.groups.insert(id.clone(), Group::new(id));
        }
        is_new
    }

    pub(crate) fn forget_if_blank(&mut self, id: &str) {
        if let Some(group) = self.groups.get(id).filter(|group| group.is_blank()) {
            self.wakeups.cancel(&group.id);
            self.groups.remove(id);
        }
    }

    /// Notes that the end of this producer's transaction concerns the group.
    pub(crate) fn add_to_transaction(&mut self, id: &str, producer: Producer) {
        if let Some(group) = self.groups.get(id) {
            self.transactions.entry(producer.id).or_default().insert(group.id.clone());
        }
    }

    fn ids(&self) -> Vec<Text> {
        self.groups.keys().cloned().collect()
    }

    fn delete_orphans(&mut self, topics: TopicRange<'_>, before: &Image, step: &mut Step<'_, Answer>) {
        for (id, group) in &mut self.groups {
            group.offsets.delete_orphans(topics, before, &mut Context::new(id, &self.settings, step));
        }
    }

    fn sweep(&mut self, step: &mut Step<'_, Answer>) {
        for id in self.ids() {
            self.visit(&id, step, Group::expire);
            self.forget_if_blank(&id);
        }
        let next = step.now.instant + self.settings.offsets_retention_check_interval;
        self.next_sweep = (!self.groups.is_empty()).then_some(next);
    }
}

impl Coordinator for Groups {
    type Effect = Answer;

    fn replay(&mut self, entry: &Entry, transaction: Option<Producer>) -> Result<(), DecodeError> {
        let Some(record) = Record::decode(entry)? else { return Ok(()) };
        let id = record.group_id().clone();
        self.create(&id);
        if let Some(group) = self.groups.get_mut(&*id) {
            group.replay(record, transaction.map(|producer| producer.id));
        }
        if let Some(producer) = transaction {
            self.add_to_transaction(&id, producer);
        }
        if entry.value.is_none() {
            self.forget_if_blank(&id);
        }
        Ok(())
    }

    fn end_transaction(&mut self, producer: Producer, txn_result: TxnResult) {
        for id in self.transactions.remove(&producer.id).unwrap_or_default() {
            if let Some(group) = self.groups.get_mut(&id) {
                group.offsets.end_transaction(producer.id, txn_result);
            }
        }
    }

    fn begin(&mut self, _: LeaderEpoch, step: &mut Step<'_, Answer>) {
        for id in self.ids() {
            self.visit(&id, step, Group::begin);
        }
        // A topic may have been deleted while nobody led this partition.
        self.delete_orphans((Unbounded, Unbounded), &Image::default(), step);
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.wakeups.next().into_iter().chain(self.next_sweep).min()
    }

    fn tick(&mut self, step: &mut Step<'_, Answer>) {
        while let Some(id) = self.wakeups.pop_due(step.now.instant) {
            self.visit(&id, step, Group::tick);
        }
        if self.next_sweep.is_some_and(|due| due <= step.now.instant) {
            self.sweep(step);
        }
    }

    /// Assignments need nothing here: a consumer group looks at the image when it next hears from a member.
    fn metadata_changed(&mut self, before: &Image, step: &mut Step<'_, Answer>) {
        if self.groups.is_empty() {
            return;
        }
        let removed = MetadataDelta::between(before, step.image).removed_topics;
        if let Some((first, last)) = removed.first().zip(removed.last()) {
            self.delete_orphans((Included(&first.name), Included(&last.name)), before, step);
        }
    }
}
