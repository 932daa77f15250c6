//! `kelpie replay`: the committed records between two times, printed or copied.

mod copier;
mod pace;
mod printer;
mod pump;
mod resume;
mod sink;

use std::path::PathBuf;

use anyhow::bail;
use copier::CopyOptions;
use kelpie_client::Client;
use kelpie_ops::replay::{self, Options, Plan, Query, Sifting};
use kelpie_ops::{Selection, Target, TopicIdentity};
use kelpie_wire::Timestamp;
use pace::Pace;
use printer::Printer;
use pump::{Ending, Pump};
use resume::ResumeFile;
use sink::Sink;

use crate::clock::Clock;
use crate::cluster::Cluster;
use crate::selecting::{FilterOptions, RangeOptions, note_caveats};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  kelpie replay orders --from 14:05 --until 14:20                    the values from that quarter of an hour
  kelpie replay orders --from 14:05 --until 14:20 --late 5m          sooner, if no record comes over 5m late
  kelpie replay orders --from -2h --ordered --json > orders.jsonl    whole records, sorted by time
  kelpie replay orders --from latest --follow                        new records as they come
  kelpie replay orders --from -1d --to-topic retry --resume state    a backfill that can be interrupted
  kelpie replay dlq --header cause=timeout --to-topic orders         send only those back, byte for byte";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Replay {
    /// A topic, or one of its partitions
    #[arg(value_name = "TOPIC[:P]")]
    target: Target,
    /// Sort the records by time
    #[arg(long)]
    ordered: bool,
    /// Give at most this many records a second
    #[arg(long, value_name = "RECORDS", value_parser = Pace::parse)]
    rate: Option<Pace>,
    /// Keep the place in this file, and carry on from there if it exists
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Print whole records as JSON Lines instead of values
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    copy: CopyOptions,
    #[command(flatten)]
    range: RangeOptions,
    #[command(flatten)]
    filters: FilterOptions,
    #[command(flatten)]
    pub(super) cluster: Cluster,
}

impl Replay {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let clock = self.range.clock();
        let query = self.range.query(self.target.clone(), &clock)?;
        let lateness = self.range.places.lateness();
        let connection = self.cluster.connect()?;
        let destination = self.copy.connect(&connection)?;
        let decodes = self.filters.is_given() || destination.registry.is_some();
        let selection = if decodes { self.filters.selection(&connection)? } else { Selection::default() };
        connection.run(async |client| {
            let (source, _) = TopicIdentity::find(client, self.target.topic()).await?;
            let mut sink = match self.copy.open(client, destination, &source, &selection, self.resume.is_some()).await?
            {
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
                copier.prepare(client, &plan, &selection, lateness).await?;
            }
            let options = Options {
                is_ordered: self.ordered,
                lateness,
                transaction_wait: self.range.places.transaction_wait,
                closes_at: self.range.places.closes_at(plan.times.end),
                is_whole_topic: self.target.partition().is_none(),
                sifting: self.filters.is_given().then(|| Sifting {
                    selection,
                    render: None,
                    stops_at_undecodable: file.is_some(),
                }),
            };
            let mut pump =
                Pump::new(replay::Replay::start(client, source, plan, options).await?, sink, self.rate, file);
            let ending = pump.run().await;
            self.conclude(&pump, ending)
        })
    }

    /// The arguments that decide which records go where.
    fn arguments(&self, sink: &Sink) -> String {
        let filters = if self.filters.is_given() { self.filters.arguments() } else { Vec::new() };
        let destination = sink.topic().map(|topic| format!("--to-topic {}", topic.name));
        let options = self.range.arguments().into_iter().chain(filters).chain(destination);
        options.fold(self.target.to_string(), |words, option| format!("{words} {option}"))
    }

    async fn plan(&self, client: &Client, query: &Query, clock: &Clock) -> anyhow::Result<Plan> {
        self.range.announce(query, clock);
        let (plan, caveats) = Plan::make(client, query).await?;
        note_caveats(&caveats);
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
            Ending::Interrupted if self.range.is_endless() => {}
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
        pump.omissions.conclude()
    }

    fn remedy(&self, error: &anyhow::Error) -> Option<String> {
        match error.downcast_ref()? {
            replay::Error::Undecodable(..) => {
                Some("the same command tries it again; to pass it, raise its position in the --resume file".to_owned())
            }
            replay::Error::Overtaken(..) if self.resume.is_some() => {
                Some("to go on without them, raise its position in the --resume file".to_owned())
            }
            _ => self.range.places.remedy(error),
        }
    }
}
