//! `kelpie demo`: a broker that holds a small shop in the middle of an incident, and leaves nothing behind.

mod consumer;
mod customers;
mod orders;
mod shop;
mod topic;
mod traffic;
mod writer;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use anyhow::Context;
use kelpie_client::Address;
use kelpie_node::Node;
use kelpie_settings::Settings;

use super::console::{Opening, Options};
use crate::cluster::Cluster;
use crate::logging::Logging;
use crate::signals::Signals;
use crate::terminal;

const HOST: Ipv4Addr = Ipv4Addr::LOCALHOST;
const ANY_PORT: u16 = 0;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie demo               open the console, and run until Ctrl-C; in another terminal:
  kelpie lag                one group has stopped, one is behind, and one keeps up
  kelpie why billing        the record that it crashed on
  kelpie timeline payments  when the trouble began")]
pub(crate) struct Demo {
    /// The broker's port on 127.0.0.1; if it is taken, or 0, any free one
    #[arg(long, value_name = "PORT", default_value_t = 9092)]
    broker_port: u16,
    #[command(flatten)]
    console: Options,
}

impl Demo {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        Logging::QUIET.install();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.context("cannot start a runtime")?.block_on(self.serve())
    }

    async fn serve(self) -> anyhow::Result<()> {
        // From here on, a signal must not end the process before the directory is removed.
        let mut signals = Signals::take_over()?;
        let directory = tempfile::tempdir().context("cannot make a temporary directory")?;
        let settings = self.settings(directory.path())?;
        let console = self.console.bind()?;
        let mut node = Node::start(settings).await?;
        let broker = Address::new(&HOST.to_string(), node.addresses()[0].port());
        let outcome = tokio::select! {
            _ = signals.next() => Ok(()),
            failure = node.failure() => Err(failure.into()),
            outcome = show(broker, console) => outcome,
        };
        // A node that still ran would go on making files while they are being removed.
        let stopped = node.stop().await;
        outcome.and(stopped.map_err(Into::into))?;
        directory.close().context("cannot remove the temporary directory")
    }

    fn settings(&self, directory: &Path) -> anyhow::Result<Settings> {
        let port = if TcpListener::bind((HOST, self.broker_port)).is_ok() { self.broker_port } else { ANY_PORT };
        let pairs = [
            ("listeners", format!("PLAINTEXT://{HOST}:{port}")),
            ("log.dirs", directory.display().to_string()),
            // The usual fifty would be most of the start, and most of the partitions on show.
            ("offsets.topic.num.partitions", "1".to_owned()),
        ];
        Ok(Settings::new(pairs.map(|(name, value)| (name.to_owned(), value)))?.0)
    }
}

/// All that runs beside the broker. It ends only if it cannot start.
async fn show(broker: Address, console: Opening) -> anyhow::Result<()> {
    let cluster = Cluster::at(broker.clone());
    let shop = shop::open(&cluster.connect()?.client).await.context("cannot open the shop")?;
    let _console = console.open(&cluster, &cluster.connect()?)?;
    terminal::note(&format!("The shop's broker is listening on {broker}. Ctrl-C stops it, and deletes its data."));
    match shop.run().await {}
}
