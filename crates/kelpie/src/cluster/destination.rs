//! The arguments that name a second cluster, for a command that copies.

use std::path::PathBuf;

use anyhow::Context as _;
use kelpie_client::Address;

use super::contexts::Contexts;
use super::profile::Profile;
use super::{Connection, HEADING, brokers};

#[derive(Debug, clap::Args)]
pub(crate) struct Destination {
    /// Brokers of another cluster to write to
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', help_heading = HEADING)]
    to_bootstrap_server: Vec<Address>,

    /// Settings for that cluster, which takes none from --command-config or -X
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    to_command_config: Option<PathBuf>,

    /// The context of another cluster to write to
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    #[arg(conflicts_with_all = ["to_bootstrap_server", "to_command_config"])]
    to_context: Option<String>,
}

impl Destination {
    /// The second cluster, if one was named.
    pub(crate) fn connect(&self) -> anyhow::Result<Option<Connection>> {
        if let Some(name) = &self.to_context {
            return Connection::of_context(name, Contexts::load()?.get(name)?, &[]).map(Some);
        }
        let choose = |properties: &_| Ok(brokers(&self.to_bootstrap_server, properties)?);
        let profile = Profile::read(self.to_command_config.as_deref(), &[], choose)?;
        if profile.brokers.is_empty() {
            let missing = "--to-command-config needs --to-bootstrap-server, or bootstrap.servers in its file";
            anyhow::ensure!(self.to_command_config.is_none(), missing);
            return Ok(None);
        }
        profile.connect().map(Some).context("in --to-command-config")
    }
}
