//! Why a node did not start, or cannot go on.

use std::io;
use std::path::PathBuf;

use kelpie_log::{DirectoryError, StorageError};
use tokio::task::JoinError;

/// Why a node did not start, or did not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum NodeError {
    #[error("cannot start threads: {0}")]
    Threads(io::Error),
    #[error(
        "this node is new and its settings name other controllers, so cluster.id must say which cluster it is of; give \
         every node the same (if the one controller named is this node, put that address in advertised.listeners)"
    )]
    NoClusterId,
    #[error(
        "{empty:?} should have this node's metadata and is empty, but {other:?} has partitions; mount its disk, or \
         set metadata.log.dir to where the metadata is; to begin a new cluster, move the other directories away"
    )]
    MetadataMissing { empty: PathBuf, other: PathBuf },
    #[error(transparent)]
    Listen(#[from] kelpie_network::ListenError),
    #[error(transparent)]
    Membership(#[from] kelpie_replicas::cluster::MembershipError),
    #[error(transparent)]
    Security(#[from] kelpie_security::SetupError),
    #[error("a background task has failed: {0}")]
    Background(JoinError),
    #[error(transparent)]
    Store(#[from] kelpie_tier::LocationError),
    #[error(transparent)]
    Directory(#[from] DirectoryError),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Controller(#[from] kelpie_controller::ControllerError),
}
