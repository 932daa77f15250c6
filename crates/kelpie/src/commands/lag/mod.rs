//! `kelpie lag`: how far behind consumer groups and share groups are.

mod exporter;
mod summary;
mod view;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::bail;
use kelpie_client::Client;
use kelpie_ops::lag::{self, Report, Scope, Trend};
use kelpie_ops::{Target, is_pattern};
use kelpie_words::lag::over_limit;
use tokio::time::MissedTickBehavior;

use self::view::{Row, View};
use crate::clock::now;
use crate::cluster::Cluster;
use crate::exit::CheckFailed;
use crate::listening;
use crate::terminal::{self, Palette, Tone, words};

const EXAMPLES: &str = "\
Examples:
  kelpie lag                          every group's lag, in records and in time
  kelpie lag 'bill*' --topic orders   only those groups, in that topic
  kelpie lag billing --watch          with rates and the time to catch up
  kelpie lag billing --max 5m         exit 3 if a record has waited longer
  kelpie lag --serve 0.0.0.0:9308     a Prometheus exporter";

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
const LONGEST_INTERVAL: Duration = Duration::from_secs(24 * 3600);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Lag {
    /// The groups to show, by name or by a pattern such as 'billing-*'; without one, all
    #[arg(value_name = "GROUP")]
    groups: Vec<String>,
    /// Show only this topic or partition; may be repeated
    #[arg(short, long = "topic", value_name = "TOPIC[:P]", value_delimiter = ',')]
    targets: Vec<Target>,
    /// On a terminal, show each partition even of groups that are not named
    #[arg(short, long)]
    partitions: bool,
    /// Keep measuring, and add rates and the time to catch up
    #[arg(short, long)]
    watch: bool,
    /// How often to measure while watching
    #[arg(long, value_name = "DURATION", value_parser = words::parse_duration)]
    #[arg(default_value = "2s", requires = "watch")]
    interval: Duration,
    /// Exit 3 if any record has waited for longer than this, such as 30s or 5m
    #[arg(long, value_name = "DURATION", value_parser = words::parse_duration)]
    max: Option<Duration>,
    /// Leave the partitions without a commit out of --max, since their consumers start at the end
    #[arg(long, requires = "max")]
    ignore_uncommitted: bool,
    /// Serve /metrics for Prometheus at this address, such as 0.0.0.0:9308
    #[arg(long, value_name = "ADDR", value_parser = listening::address)]
    #[arg(conflicts_with_all = ["watch", "max", "json"])]
    serve: Option<String>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
}

impl Lag {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let scope = Scope {
            groups: self.groups.iter().map(|name| name.as_str().into()).collect(),
            targets: self.targets.clone(),
        };
        self.cluster.ask(async |client| match &self.serve {
            Some(address) => exporter::serve(address, client.clone(), scope).await,
            None if self.watch => self.watch(client, &scope).await,
            None => self.show_once(client, &scope).await,
        })
    }

    async fn show_once(&self, client: &Client, scope: &Scope) -> anyhow::Result<()> {
        let report = lag::measure(client, scope).await?;
        ensure_any_group(&report)?;
        let view = View { report: &report, now: now(), trend: None };
        if self.json {
            terminal::print(&format!("{:#}\n", view.json()))?;
        } else if view.rows().next().is_some() {
            terminal::print(&self.tables(&view))?;
        } else if report.unlisted.is_empty() {
            terminal::note("There are no committed offsets to show.");
        }
        note_unread(&view);
        ensure_no_failure(&view)?;
        self.check(&view)
    }

    /// Runs until it is interrupted or the check fails. Only the first measurement has to succeed.
    async fn watch(&self, client: &Client, scope: &Scope) -> anyhow::Result<()> {
        let mut ticks = tokio::time::interval(self.interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks.tick().await;
        let mut trend = Trend::default();
        let first = lag::measure(client, scope).await?;
        ensure_any_group(&first)?;
        self.draw(&first, &mut trend)?;
        loop {
            ticks.tick().await;
            match lag::measure(client, scope).await {
                Ok(report) => self.draw(&report, &mut trend)?,
                Err(error) => terminal::note(&format!("Cannot measure, and will try again: {error}")),
            }
        }
    }

    fn draw(&self, report: &Report, trend: &mut Trend) -> anyhow::Result<()> {
        trend.record(report, Instant::now());
        let view = View { report, now: now(), trend: Some(trend) };
        let shown = terminal::stream(&if self.json {
            format!("{}\n", view.json())
        } else {
            let (before, after) = if io::stdout().is_terminal() { (CLEAR_SCREEN, "") } else { ("", "\n") };
            [before, &self.tables(&view), after].concat()
        });
        report.unlisted.iter().for_each(|error| terminal::note(&format!("Some groups may be missing: {error}")));
        note_unread(&view);
        self.check(&view).and(shown)
    }

    /// A terminal gets a row for each group first, and each partition's only if those are few or asked for.
    fn tables(&self, view: &View<'_>) -> String {
        let palette = Palette::for_stdout();
        if !io::stdout().is_terminal() {
            return view.table().render(palette);
        }
        let are_named = !self.groups.is_empty() && !self.groups.iter().any(|word| is_pattern(word));
        let details = match self.partitions || are_named || view.report.groups.len() == 1 {
            true => view.table().render(palette),
            false => palette.paint(Tone::Aside, "Name a group, or add --partitions, to see each partition.") + "\n",
        };
        format!("{}\n{details}", summary::table(view).render(palette))
    }

    /// Holds the rows that have something to read to `--max`. One of unknown age cannot be shown to be within it.
    fn check(&self, view: &View<'_>) -> anyhow::Result<()> {
        let Some(max) = self.max else { return Ok(()) };
        let is_judged = |Row { partition_lag, .. }: &Row<'_>| {
            let is_ignored = self.ignore_uncommitted && partition_lag.committed.is_none();
            partition_lag.failure().is_none() && !partition_lag.is_caught_up() && !is_ignored
        };
        let ages = view.rows().filter(is_judged).map(|row| (row.partition_lag.age(view.now), row));
        let worst = ages.max_by_key(|(age, _)| age.unwrap_or(Duration::MAX));
        let Some((_, row)) = worst.filter(|(age, _)| age.is_none_or(|age| age > max)) else { return Ok(()) };
        Err(CheckFailed(over_limit(row.group, row.partition, row.partition_lag, max, view.now)).into())
    }
}

fn note_unread(view: &View<'_>) {
    let unread = view.rows().filter(|row| row.partition_lag.is_read_denied()).map(|row| row.partition);
    words::read_would(unread, "add how long the next records have waited").inspect(|note| terminal::note(note));
}

/// If every group failed, as a misspelt one does, the cause says more than a table would.
fn ensure_any_group(report: &Report) -> anyhow::Result<()> {
    match report.groups.values().next() {
        Some(Err(error)) if report.groups.values().all(Result::is_err) => Err(error.clone().into()),
        _ => Ok(()),
    }
}

fn ensure_no_failure(view: &View<'_>) -> anyhow::Result<()> {
    let mut failures = view.failures();
    let Some(first) = failures.next() else { return Ok(()) };
    match failures.count() {
        0 => bail!("{first}"),
        others => bail!("{first} (and {})", words::count(others, "other failure")),
    }
}
