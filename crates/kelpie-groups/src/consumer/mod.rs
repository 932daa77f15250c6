//! The consumer protocol (KIP-848). The coordinator assigns, and each member catches up at its own pace.
//!
//! Three epochs drive it. The group's rises when a member, a subscription or a topic changes. The next heartbeat
//! computes a target for every member, which brings the target epoch level. A member's epoch follows once it has given
//! up what is not in its target, and it gets each new partition when the last owner has let go.

mod classic;
mod describe;
mod heartbeat;
mod matches;
mod member;
mod pattern;
mod progress;
mod record;
mod session;
mod target;

use std::collections::BTreeMap;

use kelpie_coordinator::Deadlines;
use kelpie_wire::{ErrorCode, Offset, Str};

pub(crate) use self::describe::named;
pub(crate) use self::heartbeat::check_heartbeat;
use self::matches::Matches;
pub(crate) use self::member::{Member, Profile};
use self::progress::Progress;
use crate::assignor::Partitions;
use crate::context::TooLarge;
use crate::owned::Text;
use crate::progress::Timer;
use crate::roster::Roster;

/// The epoch of a group that nothing has happened to. A member's 0 means that it is joining.
pub(crate) const FIRST_EPOCH: i32 = 1;

static NO_PARTITIONS: Partitions = Partitions::new();

#[derive(Debug)]
pub(crate) struct ConsumerGroup {
    epoch: i32,
    /// Of the subscribed topics as they were in this epoch.
    topics_hash: i64,
    /// The end of the image that `topics_hash` was last checked against.
    checked_at: Option<Offset>,
    /// The topics that each pattern subscribes to, as the log has them.
    patterns: BTreeMap<Text, Vec<Text>>,
    /// What those were chosen from. Each holds on to an image, so a group without members has none.
    matches: BTreeMap<Text, Matches>,
    members: Roster<Member>,
    target_epoch: i32,
    targets: BTreeMap<Text, Partitions>,
    /// Every partition that some member has, or has yet to give up. No two members ever have the same.
    owned: Partitions,
    deadlines: Deadlines<Timer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Empty,
    Assigning,
    Reconciling,
    Stable,
}

impl State {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
            Self::Stable => "Stable",
        }
    }
}

impl Default for ConsumerGroup {
    fn default() -> Self {
        Self::with_members(FIRST_EPOCH, Vec::new())
    }
}

impl ConsumerGroup {
    /// A stable group whose members have their partitions already.
    pub(crate) fn with_members(epoch: i32, members: Vec<(Text, Profile, Partitions)>) -> Self {
        let mut group = Self {
            epoch,
            topics_hash: 0,
            checked_at: None,
            patterns: BTreeMap::new(),
            matches: BTreeMap::new(),
            members: Roster::default(),
            target_epoch: epoch,
            targets: BTreeMap::new(),
            owned: Partitions::new(),
            deadlines: Deadlines::default(),
        };
        for (id, profile, partitions) in members {
            group.members.insert(id.clone(), Member { profile, progress: Progress::settled(epoch, &partitions) });
            group.targets.insert(id, partitions);
        }
        group
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(crate) fn members(&self) -> &BTreeMap<Text, Member> {
        &self.members
    }

    pub(crate) fn target_epoch(&self) -> i32 {
        self.target_epoch
    }

    pub(crate) fn state(&self) -> State {
        if self.is_empty() {
            State::Empty
        } else if self.target_epoch != self.epoch {
            State::Assigning
        } else if self.members.values().all(|member| member.progress.has_reached(self.target_epoch)) {
            State::Stable
        } else {
            State::Reconciling
        }
    }

    fn target_of(&self, id: &Text) -> &Partitions {
        self.targets.get(id).unwrap_or(&NO_PARTITIONS)
    }
}

/// Why a heartbeat fails.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) code: ErrorCode,
    /// For a person, where the code does not say enough.
    pub(crate) reason: Option<Str>,
}

impl Refusal {
    pub(crate) const NOT_A_CONSUMER_GROUP: Self =
        Self::new(ErrorCode::GROUP_ID_NOT_FOUND, "There is no consumer group with this id.");

    pub(crate) const fn new(code: ErrorCode, reason: &'static str) -> Self {
        Self { code, reason: Some(Str::from_static(reason)) }
    }
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Self {
        Self { code, reason: None }
    }
}

impl From<TooLarge> for Refusal {
    fn from(error: TooLarge) -> Self {
        Self::new(error.into(), "The group's records would exceed max.message.bytes of __consumer_offsets.")
    }
}
