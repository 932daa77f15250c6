//! All the shards of one coordinator that a broker runs.

use std::sync::{Arc, Weak};
use std::time::Duration;

use kelpie_host::collections::HashMap;
use kelpie_wire::ErrorCode;
use parking_lot::RwLock;
use tokio::task::{AbortHandle, yield_now};

use super::shard::Perform;
use super::{CoordinatorLog, Host, Shard};
use crate::{Coordinator, Step};

/// How long a shard that has failed stays away, so that a broken disk is not read over and over.
const RELOAD_BACKOFF: Duration = Duration::from_secs(1);

/// A shard for each partition that the broker leads.
pub struct Shards<H: Host> {
    host: Arc<H>,
    perform: Perform<H>,
    /// By partition index.
    by_index: RwLock<HashMap<i32, Running<H>>>,
}

/// One spell of leading one partition.
struct Running<H: Host> {
    shard: Arc<Shard<H>>,
    task: AbortHandle,
}

impl<H: Host> Drop for Running<H> {
    fn drop(&mut self) {
        self.task.abort();
        self.shard.unload();
    }
}

impl<H: Host> Shards<H> {
    /// `perform` carries out each effect of a shard, once the writes before it are committed.
    pub fn new(host: H, perform: Perform<H>) -> Arc<Self> {
        Arc::new(Self { host: Arc::new(host), perform, by_index: RwLock::default() })
    }

    /// What they run on.
    pub fn host(&self) -> &H {
        &self.host
    }

    /// The shard of one partition.
    pub fn at(&self, index: i32) -> Option<Arc<Shard<H>>> {
        self.by_index.read().get(&index).map(|running| Arc::clone(&running.shard))
    }

    /// Every shard, in no order.
    pub fn all(&self) -> Vec<Arc<Shard<H>>> {
        self.by_index.read().values().map(|running| Arc::clone(&running.shard)).collect()
    }

    /// Calls every shard, and joins the lists that they give.
    pub async fn gather<T>(
        &self,
        mut call: impl FnMut(&mut H::Coordinator, &mut Step<'_, <H::Coordinator as Coordinator>::Effect>) -> Vec<T>,
    ) -> Result<Vec<T>, ErrorCode> {
        let mut lists = Vec::new();
        for shard in self.all() {
            // Whoever asks has found no coordinator that it could find again, so it is told to wait.
            lists.push(shard.call(&mut call).await.map_err(|_| ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)?);
            // All of them together would hold up the thread's other clients.
            yield_now().await;
        }
        let mut gathered = Vec::with_capacity(lists.iter().map(Vec::len).sum());
        lists.into_iter().for_each(|list| gathered.extend(list));
        Ok(gathered)
    }

    /// Starts and ends shards to match the partitions that the broker now leads, and tells the rest of new metadata.
    pub fn follow(self: &Arc<Self>, led: impl IntoIterator<Item = H::Log>) {
        let led: HashMap<_, _> = led.into_iter().map(|log| (log.index(), log)).collect();
        let mut by_index = self.by_index.write();
        by_index.retain(|index, running| led.get(index) == Some(running.shard.log()));
        by_index.values().for_each(|running| running.shard.nudge());
        for (index, log) in led {
            by_index.entry(index).or_insert_with(|| {
                let shard = Shard::new(&self.host, log, self.perform);
                let task = tokio::spawn(keep_running(Arc::downgrade(self), Arc::clone(&shard))).abort_handle();
                Running { shard, task }
            });
        }
    }

    /// Ends every shard.
    pub fn stop(&self) {
        self.by_index.write().clear();
    }

    /// Puts a new shard in the place of one that has stopped, unless its leadership has ended meanwhile.
    pub(super) fn replace(&self, stopped: &Arc<Shard<H>>) -> Option<Arc<Shard<H>>> {
        let mut by_index = self.by_index.write();
        let running =
            by_index.get_mut(&stopped.log().index()).filter(|running| Arc::ptr_eq(&running.shard, stopped))?;
        running.shard = stopped.successor();
        Some(Arc::clone(&running.shard))
    }
}

/// Runs a shard, and puts a new one in its place whenever it fails.
async fn keep_running<H: Host>(shards: Weak<Shards<H>>, mut shard: Arc<Shard<H>>) {
    loop {
        shard.run().await;
        tokio::time::sleep(RELOAD_BACKOFF).await;
        let Some(successor) = shards.upgrade().and_then(|shards| shards.replace(&shard)) else { return };
        shard = successor;
    }
}
