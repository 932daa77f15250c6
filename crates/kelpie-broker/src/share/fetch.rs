//! The way of a share fetch: `take turns -> read the log, or wait -> acquire`, until there is something to answer.

use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::select_all;
use kelpie_fetch::{Cursors, FetchParams, Outcome, PartitionResult, ReadFailure};
use kelpie_host::clock;
use kelpie_log::Loaded;
use kelpie_network::MemoryPermit;
use kelpie_security::Authorizer;
use kelpie_share::{Acquisition, FetchedBatch, Rules, sort_batches};
use kelpie_wire::messages::fetch::AbortedTransaction;
use kelpie_wire::messages::share_fetch::AcquiredRecords;
use kelpie_wire::{Bytes, ErrorCode, Offset};
use tokio::task::yield_now;
use tokio::time::{Instant, timeout_at};

use super::cached::{CachedPartition, OUTDATED, Source};
use super::counts::Event;
use super::manager::SharePartitionManager;
use super::reading::{PartitionId, fetch_of, log_range};
use super::sessions::ShareSession;
use crate::codes;

/// A read is sized for the records that the member wants, within these bounds. Only a first batch may be larger.
const MIN_READ_BYTES: usize = 16 << 10;
const MAX_READ_BYTES: usize = 4 << 20;

/// A ShareFetch, in the broker's terms.
pub(crate) struct ShareFetch<'a> {
    pub(crate) session: &'a ShareSession,
    pub(crate) authorizer: &'a Authorizer,
    pub(crate) rules: Rules,
    pub(crate) params: FetchParams,
    pub(crate) max_wait: Duration,
    pub(crate) acquisition: Acquisition,
}

/// What a share fetch comes to.
#[derive(Default)]
pub(crate) struct Delivered {
    /// The partitions that have records or an error.
    pub(crate) partitions: BTreeMap<PartitionId, Result<(Bytes, Vec<AcquiredRecords>), ErrorCode>>,
    /// Covers the records.
    pub(crate) permit: MemoryPermit,
    /// How long the connection is to be muted, if it is replaying history beside live records.
    pub(crate) throttle_time: Duration,
}

struct Attempt<'a> {
    manager: &'a SharePartitionManager,
    fetch: ShareFetch<'a>,
    sources: Vec<Source>,
    delivered: Delivered,
    /// Whether there is something that the member should hear at once.
    is_urgent: bool,
}

impl SharePartitionManager {
    /// It stops waiting, and acquires nothing, once `abandoned` completes.
    pub(crate) async fn fetch(
        self: &Arc<Self>,
        fetch: ShareFetch<'_>,
        cursors: &mut Cursors,
        abandoned: impl Future<Output = ()>,
    ) -> Delivered {
        let mut resolved = self.resolve(fetch.session, fetch.authorizer);
        // The first partition that has records may take all of the limits, so each comes first in its turn.
        let first = fetch.session.epoch.lock().unsigned_abs() as usize % resolved.len().max(1);
        resolved.rotate_left(first);
        let mut attempt =
            Attempt { manager: self, fetch, sources: Vec::new(), delivered: Delivered::default(), is_urgent: false };
        for (id, source) in resolved {
            match source {
                Ok(source) => attempt.sources.push(source),
                Err(code) => attempt.fail(id, code),
            }
        }
        if !attempt.sources.is_empty() {
            attempt.run(cursors, pin!(abandoned)).await;
        }
        attempt.delivered
    }
}

