//! `kelpie rewind`: moving a group to a time, and back.

mod view;

use std::env;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use kelpie_client::{Client, Member};
use kelpie_ops::rewind::{self, History, Plan, Positions};
use kelpie_ops::{Target, When};
use kelpie_wire::Str;

use crate::clock::{Clock, now};
use crate::cluster::Cluster;
use crate::terminal::advice::Advice;
use crate::terminal::{self, words};

const EXAMPLES: &str = "\
Examples:
  kelpie rewind billing --to 14:05                          show the plan; a terminal then asks
  kelpie rewind billing --to -2h --topic orders --execute   move one topic, without asking
  kelpie rewind billing --to 14:05 --wait --execute         act as soon as the consumers stop
  kelpie rewind billing --undo --execute                    go back to before the last rewind";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("destination").required(true).args(["to", "undo"]))]
pub(crate) struct Rewind {
    /// The consumer group to move
    group: String,
    /// Move to the first record at or after this time: now, -2h, '90m ago', 14:05, '2026-12-25 14:05', a date,
    /// RFC 3339, epoch milliseconds, earliest or latest
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    to: Option<String>,
    /// Restore the offsets from before the last rewind; again, those from before the one before
    #[arg(long)]
    undo: bool,
    /// Move only this topic or partition; may be repeated
    #[arg(short, long = "topic", value_name = "TOPIC[:P]", value_delimiter = ',')]
    targets: Vec<Target>,
    /// Carry the plan out, without asking
    #[arg(long)]
    execute: bool,
    /// If the group has members, wait for them to stop instead of failing
    #[arg(long)]
    wait: bool,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Read and show times in UTC instead of local time
    #[arg(long)]
    utc: bool,
    #[command(flatten)]
    advice: Advice,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Debug)]
enum Destination {
    Time(When),
    Saved(Positions),
}

/// One run, once it is known where it leads.
#[derive(Debug)]
struct Run<'a> {
    options: &'a Rewind,
    client: &'a Client,
    group: Str,
    history: History,
    destination: Destination,
}

impl Rewind {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let clock = Clock::new(self.utc);
        let read = |text| clock.parse(text).inspect(|&when| clock.announce(text, when));
        let when = self.to.as_deref().map(read).transpose()?;
        self.cluster.ask(async |client| {
            let group = Str::from(self.group.as_str());
            let history = History::new(state_directory()?, client.cluster_id().await?, group.clone());
            let destination = match when {
                Some(when) => Destination::Time(when),
                None => Destination::Saved(self.saved_positions(&history, &clock)?),
            };
            Run { options: &self, client, group, history, destination }.go().await
        })
    }

    fn saved_positions(&self, history: &History, clock: &Clock) -> anyhow::Result<Positions> {
        let Some(saved) = history.latest(&self.targets)? else {
            bail!(
                "there is nothing to undo: this machine has no saved offsets of group {} in this cluster",
                self.group
            );
        };
        terminal::note(&format!("Going back to the offsets from before the rewind of {}.", clock.show(saved.at)));
        Ok(saved.positions)
    }
}

impl Run<'_> {
    /// A person sees each plan before it is acted on. A script gets one document, which says what became of the last.
    async fn go(&self) -> anyhow::Result<()> {
        let mut plan = self.plan().await?;
        let outcome = self.pursue(&mut plan).await;
        if self.options.json {
            terminal::print(&format!("{:#}\n", view::json(&plan, matches!(outcome, Ok(true)))))?;
        }
        outcome.map(drop)
    }

    /// Says whether the group now stands where the plan leads.
    async fn pursue(&self, plan: &mut Plan) -> anyhow::Result<bool> {
        self.show(plan)?;
        let members = rewind::members(self.client, &self.group).await?;
        if !self.is_approved(plan, &members)? {
            return Ok(false);
        }
        if !members.is_empty() {
            terminal::note("Waiting for them to stop.");
            rewind::await_empty(self.client, &self.group).await?;
            // Consumers commit until they stop, and what they leave is what an undo must return to.
            let stale = std::mem::replace(plan, self.plan().await?);
            if plan.ends().ok() != stale.ends().ok() {
                terminal::note("The offsets have moved meanwhile, so the plan is now:");
                self.show(plan)?;
            }
        }
        self.execute(plan).await.map(|()| true)
    }

    async fn plan(&self) -> Result<Plan, rewind::Error> {
        match &self.destination {
            Destination::Time(when) => Plan::to(self.client, &self.group, &self.options.targets, *when).await,
            Destination::Saved(positions) => Plan::back_to(self.client, &self.group, positions).await,
        }
    }

    /// Shows a plan, and fails if it is incomplete.
    fn show(&self, plan: &Plan) -> anyhow::Result<()> {
        if !self.options.json {
            view::table(plan).print()?;
        }
        view::notes(plan).for_each(|note| terminal::note(&note));
        Ok(plan.ends().map(drop)?)
    }

    fn is_approved(&self, plan: &Plan, members: &[Member]) -> anyhow::Result<bool> {
        let Rewind { group, execute, wait, json, .. } = self.options;
        if !members.is_empty() {
            terminal::note(&format!("Group {group} is kept busy by {}:", words::count(members.len(), "member")));
            members.iter().for_each(|member| terminal::note(&format!("  {}", words::member(member))));
        }
        let is_blocked = !members.is_empty() && !wait;
        let is_pointless = !plan.changes_anything() && matches!(self.destination, Destination::Time(_));
        let can_ask = !json && io::stdin().is_terminal() && io::stderr().is_terminal();
        let next_step = match (execute, is_blocked) {
            (true, true) => bail!("nothing was changed, because group {group} has members; stop them, or add --wait"),
            (true, false) => return Ok(true),
            (false, true) => " Stop the members and add --execute, or add --wait --execute.",
            (false, false) if is_pointless && members.is_empty() => " The group is there already.",
            (false, false) if !can_ask => " Add --execute to carry the plan out.",
            (false, false) if confirm()? => return Ok(true),
            (false, false) => "",
        };
        terminal::note(&format!("Nothing was changed.{next_step}"));
        Ok(false)
    }

    async fn execute(&self, plan: &Plan) -> anyhow::Result<()> {
        let Self { client, group, history, .. } = self;
        let partitions = words::count(plan.moves.len(), "partition");
        if let Destination::Saved(_) = self.destination {
            rewind::execute_undo(client, plan, history).await?;
            terminal::note(&format!("Restored group {group}, and read back its offsets in {partitions}."));
            return Ok(());
        }
        rewind::execute(client, plan, history, now()).await?;
        if plan.changes_anything() {
            terminal::note(&format!("Saved the old offsets in {}.", history.path().display()));
            terminal::note(&format!("Moved group {group}, and read back its offsets in {partitions}."));
            let undo = self.options.advice.kelpie("rewind", group, &["--undo", "--execute"]);
            terminal::note(&format!("To go back: {undo}"));
            self.options.advice.remind();
        } else {
            terminal::note("Nothing was changed. The group is there already.");
        }
        Ok(())
    }
}

fn confirm() -> anyhow::Result<bool> {
    write!(io::stderr(), "Carry this plan out? [y/N] ")?;
    terminal::read_yes()
}

/// Follows the XDG Base Directory Specification, which says to ignore a relative path.
fn state_directory() -> anyhow::Result<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let home = || env::home_dir().filter(|home| home.is_absolute());
    let state = chosen.or_else(|| Some(home()?.join(".local/state")));
    Ok(state.context("there is no home directory to save offsets in; set XDG_STATE_HOME")?.join("kelpie/rewinds"))
}
