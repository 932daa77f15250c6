//! Drawing a chart: a row for each stretch of time, so that each has room for its time, its count and its groups.

use std::time::Duration;

use jiff::tz::TimeZone;
use kelpie_ops::timeline::{Chart, TimeSlot};
use kelpie_records::fields::cut;
use kelpie_wire::Timestamp;

use crate::terminal::{Palette, Tone, escape, words};

const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
const FULL: &str = "█";
const POINTER: &str = " ◀ ";
const GUTTER: &str = "  ";
const ESTIMATE: &str = "These are estimates; --scan counts.";

#[derive(Debug)]
struct Row {
    label: String,
    count: String,
    /// What the bar shows. The rows before and after the buckets span no fixed time, so they have none.
    records: i64,
    groups: String,
}

pub(super) fn draw(chart: &Chart, zone: &TimeZone, columns: usize, palette: Palette) -> String {
    let step = chart.buckets.first().map_or(0, |bucket| bucket.times.end.0 - bucket.times.start.0);
    let rows = rows(chart, zone);
    let widest = |cell: fn(&Row) -> &String, heading: &str| {
        rows.iter().map(|row| cell(row).chars().count()).fold(heading.len(), usize::max)
    };
    let labels = widest(|row| &row.label, "FROM");
    let counts = widest(|row| &row.count, "RECORDS");
    let room = columns.saturating_sub(labels + counts + 2 * GUTTER.len());
    let bars = room - widest(|row| &row.groups, "").min(room / 2);
    let peak = rows.iter().map(|row| row.records).max().unwrap_or(0);

    let each = cut(&format!("EACH {}", words::duration(Duration::from_millis(step.unsigned_abs()))), room);
    let heading = format!("{:labels$}{GUTTER}{:>counts$}{GUTTER}{each}", "FROM", "RECORDS");
    let mut text = palette.paint(Tone::Heading, heading.trim_end()) + "\n";
    for Row { label, count, records, groups } in &rows {
        let bar = bar(*records, peak, bars);
        let groups = cut(if bar.is_empty() { groups.trim_start() } else { groups }, room - bar.chars().count());
        let line = format!("{label:labels$}{GUTTER}{count:>counts$}{GUTTER}{bar}");
        text +=
            &if groups.is_empty() { line.trim_end().to_owned() } else { line + &palette.paint(Tone::Warning, &groups) };
        text += "\n";
    }
    if chart.is_estimate {
        text += &(palette.paint(Tone::Warning, ESTIMATE) + "\n");
    }
    text
}

fn rows(chart: &Chart, zone: &TimeZone) -> Vec<Row> {
    let groups = |slot| match words::some_of(chart.groups_at(slot)) {
        names if names.is_empty() => names,
        names => format!("{POINTER}{}", escape(&names)),
    };
    let beside = |label: &str, records: i64, slot| {
        (records > 0).then(|| Row { label: label.into(), count: records.to_string(), records: 0, groups: groups(slot) })
    };
    let format = time_format(chart);
    let buckets = chart.buckets.iter().enumerate().map(|(index, bucket)| Row {
        label: label(bucket.times.start, format, zone),
        count: bucket.records.to_string(),
        records: bucket.records,
        groups: groups(TimeSlot::Bucket(index)),
    });
    let end = Row { label: "caught up".into(), count: String::new(), records: 0, groups: groups(TimeSlot::CaughtUp) };
    let earlier = beside("earlier", chart.earlier, TimeSlot::Earlier);
    let later = beside("later", chart.later, TimeSlot::Later);
    earlier.into_iter().chain(buckets).chain(later).chain(Some(end).filter(|end| !end.groups.is_empty())).collect()
}

/// The coarsest form that shows every bucket's start exactly, so that `--from` and `--to` can be given it.
fn time_format(chart: &Chart) -> &'static str {
    let are_whole = |unit_ms| chart.buckets.iter().all(|bucket| bucket.times.start.0 % unit_ms == 0);
    match (are_whole(60_000), are_whole(1000)) {
        (true, _) => "%Y-%m-%d %H:%M%:z",
        (false, true) => "%Y-%m-%d %H:%M:%S%:z",
        (false, false) => "%Y-%m-%d %H:%M:%S%.3f%:z",
    }
}

fn label(time: Timestamp, format: &str, zone: &TimeZone) -> String {
    match jiff::Timestamp::from_millisecond(time.0) {
        Ok(time) => time.to_zoned_datetime(zone.clone()).strftime(format).to_string(),
        Err(_) => time.to_string(),
    }
}

/// Rounds up, so that only a true gap is blank.
fn bar(records: i64, peak: i64, width: usize) -> String {
    let wide = |number: i64| u128::try_from(number).unwrap_or(0);
    let eighths = (wide(records) * width as u128 * 8).div_ceil(wide(peak).max(1)) as usize;
    FULL.repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

#[cfg(test)]
mod tests {
    use kelpie_ops::timeline::Bucket;

    use super::*;

    fn chart() -> Chart {
        let minute = |number: i64| Timestamp(number * 60_000);
        let bucket = |(start, records)| Bucket { times: minute(start)..minute(start + 1), records };
        let groups = [("a-group-with-a-long-name".into(), TimeSlot::Bucket(2)), ("audit".into(), TimeSlot::CaughtUp)];
        let buckets = (0..).zip([1, 0, 9000, 4500]).map(bucket).collect();
        Chart { buckets, later: 7, groups: groups.into(), ..Chart::default() }
    }

    #[test]
    fn a_spike_a_gap_and_a_trickle_all_show() {
        let expected = "\
FROM                    RECORDS  EACH 1m
1970-01-01 00:00+00:00        1  ▏
1970-01-01 00:01+00:00        0
1970-01-01 00:02+00:00     9000  ██████████ ◀ a-grou…
1970-01-01 00:03+00:00     4500  █████
later                         7
caught up                        ◀ audit
";
        assert_eq!(draw(&chart(), &TimeZone::UTC, 53, Palette::PLAIN), expected);
    }

    #[test]
    fn an_estimate_says_that_it_is_one() {
        let text = draw(&Chart { is_estimate: true, ..chart() }, &TimeZone::UTC, 80, Palette::PLAIN);
        assert_eq!(text.lines().last(), Some(ESTIMATE));
    }

    #[test]
    fn no_line_is_wider_than_the_terminal_or_than_its_figures_need() {
        for columns in 0..120 {
            let text = draw(&chart(), &TimeZone::UTC, columns, Palette::PLAIN);
            assert!(text.lines().all(|line| line.chars().count() <= columns.max(31)), "{columns}:\n{text}");
        }
    }
}
