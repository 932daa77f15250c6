//! Hosting the group and transaction coordinators.
//!
//! Whoever leads a partition of a coordinator's topic runs a [`Shard`] for it: loaded from the log when the leadership
//! begins, and dropped when it ends. So a restart, a failed write and a failover all take the same path.

mod enlisting;
mod groups;
mod journal;
mod markers;
mod shard;
#[cfg(test)]
mod tests;
mod transactions;
mod turns;

use std::sync::Arc;
use std::time::Duration;

use kelpie_coordinator::{Coordinator, Step, Ticket, partition_of};
use kelpie_host::collections::HashMap;
use kelpie_settings::{InternalTopicSettings, Settings};
use kelpie_wire::messages::create_topics::{NewConfig, NewTopic};
use kelpie_wire::{ErrorCode, LeaderEpoch, Str};
use parking_lot::RwLock;
pub(crate) use shard::Shard;
use tokio::task::AbortHandle;
use tokio::time::timeout;
pub(crate) use turns::Turns;

use crate::broker::Broker;
use crate::replicas::{Catalog, Led, Partition};

/// How long a client waits for a commit that a follower holds up, before it is told to try again. This is Kafka's figure.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a shard that has failed stays away, so that a broken disk is not read over and over.
const RELOAD_BACKOFF: Duration = Duration::from_secs(1);

/// A coordinator, and what the broker does for it in particular.
pub(crate) trait Hosted: Coordinator<Effect: Send> + Send + Sized + 'static {
    const TOPIC: &'static str;

    fn empty(settings: &Settings) -> Self;
    fn topic_settings(settings: &Settings) -> &InternalTopicSettings;
    fn shards(broker: &Broker) -> &Shards<Self>;
    /// Carries out an effect, whose writes are committed.
    fn perform(shard: &Arc<Shard<Self>>, effect: Self::Effect);
}

/// The shards of one coordinator that this broker runs, by partition index.
pub(crate) struct Shards<C: Hosted>(RwLock<HashMap<i32, Tenure<C>>>);

/// One spell of leading one partition.
struct Tenure<C: Hosted> {
    serial: u64,
    epoch: LeaderEpoch,
    shard: Arc<Shard<C>>,
    task: AbortHandle,
}

impl<C: Hosted> Drop for Tenure<C> {
    fn drop(&mut self) {
        self.task.abort();
        self.shard.unload();
    }
}

impl<C: Hosted> Default for Shards<C> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<C: Hosted> Shards<C> {
    /// The shard that has a group or a transactional id.
    pub(crate) fn of(&self, broker: &Broker, id: &str) -> Result<Arc<Shard<C>>, ErrorCode> {
        let index = Self::index_of(&broker.replicas.catalog(), id);
        index.and_then(|index| self.at(index)).ok_or(ErrorCode::NOT_COORDINATOR)
    }

    /// The partition that has a group or a transactional id, once the topic exists.
    pub(crate) fn index_of(catalog: &Catalog, id: &str) -> Option<i32> {
        Some(partition_of(id, catalog.topic(C::TOPIC).ok()?.metadata.partitions.len()) as i32)
    }

    pub(crate) fn at(&self, index: i32) -> Option<Arc<Shard<C>>> {
        self.0.read().get(&index).map(|tenure| Arc::clone(&tenure.shard))
    }

    pub(crate) fn all(&self) -> Vec<Arc<Shard<C>>> {
        self.0.read().values().map(|tenure| Arc::clone(&tenure.shard)).collect()
    }

