//! The same group, reading its partition as a queue.

use super::*;
use crate::{Delivery, Finished, Progress};

/// Three members share the partition, and have finished so many offsets past the start offset.
fn sharing(start: i64, finished: i64) -> Sample {
    let lag = 100 - start - finished;
    let mut sample = at(if lag == 0 { 100 } else { start }).with(|it| {
        it.committed = Some(Offset(start));
        it.progress = Some(Progress { lag: Some(lag), finished: Finished { at_least: finished, at_most: finished } });
    });
    sample.lag.group.protocol_type = "share".into();
    sample.lag.group.members = ["a", "b", "c"].map(|id| Member { id: id.into(), ..member() }).into();
    sample
}

fn after(seconds: u64, samples: impl IntoIterator<Item = Sample>) -> (Status, Vec<Cause>) {
    let delivery = Delivery { lock_duration: Some(Duration::from_secs(10)), ..Delivery::default() };
    diagnose(Application::ShareConsumers(delivery), seconds, samples)
}

#[test]
fn finishing_records_is_moving_wherever_the_start_offset_is() {
    assert_eq!(after(6, [sharing(50, 0), sharing(50, 5)]), (Status::Moving, vec![]));
    assert_eq!(after(6, [sharing(50, 5), sharing(55, 5)]), (Status::Moving, vec![]));
    assert_eq!(after(6, [sharing(50, 5), sharing(50, 50)]), (Status::CaughtUp, vec![]));
    assert_eq!(watch([sharing(50, 5), sharing(55, 3)]).advanced(), 3);
}

#[test]
fn a_record_holds_the_start_offset_only_once_its_lock_has_had_time_to_run_out() {
    let rest_is_done = || [sharing(50, 49), sharing(50, 49)];
    assert_eq!(after(6, rest_is_done()), (Status::Unknown, vec![Cause::UnfinishedRecord]));
    assert_eq!(after(10, rest_is_done()), (Status::Stalled, vec![Cause::UnfinishedRecord]));
    assert_eq!(after(10, [sharing(50, 5), sharing(50, 30)]).1, [Cause::UnfinishedRecord]);
}

#[test]
fn no_single_member_and_no_rebalance_is_blamed() {
    let mut fewer = sharing(50, 0);
    fewer.lag.group.members.pop();
    assert_eq!(after(10, [sharing(50, 0), fewer]), (Status::Stalled, vec![Cause::NotAcknowledging]));
    assert_eq!(after(6, [sharing(50, 0).without_members()]), (Status::Stalled, vec![Cause::NoMembers]));
}

#[test]
fn records_that_arrive_during_a_look_are_not_taken_for_progress() {
    let blurred = sharing(50, 0).with(|it| it.progress.as_mut().unwrap().finished.at_most = 9);
    assert_eq!(after(10, [sharing(50, 0), blurred]).1, [Cause::NotAcknowledging]);
}

#[test]
fn retention_does_not_stop_it_and_no_start_offset_proves_nothing() {
    assert_eq!(after(6, [sharing(2, 0), sharing(3, 0)]), (Status::Moving, vec![]));
    let unstarted = sharing(50, 0).with(|it| (it.committed, it.progress) = (None, Some(Progress::default())));
    assert_eq!(after(60, [unstarted]), (Status::Unknown, vec![Cause::NoStartOffset]));
}
