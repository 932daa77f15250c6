//! A partition that this broker leads, as a coordinator's log.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kelpie_coordinator::runtime::{self, CoordinatorLog, Moment, NotCommitted, PendingWrite, ReplayError};
use kelpie_coordinator::{Coordinator, Now};
use kelpie_host::clock;
use kelpie_log::{Log, StorageError};
use kelpie_replicas::{Catalog, Partition, ReplicaManager, WriteError};
use kelpie_wire::LeaderEpoch;
use kelpie_wire::batch::HEADER_BYTES;

use super::appends::Appends;

/// One partition, in one leader epoch.
#[derive(Clone)]
pub struct PartitionLog {
    pub(super) replicas: Arc<ReplicaManager>,
    pub(super) appends: Arc<Appends>,
    pub(super) partition: Arc<Partition>,
    pub(super) epoch: LeaderEpoch,
}

/// Why a coordinator cannot be loaded.
#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Replay(#[from] ReplayError),
}

impl PartialEq for PartitionLog {
    fn eq(&self, other: &Self) -> bool {
        (self.partition.serial, self.epoch) == (other.partition.serial, other.epoch)
    }
}

impl CoordinatorLog for PartitionLog {
    fn index(&self) -> i32 {
        self.partition.log().name().index
    }

    fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    fn moment(&self) -> Moment {
        let (catalog, now) = (self.replicas.catalog(), self.replicas.clock().now());
        Moment {
            now: Now { instant: clock::now(), wall: now.for_stamps(), doubt: now.doubt() },
            image: Arc::clone(&catalog.image),
            max_write_bytes: max_write_bytes(&catalog, &self.partition.log().name().topic),
        }
    }

    async fn load<C: Coordinator + Send + 'static>(&self, coordinator: C) -> Option<C> {
        let partition = Arc::clone(&self.partition);
        match self.replicas.pools().upkeep.run(move || replay(partition.log(), coordinator)).await {
            // The last leader's writes may not have reached every replica, and nothing may be told from them until then.
            Ok(coordinator) => self.partition.all_committed(self.epoch).await.ok().map(|()| coordinator),
            Err(error) => {
                tracing::error!(partition = %self.partition.log().name(), %error, "cannot load a coordinator");
                if let LoadError::Storage(error) = &error {
                    self.partition.suspect(error);
                }
                None
            }
        }
    }

    async fn commit(&self, writes: Vec<PendingWrite>) -> Result<(), NotCommitted> {
        self.append_and_wait(writes).await.map_err(|error| {
            tracing::warn!(partition = %self.partition.log().name(), %error, "a coordinator's write failed; it will load again");
            NotCommitted
        })
    }
}

impl PartitionLog {
    async fn append_and_wait(&self, writes: Vec<PendingWrite>) -> Result<(), WriteError> {
        let (catalog, now) = (self.replicas.catalog(), self.replicas.clock().now().for_stamps());
        let (name, epoch) = (self.partition.log().name().clone(), self.epoch);
        // Here, because the entries' many small buffers are far cheaper to free on the thread that made them.
        let batches = runtime::pack(writes, max_write_bytes(&catalog, &name.topic), now);
        let append_all = move || {
            let led = catalog.led(catalog.topic(&name.topic), name.index, Some(epoch))?;
            let mut last = None;
            for (batch, admission) in batches {
                last = Some(led.append_own(batch, admission.as_ref().and_then(|it| it.verified_at), now)?.1);
            }
            Ok::<_, WriteError>(last)
        };
        match self.appends.run(&self.replicas, self.partition.log().directory().id(), append_all).await? {
            Some(pending) => {
                pending.committed(self.replicas.pools().sync.clone(), commit_deadline(&self.replicas)).await
            }
            None => Ok(()),
        }
    }
}

/// By then a follower that holds a write up has left the ISR.
pub(super) fn commit_deadline(replicas: &ReplicaManager) -> Instant {
    clock::now() + 2 * replicas.settings().cluster.max_lag.min(Duration::from_secs(3600))
}

/// Gives an empty coordinator all that its log holds. Blocks.
fn replay<C: Coordinator>(log: &Log, mut coordinator: C) -> Result<C, LoadError> {
    // What the last host appended may not be on disk yet, and nothing may be told from it until it is.
    log.sync_through(log.peek().end().offset())?;
    let view = log.view();
    for batch in view.batches(view.start()) {
        runtime::replay(&mut coordinator, &batch?)?;
    }
    Ok(coordinator)
}

fn max_write_bytes(catalog: &Catalog, topic: &str) -> usize {
    catalog.topic(topic).map_or(0, |topic| topic.rules.max_batch_bytes().saturating_sub(HEADER_BYTES))
}
