//! Dates, in the orders in which they are written.

use std::collections::BTreeSet;

use jiff::civil::{Date, Weekday};
use jiff::fmt::strtime::{self, BrokenDownTime};

use super::InvalidWhen;

/// With `/` for any separator but a dot, which only those use who put the month in the middle. Every order is tried, so
/// that a date which fits two is refused.
#[rustfmt::skip]
const FORMATS: [&str; 20] = [
    "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%y/%m/%d", "%m/%d/%y", "%d/%m/%y", "%m/%d", "%d/%m",
    "%Y.%m.%d", "%d.%m.%Y", "%y.%m.%d", "%d.%m.%y",
    "%Y/%b/%d", "%b/%d/%Y", "%d/%b/%Y", "%b/%d/%y", "%d/%b/%y", "%b/%d", "%d/%b",
    "%Y%m%d",
];

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// February 29 comes round within so many years.
const LONGEST_LEAP_GAP: i16 = 8;

/// Reads a weekday's name, or three or more of its first letters.
pub(super) fn weekday(word: &str) -> Option<Weekday> {
    let weekday = strtime::parse("%a", word.get(..3)?).ok()?.weekday()?;
    format!("{weekday:?}").to_lowercase().starts_with(&word.to_lowercase()).then_some(weekday)
}

/// The name of the month with this number, or else the text as it is.
pub(super) fn month(number: &str) -> &str {
    number.parse::<usize>().ok().and_then(|number| MONTHS.get(number.checked_sub(1)?)).map_or(number, |name| name)
}

/// A number or a month, in the form that [`read`] takes, if the word is one.
pub(super) fn part(word: &str) -> Option<String> {
    let word = word.to_ascii_lowercase();
    let number = ["st", "nd", "rd", "th"].iter().find_map(|ordinal| word.strip_suffix(ordinal)).unwrap_or(&word);
    if !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return Some(number.to_owned());
    }
    word.get(..3).filter(|_| MONTHS.iter().any(|month| month.starts_with(&word))).map(String::from)
}

pub(super) fn read(parts: &[String], today: Date) -> Result<Date, InvalidWhen> {
    let text = parts.join("/");
    let fits = |format: &&str| {
        let fields = strtime::parse(format, &text).ok()?;
        // %Y takes a short number too, and %m and %d a single digit.
        let is_whole = fields.year().is_none_or(|year| year >= 1000) && (*format != "%Y%m%d" || text.len() == 8);
        complete(&fields, today).filter(|_| is_whole)
    };
    let dates: BTreeSet<_> = FORMATS.iter().filter_map(fits).collect();
    match dates.len() {
        0 | 1 => dates.first().copied().ok_or(InvalidWhen::Unreadable),
        _ => Err(InvalidWhen::AmbiguousDate(dates.iter().map(Date::to_string).collect())),
    }
}

/// A date without a year, as syslog's, is the last such date. It may be tomorrow, since it is already that somewhere.
fn complete(fields: &BrokenDownTime, today: Date) -> Option<Date> {
    if fields.year().is_some() {
        return fields.to_date().ok();
    }
    let month = fields.month()?;
    let day = fields.day()?;
    let latest = today.tomorrow().ok()?;
    let mut dates = (0..=LONGEST_LEAP_GAP).filter_map(|back| Date::new(latest.year() - back, month, day).ok());
    dates.find(|&date| date <= latest)
}
