//! A partition's [`Leadership`] joined with its log: moving the high watermark, and waiting for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kelpie_log::{Io, ReadError, StorageError};
use kelpie_metadata::Image;
use kelpie_wire::{LeaderEpoch, NodeId, Offset};
use tokio::time::timeout_at;

use super::leadership::{Extent, Leadership, Position, Proposal};
use super::{Catalog, Led, Partition, Stop, SyncTicket, Unavailable, WriteError};
use crate::pools::ThreadPool;

/// What was appended, and must be committed before it is acknowledged.
#[derive(Debug)]
pub(crate) struct Receipt {
    pub(super) partition: Arc<Partition>,
    pub(super) epoch: LeaderEpoch,
    /// Whether it needs a sync that has yet to be asked for. See [`kelpie_log::Appended::unsynced`].
    pub(super) needs_sync: bool,
    pub(super) sync: Option<SyncTicket>,
    /// The high watermark to wait for, if there are other replicas to wait for.
    pub(super) unreplicated: Option<Offset>,
}

impl Receipt {
    pub(crate) fn partition(&self) -> &Arc<Partition> {
        &self.partition
    }

    /// Whether there is anything to wait for.
    pub(crate) fn is_pending(&self) -> bool {
        self.needs_sync || self.sync.is_some() || self.unreplicated.is_some()
    }

    /// Asks for the syncs of many batches at once, so that they can share one. The followers copy them meanwhile.
    pub(crate) fn start_syncs<'a>(receipts: impl IntoIterator<Item = &'a mut Self>, sync_pool: &ThreadPool) {
        let unsynced: Vec<_> = receipts.into_iter().filter(|receipt| receipt.needs_sync).collect();
        let tickets = SyncTicket::for_each(unsynced.iter().map(|receipt| Arc::clone(&receipt.partition)), sync_pool);
        for (receipt, ticket) in unsynced.into_iter().zip(tickets) {
            (receipt.needs_sync, receipt.sync) = (false, Some(ticket));
        }
    }

    /// Returns once the batch is as safe as it was asked to be. The deadline limits the wait for other replicas.
    pub(crate) async fn redeem(mut self, sync_pool: ThreadPool, deadline: Instant) -> Result<(), WriteError> {
        Self::start_syncs([&mut self], &sync_pool);
        if let Some(sync) = self.sync {
            sync.wait().await?;
        }
        let Some(offset) = self.unreplicated else { return Ok(()) };
        self.partition
            .while_leading(self.epoch, deadline, |_| self.partition.log().peek().high_watermark().offset() >= offset)
            .await
    }
}

impl Partition {
    /// Leads or follows, as the partition's state says. Blocks.
    pub(super) fn take_role(
        &self,
        node: NodeId,
        state: &kelpie_metadata::Partition,
        min_isr: usize,
        max_lag: Duration,
    ) -> Result<(), StorageError> {
        if state.leader != Some(node) {
            // First, so that nobody takes a high watermark that is copied from the next leader for their own.
            *self.leadership.lock() = None;
            self.log().set_replicated(state.replicas.len() > 1)?;
            return self.log().follow(state.leader_epoch);
        }
        self.log().set_replicated(state.replicas.len() > 1)?;
        self.log().begin_epoch(state.leader_epoch)?;
        // What it copied last was to be synced before its next fetch, and holds the high watermark back until it is.
        if !self.leads_in(state.leader_epoch) && self.log().needs_sync(None) {
            self.sync()?;
        }
        let view = self.log().view();
        let log = Extent { high_watermark: view.high_watermark().offset(), end: view.end().offset() };
        match &mut *self.leadership.lock() {
            Some(leadership) => leadership.update(state, min_isr, log, kelpie_host::clock::now()),
            none => {
                *none = Some(Box::new(Leadership::begin(node, state, min_isr, max_lag, log, kelpie_host::clock::now())))
            }
        }
        Ok(())
    }

    pub(super) fn leads_in(&self, epoch: LeaderEpoch) -> bool {
        self.leadership.lock().as_ref().is_some_and(|leadership| leadership.epoch() == epoch)
    }

    /// Moves the high watermark if that is due, and gives the change of the ISR that is. Blocks.
    pub(crate) fn review(&self, image: &Image) -> Option<Proposal> {
        let (end, now) = (self.log().peek().end().offset(), kelpie_host::clock::now());
        let (proposal, committed, epoch) = {
            let mut leadership = self.leadership.lock();
            let leadership = leadership.as_mut()?;
            (leadership.propose(image, end, now), leadership.commit(image, end, now), leadership.epoch())
        };
        // A failure has been logged, and the next review tries again.
        let _ = self.check(self.raise_high_watermark(committed, epoch, Io::Blocking));
        self.progress.notify_waiters();
        proposal
    }

