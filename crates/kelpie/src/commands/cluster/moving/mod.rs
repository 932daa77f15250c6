//! `kelpie cluster drain` and `balance`: moving replicas between brokers, under a throttle.

mod view;

use std::cell::Cell;

use anyhow::{Context, bail, ensure};
use clap::value_parser;
use kelpie_client::Client;
use kelpie_ops::reassign::{self, Event, Goal, Outcomes, Plan, Request};
use kelpie_ops::topic_name;
use kelpie_wire::{NodeId, Str};
use kelpie_words::reassign::{notes, progress};

use super::planning::{Planning, broker, note_unchanged};
use crate::cluster::{self, Cluster};
use crate::exit::{UsageError, ensure_all};
use crate::terminal::{self, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie cluster drain 4                                 where broker 4's replicas would go
  kelpie cluster drain 4 5 --throttle 100MiB --execute   move them, and wait

If it is interrupted, run it again: that finishes the moves and removes the throttle.")]
pub(super) struct Drain {
    /// The node.id of each broker to empty; it may be down
    #[arg(value_name = "BROKER", required = true, value_parser = broker)]
    brokers: Vec<NodeId>,
    #[command(flatten)]
    mover: Mover,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie cluster balance                                    the moves that would even out the brokers
  kelpie cluster balance orders --execute                   even out one topic, and wait
  kelpie cluster balance --replication-factor 3 --execute   also give every partition at least three replicas

If it is interrupted, run it again: that finishes the moves and removes the throttle.")]
pub(super) struct Balance {
    /// Count and move only these [default: every topic, internal ones too]
    #[arg(value_name = "TOPIC", value_parser = topic_name)]
    topics: Vec<Str>,
    /// Add replicas to the partitions that have fewer than this; none is ever taken away
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u16).range(1..))]
    replication_factor: Option<u16>,
    #[command(flatten)]
    mover: Mover,
}

#[derive(Debug, clap::Args)]
struct Mover {
    /// A broker that must neither gain nor lose a replica; may be repeated
    #[arg(long = "exclude", value_name = "BROKER", value_parser = broker, value_delimiter = ',')]
    excluded: Vec<NodeId>,
    /// The most bytes a second that each broker sends, and receives, for the moves
    #[arg(long, value_name = "RATE", default_value = "50MiB", value_parser = words::parse_byte_rate)]
    throttle: u64,
    /// Set no throttle
    #[arg(long, conflicts_with = "throttle")]
    no_throttle: bool,
    #[command(flatten)]
    planning: Planning,
}

impl Drain {
    pub(super) fn run(self, cluster: Cluster, as_json: bool) -> anyhow::Result<()> {
        if let Some(both) = self.brokers.iter().find(|it| self.mover.excluded.contains(it)) {
            bail!(UsageError(format!("broker {both} cannot be both drained and excluded")));
        }
        self.mover.run(Goal::Drain(self.brokers.into_iter().collect()), cluster, as_json)
    }
}

impl Balance {
    pub(super) fn run(self, cluster: Cluster, as_json: bool) -> anyhow::Result<()> {
        let replication_factor = self.replication_factor.unwrap_or(1).into();
        self.mover.run(
            Goal::Balance { topics: self.topics.into_iter().collect(), replication_factor },
            cluster,
            as_json,
        )
    }
}

impl Mover {
    fn run(&self, goal: Goal, cluster: Cluster, as_json: bool) -> anyhow::Result<()> {
        let throttle = (!self.no_throttle).then_some(self.throttle);
        let request = Request { goal, excluded: self.excluded.iter().copied().collect(), throttle };
        self.planning.ask(cluster, async |client| {
            let plan = Plan::make(client, request).await?;
            let obstacles = plan.moves.iter().filter_map(|(name, it)| Some((name.clone(), Err(it.obstacle()?))));
            let mut outcomes = Outcomes::from_iter(obstacles);
            let outcome = self.pursue(client, &plan, &mut outcomes, as_json).await;
            if as_json {
                terminal::print_json(&view::json(&plan, &outcomes))?;
            }
            outcome
        })
    }

    async fn pursue(&self, client: &Client, plan: &Plan, outcomes: &mut Outcomes, as_json: bool) -> anyhow::Result<()> {
        let cluster_name = cluster::name(client).await?;
        if plan.moves.is_empty() {
            terminal::note(&format!("No partition needs to move in {cluster_name}."));
        } else {
            let partitions = words::count(plan.moves.len(), "partition");
            terminal::note(&format!("The plan for {partitions}, in {cluster_name}:"));
        }
        if !as_json {
            view::print(plan)?;
        }
        notes(plan).iter().for_each(|note| terminal::note(note));
        if plan.moves.is_empty() && plan.throttles.of_moves.is_empty() {
            terminal::note("Nothing was changed.");
            Ok(())
        } else if self.planning.execute {
            execute(client, plan, outcomes).await
        } else {
            note_unchanged(client);
            ensure_all(outcomes)
        }
    }
}

async fn execute(client: &Client, plan: &Plan, outcomes: &mut Outcomes) -> anyhow::Result<()> {
    if plan.copies().0 > 0 {
        terminal::note("If this is interrupted, run it again to finish the moves and remove the throttle.");
    }
    let is_throttled = Cell::new(false);
    let tell = |event| {
        is_throttled.set(matches!(event, Event::ThrottleKept(_)));
        terminal::note(&progress(&event));
    };
    let outcome = reassign::execute(client, plan, outcomes, &tell).await;
    outcome.context("moves may be under way and throttled, until this is run again")?;
    let moved = outcomes.values().filter(|it| it.is_ok()).count();
    if moved > 0 {
        terminal::note(&format!("Moved {}, and read back the replicas.", words::count(moved, "partition")));
    }
    ensure_all(outcomes)?;
    ensure!(!is_throttled.get(), "the throttle is still set; run this again to remove it");
    // A topic that was created meanwhile may have replicas on a drained broker.
    let left = Plan::make(client, plan.request.clone()).await.context("cannot check the result")?.moves;
    ensure!(
        left.is_empty(),
        "the cluster has changed, and {} must move too; run this again",
        words::some_of(left.keys())
    );
    if plan.moves.values().any(|it| it.from.first() != it.to.first()) {
        terminal::note("Some preferred leaders have changed. kelpie cluster elect hands them their partitions now.");
    }
    Ok(())
}
