//! How long the next record that a group would get has waited. It is read from the log, so it may be slow.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_fetch::source::ReadableLog;
use kelpie_host::collections::HashMap;
use kelpie_host::threads::give_way;
use kelpie_log::{Cursor, Io, Limit, View};
use kelpie_metrics::Measurement;
use kelpie_replicas::{Partition, clock};
use kelpie_wire::arrival::Neighbourhood;
use kelpie_wire::batch::{self, Batch, Header, MAX_DECOMPRESSED_BYTES};
use kelpie_wire::{Offset, Timestamp, Uuid};
use parking_lot::Mutex;
use tokio::time::Instant;

/// The records that are wanted are nearly always in the first batch or two.
const STEP: Limit = Limit { max_bytes: 4 << 10, at_least_one: true };
/// How long the read that is under way at the deadline may take, before its disk is given up on.
const LAST_READ: Duration = Duration::from_millis(100);

/// A partition's serial, an offset in it, and whether the reader gets aborted records. Groups that stand at the same one share a read.
pub(super) type Position = (u64, Offset, bool);
pub(super) type Wanted = BTreeMap<Position, (Arc<Partition>, Arc<View>)>;
/// In seconds. `None` if the record has no timestamp or cannot be read.
type Found = Vec<(Position, Option<f64>)>;

/// A reader for each directory, by its id, so that a disk which hangs costs only its own partitions.
#[derive(Default)]
pub(super) struct Ages(Mutex<HashMap<Uuid, Arc<Reader>>>);

#[derive(Default)]
struct Reader {
    measurement: Measurement<Found>,
    /// The last that it tried. The next scrape goes on from there, so that where time is short each gets its turn.
    last: Mutex<Position>,
}

impl Ages {
    /// Leaves out those that there was no time for.
    pub(super) async fn read(
        &self,
        wanted: Wanted,
        now: Timestamp,
        deadline: Instant,
    ) -> HashMap<Position, Option<f64>> {
        let mut by_directory = HashMap::<Uuid, Wanted>::default();
        for (position, (partition, view)) in wanted {
            by_directory.entry(partition.log().directory().id()).or_default().insert(position, (partition, view));
            give_way();
        }
        let read = |(directory, wanted): (Uuid, Wanted)| {
            let reader = Arc::clone(self.0.lock().entry(directory).or_default());
            let own = Arc::clone(&reader);
            async move {
                reader.measurement.blocking_by(deadline + LAST_READ, move || own.read(wanted, now, deadline)).await
            }
        };
        join_all(by_directory.into_iter().map(read)).await.into_iter().flatten().flatten().collect()
    }
}

impl Reader {
    /// Blocks.
    fn read(&self, wanted: Wanted, now: Timestamp, deadline: Instant) -> Found {
        let (last, mut found) = (*self.last.lock(), Vec::new());
        let (later, earlier): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|(position, _)| *position > last);
        for (position @ (_, offset, gets_aborted), (partition, view)) in later.into_iter().chain(earlier) {
            *self.last.lock() = position;
            let next = oldest_unread(&view, offset, gets_aborted, deadline);
            if let Some(damage) = view.damage_in(offset) {
                partition.found_damage(&damage);
            }
            if Instant::now() >= deadline {
                break;
            }
            let age = next.and_then(|next| match next.record() {
                None => Some(0.0),
                Some(_) => next.arrival(now).time().map(|time| clock::seconds_between(time, now)),
            });
            found.push((position, age));
            give_way();
        }
        found
    }
}

/// The first record from `from` on that the reader gets, and its neighbours, if they can be read in time.
fn oldest_unread(view: &View, from: Offset, gets_aborted: bool, deadline: Instant) -> Option<Neighbourhood> {
    let (mut neighbourhood, mut cursor) = (Neighbourhood::default(), Cursor::default());
    let (start, end) = (Neighbourhood::start(from).max(view.start()).max(view.local_start()), view.high_watermark());
    let mut position = start;
    while position < end.offset() {
        if Instant::now() >= deadline {
            return None;
        }
        let place = view.locate(position, end, &mut cursor, Io::Blocking).ok()?;
        let mut batches = view.load(place, STEP, &mut cursor, Io::Blocking).ok()?.into_bytes().ok()?;
        if batches.is_empty() {
            break;
        }
        let aborted = view.aborted(position, cursor.offset(), Io::Blocking).ok()?;
        let is_aborted = |header: &Header| {
            let mut own = aborted.iter().filter(|aborted| aborted.producer == header.producer.id);
            header.attributes.is_transactional()
                && own.any(|it| (it.first_offset..it.last_offset).contains(&header.base_offset))
        };
        while let Ok(Batch { header, body }) = Batch::split_from(&mut batches) {
            if header.attributes.is_control() || (!gets_aborted && is_aborted(&header)) {
                continue;
            }
            let full = batch::skim(&header, &body, MAX_DECOMPRESSED_BYTES, |record| match record.moment {
                moment if moment.offset >= start => neighbourhood.push(from, moment),
                _ => ControlFlow::Continue(()),
            });
            if full.ok()?.is_some() {
                return Some(neighbourhood);
            }
        }
        position = cursor.offset().max(position + 1);
    }
    Some(neighbourhood)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::TestNode;

    /// The offsets, of the three that there are, whose ages are found by the deadline.
    async fn found(ages: &Ages, broker: &TestNode, time: Duration) -> Vec<i64> {
        let partition = Arc::clone(broker.orders().partition(0).unwrap());
        let want =
            |offset| ((partition.serial, Offset(offset), false), (Arc::clone(&partition), partition.log().view()));
        let found = ages.read((0..3).map(want).collect(), broker.now(), Instant::now() + time).await;
        Vec::from_iter((0..3).filter(|&offset| found.get(&want(offset).0).is_some_and(Option::is_some)))
    }

    #[tokio::test]
    #[expect(clippy::await_holding_lock, reason = "it is what makes the reader hang")]
    async fn a_disk_that_hangs_is_waited_for_once_and_gives_no_age() {
        const AMPLE: Duration = Duration::from_secs(3600);
        let (broker, ages) = (TestNode::with_orders().await, Ages::default());
        assert_eq!(found(&ages, &broker, AMPLE).await, [0, 1, 2]);

        let reader = Arc::clone(ages.0.lock().values().next().unwrap());
        let _hang = reader.last.lock();
        assert_eq!(found(&ages, &broker, Duration::ZERO).await, [0; 0]);
        assert_eq!(found(&ages, &broker, AMPLE).await, [0; 0]);
    }
}
