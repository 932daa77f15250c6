//! The values of `share.auto.offset.reset`.

use std::str::FromStr;
use std::time::Duration;

/// Where a share group starts in a partition that it has never read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AutoOffsetReset {
    /// At the end.
    Latest,
    /// At the log start.
    Earliest,
    /// At the first record that is no older than this (KIP-1106).
    ByDuration(Duration),
}

impl FromStr for AutoOffsetReset {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text {
            "latest" => Ok(Self::Latest),
            "earliest" => Ok(Self::Earliest),
            _ => text.strip_prefix("by_duration:").and_then(iso_duration).map(Self::ByDuration).ok_or(()),
        }
    }
}

/// A duration of ISO 8601 in days and smaller units, such as `P1DT2H30M0.5S`.
fn iso_duration(text: &str) -> Option<Duration> {
    let text = text.to_ascii_uppercase();
    let rest = text.strip_prefix('P').filter(|rest| !rest.is_empty() && !rest.ends_with('T'))?;
    let (date, time) = rest.split_once('T').unwrap_or((rest, ""));
    let mut seconds = 0.0;
    for (mut part, units) in [(date, &[('D', 86_400.0)][..]), (time, &[('H', 3600.0), ('M', 60.0), ('S', 1.0)])] {
        for &(unit, scale) in units {
            if let Some((count, after)) = part.split_once(unit) {
                let is_plain = count.chars().all(|it| it.is_ascii_digit() || it == '.' && unit == 'S');
                seconds += scale * count.parse::<f64>().ok().filter(|_| is_plain)?;
                part = after;
            }
        }
        part.is_empty().then_some(())?;
    }
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_read_as_java_writes_it() {
        for (text, millis) in [("PT0S", 0), ("p2d", 172_800_000), ("PT1H30M", 5_400_000), ("P1DT0.5S", 86_400_500)] {
            assert_eq!(iso_duration(text), Some(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "P", "PT", "P1DT", "1H", "P1H", "P1M", "PT-1S", "PT1S1H", "PT1.5H", "PT1e3S", "PTS"] {
            assert_eq!(iso_duration(text), None, "{text}");
        }
    }
}
