//! Why a broker cannot be part of its cluster.

use std::path::PathBuf;

use kelpie_log::StorageError;
use kelpie_wire::{ErrorCode, NodeId};

/// Why a broker cannot join its cluster, or stay in it.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum MembershipError {
    #[error("the controller at {address} is of another cluster than this node, whose cluster.id is {own:?}")]
    OtherCluster { address: String, own: String },
    #[error("another broker that is alive has node.id {0}")]
    DuplicateId(NodeId),
    #[error(
        "{path:?} is a copy of the data directory of a node that is still running, at {original}; to add a node, give \
         it a node.id of its own and empty log.dirs, and to move one, stop it and copy its data then"
    )]
    Copy { path: PathBuf, original: String },
    #[error("the controller no longer knows this broker: node {0} was unregistered, or another has taken its id")]
    Expelled(NodeId),
    #[error("the controller refused this broker with {0}")]
    Refused(ErrorCode),
    #[error(
        "remote.log.storage.url is set, and the controllers are Apache Kafka's, whose brokers cannot read what Kelpie \
         would upload; unset it"
    )]
    TieringUnderKafka,
    #[error(transparent)]
    Features(#[from] kelpie_metadata::Lacks),
    #[error(transparent)]
    Kafka(#[from] kelpie_controller::kafka::Obstacle),
    #[error("{0}")]
    Metadata(String),
    #[error(transparent)]
    Storage(#[from] StorageError),
}
