//! `kelpie timeline`: a topic's records over time, and where its groups stand.

mod drawing;

use std::sync::Arc;

use anyhow::bail;
use jiff::tz::TimeZone;
use kelpie_client::Client;
use kelpie_ops::replay::Query;
use kelpie_ops::search::{Event, Quota, Request, Search};
use kelpie_ops::timeline::{self, Canvas, Chart, Frame, TimeSlot};
use kelpie_ops::{Selection, Target, When};
use serde_json::{Value, json};

use crate::clock::{Announce, Clock, now};
use crate::cluster::Cluster;
use crate::exit::UsageError;
use crate::selecting::{self, FilterOptions, Omissions, PlaceOptions, note_caveats};
use crate::terminal::{self, Palette, escape, words};

const EXAMPLES: &str = "\
Examples:
  kelpie timeline orders                              all that the topic holds
  kelpie timeline orders --from -2h --until now       the last two hours, with any silence at their end
  kelpie timeline orders --scan                       exact counts, where a large log's are estimates
  kelpie timeline orders --where '.value.cents < 0'   since when there are such records
  kelpie timeline orders:3 --buckets 100 --json       one partition, finely, for a script";

/// The command, the notes, the heading, the rows beside the buckets, and the next prompt.
const OTHER_LINES: u16 = 8;
const FEWEST_BUCKETS: u16 = 8;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Timeline {
    /// A topic, or one of its partitions
    #[arg(value_name = "TOPIC[:P]")]
    target: Target,
    /// Where the chart starts: now, -2h, '90m ago', 14:05, '2026-12-25 14:05', a date, RFC 3339 or epoch milliseconds
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true, default_value = "earliest")]
    from: String,
    /// Where it ends
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true, default_value = "latest")]
    until: String,
    /// The most rows to divide the time into; the default fits the terminal
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    buckets: Option<u16>,
    /// Read the whole log and count each record, however large it is
    #[arg(long)]
    scan: bool,
    /// Print JSON instead of a chart
    #[arg(long)]
    json: bool,
    /// Read and show times in UTC instead of local time
    #[arg(long)]
    utc: bool,
    #[command(flatten)]
    places: PlaceOptions,
    #[command(flatten)]
    filters: FilterOptions,
    #[command(flatten)]
    cluster: Cluster,
}

impl Timeline {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let zone = if self.utc { TimeZone::UTC } else { TimeZone::system() };
        let clock = Clock::in_zone(zone.clone());
        let from = clock.parse(&self.from)?;
        let until = clock.parse_end(&self.until, &self.from)?;
        clock.announce(&self.from, from);
        clock.announce(&self.until, until);
        let is_backwards = match (from, until) {
            (When::Time(from), When::Time(until)) => from >= until,
            _ => from == When::Latest || until == When::Earliest,
        };
        if is_backwards {
            bail!(UsageError("--from must be before --until".to_owned()));
        }
        let size = terminal::size();
        let max_buckets = self.buckets.unwrap_or(size.rows.saturating_sub(OTHER_LINES).max(FEWEST_BUCKETS));
        let count_bytes = if self.scan { u64::MAX } else { Frame::QUICK_BYTES };
        let frame = Frame { from, until, max_buckets, zone, now: now(), count_bytes };
        let connection = self.cluster.connect()?;
        let is_selective = self.filters.is_given() || self.places.is_given();
        let selection = is_selective.then(|| self.filters.selection(&connection)).transpose()?;
        let mut omissions = Omissions::default();
        let chart = connection.run(async |client| match selection {
            Some(selection) => self.chart_matches(client, &frame, selection, &mut omissions).await,
            None => Ok(timeline::chart(client, &self.target, &frame).await?),
        })?;
        if self.json {
            // A search reads only its range, so it cannot count what lies outside.
            let are_counted = [from, until].map(|when| !(is_selective && matches!(when, When::Time(_))));
            terminal::print(&format!("{:#}\n", json(&chart, are_counted)))?;
        } else if !chart.buckets.is_empty() {
            terminal::print(&drawing::draw(&chart, &frame.zone, size.columns.into(), Palette::for_stdout()))?;
        } else if chart.failed.is_empty() {
            terminal::note("There are no records with a time to chart.");
        }
        if !chart.deleted.is_empty() && !is_selective {
            let partitions = words::some_of(&chart.deleted);
            terminal::note(&format!("Records that may be in the range have been deleted from {partitions}."));
        }
        if chart.is_read_denied {
            let topic = self.target.topic();
            terminal::note(&format!("The right to Read {topic} would check these counts against its records."));
        }
        if let Some(error) = chart.failed.values().next() {
            bail!("the counts leave out {}: {error}", words::some_of(chart.failed.keys()));
        }
        omissions.conclude()?;
        chart.unlisted.first().map_or(Ok(()), |error| bail!("some groups may be missing: {error}"))
    }

    async fn chart_matches(
        &self,
        client: &Client,
        frame: &Frame,
        selection: Selection,
        omissions: &mut Omissions,
    ) -> anyhow::Result<Chart> {
        let mut canvas = Canvas::prepare(client, &self.target, frame).await?;
        let request = Request {
            queries: vec![Query { scan: self.scan, ..self.places.query(self.target.clone(), frame.from, frame.until) }],
            selection,
            render: Arc::new(()),
            quota: Quota::All,
            lateness: self.places.lateness(),
            transaction_wait: self.places.transaction_wait,
            closes_at: None,
        };
        let (mut search, caveats) = Search::start(client, request).await?;
        note_caveats(&caveats);
        while let Some(events) = search.step().await? {
            for event in events {
                match event {
                    Event::Match(partition, moment, _) => canvas.add(partition, moment.timestamp),
                    Event::Skipped(skipped) => omissions.add(skipped).iter().for_each(|note| terminal::note(note)),
                    Event::Notice(notice) => terminal::note(&selecting::notice(&notice)),
                }
            }
        }
        Ok(canvas.finish().await?)
    }
}

fn json(chart: &Chart, [is_earlier_counted, is_later_counted]: [bool; 2]) -> Value {
    let groups_at = |slot| chart.groups_at(slot).map(|group| &**group).collect::<Value>();
    let beside = |records: Option<i64>, slot| json!({ "records": records, "groups": groups_at(slot) });
    let buckets = chart.buckets.iter().enumerate().map(|(index, bucket)| {
        let from = bucket.times.start.0;
        let until = bucket.times.end.0;
        let groups = groups_at(TimeSlot::Bucket(index));
        json!({ "from": from, "until": until, "records": bucket.records, "groups": groups })
    });
    let failed = chart.failed.iter().map(|(partition, error)| {
        json!({ "topic": &*partition.topic, "partition": partition.partition, "error": escape(&error.to_string()) })
    });
    json!({
        "estimated": chart.is_estimate,
        "earlier": beside(is_earlier_counted.then_some(chart.earlier), TimeSlot::Earlier),
        "buckets": buckets.collect::<Value>(),
        "later": beside(is_later_counted.then_some(chart.later), TimeSlot::Later),
        "caught_up": groups_at(TimeSlot::CaughtUp),
        "failed": failed.collect::<Value>(),
    })
}
