//! The records that only Apache Kafka's controllers write.

#![expect(missing_docs, reason = "Kafka's specs document the fields")]

use kelpie_wire::{Message, NodeId, Str, Uuid};

use super::{BrokerEndpoint, BrokerFeature};

/// An older form of [`super::BrokerRegistrationChangeRecord`].
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct FenceBrokerRecord {
    pub id: NodeId,
    pub epoch: i64,
}

/// Likewise.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct UnfenceBrokerRecord {
    pub id: NodeId,
    pub epoch: i64,
}

/// Begins a run of records, longer than a batch, that take effect together (KIP-868).
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct BeginTransactionRecord {}

/// Puts that run into effect.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct EndTransactionRecord {}

/// Undoes it.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AbortTransactionRecord {}

/// Notes a controller.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct RegisterControllerRecord {
    pub controller_id: NodeId,
    pub incarnation_id: Uuid,
    pub zk_migration_ready: bool,
    pub end_points: Vec<BrokerEndpoint>,
    pub features: Vec<BrokerFeature>,
}

/// Forgets one.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct UnregisterControllerRecord {
    pub controller_id: NodeId,
}

/// Empties the eligible leader replicas of a topic or, with an empty name, of all.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct ClearElrRecord {
    pub topic_name: Str,
}
