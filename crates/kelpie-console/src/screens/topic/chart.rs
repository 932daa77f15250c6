//! The histogram of a topic's records, with the selection and the groups' positions on it.

use std::time::Duration;

use askama::Template;
use kelpie_ops::When;
use kelpie_ops::timeline::{self, Chart, Frame, TimeSlot};
use kelpie_records::fields::cut;
use kelpie_wire::{Str, Timestamp};
use kelpie_words::{duration, now, some_of};
use serde_json::{Value, json};

use super::axis::Axis;
use crate::places;
use crate::problem::Problem;
use crate::selection::{Command, Selection};
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::text::{Markup, amount, number, sentence};
use crate::web::zone::exact;

const MAX_BUCKETS: u16 = 150;
/// Each has a line of its own above the bars.
const MAX_MARKERS: usize = 5;
const LINE_HEIGHT: usize = 26;
const PLOT_HEIGHT: usize = 120;
const MAX_NAME_CHARS: usize = 22;

#[derive(Template)]
#[template(path = "chart.html")]
struct Drawing<'a> {
    topic: &'a Str,
    /// `None` if no record has a time to chart.
    plot: Option<Plot>,
    summary: String,
    /// The groups that have no marker.
    more_groups: usize,
    notes: Vec<String>,
    command: String,
}

struct Plot {
    /// For the script: each edge's time, its label, and the records from there to the next.
    edges: Value,
    /// The left, the width and the height of each bar.
    bars: Vec<[f64; 3]>,
    ticks: Vec<(f64, String)>,
    tallest: String,
    /// The left and the width of the selection.
    selected: Option<[f64; 2]>,
    markers: Vec<Marker>,
    /// Where a range that is dragged out leads, if not to this page.
    destination: Option<Link>,
}

struct Marker {
    group: Str,
    label: String,
    edge: usize,
    x: f64,
    /// Where dragging it leads, unless the console is read-only.
    plan: Option<Link>,
}

pub(crate) async fn part(visit: Visit) -> Result<Markup, Problem> {
    let selection = Selection::read(&visit.topic()?, &visit.link, &visit.clock())?;
    let [start, end] = selection.axis;
    let frame = Frame {
        from: start.map_or(When::Earliest, When::Time),
        until: end.map_or(When::Latest, When::Time),
        max_buckets: MAX_BUCKETS,
        zone: visit.zone.0.clone(),
        now: now(),
        count_bytes: Frame::QUICK_BYTES,
    };
    let mut chart = timeline::chart(&visit.impatient_client(), &selection.target, &frame).await?;
    if let Some(group) = visit.link.all("group").next() {
        chart.groups.retain(|name, _| name == group);
    }
    let axis = Axis::of(&chart.buckets, &visit.zone);
    if let Some((partition, error)) = chart.failed.first_key_value().filter(|_| axis.is_none()) {
        return Err(Problem::of_partition(partition, error.clone()));
    }
    Ok(Markup::of(&Drawing {
        topic: selection.topic(),
        plot: axis.as_ref().map(|axis| Plot::of(&visit, &selection, &chart, axis)),
        summary: axis.as_ref().map(|axis| summary(&chart, axis)).unwrap_or_default(),
        more_groups: chart.groups.len().saturating_sub(MAX_MARKERS),
        notes: notes(&chart),
        command: command(&selection).shown(visit.advice()),
    }))
}

impl Plot {
    fn of(visit: &Visit, selection: &Selection, chart: &Chart, axis: &Axis<'_>) -> Self {
        let tallest = chart.buckets.iter().map(|bucket| bucket.records).max().unwrap_or(0);
        let span = |start, end| [axis.x(start), axis.x(end) - axis.x(start)];
        let bars = chart.buckets.iter().map(|bucket| {
            let [x, width] = span(bucket.times.start, bucket.times.end);
            let height = bucket.records as f64 / tallest.max(1) as f64 * PLOT_HEIGHT as f64;
            [x, width * 0.84, if bucket.records > 0 { height.max(1.5) } else { 0.0 }]
        });
        let edges = axis.edges.iter().enumerate().map(|(index, &time)| {
            let records = chart.buckets.get(index).map(|bucket| bucket.records);
            json!({ "ms": time.0.to_string(), "x": axis.x(time), "label": axis.label(time), "records": records })
        });
        let [from, until] = selection.times;
        let selected = span(from.unwrap_or(Timestamp(i64::MIN)), until.unwrap_or(Timestamp(i64::MAX)));
        let mut groups = Vec::from_iter(&chart.groups);
        groups.sort_by_key(|&(_, slot)| slot);
        let marker = |(group, &slot)| Marker::of(visit, selection, axis, group, slot);
        Self {
            edges: edges.collect(),
            bars: bars.collect(),
            ticks: axis.ticks(),
            tallest: number(tallest),
            selected: selection.has_times().then_some(selected),
            markers: groups.into_iter().take(MAX_MARKERS).map(marker).collect(),
            destination: visit.link.all("group").next().map(|_| selection.link.clone()),
        }
    }

    fn can_move(&self) -> bool {
        self.markers.iter().any(|marker| marker.plan.is_some())
    }

    /// The distance from the top to the bars' highest point, and to their foot.
    fn heights(&self) -> [usize; 2] {
        let top = self.markers.len() * LINE_HEIGHT + 18;
        [top, top + PLOT_HEIGHT]
    }
}

impl Marker {
    fn of(visit: &Visit, selection: &Selection, axis: &Axis<'_>, group: &Str, slot: TimeSlot) -> Self {
        let last = axis.edges.len() - 1;
        let (edge, remark) = match slot {
            TimeSlot::Earlier => (0, " (earlier)"),
            TimeSlot::Bucket(index) => (index, ""),
            TimeSlot::Later => (last, " (later)"),
            TimeSlot::CaughtUp => (last, " (caught up)"),
        };
        Self {
            group: group.clone(),
            label: cut(group, MAX_NAME_CHARS) + remark,
            edge,
            x: axis.x(axis.edges[edge]),
            plan: visit.console.is_writable().then(|| places::plan(group).with("topic", &selection.target)),
        }
    }
}

fn summary(chart: &Chart, axis: &Axis<'_>) -> String {
    let records = amount(chart.buckets.iter().map(|bucket| bucket.records).fold(0, i64::saturating_add), "record");
    let outside = [(chart.earlier, "earlier"), (chart.later, "later")].into_iter().filter(|&(count, _)| count > 0);
    format!(
        "{}{records} from {}, in bars of {}{}",
        if chart.is_estimate { "About " } else { "" },
        axis.label(axis.edges[0]),
        duration(Duration::from_millis(axis.bucket_ms().unsigned_abs())),
        outside.map(|(count, side)| format!("; {} {side}", number(count))).collect::<String>(),
    )
}

fn notes(chart: &Chart) -> Vec<String> {
    let failure = chart.failed.values().next();
    let notes = [
        failure.map(|error| format!("the counts leave out {}: {error}", some_of(chart.failed.keys()))),
        (!chart.deleted.is_empty())
            .then(|| format!("records that may be in the range have been deleted from {}", some_of(&chart.deleted))),
        chart.unlisted.first().map(|error| format!("some groups may be missing: {error}")),
    ];
    notes.into_iter().flatten().map(sentence).collect()
}

fn command(selection: &Selection) -> Command {
    let ends = ["from", "until"].into_iter().zip(selection.axis).filter_map(|(option, time)| Some((option, time?)));
    let bare = Command::new("timeline", &selection.target);
    ends.fold(bare, |command, (option, time)| command.with(option, &exact(time)))
        .with("buckets", &MAX_BUCKETS.to_string())
}
