//! Stand-ins for the scripts of Kafka's that compose files call. The binary is one of them when it has that name.

mod api_versions;
mod topics;

use std::env;
use std::path::Path;
use std::time::Duration;

use clap::{CommandFactory, Parser};
use kelpie_client::{Client, Error};
use tokio::time::{Instant, sleep};

use crate::cluster::Cluster;
use crate::terminal;

/// Java's `default.api.timeout.ms`. A set-up line often starts together with its broker, and counts on it.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, Parser)]
#[command(multicall = true)]
pub(crate) enum KafkaTool {
    /// Kelpie's stand-in for kafka-topics.sh
    #[command(name = "kafka-topics")]
    Topics(topics::Topics),
    /// Kelpie's stand-in for kafka-broker-api-versions.sh
    #[command(name = "kafka-broker-api-versions")]
    BrokerApiVersions(Cluster),
    /// Kelpie's stand-in for kafka-cluster.sh
    #[command(name = "kafka-cluster", subcommand)]
    Cluster(ClusterAction),
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum ClusterAction {
    /// Print the cluster's id
    ClusterId(Cluster),
}

impl KafkaTool {
    /// Whether this process was started under a tool's name, with or without `.sh`.
    pub(crate) fn is_called() -> bool {
        let program = env::args_os().next().unwrap_or_default();
        Path::new(&program).file_stem().is_some_and(|name| Self::command().find_subcommand(name).is_some())
    }

    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Topics(topics) => topics.run(),
            Self::BrokerApiVersions(cluster) => once_up(&cluster, api_versions::print),
            Self::Cluster(ClusterAction::ClusterId(cluster)) => once_up(&cluster, async |client| {
                terminal::print(&format!("Cluster ID: {}\n", terminal::escape(&client.cluster_id().await?)))
            }),
        }
    }
}

/// Waits for the cluster to answer, and then runs `work`.
fn once_up(cluster: &Cluster, work: impl AsyncFnOnce(&Client) -> anyhow::Result<()>) -> anyhow::Result<()> {
    cluster.ask(async |client| {
        retry(STARTUP_TIMEOUT, Error::may_pass, async || client.cluster_id().await).await?;
        work(client).await
    })
}

/// Tries again for as long as the cluster seems to be starting, and says so once.
async fn retry<T>(
    timeout: Duration,
    is_starting: impl Fn(&Error) -> bool,
    attempt: impl AsyncFn() -> Result<T, Error>,
) -> Result<T, Error> {
    let (deadline, mut has_said) = (Instant::now() + timeout, false);
    loop {
        match attempt().await {
            Err(error) if is_starting(&error) && Instant::now() < deadline => {
                if !std::mem::replace(&mut has_said, true) {
                    terminal::note(&format!("Waiting for up to {} s: {error}", timeout.as_secs()));
                }
                sleep(PAUSE).await;
            }
            outcome => return outcome,
        }
    }
}
