//! `kelpie replay`: the committed records between two times, printed or copied.

mod copier;
mod pace;
mod printer;
mod pump;
mod resume;
mod sink;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use copier::CopyOptions;
use kelpie_client::Client;
use kelpie_ops::replay::{self, Options, Plan, Query};
use kelpie_ops::{Lateness, Target, TopicIdentity, When};
use kelpie_wire::Timestamp;
use pace::Pace;
use printer::Printer;
use pump::{Ending, Pump};
use resume::ResumeFile;
use sink::Sink;
use tokio::time::Instant;

use crate::clock::{Clock, now};
use crate::cluster::Cluster;
use crate::exit::UsageError;
use crate::terminal::{self, words};

const EXAMPLES: &str = "\
Examples:
  kelpie replay orders --from 14:05 --until 14:20                    the values from that quarter of an hour
  kelpie replay orders --from 14:05 --until 14:20 --late 5m          sooner, if no record comes over 5m late
  kelpie replay orders --from -2h --ordered --json > orders.jsonl    whole records, sorted by time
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
    /// Stop reading once the log is this far past --until, and miss any record that came later than that
    #[arg(long, value_name = "DURATION", value_parser = words::parse_duration, conflicts_with = "scan")]
    late: Option<Duration>,
    /// Trust no lookup, and read the whole log
    #[arg(long)]
    scan: bool,
    /// Sort the records by time
    #[arg(long)]
    ordered: bool,
    /// How long to wait for an open transaction that hides records in the range
    #[arg(long, value_name = "DURATION", value_parser = words::parse_duration, default_value = "30s")]
    transaction_wait: Duration,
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
    #[command(flatten)]
    copy: CopyOptions,
    #[command(flatten)]
    cluster: Cluster,
}

