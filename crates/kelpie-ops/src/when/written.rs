//! A day, a time of day and a zone, in any order. Programs agree on how each looks, and on little else.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{ToSpan, ZonedDateTime};
use regex::{Captures, Regex};

use super::zone::{self, Zone};
use super::{InvalidWhen, date, pattern};

/// A time of day, after a space or joined to its date as in RFC 3339 and in Apache's logs.
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?:^|[ ,]|(?<date>\d)[T_]|(?<year>\d{4}):)";
    let digits = r"(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,:](?<fraction>\d{1,9})\d*)?)?";
    pattern(&format!(r"{start}(?:{digits}(?: ?(?<half>[ap])\.?m\b)?|(?<whole_hour>\d\d?) ?(?<whole_half>[ap])\.?m\b)"))
});

/// What says nothing new: the name that JavaScript and mail put after an offset, and Go's monotonic clock.
static REMARK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?<offset>(?:GMT| )[+-]\d{4}) \((?u:.)*\)$| m=[+-]\d+\.\d+$"));

/// Kubernetes' logs begin with a letter for the level, the month and the day.
static KLOG_DATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[IWEF](?<month>\d\d)(?<day>\d\d) "));

/// Two times of day, of which the second would otherwise pass for an offset.
static RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?<from>\d\d?:\d\d) ?- ?(?<until>\d\d?:\d\d)$"));

const FILLERS: [&str; 6] = ["", "-", "@", "at", "on", "of"];
const DAYS_FROM_TODAY: [(&str, i8); 3] = [("yesterday", -1), ("today", 0), ("tomorrow", 1)];
const HOURS: [(&str, Time); 2] = [("midnight", Time::midnight()), ("noon", Time::constant(12, 0, 0, 0))];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Day {
    Date(Date),
    FromToday(i8),
}

/// The parts that a text has. It has a day, a weekday or a time.
#[derive(Default)]
pub(super) struct Written {
    day: Option<Day>,
    weekday: Option<Weekday>,
    time: Option<Time>,
    offset: Option<Offset>,
    zone_name: Option<String>,
}

