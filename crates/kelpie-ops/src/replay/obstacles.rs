//! What can get in a replay's way: a topic that changes, fetches that stay empty, and open transactions.

use std::ops::{ControlFlow, Range};
use std::time::Duration;

use kelpie_client::{Answers, Bound, Fetched, TopicPartition};
use kelpie_wire::batch::{Batch, BatchError};
use kelpie_wire::{ErrorCode, Offset, Timestamp};
use tokio::time::{Instant, sleep};

use super::fetcher::{Fetcher, PartitionData, ReaderState};
use super::{Error, Notice, PartitionReader};
use crate::cutoff::{Cutoff, Outlook};
use crate::scan::{self, Scan, View, Visitor};
use crate::stall::Stall;
use crate::survey::FirstBatch;

/// How often a replay that follows looks for new partitions.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// Most transactions end within this, and are not worth a notice.
const BRIEF_WAIT: Duration = Duration::from_secs(2);

impl Fetcher {
    /// Gives a reader to each partition that the topic has gained, until a last look when the replay closes.
    pub(super) async fn watch_topic(&mut self) -> Result<(), Error> {
        let now = Instant::now();
        let is_due = match (self.watched_at, self.options.closes_at) {
            (None, _) => !self.plan.readers.iter().all(PartitionReader::is_finished),
            (Some(last), Some(closes_at)) if now >= closes_at => last < closes_at,
            (Some(last), _) => now - last >= WATCH_INTERVAL,
        };
        if !(is_due && self.plan.follow && self.options.is_whole_topic) {
            return Ok(());
        }
        let mut added = self.topic.confirm(&self.client).await?.partitions;
        self.plan.readers.iter().for_each(|reader| _ = added.remove(&reader.partition.partition));
        for partition in added.into_keys().map(|partition| TopicPartition { topic: self.topic.name.clone(), partition })
        {
            self.notices.push(Notice::Added(partition.clone()));
            // It has no part in a sort that was interrupted.
            let start = Offset(0);
            let sorted_end = self.plan.last_given.map(|_| Offset(0));
            self.plan.readers.push(PartitionReader {
                partition,
                position: start,
                end: None,
                likely_end: start,
                sorted_end,
            });
            self.states.push(ReaderState::new(Cutoff::new(self.plan.times.end, self.options.lateness, None)));
        }
        self.watched_at = Some(now);
        Ok(())
    }

    /// Gives the readers' answers in their order, if each is from the topic that the replay began with.
    pub(super) async fn check(&self, readers: &[usize], mut answers: Answers<Fetched>) -> Result<Vec<Fetched>, Error> {
        let mut checked = Vec::with_capacity(readers.len());
        for reader in readers.iter().map(|&reader| &self.plan.readers[reader]) {
            match answers.remove(&reader.partition).unwrap_or(Err(kelpie_client::Error::Unanswered)) {
                Ok(fetched) if fetched.topic_id.zip(self.topic.id).is_some_and(|(answered, own)| answered != own) => {
                    return Err(crate::Error::Replaced(self.topic.name.clone()).into());
                }
                Ok(fetched) => checked.push(fetched),
                Err(error) => return Err(self.explain(reader, error).await),
            }
        }
        // Before Fetch v13, only the metadata can tell which topic a name stood for.
        if self.topic.id.is_some() && checked.iter().any(|it| it.topic_id.is_none() && !it.records.is_empty()) {
            self.topic.confirm(&self.client).await?;
        }
        Ok(checked)
    }

    async fn explain(
        &self,
        PartitionReader { partition, position, .. }: &PartitionReader,
        error: kelpie_client::Error,
    ) -> Error {
        if error.code() != Some(ErrorCode::OFFSET_OUT_OF_RANGE) {
            return Error::of(partition, error);
        } else if let Err(error) = self.topic.confirm(&self.client).await {
            return error.into();
        }
        match self.client.bound([partition.clone()], Bound::Latest).await.remove(partition) {
            Some(Ok(end)) if end < *position => Error::Truncated(partition.clone(), *position),
            _ => Error::Overtaken(partition.clone(), *position),
        }
    }

    /// Deals with a round that gave nothing at all, so that no reader can have been crowded out of it.
    ///
    /// A share is stretched over the offsets that prove to hold nothing for it.
    pub(super) async fn overcome(&mut self, received: &mut [PartitionData]) -> Result<(), Error> {
        self.cross_gaps(received).await?;
        self.look_behind_transactions(received).await?;
        if received.iter().any(|data| !data.records.offsets.is_empty()) {
            self.stall = Stall::default();
            return Ok(());
        } else if let Some(data) = received.iter().find(|data| data.is_starved) {
            let PartitionReader { partition, position, .. } = &self.plan.readers[data.reader];
            if self.stall.is_hopeless(&self.client) {
                return Err(Error::of(partition, crate::Error::Stalled(*position)));
            }
            sleep(self.stall.note()).await;
        }
        self.judge_holds()
    }

