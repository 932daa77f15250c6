//! `kelpie offsets`: what each partition holds, and where a time falls in it.

use std::time::Duration;

use kelpie_ops::offsets::{self, Position, Rows, Search, Summary};
use kelpie_ops::{Lateness, Target};
use kelpie_wire::Timestamp;
use serde_json::{Value, json};

use crate::clock::{Announce, Clock, now};
use crate::cluster::Cluster;
use crate::exit::ensure_all;
use crate::table::{Column, Table, cell};
use crate::terminal::{self, Tone, words};

const EXAMPLES: &str = "\
Examples:
  kelpie offsets orders                             each partition's bounds and time span
  kelpie offsets orders --at 14:05                  the first record since then
  kelpie offsets orders --at 14:05 --before         the last record until then
  kelpie offsets orders:0 payments --at -2h --json  for a script";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Offsets {
    /// A topic, or one of its partitions
    #[arg(value_name = "TOPIC[:P]", required = true)]
    targets: Vec<Target>,
    /// Find the first record at or after this time: now, -2h, '90m ago', 14:05, '2026-12-25 14:05', a date, RFC 3339,
    /// epoch milliseconds, earliest or latest
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    at: Option<String>,
    /// Find the last record at or before that time instead; on Kafka, that takes reading all that came after it
    #[arg(long, requires = "at")]
    before: bool,
    /// Look no further than this past the time, and miss any record that came later than that
    #[arg(long, value_name = "DURATION", value_parser = words::parse_duration)]
    #[arg(requires = "before", conflicts_with = "scan")]
    late: Option<Duration>,
    /// Trust no lookup, and go by the records alone
    #[arg(long, requires = "at")]
    scan: bool,
    /// Read and show times in UTC instead of local time
    #[arg(long)]
    utc: bool,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
}

impl Offsets {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let Self { targets, at, before, late, scan, utc, json, cluster } = self;
        let clock = Clock::new(utc);
        let Some(text) = at else {
            let rows = cluster.ask(async |client| offsets::summarize(client, &targets).await)?;
            let has_tiers = rows.values().flatten().any(|summary| summary.earliest_local.is_some());
            note_unread(&rows, |row| row.is_read_denied, "add the time of the last batch");
            return show(&rows, &Bounds { clock, has_tiers }, json);
        };
        let when = clock.parse(&text)?;
        clock.announce(&text, when);
        let how = Search { before, scan, lateness: late.map(|limit| Lateness { limit, now: now() }) };
        let rows = cluster.ask(async |client| offsets::search(client, &targets, when, how).await)?;
        for (partition, _) in rows.iter().filter(|(_, row)| matches!(row, Ok(Position::Missed(_)))) {
            terminal::note(&format!("The broker missed the match in {partition}, so it was found by reading the log."));
        }
        note_unread(&rows, |row| *row == Position::Unconfirmed, "confirm that the broker has missed no match");
        if rows.values().any(|row| row.as_ref().is_err_and(kelpie_ops::Error::is_read_denied)) {
            terminal::note("--before and --scan read records, which takes the right to Read the topic.");
        }
        show(&rows, &Matches { clock, side: if before { "before" } else { "after" } }, json)
    }
}

/// Tells a user who may only describe a topic what the right to read it would do.
fn note_unread<T>(rows: &Rows<T>, is_unread: fn(&T) -> bool, gain: &str) {
    let unread = rows.iter().filter(|(_, row)| row.as_ref().is_ok_and(is_unread));
    words::read_would(unread.map(|(partition, _)| partition), gain).inspect(|note| terminal::note(note));
}

/// What follows the topic and the partition, in a table and in JSON.
trait Layout {
    type Row;

    fn columns(&self) -> Vec<Column>;

    fn cells(&self, row: &Self::Row) -> Vec<String>;

    fn fields(row: &Self::Row) -> Vec<(&'static str, Option<i64>)>;
}

struct Bounds {
    clock: Clock,
    has_tiers: bool,
}

impl Layout for Bounds {
    type Row = Summary;

    fn columns(&self) -> Vec<Column> {
        let offsets = ["EARLIEST", "STABLE", "LATEST"].map(Column::Right);
        let tiers = ["LOCAL-FROM", "TIERED-TO"].map(Column::Right).into_iter().filter(|_| self.has_tiers);
        offsets.into_iter().chain(tiers).chain(["FROM", "TO"].map(Column::Left)).collect()
    }

    fn cells(&self, row: &Summary) -> Vec<String> {
        let offsets = [row.earliest, row.last_stable, row.latest].map(|offset| offset.to_string());
        let tiers = [row.earliest_local, row.latest_tiered].map(cell).into_iter().filter(|_| self.has_tiers);
        let times = [row.first_timestamp, row.last_timestamp].map(|time| time_cell(time, &self.clock));
        offsets.into_iter().chain(tiers).chain(times).collect()
    }

