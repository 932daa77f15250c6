//! `kelpie cluster elect`: giving partitions to their preferred leaders, or to any replica that is up.

use std::collections::BTreeMap;

use kelpie_client::{ElectionType, TopicPartition};
use kelpie_ops::Target;
use kelpie_ops::elect::{self, Election, Plan};
use serde_json::{Value, json};

use super::planning::{Planning, ids_cell, ids_json, note_unchanged};
use crate::cluster::{self, Cluster};
use crate::exit::ensure_all;
use crate::table::Column::{Left, Right};
use crate::table::{Table, cell};
use crate::terminal::{self, Tone, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie cluster elect                               the partitions that their preferred replica does not lead
  kelpie cluster elect --execute                     hand them back
  kelpie cluster elect orders:0 --unclean --execute  bring an offline partition back, which may lose records")]
pub(super) struct Elect {
    /// Only these [default: every partition]
    #[arg(value_name = "TOPIC[:P]")]
    targets: Vec<Target>,
    /// Where there is no leader, elect a replica that is out of sync; the records that it lacks are lost
    #[arg(long, requires = "targets")]
    unclean: bool,
    #[command(flatten)]
    planning: Planning,
}

type Outcomes = BTreeMap<TopicPartition, Result<(), String>>;

impl Elect {
    pub(super) fn run(self, cluster: Cluster, as_json: bool) -> anyhow::Result<()> {
        let kind = if self.unclean { ElectionType::Unclean } else { ElectionType::Preferred };
        self.planning.ask(cluster, async |client| {
            let (plan, cluster_name) = (elect::plan(client, kind, &self.targets).await?, cluster::name(client).await?);
            let obstacles = plan.iter().filter_map(|(name, it)| Some((name, it.candidates.as_ref().err()?)));
            let mut outcomes: Outcomes = obstacles.map(|(name, it)| (name.clone(), Err(it.to_string()))).collect();
            if plan.is_empty() {
                terminal::note(&format!("Nothing was changed. No election is needed in {cluster_name}."));
            } else {
                terminal::note(&format!("The plan for {}, in {cluster_name}:", words::count(plan.len(), "partition")));
                if !as_json {
                    table(&plan).print()?;
                }
                if self.unclean {
                    terminal::note("Warning: the records that a new leader lacks are lost for good.");
                }
                if self.planning.execute {
                    let held = elect::execute(client, kind, &plan).await;
                    let elected = held.values().filter(|it| it.is_ok()).count();
                    terminal::note(&format!("Elected {}.", words::count(elected, "leader")));
                    outcomes.extend(held.into_iter().map(|(name, it)| (name, it.map_err(|error| error.to_string()))));
                } else if outcomes.len() < plan.len() {
                    note_unchanged(client);
                }
            }
            if as_json {
                terminal::print_json(&plan.iter().map(|(name, it)| to_json(name, it, outcomes.get(name))).collect())?;
            }
            ensure_all(&outcomes)
        })
    }
}

fn table(plan: &Plan) -> Table {
    let mut table = Table::new(vec![Left("TOPIC"), Right("PARTITION"), Right("LEADER"), Left("CANDIDATES")]);
    for (name, Election { leader, candidates }) in plan {
        let cells = [name.topic.to_string(), name.partition.to_string(), cell(*leader)];
        match candidates {
            Ok(candidates) => table.push(cells.into_iter().chain([ids_cell(candidates)]), ""),
            Err(obstacle) => table.push_in(Tone::Failure, cells, &format!("none: {obstacle}")),
        }
    }
    table
}

fn to_json(name: &TopicPartition, election: &Election, outcome: Option<&Result<(), String>>) -> Value {
    json!({
        "topic": &*name.topic,
        "partition": name.partition,
        "leader": election.leader.map(|it| it.0),
        "candidates": ids_json(election.candidates.as_deref().unwrap_or_default()),
        "executed": matches!(outcome, Some(Ok(()))),
        "error": outcome.and_then(|it| it.as_ref().err()),
    })
}
