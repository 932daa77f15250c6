//! The task of one share partition: it loads the state, times the locks, and stores every change.
//!
//! One write is under way at a time, so the acknowledgements that arrive meanwhile share the next.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use kelpie_fetch::OffsetQuery;
use kelpie_host::clock;
use kelpie_settings::AutoOffsetReset;
use kelpie_share::{Serve, SharePartition};
use kelpie_wire::messages::share_group_state::{
    ReadPartition, ReadResult, ReadShareGroupStateRequest, WritePartition, WriteShareGroupStateRequest,
};
use kelpie_wire::{ErrorCode, Offset, Timestamp};
use tokio::time::{sleep, timeout};

use super::cached::{CachedPartition, OUTDATED, Progress};
use super::dead_letters::DeadLetterQueue;
use super::persister::{Persister, may_pass};
use super::policy::Policy;
use super::reading::{Reads, list_offset, log_range};

const RETRY_BACKOFF: Duration = Duration::from_millis(200);
const DEAD_LETTER_BACKOFF: Duration = Duration::from_secs(1);
/// A dead letter that keeps failing is reported then, and whenever the failures have doubled.
const FIRST_REPORTED_FAILURE: u64 = 4;

/// What the tasks of all share partitions use.
pub(super) struct Leader {
    pub(super) reads: Arc<Reads>,
    pub(super) persister: Persister,
    pub(super) dead_letters: DeadLetterQueue,
}

impl Leader {
    /// Returns once the share partition has been dropped.
    pub(super) async fn lead(&self, cached: &CachedPartition) {
        tokio::select! {
            biased;
            _ = cached.wait_for(|progress| progress.end.is_some()) => {}
            Err(code) = self.load_and_store(cached) => cached.end(code),
            Err(code) = self.drain_dead_letters(cached) => cached.end(code),
        }
    }

