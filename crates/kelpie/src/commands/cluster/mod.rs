//! `kelpie cluster`: the brokers, the quorum, and the partitions that need attention.

mod json;
mod text;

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

It exits 3 if a partition is unhealthy, a node does not serve, a voter is out of touch, the quorum has no leader, a disk
is full, a directory is offline or the object store is failing.")]
pub(crate) struct ClusterHealth {
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
}

impl ClusterHealth {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let health = self.cluster.ask(cluster::examine)?;
        terminal::print(&match self.json {
            true => format!("{:#}\n", json::render(&health)),
            false => text::render(&health, Palette::for_stdout()),
        })?;
        check(&health)
    }
}

/// A cluster that is known to be unwell exits 3, whatever else could not be learnt.
fn check(health: &Health) -> anyhow::Result<()> {
    match troubles(health).into_iter().next() {
        Some((Tone::Failure, sentence)) => bail!(CheckFailed(sentence)),
        Some((_, sentence)) => bail!(sentence),
        None => Ok(()),
    }
}
