//! A topic, joined with this broker's replicas of it.

use std::sync::Arc;

use kelpie_log::Remains;
use kelpie_metadata::Topic;
use kelpie_wire::NodeId;

use crate::{Partition, TopicRules};

/// A topic, and what this broker has of it.
#[derive(Debug, Clone)]
pub struct HostedTopic {
    /// What the cluster knows of it.
    pub metadata: Arc<Topic>,
    /// Its settings.
    pub rules: Arc<TopicRules>,
    /// By partition index.
    pub(crate) replicas: Vec<Replica>,
}

/// What this broker has of one partition.
#[derive(Debug, Clone)]
pub(crate) enum Replica {
    /// The partition is on other brokers.
    Elsewhere,
    /// It can be used.
    Open(Arc<Partition>),
    /// It is being opened or is taking a new role, and that has turned out slow. Clients are told to try again.
    Changing,
    /// Its log could not be opened or made, for a reason that may pass, such as a full disk.
    Failed,
    /// Its log needs an operator, or a leader to copy it from.
    Damaged,
    /// Its folder or some of its segments have gone. It needs those, an operator, or a leader to copy it from.
    Missing(Arc<Missing>),
    /// Its log is in an old message format. The other replicas' are too, so there is nowhere to copy it from.
    Obsolete,
    /// Its log is in a directory that had failed before the start.
    Lost,
    /// A part of it is in Kafka's tiered storage.
    Refused,
}

/// What a replica has lost, and what it has left.
#[derive(Debug)]
pub(crate) struct Missing {
    pub(crate) description: String,
    pub(crate) remains: Option<Remains>,
}

impl HostedTopic {
    /// Who holds and leads a partition.
    #[inline]
    pub fn state(&self, index: i32) -> Option<&kelpie_metadata::Partition> {
        self.metadata.partition(index)
    }

    /// The partition, if it is open here, whoever leads it.
    #[inline]
    pub fn partition(&self, index: i32) -> Option<&Arc<Partition>> {
        self.replicas.get(usize::try_from(index).ok()?)?.partition()
    }

    /// Those that are open here.
    pub fn partitions(&self) -> impl Iterator<Item = &Arc<Partition>> {
        self.replicas.iter().filter_map(Replica::partition)
    }

    /// The leader to tell clients of. As in Kafka there is none if it is this broker, and its directory has failed.
    /// Nor is there one yet if this broker is still getting ready to lead.
    pub fn usable_leader(&self, index: usize, node: NodeId) -> Option<NodeId> {
        self.metadata.partitions[index]
            .leader
            .filter(|&id| id != node || !matches!(self.replicas[index], Replica::Lost | Replica::Changing))
    }

    /// Whether this broker has a replica of the partition that it cannot use.
    pub fn is_offline(&self, index: usize) -> bool {
        match &self.replicas[index] {
            Replica::Elsewhere | Replica::Changing => false,
            Replica::Open(partition) => partition.log().directory().is_offline(),
            Replica::Failed
            | Replica::Damaged
            | Replica::Missing(_)
            | Replica::Obsolete
            | Replica::Lost
            | Replica::Refused => true,
        }
    }
}

impl Replica {
    pub(crate) fn partition(&self) -> Option<&Arc<Partition>> {
        if let Self::Open(partition) = self { Some(partition) } else { None }
    }
}
