//! The classic protocol. At every change all members join again, the leader among them assigns, and all sync.
//!
//! The coordinator need not understand subscriptions or assignments, so Kafka Connect and others use it too. The group
//! is logged only when it becomes stable or empty: a rebalance that a crash cuts short starts again.

mod join;
mod member;
mod rebalance;
mod record;
mod session;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kelpie_coordinator::{Deadlines, Ticket};
use kelpie_wire::messages::consumer_protocol::ConsumerProtocolSubscription;
use kelpie_wire::messages::describe_groups::{self, DescribedGroup};
use kelpie_wire::{Str, Timestamp};

pub(crate) use self::member::{Join, Member};
use crate::embedded::{self, CONSUMER};
use crate::offsets::Retention;
use crate::owned::{Blob, Text};
use crate::roster::Roster;

#[derive(Debug, Default)]
pub(crate) struct ClassicGroup {
    phase: Phase,
    phase_since: Option<Timestamp>,
    generation: i32,
    /// Empty if the group never had a member.
    protocol_type: Text,
    /// The one that the members chose for this generation.
    protocol: Option<Text>,
    leader: Option<Text>,
    members: Roster<Member>,
    /// Member ids that were handed out and have yet to be used (KIP-394).
    invited: BTreeSet<Text>,
    /// Members in their first join.
    newcomers: BTreeSet<Text>,
    /// Members that wait to be told their member id.
    nameless: BTreeSet<Text>,
    /// Members whose JoinGroup waits for the others'.
    joining: BTreeMap<Text, Ticket>,
    /// Members whose SyncGroup waits for the leader's.
    syncing: BTreeMap<Text, Ticket>,
    /// Members that have sent no SyncGroup in this generation.
    unsynced: BTreeSet<Text>,
    /// During the round that follows a downgrade, the epoch that each member had reached, which is the generation that
    /// it goes on giving. The log does not have these, so after a load the map is empty and any earlier one passes.
    epochs_at_downgrade: Option<BTreeMap<Text, i32>>,
    deadlines: Deadlines<Timer>,
    /// Whether the log has a record of it.
    recorded: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Empty,
    /// The first member waits for more, so that a fleet that starts together rebalances once (KIP-134).
    Gathering {
        /// By how much the wait may still be extended.
        timeout: Duration,
        /// Whether anyone came since it last was.
        grew: bool,
    },
    /// Waiting for the members to join.
    Joining,
    /// Waiting for the leader to assign.
    Assigning,
    Stable,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// The end of the wait for joins or for syncs.
    Round,
    /// The end of a member's session, or of an invitation.
    Session(Text),
}

impl ClassicGroup {
    pub(crate) fn is_empty(&self) -> bool {
        self.phase == Phase::Empty
    }

    pub(crate) fn is_stable(&self) -> bool {
        self.phase == Phase::Stable
    }

    /// Whether it is empty and nobody is about to join.
    pub(crate) fn is_idle(&self) -> bool {
        self.is_empty() && self.invited.is_empty()
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.is_idle() && !self.recorded
    }

    pub(crate) fn is_recorded(&self) -> bool {
        self.recorded
    }

    pub(crate) fn generation(&self) -> i32 {
        self.generation
    }

    pub(crate) fn protocol_type(&self) -> &Str {
        &self.protocol_type
    }

    pub(crate) fn members(&self) -> &BTreeMap<Text, Member> {
        &self.members
    }

    /// Kafka's name for its phase.
    pub(crate) fn state_name(&self) -> &'static str {
        match self.phase {
            Phase::Empty => "Empty",
            Phase::Gathering { .. } | Phase::Joining => "PreparingRebalance",
            Phase::Assigning => "CompletingRebalance",
            Phase::Stable => "Stable",
        }
    }

    /// A member's metadata for the group's protocol or, while it has yet to agree on one, for its own favourite.
    pub(crate) fn subscription_of(&self, member: &Member) -> Blob {
        let chosen = member.protocols.iter().find(|protocol| Some(&protocol.name) == self.protocol.as_ref());
        chosen.or(member.protocols.first()).map(|protocol| protocol.metadata.clone()).unwrap_or_default()
    }

    /// `None` if there is no telling what the members read.
    pub(crate) fn subscribed_topics(&self) -> Option<BTreeSet<Text>> {
        let mut topics = BTreeSet::new();
        for member in self.members.values() {
            topics.extend(self.topics_of(member)?);
        }
        Some(topics)
    }

    /// The same for one member.
    fn topics_of(&self, member: &Member) -> Option<BTreeSet<Text>> {
        if self.protocol_type.as_str() != CONSUMER {
            return None;
        }
        let subscription: ConsumerProtocolSubscription = embedded::decode(&self.subscription_of(member))?;
        Some(subscription.topics.iter().map(|topic| Text::copy(topic)).collect())
    }

    /// `None` while no offset may expire.
    pub(crate) fn retention(&self) -> Option<Retention> {
        match self.phase {
            Phase::Empty if self.protocol_type.is_empty() => Some(Retention::default()),
            Phase::Empty => Some(Retention { since: self.phase_since, ..Default::default() }),
            Phase::Stable => Some(Retention { subscribed: self.subscribed_topics()?, since: None }),
            Phase::Gathering { .. } | Phase::Joining | Phase::Assigning => None,
        }
    }

    /// The protocol, subscriptions and assignments are shown only while they are settled.
    pub(crate) fn describe(&self, group_id: Str) -> DescribedGroup {
        let is_stable = self.is_stable();
        let describe = |(id, member): (&Text, &Member)| describe_groups::Member {
            member_id: id.share(),
            group_instance_id: member.instance_id.as_ref().map(Text::share),
            client_id: member.client_id.share(),
            client_host: member.client_host.share(),
            member_metadata: if is_stable { self.subscription_of(member).share() } else { Default::default() },
            member_assignment: if is_stable { member.assignment.share() } else { Default::default() },
        };
        DescribedGroup {
            group_id,
            group_state: Str::from_static(self.state_name()),
            protocol_type: self.protocol_type.share(),
            protocol_data: self.protocol.as_ref().filter(|_| is_stable).map(Text::share).unwrap_or_default(),
            members: self.members.iter().map(describe).collect(),
            ..Default::default()
        }
    }
}
