//! Keeping the targets in step with the members, their subscriptions and the cluster's topics.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use kelpie_host::threads::give_way;
use kelpie_metadata::Image;
use kelpie_settings::GroupSettings;

use super::member::Subscription;
use super::record::{MemberKeys, pattern_key};
use super::{ConsumerGroup, Member, NO_PARTITIONS, Profile};
use crate::MayDescribe;
use crate::assignor::{self, Demand, Partitions, by_topic};
use crate::context::{Context, TooLarge};
use crate::names::Names;
use crate::owned::Text;
use crate::records::{ConsumerGroupRegularExpressionValue, Key};
use crate::topics_hash::topics_hash;

/// A member, as it comes to an assignment.
struct Seat<'a> {
    id: &'a Text,
    profile: &'a Profile,
    target: Option<&'a Partitions>,
}

impl ConsumerGroup {
    /// Logged before the change that calls for it, so that no crash leaves the change without a new assignment.
    pub(super) fn raise_epoch(&mut self, cx: &mut Context<'_>) {
        self.epoch = self.epoch.checked_add(1).unwrap_or(super::FIRST_EPOCH);
        cx.log(self.epoch_entry(cx.group_id));
    }

    /// Takes the present targets to be right for the topics in `image`.
    pub(crate) fn accept_targets(&mut self, image: &Image) {
        self.topics_hash = topics_hash(&self.subscribed_topics(), image);
    }

    /// Costs nothing unless the group or the image has changed. Without `may_describe`, patterns keep their topics.
    pub(super) fn update_targets(
        &mut self,
        may_describe: Option<MayDescribe<'_>>,
        cx: &mut Context<'_>,
    ) -> Result<(), TooLarge> {
        let is_new_image = self.checked_at != Some(cx.image.end_offset());
        if !is_new_image && self.target_epoch == self.epoch {
            return Ok(());
        }
        self.share_names();
        let matches_changed = self.match_patterns(is_new_image, may_describe, cx)?;
        let hash = topics_hash(&self.subscribed_topics(), cx.image);
        if std::mem::replace(&mut self.topics_hash, hash) != hash || matches_changed {
            match self.target_epoch == self.epoch {
                true => self.raise_epoch(cx),
                false => cx.log(self.epoch_entry(cx.group_id)),
            }
        }
        let is_complete =
            may_describe.is_some() || self.members.values().all(|member| member.profile.pattern().is_none());
        self.checked_at = is_complete.then(|| cx.image.end_offset());
        if self.target_epoch == self.epoch { Ok(()) } else { self.assign(cx) }
    }

    /// Finds the topics of new patterns, or of all. Tells whether any pattern's topics have changed.
    fn match_patterns(
        &mut self,
        all: bool,
        may_describe: Option<MayDescribe<'_>>,
        cx: &mut Context<'_>,
    ) -> Result<bool, TooLarge> {
        let in_use: BTreeSet<_> = self.members.values().filter_map(|member| member.profile.pattern()).collect();
        for (unused, _) in self.patterns.extract_if(.., |pattern, _| !in_use.contains(pattern)) {
            cx.log(pattern_key(cx.group_id, &unused).tombstone());
        }
        self.matches.retain(|pattern, _| in_use.contains(pattern));
        let Some(may_describe) = may_describe else { return Ok(false) };
        let mut changed = false;
        for pattern in in_use {
            let known = self.patterns.get(pattern);
            if known.is_some() && !all {
                continue;
            }
            let matched = self.matches.entry(pattern.clone()).or_default().advance(pattern, cx.image);
            let topics = Vec::from_iter(matched.iter().filter(|topic| may_describe(topic)).cloned());
            if known != Some(&topics) {
                let version = cx.image.last_offset().unwrap_or_default();
                let value = ConsumerGroupRegularExpressionValue { topics, version, timestamp: cx.now.wall };
                cx.log_together([pattern_key(cx.group_id, pattern).put(&value)])?;
                self.patterns.insert(pattern.clone(), value.topics);
                changed = true;
            }
        }
        Ok(changed)
    }

    /// Makes equal lists of names one list. That saves their memory, and lets a topic be looked up once for all of them.
    fn share_names(&mut self) {
        let mut lists = BTreeSet::<Names>::new();
        for names in self.members.values_mut().map(|member| &mut member.profile.subscribed_topic_names) {
            match lists.get(names) {
                Some(shared) => names.clone_from(shared),
                None => drop(lists.insert(names.clone())),
            }
            give_way();
        }
    }

