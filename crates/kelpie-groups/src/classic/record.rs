//! A classic group as one record, and back.

use std::collections::BTreeMap;

use kelpie_coordinator::Entry;
use kelpie_wire::Str;

use super::{ClassicGroup, Member, Phase};
use crate::context::{Context, TooLarge};
use crate::embedded::CONSUMER;
use crate::owned::Text;
use crate::records::{ClassicProtocol, GroupMetadataKey, GroupMetadataValue, Key, MemberMetadata};

impl ClassicGroup {
    /// A stable group of consumers that have their assignments already. The caller must log its [`Self::entry`].
    pub(crate) fn of_consumers(generation: i32, members: Vec<(Text, Member)>, cx: &Context<'_>) -> Self {
        let mut group = Self {
            phase: Phase::Stable,
            phase_since: Some(cx.now.wall),
            generation,
            protocol_type: Text::copy(CONSUMER),
            leader: members.first().map(|(id, _)| id.clone()),
            recorded: true,
            ..Self::default()
        };
        members.into_iter().for_each(|(id, member)| group.members.insert(id, member));
        group.protocol = group.elect_protocol();
        group
    }

    /// Makes [`Self::begin`] rebalance. The record has no other way to say that one is due, should a crash come first.
    /// Until that ends, each member may go on in its own epoch.
    pub(crate) fn depose_leader(&mut self, epochs: BTreeMap<Text, i32>) {
        (self.leader, self.epochs_at_downgrade) = (None, Some(epochs));
    }

    pub(super) fn save(&mut self, cx: &mut Context<'_>) -> Result<(), TooLarge> {
        cx.log_together([self.entry(cx.group_id)])?;
        self.recorded = true;
        Ok(())
    }

    pub(crate) fn entry(&self, group_id: &Str) -> Entry {
        let members = self.members.iter().map(|(id, member)| MemberMetadata {
            member_id: id.clone(),
            group_instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            rebalance_timeout: member.rebalance_timeout_ms,
            session_timeout: member.session_timeout_ms,
            subscription: self.subscription_of(member),
            assignment: member.assignment.clone(),
        });
        GroupMetadataKey { group: group_id.clone() }.put(&GroupMetadataValue {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            current_state_timestamp: self.phase_since,
            members: members.collect(),
        })
    }
}

impl From<GroupMetadataValue> for ClassicGroup {
    fn from(value: GroupMetadataValue) -> Self {
        let mut group = Self {
            phase: if value.members.is_empty() { Phase::Empty } else { Phase::Stable },
            phase_since: value.current_state_timestamp,
            generation: value.generation,
            protocol_type: value.protocol_type,
            protocol: value.protocol,
            leader: value.leader,
            recorded: true,
            ..Self::default()
        };
        for saved in value.members {
            // The record has only the protocol that was chosen.
            let name = group.protocol.clone().unwrap_or_default();
            let member = Member {
                instance_id: saved.group_instance_id,
                client_id: saved.client_id,
                client_host: saved.client_host,
                rebalance_timeout_ms: match saved.rebalance_timeout {
                    -1 => saved.session_timeout,
                    timeout_ms => timeout_ms,
                },
                session_timeout_ms: saved.session_timeout,
                protocols: vec![ClassicProtocol { name, metadata: saved.subscription }],
                assignment: saved.assignment,
            };
            group.members.insert(saved.member_id, member);
        }
        group
    }
}
