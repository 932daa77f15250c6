//! Keeping the targets in step with the members, their subscriptions and the partitions that have state.

use std::collections::BTreeMap;

use kelpie_host::threads::give_way;

use super::assignor;
use super::group::ShareGroup;
use crate::assignor::{Partitions, by_topic};
use crate::context::{Context, TooLarge};
use crate::topics_hash::topics_hash;

impl ShareGroup {
    /// Costs nothing unless the group or the image has changed.
    pub(super) fn update_targets(&mut self, cx: &mut Context<'_>) -> Result<(), TooLarge> {
        if self.checked_at == Some(cx.image.end_offset()) && self.target_epoch == self.epoch {
            return Ok(());
        }
        let topics = self.subscribed_topics();
        let hash = topics_hash(&topics, cx.image);
        if std::mem::replace(&mut self.topics_hash, hash) != hash {
            match self.target_epoch == self.epoch {
                true => self.raise_epoch(cx),
                false => cx.log(self.epoch_entry(cx.group_id)),
            }
        }
        self.require_state_for(&topics, cx)?;
        self.checked_at = Some(cx.image.end_offset());
        if self.target_epoch == self.epoch { Ok(()) } else { self.assign(cx) }
    }

    fn assign(&mut self, cx: &mut Context<'_>) -> Result<(), TooLarge> {
        let none = Partitions::new();
        let mut shares = BTreeMap::from_iter(self.members.keys().map(|id| (id.clone(), Partitions::new())));
        for (turn, (topic_id, indexes)) in by_topic(self.state.initialized.iter().copied()).enumerate() {
            let Some(topic) = cx.image.topic_by_id(topic_id) else { continue };
            let subscribers = Vec::from_iter(self.members.iter().filter_map(|(id, member)| {
                let names = &member.profile.subscribed_topic_names;
                names.binary_search_by(|name| name.as_str().cmp(&topic.name)).is_ok().then_some(id)
            }));
            let previous = Vec::from_iter(subscribers.iter().map(|&id| self.targets.get(id).unwrap_or(&none)));
            for (subscriber, partition) in assignor::assign(topic_id, &indexes, &previous, turn) {
                shares.get_mut(subscribers[subscriber]).into_iter().for_each(|share| _ = share.insert(partition));
            }
            give_way();
        }
        let changed = shares.iter().filter(|&(id, share)| self.targets.get(id) != Some(share));
        let entries = Vec::from_iter(changed.map(|(id, share)| Self::target_entry(cx.group_id, id, share)));
        entries.iter().try_for_each(|entry| cx.check_size(entry.size() + PROGRESS_BYTES))?;

        let gone = self.targets.keys().filter(|&id| !shares.contains_key(id));
        gone.map(|id| Self::target_tombstone(cx.group_id, id)).chain(entries).for_each(|entry| cx.log(entry));
        (self.targets, self.target_epoch) = (shares, self.epoch);
        // Last, so that targets which a crash cuts short are computed again before anyone follows them.
        cx.log(self.target_epoch_entry(cx.group_id));
        Ok(())
    }
}

/// What the record of a member's assignment has besides that of its target: two epochs and a state.
const PROGRESS_BYTES: usize = 9;
