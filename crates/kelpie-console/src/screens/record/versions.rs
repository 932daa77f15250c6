//! One key's records in the order that they were written, and what changed from one to the next.

use std::collections::{BTreeMap, HashMap};

use kelpie_client::TopicPartition;
use kelpie_ops::Render;
use kelpie_records::fields::{self, Changes, Path};
use kelpie_records::{Entry, Part, Session, Trouble};
use kelpie_wire::batch::Moment;

use super::reading;
use crate::screens::position::Position;

const PAGE_VERSIONS: usize = 20;
const MAX_CHANGES: usize = 12;
/// A larger value is listed, and not compared.
const MAX_COMPARED_BYTES: usize = 1 << 20;
const TOMBSTONE: &[u8] = b"\0";

pub(super) struct Version {
    pub(super) source: TopicPartition,
    pub(super) moment: Moment,
    pub(super) difference: Difference,
}

pub(super) enum Difference {
    First,
    Tombstone,
    AfterTombstone,
    NotCompared,
    Changed(Changes),
}

/// Renders a value as its JSON, a tombstone as [`TOMBSTONE`], and what cannot be compared as nothing.
#[derive(Debug)]
pub(super) struct Comparable;

impl Render for Comparable {
    fn render(&self, session: &mut Session<'_>, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<(), Trouble> {
        match &entry.record.value {
            None => out.extend(TOMBSTONE),
            Some(value) if value.len() > MAX_COMPARED_BYTES => {}
            Some(_) => out.extend(reading::json(session, entry, Part::Value).unwrap_or_default().bytes()),
        }
        Ok(())
    }
}

/// One page of them, and one more for the oldest to be compared with.
#[derive(Debug, Default)]
pub(super) struct Newest {
    limit: Option<Position>,
    kept: BTreeMap<Position, (TopicPartition, Moment, Vec<u8>)>,
    /// Within a partition the last write wins, whatever its timestamp. So a record counts as being of the latest
    /// time that its partition has had, and times only order the partitions among themselves.
    latest_times: HashMap<i32, i64>,
}

impl Newest {
    pub(super) fn before(limit: Option<Position>) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Takes each partition's records in their order, as [`Comparable`] renders them.
    pub(super) fn add(&mut self, source: TopicPartition, moment: Moment, value: &[u8]) {
        let latest = self.latest_times.entry(source.partition).or_insert(i64::MIN);
        *latest = moment.timestamp.0.max(*latest);
        let position = Position { timestamp: *latest, partition: source.partition, offset: moment.offset.0 };
        if self.limit.is_none_or(|limit| position < limit) {
            self.kept.insert(position, (source, moment, value.to_vec()));
        }
        if self.kept.len() > PAGE_VERSIONS + 1 {
            self.kept.pop_first();
        }
    }

    /// The oldest on the page, if there are older ones.
    pub(super) fn end_of_page(&self) -> Option<Position> {
        self.kept.keys().nth(1).copied().filter(|_| self.kept.len() > PAGE_VERSIONS)
    }

    /// Newest first.
    pub(super) fn versions(&self) -> Vec<Version> {
        let earlier = self.kept.values().rev().skip(1).map(|(.., value)| Some(&value[..])).chain([None]);
        let version = |((source, moment, value), earlier): (&(TopicPartition, Moment, Vec<u8>), _)| Version {
            source: source.clone(),
            moment: *moment,
            difference: Difference::between(earlier, value),
        };
        self.kept.values().rev().zip(earlier).take(PAGE_VERSIONS).map(version).collect()
    }
}

impl Difference {
    fn between(earlier: Option<&[u8]>, later: &[u8]) -> Self {
        match (earlier, later) {
            (_, TOMBSTONE) => Self::Tombstone,
            (None, _) => Self::First,
            (Some(TOMBSTONE), _) => Self::AfterTombstone,
            (Some([]), _) | (_, []) => Self::NotCompared,
            (Some(earlier), later) => {
                let [earlier, later] = [earlier, later].map(String::from_utf8_lossy);
                Self::Changed(fields::changes(Path::value(), &earlier, &later, MAX_CHANGES))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::{Offset, Timestamp};

    use super::*;

    #[test]
    fn the_pages_follow_the_log_whatever_its_timestamps() {
        for count in [0, 1, 20, 21, 40, 47] {
            let page = |limit| {
                let mut newest = Newest::before(limit);
                for offset in 0..count {
                    let moment = Moment { offset: Offset(offset), timestamp: Timestamp(offset * 7 % 11) };
                    newest.add(TopicPartition { topic: "t".into(), partition: 0 }, moment, b"1");
                }
                newest
            };
            let pages = std::iter::successors(Some(page(None)), |last| last.end_of_page().map(Some).map(page));
            let listed = pages.flat_map(|page| page.versions());
            let listed: Vec<_> =
                listed.map(|it| (it.moment.offset.0, matches!(it.difference, Difference::First))).collect();
            assert_eq!(listed, (0..count).rev().map(|offset| (offset, offset == 0)).collect::<Vec<_>>());
        }
    }
}
