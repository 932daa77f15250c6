//! A number is a time only where it plainly is one. `640` may be an offset or 06:40, and is surely not 1970.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::fmt::strtime;
use regex::Regex;

use super::{InvalidWhen, pattern};

/// Perhaps with the `@` by which `date` marks seconds, commas between thousands, or a fraction.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(@)?(\d{1,3}(?:,\d{3})+|\d+)(?:[.,](\d+))?$"));

/// Every time from 2001 to 2286 has so many digits in each unit.
const SECONDS: usize = 10;
const MILLISECONDS: usize = 13;
const MICROSECONDS: usize = 16;
const NANOSECONDS: usize = 19;

/// Dates and times without their punctuation: how many digits, how to read them, and what to write.
const RUN_TOGETHER: [(usize, &str, &str); 7] = [
    (4, "%H%M", "%H:%M"),
    (6, "%H%M%S", "%T"),
    (8, "%Y%m%d", "%F"),
    (12, "%Y%m%d%H%M", "'%F %H:%M'"),
    (14, "%Y%m%d%H%M%S", "'%F %T'"),
    (17, "%Y%m%d%H%M%S%f", "'%F %T%.3f'"),
    (20, "%Y%m%d%H%M%S%f", "'%F %T%.3f'"),
];

/// `None` if the text is no number.
pub(super) fn read(text: &str) -> Option<Result<Timestamp, InvalidWhen>> {
    // A short number of milliseconds is a length of time.
    let in_milliseconds = text.strip_suffix("ms").map(str::trim_end).filter(|number| number.len() == MILLISECONDS);
    let parts = NUMBER.captures(in_milliseconds.unwrap_or(text))?;
    let is_marked = parts.get(1).is_some();
    let whole = parts[2].replace(',', "");
    let fraction = parts.get(3).map(|fraction| fraction.as_str());
    // The start of 1970 is zero in every unit, and leads to the same record as the offset 0.
    if text == "0" {
        return Some(Ok(Timestamp::UNIX_EPOCH));
    }
    let milliseconds = match whole.len() {
        digits if is_marked && digits <= SECONDS || digits == SECONDS && fraction.is_some() => {
            format!("{whole}{:0<3.3}", fraction.unwrap_or_default())
        }
        MILLISECONDS | MICROSECONDS | NANOSECONDS if !whole.starts_with('0') => whole[..MILLISECONDS].to_owned(),
        SECONDS => return Some(Err(InvalidWhen::Seconds(whole))),
        _ => return Some(Err(correction(&whole, fraction))),
    };
    Some(instant(&milliseconds).ok_or(InvalidWhen::OutOfRange))
}

fn instant(milliseconds: &str) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds.parse().ok()?).ok()
}

fn correction(whole: &str, fraction: Option<&str>) -> InvalidWhen {
    let meant = match fraction {
        Some(minutes) if whole.len() <= 2 => punctuate(&format!("{whole:0>2}{minutes}")),
        _ if whole.len() == 3 => punctuate(&format!("0{whole}")),
        _ => punctuate(whole),
    };
    let literal = || instant(whole).filter(|_| whole.len() < MILLISECONDS).map(|time| time.to_string());
    match meant.or_else(literal) {
        Some(meant) if whole.len() < SECONDS => InvalidWhen::SmallNumber(meant),
        Some(meant) => InvalidWhen::Number(meant),
        None => InvalidWhen::Digits,
    }
}

fn punctuate(digits: &str) -> Option<String> {
    let (_, written, meant) = RUN_TOGETHER.iter().find(|(length, ..)| *length == digits.len())?;
    let time = strtime::parse(written, digits).ok()?;
    let is_real = time.year().is_none_or(|year| year >= 1970 && time.to_date().is_ok());
    time.to_string(meant).ok().filter(|_| is_real)
}
