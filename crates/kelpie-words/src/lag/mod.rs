//! How far behind a group is.

mod summary;

use kelpie_ops::lag::{CatchUp, Flag, PartitionLag, Rates};
use kelpie_wire::Timestamp;

pub use self::summary::{Gravity, Summary};
use crate::{Tone, cell, count, duration};

/// What a partition's figures alone would hide. It is empty if there is nothing.
pub fn remark(partition_lag: &PartitionLag, now: Timestamp) -> (Tone, String) {
    match (partition_lag.failure(), partition_lag.flag(now)) {
        (Some(error), _) => (Tone::Failure, format!("failed: {error}")),
        (_, Some(flag @ (Flag::NoCommit(0) | Flag::ReadDenied))) => (Tone::Plain, meaning(flag)),
        (_, Some(flag)) => (Tone::Warning, meaning(flag)),
        (None, None) => (Tone::Plain, String::new()),
    }
}

fn meaning(flag: Flag) -> String {
    match flag {
        Flag::PassedByRetention(lost) => format!("retention passed the commit: {} lost", count(lost, "record")),
        Flag::BeyondEnd => "the commit is beyond the end of the log".to_owned(),
        Flag::ReadDenied => "the age takes the right to Read".to_owned(),
        Flag::NoCommit(0) => "no commit yet".to_owned(),
        Flag::NoCommit(backlog) => format!("no commit yet, and the log holds {}", count(backlog, "record")),
        Flag::OutOfOrder => "the next record's timestamp is out of order, so this goes by its neighbours".to_owned(),
        Flag::OpenTransaction => "waiting at an open transaction".to_owned(),
        Flag::NoTimestamp => "the next record has no timestamp".to_owned(),
        Flag::FutureTimestamp => "the next record's timestamp is in the future".to_owned(),
    }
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
