//! `kelpie console`: the web console, for any cluster. `serve` and `demo` open theirs through here too.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use kelpie_client::mutual::TlsMaterial;
use kelpie_client::read_small_file;
use kelpie_console::{Exposure, Listener, Server};
use kelpie_secret::Secret;
use kelpie_settings::decode_text;

use super::rewind::state_directory;
use crate::cluster::Cluster;
use crate::logging::Logging;
use crate::signals::Signals;
use crate::terminal::{self, words};
use crate::{advice, listening};

const HEADING: &str = "Sharing";

const EXAMPLES: &str = "\
Examples:
  kelpie console                             the cluster that the other commands reach
  kelpie console --context prod --read-only  look, and change nothing
  kelpie console --listen :9080 --behind-proxy --url https://kafka.example.com \\
    --user-header X-Forwarded-User --token-file token       for a team";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Console {
    /// Offer no change to the cluster, and accept none
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    cluster: Cluster,
}

/// Where a console is found, and by whom.
#[derive(Debug, Default, clap::Args)]
pub(super) struct Options {
    /// Where the console listens [default: 127.0.0.1:9080, or a free port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = listening::address)]
    listen: Option<String>,
    /// Only print the link, even on a terminal
    #[arg(long)]
    no_browser: bool,
    /// Serve HTTPS with this certificate chain, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = HEADING)]
    tls_cert: Option<PathBuf>,
    /// The certificate's key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = HEADING)]
    tls_key: Option<PathBuf>,
    /// Serve plain HTTP off loopback, since a proxy in front does the TLS
    #[arg(long, help_heading = HEADING)]
    behind_proxy: bool,
    /// Where browsers find it, such as https://kafka.example.com; it answers to no other name
    #[arg(long, value_name = "URL", help_heading = HEADING)]
    url: Option<String>,
    /// The header in which the proxy names the user, who is logged with each change
    #[arg(long, value_name = "NAME", requires = "behind_proxy", help_heading = HEADING)]
    user_header: Option<String>,
    /// Take the token from this file, instead of making one for each run
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    token_file: Option<PathBuf>,
}

/// A console that has its port, and has yet to be given a cluster.
pub(super) struct Opening {
    listener: Listener,
    opens_browser: bool,
}

impl Console {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        self.logging.install();
        let cluster = if self.read_only { self.cluster.read_only() } else { self.cluster };
        cluster.ask(async |_| {
            let mut signals = Signals::take_over()?;
            let server = self.options.bind()?.open(&cluster)?;
            signals.next().await;
            server.stop().await;
            anyhow::Ok(())
        })
    }
}

impl Options {
    pub(super) fn at(listen: Option<String>) -> Self {
        Self { listen, ..Self::default() }
    }

    /// It comes before a node's start, so that a mistake here costs no recovery.
    pub(super) fn bind(self) -> anyhow::Result<Opening> {
        let listener = Listener::bind(Exposure {
            address: self.listen,
            tls: self.tls_cert.zip(self.tls_key).map(read_tls).transpose()?.and_then(|tls| tls.identity),
            is_behind_proxy: self.behind_proxy,
            url: self.url,
            user_header: self.user_header,
            token: self.token_file.as_deref().map(read_token).transpose()?,
        })?;
        Ok(Opening { listener, opens_browser: !self.no_browser && !self.behind_proxy && io::stdout().is_terminal() })
    }
}

impl Opening {
    /// Serves until the result is dropped, and prints the link.
    pub(super) fn open(self, cluster: &Cluster) -> anyhow::Result<Server> {
        let connection = cluster.connect()?;
        let shown = kelpie_console::Cluster {
            name: cluster.context()?.map_or_else(|| words::some_of(connection.client.bootstrap()), |(name, _)| name),
            registry: connection.registry()?.map(Arc::new),
            client: connection.client,
            advice: advice::of(cluster),
            launcher: cluster.launcher()?,
            rewinds: state_directory().map_err(|error| error.to_string()),
        };
        let server = Server::start(self.listener, shown)?;
        terminal::print(&format!("{}\n", server.link()))?;
        if self.opens_browser && open::that_detached(server.single_use_link()).is_err() {
            terminal::note("Open that link in a browser.");
        }
        Ok(server)
    }
}

fn read_tls((chain, key): (PathBuf, PathBuf)) -> anyhow::Result<TlsMaterial> {
    let files = [("ssl.certificate.location", chain.to_string_lossy()), ("ssl.key.location", key.to_string_lossy())];
    TlsMaterial::read(&files.into_iter().collect()).context("cannot use --tls-cert and --tls-key")
}

fn read_token(path: &Path) -> anyhow::Result<Secret> {
    let bytes = read_small_file(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(decode_text(&bytes).trim().into())
}
