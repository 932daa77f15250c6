//! Times as people write them.

#[cfg(test)]
mod tests;

use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Span, ZonedDateTime};
use kelpie_wire::Timestamp;

/// Every time from 2001 to 2286 has this many digits in seconds, and no real record has so few in milliseconds.
const DIGITS_OF_SECONDS: usize = 10;

/// A place in a log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    /// Its start.
    Earliest,
    /// Its end.
    Latest,
    /// A time, never before 1970.
    Time(Timestamp),
}

/// Why some text is not a [`When`]. Each message continues a sentence that begins with the text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum InvalidWhen {
    #[error("is not a time; try now, -2h, '90m ago', 14:05, '2026-12-25 14:05', RFC 3339 or epoch milliseconds")]
    Unreadable,
    #[error("is January 1970 in milliseconds; did you mean {0}000?")]
    Seconds(String),
    #[error("does not say in which direction; did you mean '{0} ago'?")]
    Undirected(String),
    #[error("is not between the years 1970 and 9999")]
    OutOfRange,
    #[error("names a time zone that this machine does not know")]
    UnknownZone,
    #[error("comes twice because the clocks go back; say {0} or {1}")]
    Repeated(String, String),
    #[error("is skipped because the clocks go forward; say {0} or {1}")]
    Skipped(String, String),
}

/// Which day a time without a date is on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Day {
    /// The last one on which the clock has shown it.
    Past,
    Today,
}

impl When {
    /// Reads a time. `now` is what relative times count from, and its zone stands in wherever the text names none.
    pub fn parse(text: &str, now: &ZonedDateTime) -> Result<Self, InvalidWhen> {
        Self::read(text, now, Day::Past)
    }

    /// Reads the end of a range. A time of day that is still to come means today if yesterday's is before the start.
    pub fn parse_end(text: &str, now: &ZonedDateTime, start: Self) -> Result<Self, InvalidWhen> {
        match (start, Self::parse(text, now)?) {
            (Self::Time(start), Self::Time(end)) if end < start => Self::read(text, now, Day::Today),
            (_, end) => Ok(end),
        }
    }

    fn read(text: &str, now: &ZonedDateTime, day: Day) -> Result<Self, InvalidWhen> {
        let text = text.trim();
        let time = match text.to_ascii_lowercase().as_str() {
            "earliest" => return Ok(Self::Earliest),
            "latest" => return Ok(Self::Latest),
            "now" => now.timestamp(),
            "" => return Err(InvalidWhen::Unreadable),
            digits if digits.bytes().all(|byte| byte.is_ascii_digit()) => epoch_millis(digits)?,
            lowercase => match lowercase.parse() {
                // 14:05:00 is a span too, of fourteen hours.
                Ok(span) if !text.contains(':') => relative(span, text, now)?,
                _ => on_the_clock(text, now, day)?,
            },
        };
        if time < jiff::Timestamp::UNIX_EPOCH {
            return Err(InvalidWhen::OutOfRange);
        }
        Ok(Self::Time(Timestamp(time.as_millisecond())))
    }
}

fn epoch_millis(digits: &str) -> Result<jiff::Timestamp, InvalidWhen> {
    if digits.len() == DIGITS_OF_SECONDS {
        return Err(InvalidWhen::Seconds(digits.to_owned()));
    }
    digits.parse().ok().and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok()).ok_or(InvalidWhen::OutOfRange)
}

fn relative(span: Span, text: &str, now: &ZonedDateTime) -> Result<jiff::Timestamp, InvalidWhen> {
    if span.is_positive() && !text.starts_with('+') {
        return Err(InvalidWhen::Undirected(text.to_owned()));
    }
    now.checked_add(span).map(|time| time.timestamp()).map_err(|_| InvalidWhen::OutOfRange)
}

/// Reads a date, a time of day or both, and perhaps a zone.
fn on_the_clock(text: &str, now: &ZonedDateTime, day: Day) -> Result<jiff::Timestamp, InvalidWhen> {
    let written = Written::normalize(text);
    let pieces = Pieces::parse(&written.iso_8601).map_err(|_| InvalidWhen::Unreadable)?;
    let zone = match pieces.to_numeric_offset() {
        Some(offset) => TimeZone::fixed(offset),
        None => pieces.to_time_zone().map_err(|_| InvalidWhen::UnknownZone)?.unwrap_or_else(|| now.time_zone().clone()),
    };
    let time = pieces.time().unwrap_or_default();
    let today = zone.to_datetime(now.timestamp());
    let date = match written.has_date {
        true => pieces.date(),
        false if time <= today.time() || day == Day::Today => today.date(),
        // At three in the morning, 14:05 means yesterday.
        false => today.date().yesterday().map_err(|_| InvalidWhen::OutOfRange)?,
    };
    let local = date.to_datetime(time);
    let with_offset = |offset| Pieces::from(local).with_offset(offset).to_string();
    let candidates = zone.to_ambiguous_timestamp(local);
    match candidates.offset() {
        // A date alone means the start of that day, even where the clocks change at midnight.
        AmbiguousOffset::Fold { before, after } if pieces.time().is_some() => {
            Err(InvalidWhen::Repeated(with_offset(before), with_offset(after)))
        }
        AmbiguousOffset::Gap { before, after } if pieces.time().is_some() => {
            Err(InvalidWhen::Skipped(with_offset(after), with_offset(before)))
        }
        _ => candidates.compatible().map_err(|_| InvalidWhen::OutOfRange),
    }
}

/// What was written, brought into the one form that the parser reads.
struct Written {
    iso_8601: String,
    has_date: bool,
}

impl Written {
    fn normalize(text: &str) -> Self {
        let is_time = |word: &&str| matches!(word.find(':'), Some(1 | 2));
        let mut words = text.split_whitespace().peekable();
        let date = words.next_if(|word| !is_time(word));
        let mut iso_8601 = date.unwrap_or("2000-01-01").to_owned();
        if let Some(time) = words.next_if(is_time) {
            iso_8601 += if time.find(':') == Some(1) { "T0" } else { "T" };
            iso_8601 += time;
        }
        for zone in words {
            let is_name = zone != "Z" && zone.starts_with(char::is_alphabetic);
            iso_8601 += &if is_name { format!("[{zone}]") } else { zone.to_owned() };
        }
        Self { iso_8601, has_date: date.is_some() }
    }
}
