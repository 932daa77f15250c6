//! What `rewind`, `skip` and `groups copy` do alike: show a plan, get a yes, wait for the members, and carry it out.

use std::io::{self, IsTerminal, Write};

use anyhow::bail;
use kelpie_client::{Client, Member};
use kelpie_ops::rewind::{self, History, Plan, Request};
use kelpie_words::Advice;
use kelpie_words::rewind::{about_application, about_moves, about_stopping, ensure_something_to_skip};

use super::{state_directory, view};
use crate::advice;
use crate::clock::now;
use crate::cluster::{self, Cluster};
use crate::terminal::{self, words};

/// The options of a command that moves a group.
#[derive(Debug, clap::Args)]
pub(crate) struct Mover {
    /// Carry the plan out, without asking
    #[arg(long)]
    execute: bool,
    /// If the group has members, wait for them to stop instead of failing
    #[arg(long)]
    wait: bool,
    /// Give the group commits in a topic that it does not read yet
    #[arg(long)]
    allow_new_topics: bool,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
}

/// One run, once it is known where it leads.
#[derive(Debug)]
struct Run<'a> {
    options: &'a Mover,
    client: &'a Client,
    advice: Advice,
    cluster_name: String,
    history: History,
}

impl Mover {
    /// The same options, with those for connecting from earlier on the command line.
    pub(crate) fn after(self, earlier: Cluster) -> anyhow::Result<Self> {
        Ok(Self { cluster: earlier.followed_by(self.cluster)?, ..self })
    }

    /// A person sees each plan before it is acted on. A script gets one document, which says what became of the last.
    pub(crate) fn run(
        &self,
        group: &str,
        request: impl AsyncFnOnce(&Client, &History) -> anyhow::Result<Request>,
    ) -> anyhow::Result<()> {
        let advice = advice::of(&self.cluster);
        self.cluster.ask(async |client| {
            if self.execute {
                client.settings().ensure_writable()?;
            }
            let history = History::new(state_directory()?, client.cluster_id().await?, group.into());
            let request = Request { allows_new_topics: self.allow_new_topics, ..request(client, &history).await? };
            let run = Run { options: self, client, advice, cluster_name: cluster::name(client).await?, history };
            let mut plan = Plan::make(client, request).await?;
            let outcome = run.pursue(&mut plan).await;
            if self.json {
                terminal::print(&format!("{:#}\n", view::json(&plan, matches!(outcome, Ok(true)))))?;
            }
            outcome.map(drop)
        })
    }
}

impl Run<'_> {
    /// Says whether the group now stands where the plan leads.
    async fn pursue(&self, plan: &mut Plan) -> anyhow::Result<bool> {
        let group = plan.request.group.clone();
        terminal::note(&format!("The plan for group {group}, in {}:", self.cluster_name));
        self.show(plan)?;
        ensure_something_to_skip(plan).map_err(anyhow::Error::msg)?;
        let members = rewind::members(self.client, &group).await?;
        about_application(plan, !members.is_empty()).iter().for_each(|note| terminal::note(note));
        if !self.is_approved(plan, &members)? {
            return Ok(false);
        }
        if !members.is_empty() {
            terminal::note("Waiting for them to stop.");
            rewind::await_empty(self.client, &group).await?;
            // Consumers commit until they stop, and what they leave is what an undo must return to.
            let stale = std::mem::replace(plan, plan.renew(self.client).await?);
            if plan.ends().ok() != stale.ends().ok() || plan.finished() != stale.finished() {
                terminal::note("The offsets have moved meanwhile, so the plan is now:");
                self.show(plan)?;
            }
        }
        self.execute(plan).await.map(|()| true)
    }

    /// Shows a plan, and fails if it is incomplete.
    fn show(&self, plan: &Plan) -> anyhow::Result<()> {
        if !self.options.json && !plan.moves.is_empty() {
            view::table(plan).print()?;
        }
        about_moves(plan, &self.advice).iter().for_each(|note| terminal::note(note));
        Ok(plan.ends().map(drop)?)
    }

    fn is_approved(&self, plan: &Plan, members: &[Member]) -> anyhow::Result<bool> {
        let Mover { execute, wait, json, .. } = self.options;
        let group = &plan.request.group;
        if !members.is_empty() {
            terminal::note(&format!("Group {group} is kept busy by {}:", words::count(members.len(), "member")));
            members.iter().for_each(|member| terminal::note(&format!("  {}", words::member(member))));
            about_stopping(plan).inspect(|note| terminal::note(note));
        }
        let is_blocked = !members.is_empty() && !wait;
        let is_pointless = !plan.changes_anything() && !plan.is_undo();
        let can_ask = !json && io::stdin().is_terminal() && io::stderr().is_terminal();
        let next_step = match (execute, is_blocked) {
            (false, _) if self.client.settings().ensure_writable().is_err() => " The context is read-only.",
            (true, true) => bail!("nothing was changed, because group {group} has members; stop them, or add --wait"),
            (true, false) => return Ok(true),
            (false, true) => " Stop the members and add --execute, or add --wait --execute.",
            (false, false) if is_pointless && members.is_empty() => " The group is there already.",
            (false, false) if !can_ask => " Add --execute to carry the plan out.",
            (false, false) if self.confirm()? => return Ok(true),
            (false, false) => "",
        };
        terminal::note(&format!("Nothing was changed.{next_step}"));
        Ok(false)
    }

    fn confirm(&self) -> anyhow::Result<bool> {
        write!(io::stderr(), "Carry this plan out in {}? [y/N] ", terminal::escape(&self.cluster_name))?;
        terminal::read_yes()
    }

    async fn execute(&self, plan: &Plan) -> anyhow::Result<()> {
        let Self { client, history, .. } = self;
        let group = &plan.request.group;
        rewind::execute(client, plan, history, now()).await?;
        let partitions = words::count(plan.moves.len(), "partition");
        if plan.moves.is_empty() {
            bail!("nothing was restored, because those topics are gone; the next undo goes one rewind further back");
        } else if plan.is_undo() {
            terminal::note(&format!("Restored group {group}, and read back its offsets in {partitions}."));
        } else if plan.changes_anything() {
            terminal::note(&format!("Saved the old offsets in {}.", history.path().display()));
            terminal::note(&format!("Moved group {group}, and read back its offsets in {partitions}."));
            let undo = self.advice.kelpie("rewind", group, &["--undo", "--execute"]);
            terminal::note(&format!("To go back: {undo}"));
            advice::remind(&self.options.cluster);
        } else {
            terminal::note("Nothing was changed. The group is there already.");
        }
        Ok(())
    }
}