impl Attempt<'_> {
    async fn run(&mut self, cursors: &mut Cursors, mut abandoned: Pin<&mut impl Future<Output = ()>>) {
        let (session, deadline) = (self.fetch.session, Instant::now() + self.fetch.max_wait);
        let watched = Vec::from_iter(self.sources.iter().map(|source| Arc::clone(&source.cached)));
        loop {
            // Before looking, so that no change is missed.
            let mut changes = vec![Box::pin(session.ending.notified())];
            changes.extend(watched.iter().map(|cached| Box::pin(cached.changed.notified())));
            if session.has_ended() {
                return;
            }
            let wanted = self.wanted();
            let deadline = if self.is_urgent { Instant::now() } else { deadline };
            let (mut is_abandoned, mut has_changed) = (false, false);
            let interruption = async {
                tokio::select! {
                    biased;
                    () = abandoned.as_mut() => is_abandoned = true,
                    _ = select_all(changes) => has_changed = true,
                }
            };
            let results = if wanted.is_empty() {
                // Either way, it is time to look again.
                let _ = timeout_at(deadline, interruption).await;
                Vec::new()
            } else {
                self.read(&wanted, deadline, cursors, interruption).await
            };
            if is_abandoned || session.has_ended() {
                return;
            }
            for ((cached, from), result) in wanted.iter().zip(results) {
                has_changed |= !matches!(result.outcome, Ok((_, Outcome::CaughtUp | Outcome::NoRoom)));
                self.take(cached, *from, result);
            }
            if self.is_urgent || !has_changed || Instant::now() >= deadline {
                return;
            }
            self.delivered.permit = MemoryPermit::default();
            // A long run of aborted records is passed over without ever waiting.
            yield_now().await;
        }
    }

    /// The share partitions that this fetch has the turn to read, each with its next offset.
    fn wanted(&mut self) -> Vec<(Arc<CachedPartition>, Offset)> {
        let (mut wanted, mut failures, rules) = (Vec::new(), Vec::new(), self.fetch.rules);
        self.sources.retain_mut(|Source { cached, arrival, turn }| {
            if turn.is_none() && cached.progress.borrow().vouched >= *arrival {
                *turn = cached.try_turn();
            }
            match cached.look(|partition| partition.next_offset(&rules)) {
                Ok(next) => wanted.extend(next.flatten().filter(|_| turn.is_some()).map(|at| (Arc::clone(cached), at))),
                Err(code) => failures.push((cached.id(), code)),
            }
            failures.last().is_none_or(|&(id, _)| id != cached.id())
        });
        self.is_urgent |= !failures.is_empty() && self.sources.is_empty();
        failures.into_iter().for_each(|(id, code)| self.fail(id, code));
        wanted
    }

    async fn read(
        &mut self,
        wanted: &[(Arc<CachedPartition>, Offset)],
        deadline: Instant,
        cursors: &mut Cursors,
        interruption: impl Future<Output = ()>,
    ) -> Vec<PartitionResult> {
        let record_bytes = wanted.iter().map(|(cached, _)| cached.bytes_per_record.load(Ordering::Relaxed)).max();
        let needed = record_bytes.unwrap_or(0).saturating_mul(self.fetch.acquisition.max_records as usize);
        let max_bytes = needed.saturating_add(needed / 4).clamp(MIN_READ_BYTES, MAX_READ_BYTES);
        let params = FetchParams { max_bytes: max_bytes.min(self.fetch.params.max_bytes), ..self.fetch.params };
        let positions = wanted.iter().map(|(cached, from)| (cached.id(), cached.leader_epoch, *from));
        let fetch = fetch_of(positions, params, deadline.saturating_duration_since(Instant::now()));
        // Only a fetch in a session can fail as a whole.
        let Ok(fetched) = self.manager.leader.reads.fetch(fetch, cursors, interruption).await else {
            return Vec::new();
        };
        (self.delivered.permit, self.delivered.throttle_time) = (fetched.permit, fetched.throttle_time);
        fetched.results
    }

    fn take(&mut self, cached: &CachedPartition, from: Offset, result: PartitionResult) {
        let taken = match result.outcome {
            Ok((_, Outcome::Records(Loaded::Bytes(records), aborted))) => self.acquire(cached, from, &records, aborted),
            Ok(_) => Ok(()),
            Err(ReadFailure::OutOfRange) => self.come_into_range(cached, from),
            Err(failure) => Err(codes::read(failure)),
        };
        if let Err(code) = taken {
            self.is_urgent = true;
            self.fail(cached.id(), code);
        }
    }

    fn acquire(
        &mut self,
        cached: &CachedPartition,
        from: Offset,
        records: &[u8],
        aborted: Vec<AbortedTransaction>,
    ) -> Result<(), ErrorCode> {
        let batches = sort_batches(records, aborted).map_err(|_| ErrorCode::CORRUPT_MESSAGE)?;
        cached.note_read(records.len(), batches.iter().map(|batch| batch.offsets.end - batch.offsets.start).sum());
        let ShareFetch { rules, acquisition, .. } = &mut self.fetch;
        let acquired =
            cached.change(rules, |partition| partition.acquire(acquisition, from, &batches, clock::now(), rules));
        if let Some(acquired) = acquired?.filter(|acquired| !acquired.is_empty()) {
            let count = acquired.iter().map(|run| run.last_offset + 1 - run.first_offset).sum();
            self.manager.counts.add(Event::Acquired, count);
            self.delivered.partitions.insert(cached.id(), Ok((batches_with(&acquired, &batches, records), acquired)));
            self.is_urgent = true;
        }
        Ok(())
    }

    fn come_into_range(&mut self, cached: &CachedPartition, from: Offset) -> Result<(), ErrorCode> {
        match log_range(self.manager.replicas(), cached.id()).map(|log| log.start).filter(|&start| start > from) {
            Some(start) => _ = cached.change(&self.fetch.rules, |partition| partition.skip_to(start))?,
            // The group starts past the end of the log. A later fetch looks whether the log has got there.
            None => self.sources.retain(|source| source.cached.id() != cached.id()),
        }
        Ok(())
    }

    /// As in Fetch, a partition that the client cannot know of is no reason to hurry.
    fn fail(&mut self, id: PartitionId, code: ErrorCode) {
        self.is_urgent |= !matches!(
            code,
            ErrorCode::UNKNOWN_TOPIC_ID | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::TOPIC_AUTHORIZATION_FAILED
        );
        if code != OUTDATED {
            self.delivered.partitions.insert(id, Err(code));
        }
    }
}

/// Those of the batches that have any of the acquired records.
fn batches_with(acquired: &[AcquiredRecords], batches: &[FetchedBatch], records: &[u8]) -> Bytes {
    let is_wanted = |batch: &&FetchedBatch| {
        let next = acquired.partition_point(|run| run.last_offset < batch.offsets.start);
        acquired.get(next).is_some_and(|run| run.first_offset < batch.offsets.end)
    };
    Vec::from_iter(batches.iter().filter(is_wanted).map(|batch| &records[batch.bytes.clone()])).concat().into()
}