impl Written {
    pub(super) fn read(text: &str, today: Date) -> Result<Self, InvalidWhen> {
        if let Some(range) = RANGE.captures(text)
            && format!("{:0>5}", &range["from"]) < format!("{:0>5}", &range["until"])
        {
            return Err(InvalidWhen::Range(range["from"].to_owned(), range["until"].to_owned()));
        }
        let mut written = Self::default();
        let mut date_parts = vec![];
        let text =
            KLOG_DATE.replace(text, |date: &Captures<'_>| format!("{} {} ", date::month(&date["month"]), &date["day"]));
        let text = REMARK.replace(&text, "$offset");
        written.time =
            CLOCK.captures(&text).map(|clock| time_of_day(&clock).ok_or(InvalidWhen::Unreadable)).transpose()?;
        for word in CLOCK.replace(&text, "$date$year ").split([' ', ',', '[', ']', '(', ')']) {
            written.take(word.trim_end_matches('.'), &mut date_parts).ok_or(InvalidWhen::Unreadable)?;
        }
        if !date_parts.is_empty() {
            fill(&mut written.day, Day::Date(date::read(&date_parts, today)?)).ok_or(InvalidWhen::Unreadable)?;
        }
        let is_empty = written.day.is_none() && written.weekday.is_none() && written.time.is_none();
        if is_empty { Err(InvalidWhen::Unreadable) } else { Ok(written) }
    }

    /// Gives `None` for a word that is no part of a time, or that contradicts an earlier one.
    fn take(&mut self, word: &str, date_parts: &mut Vec<String>) -> Option<()> {
        let is = |known: &str| known.eq_ignore_ascii_case(word);
        if FILLERS.into_iter().any(is) {
            Some(())
        } else if let Some(&(_, days)) = DAYS_FROM_TODAY.iter().find(|(name, _)| is(name)) {
            fill(&mut self.day, Day::FromToday(days))
        } else if let Some(&(_, time)) = HOURS.iter().find(|(name, _)| is(name)) {
            fill(&mut self.time, time)
        } else if let Some(weekday) = date::weekday(word) {
            fill(&mut self.weekday, weekday)
        } else if let Some(offset) = zone::offset(word) {
            fill(&mut self.offset, offset)
        } else if let Some(parts) = word.split(['/', '-']).map(date::part).collect::<Option<Vec<_>>>() {
            date_parts.extend(parts);
            Some(())
        } else if word.starts_with(char::is_alphabetic) {
            fill(&mut self.zone_name, word.to_owned())
        } else {
            // What is left of ISO 8601, such as 20260725T1405Z.
            let pieces = Pieces::parse(word).ok()?;
            pieces.to_numeric_offset().map_or(Some(()), |offset| fill(&mut self.offset, offset))?;
            fill(&mut self.day, Day::Date(pieces.date())).and(fill(&mut self.time, pieces.time()?))
        }
    }

    pub(super) fn is_bare_time(&self) -> bool {
        self.day.is_none() && self.weekday.is_none()
    }

    /// Without a day, it is the last time that the clock showed this: at three in the morning, 14:05 means yesterday.
    pub(super) fn moment(&self, now: &ZonedDateTime) -> Result<ZonedDateTime, InvalidWhen> {
        let time = self.time.unwrap_or_default();
        self.place(now, now, |present| match self.day {
            Some(Day::Date(date)) => Some(date),
            Some(Day::FromToday(days)) => present.date().checked_add(days.days()).ok(),
            None => present.date().series((-1).day()).find(|date| {
                date.to_datetime(time) <= present && self.weekday.is_none_or(|weekday| weekday == date.weekday())
            }),
        })
    }

    /// The first time from `start` on that the clock shows this, in the zone of `start` unless it names its own.
    pub(super) fn next_after(&self, start: &ZonedDateTime, now: &ZonedDateTime) -> Result<ZonedDateTime, InvalidWhen> {
        let time = self.time.unwrap_or_default();
        self.place(start, now, |start| start.date().series(1.day()).find(|date| date.to_datetime(time) >= start))
    }

    /// `choose_day` is told what the text's zone has on the clock at `base`.
    fn place(
        &self,
        base: &ZonedDateTime,
        now: &ZonedDateTime,
        choose_day: impl FnOnce(DateTime) -> Option<Date>,
    ) -> Result<ZonedDateTime, InvalidWhen> {
        let zone = self.zone(base, now.time_zone())?;
        let date = choose_day(zone.rules.to_datetime(base.timestamp())).ok_or(InvalidWhen::OutOfRange)?;
        if self.weekday.is_some_and(|weekday| weekday != date.weekday()) {
            return Err(InvalidWhen::WrongWeekday { date: date.to_string(), weekday: date.strftime("%A").to_string() });
        }
        let local = date.to_datetime(self.time.unwrap_or_default());
        let with_offset = |offset| Pieces::from(local).with_offset(offset).to_string();
        let candidates = zone.rules.to_ambiguous_zoned_datetime(local);
        let moment = match candidates.offset() {
            // A date alone means the start of that day, even where the clocks change at midnight.
            AmbiguousOffset::Fold { before, after } if self.time.is_some() => {
                return Err(InvalidWhen::Repeated(with_offset(before), with_offset(after)));
            }
            AmbiguousOffset::Gap { before, after } if self.time.is_some() => {
                return Err(InvalidWhen::Skipped(with_offset(after), with_offset(before)));
            }
            _ => candidates.compatible().map_err(|_| InvalidWhen::OutOfRange)?,
        };
        zone.check_season(&moment).map(|()| moment)
    }

    /// An offset settles it, whatever name stands beside it.
    fn zone(&self, base: &ZonedDateTime, local: &TimeZone) -> Result<Zone, InvalidWhen> {
        let around = match self.day {
            Some(Day::Date(date)) => Offset::UTC.to_timestamp(date.into()).map_err(|_| InvalidWhen::OutOfRange)?,
            _ => base.timestamp(),
        };
        match (self.offset, &self.zone_name) {
            (Some(offset), name) if name.as_deref().is_none_or(zone::could_be_name) => {
                Ok(TimeZone::fixed(offset).into())
            }
            (_, Some(name)) => Zone::named(name, local, around),
            (_, None) => Ok(base.time_zone().clone().into()),
        }
    }
}

/// A part may be given twice if both agree, as an offset is by Go where a zone has no abbreviation.
fn fill<T: PartialEq>(part: &mut Option<T>, value: T) -> Option<()> {
    part.as_ref().is_none_or(|known| *known == value).then(|| *part = Some(value))
}

fn time_of_day(clock: &Captures<'_>) -> Option<Time> {
    let part = |name| clock.name(name).map(|part| part.as_str());
    let hour: u8 = part("hour").or(part("whole_hour"))?.parse().ok()?;
    let is_afternoon = part("half").or(part("whole_half")).map(|half| half.eq_ignore_ascii_case("p"));
    let hour = match (is_afternoon, hour) {
        (Some(false), 12) => 0,
        (Some(true), 1..12) => hour + 12,
        (Some(false), 13..) | (Some(true), 0) => return None,
        _ => hour,
    };
    let [minute, second, fraction] = ["minute", "second", "fraction"].map(|name| part(name).unwrap_or("00"));
    format!("{hour:02}:{minute}:{second}.{fraction}").parse().ok()
}
