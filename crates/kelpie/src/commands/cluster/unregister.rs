//! `kelpie cluster unregister`: having the cluster forget a broker that is gone for good.

use anyhow::ensure;
use kelpie_client::{Client, TopicPartition};
use kelpie_ops::unregister;
use kelpie_wire::NodeId;
use serde_json::{Value, json};

use super::planning::{Planning, broker, note_unchanged};
use crate::cluster::{self, Cluster};
use crate::terminal::{self, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie cluster unregister 4             check that broker 4 is down and holds nothing
  kelpie cluster unregister 4 --execute   forget it")]
pub(super) struct Unregister {
    /// Its node.id
    #[arg(value_parser = broker)]
    broker: NodeId,
    /// Do it even though partitions still have a replica on it
    #[arg(long)]
    allow_replicas: bool,
    #[command(flatten)]
    planning: Planning,
}

impl Unregister {
    pub(super) fn run(self, cluster: Cluster, as_json: bool) -> anyhow::Result<()> {
        self.planning.ask(cluster, async |client| {
            let held = unregister::plan(client, self.broker).await?;
            let outcome = self.pursue(client, &held).await;
            if as_json {
                let replicas = held.iter().map(|it| json!({"topic": &*it.topic, "partition": it.partition}));
                terminal::print_json(&json!({
                    "broker": self.broker.0,
                    "replicas": Value::from_iter(replicas),
                    "executed": self.planning.execute && outcome.is_ok(),
                    "error": outcome.as_ref().err().map(ToString::to_string),
                }))?;
            }
            outcome
        })
    }

    async fn pursue(&self, client: &Client, held: &[TopicPartition]) -> anyhow::Result<()> {
        let (broker, cluster_name) = (self.broker, cluster::name(client).await?);
        let holding = match held {
            [] => "no replicas".to_owned(),
            _ => format!("replicas of {}", words::some_of(held)),
        };
        terminal::note(&format!("The plan is to unregister broker {broker} from {cluster_name}."));
        terminal::note(&format!("It is down, and holds {holding}."));
        ensure!(
            held.is_empty() || self.allow_replicas,
            "nothing was changed, because broker {broker} holds replicas; drain it first, or add --allow-replicas"
        );
        if self.planning.execute {
            unregister::execute(client, broker).await?;
            terminal::note(&format!("Unregistered broker {broker}."));
        } else {
            note_unchanged(client);
        }
        Ok(())
    }
}
