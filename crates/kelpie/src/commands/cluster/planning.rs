//! What the actions that show a plan first have in common.

use kelpie_client::Client;
use kelpie_wire::NodeId;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::terminal;

#[derive(Debug, clap::Args)]
pub(super) struct Planning {
    /// Carry the plan out
    #[arg(long)]
    pub(super) execute: bool,
    #[command(flatten)]
    cluster: Cluster,
}

impl Planning {
    /// Lends `work` a client. `earlier` has the options that came before the action.
    pub(super) fn ask(
        &self,
        earlier: Cluster,
        work: impl AsyncFnOnce(&Client) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        earlier.followed_by(self.cluster.clone())?.ask(async |client| {
            if self.execute {
                client.settings().ensure_writable()?;
            }
            work(client).await
        })
    }
}

/// Ends a run that only showed its plan.
pub(super) fn note_unchanged(client: &Client) {
    terminal::note(match client.settings().ensure_writable() {
        Ok(()) => "Nothing was changed. Add --execute to carry the plan out.",
        Err(_) => "Nothing was changed. The context is read-only.",
    });
}

pub(super) fn broker(text: &str) -> Result<NodeId, &'static str> {
    text.trim().parse().ok().filter(|&id| id >= 0).map(NodeId).ok_or("a broker is named by its node.id, such as 4")
}

pub(super) fn ids_cell(brokers: &[NodeId]) -> String {
    Vec::from_iter(brokers.iter().map(ToString::to_string)).join(",")
}

pub(super) fn ids_json(brokers: &[NodeId]) -> Value {
    brokers.iter().map(|it| it.0).collect()
}
