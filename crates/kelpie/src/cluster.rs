//! The arguments that say which cluster a command is to ask.

use std::path::PathBuf;

use anyhow::Context;
use kelpie_client::{Address, Client, Settings};

#[derive(Debug, clap::Args)]
pub(crate) struct Cluster {
    /// Any of the cluster's brokers, separated by commas
    #[arg(
        short,
        long,
        value_name = "HOST:PORT",
        value_delimiter = ',',
        env = "KELPIE_BOOTSTRAP_SERVER",
        hide_env_values = true,
        default_value = "localhost:9092"
    )]
    bootstrap_server: Vec<Address>,
}

impl Cluster {
    /// Lends `work` a client of the cluster, and runs it to its end on this thread.
    pub(crate) fn ask<T, E: Into<anyhow::Error>>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, E>,
    ) -> anyhow::Result<T> {
        let client = Client::new(self.bootstrap_server.clone(), Settings::default());
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the runtime")?;
        let outcome = runtime.block_on(work(&client));
        // Dropping the runtime would wait for any name lookup that has timed out and is still running.
        runtime.shutdown_background();
        outcome.map_err(Into::into)
    }
}

/// A second cluster, for a command that copies.
#[derive(Debug, clap::Args)]
pub(crate) struct Destination {
    /// Brokers of another cluster to write to
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    to_bootstrap_server: Vec<Address>,

    /// How to connect to that cluster; nothing is taken from --command-config or -X
    #[arg(long, value_name = "FILE")]
    to_command_config: Option<PathBuf>,
}

impl Destination {
    /// A client of the second cluster, if one was named. It can be made before the runtime that will use it.
    pub(crate) fn client(&self) -> anyhow::Result<Option<Client>> {
        let named = !self.to_bootstrap_server.is_empty() || self.to_command_config.is_some();
        Ok(named.then(|| Client::new(self.to_bootstrap_server.clone(), Settings::default())))
    }
}
