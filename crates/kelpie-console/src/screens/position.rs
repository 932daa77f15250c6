//! A record's place in a list that is newest first, which is also where the next page begins.
//!
//! Any number of records may have one time, so a time alone would lose some between two pages.

use kelpie_ops::replay::SortKey;
use kelpie_wire::{Offset, Timestamp};
use kelpie_worker::Preview;

use crate::problem::Problem;
use crate::web::link::Link;

pub(super) fn of(&Preview { timestamp, partition, offset, .. }: &Preview) -> SortKey {
    SortKey { timestamp: Timestamp(timestamp), partition, offset: Offset(offset) }
}

/// What all the records on a link's page come before, unless it is the first page.
pub(super) fn limit_of(link: &Link) -> Result<Option<SortKey>, Problem> {
    let read = |text: &str| {
        let [timestamp, partition, offset] = text.split('_').collect::<Vec<_>>()[..] else { return None };
        Some(SortKey {
            timestamp: Timestamp(timestamp.parse().ok()?),
            partition: partition.parse().ok()?,
            offset: Offset(offset.parse().ok()?),
        })
    };
    link.get("before").map(|text| read(text).ok_or_else(|| Problem::invalid("the link is cut short"))).transpose()
}

/// The page of the records before a place.
pub(super) fn next_page(SortKey { timestamp, partition, offset }: SortKey, link: &Link) -> Link {
    link.with("before", format!("{}_{partition}_{}", timestamp.0, offset.0))
}

/// A jq filter for those records.
pub(super) fn condition(SortKey { timestamp, partition, offset }: SortKey) -> String {
    format!("[.timestamp, .partition, .offset] < [{}, {partition}, {}]", timestamp.0, offset.0)
}

/// Text that sorts as places do.
pub(super) fn sortable(SortKey { timestamp, partition, offset }: SortKey) -> String {
    format!("{:020}{partition:010}{:019}", timestamp.0.abs_diff(i64::MIN), offset.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_survives_a_link_and_sorts_as_its_text() {
        let rising = [(i64::MIN, 0, 0), (-1, 9, 9), (0, 0, 9), (0, 0, 10), (0, 10, 0), (i64::MAX, i32::MAX, i64::MAX)];
        let rising = rising.map(|(time, partition, offset)| SortKey {
            timestamp: Timestamp(time),
            partition,
            offset: Offset(offset),
        });
        assert!(rising.map(sortable).is_sorted());
        for position in rising {
            assert_eq!(limit_of(&next_page(position, &Link::to("/"))).unwrap(), Some(position));
        }
    }
}
