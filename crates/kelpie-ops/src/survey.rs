//! A series of questions about the same partitions, in which each partition fails by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use kelpie_client::{Answers, Bound, Client, Fetched, Found, Listed, Lookup, TopicPartition, Visibility};
use kelpie_wire::batch::BatchError;
use kelpie_wire::{Offset, Timestamp};

use crate::batches::{Cursor, Forwards};
use crate::stall::{self, Stall};
use crate::{Target, batches, target};

/// Why a command, or one partition's part in it, failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The cluster gave no answer.
    #[error(transparent)]
    Client(#[from] kelpie_client::Error),
    /// A target names a partition that its topic lacks.
    #[error("there is no partition {wanted}; they are numbered from 0, and that topic has {count}")]
    NoSuchPartition {
        /// The target.
        wanted: TopicPartition,
        /// How many partitions the topic has.
        count: usize,
    },
    /// The broker sent records that cannot be decoded.
    #[error("the partition's records cannot be read: {0}")]
    Records(BatchError),
    /// Fetches from this offset stay empty.
    #[error("its leader keeps giving nothing at offset {0}, though the log goes on")]
    Stalled(Offset),
}

/// A value for each of some partitions.
pub(crate) type Each<T> = BTreeMap<TopicPartition, T>;

/// Every question goes to all partitions at once. One that fails is left out of that answer and all later questions.
pub(crate) struct Survey<'a> {
    client: &'a Client,
    healthy: BTreeSet<TopicPartition>,
    failed: Each<Error>,
}

impl<'a> Survey<'a> {
    pub(crate) async fn of(client: &'a Client, targets: &[Target]) -> Result<Self, Error> {
        let healthy = target::resolve(client, targets).await?;
        Ok(Self { client, healthy, failed: Each::new() })
    }

    /// Gives every partition's failure, or else its row. `row` sees only partitions that are in every full answer.
    pub(crate) fn finish<T>(self, row: impl Fn(&TopicPartition) -> T) -> Each<Result<T, Error>> {
        let rows = self.healthy.iter().map(|partition| (partition.clone(), Ok(row(partition))));
        rows.chain(self.failed.into_iter().map(|(partition, error)| (partition, Err(error)))).collect()
    }

    pub(crate) async fn bound(&mut self, bound: Bound) -> Each<Offset> {
        let answers = self.client.bound(self.healthy.iter().cloned(), bound).await;
        self.sift(answers)
    }

    /// The offsets that each log holds.
    pub(crate) async fn extents(&mut self) -> Each<Range<Offset>> {
        let earliest = self.bound(Bound::Earliest).await;
        let latest = self.bound(Bound::Latest).await;
        latest.into_iter().map(|(partition, end)| (partition.clone(), earliest[&partition]..end)).collect()
    }

    /// What the leaders say is the first record at or after the time.
    pub(crate) async fn look_up_time(&mut self, time: Timestamp) -> Each<Option<Found>> {
        let answers = self.client.look_up_time(self.healthy.iter().cloned(), time).await;
        self.sift(answers)
    }

    /// The largest timestamp in each extent's last batch. An extent without one is left out.
    pub(crate) async fn last_times(&mut self, extents: Each<Range<Offset>>) -> Each<Timestamp> {
        let mut unread = extents;
        unread.retain(|partition, extent| !extent.is_empty() && self.healthy.contains(partition));
        let mut times = Each::new();
        loop {
            let positions = unread.iter().map(|(partition, extent)| (partition.clone(), extent.end + -1)).collect();
            let fetched = self.client.fetch(positions).await;
            let before = unread.len();
            for (partition, Fetched { mut records, .. }) in self.sift(fetched) {
                match batches::next_batch(&mut records) {
                    Ok(Some(batch)) => _ = times.insert(partition, batch.header.max_timestamp),
                    // It was crowded out of the response, and is asked for again.
                    Ok(None) => {}
                    Err(error) => self.fail(partition, Error::Records(error)),
                }
            }
            unread.retain(|partition, _| self.healthy.contains(partition) && !times.contains_key(partition));
            // Compaction has removed the end of those that are left.
            if unread.len() == before {
                return times;
            }
        }
    }

    /// Makes a lookup of its own in each partition. One that its broker is too old for has no match.
    pub(crate) async fn look_up(&mut self, mut lookups: Each<Lookup>) -> Each<Option<Listed>> {
        lookups.retain(|partition, _| self.healthy.contains(partition));
        let mut answers = self.client.list_offsets(lookups, Visibility::Uncommitted).await;
        for answer in
            answers.values_mut().filter(|answer| answer.as_ref().is_err_and(kelpie_client::Error::is_unsupported))
        {
            *answer = Ok(None);
        }
        self.sift(answers)
    }

    /// Reads each extent from its start up to the first record at or after the time. One without a match is left out.
    ///
    /// Bisecting would read less, but would pass over records whose timestamps are out of order.
    pub(crate) async fn scan(&mut self, extents: Each<Range<Offset>>, time: Timestamp) -> Each<Found> {
        let cursor = |(partition, unread)| (partition, Forwards { time, unread, found: None });
        self.search(extents.into_iter().map(cursor).collect()).await
    }

    /// Fetches for each cursor until it has nothing left to read. One without a match is left out.
    pub(crate) async fn search(&mut self, mut cursors: Each<impl Cursor>) -> Each<Found> {
        let mut stall = Stall::default();
        loop {
            cursors.retain(|partition, _| self.healthy.contains(partition));
            let open = cursors.iter().filter(|(_, cursor)| !cursor.unread().is_empty());
            let positions: Each<_> =
                open.map(|(partition, cursor)| (partition.clone(), cursor.unread().start)).collect();
            if positions.is_empty() {
                return cursors
                    .into_iter()
                    .filter_map(|(partition, cursor)| Some((partition, cursor.found()?)))
                    .collect();
            }
            let fetched = self.client.fetch(positions.clone()).await;
            let fetched = self.sift(fetched);
            let (mut has_advanced, mut is_held_back) = (fetched.len() < positions.len(), false);
            for (partition, Fetched { records, high_watermark, .. }) in fetched {
                let Some(cursor) = cursors.get_mut(&partition) else { continue };
                let before = cursor.unread();
                if let Err(error) = cursor.read(records) {
                    self.fail(partition, Error::Records(error));
                }
                has_advanced |= cursor.unread() != before;
                // A new leader's high watermark may trail the old one's for a moment.
                is_held_back |= high_watermark < before.end;
            }
            if has_advanced {
                stall = Stall::default();
            } else if !is_held_back && stall::are_local(self.client, &positions).await {
                cursors.values_mut().filter(|cursor| !cursor.unread().is_empty()).for_each(Cursor::skip);
            } else if !stall.sit_out().await {
                positions.into_iter().for_each(|(partition, offset)| self.fail(partition, Error::Stalled(offset)));
            }
        }
    }

    /// Keeps the answers, and sets the partitions with errors aside.
    fn sift<T>(&mut self, answers: Answers<T>) -> Each<T> {
        let mut values = Each::new();
        for (partition, answer) in answers {
            match answer {
                Ok(value) => _ = values.insert(partition, value),
                Err(error) => self.fail(partition, error.into()),
            }
        }
        values
    }

    fn fail(&mut self, partition: TopicPartition, error: Error) {
        self.healthy.remove(&partition);
        self.failed.insert(partition, error);
    }
}
