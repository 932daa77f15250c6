//! What the share group has been given, and what its members have said of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kelpie_client::TopicPartition;

use kelpie_wire::Offset;

use super::partition::{Content, PartitionHistory};
use crate::clock;
use crate::report::{self, Kind};

#[derive(Debug, Default)]
pub(crate) struct Deliveries {
    by_partition: BTreeMap<TopicPartition, Queue>,
    /// An operator has given up records that the group's state is in.
    is_forfeit: bool,
}

#[derive(Debug, Default)]
struct Queue {
    /// The group starts no later than this.
    first_delivered: Option<Offset>,
    /// A member has tried to accept or reject these, whether or not it was answered.
    settled: BTreeSet<Offset>,
    /// When it was told that it had succeeded.
    confirmed: BTreeMap<Offset, Duration>,
    is_forfeit: bool,
}

impl Deliveries {
    /// Fails if the record was finished before the fetch that has brought it was sent.
    pub(crate) fn deliver(&mut self, partition: &TopicPartition, offset: Offset, asked: Duration) {
        let queue = self.by_partition.entry(partition.clone()).or_default();
        queue.first_delivered = Some(queue.first_delivered.map_or(offset, |first| first.min(offset)));
        if let Some(at) =
            queue.confirmed.get(&offset).filter(|&&at| at < asked && !self.is_forfeit && !queue.is_forfeit)
        {
            panic!("the share group is given offset {offset} of {partition} again, which it acknowledged at {at:?}");
        }
    }

    pub(crate) fn settle(&mut self, partition: &TopicPartition, offsets: &[Offset]) {
        self.by_partition.entry(partition.clone()).or_default().settled.extend(offsets);
    }

    pub(crate) fn confirm(&mut self, partition: &TopicPartition, offsets: &[Offset]) {
        let confirmed = &mut self.by_partition.entry(partition.clone()).or_default().confirmed;
        offsets.iter().for_each(|&offset| _ = confirmed.entry(offset).or_insert(clock::now()));
        report::count(Kind::Work, "records finished by the share group", offsets.len());
    }

    /// Nothing more is expected of what depends on this partition.
    pub(super) fn forfeit(&mut self, partition: &TopicPartition) {
        self.is_forfeit |= matches!(&*partition.topic, "__consumer_offsets" | "__share_group_state");
        self.by_partition.entry(partition.clone()).or_default().is_forfeit = true;
    }

    /// The first record that the group has yet to be given, or to finish.
    pub(crate) fn unsettled(&self, history: &PartitionHistory) -> Option<Offset> {
        let queue = self.by_partition.get(&history.name).filter(|queue| !self.is_forfeit && !queue.is_forfeit)?;
        let records = history.lasting(queue.first_delivered?..Offset(i64::MAX));
        let mut offsets = records.filter(|(_, entry)| matches!(entry.content, Content::Record(_))).map(|(at, _)| at);
        offsets.find(|offset| !queue.settled.contains(offset))
    }
}
