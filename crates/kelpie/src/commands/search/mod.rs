//! `kelpie search`: the committed records that pass every filter, decoded.

mod csv;
mod output;
mod parquet;
mod progress;
mod render;
mod rows;

use std::sync::Arc;

use anyhow::bail;
use kelpie_ops::replay::Query;
use kelpie_ops::search::{self, Event, Quota, Request};
use kelpie_ops::{Target, When};
use kelpie_wire::Timestamp;

use self::output::{Output, OutputOptions};
use self::progress::Progress;
use crate::clock::Clock;
use crate::cluster::{Cluster, Connection};
use crate::selecting::{self, FilterOptions, Omissions, RangeOptions, note_caveats};
use crate::signals::Signals;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  kelpie search orders payments --text 4515                     every record that mentions it
  kelpie search orders --key 4515 --json                        one key's records, decoded
  kelpie search orders --from -1h --where '.value.cents > 100'  by a field, with jq
  kelpie search orders --from-group billing --limit 3           what a group reads next
  kelpie search orders --last 10 --follow                       the newest ten, and then each new one
  kelpie search dlq --count-by '.value.cause'                   how many of each
  kelpie search orders --select '.offset, .value.id' --csv      for a spreadsheet
  kelpie search orders -X schema.registry.url=http://sr:8081    Avro, Protobuf and JSON Schema";

/// Each of the newest matches takes 24 bytes of memory.
const MAX_LAST: i64 = 1_000_000;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Search {
    /// Topics, or some of their partitions
    #[arg(value_name = "TOPIC[:P]", required = true)]
    targets: Vec<Target>,
    /// Stop after the first N matches
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Only the newest N matches by timestamp, oldest first
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_LAST), conflicts_with = "limit")]
    last: Option<u32>,
    #[command(flatten)]
    filters: FilterOptions,
    #[command(flatten)]
    range: RangeOptions,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    pub(super) cluster: Cluster,
}

/// A search that is under way, and where its findings go.
struct Run {
    search: search::Search,
    output: Output,
    progress: Progress,
    omissions: Omissions,
}

impl Search {
    /// Reads the arguments, apart from those about output. The request renders nothing.
    pub(super) fn prepare(&self) -> anyhow::Result<(Connection, Request, Clock)> {
        let clock = self.range.clock();
        let query = self.range.query(self.targets[0].clone(), &clock)?;
        let connection = self.cluster.connect()?;
        let places = &self.range.places;
        let request = Request {
            queries: self.targets.iter().map(|target| Query { target: target.clone(), ..query.clone() }).collect(),
            selection: self.filters.selection(&connection)?,
            render: Arc::new(()),
            quota: self.last.map(Quota::Last).or(self.limit.map(Quota::First)).unwrap_or(Quota::All),
            lateness: places.lateness(),
            transaction_wait: places.transaction_wait,
            closes_at: places.closes_at(if let When::Time(until) = query.until { until } else { Timestamp(i64::MAX) }),
        };
        Ok((connection, request, clock))
    }

    pub(crate) fn run(self) -> anyhow::Result<()> {
        let (connection, request, clock) = self.prepare()?;
        let selection = request.selection.clone();
        self.range.announce(&request.queries[0], &clock);
        let mut progress = Progress::new();
        let (render, output) = self.output.open(&selection, clock, progress.outlet(), self.range.follows())?;
        let request = Request { render, ..request };
        connection.run(async |client| {
            let (search, caveats) = search::Search::start(client, request).await?;
            note_caveats(&caveats);
            progress.begin(&search);
            let mut run = Run { search, output, progress, omissions: Omissions::default() };
            let outcome = self.pursue(&mut run).await;
            run.progress.end(&run.search);
            if outcome.is_ok() {
                let has_stopped_short =
                    self.limit == Some(run.progress.matches) && run.search.unfinished().next().is_some();
                terminal::note(&run.progress.summary(&run.search, has_stopped_short));
            }
            selecting::note_shown_raw(&selection.decoder);
            let omissions = run.omissions.conclude();
            match outcome {
                Err(error) if !terminal::is_closed_pipe(&error) => Err(error),
                _ => omissions,
            }
        })
    }

    /// A count or a file is given only if the search has ended, since a part would pass for the whole.
    async fn pursue(&self, run: &mut Run) -> anyhow::Result<()> {
        let mut signals = Signals::take_over()?;
        let outcome = tokio::select! {
            outcome = run.pump() => Some(outcome),
            _ = signals.next() => None,
        };
        let has_caught_up = run.search.has_caught_up();
        let is_whole = outcome.as_ref().map_or(self.range.is_endless() && has_caught_up, Result::is_ok);
        let written = tokio::select! {
            written = run.output.close(is_whole, outcome.is_none()) => Some(written),
            _ = signals.next() => None,
        };
        let extent = || run.progress.extent(&run.search);
        match (outcome, written) {
            (Some(Err(error)), _) => match self.range.places.remedy(&error) {
                Some(remedy) => bail!("stopped {}: {error}; {remedy}", extent()),
                None => Err(error.context(format!("stopped {}", extent()))),
            },
            (_, Some(written)) if is_whole => written,
            _ => bail!("interrupted {}", extent()),
        }
    }
}

impl Run {
    async fn pump(&mut self) -> anyhow::Result<()> {
        while let Some(events) = self.search.step().await? {
            for event in events {
                let note = match event {
                    Event::Match(.., rendering) => {
                        self.progress.matches += 1;
                        self.output.push(&rendering)?;
                        None
                    }
                    Event::Skipped(skipped) => self.omissions.add(skipped),
                    Event::Notice(notice) => Some(selecting::notice(&notice)),
                };
                note.inspect(|note| self.progress.note(note));
            }
            self.progress.update(&self.search);
            self.output.send().await?;
        }
        Ok(())
    }
}
