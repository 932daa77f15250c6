//! How lag changes from one report to the next.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use kelpie_client::TopicPartition;
use kelpie_wire::{Offset, Str};

use super::{PartitionLag, Report};

/// Consumers commit every few seconds, so a rate over less than several commits would swing between zero and double.
const WINDOW: Duration = Duration::from_secs(30);

/// The recent past of every row in a series of reports.
#[derive(Debug, Default)]
pub struct Trend(HashMap<(Str, TopicPartition), History>);

/// Offsets a second, and where they lead.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rates {
    /// How fast the end moves.
    pub produced: f64,
    /// How fast the commit moves, or a share group finishes records.
    pub consumed: f64,
    /// When the two will meet.
    pub catch_up: CatchUp,
}

/// When a group will have caught up. The later is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CatchUp {
    /// It has.
    CaughtUp,
    /// After this long, if the rates hold.
    In(Duration),
    /// Not at these rates.
    Never,
}

impl Trend {
    /// Takes in a report, and forgets the rows that it lacks or has no figures for.
    pub fn record(&mut self, report: &Report, at: Instant) {
        let mut earlier = std::mem::take(&mut self.0);
        for (name, lag) in &report.groups {
            for (partition, partition_lag) in lag.iter().flat_map(|lag| &lag.partitions) {
                let Some(sample) = Sample::of(partition_lag, at) else { continue };
                let key = (name.clone(), partition.clone());
                let mut history = earlier.remove(&key).unwrap_or_default();
                history.push(sample);
                self.0.insert(key, history);
            }
        }
    }

    /// A row's rates, once it has been in two reports.
    pub fn rates(&self, group: &Str, partition: &TopicPartition) -> Option<Rates> {
        self.0.get(&(group.clone(), partition.clone()))?.rates()
    }
}

#[derive(Debug, Clone, Copy)]
struct Sample {
    at: Instant,
    committed: Offset,
    /// How many offsets a share group has finished past that.
    finished: i64,
    end: Offset,
    is_caught_up: bool,
}

impl Sample {
    fn of(partition_lag: &PartitionLag, at: Instant) -> Option<Self> {
        let is_caught_up = partition_lag.is_caught_up();
        let finished = partition_lag.records().map(|_| partition_lag.finished().at_least)?;
        Some(Self { at, committed: partition_lag.committed?, finished, end: partition_lag.bounds?.end, is_caught_up })
    }
}

#[derive(Debug, Default)]
struct History(VecDeque<Sample>);

impl History {
    fn push(&mut self, sample: Sample) {
        // After a rewind or a truncation, what came before says nothing about speed.
        if self.0.back().is_some_and(|last| sample.committed < last.committed || sample.end < last.end) {
            self.0.clear();
        }
        self.0.push_back(sample);
        while self.0.get(1).is_some_and(|second| sample.at - second.at >= WINDOW) {
            self.0.pop_front();
        }
    }

    fn rates(&self) -> Option<Rates> {
        let first = self.0.front()?;
        let last = self.0.back()?;
        let seconds = Some((last.at - first.at).as_secs_f64()).filter(|&seconds| seconds > 0.0)?;
        let produced = (last.end - first.end) as f64 / seconds;
        let consumed = (last.committed - first.committed + last.finished - first.finished).max(0) as f64 / seconds;
        let left = last.end - last.committed - last.finished;
        let catch_up = match Duration::try_from_secs_f64(left as f64 / (consumed - produced)) {
            _ if last.is_caught_up => CatchUp::CaughtUp,
            Ok(time) => CatchUp::In(time),
            Err(_) => CatchUp::Never,
        };
        Some(Rates { produced, consumed, catch_up })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each sample is a second, a commit and an end.
    fn rates(samples: &[(u64, i64, i64)]) -> Option<(f64, f64, CatchUp)> {
        let (start, mut history) = (Instant::now(), History::default());
        for &(second, committed, end) in samples {
            let (at, is_caught_up) = (start + Duration::from_secs(second), committed == end);
            history.push(Sample { at, committed: Offset(committed), finished: 0, end: Offset(end), is_caught_up });
        }
        history.rates().map(|rates| (rates.produced, rates.consumed, rates.catch_up))
    }

    #[test]
    fn rates_give_the_time_to_catch_up() {
        assert_eq!(rates(&[(0, 0, 100), (2, 40, 120)]), Some((10.0, 20.0, CatchUp::In(Duration::from_secs(8)))));
        assert_eq!(rates(&[(0, 0, 100), (2, 10, 120)]), Some((10.0, 5.0, CatchUp::Never)));
        assert_eq!(rates(&[(0, 0, 100), (2, 0, 100)]), Some((0.0, 0.0, CatchUp::Never)));
        assert_eq!(rates(&[(0, 0, 100), (2, 100, 100)]), Some((0.0, 50.0, CatchUp::CaughtUp)));
    }

    #[test]
    fn a_share_group_consumes_while_its_start_offset_stands() {
        let (start, mut history) = (Instant::now(), History::default());
        for (second, finished) in [(0, 0), (2, 50)] {
            let at = start + Duration::from_secs(second);
            history.push(Sample { at, committed: Offset(0), finished, end: Offset(100), is_caught_up: false });
        }
        let catch_up = CatchUp::In(Duration::from_secs(2));
        assert_eq!(history.rates(), Some(Rates { produced: 0.0, consumed: 25.0, catch_up }));
    }

    #[test]
    fn only_the_recent_past_counts() {
        assert_eq!(rates(&[(0, 0, 100)]), None);
        assert_eq!(rates(&[(0, 50, 100), (2, 0, 100)]), None, "a rewind");
        assert_eq!(rates(&[(0, 0, 100), (10, 50, 100), (40, 50, 100)]), Some((0.0, 0.0, CatchUp::Never)));
    }
}
