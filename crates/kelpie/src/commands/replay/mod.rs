//! `kelpie replay`: the committed records between two times, printed or copied.

mod pace;
mod printer;
mod pump;
mod resume;
mod sink;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use kelpie_client::{Client, Topic};
use kelpie_ops::replay::{self, Plan, Query};
use kelpie_ops::{Target, When, topic_name, topics};
use kelpie_wire::Str;
use pace::Pace;
use printer::Printer;
use pump::{Ending, Pump};
use resume::ResumeFile;
use sink::Sink;
use tokio::time::Instant;

use crate::clock::{Clock, now};
use crate::cluster::{Cluster, Destination};
use crate::exit::UsageError;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  kelpie replay orders --from 14:05 --until 14:20                    the values from that quarter of an hour
  kelpie replay orders --from -2h --ordered --json > orders.jsonl    whole records, merged by time
  kelpie replay orders --from latest --follow                        new records as they come
  kelpie replay orders --from -1d --to-topic retry --resume state    a backfill that can be interrupted";

/// How many partitions get the same note before the rest are only counted.
const MAX_NOTES: usize = 5;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Replay {
    /// A topic, or one of its partitions
    #[arg(value_name = "TOPIC[:P]")]
    target: Target,
    /// Start at this time: now, -2h, '90m ago', 14:05, '2026-12-25 14:05', a date, RFC 3339, epoch milliseconds,
    /// earliest or latest
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true, default_value = "earliest")]
    from: String,
    /// Stop before this time [default: latest, or never with --follow]
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    until: Option<String>,
    /// Read to the end of the log, to find records that arrived after later ones
    #[arg(long)]
    scan: bool,
    /// Merge the partitions by time
    #[arg(long)]
    ordered: bool,
    /// Wait for new records, until Ctrl-C or the time in --until
    #[arg(short, long)]
    follow: bool,
    /// Give at most this many records a second
    #[arg(long, value_name = "RECORDS", value_parser = Pace::parse)]
    rate: Option<Pace>,
    /// Keep the place in this file, and carry on from there if it exists
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Print whole records as JSON Lines instead of values
    #[arg(long)]
    json: bool,
    /// Read times in UTC instead of local time
    #[arg(long)]
    utc: bool,
    /// Copy the records to this topic, with their keys, headers and timestamps, instead of printing them
    #[arg(long, value_name = "TOPIC", value_parser = topic_name)]
    to_topic: Option<Str>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    cluster: Cluster,
}

