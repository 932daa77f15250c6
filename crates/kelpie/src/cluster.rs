//! The arguments that say which cluster a command is to ask.

use anyhow::Context;
use kelpie_client::{Address, Client, Timeouts};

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
    pub(crate) fn ask<T>(
        self,
        work: impl AsyncFnOnce(&mut Client) -> Result<T, kelpie_ops::Error>,
    ) -> anyhow::Result<T> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the runtime")?;
        let outcome = runtime.block_on(work(&mut Client::new(self.bootstrap_server, Timeouts::default())));
        // Dropping the runtime would wait for any name lookup that has timed out and is still running.
        runtime.shutdown_background();
        Ok(outcome?)
    }
}
