//! `kelpie serve`: run a broker until it is told to stop.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use kelpie_broker::Node;
use kelpie_metadata::settings::{Settings, parse_properties};
use tokio::signal::unix::{SignalKind, signal};

use crate::logging::Logging;
use crate::terminal;

/// Far more than any `server.properties`. It stops a wrong path, such as a segment's, from being read whole.
const MAX_CONFIG_BYTES: u64 = 1 << 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie serve
  kelpie serve --set listeners=PLAINTEXT://127.0.0.1:19092 --set log.dirs=/var/lib/kelpie
  kelpie serve --config server.properties")]
pub(crate) struct Serve {
    /// A Kafka server.properties file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// A setting, which overrides the file; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    set: Vec<(String, String)>,

    #[command(flatten)]
    logging: Logging,
}

impl Serve {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let from_file = self.config.as_deref().map(read_config).transpose()?.unwrap_or_default();
        let (settings, warnings) = Settings::new(from_file.into_iter().chain(self.set))?;
        self.logging.install();
        for warning in warnings {
            tracing::warn!("{}", terminal::escape(&warning.to_string()));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().thread_name("lane").enable_all().build();
        let runtime = runtime.context("cannot start a runtime")?;
        let outcome = runtime.block_on(serve(settings));
        // Every log is closed, or is meant to be left as a crash would leave it. No thread is worth waiting for.
        runtime.shutdown_background();
        outcome
    }
}

async fn serve(settings: Settings) -> anyhow::Result<()> {
    let listen_for = |kind| signal(kind).context("cannot listen for signals");
    let (mut terminate, mut interrupt) = (listen_for(SignalKind::terminate())?, listen_for(SignalKind::interrupt())?);

    let mut signalled = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };

    // A node that is alone is up in a moment, and then stops cleanly. Any other may be waiting for a quorum.
    let may_wait = !settings.cluster.is_alone(settings.node_id);
    let mut node = tokio::select! {
        node = Node::start(settings) => node?,
        () = signalled(), if may_wait => return Ok(()),
    };
    let addresses: Vec<_> = node.addresses().iter().map(ToString::to_string).collect();
    if let Some(address) = node.metrics_address() {
        tracing::info!(url = %format_args!("http://{address}/metrics"), "serving metrics");
    }
    // The broker is of use even if nobody is reading this.
    let _ = terminal::print(&format!("Kelpie is listening on {}\n", addresses.join(", ")));

    let failure = tokio::select! {
        () = signalled() => None,
        failure = node.failure() => Some(failure),
    };
    tracing::info!("stopping");
    let stopped = tokio::select! {
        stopped = node.stop() => stopped,
        () = signalled() => bail!("a second signal cut the stop short, so the next start will recover as after a crash"),
    };
    Ok(failure.map_or(stopped, Err)?)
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

fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}
