//! Finding the newest matches, by reading backwards.
//!
//! Each pass reads a longer stretch from the end of what is unread in each partition. Once there are enough matches,
//! the time of the oldest of them is looked up. No record before the answer can be newer, so that is where to stop.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use kelpie_client::{Client, TopicPartition};
use kelpie_records::Trouble;
use kelpie_wire::Bytes;
use kelpie_wire::batch::Moment;

use super::Event;
use super::forward::{Forward, Source};
use crate::replay::{Error, Plan, Searched, Skipped};
use crate::sorter::{SortKey, Sorted, Sorter};

const FIRST_STRETCH: i64 = 64;
const GROWTH: i64 = 4;
const BUDGET_BYTES: usize = 16 << 20;
/// About how much is given at a time.
const STEP_BYTES: usize = 256 << 10;

/// What the bytes after it in the sorter are.
const MATCH: u8 = 0;
const UNDECODABLE: u8 = 1;
const FAILED: u8 = 2;
const UNSHOWN: u8 = 3;

#[derive(Debug)]
pub(super) struct Newest {
    client: Client,
    /// Their plans are what no pass has taken yet.
    sources: Vec<Source>,
    /// All, in order. A key names a partition by its place here.
    partitions: Vec<TopicPartition>,
    count: usize,
    /// The newest matches so far, with the oldest on top.
    best: BinaryHeap<Reverse<SortKey>>,
    stretch: i64,
    pass: Forward,
    /// The matches that have been among the best, and the records that were skipped and might have been.
    sorter: Sorter,
    sorted: Option<Sorted>,
}

impl Newest {
    pub(super) fn new(client: &Client, sources: Vec<Source>, count: u32) -> Self {
        let mut partitions: Vec<_> =
            sources.iter().flat_map(|it| &it.plan.readers).map(|it| it.partition.clone()).collect();
        partitions.sort();
        Self {
            client: client.clone(),
            stretch: FIRST_STRETCH.max(i64::from(count) / partitions.len().max(1) as i64),
            sources,
            partitions,
            count: count as usize,
            best: BinaryHeap::new(),
            pass: Forward::new(client, Vec::new()),
            sorter: Sorter::new(BUDGET_BYTES),
            sorted: None,
        }
    }

    pub(super) fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.sources.iter().map(|source| &source.plan)
    }

    pub(super) fn unread_offsets(&self) -> u64 {
        self.plans().map(Plan::unread_offsets).fold(self.pass.unread_offsets(), u64::saturating_add)
    }

    pub(super) async fn next(&mut self, searched: &mut Searched) -> Result<Option<Vec<Event>>, Error> {
        if self.sorted.is_some() {
            return self.give();
        }
        let Some(events) = self.pass.next(searched).await? else {
            self.begin_pass().await?;
            return Ok(Some(Vec::new()));
        };
        let mut notices = Vec::new();
        for event in events {
            match event {
                Event::Match(source, moment, rendering) => self.keep(&source, moment, MATCH, &rendering)?,
                Event::Skipped(Skipped { source, moment, trouble }) => match trouble {
                    Trouble::Undecodable(why) => self.keep(&source, moment, UNDECODABLE, why.as_bytes())?,
                    Trouble::Failed(why) => self.keep(&source, moment, FAILED, why.as_bytes())?,
                    Trouble::Unshown(why) => self.keep(&source, moment, UNSHOWN, why.as_bytes())?,
                },
                Event::Notice(crate::replay::Notice::Trailing(_)) => {}
                notice @ Event::Notice(_) => notices.push(notice),
            }
        }
        Ok(Some(notices))
    }

    /// The key of the oldest match that is to be given, once there are enough.
    fn threshold(&self) -> Option<SortKey> {
        self.best.peek().filter(|_| self.best.len() == self.count).map(|oldest| oldest.0)
    }

    fn keep(&mut self, source: &TopicPartition, moment: Moment, tag: u8, contents: &[u8]) -> Result<(), Error> {
        let partition = self.partitions.partition_point(|other| other < source) as i32;
        let key = SortKey { timestamp: moment.timestamp, partition, offset: moment.offset };
        if Some(key) < self.threshold() {
            return Ok(());
        } else if tag == MATCH {
            self.threshold().inspect(|_| _ = self.best.pop());
            self.best.push(Reverse(key));
        }
        self.sorter.push(key, |bytes| bytes.extend([&[tag], contents].concat())).map_err(Error::Spill)
    }

    /// Takes the next stretch off each partition, or if none has any left, sorts what was found.
    async fn begin_pass(&mut self) -> Result<(), Error> {
        let threshold = self.threshold();
        let mut pass = Vec::new();
        for source in &mut self.sources {
            if let Some(key) = threshold.filter(|_| source.plan.unread_offsets() > 0) {
                source.plan.skip_before(&self.client, key.timestamp).await;
            }
            let mut stretch = source.clone();
            for (rest, own) in source.plan.readers.iter_mut().zip(&mut stretch.plan.readers) {
                own.position = rest.position.max(rest.end.map_or(rest.position, |end| end + -self.stretch));
                rest.end = rest.end.map(|end| end.min(own.position));
            }
            pass.extend(Some(stretch).filter(|it| it.plan.unread_offsets() > 0));
        }
        self.stretch = self.stretch.saturating_mul(GROWTH);
        if pass.is_empty() {
            self.sorted = Some(mem::replace(&mut self.sorter, Sorter::new(0)).finish().map_err(Error::Spill)?);
        }
        self.pass = Forward::new(&self.client, pass);
        Ok(())
    }

    fn give(&mut self) -> Result<Option<Vec<Event>>, Error> {
        let threshold = self.threshold();
        let (mut events, mut bytes) = (Vec::new(), 0);
        while bytes < STEP_BYTES
            && let Some(sorted) = &mut self.sorted
            && let Some((key, tagged)) = sorted.next().map_err(Error::Spill)?
        {
            if Some(key) >= threshold {
                bytes += size_of::<Event>() + tagged.len();
                events.push(event(self.partitions[key.partition as usize].clone(), key, &tagged));
            }
        }
        Ok(Some(events).filter(|events| !events.is_empty()))
    }
}

fn event(source: TopicPartition, SortKey { timestamp, offset, .. }: SortKey, tagged: &Bytes) -> Event {
    let moment = Moment { offset, timestamp };
    let why = || String::from_utf8_lossy(&tagged[1..]).into_owned();
    let trouble = match tagged[0] {
        MATCH => return Event::Match(source, moment, tagged.slice(1..)),
        UNDECODABLE => Trouble::Undecodable(why()),
        FAILED => Trouble::Failed(why()),
        _ => Trouble::Unshown(why()),
    };
    Event::Skipped(Skipped { source, moment, trouble })
}
