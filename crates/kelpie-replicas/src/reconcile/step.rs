//! Deciding what one replica has to do to agree with the metadata. Nothing here touches a disk.

use std::sync::Arc;

use kelpie_metadata::{Image, Partition, Topic};
use kelpie_wire::{NodeId, Offset};

use super::disposal::Disposal;
use crate::catalog::Replica;
use crate::partition::{agreed_offset, is_released};
use crate::{HostedTopic, ReplicaManager, TopicRules};

/// One partition as one image has it.
#[derive(Debug, Clone)]
pub(super) struct Target {
    pub(super) topic: Arc<Topic>,
    pub(super) rules: Arc<TopicRules>,
    pub(super) index: usize,
}

impl Target {
    pub(super) fn of(topic: &HostedTopic, index: usize) -> Option<Self> {
        let (metadata, rules) = (Arc::clone(&topic.metadata), Arc::clone(&topic.rules));
        (index < metadata.partitions.len()).then_some(Self { topic: metadata, rules, index })
    }

    pub(super) fn state(&self) -> &Partition {
        &self.topic.partitions[self.index]
    }

    /// Whether anything that the partition's role depends on is different in the other.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        !self.has_same_role(other) || self.state() != other.state()
    }

    /// Whether a replica may go on serving while it takes the other in, as it may when only the ISR has changed.
    pub(super) fn has_same_role(&self, other: &Self) -> bool {
        let facts = |rules: &TopicRules| (rules.min_insync_replicas(), rules.tiering.is_some(), rules.deletes_tier());
        let (own, others) = (self.state(), other.state());
        self.topic.id == other.topic.id
            && (own.leader, own.leader_epoch, &own.replicas) == (others.leader, others.leader_epoch, &others.replicas)
            && facts(&self.rules) == facts(&other.rules)
    }
}

/// What this broker has under one partition's name, and the target that this was last made to agree with.
#[derive(Debug, Clone)]
pub(super) struct Holding {
    pub(super) replica: Replica,
    pub(super) target: Target,
}

/// Work on one replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Its topic is gone.
    DropTopic(Disposal),
    /// It is other brokers' now.
    MoveAway(Disposal),
    /// It is in Kafka's tiered storage, and so stays offline.
    Refuse,
    /// Its log is to be opened, made or replaced, and then takes its role.
    Open { may_start_over: bool, agreed_offset: Option<Offset> },
    /// It is to lead or follow as its new state says.
    TakeRole,
}

/// What is to be done next, if anything. `wanted` is the partition of that name in `image`.
pub(super) fn next(
    replicas: &ReplicaManager,
    image: &Image,
    holding: Option<&Holding>,
    wanted: Option<&Target>,
) -> Option<Step> {
    let holding = holding.filter(|holding| !matches!(holding.replica, Replica::Elsewhere));
    if let Some(Holding { target, .. }) = holding
        && wanted.is_none_or(|wanted| wanted.topic.id != target.topic.id)
    {
        return Some(Step::DropTopic(Disposal::given(image.is_topic_deleted(target.topic.id))));
    }
    let (node, wanted) = (replicas.settings().node_id, wanted?);
    let state = wanted.state();
    if !state.replicas.contains(&node) {
        return holding.map(|_| Step::MoveAway(Disposal::given(state.removed_in(node).is_some())));
    }
    let has_source = || replicas.sources.has(image, (wanted.topic.id, wanted.index as i32), state);
    let is_refused = replicas.is_under_kafka(image) && wanted.rules.tiering.is_some();
    next_for_own(node, holding, wanted, is_refused, has_source)
}

/// For a partition that is this broker's.
fn next_for_own(
    node: NodeId,
    holding: Option<&Holding>,
    wanted: &Target,
    is_refused: bool,
    has_source: impl Fn() -> bool,
) -> Option<Step> {
    let (replica, state) = (holding.map_or(&Replica::Elsewhere, |holding| &holding.replica), wanted.state());
    let may_start_over = is_released(node, state) && (replica.partition().is_some() || has_source());
    let agreed_offset = agreed_offset(node, state);
    // A fetch in the leader's present epoch could still get this replica into the ISR, emptied or not.
    let is_forgotten = holding.is_some_and(|holding| holding.target.state().leader_epoch < state.leader_epoch);
    match replica {
        Replica::Lost | Replica::Obsolete => None,
        Replica::Damaged if !may_start_over || is_refused => None,
        Replica::Missing(_) if !may_start_over && agreed_offset.is_none() => None,
        Replica::Refused if is_refused => None,
        _ if is_refused => Some(Step::Refuse),
        Replica::Open(partition) if !(partition.is_damaged() && may_start_over && is_forgotten) => {
            holding.is_some_and(|holding| holding.target.differs_from(wanted)).then_some(Step::TakeRole)
        }
        Replica::Open(_)
        | Replica::Damaged
        | Replica::Missing(_)
        | Replica::Elsewhere
        | Replica::Failed
        | Replica::Refused => Some(Step::Open { may_start_over, agreed_offset }),
        Replica::Changing => unreachable!("only a catalog shows a replica so, while its job has the real one"),
    }
}