    /// Waits for the next batch of each reader that starves. One that begins further on proves a gap.
    async fn cross_gaps(&self, received: &mut [PartitionData]) -> Result<(), Error> {
        let starved: Vec<_> = received.iter_mut().filter(|data| data.is_starved).collect();
        let scans = starved.iter().map(|data| &self.plan.readers[data.reader]);
        let scans =
            scans.map(|it| Scan::new(it.partition.clone(), it.position..Offset(i64::MAX), FirstBatch::default()));
        let firsts = self.scan(scans.collect()).await?;
        for (data, FirstBatch(first)) in starved.into_iter().zip(firsts) {
            let limit = self.plan.readers[data.reader].limit();
            let offsets = &mut data.records.offsets;
            let gap_end = first.map(|first| first.base_offset).into_iter().chain(limit).min();
            offsets.end = offsets.end.max(gap_end.unwrap_or(offsets.end));
        }
        Ok(())
    }

    /// Reads what each open transaction hides. If none of that is in the range, there is nothing to wait for.
    async fn look_behind_transactions(&mut self, received: &mut [PartitionData]) -> Result<(), Error> {
        let mut held = Vec::new();
        let mut scans = Vec::new();
        for data in received {
            let reader = &self.plan.readers[data.reader];
            let state = &self.states[data.reader];
            if let Some(limit) = reader.limit().filter(|_| state.open_transaction.is_some_and(|open| !open.is_relevant))
            {
                let hidden = Hidden { times: self.plan.times.clone(), cutoff: state.cutoff.clone(), is_wanted: false };
                scans.push(Scan::new(reader.partition.clone(), reader.position..limit, hidden));
                held.push((data, limit));
            }
        }
        for ((data, limit), hidden) in held.into_iter().zip(self.scan(scans).await?) {
            match &mut self.states[data.reader].open_transaction {
                Some(open_transaction) if hidden.is_wanted => open_transaction.is_relevant = true,
                _ => data.records.offsets.end = data.records.offsets.end.max(limit),
            }
        }
        Ok(())
    }

    /// Announces the holds that last, and fails once nothing else is left and each has been waited for long enough.
    fn judge_holds(&mut self) -> Result<(), Error> {
        for (reader, state) in
            self.plan.readers.iter().zip(&mut self.states).filter(|(reader, _)| !reader.is_at_limit())
        {
            if let Some(open_transaction) =
                state.open_transaction.as_mut().filter(|it| !it.is_announced && it.since.elapsed() >= BRIEF_WAIT)
            {
                open_transaction.is_announced = true;
                self.notices.push(Notice::Held(reader.partition.clone(), open_transaction.offset));
            }
        }
        let wait = self.options.transaction_wait;
        let overdue = self.open_readers().map(|(reader, state)| {
            let open_transaction =
                state.open_transaction.filter(|open| open.is_relevant && open.since.elapsed() >= wait)?;
            Some((&reader.partition, open_transaction.offset))
        });
        match overdue.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[(partition, offset), ..]) => Err(Error::OpenTransaction(partition.clone(), offset)),
            _ => Ok(()),
        }
    }

    async fn scan<V: Visitor>(&self, mut scans: Vec<Scan<V>>) -> Result<Vec<V>, Error> {
        if scans.is_empty() {
            return Ok(Vec::new());
        }
        scan::run(&self.client, &mut scans, View::Everything).await;
        self.topic.confirm(&self.client).await?;
        scans
            .into_iter()
            .map(Scan::finish)
            .map(|(it, outcome)| outcome.map_err(|error| Error::of(&it, error)))
            .collect()
    }
}

/// Looks for a record in the range.
#[derive(Debug)]
struct Hidden {
    times: Range<Timestamp>,
    cutoff: Cutoff,
    is_wanted: bool,
}

impl Visitor for Hidden {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        let stop_if = |is_done| if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        if !batch.header.attributes.is_control() && scan::may_hold(&batch.header, &self.times) {
            let search = scan::moments(batch, offsets, |record| stop_if(self.times.contains(&record.timestamp)))?;
            self.is_wanted = search.is_break();
        }
        Ok(stop_if(self.is_wanted || self.cutoff.observe(&batch.header) == Outlook::Past))
    }
}
