//! The arguments that say which part of a log is read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use kelpie_ops::replay::{self, Query};
use kelpie_ops::{Lateness, Target, When};
use kelpie_wire::{Offset, Timestamp};
use tokio::time::Instant;

use crate::advice;
use crate::clock::{Announce, Clock, now};
use crate::exit::UsageError;
use crate::terminal::{self, words};

const HEADING: &str = "Range";

#[derive(Debug, clap::Args)]
pub(crate) struct RangeOptions {
    /// Start at this time: now, -2h, '90m ago', 14:05, '2026-12-25 14:05', a date, RFC 3339, epoch milliseconds,
    /// earliest or latest
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true, default_value = "earliest", help_heading = HEADING)]
    from: String,
    /// Stop before this time [default: latest, or never with --follow]
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true, help_heading = HEADING)]
    until: Option<String>,
    #[command(flatten)]
    pub(crate) places: PlaceOptions,
    /// Start these partitions at these offsets
    #[arg(long, value_name = "P:OFFSET,...", value_parser = places, requires = "ends", hide = true)]
    starts: Option<BTreeMap<i32, Offset>>,
    /// Only these partitions, each up to this offset, which is left out
    #[arg(long, value_name = "P:OFFSET,...", value_parser = places, conflicts_with = "follow", hide = true)]
    ends: Option<BTreeMap<i32, Offset>>,
    /// Trust no lookup, and read the whole log
    #[arg(long, help_heading = HEADING)]
    scan: bool,
    /// Wait for new records, until Ctrl-C or the time in --until
    #[arg(short, long, help_heading = HEADING)]
    follow: bool,
    /// Read and show times in UTC instead of local time
    #[arg(long, help_heading = HEADING)]
    utc: bool,
}

/// The part of a range that `timeline` has too. The command must have a `--scan`.
#[derive(Debug, clap::Args)]
pub(crate) struct PlaceOptions {
    /// Stop reading once the log is this far past --until, and miss any record that came later than that
    #[arg(long, value_name = "DURATION", value_parser = words::parse_duration, conflicts_with = "scan", help_heading = HEADING)]
    late: Option<Duration>,
    /// Only the offsets from A up to B, which is left out, in each partition; also A.., ..B, A..=B, or A alone
    #[arg(long, value_name = "A..B", value_parser = offsets, help_heading = HEADING)]
    offsets: Option<Range<Offset>>,
    /// Start at this group's commits
    #[arg(long, value_name = "GROUP", help_heading = HEADING)]
    from_group: Option<String>,
    /// How long to wait for an open transaction that hides records in the range
    #[arg(long, value_name = "DURATION", value_parser = words::parse_duration, default_value = "30s", help_heading = HEADING)]
    pub(crate) transaction_wait: Duration,
}

impl RangeOptions {
    pub(crate) fn clock(&self) -> Clock {
        Clock::new(self.utc)
    }

    /// Whether only Ctrl-C ends it.
    pub(crate) fn is_endless(&self) -> bool {
        self.follow && self.until.is_none()
    }

    pub(crate) fn follows(&self) -> bool {
        self.follow
    }

    pub(crate) fn query(&self, target: Target, clock: &Clock) -> Result<Query, UsageError> {
        let from = clock.parse(&self.from)?;
        // A range that follows from one end of the log means the next time that the clock shows its `--until`.
        let start = if self.follow && !matches!(from, When::Time(_)) { "now" } else { &self.from };
        let until = self.until.as_deref().map(|text| clock.parse_end(text, start)).transpose()?;
        let has_last_offset = self.places.offsets.as_ref().is_some_and(|offsets| offsets.end < Offset(i64::MAX));
        match (from, until) {
            (When::Time(from), Some(When::Time(until))) if from > until => {
                let from = clock.show(from);
                let until = clock.show(until);
                Err(UsageError(format!("--from ({from}) is after --until ({until})")))
            }
            (_, Some(When::Earliest | When::Latest)) if self.follow => {
                Err(UsageError("--follow waits for new records, so --until can only be a time".into()))
            }
            _ if self.follow && has_last_offset => Err(UsageError(
                "--follow waits for new records, so --offsets can only have a start, as in 640..".into(),
            )),
            _ => Ok(Query {
                starts: self.starts.clone().unwrap_or_default(),
                ends: self.ends.clone(),
                scan: self.scan,
                follow: self.follow,
                ..self.places.query(target, from, until.unwrap_or(When::Latest))
            }),
        }
    }

    /// Says how the times were read.
    pub(crate) fn announce(&self, query: &Query, clock: &Clock) {
        clock.announce(&self.from, query.from);
        if let Some(text) = &self.until {
            clock.announce(text, query.until);
        }
        if matches!(query.from, When::Time(_)) && query.from == query.until {
            terminal::note("The range is empty, since --until is not included. A whole day runs until the next one.");
        }
    }