    fn fields(row: &Summary) -> Vec<(&'static str, Option<i64>)> {
        vec![
            ("earliest", Some(row.earliest.0)),
            ("last_stable", Some(row.last_stable.0)),
            ("latest", Some(row.latest.0)),
            ("earliest_local", row.earliest_local.map(|offset| offset.0)),
            ("latest_tiered", row.latest_tiered.map(|offset| offset.0)),
            ("first_timestamp", row.first_timestamp.map(|time| time.0)),
            ("last_timestamp", row.last_timestamp.map(|time| time.0)),
        ]
    }
}

struct Matches {
    clock: Clock,
    side: &'static str,
}

impl Layout for Matches {
    type Row = Position;

    fn columns(&self) -> Vec<Column> {
        vec![Column::Right("OFFSET"), Column::Left("TIMESTAMP")]
    }

    fn cells(&self, row: &Position) -> Vec<String> {
        let time = match row {
            Position::NoMatch | Position::Unconfirmed => format!("no record at or {} that time", self.side),
            _ => time_cell(row.timestamp(), &self.clock),
        };
        vec![cell(row.offset()), time]
    }

    fn fields(row: &Position) -> Vec<(&'static str, Option<i64>)> {
        vec![("offset", row.offset().map(|offset| offset.0)), ("timestamp", row.timestamp().map(|time| time.0))]
    }
}

/// Prints every row, and then fails if any of them did.
fn show<L: Layout>(rows: &Rows<L::Row>, layout: &L, as_json: bool) -> anyhow::Result<()> {
    if as_json { terminal::print(&format!("{:#}\n", json::<L>(rows))) } else { table(rows, layout).print() }?;
    ensure_all(rows)
}

fn table<L: Layout>(rows: &Rows<L::Row>, layout: &L) -> Table {
    let mut table = Table::new([vec![Column::Left("TOPIC"), Column::Right("PARTITION")], layout.columns()].concat());
    for (partition, row) in rows {
        let name = [partition.topic.to_string(), partition.partition.to_string()];
        match row {
            Ok(row) => table.push(name.into_iter().chain(layout.cells(row)), ""),
            Err(error) => table.push_in(Tone::Failure, name, &format!("failed: {error}")),
        }
    }
    table
}

fn json<L: Layout>(rows: &Rows<L::Row>) -> Value {
    let objects = rows.iter().map(|(partition, row)| {
        let mut object = json!({ "topic": &*partition.topic, "partition": partition.partition });
        match row {
            Ok(row) => L::fields(row).into_iter().for_each(|(name, value)| object[name] = value.into()),
            // It has no other fields, because a null there would say "no match".
            Err(error) => object["error"] = terminal::escape(&error.to_string()).into(),
        }
        object
    });
    objects.collect()
}

fn time_cell(time: Option<Timestamp>, clock: &Clock) -> String {
    cell(time.map(|time| clock.show(time)))
}

#[cfg(test)]
mod tests {
    use kelpie_client::{Found, TopicPartition};
    use kelpie_wire::{ErrorCode, Offset};

    use super::*;

    fn rows() -> Rows<Position> {
        let found = |timestamp| Ok(Position::Record(Found { offset: Offset(1200), timestamp: Timestamp(timestamp) }));
        let leaderless = kelpie_client::Error::Partition(ErrorCode::LEADER_NOT_AVAILABLE);
        let rows = [found(1_798_207_500_250), Ok(Position::NoMatch), Err(leaderless.into()), found(i64::MAX)];
        (0..).map(|partition| TopicPartition { topic: "orders".into(), partition }).zip(rows).collect()
    }

    #[test]
    fn a_table_tells_a_failure_from_no_match() {
        let expected = "\
TOPIC   PARTITION  OFFSET  TIMESTAMP
orders          0    1200  2026-12-25 15:05:00.250+01:00
orders          1       -  no record at or after that time
orders          2  failed: the partition has no leader; its replicas may all be down
orders          3    1200  9223372036854775807
";
        let clock = Clock::in_zone(jiff::tz::offset(1).to_time_zone());
        assert_eq!(table(&rows(), &Matches { clock, side: "after" }).to_string(), expected);
    }

    #[test]
    fn json_tells_a_failure_from_no_match() {
        let json = json::<Matches>(&rows());
        let error = "the partition has no leader; its replicas may all be down";
        assert_eq!(json[1], json!({ "topic": "orders", "partition": 1, "offset": null, "timestamp": null }));
        assert_eq!(json[2], json!({ "topic": "orders", "partition": 2, "error": error }));
    }
}
