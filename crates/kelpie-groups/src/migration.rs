//! Moving a group between the protocols while its members go on reading (KIP-848).
//!
//! A classic group becomes a consumer group when the first new member joins, and a classic group again when the last
//! one has gone. Generations become epochs and the reverse, so the members that stay notice only a rebalance.

use std::collections::BTreeSet;

use kelpie_wire::ErrorCode;
use kelpie_wire::messages::consumer_protocol::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};

use crate::classic::{self, ClassicGroup};
use crate::consumer::{ConsumerGroup, Profile, Refusal, State};
use crate::context::Context;
use crate::embedded::{self, CONSUMER};
use crate::records::{GroupMetadataKey, Key};

/// The consumer group that `classic` would become. Nothing is changed or logged.
pub(crate) fn upgraded(classic: &ClassicGroup, cx: &Context<'_>) -> Result<ConsumerGroup, Refusal> {
    if classic.is_empty() {
        return Ok(ConsumerGroup::default());
    }
    // Clients take this code to mean that the group is of another kind.
    let refuse = |reason| Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, reason);
    if !cx.settings.may_upgrade {
        return Err(refuse("This is a classic group, and group.consumer.migration.policy forbids an upgrade."));
    } else if classic.protocol_type() != CONSUMER {
        return Err(refuse("This is a classic group whose members are not consumers."));
    } else if classic.members().len() > cx.settings.consumer_max_size {
        return Err(refuse("This is a classic group with more members than group.consumer.max.size."));
    }

    let unreadable = || refuse("This is a classic group with a subscription or an assignment that cannot be read.");
    let (mut members, mut taken) = (Vec::new(), BTreeSet::new());
    for (id, member) in classic.members() {
        let subscription: ConsumerProtocolSubscription =
            embedded::decode(&classic.subscription_of(member)).ok_or_else(unreadable)?;
        let assignment: ConsumerProtocolAssignment = match member.assignment.is_empty() {
            true => Default::default(),
            false => embedded::decode(&member.assignment).ok_or_else(unreadable)?,
        };
        if assignment.user_data.is_some_and(|data| !data.is_empty()) {
            return Err(refuse("This is a classic group whose assignor sends data that an upgrade would lose."));
        }
        let mut partitions = embedded::resolve(&assignment.assigned_partitions, cx.image);
        // A classic leader can give a partition to two members. From here on it has one owner.
        partitions.retain(|&partition| taken.insert(partition));
        members.push((id.clone(), Profile::of_classic(member.clone(), &subscription), partitions));
    }
    let mut group = ConsumerGroup::with_members(classic.generation(), members);
    if classic.is_stable() {
        group.accept_targets(cx.image);
    }
    Ok(group)
}

/// Puts `group`, which [`upgraded`] made, in the place of `classic`.
pub(crate) fn upgrade(
    classic: &mut ClassicGroup,
    group: &mut ConsumerGroup,
    cx: &mut Context<'_>,
) -> Result<(), Refusal> {
    let tombstone = classic.is_recorded().then(|| GroupMetadataKey { group: cx.group_id.clone() }.tombstone());
    cx.log_together(tombstone.into_iter().chain(group.entries(cx.group_id)))?;
    if !classic.is_empty() {
        tracing::info!(group = &**cx.group_id, "upgraded to the consumer protocol");
    }
    classic.dismiss_waiting(cx);
    group.begin(cx);
    Ok(())
}

/// The classic group that takes the place of `group`, if only classic members are left and the settings allow it.
pub(crate) fn downgrade(group: &ConsumerGroup, cx: &mut Context<'_>) -> Option<ClassicGroup> {
    if !cx.settings.may_downgrade || group.is_empty() || group.members().len() > cx.settings.max_size {
        return None;
    }
    let members = group.members().iter().map(|(id, member)| {
        let assignment = member.classic_assignment(cx.image)?;
        Some((id.clone(), classic::Member { assignment, ..member.profile.to_classic()? }))
    });
    // The group's own epoch may be one that no member has heard of.
    let mut classic = ClassicGroup::of_consumers(group.target_epoch(), members.collect::<Option<_>>()?, cx);
    if group.state() != State::Stable {
        classic.depose_leader(group.members().iter().map(|(id, member)| (id.clone(), member.epoch())).collect());
    }
    let entry = classic.entry(cx.group_id);
    cx.log_together(group.tombstones(cx.group_id).chain([entry])).ok()?;
    tracing::info!(group = &**cx.group_id, "downgraded to the classic protocol");
    classic.begin(cx);
    Some(classic)
}
