//! Times as people write them, and as they paste them from logs, dashboards and chat.

mod date;
mod error;
mod number;
mod relative;
#[cfg(test)]
mod tests;
mod written;
mod zone;

use jiff::civil::Time;
use jiff::{SignedDuration, ZonedDateTime};
use kelpie_wire::Timestamp;
use regex::Regex;

pub use self::error::InvalidWhen;
use self::relative::Edge;
use self::written::Written;

/// A range that runs past midnight for longer than this, as from 14:20 to 14:05, more likely has its ends swapped.
const LONGEST_NIGHT: SignedDuration = SignedDuration::from_hours(12);

/// What a time may be wrapped in where it was copied from.
const WRAPPERS: [(&str, &str); 4] = [("\"'`“”„‘’«»", "\"'`“”„‘’«»"), ("[", "]"), ("(", ")"), ("<", ">")];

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

impl When {
    /// Reads a time. `now` is what relative times count from, and its zone stands in wherever the text names none.
    pub fn parse(text: &str, now: &ZonedDateTime) -> Result<Self, InvalidWhen> {
        Reading::of(text, now, Edge::Start)?.when(now)
    }

    /// Reads the end of a range, given the text of its start. A bare time of day is on the start's day and in its zone,
    /// or on the next day if the range runs past midnight.
    pub fn parse_end(text: &str, now: &ZonedDateTime, start: &str) -> Result<Self, InvalidWhen> {
        let start = Reading::of(start, now, Edge::Start)?;
        let end = Reading::of(text, now, Edge::End)?;
        let (Some(from), Some(end)) = (start.moment(now)?, end.bare_time()) else { return end.when(now) };
        // Commands show local times with their offsets, and the clocks may change in the night.
        let local = from.timestamp().to_zoned_datetime(now.time_zone().clone());
        let from = if local.offset() == from.offset() { local } else { from };
        let until = end.next_after(&from, now)?;
        let day = from.timestamp().to_zoned_datetime(until.time_zone().clone()).date();
        let is_past_midnight = day < until.date() && until.time() != Time::midnight();
        let is_long = until.timestamp().duration_since(from.timestamp()) > LONGEST_NIGHT;
        // Said in the morning, 18:00 to 09:00 is the night that has just ended. And from now, there is only ahead.
        let is_meant = start.bare_time().is_some() && until <= *now || from == *now;
        if is_past_midnight && is_long && !is_meant {
            return Err(InvalidWhen::Swapped(until.strftime("%FT%T%.f%:z").to_string()));
        }
        Self::at(&until)
    }

    fn at(moment: &ZonedDateTime) -> Result<Self, InvalidWhen> {
        if moment.timestamp() < jiff::Timestamp::UNIX_EPOCH {
            return Err(InvalidWhen::OutOfRange);
        }
        Ok(Self::Time(Timestamp(moment.timestamp().as_millisecond())))
    }
}

/// What a text says by itself.
enum Reading {
    Earliest,
    Latest,
    Exact(ZonedDateTime),
    Written(Written),
}

impl Reading {
    fn of(text: &str, now: &ZonedDateTime, edge: Edge) -> Result<Self, InvalidWhen> {
        let text = tidy(text);
        if text.eq_ignore_ascii_case("earliest") {
            Ok(Self::Earliest)
        } else if text.eq_ignore_ascii_case("latest") {
            Ok(Self::Latest)
        } else if let Some(instant) = number::read(&text) {
            Ok(Self::Exact(instant?.to_zoned_datetime(now.time_zone().clone())))
        } else if let Some(moment) = relative::read(&text, now, edge) {
            moment.map(Self::Exact)
        } else {
            Written::read(&text, now.date()).map(Self::Written)
        }
    }

    fn bare_time(&self) -> Option<&Written> {
        match self {
            Self::Written(written) if written.is_bare_time() => Some(written),
            _ => None,
        }
    }

    /// In the zone that the text names.
    fn moment(&self, now: &ZonedDateTime) -> Result<Option<ZonedDateTime>, InvalidWhen> {
        match self {
            Self::Earliest | Self::Latest => Ok(None),
            Self::Exact(moment) => Ok(Some(moment.clone())),
            Self::Written(written) => written.moment(now).map(Some),
        }
    }

    fn when(&self, now: &ZonedDateTime) -> Result<When, InvalidWhen> {
        match (self, self.moment(now)?) {
            (_, Some(moment)) => When::at(&moment),
            (Self::Earliest, None) => Ok(When::Earliest),
            (_, None) => Ok(When::Latest),
        }
    }
}

/// Undoes what typesetting does to a time, and drops the punctuation around it.
fn tidy(text: &str) -> String {
    let plain = |character| match character {
        '\u{2010}'..='\u{2014}' | '−' => Some('-'),
        '：' | '∶' => Some(':'),
        // Marks that cannot be seen.
        '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' => None,
        _ => Some(character),
    };
    let text: String = text.chars().filter_map(plain).collect();
    let mut rest = text.as_str();
    loop {
        rest = rest.trim().trim_end_matches([',', ';', '.']);
        let unwrap = |(opening, closing): &(&str, &str)| {
            rest.strip_prefix(|it| opening.contains(it))?.strip_suffix(|it| closing.contains(it))
        };
        match WRAPPERS.iter().find_map(unwrap) {
            Some(inside) => rest = inside,
            None => return rest.split_whitespace().collect::<Vec<_>>().join(" "),
        }
    }
}

/// Compiles one of this module's patterns, which match ASCII in either case.
fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){source}")).expect("the pattern is valid")
}
