//! What the requests that describe settings and disks are answered from.

use std::sync::Arc;

use kelpie_host::threads::ThreadPool;
use kelpie_replicas::{Directories, ReplicaManager, Tiering};

/// Describes a broker. A description may be long or wait for a disk, so it is made in a thread pool.
pub struct Inspector {
    pub(super) replicas: Arc<ReplicaManager>,
    pub(super) directories: Arc<Directories>,
    pub(super) tiering: Option<Arc<Tiering>>,
    pub(super) pool: ThreadPool,
}

impl Inspector {
    /// `directories` has those too that hold no partitions, or have failed.
    pub fn new(
        replicas: &Arc<ReplicaManager>,
        directories: Arc<Directories>,
        tiering: Option<Arc<Tiering>>,
        pool: &ThreadPool,
    ) -> Arc<Self> {
        Arc::new(Self { replicas: Arc::clone(replicas), directories, tiering, pool: pool.clone() })
    }
}