    async fn load_and_store(&self, cached: &CachedPartition) -> Result<Infallible, ErrorCode> {
        let state_epoch = self.load(cached).await?;
        loop {
            let (rules, Progress { stored, vouched, .. }) = (self.policy(cached).rules, *cached.progress.borrow());
            // A new member may come after the group's offsets were reset. Even an empty write finds that out.
            let arrivals = cached.arrivals();
            let next = cached.change(&rules, |partition| {
                partition.expire(clock::now(), &rules);
                let write = (arrivals > vouched || partition.changes() > stored).then(|| partition.take_write());
                (write, partition.changes(), partition.next_deadline())
            });
            let (write, changes, deadline) = next?.ok_or(OUTDATED)?;
            if let Some(write) = write {
                self.write(cached, state_epoch, write).await?;
                cached.note_write(changes, arrivals);
            } else if cached.end_if_idle() {
                return Err(OUTDATED);
            } else {
                let wait = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(clock::now()));
                // Either way, it is time to look again.
                let _ = timeout(wait, cached.attention.notified()).await;
            }
        }
    }

    /// Gives the state epoch.
    async fn load(&self, cached: &CachedPartition) -> Result<i32, ErrorCode> {
        let asked = ReadPartition { partition: cached.key.partition, leader_epoch: Some(cached.leader_epoch) };
        let ReadResult { state_epoch, start_offset, state_batches, .. } =
            self.insist::<ReadShareGroupStateRequest>(cached, asked).await?;
        let start = match start_offset {
            Some(start) => start,
            None => {
                // Stored before any delivery, or the next leader would choose a later one and skip records.
                let start = self.first_offset(cached).await;
                let write =
                    WritePartition { start_offset: Some(start), delivery_complete_count: 0, ..Default::default() };
                self.write(cached, state_epoch, write).await?;
                start
            }
        };
        if let Some(Range { end, .. }) = log_range(self.reads.source(), cached.id()).filter(|log| log.end < start) {
            tracing::warn!(
                share_partition = %cached.key, %start, %end,
                "a share group starts past the end of the log, and skips what is written before there; reset its offsets"
            );
        }
        cached.begin(SharePartition::new(start, &state_batches, &self.policy(cached).rules));
        Ok(state_epoch)
    }

    /// Where `share.auto.offset.reset` says to start. It waits out a new leader's doubts and a store's failures.
    async fn first_offset(&self, cached: &CachedPartition) -> Offset {
        loop {
            let policy = self.policy(cached);
            let list = |query| list_offset(&self.reads, cached.id(), query, policy.isolation());
            let found = match policy.settings.auto_offset_reset {
                AutoOffsetReset::Latest => list(OffsetQuery::Latest).await,
                AutoOffsetReset::Earliest => list(OffsetQuery::Earliest).await,
                AutoOffsetReset::ByDuration(age) => {
                    let now = self.reads.source().clock().now().for_stamps();
                    let since = now.0.saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX)).max(0);
                    // The end first, so that a record which comes between the two lookups is not skipped.
                    let end = list(OffsetQuery::Latest).await;
                    list(OffsetQuery::AtOrAfter(Timestamp(since))).await.and_then(|it| it.map_or(end, |_| Ok(it)))
                }
            };
            match found {
                Ok(Some(offset)) => return offset,
                Ok(None) | Err(_) => sleep(RETRY_BACKOFF).await,
            }
        }
    }

    async fn write(&self, cached: &CachedPartition, state_epoch: i32, write: WritePartition) -> Result<(), ErrorCode> {
        let (partition, leader_epoch) = (cached.key.partition, Some(cached.leader_epoch));
        let write = WritePartition { partition, state_epoch, leader_epoch, ..write };
        self.insist::<WriteShareGroupStateRequest>(cached, write).await.map(drop)
    }

    /// Asks until the share coordinator answers. An error is what members are to be told.
    async fn insist<R: Serve>(&self, cached: &CachedPartition, asked: R::Partition) -> Result<R::Result, ErrorCode> {
        loop {
            let code = match self.persister.call_one::<R>(&cached.key, asked.clone()).await {
                Ok(result) => return Ok(result),
                Err(ErrorCode::FENCED_STATE_EPOCH) => return Err(OUTDATED),
                Err(ErrorCode::FENCED_LEADER_EPOCH) => return Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
                // The group has not been assigned this partition, or its state has been deleted.
                Err(ErrorCode::INVALID_REQUEST) => return Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
                Err(code) => code,
            };
            tracing::warn!(share_partition = %cached.key, %code, "a share coordinator does not serve a share partition");
            if !may_pass(code) {
                sleep(RETRY_BACKOFF).await;
                return Err(ErrorCode::UNKNOWN_SERVER_ERROR);
            }
        }
    }

    async fn drain_dead_letters(&self, cached: &CachedPartition) -> Result<Infallible, ErrorCode> {
        let (mut progress, mut failures) = (cached.progress.subscribe(), 0_u64);
        loop {
            progress.mark_unchanged();
            let waiting = cached.look(|partition| Some((partition.dead_letters()?, partition.changes())))?;
            let Some((letters, changes)) = waiting.flatten() else {
                // A record that fails is stored first, and so is announced here.
                progress.changed().await.map_err(|_| OUTDATED)?;
                continue;
            };
            // Or a record could be in the dead-letter topic and still be delivered by the next leader.
            cached.stored(changes).await?;
            let policy = self.policy(cached);
            if let Some(end) = self.dead_letters.write(cached, &letters, &policy.settings).await {
                failures = 0;
                cached.change(&policy.rules, |partition| partition.finish_dead_letters(letters.offsets.start..end))?;
                continue;
            }
            failures += 1;
            if failures >= FIRST_REPORTED_FAILURE && failures.is_power_of_two() {
                let (share_partition, offset) = (&cached.key, letters.offsets.start);
                tracing::warn!(%share_partition, %offset, failures, "cannot write a dead letter; its partition waits for it");
            }
            sleep(DEAD_LETTER_BACKOFF).await;
        }
    }

    fn policy(&self, cached: &CachedPartition) -> Policy {
        Policy::of(self.reads.source(), &cached.key.group_id)
    }
}