    /// Calls the shard that has a group or a transactional id.
    pub(crate) async fn call<T>(
        &self,
        broker: &Broker,
        id: &str,
        call: impl FnOnce(&mut C, &mut Step<'_, C::Effect>) -> T,
    ) -> Result<T, ErrorCode> {
        timeout(COMMIT_TIMEOUT, self.of(broker, id)?.call(call))
            .await
            .unwrap_or(Err(ErrorCode::COORDINATOR_NOT_AVAILABLE))
    }

    /// Makes a call that is answered by an effect, now or later.
    pub(crate) async fn call_and_park(
        &self,
        broker: &Broker,
        id: &str,
        call: impl FnOnce(&mut C, Ticket, &mut Step<'_, C::Effect>),
    ) -> Result<C::Effect, ErrorCode> {
        self.of(broker, id)?.call_and_park(call).await
    }

    /// Calls every shard, and joins the lists that they give.
    pub(crate) async fn gather<T>(
        &self,
        mut call: impl FnMut(&mut C, &mut Step<'_, C::Effect>) -> Vec<T>,
    ) -> Result<Vec<T>, ErrorCode> {
        let mut gathered = Vec::new();
        for shard in self.all() {
            // Whoever asks has found no coordinator that it could find again, so it is told to wait.
            gathered.extend(shard.call(&mut call).await.map_err(|_| ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)?);
        }
        Ok(gathered)
    }

    /// Makes the coordinator's topic, unless it exists. If that fails, the catalog goes on lacking it.
    pub(crate) async fn create_topic(broker: &Broker) {
        if broker.replicas.catalog().topic(C::TOPIC).is_ok() {
            return;
        }
        if let Some(result) = broker.create_own_topic(Self::new_topic(broker)).await
            && !matches!(result.error_code, ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS)
        {
            let cause = result.error_message.as_deref().unwrap_or_default();
            tracing::warn!(topic = C::TOPIC, code = %result.error_code, cause, "cannot create a coordinator's topic");
        }
    }

    /// The coordinator's topic as it is to be made.
    pub(crate) fn new_topic(broker: &Broker) -> NewTopic {
        let (settings, image) = (C::topic_settings(&broker.settings), &broker.replicas.catalog().image);
        let config =
            |(name, value): &(&str, String)| NewConfig { name: (*name).into(), value: Some(value.as_str().into()) };
        NewTopic {
            name: C::TOPIC.into(),
            num_partitions: settings.partitions,
            replication_factor: settings.replication_factor(image),
            assignments: Vec::new(),
            configs: settings.configs(image).iter().map(config).collect(),
        }
    }

    /// Starts and ends shards to match the partitions that this broker now leads, and tells the others of the change.
    pub(crate) fn follow(&self, broker: &Arc<Broker>) {
        let catalog = broker.replicas.catalog();
        let topic = catalog.topic(C::TOPIC);
        let led = |index| catalog.led(topic, index, None).ok();
        let mut tenures = self.0.write();
        let is_current = |index, tenure: &Tenure<C>| {
            led(index)
                .is_some_and(|led| (led.partition.serial, led.state.leader_epoch) == (tenure.serial, tenure.epoch))
        };
        tenures.retain(|&index, tenure| is_current(index, tenure));
        tenures.values().for_each(|tenure| tenure.shard.nudge());
        for index in 0..topic.map_or(0, |topic| topic.metadata.partitions.len() as i32) {
            if let Some(Led { partition, state, .. }) = led(index) {
                tenures.entry(index).or_insert_with(|| Tenure::begin(broker, partition, state.leader_epoch));
            }
        }
    }

    /// Puts a new shard in the place of one that has stopped, unless its tenure has ended meanwhile.
    fn replace(&self, stopped: &Arc<Shard<C>>) -> Option<Arc<Shard<C>>> {
        let mut tenures = self.0.write();
        let tenure = tenures.get_mut(&stopped.index()).filter(|tenure| Arc::ptr_eq(&tenure.shard, stopped))?;
        tenure.shard = stopped.successor();
        Some(Arc::clone(&tenure.shard))
    }

    pub(crate) fn stop(&self) {
        self.0.write().clear();
    }
}

impl<C: Hosted> Tenure<C> {
    fn begin(broker: &Arc<Broker>, partition: &Arc<Partition>, epoch: LeaderEpoch) -> Self {
        let shard = Shard::new(broker, partition, epoch);
        Self {
            serial: partition.serial,
            epoch,
            task: tokio::spawn(keep_running(Arc::clone(&shard))).abort_handle(),
            shard,
        }
    }
}

/// Runs a shard, and puts a new one in its place whenever it fails.
async fn keep_running<C: Hosted>(mut shard: Arc<Shard<C>>) {
    loop {
        shard.run().await;
        tokio::time::sleep(RELOAD_BACKOFF).await;
        let Some(successor) = C::shards(&shard.broker).replace(&shard) else { return };
        shard = successor;
    }
}

/// Another broker's code for each of the partitions, in their order. One that it left out counts as lost on the way.
fn codes_in_order<'a>(
    partitions: &[(Str, i32)],
    answers: impl Iterator<Item = ((&'a Str, i32), ErrorCode)>,
) -> Vec<ErrorCode> {
    let codes: HashMap<_, _> = answers.collect();
    let code = |(topic, index): &(Str, i32)| codes.get(&(topic, *index)).copied();
    partitions.iter().map(|partition| code(partition).unwrap_or(ErrorCode::NETWORK_EXCEPTION)).collect()
}
