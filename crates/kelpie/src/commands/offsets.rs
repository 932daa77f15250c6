//! `kelpie offsets`: what each partition holds, and where a time falls in it.

use anyhow::bail;
use jiff::tz::TimeZone;
use kelpie_ops::offsets::{self, Position, Rows, Summary};
use kelpie_ops::{Target, When};
use kelpie_wire::Timestamp;
use serde_json::{Value, json};

use super::UsageError;
use crate::cluster::Cluster;
use crate::table::{Column, Table};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  kelpie offsets orders                             each partition's bounds and time span
  kelpie offsets orders --at 14:05                  the first record since then
  kelpie offsets orders:0 payments --at -2h --json  the same for a script";

/// What a table shows where there is nothing to show.
const NOTHING: &str = "-";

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
        let Self { targets, at, utc, json, cluster } = self;
        let zone = if utc { TimeZone::UTC } else { TimeZone::system() };
        let Some(text) = at else {
            return show(&cluster.ask(async |client| offsets::summarize(client, &targets).await)?, json, &zone);
        };
        let now = jiff::Timestamp::now().to_zoned_datetime(zone.clone());
        let when = When::parse(&text, &now).map_err(|error| UsageError(format!("'{text}' {error}")))?;
        if let When::Time(time) = when {
            terminal::note(&format!("Read '{text}' as {} ({time} ms).", clock_time(time, &zone)));
        }
        let rows = cluster.ask(async |client| offsets::locate(client, &targets, when).await)?;
        for (partition, _) in rows.iter().filter(|(_, row)| matches!(row, Ok(Position::Missed(_)))) {
            terminal::note(&format!("The broker missed the match in {partition}, so it was found by reading the log."));
        }
        show(&rows, json, &zone)
    }
}

/// What follows the topic and the partition, in a table and in JSON.
trait Row {
    const COLUMNS: &[Column];

    fn cells(&self, zone: &TimeZone) -> Vec<String>;

    fn fields(&self) -> Vec<(&'static str, Option<i64>)>;
}

impl Row for Summary {
    const COLUMNS: &[Column] = &[
        Column::Right("EARLIEST"),
        Column::Right("STABLE"),
        Column::Right("LATEST"),
        Column::Left("FROM"),
        Column::Left("TO"),
    ];

    fn cells(&self, zone: &TimeZone) -> Vec<String> {
        let offsets = [self.earliest, self.last_stable, self.latest].map(|offset| offset.to_string());
        let times = [self.first_timestamp, self.last_timestamp].map(|time| time_cell(time, zone));
        offsets.into_iter().chain(times).collect()
    }

    fn fields(&self) -> Vec<(&'static str, Option<i64>)> {
        vec![
            ("earliest", Some(self.earliest.0)),
            ("last_stable", Some(self.last_stable.0)),
            ("latest", Some(self.latest.0)),
            ("first_timestamp", self.first_timestamp.map(|time| time.0)),
            ("last_timestamp", self.last_timestamp.map(|time| time.0)),
        ]
    }
}

impl Row for Position {
    const COLUMNS: &[Column] = &[Column::Right("OFFSET"), Column::Left("TIMESTAMP")];

    fn cells(&self, zone: &TimeZone) -> Vec<String> {
        match self.offset() {
            Some(offset) => vec![offset.to_string(), time_cell(self.timestamp(), zone)],
            None => vec![NOTHING.to_owned(), "no record at or after that time".to_owned()],
        }
    }

    fn fields(&self) -> Vec<(&'static str, Option<i64>)> {
        vec![("offset", self.offset().map(|offset| offset.0)), ("timestamp", self.timestamp().map(|time| time.0))]
    }
}

/// Prints every row, and then fails if any of them did.
fn show(rows: &Rows<impl Row>, as_json: bool, zone: &TimeZone) -> anyhow::Result<()> {
    terminal::print(&if as_json { format!("{:#}\n", json(rows)) } else { table(rows, zone).to_string() })?;
    let mut failures = rows.iter().filter_map(|(partition, row)| Some((partition, row.as_ref().err()?)));
    let Some((partition, error)) = failures.next() else { return Ok(()) };
    match failures.count() {
        0 => bail!("{partition} failed: {error}"),
        others => bail!("{partition} and {others} more failed: {error}"),
    }
}

fn table<R: Row>(rows: &Rows<R>, zone: &TimeZone) -> Table {
    let mut table = Table::new([&[Column::Left("TOPIC"), Column::Right("PARTITION")], R::COLUMNS].concat());
    for (partition, row) in rows {
        let name = [partition.topic.to_string(), partition.partition.to_string()];
        match row {
            Ok(row) => table.push(name.into_iter().chain(row.cells(zone)), ""),
            Err(error) => table.push(name, &format!("failed: {error}")),
        }
    }
    table
}

fn json(rows: &Rows<impl Row>) -> Value {
    let objects = rows.iter().map(|(partition, row)| {
        let mut object = json!({ "topic": &*partition.topic, "partition": partition.partition });
        match row {
            Ok(row) => row.fields().into_iter().for_each(|(name, value)| object[name] = value.into()),
            // It has no other fields, because a null there would say "no match".
            Err(error) => object["error"] = terminal::escape(&error.to_string()).into(),
        }
        object
    });
    objects.collect()
}

fn time_cell(time: Option<Timestamp>, zone: &TimeZone) -> String {
    time.map_or_else(|| NOTHING.to_owned(), |time| clock_time(time, zone))
}

/// A time in a form that `--at` reads back exactly. Producers choose timestamps, so one may be beyond any calendar.
fn clock_time(time: Timestamp, zone: &TimeZone) -> String {
    match jiff::Timestamp::from_millisecond(time.0) {
        Ok(time) => time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M:%S%.3f%:z").to_string(),
        Err(_) => time.to_string(),
    }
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
        assert_eq!(table(&rows(), &TimeZone::fixed(jiff::tz::offset(1))).to_string(), expected);
    }

    #[test]
    fn json_tells_a_failure_from_no_match() {
        let json = json(&rows());
        let error = "the partition has no leader; its replicas may all be down";
        assert_eq!(json[1], json!({ "topic": "orders", "partition": 1, "offset": null, "timestamp": null }));
        assert_eq!(json[2], json!({ "topic": "orders", "partition": 2, "error": error }));
    }
}
