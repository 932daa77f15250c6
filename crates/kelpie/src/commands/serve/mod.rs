//! `kelpie serve`: run a broker, or a local cluster of them, until it is told to stop.

mod cgroup;
mod environment;
mod file;
mod image;
mod local;
mod node;
mod own_console;
mod providers;
mod sources;
mod stop;
mod watchdog;

use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::value_parser;
use kelpie_settings::{Settings, budgets_within};

use self::environment::Environment;
use self::image::Image;
use self::local::Plan;
use self::own_console::OwnConsole;
use self::sources::Sources;
use crate::exit::UsageError;
use crate::logging::Logging;
use crate::overrides::{Override, OverrideParser};
use crate::{listening, local_cluster, terminal};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie serve
  kelpie serve --set listeners=PLAINTEXT://127.0.0.1:19092 --set log.dirs=/var/lib/kelpie
  kelpie serve --config server.properties
  kelpie serve --console
  kelpie serve --nodes 3")]
pub(crate) struct Serve {
    /// A Kafka server.properties file [default: the KAFKA_* variables and CLUSTER_ID, as in Kafka's image]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// A setting, which overrides the file and the variables; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = OverrideParser("--set"))]
    set: Vec<Override>,

    /// Run a cluster of so many nodes on this machine, each a process, on ports counted up from the listener's
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u16).range(1..=32))]
    nodes: Option<u16>,

    /// Run only this node of that cluster, to bring it back after it has ended
    #[arg(long, value_name = "ID", requires = "nodes", value_parser = value_parser!(u16).range(1..))]
    node: Option<u16>,

    /// Open the web console on it too; --console=ADDR chooses another address on loopback
    #[arg(long, value_name = "ADDR", value_parser = listening::address, require_equals = true)]
    #[arg(conflicts_with = "nodes")]
    console: Option<Option<String>>,

    /// Take the values of --set from stdin, and stop when that closes
    #[arg(long, hide = true, requires = "node")]
    supervised: bool,

    /// Run as the container image, whose files are under this directory
    #[arg(long, hide = true, value_name = "ROOT", conflicts_with_all = ["config", "nodes"])]
    image: Option<PathBuf>,

    #[command(flatten)]
    logging: Logging,
}

impl Serve {
    pub(crate) fn run(mut self) -> anyhow::Result<()> {
        if self.supervised {
            self.set = local::receive_overrides()?;
        }
        let image = self.image.as_deref().map(Image::open).transpose()?;
        let mut sources = Sources::new(self.config.as_deref(), image.as_ref());
        let (mut pairs, of_sources) = sources.read(&self.set)?;
        let environment = sources.environment;
        // The nodes of a local cluster share one limit.
        let limit_bytes = cgroup::memory_limit_bytes().map(|bytes| bytes / u64::from(self.nodes.unwrap_or(1)));
        pairs.extend(budgets_within(limit_bytes.unwrap_or(u64::MAX), &pairs));
        let Some(nodes) = self.nodes else {
            let (mut settings, warnings) = Settings::new(pairs).map_err(|error| environment.explain(error.into()))?;
            image.iter().for_each(|image| image.default_cluster_id(&mut settings));
            local_cluster::refuse_if_present(&settings.log_dirs[0])?;
            let warnings: Vec<_> = warnings.iter().map(ToString::to_string).chain(of_sources).collect();
            let console = self.console.clone().map(|address| OwnConsole::bind(&settings, address)).transpose()?;
            let ready_line = image.map(|_| image::ready_line(&settings));
            return self.execute(&environment, &warnings, node::serve(settings, false, console, ready_line));
        };
        if let Some(path) = self.config.as_ref().filter(|path| !path.is_file()) {
            bail!(UsageError(format!("every node reads --config for itself, so {path:?} must be a regular file")));
        }
        let (plan, mut warnings) = Plan::new(nodes, pairs).map_err(|error| environment.explain(error))?;
        warnings.extend(of_sources);
        match self.node {
            None => {
                plan.prepare().and_then(|()| self.execute(&environment, &warnings, local::supervise(&plan, &self.set)))
            }
            Some(node) if node > nodes => bail!(UsageError(format!("--node is a number from 1 to {nodes}"))),
            Some(node) => {
                self.execute(&environment, &warnings, node::serve(plan.settings(node)?, self.supervised, None, None))
            }
        }
    }

    /// Starts the log, and runs `work` to its end on this thread.
    fn execute(
        &self,
        environment: &Environment,
        warnings: &[String],
        work: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        self.logging.install();
        // A supervisor has given the same ones.
        if !self.supervised {
            environment.log();
            warnings.iter().for_each(|warning| tracing::warn!("{}", terminal::escape(warning)));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().thread_name("lane").enable_all().build();
        let runtime = runtime.context("cannot start a runtime")?;
        let outcome = runtime.block_on(work);
        // Every log is closed, or is meant to be left as a crash would leave it. No thread is worth waiting for.
        runtime.shutdown_background();
        outcome
    }
}
