//! ConsumerGroupHeartbeat: joining, changing a subscription, catching up and leaving.

use kelpie_settings::GroupSettings;
use kelpie_wire::messages::consumer_group_heartbeat::{
    Assignment, ConsumerGroupHeartbeatRequest as Request, ConsumerGroupHeartbeatResponse as Response, TopicPartitions,
};
use kelpie_wire::{ErrorCode, Uuid};

use super::progress::Progress;
use super::record::MemberKeys;
use super::{ConsumerGroup, Member, Profile, Refusal, Timer, pattern};
use crate::assignor::{Partition, Partitions, by_topic};
use crate::context::{Context, TooLarge, millis};
use crate::owned::Text;
use crate::progress::{AWAY, JOINING, LEAVING};
use crate::roster::Identity;
use crate::{Client, MayDescribe};

/// Refuses a heartbeat that would be wrong for any group.
pub(crate) fn check_heartbeat(request: &Request, version: i16, settings: &GroupSettings) -> Result<(), Refusal> {
    let is_blank = |text: Option<&str>| text.is_some_and(|text| text.trim().is_empty());
    let (epoch, is_joining) = (request.member_epoch, request.member_epoch == JOINING);
    // From v1 a member makes up its own id (KIP-1082).
    let needs_id = version >= 1 || epoch > JOINING || epoch == LEAVING;
    let subscribes = request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some();
    let owns_nothing = request.topic_partitions.as_ref().is_some_and(Vec::is_empty);
    let faults = [
        (needs_id && is_blank(Some(&request.member_id)), "The member id is empty."),
        (is_blank(Some(&request.group_id)), "The group id is empty."),
        (is_blank(request.instance_id.as_deref()), "The instance id is empty."),
        (is_blank(request.rack_id.as_deref()), "The rack id is empty."),
        (is_joining && request.rebalance_timeout_ms == -1, "A member that joins must give its rebalance timeout."),
        (is_joining && !owns_nothing, "A member that joins must give an empty list of partitions."),
        (is_joining && !subscribes, "A member that joins must give topic names or a pattern."),
        (epoch == AWAY && request.instance_id.is_none(), "Only a member with an instance id can leave for a while."),
        (epoch < AWAY, "The member epoch is below -2."),
    ];
    if let Some((_, reason)) = faults.into_iter().find(|&(applies, _)| applies) {
        return Err(Refusal::new(ErrorCode::INVALID_REQUEST, reason));
    }
    match request.server_assignor.as_deref() {
        Some(wanted) if !settings.consumer_assignors.iter().any(|name| name == wanted) => {
            let reason = format!("This broker's assignors are: {}.", settings.consumer_assignors.join(", "));
            Err(Refusal { code: ErrorCode::UNSUPPORTED_ASSIGNOR, reason: Some(reason.into()) })
        }
        _ => Ok(()),
    }
}

/// A request that has passed every check, and has changed nothing yet.
#[derive(Debug)]
pub(crate) struct Admitted {
    pub(super) id: Text,
    /// The static member that it takes over from.
    pub(super) predecessor: Option<Text>,
    /// Set if the member is new or has changed.
    pub(super) profile: Option<Profile>,
    /// The partitions that it says that it has.
    pub(super) reported: Option<Partitions>,
}

impl ConsumerGroup {
    pub(crate) fn admit(
        &self,
        request: &Request,
        client: Client<'_>,
        cx: &mut Context<'_>,
    ) -> Result<Admitted, Refusal> {
        let who = identity(request);
        let reported: Option<Partitions> = request
            .topic_partitions
            .as_ref()
            .map(|topics| topics.iter().flat_map(|topic| Partition::each(topic.topic_id, &topic.partitions)).collect());
        let (id, predecessor) = if request.member_epoch == JOINING {
            let holder = self.members.holder_of(who.instance_id);
            match holder.filter(|(_, holder)| !holder.profile.is_classic() && holder.progress.epoch != AWAY) {
                // It has missed the answer to its join, or was told that its epoch is wrong.
                Some((id, _)) if id.as_str() == who.member_id => (id.clone(), None),
                Some(_) => {
                    return Err(Refusal::new(ErrorCode::UNRELEASED_INSTANCE_ID, "A live member has this instance id."));
                }
                None => self.seat(who, cx)?,
            }
        } else {
            let (id, member) = self.members.identify(who)?;
            if !member.progress.accepts(request.member_epoch, reported.as_ref()) {
                let reason =
                    "The member's epoch is not the one that it was given. It must drop its partitions and join.";
                return Err(Refusal::new(ErrorCode::FENCED_MEMBER_EPOCH, reason));
            }
            (id.clone(), None)
        };

        // A join says all that the member wants. A pattern or a list of topics that it leaves out is not inherited.
        let profile = match self.members.get(&id).filter(|_| request.member_epoch != JOINING) {
            Some(member) => member.profile.updated(request, client),
            None => Profile::default().updated(request, client),
        };
        if let Some(profile) = &profile {
            cx.check_size(MemberKeys::new(cx.group_id, &id).profile(profile).size())?;
            if let Some(new) = profile.pattern().filter(|&pattern| !self.patterns.contains_key(pattern)) {
                pattern::compile(new).map_err(|reason| Refusal::new(ErrorCode::INVALID_REGULAR_EXPRESSION, reason))?;
            }
        }
        Ok(Admitted { id, predecessor, profile, reported })
    }

