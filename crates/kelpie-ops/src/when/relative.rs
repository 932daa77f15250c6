//! Times that count from now: `-2h`, `90m ago`, and Grafana's `now-1d/d`.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::{Span, ToSpan, ZonedDateTime};
use regex::Regex;

use super::{InvalidWhen, pattern};

static GRAFANA: LazyLock<Regex> = LazyLock::new(|| pattern(r"^now(?:[+-]\d[\w.]*|/[smhdwy])*$"));
static STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r"[+/-][\w.]+"));
static ARTICLE: LazyLock<Regex> = LazyLock::new(|| pattern("^an? "));

/// Which end of a range a time is. As in Grafana, `now/d` is the start of today for one and its end for the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edge {
    Start,
    End,
}

/// `None` if the text is of another kind.
pub(super) fn read(text: &str, now: &ZonedDateTime, edge: Edge) -> Option<Result<ZonedDateTime, InvalidWhen>> {
    let joined = text.replace(' ', "");
    if GRAFANA.is_match(&joined) {
        let mut steps = STEP.find_iter(&joined).map(|step| step.as_str());
        return Some(steps.try_fold(now.clone(), |time, step| match step.strip_prefix('/') {
            Some(unit) => round(&time, unit, edge),
            None => add(&time, grafana_span(step)?),
        }));
    }
    // 14:05:00 is a span too, of fourteen hours.
    let words = ARTICLE.replace(text, "1 ").to_ascii_lowercase();
    let words = words.strip_prefix("last ").map_or(words.clone(), |length| format!("{length} ago"));
    let span: Span = words.parse().ok().filter(|_| !text.contains(':'))?;
    if span.is_positive() && !text.starts_with('+') {
        return Some(Err(InvalidWhen::Undirected(text.to_owned())));
    }
    Some(add(now, span))
}

fn add(time: &ZonedDateTime, span: Span) -> Result<ZonedDateTime, InvalidWhen> {
    time.checked_add(span).map_err(|_| InvalidWhen::OutOfRange)
}

/// To Grafana, `m` is minutes and `M` is months.
fn grafana_span(text: &str) -> Result<Span, InvalidWhen> {
    let text = text.strip_suffix('M').map_or_else(|| text.to_ascii_lowercase(), |count| format!("{count}mo"));
    text.parse().map_err(|_| InvalidWhen::Unreadable)
}

fn round(time: &ZonedDateTime, unit: &str, edge: Edge) -> Result<ZonedDateTime, InvalidWhen> {
    let date = time.date();
    let length = grafana_span(&format!("1{unit}"))?;
    let midnight = |date: Date| DateTime::from(date).to_zoned_datetime(time.time_zone().clone());
    // Counted back, since a time on the clock may come twice.
    let back_to = |start: Time| time.checked_sub(time.time().duration_since(start));
    let start = match unit {
        "s" => back_to(jiff::civil::time(time.hour(), time.minute(), time.second(), 0)),
        "m" => back_to(jiff::civil::time(time.hour(), time.minute(), 0, 0)),
        "h" => back_to(jiff::civil::time(time.hour(), 0, 0, 0)),
        "d" => midnight(date),
        "M" => midnight(date.first_of_month()),
        "y" => midnight(date.first_of_year()),
        "w" => return Err(ambiguous_week(date, edge)),
        _ => return Err(InvalidWhen::Unreadable),
    };
    add(&start.map_err(|_| InvalidWhen::OutOfRange)?, if edge == Edge::End { length } else { Span::new() })
}

/// Grafana starts a week where its user's settings say.
fn ambiguous_week(date: Date, edge: Edge) -> InvalidWhen {
    let ahead = if edge == Edge::End { 7 } else { 0 };
    let bound = |days_in: i8| date.saturating_add((ahead - days_in).days()).strftime("'%a %F'").to_string();
    let weekday = date.weekday();
    InvalidWhen::AmbiguousWeek(bound(weekday.to_sunday_zero_offset()), bound(weekday.to_monday_zero_offset()))
}
