//! `kelpie recover`: agreeing that a partition goes on without the files that it has lost.

use std::collections::BTreeMap;

use anyhow::bail;
use kelpie_client::{Client, TopicPartition};
use kelpie_ops::Target;
use kelpie_ops::recover::{self, PartitionRecovery, Plan};
use kelpie_wire::messages::describe_log_dirs::{Replica, SetAside};
use kelpie_wire::{NodeId, Offset};
use serde_json::{Value, json};

use crate::cluster::{self, Cluster};
use crate::exit::ensure_all;
use crate::table::Column::{Left, Right};
use crate::table::{Table, cell};
use crate::terminal::{self, words};

const EXAMPLES: &str = "\
Examples:
  kelpie recover orders:3              show what is missing, and how the partition would go on
  kelpie recover orders:3 --execute    give those records up
  kelpie recover --all                 the plan for every partition that needs one, as after a lost disk

If the files can be brought back, do that and restart their broker instead: then nothing is lost.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Recover {
    /// A partition, or those of a topic that need it
    #[arg(value_name = "TOPIC[:P]", required_unless_present = "all")]
    targets: Vec<Target>,
    /// Every partition that needs it
    #[arg(long, conflicts_with = "targets")]
    all: bool,
    /// Carry the plan out
    #[arg(long)]
    execute: bool,
    /// Also give up what is on replicas that are down or cannot be opened, or in folders that were set aside
    #[arg(long)]
    allow_unavailable: bool,
    /// Go on at this offset, if it is later than the plan's
    #[arg(long, value_name = "OFFSET", value_parser = clap::value_parser!(i64).range(0..))]
    min_offset: Option<i64>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
}

type Outcomes = BTreeMap<TopicPartition, Result<(), recover::Error>>;

impl Recover {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        self.cluster.ask(async |client| {
            if self.execute {
                client.settings().ensure_writable()?;
            }
            let targets = if self.all { &[][..] } else { &self.targets };
            let plan = recover::plan(client, targets, Offset(self.min_offset.unwrap_or(0))).await?;
            let mut outcomes = Outcomes::new();
            let outcome = self.pursue(client, &plan, &mut outcomes).await;
            if self.json {
                let cases = plan.iter().map(|(partition, case)| to_json(partition, case, outcomes.get(partition)));
                terminal::print(&format!("{:#}\n", Value::from_iter(cases)))?;
            }
            outcome.and_then(|()| ensure_all(&outcomes))
        })
    }

    async fn pursue(&self, client: &Client, plan: &Plan, outcomes: &mut Outcomes) -> anyhow::Result<()> {
        let cluster_name = cluster::name(client).await?;
        if plan.is_empty() {
            terminal::note(&format!("Nothing was changed. There is nothing to recover in {cluster_name}."));
            return Ok(());
        }
        terminal::note(&format!("The plan for {}, in {cluster_name}:", words::count(plan.len(), "partition")));
        if !self.json {
            table(plan).print()?;
        }
        terminal::note("What is missing is given up for good, and so is anything that only the other replicas have.");
        let doubtful = plan.iter().find(|(_, case)| case.recovery.is_some() && case.unavailable().next().is_some());
        if let Some((partition, case)) = doubtful.filter(|_| !self.allow_unavailable) {
            let brokers = words::some_of(case.unavailable());
            let advice = "bring it back, or give it up with --allow-unavailable";
            bail!("nothing was changed, because the replica of {partition} on broker {brokers} may be whole; {advice}");
        }
        let overlooked = plan.iter().find_map(|(partition, case)| Some((partition, case.better_set_aside()?)));
        if let Some((partition, (broker, set_aside))) = overlooked.filter(|_| !self.allow_unavailable) {
            bail!(
                "nothing was changed, because broker {broker} has set aside more of {partition} than any replica has, \
                 up to offset {}, in {:?}; stop that broker, put that folder in the place of {}-{}, and start it \
                 again, or give it up with --allow-unavailable",
                set_aside.log_end_offset,
                &*set_aside.folder,
                partition.topic,
                partition.partition
            );
        }
        for (partition, case) in plan {
            if self.execute || case.recovery.is_none() {
                outcomes.insert(partition.clone(), case.execute(client, partition).await);
            }
        }
        match outcomes.values().filter(|outcome| outcome.is_ok()).count() {
            _ if !self.execute => terminal::note("Nothing was changed. Add --execute to carry the plan out."),
            recovered => terminal::note(&format!("Recovered {}.", words::count(recovered, "partition"))),
        }
        Ok(())
    }
}

fn table(plan: &Plan) -> Table {
    let columns = vec![Left("PARTITION"), Right("BROKER"), Right("ENDS AT"), Right("GOES ON AT"), Left("STATE")];
    let mut table = Table::new(columns);
    for (partition, case) in plan {
        for (broker, replica) in &case.replicas {
            let next_offset = case.recovery.filter(|it| it.leader == *broker).map(|it| it.next_offset);
            let state = match replica {
                None => "is down, or cannot open its log",
                Some(replica) => replica.missing.as_deref().unwrap_or("has all its files, but may be behind"),
            };
            let end = replica.as_ref().and_then(|replica| replica.log_end_offset);
            table.push([partition.to_string(), broker.to_string(), cell(end), cell(next_offset), state.to_owned()], "");
        }
    }
    table
}

fn to_json(
    partition: &TopicPartition,
    case: &PartitionRecovery,
    outcome: Option<&Result<(), recover::Error>>,
) -> Value {
    let set_aside = |it: &SetAside| json!({"folder": &*it.folder, "end": it.log_end_offset.0});
    let replica = |(broker, replica): &(NodeId, Option<Replica>)| {
        json!({
            "broker": broker.0,
            "available": replica.is_some(),
            "end": replica.as_ref().and_then(|it| it.log_end_offset).map(|end| end.0),
            "missing": replica.as_ref().and_then(|it| it.missing.as_deref()),
            "set_aside": replica.as_ref().and_then(|it| it.set_aside.as_ref()).map(set_aside),
        })
    };
    json!({
        "topic": &*partition.topic,
        "partition": partition.partition,
        "replicas": Value::from_iter(case.replicas.iter().map(replica)),
        "leader": case.recovery.map(|it| it.leader.0),
        "next_offset": case.recovery.map(|it| it.next_offset.0),
        "executed": matches!(outcome, Some(Ok(()))),
        "error": outcome.and_then(|outcome| outcome.as_ref().err()).map(ToString::to_string),
    })
}
