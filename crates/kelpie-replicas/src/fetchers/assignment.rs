//! What is to be copied from one leader.

use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use kelpie_client::Address;
use kelpie_wire::{LeaderEpoch, Uuid};

use super::session::Key;
use crate::partition::Following;
use crate::{HostedTopic, Partition};

/// A clone shares all of it, and comparing two costs only what differs.
#[derive(Debug, Clone, Default)]
pub(super) struct Assignment {
    pub(super) address: Option<Address>,
    pub(super) partitions: OrdMap<Key, Followed>,
}

impl Assignment {
    /// Whether a fetch for `before` would leave out anything of this.
    pub(super) fn adds_to(&self, before: &Self) -> bool {
        let is_added = |difference| !matches!(difference, DiffItem::Remove(..));
        self.address != before.address || before.partitions.diff(&self.partitions).any(is_added)
    }

    /// The partitions that are new, gone, or to be fetched in another way.
    pub(super) fn changes_since<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = Key> {
        before.partitions.diff(&self.partitions).map(|difference| match difference {
            DiffItem::Add(&key, _) | DiffItem::Remove(&key, _) | DiffItem::Update { new: (&key, _), .. } => key,
        })
    }

    pub(super) fn remove_topic(&mut self, id: Uuid) {
        let keys: Vec<Key> = self.partitions.range((id, 0)..=(id, i32::MAX)).map(|(&key, _)| key).collect();
        for key in keys {
            self.partitions.remove(&key);
        }
    }
}

/// One partition. Two are equal if a fetch for the one does for the other.
#[derive(Debug, Clone)]
pub(super) struct Followed {
    pub(super) topic: Arc<HostedTopic>,
    pub(super) partition: Arc<Partition>,
    pub(super) epoch: LeaderEpoch,
    /// The bytes a second, if it is catching up under a throttle.
    pub(super) rate: Option<u64>,
}

impl Followed {
    pub(super) fn following(&self) -> Following<'_> {
        let state = &self.topic.metadata.partitions[self.partition.log().name().index as usize];
        Following { partition: &self.partition, rules: &self.topic.rules, state }
    }
}

impl PartialEq for Followed {
    fn eq(&self, other: &Self) -> bool {
        (self.partition.serial, self.epoch, self.rate) == (other.partition.serial, other.epoch, other.rate)
    }
}
