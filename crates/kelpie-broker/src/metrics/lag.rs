//! How far behind each group is, read from the logs when it is asked for.

use std::ops::ControlFlow;
use std::sync::Arc;

use kelpie_log::{Cursor, Io, Limit, ReadError, StorageError, View};
use kelpie_metrics::{Page, PartitionLag};
use kelpie_wire::batch::{self, Batch, Header, MAX_DECOMPRESSED_BYTES, Moment};
use kelpie_wire::{Offset, Timestamp};

use crate::clock;
use crate::replicas::Catalog;

/// The record that is wanted is nearly always in the first batch.
const STEP: Limit = Limit { max_bytes: 4 << 10, at_least_one: true };

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Commit {
    group: String,
    topic: String,
    partition: i32,
    offset: Offset,
}

impl From<(&str, &str, i32, Offset)> for Commit {
    fn from((group, topic, partition, offset): (&str, &str, i32, Offset)) -> Self {
        Self { group: group.to_owned(), topic: topic.to_owned(), partition, offset }
    }
}

/// Blocks.
pub(super) fn write(mut page: Page, catalog: &Catalog, mut commits: Vec<Commit>) -> Page {
    // Some clients commit -1 to mean that they have no position.
    commits.retain(|commit| commit.offset >= Offset(0));
    commits.sort();
    let now = clock::now();
    let rows = commits.iter().map(|Commit { group, topic, partition, offset }| {
        let view =
            catalog.held(catalog.topic(topic), *partition, None).ok().and_then(|led| Some(led.view().ok()?.clone()));
        // A scrape does not wait for tiered storage.
        let is_local = |view: &&Arc<View>| view.start().max(*offset) >= view.local_start();
        let seconds = view.as_ref().filter(is_local).and_then(|view| match oldest_unread(view, *offset).ok()? {
            None => (*offset <= view.high_watermark().offset()).then_some(0.0),
            Some(time) => (time > Timestamp::NONE).then(|| clock::seconds_between(time, now)),
        });
        let records = view.map(|view| view.high_watermark().offset() - *offset);
        PartitionLag { group, topic, partition: *partition, committed: offset.0, records, seconds }
    });
    kelpie_metrics::write_lag(&mut page, &rows.collect::<Vec<_>>());
    page
}

/// The time of the first record from `from` on that is neither a marker nor aborted.
fn oldest_unread(view: &View, from: Offset) -> Result<Option<Timestamp>, StorageError> {
    let (mut position, mut cursor) = (from.max(view.start()), Cursor::default());
    loop {
        let place =
            view.locate(position, view.high_watermark(), &mut cursor, Io::Blocking).map_err(ReadError::into_storage)?;
        let mut batches =
            view.load(place, STEP, &mut cursor, Io::Blocking).map_err(ReadError::into_storage)?.into_bytes()?;
        if batches.is_empty() {
            return Ok(None);
        }
        let aborted = view.aborted(position, cursor.offset(), Io::Blocking).map_err(ReadError::into_storage)?;
        let is_aborted = |header: &Header| {
            let mut own = aborted.iter().filter(|aborted| aborted.producer == header.producer.id);
            header.attributes.is_transactional()
                && own.any(|it| (it.first_offset..it.last_offset).contains(&header.base_offset))
        };
        while let Ok(Batch { header, body }) = Batch::split_from(&mut batches) {
            if header.attributes.is_control() || is_aborted(&header) {
                continue;
            }
            let first = batch::skim(&header, &body, MAX_DECOMPRESSED_BYTES, |record| match record.moment {
                Moment { offset, timestamp } if offset >= position => ControlFlow::Break(timestamp),
                _ => ControlFlow::Continue(()),
            });
            // A record that cannot be read has no time that is known.
            if let Some(time) = first.unwrap_or(Some(Timestamp::NONE)) {
                return Ok(Some(time));
            }
        }
        position = cursor.offset().max(position + 1);
    }
}
