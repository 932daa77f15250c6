//! `kelpie cluster`: the brokers, the quorum, and the partitions that need attention. Its actions change them.

mod elect;
mod json;
mod moving;
mod planning;
mod text;
mod unregister;

use anyhow::bail;
use kelpie_ops::cluster::{self, Health};
use kelpie_words::cluster::troubles;

use crate::cluster::Cluster;
use crate::exit::CheckFailed;
use crate::terminal::{self, Palette, Tone};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie cluster                                        the brokers, the quorum and what is unhealthy
  kelpie cluster --json                                 the same, with every such partition
  until kelpie cluster >/dev/null; do sleep 1; done     wait until it is safe to restart the next broker

Without a command, it exits 3 if a partition is unhealthy, a node does not serve, a voter is out of touch, the quorum has
no leader, a disk is full, a directory is offline or the object store is failing.")]
pub(crate) struct ClusterCommand {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON instead of tables
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Give partitions to their preferred leaders, after showing the plan
    Elect(elect::Elect),
    /// Move every replica off some brokers, after showing the plan
    Drain(moving::Drain),
    /// Even out the brokers' replicas and preferred leaders, after showing the plan
    Balance(moving::Balance),
    /// Forget a broker that is gone for good, after showing the plan
    Unregister(unregister::Unregister),
}

impl ClusterCommand {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let Self { action, json, cluster } = self;
        match action {
            None => examine(&cluster, json),
            Some(Action::Elect(action)) => action.run(cluster, json),
            Some(Action::Drain(action)) => action.run(cluster, json),
            Some(Action::Balance(action)) => action.run(cluster, json),
            Some(Action::Unregister(action)) => action.run(cluster, json),
        }
    }
}

fn examine(cluster: &Cluster, as_json: bool) -> anyhow::Result<()> {
    let health = cluster.ask(cluster::examine)?;
    terminal::print(&match as_json {
        true => format!("{:#}\n", json::render(&health)),
        false => text::render(&health, Palette::for_stdout()),
    })?;
    check(&health)
}

/// A cluster that is known to be unwell exits 3, whatever else could not be learnt.
fn check(health: &Health) -> anyhow::Result<()> {
    match troubles(health).into_iter().next() {
        Some((Tone::Failure, sentence)) => bail!(CheckFailed(sentence)),
        Some((_, sentence)) => bail!(sentence),
        None => Ok(()),
    }
}