impl Replay {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let clock = Clock::new(self.utc);
        let query = self.query(&clock)?;
        let destination = self.destination.client()?;
        self.cluster.ask(async |client| {
            let topic = topics::find(client, self.target.topic()).await?;
            let sink = self.sink(client, destination.as_ref(), &topic).await?;
            let file =
                self.resume.clone().map(|path| ResumeFile::new(path, self.identity(&sink), topic.id, sink.topic_id()));
            let plan = match file.as_ref().map(|file| file.load(self.target.topic())).transpose()?.flatten() {
                Some(plan) => resume(plan, &clock),
                None => self.plan(client, &query, &clock).await?,
            };
            let closes_at = closing_time(&plan);
            let mut pump =
                Pump::new(replay::Replay::new(client, &topic, plan, self.ordered, closes_at), sink, self.rate, file);
            let ending = pump.run().await;
            self.conclude(&pump, ending)
        })
    }

    fn query(&self, clock: &Clock) -> Result<Query, UsageError> {
        let from = clock.parse(&self.from)?;
        let start = if self.follow { When::Time(now()) } else { from };
        let until = self.until.as_deref().map(|text| clock.parse_end(text, start)).transpose()?;
        match (from, until) {
            (When::Time(from), Some(When::Time(until))) if from > until => {
                let (from, until) = (clock.show(from), clock.show(until));
                Err(UsageError(format!("--from ({from}) is after --until ({until})")))
            }
            (_, Some(When::Earliest | When::Latest)) if self.follow => {
                Err(UsageError("--follow waits for new records, so --until can only be a time".into()))
            }
            _ => {
                let until = until.unwrap_or(When::Latest);
                Ok(Query { target: self.target.clone(), from, until, scan: self.scan, follow: self.follow })
            }
        }
    }

    async fn sink(&self, client: &Client, destination: Option<&Client>, source: &Topic) -> anyhow::Result<Sink> {
        if self.to_topic.is_none() && destination.is_none() {
            return Ok(Sink::Printer(Printer::new(self.json)));
        }
        let (client, name) = (destination.unwrap_or(client), self.to_topic.as_ref().unwrap_or(self.target.topic()));
        let sink = Sink::copying_to(client, name, source).await?;
        // Without --follow, the ends are fixed before anything is written.
        if self.follow && name == self.target.topic() && topics::find(client, name).await?.id == source.id {
            bail!(UsageError(format!("copying {name} to itself with --follow would never end")));
        }
        Ok(sink)
    }

    /// The arguments that decide which records go where, as they were written, since `-2h` moves with the clock.
    fn identity(&self, sink: &Sink) -> String {
        let options = [
            Some(format!("--from {}", self.from.trim())),
            self.until.as_ref().map(|until| format!("--until {}", until.trim())),
            self.utc.then(|| "--utc".to_owned()),
            self.scan.then(|| "--scan".to_owned()),
            self.follow.then(|| "--follow".to_owned()),
            sink.topic().map(|topic| format!("--to-topic {topic}")),
        ];
        options.into_iter().flatten().fold(self.target.to_string(), |words, option| format!("{words} {option}"))
    }

    async fn plan(&self, client: &Client, query: &Query, clock: &Clock) -> anyhow::Result<Plan> {
        clock.announce(&self.from, query.from);
        if let Some(text) = &self.until {
            clock.announce(text, query.until);
        }
        let (plan, caveats) = Plan::make(client, query).await?;
        note_some(caveats.iter().map(ToString::to_string));
        if plan.lanes.iter().any(|lane| lane.end.is_some_and(|end| lane.likely_end < end)) {
            terminal::note("A partition ends at its first record past the range; --scan also finds late arrivals.");
        }
        Ok(plan)
    }

    fn conclude(&self, pump: &Pump, ending: Ending) -> anyhow::Result<()> {
        let tally = pump.tally();
        let advice = if self.resume.is_some() { ", and the same command carries on from there" } else { "" };
        match ending {
            Ending::Complete => {
                let held = pump.remaining().lanes.into_iter().filter(|lane| lane.ends_at_open_transaction);
                note_some(held.filter_map(|lane| {
                    let (partition, end) = (lane.partition, lane.end?);
                    Some(format!(
                        "{partition} was read only up to offset {end}, where an open transaction hides the rest."
                    ))
                }));
            }
            Ending::Interrupted if self.follow && self.until.is_none() => {}
            Ending::Interrupted => bail!("interrupted after {tally}{advice}"),
            Ending::CutOff => {
                let repeats =
                    if self.resume.is_some() { "; the same command carries on, and may repeat some" } else { "" };
                bail!("interrupted while the last records were still on their way{repeats}");
            }
            Ending::Failed(error) if self.resume.is_some() && is_overtaken(&error) => {
                bail!("stopped after {tally}: {error}; to go on without them, raise its position in the --resume file");
            }
            Ending::Failed(error) => return Err(error.context(format!("stopped after {tally}"))),
        }
        terminal::note(&format!("Replayed {tally}."));
        Ok(())
    }
}

fn is_overtaken(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(replay::Error::Overtaken(..)))
}

fn resume(plan: Plan, clock: &Clock) -> Plan {
    let from =
        Some(plan.times.start).filter(|time| time.0 > i64::MIN).map(|time| format!(" from {}", clock.show(time)));
    let until =
        Some(plan.times.end).filter(|time| time.0 < i64::MAX).map(|time| format!(" until {}", clock.show(time)));
    let range = from.unwrap_or_default() + &until.unwrap_or_default();
    terminal::note(&match plan.lanes.iter().all(replay::Lane::is_finished) {
        true => format!("The replay{range} has already finished; remove its --resume file to run it again."),
        false => format!("Resuming the replay{range}."),
    });
    plan
}

/// When the clock reaches the end of the range, if it ever does.
fn closing_time(plan: &Plan) -> Option<Instant> {
    let until = jiff::Timestamp::from_millisecond(plan.times.end.0).ok()?;
    Instant::now().checked_add(Duration::try_from(until.duration_since(jiff::Timestamp::now())).unwrap_or_default())
}

fn note_some(mut notes: impl Iterator<Item = String>) {
    notes.by_ref().take(MAX_NOTES).for_each(|note| terminal::note(&note));
    match notes.count() {
        0 => {}
        more => terminal::note(&format!("There are such notes on {more} more of the partitions.")),
    }
}