    /// What to ask the controller for, if the disk is full and other replicas are ready to lead.
    pub(crate) fn hand_over(&self) -> Option<Proposal> {
        let end = self.log().directory().is_full().then(|| self.log().peek().end().offset())?;
        self.leadership.lock().as_mut()?.hand_over(end)
    }

    /// See [`Leadership::note_unchanged`].
    pub(crate) fn note_unchanged(&self, partition_epoch: i32) {
        self.leadership.lock().iter_mut().for_each(|leadership| leadership.note_unchanged(partition_epoch));
    }

    /// Returns once all that is in the log is committed, which may be never.
    pub(crate) async fn all_committed(&self, epoch: LeaderEpoch) -> Result<(), WriteError> {
        let end = self.log().peek().end().offset();
        self.until(epoch, |_| self.log().peek().high_watermark().offset() >= end).await
    }

    /// Returns once no live replica has a record before `start`.
    pub(crate) async fn deleted_everywhere(
        &self,
        start: Offset,
        epoch: LeaderEpoch,
        deadline: Instant,
        catalog: impl Fn() -> Arc<Catalog>,
    ) -> Result<(), WriteError> {
        self.while_leading(epoch, deadline, |leadership| {
            leadership.low_watermark(&catalog().image, start) >= Some(start)
        })
        .await
    }

    pub(super) fn raise_high_watermark(&self, offset: Offset, epoch: LeaderEpoch, io: Io) -> Result<(), ReadError> {
        if offset > self.log().peek().high_watermark().offset() && self.log().raise_high_watermark(offset, epoch, io)? {
            self.announce();
            self.note_change();
        }
        Ok(())
    }

    async fn while_leading(
        &self,
        epoch: LeaderEpoch,
        deadline: Instant,
        is_done: impl Fn(&Leadership) -> bool,
    ) -> Result<(), WriteError> {
        timeout_at(deadline.into(), self.until(epoch, is_done)).await.unwrap_or(Err(WriteError::TimedOut))
    }

    async fn until(&self, epoch: LeaderEpoch, is_done: impl Fn(&Leadership) -> bool) -> Result<(), WriteError> {
        loop {
            let progress = self.progress.notified();
            match self.leadership.lock().as_deref().filter(|leadership| leadership.has_led_since(epoch)) {
                None => return Err(Unavailable::NotLeader.into()),
                Some(leadership) if is_done(leadership) => return Ok(()),
                Some(_) => {}
            }
            progress.await;
        }
    }
}

impl Led<'_> {
    /// Takes a follower's word for how much of the log it has. Its position must be known to agree with the log.
    pub(super) fn note_fetch(&self, id: NodeId, position: Position, log_end: Offset, io: Io) -> Result<(), Stop> {
        let (now, epoch) = (kelpie_host::clock::now(), self.state.leader_epoch);
        let (committed, is_change_due) = {
            let mut leadership = self.partition.leadership.lock();
            // Asked after the view was taken, so the view is from no later leader's log.
            let leadership = leadership.as_mut().filter(|it| it.epoch() == epoch).ok_or(Unavailable::StaleEpoch)?;
            leadership.note_fetch(id, position, log_end, now);
            let committed = leadership.commit(self.image, log_end, now);
            let is_change_due = leadership.has_newcomer(self.image, log_end, now)
                || leadership.has_full_follower()
                || self.partition.log().directory().is_full() && leadership.can_hand_over(log_end);
            (committed, is_change_due)
        };
        if is_change_due {
            self.partition.ask_for_review();
        }
        self.partition.check(self.partition.raise_high_watermark(committed, epoch, io))?;
        // A deletion may be waiting for this follower's log start.
        self.partition.progress.notify_waiters();
        Ok(())
    }

    /// Runs an append in a log that has followers. If none of them is in sync, it is committed at once. Blocks.
    pub(super) fn with_followers<T>(&self, append: impl FnOnce() -> T) -> T {
        let (partition, now) = (self.partition, kelpie_host::clock::now());
        let end = || partition.log().peek().end().offset();
        partition.leadership.lock().iter_mut().for_each(|leadership| leadership.note_append(end(), now));
        let appended = append();
        let committed = partition.leadership.lock().as_mut().map(|it| (it.commit(self.image, end(), now), it.epoch()));
        if let Some((offset, epoch)) = committed {
            // A failure has been logged, and the next review tries again.
            let _ = partition.check(partition.raise_high_watermark(offset, epoch, Io::Blocking));
        }
        appended
    }

    /// The follower that a consumer in this rack should read from, unless this broker is as near.
    pub(crate) fn nearer_replica(&self, rack: &str, offset: Offset) -> Option<NodeId> {
        self.image.broker(self.state.leader?).filter(|leader| leader.rack.as_deref() != Some(rack))?;
        self.partition.leadership.lock().as_ref()?.nearest(self.image, rack, offset)
    }
}