    /// The options as they were written, since `-2h` moves with the clock.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let PlaceOptions { late, offsets, from_group, .. } = &self.places;
        let listed = |option, places: &BTreeMap<i32, Offset>| {
            let places: Vec<_> = places.iter().map(|(partition, offset)| format!("{partition}:{offset}")).collect();
            format!("{option}={}", places.join(","))
        };
        let options = [
            Some(format!("--from {}", self.from.trim())),
            self.until.as_ref().map(|until| format!("--until {}", until.trim())),
            self.utc.then(|| "--utc".to_owned()),
            late.map(|late| format!("--late {}s", late.as_secs_f64())),
            self.scan.then(|| "--scan".to_owned()),
            self.follow.then(|| "--follow".to_owned()),
            offsets.as_ref().map(|offsets| format!("--offsets {}..{}", offsets.start, offsets.end)),
            self.starts.as_ref().map(|starts| listed("--starts", starts)),
            self.ends.as_ref().map(|ends| listed("--ends", ends)),
            from_group.as_deref().map(|group| advice::line(["--from-group", group].into_iter())),
        ];
        options.into_iter().flatten().collect()
    }
}

impl PlaceOptions {
    pub(crate) fn is_given(&self) -> bool {
        self.late.is_some() || self.offsets.is_some() || self.from_group.is_some()
    }

    pub(crate) fn query(&self, target: Target, from: When, until: When) -> Query {
        Query {
            from,
            until,
            offsets: self.offsets.clone(),
            group: self.from_group.as_deref().map(Into::into),
            ..Query::of(target)
        }
    }

    pub(crate) fn lateness(&self) -> Option<Lateness> {
        self.late.map(|limit| Lateness { limit, now: now() })
    }

    /// When the clock shows that no more records from before a time can arrive, if it ever does.
    pub(crate) fn closes_at(&self, until: Timestamp) -> Option<Instant> {
        let time = jiff::Timestamp::from_millisecond(self.lateness().map_or(until, |it| it.horizon(until)).0).ok()?;
        Instant::now().checked_add(Duration::try_from(time.duration_since(jiff::Timestamp::now())).unwrap_or_default())
    }

    /// What to do about an error that one of these options would mend.
    pub(crate) fn remedy(&self, error: &anyhow::Error) -> Option<String> {
        let waited = words::duration(self.transaction_wait);
        let is_held = matches!(error.downcast_ref(), Some(replay::Error::OpenTransaction(..)));
        is_held.then(|| format!("raise --transaction-wait to wait for longer than {waited}"))
    }
}

fn offsets(text: &str) -> Result<Range<Offset>, &'static str> {
    let number = |text: &str, otherwise: Option<i64>| match text.trim() {
        "" => otherwise,
        digits => digits.parse().ok().filter(|&offset| offset >= 0),
    };
    let after = |text| number(text, None).map(|offset: i64| offset.saturating_add(1));
    let (start, end) = match text.split_once("..") {
        Some((start, end)) if let Some(last) = end.strip_prefix('=') => (number(start, Some(0)), after(last)),
        Some((start, end)) => (number(start, Some(0)), number(end, Some(i64::MAX))),
        None => (number(text, None), after(text)),
    };
    match start.zip(end).ok_or("offsets are like 100..200, 100.., ..200, 100..=199 or 100")? {
        (start, end) if start < end => Ok(Offset(start)..Offset(end)),
        _ => Err("the range is empty, since its end is left out; write A alone for one offset"),
    }
}

/// An empty list is one of no partitions.
fn places(text: &str) -> Result<BTreeMap<i32, Offset>, &'static str> {
    let place = |pair: &str| {
        let (partition, offset) = pair.split_once(':')?;
        let (partition, offset) = (partition.parse().ok()?, offset.parse().ok()?);
        (partition >= 0 && offset >= 0).then_some((partition, Offset(offset)))
    };
    text.split_terminator(',').map(place).collect::<Option<_>>().ok_or("the list is like 0:640,1:702")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_pairs_of_numbers() {
        assert_eq!(places("0:640,7:0"), Ok([(0, Offset(640)), (7, Offset(0))].into()));
        assert_eq!(places(""), Ok([].into()));
        assert!(["0", "0:", "-1:5", "0:-1", "0:1,,1:1"].into_iter().all(|text| places(text).is_err()));
    }

    #[test]
    fn offsets_are_read_as_people_write_them() {
        for (text, expected) in
            [("5..9", 5..9), (" 5 .. 9 ", 5..9), ("5..=9", 5..10), ("5..", 5..i64::MAX), ("..9", 0..9), ("5", 5..6)]
        {
            assert_eq!(offsets(text), Ok(Offset(expected.start)..Offset(expected.end)), "{text}");
        }
        for text in ["", "5-9", "9..5", "5..5", "-1..5", "5...9", "..=", "1,000..2,000"] {
            assert!(offsets(text).is_err(), "{text}");
        }
    }
}
