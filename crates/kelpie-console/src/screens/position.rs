//! A record's place in a list that is newest first, which is also where the next page begins.

use kelpie_worker::Preview;

use crate::problem::Problem;
use crate::web::link::Link;

/// Any number of records may have one time, so a time alone would lose some between two pages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub(super) timestamp: i64,
    pub(super) partition: i32,
    pub(super) offset: i64,
}

impl Position {
    pub(super) fn of(&Preview { timestamp, partition, offset, .. }: &Preview) -> Self {
        Self { timestamp, partition, offset }
    }

    /// What all the records on a link's page come before, unless it is the first page.
    pub(super) fn limit_of(link: &Link) -> Result<Option<Self>, Problem> {
        let read = |text: &str| {
            let [timestamp, partition, offset] = text.split('_').collect::<Vec<_>>()[..] else { return None };
            Some(Self {
                timestamp: timestamp.parse().ok()?,
                partition: partition.parse().ok()?,
                offset: offset.parse().ok()?,
            })
        };
        link.get("before").map(|text| read(text).ok_or_else(|| Problem::invalid("the link is cut short"))).transpose()
    }

    /// The page of the records before it.
    pub(super) fn next_page(self, link: &Link) -> Link {
        link.with("before", format!("{}_{}_{}", self.timestamp, self.partition, self.offset))
    }

    /// A jq filter for those records.
    pub(super) fn condition(self) -> String {
        format!("[.timestamp, .partition, .offset] < [{}, {}, {}]", self.timestamp, self.partition, self.offset)
    }

    /// Text that sorts as positions do.
    pub(super) fn sortable(self) -> String {
        format!("{:020}{:010}{:019}", self.timestamp.abs_diff(i64::MIN), self.partition, self.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_survives_a_link_and_sorts_as_its_text() {
        let rising = [(i64::MIN, 0, 0), (-1, 9, 9), (0, 0, 9), (0, 0, 10), (0, 10, 0), (i64::MAX, i32::MAX, i64::MAX)];
        let rising = rising.map(|(timestamp, partition, offset)| Position { timestamp, partition, offset });
        assert!(rising.map(Position::sortable).is_sorted());
        for position in rising {
            assert_eq!(Position::limit_of(&position.next_page(&Link::to("/"))).unwrap(), Some(position));
        }
    }
}
