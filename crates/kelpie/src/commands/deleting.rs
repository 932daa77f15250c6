//! What the commands that delete share: saying where, and asking first.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};

use anyhow::{bail, ensure};
use kelpie_client::Client;
use kelpie_wire::Str;

use crate::cluster;
use crate::exit::UsageError;
use crate::terminal::{self, words};

#[derive(Debug, clap::Args)]
pub(super) struct Deletion {
    /// Do not ask first; without a terminal, nothing is deleted unless this is given
    #[arg(short, long)]
    yes: bool,
}

impl Deletion {
    pub(super) fn ensure_can_ask(&self) -> anyhow::Result<()> {
        let refusal = "nothing was deleted, since there is no terminal to ask on; add --yes";
        ensure!(self.yes || io::stdin().is_terminal(), UsageError(refusal.into()));
        Ok(())
    }

    /// Fails unless these things, each a `noun`, may be deleted with their `contents`.
    pub(super) async fn confirm(
        &self,
        client: &Client,
        names: &BTreeSet<Str>,
        noun: &str,
        contents: &str,
    ) -> anyhow::Result<()> {
        client.settings().ensure_writable()?;
        let cluster = cluster::name(client).await?;
        if self.yes {
            terminal::note(&format!("Deleting {} in {cluster}.", words::count(names.len(), noun)));
            return Ok(());
        }
        let names: Vec<_> = names.iter().map(|name| &**name).collect();
        terminal::note(&format!("Delete {} from {cluster}, with {contents} and no way back? [y/N]", names.join(", ")));
        if terminal::read_yes()? { Ok(()) } else { bail!("nothing was deleted") }
    }

    /// Fails unless these things, each a `noun` that takes a line to describe, may be deleted.
    pub(super) async fn confirm_list(&self, client: &Client, lines: &[String], noun: &str) -> anyhow::Result<()> {
        let (cluster, count) = (cluster::name(client).await?, words::count(lines.len(), noun));
        if self.yes {
            terminal::note(&format!("Deleting {count} in {cluster}."));
            return Ok(());
        }
        lines.iter().for_each(|line| terminal::note(&format!("  {line}")));
        terminal::note(&format!("Delete {count} from {cluster}? [y/N]"));
        if terminal::read_yes()? { Ok(()) } else { bail!("nothing was deleted") }
    }
}
