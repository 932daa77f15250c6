//! Brokers that start with a wall clock far from the last time on record, which to them is a jump.

use kelpie_wire::batch::BatchBuilder;
use tempfile::TempDir;

use super::*;
use crate::fixture::{ORDERS, TestReplicas};

const DAY: Duration = Duration::from_hours(24);
const HOUR: Duration = Duration::from_hours(1);

fn reviewed(settle: Duration, last_known: Timestamp) -> Clock {
    let clock = Clock::new(settle, Some(last_known));
    assert_eq!(clock.now().for_expiry(), Timestamp(0), "the others have yet to be asked");
    clock.review();
    clock
}

#[test]
fn stamps_take_the_later_time_and_expiry_the_earlier_whichever_way_the_clock_has_jumped() {
    let start = wall();
    let (past, future) = (before(start, 30 * DAY), after(start, 30 * DAY));
    for (why, now, earliest, latest) in [
        ("forwards", reviewed(HOUR, past).now(), past, start),
        ("backwards", reviewed(HOUR, future).now(), start, future),
        ("it has settled", reviewed(Duration::ZERO, past).now(), start, start),
    ] {
        assert!((earliest..after(earliest, HOUR)).contains(&now.for_expiry()), "{why}");
        assert!((latest..after(latest, HOUR)).contains(&now.for_stamps()), "{why}");
    }
    assert_eq!(reviewed(HOUR, before(start, RESTART_TOLERANCE / 2)).now().doubt(), Duration::ZERO);
}

#[tokio::test]
async fn a_clock_that_is_ahead_deletes_nothing_by_age_and_retention_by_size_goes_on() {
    let (directory, right_time) = (TempDir::new().unwrap(), before(wall(), 30 * DAY));
    drop(kelpie_log::DataDir::open_all(&[directory.path().into()], NodeId(1), None, 0).unwrap());
    memo::write(directory.path(), right_time).unwrap();
    let broker = TestReplicas::without_records(directory, &[]).await;
    let catalog = broker.catalog();
    let led = catalog.led(catalog.topic(ORDERS), 0, None).unwrap();
    for time in [before(right_time, 8 * DAY), right_time] {
        let mut batch = BatchBuilder::default();
        batch.push(time, None, Some(&[0; 200]));
        let (appended, _) = led.append_own(batch.finish(), None, wall()).unwrap();
        led.partition.log().sync_through(appended.base_offset + 1).unwrap();
    }
    broker.clock().review();
    broker.tidy(&catalog);
    assert_eq!(led.partition.log().peek().start().0, 1, "only what is over a week old by either time goes");

    broker.configure_orders(&[("retention.bytes", "0")]).await;
    broker.tidy(&catalog);
    assert_eq!(broker.size_of_orders(), 0);
}
