//! A series of questions about the same partitions, in which each partition fails by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};

use kelpie_client::{Bound, Client, Found, Listed, Lookup, TopicPartition, Visibility};
use kelpie_wire::batch::{Batch, BatchError, Header, TimestampType};
use kelpie_wire::{Offset, Timestamp};

use crate::scan::{self, Scan, View, Visitor};
use crate::{Error, Target, target};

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
        Ok(Self::new(client, target::resolve(client, targets).await?))
    }

    pub(crate) fn new(client: &'a Client, partitions: BTreeSet<TopicPartition>) -> Self {
        Self { client, healthy: partitions, failed: Each::new() }
    }

    /// Those that have not failed.
    pub(crate) fn partitions(&self) -> impl Iterator<Item = &TopicPartition> {
        self.healthy.iter()
    }

    /// Gives every partition's failure, or else its row. `row` sees only partitions that are in every full answer.
    pub(crate) fn finish<T>(self, mut row: impl FnMut(&TopicPartition) -> T) -> Each<Result<T, Error>> {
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

    /// The header of each extent's last batch, if it has one. A partition that this user may not read is left out.
    pub(crate) async fn last_batches(&mut self, extents: &Each<Range<Offset>>) -> Each<Option<Header>> {
        let scan = |(partition, extent): (&TopicPartition, &Range<Offset>)| {
            Scan::new(partition.clone(), extent.start.max(extent.end + -1)..extent.end, FirstBatch::default())
        };
        let mut outcomes = self.run(extents.iter().map(scan), View::Everything).await;
        outcomes.retain(|_, outcome| !outcome.as_ref().is_err_and(Error::is_read_denied));
        self.sift(outcomes).into_iter().map(|(partition, FirstBatch(header))| (partition, header)).collect()
    }

    /// The last batches of those topics whose records the broker stamps. One partition shows which those are.
    pub(crate) async fn last_appended(&mut self, extents: &Each<Range<Offset>>) -> Each<Header> {
        let mut specimens = extents.clone();
        let mut topics = BTreeSet::new();
        specimens.retain(|partition, extent| !extent.is_empty() && topics.insert(partition.topic.clone()));
        for (partition, last) in self.last_batches(&specimens).await {
            if last.is_none_or(|last| last.attributes.timestamp_type() == TimestampType::CreateTime) {
                topics.remove(&partition.topic);
            }
        }
        let mut appended = extents.clone();
        appended.retain(|partition, _| topics.contains(&partition.topic));
        self.last_batches(&appended).await.into_iter().filter_map(|(it, last)| Some((it, last?))).collect()
    }

    /// Carries out one scan in each of some partitions, and gives the visitors.
    pub(crate) async fn scan<V: Visitor>(&mut self, scans: impl IntoIterator<Item = Scan<V>>, view: View) -> Each<V> {
        let outcomes = self.run(scans, view).await;
        self.sift(outcomes)
    }

    async fn run<V: Visitor>(&self, scans: impl IntoIterator<Item = Scan<V>>, view: View) -> Each<Result<V, Error>> {
        let mut scans: Vec<_> = scans.into_iter().filter(|scan| self.healthy.contains(&scan.partition)).collect();
        scan::run(self.client, &mut scans, view).await;
        scans.into_iter().map(Scan::finish).collect()
    }

    /// Keeps the answers, and sets the partitions with errors aside.
    fn sift<T>(&mut self, answers: Each<Result<T, impl Into<Error>>>) -> Each<T> {
        let mut values = Each::new();
        for (partition, answer) in answers {
            match answer {
                Ok(value) => _ = values.insert(partition, value),
                Err(error) => {
                    self.healthy.remove(&partition);
                    self.failed.insert(partition, error.into());
                }
            }
        }
        values
    }
}

/// Keeps the header of the first batch in a range.
#[derive(Debug, Default)]
pub(crate) struct FirstBatch(pub(crate) Option<Header>);

impl Visitor for FirstBatch {
    fn visit(&mut self, batch: &Batch, _: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        self.0 = Some(batch.header);
        Ok(ControlFlow::Break(()))
    }
}
