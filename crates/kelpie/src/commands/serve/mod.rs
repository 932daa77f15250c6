//! `kelpie serve`: run a broker, or a local cluster of them, until it is told to stop.

mod cgroup;
mod local;
mod node;
mod own_console;
mod providers;
mod stop;
mod watchdog;

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::value_parser;
use kelpie_settings::{Settings, budgets_within, is_secret, parse_properties};

use self::local::Plan;
use self::own_console::OwnConsole;
use crate::exit::UsageError;
use crate::logging::Logging;
use crate::overrides::{Override, OverrideParser};
use crate::{listening, local_cluster, terminal};

/// Far more than any `server.properties`. It stops a wrong path, such as a segment's, from being read whole.
const MAX_CONFIG_BYTES: u64 = 1 << 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie serve
  kelpie serve --set listeners=PLAINTEXT://127.0.0.1:19092 --set log.dirs=/var/lib/kelpie
  kelpie serve --config server.properties
  kelpie serve --console
  kelpie serve --nodes 3")]
pub(crate) struct Serve {
    /// A Kafka server.properties file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// A setting, which overrides the file; may be repeated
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

    #[command(flatten)]
    logging: Logging,
}

impl Serve {
    pub(crate) fn run(mut self) -> anyhow::Result<()> {
        if self.supervised {
            self.set = local::receive_overrides()?;
        }
        let from_file = self.config.as_deref().map(read_config).transpose()?.unwrap_or_default();
        let typed: Vec<_> = self.set.iter().map(|it| (it.name.clone(), it.value.expose().trim().to_owned())).collect();
        let in_file = self.config.as_deref().and_then(|path| exposure(path, &from_file));
        let on_command_line = written_secret(&typed).map(|name| {
            format!("--set gives {name}, and every user of this machine can read it with ps; use --config")
        });
        let exposure = in_file.into_iter().chain(on_command_line);
        let mut pairs = providers::resolve(from_file.into_iter().chain(typed).collect())?;
        // The nodes of a local cluster share one limit.
        let limit_bytes = cgroup::memory_limit_bytes().map(|bytes| bytes / u64::from(self.nodes.unwrap_or(1)));
        pairs.extend(budgets_within(limit_bytes.unwrap_or(u64::MAX), &pairs));
        let Some(nodes) = self.nodes else {
            let (settings, warnings) = Settings::new(pairs)?;
            local_cluster::refuse_if_present(&settings.log_dirs[0])?;
            let warnings: Vec<_> = warnings.iter().map(ToString::to_string).chain(exposure).collect();
            let console = self.console.clone().map(|address| OwnConsole::bind(&settings, address)).transpose()?;
            return self.execute(&warnings, node::serve(settings, false, console));
        };
        if let Some(path) = self.config.as_ref().filter(|path| !path.is_file()) {
            bail!(UsageError(format!("every node reads --config for itself, so {path:?} must be a regular file")));
        }
        let (plan, mut warnings) = Plan::new(nodes, pairs)?;
        warnings.extend(exposure);
        match self.node {
            None => plan.prepare().and_then(|()| self.execute(&warnings, local::supervise(&plan, &self.set))),
            Some(node) if node > nodes => bail!(UsageError(format!("--node is a number from 1 to {nodes}"))),
            Some(node) => self.execute(&warnings, node::serve(plan.settings(node)?, self.supervised, None)),
        }
    }

    /// Starts the log, and runs `work` to its end on this thread.
    fn execute(&self, warnings: &[String], work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
        self.logging.install();
        // A supervisor has given the same ones.
        for warning in warnings.iter().filter(|_| !self.supervised) {
            tracing::warn!("{}", terminal::escape(warning));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().thread_name("lane").enable_all().build();
        let runtime = runtime.context("cannot start a runtime")?;
        let outcome = runtime.block_on(work);
        // Every log is closed, or is meant to be left as a crash would leave it. No thread is worth waiting for.
        runtime.shutdown_background();
        outcome
    }
}

fn read_config(path: &Path) -> anyhow::Result<Vec<(String, String)>> {
    let read = || {
        let mut contents = Vec::new();
        File::open(path)?.take(MAX_CONFIG_BYTES + 1).read_to_end(&mut contents)?;
        ensure!(contents.len() as u64 <= MAX_CONFIG_BYTES, "it is larger than {} MiB", MAX_CONFIG_BYTES >> 20);
        Ok(parse_properties(&contents)?)
    };
    read().with_context(|| format!("cannot read the settings in {path:?}"))
}

/// A warning, if every user of the machine can read a secret in the file.
fn exposure(path: &Path, pairs: &[(String, String)]) -> Option<String> {
    let metadata = path.metadata().ok().filter(|it| it.is_file() && it.permissions().mode() & 0o004 != 0);
    let name = metadata.and(written_secret(pairs))?;
    Some(format!("{path:?} holds {name}, and every user of this machine can read it; use chmod o-r"))
}

/// The name of a secret that is written out, and not left to a provider.
fn written_secret(pairs: &[(String, String)]) -> Option<&str> {
    pairs.iter().find(|(name, value)| is_secret(name) && !value.contains("${")).map(|(name, _)| name.as_str())
}
