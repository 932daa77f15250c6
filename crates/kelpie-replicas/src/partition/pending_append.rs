//! An append that has yet to be committed.

use std::sync::Arc;
use std::time::Instant;

use kelpie_host::threads::ThreadPool;
use kelpie_wire::{LeaderEpoch, Offset};

use super::{Partition, SyncTicket};
use crate::WriteError;

/// What was appended, and must be committed before it is acknowledged.
#[derive(Debug)]
pub struct PendingAppend {
    pub(crate) partition: Arc<Partition>,
    pub(crate) epoch: LeaderEpoch,
    /// Whether it needs a sync that has yet to be asked for. See [`kelpie_log::Appended::unsynced`].
    pub(crate) needs_sync: bool,
    pub(crate) sync: Option<SyncTicket>,
    /// The high watermark to wait for, if there are other replicas to wait for.
    pub(crate) unreplicated: Option<Offset>,
}

impl PendingAppend {
    /// Where it was appended.
    pub fn partition(&self) -> &Arc<Partition> {
        &self.partition
    }

    /// Whether there is anything to wait for.
    pub fn is_pending(&self) -> bool {
        self.needs_sync || self.sync.is_some() || self.unreplicated.is_some()
    }

    /// Asks for the syncs of many batches at once, so that they can share one. The followers copy them meanwhile.
    pub fn start_syncs<'a>(appends: impl IntoIterator<Item = &'a mut Self>, sync_pool: &ThreadPool) {
        let unsynced: Vec<_> = appends.into_iter().filter(|pending| pending.needs_sync).collect();
        let tickets = SyncTicket::for_each(unsynced.iter().map(|pending| Arc::clone(&pending.partition)), sync_pool);
        for (pending, ticket) in unsynced.into_iter().zip(tickets) {
            (pending.needs_sync, pending.sync) = (false, Some(ticket));
        }
    }

    /// Returns once the batch is as safe as it was asked to be. The deadline limits the wait for other replicas.
    pub async fn committed(mut self, sync_pool: ThreadPool, deadline: Instant) -> Result<(), WriteError> {
        Self::start_syncs([&mut self], &sync_pool);
        if let Some(sync) = self.sync {
            sync.wait().await?;
        }
        let Some(offset) = self.unreplicated else { return Ok(()) };
        let is_replicated = |_: &_| self.partition.log().peek().high_watermark().offset() >= offset;
        self.partition.while_leading(self.epoch, deadline, is_replicated).await
    }
}
