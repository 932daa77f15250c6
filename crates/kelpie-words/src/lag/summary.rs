//! A group's lag in all its partitions together.

use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_ops::lag::{GroupLag, PartitionLag, Rates, Trend};
use kelpie_wire::{Str, Timestamp};

use super::remark;
use crate::{Tone, cell, duration};

/// How badly a group is behind. The greater is the worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gravity {
    has_failed: bool,
    waited: Option<Duration>,
    records: Option<i64>,
}

impl Gravity {
    /// That of a group that could not be measured at all.
    pub const UNMEASURED: Self = Self { has_failed: true, waited: None, records: None };
}

/// A group's lag in all its partitions together.
#[derive(Debug, Clone)]
pub struct Summary {
    /// What to sort groups by.
    pub gravity: Gravity,
    /// How many records wait, if that is known of every partition.
    pub records: Option<i64>,
    /// `oldest` in words, with a `+` if a record of unknown age may have waited longer.
    pub behind: String,
    /// The longest that a record is known to have waited.
    pub oldest: Option<Duration>,
    /// The partition that is furthest behind, unless all have caught up.
    pub worst: Option<TopicPartition>,
    /// The partitions' rates added up, once the trend has any.
    pub rates: Option<Rates>,
    /// How much the remark matters.
    pub tone: Tone,
    /// The gravest of the partitions' remarks. It is empty if there is none.
    pub remark: String,
}

impl Summary {
    /// Sums a group up. Without a trend, it has no rates.
    pub fn of(name: &Str, lag: &GroupLag, now: Timestamp, trend: Option<&Trend>) -> Self {
        let records = |it: &PartitionLag| it.waiting().map(|records| records.max(0));
        let age = |it: &PartitionLag| if it.is_caught_up() { Some(Duration::ZERO) } else { it.age(now) };
        // What is not known of a partition may be worse than any other that has caught up.
        let gravity =
            |it: &PartitionLag| (it.failure().is_some(), Some(age(it).unwrap_or(Duration::from_nanos(1))), records(it));
        let worst = lag.partitions.iter().filter(|(_, it)| !it.is_caught_up()).max_by_key(|(_, it)| gravity(it));
        let total = lag.partitions.values().try_fold(0, |sum: i64, it| Some(sum.saturating_add(records(it)?)));
        let oldest = lag.partitions.values().filter_map(age).max();
        let behind = match oldest.map(duration) {
            known if lag.partitions.values().all(|it| age(it).is_some()) => cell(known),
            Some(known) if oldest > Some(Duration::ZERO) => format!("{known}+"),
            _ => cell(None::<String>),
        };
        let flagged = lag
            .partitions
            .iter()
            .map(|(partition, it)| (partition, remark(it, now)))
            .filter(|(_, (tone, _))| *tone != Tone::Plain);
        let flagged = flagged
            .min_by_key(|&(partition, (tone, _))| (tone != Tone::Failure, Some(partition) != worst.map(|it| it.0)));
        let (tone, remark) =
            flagged.map_or((Tone::Plain, String::new()), |(it, (tone, remark))| (tone, format!("{it}: {remark}")));
        let rates = trend.and_then(|trend| lag.partitions.keys().filter_map(|it| trend.rates(name, it)).reduce(add));
        let (has_failed, waited, _) = worst.map_or((false, None, None), |(_, it)| gravity(it));
        let gravity = Gravity { has_failed, waited, records: total };
        let worst = worst.map(|(partition, _)| partition.clone());
        Self { gravity, records: total, behind, oldest, worst, rates, tone, remark }
    }
}

fn add(one: Rates, other: Rates) -> Rates {
    Rates {
        produced: one.produced + other.produced,
        consumed: one.consumed + other.consumed,
        catch_up: one.catch_up.max(other.catch_up),
    }
}
