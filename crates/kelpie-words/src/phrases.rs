//! Numbers and lengths of time, as people say them.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use kelpie_client::{Member, TopicPartition};

/// A length of time in its two largest units, such as `45s`, `3m05s` or `2d04h`. Only zero is `0s`.
pub fn duration(length: Duration) -> String {
    let seconds = length.as_secs();
    let minutes = seconds / 60;
    let hours = seconds / 3600;
    let days = seconds / 86_400;
    let both = |large, large_unit, small, small_unit| match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit}{small:02}{small_unit}"),
    };
    match seconds {
        0 if !length.is_zero() => format!("{}ms", length.as_millis()),
        0..60 => format!("{seconds}s"),
        60..3600 => both(minutes, 'm', seconds % 60, 's'),
        3600..86_400 => both(hours, 'h', minutes % 60, 'm'),
        _ => both(days, 'd', hours % 24, 'h'),
    }
}

/// A size, such as `512 B` or `1.50 MiB`.
pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

/// A number with a noun whose plural ends in s.
pub fn count<N: Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    format!("{number} {noun}{}", if number == N::from(1) { "" } else { "s" })
}

/// The first few of some names, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 4;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The cell for a value that may be absent.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// Names a group's member by what finds its process.
pub fn member(member: &Member) -> String {
    let instance = member.instance_id.as_ref().map(|id| format!(", instance {id}")).unwrap_or_default();
    format!("{} (client {} on {}{instance})", member.id, member.client_id, member.host)
}

/// What a user who may only describe these partitions would gain by the right to read them, if there are any.
pub fn read_would<'a>(partitions: impl IntoIterator<Item = &'a TopicPartition>, gain: &str) -> Option<String> {
    let topics: BTreeSet<_> = partitions.into_iter().map(|partition| &partition.topic).collect();
    (!topics.is_empty()).then(|| format!("The right to Read {} would {gain}.", some_of(topics)))
}

/// Reads a length of time, such as `30s`, `5m`, `1h30m` or `2d`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let in_seconds = || Duration::try_from_secs_f64(text.trim().parse().ok()?).ok();
    let with_units = || {
        let span: jiff::Span = text.trim().parse().ok()?;
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    in_seconds().or_else(with_units).ok_or("a length of time is like 500ms, 30s, 5m, 1h30m or 2d")
}

/// Reads a number of bytes a second, such as `1000000`, `50MB` or `1.5GiB/s`. It is at least 1.
pub fn parse_byte_rate(text: &str) -> Result<u64, &'static str> {
    const UNITS: [(&str, u64); 7] = [
        ("kib", 1 << 10),
        ("mib", 1 << 20),
        ("gib", 1 << 30),
        ("kb", 1_000),
        ("mb", 1_000_000),
        ("gb", 1_000_000_000),
        ("b", 1),
    ];
    let text = text.trim().to_lowercase();
    let text = text.strip_suffix("/s").unwrap_or(&text);
    let with_unit = UNITS.into_iter().find_map(|(unit, bytes)| Some((text.strip_suffix(unit)?, bytes)));
    let (number, unit) = with_unit.unwrap_or((text, 1));
    let bytes = number.trim().parse::<f64>().ok().map(|number| number * unit as f64);
    let bytes = bytes.filter(|bytes| (1.0..1e18).contains(bytes));
    bytes.map(|bytes| bytes as u64).ok_or("a rate is at least 1 byte a second, like 1000000, 500KiB, 50MB or 1GiB")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_read_as_it_is_written() {
        for text in ["0s", "250ms", "59s", "3m05s", "1h", "2d04h"] {
            assert_eq!(duration(parse_duration(text).unwrap()), text);
        }
        assert_eq!(parse_duration("90"), Ok(Duration::from_secs(90)));
        for text in ["", "-5m", "-1", "nan", "1e99", "1 month", "soon"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_rate_has_a_unit_or_is_bytes() {
        for (text, bytes) in [("7", 7), ("50MB", 50_000_000), ("1.5 KiB/s", 1536), ("1gib", 1 << 30)] {
            assert_eq!(parse_byte_rate(text), Ok(bytes), "{text}");
        }
        for text in ["", "0", "-1", "0.5", "nan", "inf", "1e30", "50M", "MiB"] {
            assert!(parse_byte_rate(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_long_list_is_cut_short() {
        assert_eq!(some_of(1..=4), "1, 2, 3, 4");
        assert_eq!(some_of(1..=9), "1, 2, 3, 4 and 5 more");
    }
}