impl Replay {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let clock = Clock::new(self.utc);
        let query = self.query(&clock)?;
        let lateness = self.late.map(|limit| Lateness { limit, now: now() });
        self.cluster.ask(async |client| {
            let (source, _) = TopicIdentity::find(client, self.target.topic()).await?;
            let mut sink = match self.copy.open(client, &source, self.resume.is_some()).await? {
                Some(copier) => Sink::Copier(Box::new(copier)),
                None => Sink::Printer(Printer::new(self.json)),
            };
            let file = self.resume.clone().map(|path| {
                ResumeFile::new(path, self.arguments(&sink), self.copy.choices(), source.clone(), sink.topic().cloned())
            });
            let plan = match if let Some(file) = &file { file.load(client).await? } else { None } {
                Some(plan) => self.resume(plan, &clock)?,
                None => self.plan(client, &query, &clock).await?,
            };
            if let Sink::Copier(copier) = &mut sink {
                copier.prepare(client, &plan, lateness).await?;
            }
            let options = Options {
                is_ordered: self.ordered,
                lateness,
                transaction_wait: self.transaction_wait,
                closes_at: moment_of(lateness.map_or(plan.times.end, |lateness| lateness.horizon(plan.times.end))),
                is_whole_topic: self.target.partition().is_none(),
            };
            let mut pump =
                Pump::new(replay::Replay::start(client, source, plan, options).await?, sink, self.rate, file);
            let ending = pump.run().await;
            self.conclude(&pump, ending)
        })
    }

    fn query(&self, clock: &Clock) -> Result<Query, UsageError> {
        let from = clock.parse(&self.from)?;
        // A replay that follows from one end of the log means the next time that the clock shows its `--until`.
        let start = if self.follow && !matches!(from, When::Time(_)) { "now" } else { &self.from };
        let until = self.until.as_deref().map(|text| clock.parse_end(text, start)).transpose()?;
        match (from, until) {
            (When::Time(from), Some(When::Time(until))) if from > until => {
                let from = clock.show(from);
                let until = clock.show(until);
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

    /// The arguments that decide which records go where, as they were written, since `-2h` moves with the clock.
    fn arguments(&self, sink: &Sink) -> String {
        let options = [
            Some(format!("--from {}", self.from.trim())),
            self.until.as_ref().map(|until| format!("--until {}", until.trim())),
            self.utc.then(|| "--utc".to_owned()),
            self.late.map(|late| format!("--late {}s", late.as_secs_f64())),
            self.scan.then(|| "--scan".to_owned()),
            self.follow.then(|| "--follow".to_owned()),
            sink.topic().map(|topic| format!("--to-topic {}", topic.name)),
        ];
        options.into_iter().flatten().fold(self.target.to_string(), |words, option| format!("{words} {option}"))
    }

    async fn plan(&self, client: &Client, query: &Query, clock: &Clock) -> anyhow::Result<Plan> {
        clock.announce(&self.from, query.from);
        if let Some(text) = &self.until {
            clock.announce(text, query.until);
        }
        if matches!(query.from, When::Time(_)) && query.from == query.until {
            terminal::note("The range is empty, since --until is not included. A whole day runs until the next one.");
        }
        let (plan, caveats) = Plan::make(client, query).await?;
        note_some(caveats.iter().map(ToString::to_string));
        Ok(plan)
    }

    fn resume(&self, plan: Plan, clock: &Clock) -> anyhow::Result<Plan> {
        if plan.last_given.is_some() && !self.ordered {
            bail!("the --resume file is of a replay that was stopped in the middle of a sort, so add --ordered");
        }
        let bound = |word, time: Timestamp, open| (time.0 != open).then(|| format!(" {word} {}", clock.show(time)));
        let range = [bound("from", plan.times.start, i64::MIN), bound("until", plan.times.end, i64::MAX)];
        let range: String = range.into_iter().flatten().collect();
        terminal::note(&match plan.readers.iter().all(replay::PartitionReader::is_finished) {
            true => format!("The replay{range} has already finished; remove its --resume file to run it again."),
            false => format!("Resuming the replay{range}."),
        });
        Ok(plan)
    }

    fn conclude(&self, pump: &Pump, ending: Ending) -> anyhow::Result<()> {
        let tally = pump.tally();
        let advice = if self.resume.is_some() { ", and the same command carries on from there" } else { "" };
        match ending {
            Ending::Complete => {}
            Ending::Interrupted if self.follow && self.until.is_none() => {}
            Ending::Interrupted => bail!("interrupted after {tally}{advice}"),
            Ending::CutOff => {
                let repeats =
                    if self.resume.is_some() { "; the same command carries on, and may repeat some" } else { "" };
                bail!("interrupted while the last records were still on their way{repeats}");
            }
            Ending::Failed(error) => match self.remedy(&error) {
                Some(remedy) => bail!("stopped after {tally}: {error}; {remedy}"),
                None => return Err(error.context(format!("stopped after {tally}"))),
            },
        }
        terminal::note(&format!("Replayed {tally}."));
        Ok(())
    }

    fn remedy(&self, error: &anyhow::Error) -> Option<String> {
        match error.downcast_ref()? {
            replay::Error::Overtaken(..) if self.resume.is_some() => {
                Some("to go on without them, raise its position in the --resume file".to_owned())
            }
            replay::Error::OpenTransaction(..) => {
                let waited = words::duration(self.transaction_wait);
                Some(format!("raise --transaction-wait to wait for longer than {waited}"))
            }
            _ => None,
        }
    }
}

/// When the clock reaches a time, if it ever does.
fn moment_of(time: Timestamp) -> Option<Instant> {
    let time = jiff::Timestamp::from_millisecond(time.0).ok()?;
    Instant::now().checked_add(Duration::try_from(time.duration_since(jiff::Timestamp::now())).unwrap_or_default())
}

fn note_some(mut notes: impl Iterator<Item = String>) {
    notes.by_ref().take(MAX_NOTES).for_each(|note| terminal::note(&note));
    match notes.count() {
        0 => {}
        more => terminal::note(&format!("There are such notes on {more} more of the partitions.")),
    }
}
