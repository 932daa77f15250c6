//! A share group's members, how they stay and how they go.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use kelpie_coordinator::Deadlines;
use kelpie_settings::ShareGroupSettings;
use kelpie_wire::{ErrorCode, Offset, Uuid};

use crate::assignor::Partitions;
use crate::consumer::Refusal;
use crate::context::Context;
use crate::owned::Text;
use crate::records::ShareGroupMemberMetadataValue as Profile;

pub(crate) const NOT_A_SHARE_GROUP: Refusal =
    Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, "There is no share group with this id.");

#[derive(Debug, Default)]
pub(crate) struct ShareGroup {
    pub(super) epoch: i32,
    /// Of the subscribed topics as they were in this epoch.
    pub(super) topics_hash: i64,
    /// The end of the image that the subscriptions were last checked against.
    pub(super) checked_at: Option<Offset>,
    pub(super) members: BTreeMap<Text, Member>,
    pub(super) target_epoch: i32,
    pub(super) targets: BTreeMap<Text, Partitions>,
    pub(super) sessions: Deadlines<Text>,
    pub(super) state: StatePartitions,
    /// The partitions without state that are newer than the group's interest in their topic. It must have all their records.
    pub(super) added: Partitions,
    /// While the host is changing the group's state on the share coordinators, when to stop waiting for the outcome.
    pub(super) changing_until: Option<Instant>,
}

#[derive(Debug, Default)]
pub(super) struct Member {
    pub(super) profile: Profile,
    pub(super) epoch: i32,
    /// It still has this one if an answer was lost.
    pub(super) previous_epoch: i32,
    pub(super) assigned: Partitions,
}

/// The partitions for which the share coordinators have state, or may have. None is in two of these.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct StatePartitions {
    pub(super) initializing: Partitions,
    pub(super) initialized: Partitions,
    pub(super) deleting: BTreeSet<Uuid>,
}

impl Context<'_> {
    pub(super) fn share_settings(&self) -> ShareGroupSettings {
        self.settings.share.of_group(self.image.group_configs(self.group_id))
    }
}

impl ShareGroup {
    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Whether it has any record. The first is always that of its epoch.
    pub(crate) fn is_logged(&self) -> bool {
        self.epoch > 0
    }

    pub(crate) fn state_name(&self) -> &'static str {
        if self.is_empty() { "Empty" } else { "Stable" }
    }

    /// Gives every member a whole session in which to find us.
    pub(crate) fn begin(&mut self, cx: &Context<'_>) {
        let due = cx.after(cx.share_settings().session_timeout);
        self.members.keys().for_each(|id| self.sessions.set(id.clone(), due));
        // Which ones were added is not logged. If in doubt, it is better to deliver old records than to skip new ones.
        let known = BTreeSet::from_iter(self.state.initialized.iter().map(|partition| partition.topic));
        self.added = self.state.initializing.iter().filter(|it| known.contains(&it.topic)).copied().collect();
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.sessions.next()
    }

    pub(crate) fn tick(&mut self, cx: &mut Context<'_>) {
        while let Some(id) = self.sessions.pop_due(cx.now.instant) {
            self.remove(&id, "its session timed out", cx);
        }
    }

    pub(super) fn remove(&mut self, id: &Text, reason: &str, cx: &mut Context<'_>) {
        tracing::info!(group = &**cx.group_id, member = id.as_str(), reason, "removed a member");
        self.raise_epoch(cx);
        Self::member_tombstones(cx.group_id, id).into_iter().for_each(|entry| cx.log(entry));
        self.members.remove(id);
        self.targets.remove(id);
        self.sessions.cancel(id);
    }

    /// Logged before the change that calls for it, so that no crash leaves the change without a new assignment.
    pub(super) fn raise_epoch(&mut self, cx: &mut Context<'_>) {
        self.epoch = self.epoch.checked_add(1).unwrap_or(1);
        cx.log(self.epoch_entry(cx.group_id));
    }

    pub(super) fn subscribed_topics(&self) -> BTreeSet<Text> {
        let subscriptions = BTreeSet::from_iter(self.members.values().map(|it| &it.profile.subscribed_topic_names));
        subscriptions.into_iter().flat_map(|names| names.iter().cloned()).collect()
    }
}
