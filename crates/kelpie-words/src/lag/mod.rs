//! How far behind a group is.

mod summary;

use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_ops::GroupKind;
use kelpie_ops::lag::{CatchUp, Flag, PartitionLag, Rates};
use kelpie_wire::Timestamp;

pub use self::summary::{Gravity, Summary};
use crate::{Tone, cell, count, duration, position};

/// What a partition's figures alone would hide. It is empty if there is nothing.
pub fn remark(partition_lag: &PartitionLag, now: Timestamp) -> (Tone, String) {
    let kind = partition_lag.kind();
    match (partition_lag.failure(), partition_lag.flag(now)) {
        (Some(error), _) => (Tone::Failure, format!("failed: {error}")),
        (_, Some(flag @ (Flag::NoCommit(0) | Flag::ReadDenied | Flag::FinishedPastStart(_)))) => {
            (Tone::Plain, meaning(flag, kind))
        }
        (_, Some(flag)) => (Tone::Warning, meaning(flag, kind)),
        (None, None) => (Tone::Plain, String::new()),
    }
}

fn meaning(flag: Flag, kind: GroupKind) -> String {
    let position = position(kind);
    match flag {
        Flag::PassedByRetention(lost) if kind == GroupKind::Share => {
            format!("retention passed the start offset: at least {} lost", count(lost, "record"))
        }
        Flag::PassedByRetention(lost) => format!("retention passed the commit: {} lost", count(lost, "record")),
        Flag::BeyondEnd => format!("the {position} is beyond the end of the log"),
        Flag::ReadDenied => "the age takes the right to Read".to_owned(),
        Flag::NoCommit(0) => format!("no {position} yet"),
        Flag::NoCommit(backlog) => format!("no {position} yet, and the log holds {}", count(backlog, "record")),
        Flag::OutOfOrder => "the next record's timestamp is out of order, so this goes by its neighbours".to_owned(),
        Flag::OpenTransaction => "waiting at an open transaction".to_owned(),
        Flag::NoTimestamp => "the next record has no timestamp".to_owned(),
        Flag::FutureTimestamp => "the next record's timestamp is in the future".to_owned(),
        Flag::FinishedPastStart(finished) => format!("{} finished past the start offset", count(finished, "record")),
    }
}

/// Why a partition fails a check that no record has waited for longer than `max`.
pub fn over_limit(
    group: &str,
    partition: &TopicPartition,
    lag: &PartitionLag,
    max: Duration,
    now: Timestamp,
) -> String {
    let (max, position) = (duration(max), position(lag.kind()));
    let unknown =
        |cause| format!("Group {group} may be more than {max} behind: its next record in {partition} {cause}.");
    let mut sentence = match (lag.age(now).map(duration), lag.next_record()) {
        (Some(age), _) if lag.finished().at_most > 0 => {
            format!("Group {group} is up to {age} behind in {partition}, which is more than {max}.")
        }
        (Some(age), _) => format!("Group {group} is {age} behind in {partition}, which is more than {max}."),
        _ if lag.flag(now) == Some(Flag::BeyondEnd) => {
            format!("Group {group} has no place in {partition}: its {position} is beyond the end of the log.")
        }
        _ if lag.lacks_start_offset() => unknown("is not known"),
        (None, None) => unknown("is closed to this user"),
        (None, Some(next)) if next.timestamp > now => unknown("is stamped in the future"),
        (None, Some(_)) => unknown("has no time"),
    };
    if lag.committed.is_none() {
        sentence +=
            &format!(" It has no {position} there; if its consumers start at the end, add --ignore-uncommitted.");
    }
    sentence
}

/// The records that come in each second, those that go out, and the time to catch up.
pub fn rate_cells(rates: Option<Rates>) -> [String; 3] {
    let speed = |speed: fn(Rates) -> f64| cell(rates.map(|rates| format!("{:.1}", speed(rates))));
    let catch_up = rates.map(|rates| match rates.catch_up {
        CatchUp::CaughtUp => "done".to_owned(),
        CatchUp::In(time) => duration(time),
        CatchUp::Never => "never".to_owned(),
    });
    [speed(|rates| rates.produced), speed(|rates| rates.consumed), cell(catch_up)]
}
