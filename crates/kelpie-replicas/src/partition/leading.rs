//! A partition's [`Leadership`] joined with its log: moving the high watermark, and waiting for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kelpie_fetch::source::{FollowerFetch, ReadableLog};
use kelpie_fetch::{Stop, Unavailable};
use kelpie_host::clock as monotonic;
use kelpie_log::{Io, ReadError, StorageError};
use kelpie_metadata::Image;
use kelpie_wire::{LeaderEpoch, NodeId, Offset};
use tokio::time::timeout_at;

use super::Partition;
use super::leadership::{Extent, Leadership, Proposal};
use crate::WriteError;

impl Partition {
    /// Leads or follows, as the partition's state says. Blocks.
    pub(crate) fn take_role(
        &self,
        node: NodeId,
        state: &kelpie_metadata::Partition,
        min_isr: usize,
        max_lag: Duration,
    ) -> Result<(), StorageError> {
        if state.leader != Some(node) {
            // First, so that nobody takes a high watermark that is copied from the next leader for their own.
            self.stop_leading();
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
            Some(leadership) => leadership.update(state, min_isr, log, monotonic::now()),
            none => *none = Some(Box::new(Leadership::begin(node, state, min_isr, max_lag, log, monotonic::now()))),
        }
        Ok(())
    }

    /// Those who wait for a commit are told at once, since the rest of a deletion or a change of role may take long.
    pub(super) fn stop_leading(&self) {
        *self.leadership.lock() = None;
        self.progress.notify_waiters();
    }

    /// Moves the high watermark if that is due, and gives the change of the ISR that is. Blocks.
    pub(crate) fn review(&self, image: &Image) -> Option<Proposal> {
        let (end, now) = (self.log().peek().end().offset(), monotonic::now());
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
    pub async fn all_committed(&self, epoch: LeaderEpoch) -> Result<(), WriteError> {
        let end = self.log().peek().end().offset();
        self.until(epoch, |_| self.log().peek().high_watermark().offset() >= end).await
    }

    /// Returns once no live replica has a record before `start`.
    pub(crate) async fn deleted_everywhere(
        &self,
        start: Offset,
        epoch: LeaderEpoch,
        deadline: Instant,
        image: impl Fn() -> Arc<Image>,
    ) -> Result<(), WriteError> {
        self.while_leading(epoch, deadline, |leadership| leadership.low_watermark(&image(), start) >= Some(start)).await
    }

    pub(crate) fn raise_high_watermark(&self, offset: Offset, epoch: LeaderEpoch, io: Io) -> Result<(), ReadError> {
        if offset > self.log().peek().high_watermark().offset() && self.log().raise_high_watermark(offset, epoch, io)? {
            self.announce();
            self.note_change();
        }
        Ok(())
    }

    pub(super) async fn while_leading(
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

    /// Takes a follower's word for how much of the log it has. Its position must be known to agree with the log.
    pub(super) fn note_follower(&self, fetch: FollowerFetch<'_>, log_end: Offset, io: Io) -> Result<(), Stop> {
        let (FollowerFetch { follower, position, leader_epoch, image }, now) = (fetch, monotonic::now());
        let (committed, is_change_due) = {
            let mut leadership = self.leadership.lock();
            // Asked after the view was taken, so the view is from no later leader's log.
            let leadership =
                leadership.as_mut().filter(|it| it.epoch() == leader_epoch).ok_or(Unavailable::StaleEpoch)?;
            leadership.note_fetch(follower, position, log_end, now);
            let committed = leadership.commit(image, log_end, now);
            let is_change_due = leadership.has_newcomer(image, log_end, now)
                || leadership.has_full_follower()
                || self.log().directory().is_full() && leadership.can_hand_over(log_end);
            (committed, is_change_due)
        };
        if is_change_due {
            self.ask_for_review();
        }
        self.check(self.raise_high_watermark(committed, leader_epoch, io))?;
        // A deletion may be waiting for this follower's log start.
        self.progress.notify_waiters();
        Ok(())
    }

    /// Runs an append in a log that has followers. If none of them is in sync, it is committed at once. Blocks.
    pub(crate) fn with_followers<T>(&self, image: &Image, append: impl FnOnce() -> T) -> T {
        let now = monotonic::now();
        let end = || self.log().peek().end().offset();
        self.leadership.lock().iter_mut().for_each(|leadership| leadership.note_append(end(), now));
        let appended = append();
        let committed = self.leadership.lock().as_mut().map(|it| (it.commit(image, end(), now), it.epoch()));
        if let Some((offset, epoch)) = committed {
            // A failure has been logged, and the next review tries again.
            let _ = self.check(self.raise_high_watermark(offset, epoch, Io::Blocking));
        }
        appended
    }
}