    /// A topic may come twice.
    fn topics_of<'a>(&'a self, Subscription { names, pattern }: Subscription<'a>) -> impl Iterator<Item = &'a Text> {
        names.iter().chain(pattern.and_then(|pattern| self.patterns.get(pattern)).into_iter().flatten())
    }

    pub(crate) fn subscribed_topics(&self) -> BTreeSet<Text> {
        let (mut subscriptions, mut topics) = (BTreeSet::new(), BTreeSet::new());
        subscriptions.extend(self.members.values().map(|member| member.profile.subscription()));
        topics.extend(subscriptions.into_iter().flat_map(|subscription| self.topics_of(subscription)));
        topics.into_iter().cloned().collect()
    }

    /// The one that most members ask for. The order of `group.consumer.assignors` breaks a tie.
    pub(super) fn assignor<'a>(&self, settings: &'a GroupSettings) -> &'a str {
        let wishes = || self.members.values().filter_map(|member| member.profile.server_assignor.as_ref());
        let tally = |name: &&String| Reverse(wishes().filter(|wish| wish.as_str() == *name).count());
        settings.consumer_assignors.iter().min_by_key(tally).map_or("", String::as_str)
    }

    fn assign(&mut self, cx: &mut Context<'_>) -> Result<(), TooLarge> {
        let (mut seats, gone) = self.seats();
        // Static members come first and by instance id, so that a restart does not move their ranges.
        seats.sort_by_key(|seat| (seat.profile.instance_id.is_none(), &seat.profile.instance_id));
        let previous: Vec<_> = seats.iter().map(|seat| seat.target.unwrap_or(&NO_PARTITIONS)).collect();
        let shares = assignor::assign(self.assignor(cx.settings), &self.demands(&seats, cx.image), &previous);
        let change = |(seat, share): (&Seat<'_>, Cow<'_, Partitions>)| {
            let is_same = seat.target.is_some_and(|target| matches!(share, Cow::Borrowed(_)) || *share == *target);
            (!is_same).then(|| (seat.id.clone(), share.into_owned()))
        };
        let changed: BTreeMap<_, _> = seats.iter().zip(shares).filter_map(change).collect();
        for (id, target) in &changed {
            cx.check_size(cx.group_id.len() + id.len() + progress_bytes(target))?;
        }

        for id in gone {
            cx.log(MemberKeys::new(cx.group_id, &id).target_key().tombstone());
            self.targets.remove(&id);
        }
        for (id, target) in changed {
            cx.log(MemberKeys::new(cx.group_id, &id).target(&target));
            give_way();
            self.targets.insert(id, target);
        }
        self.target_epoch = self.epoch;
        // Last, so that targets which a crash cuts short are computed again before anyone follows them.
        cx.log(self.target_epoch_entry(cx.group_id));
        Ok(())
    }

    /// Pairs the members with their targets. Also gives the ids of the targets that have no member.
    fn seats(&self) -> (Vec<Seat<'_>>, Vec<Text>) {
        let (mut targets, mut seats, mut gone) = (self.targets.iter().peekable(), Vec::new(), Vec::new());
        for (id, Member { profile, .. }) in self.members.iter() {
            while let Some((earlier, _)) = targets.next_if(|&(other, _)| other < id) {
                gone.push(earlier.clone());
            }
            let target = targets.next_if(|&(other, _)| other == id).map(|(_, target)| target);
            seats.push(Seat { id, profile, target });
            give_way();
        }
        gone.extend(targets.map(|(id, _)| id.clone()));
        (seats, gone)
    }

    fn demands(&self, seats: &[Seat<'_>], image: &Image) -> Vec<Demand> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for (position, seat) in seats.iter().enumerate() {
            alike.entry(seat.profile.subscription()).or_default().push(position);
            give_way();
        }
        let mut subscribers = BTreeMap::<_, Vec<_>>::new();
        for (&subscription, positions) in &alike {
            self.topics_of(subscription)
                .for_each(|name| subscribers.entry(name).or_default().extend_from_slice(positions));
        }
        let demand = |(name, mut subscribers): (&Text, Vec<_>)| {
            let topic = image.topic(name)?;
            subscribers.sort();
            subscribers.dedup();
            give_way();
            Some(Demand { topic: topic.id, partitions: topic.partitions.len() as i32, subscribers })
        };
        subscribers.into_iter().filter_map(demand).collect()
    }
}

/// An upper bound on any record of a member with this target, less its ids. While the member gives up part of it, a
/// topic can be listed twice, and each partition has an epoch beside it.
fn progress_bytes(target: &Partitions) -> usize {
    64 + 64 * by_topic(target.iter().copied()).count() + 8 * target.len()
}
