//! Keeping a coordinator's shards in step with the catalog, and finding the one that has an id.

use std::sync::Arc;
use std::time::Duration;

use kelpie_coordinator::runtime::{Host, Shard, Shards};
use kelpie_coordinator::{Coordinator, Step};
use kelpie_replicas::{LocalReplica, ReplicaManager};
use kelpie_wire::ErrorCode;
use tokio::time::timeout;

use super::appends::Appends;
use super::log::PartitionLog;
use crate::internal_topics::InternalTopic;

/// How long a client waits for a commit that a follower holds up, before it is told to try again. This is Kafka's figure.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);

/// The shards of one coordinator that this broker runs.
pub struct Coordinators<H: Host> {
    pub(super) shards: Arc<Shards<H>>,
    pub(crate) replicas: Arc<ReplicaManager>,
    pub(super) appends: Arc<Appends>,
    pub(super) topic: InternalTopic,
}

impl<H: Host<Log = PartitionLog>> Coordinators<H> {
    /// Starts and ends shards to match the partitions that this broker now leads. Call it after each new catalog.
    pub fn follow(&self) {
        let catalog = self.replicas.catalog();
        let topic = catalog.topic(self.topic.name());
        let indexes = 0..topic.map_or(0, |topic| topic.metadata.partitions.len() as i32);
        let log = |LocalReplica { partition, state, .. }| PartitionLog {
            replicas: Arc::clone(&self.replicas),
            appends: Arc::clone(&self.appends),
            partition: Arc::clone(partition),
            epoch: state.leader_epoch,
        };
        self.shards.follow(indexes.filter_map(|index| catalog.led(topic, index, None).ok()).map(log));
    }

    /// Ends every shard.
    pub fn stop(&self) {
        self.shards.stop();
    }

    /// Every shard, in no order.
    pub fn all(&self) -> Vec<Arc<Shard<H>>> {
        self.shards.all()
    }

    /// The shard that has a group or a transactional id.
    pub(crate) fn of(&self, id: &str) -> Result<Arc<Shard<H>>, ErrorCode> {
        let index = self.topic.index_of(&self.replicas.catalog(), id);
        index.and_then(|index| self.shards.at(index)).ok_or(ErrorCode::NOT_COORDINATOR)
    }

    /// Calls every shard, and joins the lists that they give. It fails if this broker leads a partition whose shard has yet
    /// to start, since the list would then be short.
    pub(crate) async fn gather<T>(
        &self,
        call: impl FnMut(&mut H::Coordinator, &mut Step<'_, <H::Coordinator as Coordinator>::Effect>) -> Vec<T>,
    ) -> Result<Vec<T>, ErrorCode> {
        let catalog = self.replicas.catalog();
        if let Ok(topic) = catalog.topic(self.topic.name()) {
            let mut led =
                topic.metadata.partitions.iter().enumerate().filter(|(_, it)| it.leader == Some(catalog.node));
            if led.any(|(index, _)| !topic.is_offline(index) && self.shards.at(index as i32).is_none()) {
                return Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
            }
        }
        self.shards.gather(call).await
    }

    /// Calls the shard that has an id.
    pub(crate) async fn call<T>(
        &self,
        id: &str,
        call: impl FnOnce(&mut H::Coordinator, &mut Step<'_, <H::Coordinator as Coordinator>::Effect>) -> T,
    ) -> Result<T, ErrorCode> {
        timeout(COMMIT_TIMEOUT, self.of(id)?.call(call)).await.unwrap_or(Err(ErrorCode::COORDINATOR_NOT_AVAILABLE))
    }

    /// The same, for a call that would hold up a network thread.
    pub(crate) async fn call_apart<T: Send + 'static>(
        &self,
        id: &str,
        call: impl FnOnce(&mut H::Coordinator, &mut Step<'_, <H::Coordinator as Coordinator>::Effect>) -> T + Send + 'static,
    ) -> Result<T, ErrorCode> {
        timeout(COMMIT_TIMEOUT, self.of(id)?.call_apart(call))
            .await
            .unwrap_or(Err(ErrorCode::COORDINATOR_NOT_AVAILABLE))
    }
}