    /// Finds room for one that joins. Gives its member id, and that of the static member that it takes over from.
    pub(super) fn seat(&self, who: Identity<'_>, cx: &mut Context<'_>) -> Result<(Text, Option<Text>), Refusal> {
        let predecessor = self.members.holder_of(who.instance_id).map(|(id, _)| id.clone());
        match (&predecessor, self.members.contains_key(who.member_id)) {
            (None, false) if self.members.len() >= cx.settings.consumer_max_size => {
                Err(Refusal::new(ErrorCode::GROUP_MAX_SIZE_REACHED, "The group has group.consumer.max.size members."))
            }
            (Some(predecessor), true) if predecessor.as_str() != who.member_id => {
                Err(Refusal::new(ErrorCode::FENCED_INSTANCE_ID, "The two ids belong to different members."))
            }
            _ if who.member_id.is_empty() => Ok((Text::copy(&Uuid::random(cx.random).to_string()), predecessor)),
            _ => Ok((Text::copy(who.member_id), predecessor)),
        }
    }

    pub(crate) fn heartbeat(
        &mut self,
        admitted: Admitted,
        request: &Request,
        may_describe: MayDescribe<'_>,
        cx: &mut Context<'_>,
    ) -> Result<Response, Refusal> {
        let id = admitted.id.clone();
        let is_reassigned = self.serve(admitted, Some(may_describe), cx)?;
        // A member sends every field when it joins, and when it may have missed an answer.
        let is_full = request.rebalance_timeout_ms != -1
            && (request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some())
            && request.topic_partitions.is_some();
        let progress = &self.members[&id].progress;
        let assignment = (is_full || is_reassigned).then(|| {
            let topics = by_topic(progress.assigned());
            Assignment {
                topic_partitions: topics
                    .map(|(topic_id, partitions)| TopicPartitions { topic_id, partitions })
                    .collect(),
            }
        });
        Ok(Response {
            member_id: Some(id.share()),
            member_epoch: progress.epoch,
            heartbeat_interval_ms: cx.consumer_heartbeat_interval().as_millis().try_into().unwrap_or(i32::MAX),
            assignment,
            ..Default::default()
        })
    }

    /// Takes in what a member has said, and moves it towards its target. Tells whether its partitions have changed.
    pub(super) fn serve(
        &mut self,
        admitted: Admitted,
        may_describe: Option<MayDescribe<'_>>,
        cx: &mut Context<'_>,
    ) -> Result<bool, TooLarge> {
        let Admitted { id, predecessor, profile, reported } = admitted;
        if let Some(predecessor) = predecessor {
            self.hand_over(&predecessor, &id, cx)?;
        }
        if let Some(profile) = profile {
            self.set_profile(&id, profile, cx);
        }
        self.renew_session(&id, cx);
        self.update_targets(may_describe, cx)?;

        let Member { profile, progress } = &self.members[&id];
        let target = (self.target_epoch, self.target_of(&id));
        let Some(next) = progress.advance(target, reported.as_ref(), &self.owned) else { return Ok(false) };
        let is_reassigned = !next.assigned().eq(progress.assigned());
        match next.is_revoking() {
            true => self.deadlines.set(Timer::Rebalance(id.clone()), cx.after(millis(profile.rebalance_timeout_ms))),
            false => self.deadlines.cancel(&Timer::Rebalance(id.clone())),
        }
        self.set_progress(&id, next, cx);
        Ok(is_reassigned)
    }

    /// Gives all that a static member had to its successor. The others notice nothing.
    fn hand_over(&mut self, predecessor: &Text, id: &Text, cx: &mut Context<'_>) -> Result<(), TooLarge> {
        let Member { profile, progress } = &self.members[predecessor];
        let successor = Member { profile: profile.clone(), progress: progress.inherited() };
        let target = self.target_of(predecessor).clone();
        let tombstones = MemberKeys::new(cx.group_id, predecessor).tombstones();
        cx.log_together(tombstones.into_iter().chain(MemberKeys::new(cx.group_id, id).entries(&successor, &target)))?;
        self.forget(predecessor);
        self.owned.extend(successor.progress.owned());
        self.members.insert(id.clone(), successor);
        self.targets.insert(id.clone(), target);
        Ok(())
    }

    fn set_profile(&mut self, id: &Text, profile: Profile, cx: &mut Context<'_>) {
        let known = self.members.get(id).map(|member| &member.profile);
        if known == Some(&profile) {
            return;
        }
        let entry = MemberKeys::new(cx.group_id, id).profile(&profile);
        let same_topics = known.is_some_and(|known| known.subscription() == profile.subscription());
        let assignor = self.assignor(cx.settings);
        let progress = self.members.remove(id).unwrap_or_default().progress;
        self.members.insert(id.clone(), Member { profile, progress });
        if !same_topics || assignor != self.assignor(cx.settings) {
            self.raise_epoch(cx);
        }
        cx.log(entry);
    }

    fn set_progress(&mut self, id: &Text, next: Progress, cx: &mut Context<'_>) {
        let Some(member) = self.members.get_mut(id) else { return };
        cx.log(MemberKeys::new(cx.group_id, id).progress(&next));
        for partition in member.progress.owned() {
            self.owned.remove(&partition);
        }
        for partition in next.owned() {
            assert!(self.owned.insert(partition), "{partition:?} would have two owners");
        }
        member.progress = next;
    }

    pub(crate) fn leave(&mut self, request: &Request, cx: &mut Context<'_>) -> Result<Response, Refusal> {
        let (id, member) = self.members.identify(identity(request))?;
        let id = id.clone();
        if request.member_epoch == AWAY {
            self.set_progress(&id, member.progress.away(), cx);
            self.deadlines.cancel(&Timer::Rebalance(id.clone()));
        } else {
            self.remove(&[id.clone()].into(), "it left", cx);
        }
        Ok(Response { member_id: Some(id.share()), member_epoch: request.member_epoch, ..Default::default() })
    }
}

fn identity(request: &Request) -> Identity<'_> {
    Identity { member_id: &request.member_id, instance_id: request.instance_id.as_deref() }
}
