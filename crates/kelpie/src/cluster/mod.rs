//! The arguments that say which cluster a command is to ask, and how to connect to it.

mod config_file;
mod contexts;
mod destination;

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use kelpie_client::{Address, Client, Properties, SchemaRegistry, Settings, SettingsError};

pub(crate) use self::contexts::{Context, Contexts};
pub(crate) use self::destination::Destination;
use crate::exit::UsageError;
use crate::local_cluster;
use crate::overrides::{Override, OverrideParser};
use crate::terminal::{self, words};

const HEADING: &str = "Connecting";
const BOOTSTRAP_VARIABLE: &str = "KELPIE_BOOTSTRAP_SERVER";
const CONFIG_VARIABLE: &str = "KELPIE_COMMAND_CONFIG";
const DEFAULT_PORT: u16 = 9092;
const DEFAULT_DIRECTORY: &str = "kelpie-data";

#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct Cluster {
    /// Any of the cluster's brokers, separated by commas [default: bootstrap.servers from -X or --command-config, or
    /// else $KELPIE_BOOTSTRAP_SERVER, or else the selected context's, or else localhost:9092]
    #[arg(short, long, value_name = "HOST:PORT", value_delimiter = ',', help_heading = HEADING)]
    bootstrap_server: Vec<Address>,

    /// Settings for TLS, SASL and a schema registry: a client.properties of Java's, or a config file of librdkafka's or kcat's [default:
    /// $KELPIE_COMMAND_CONFIG]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    command_config: Option<PathBuf>,

    /// One setting, over those in the file; may be repeated
    #[arg(short = 'X', value_name = "KEY=VALUE", value_parser = OverrideParser("-X"), help_heading = HEADING)]
    overrides: Vec<Override>,

    /// Connect as this context says; see kelpie context
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    context: Option<String>,
}

/// A client of a cluster, and the settings that it was made from.
#[derive(Debug)]
pub(crate) struct Connection {
    pub(crate) client: Client,
    properties: Properties,
}

impl Connection {
    /// Lends `work` the client, and runs it to its end on this thread.
    pub(crate) fn run<T, E: Into<anyhow::Error>>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, E>,
    ) -> anyhow::Result<T> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the runtime")?;
        let outcome = runtime.block_on(work(&self.client));
        // Dropping the runtime would wait for any name lookup that has timed out and is still running.
        runtime.shutdown_background();
        outcome.map_err(Into::into)
    }

    /// Only a command that decodes records reads these settings, so a mistake in them stops no other.
    pub(crate) fn registry(&self) -> Result<Option<SchemaRegistry>, SettingsError> {
        SchemaRegistry::read(&self.properties)
    }

    /// `overrides` come after the context's own.
    pub(crate) fn of_context(name: &str, context: &Context, overrides: &[Override]) -> anyhow::Result<Self> {
        let open = || {
            let properties = properties(context.config_file.as_deref(), &[&context.overrides, overrides].concat())?;
            let brokers = brokers(&context.brokers, &properties)?;
            anyhow::ensure!(!brokers.is_empty(), "no broker is named, by -b or by bootstrap.servers");
            let mut settings = settings(&properties)?;
            if context.is_read_only {
                settings = settings.read_only(format!("context {name} is read-only, so nothing was changed"));
            }
            Ok(Self { client: Client::new(brokers, settings), properties })
        };
        open().with_context(|| format!("in context {name}"))
    }
}

impl Cluster {
    /// Lends `work` a client of the cluster, and runs it to its end on this thread.
    pub(crate) fn ask<T, E: Into<anyhow::Error>>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, E>,
    ) -> anyhow::Result<T> {
        self.connect()?.run(work)
    }

    /// Reads the settings. Nothing is asked of the cluster yet.
    pub(crate) fn connect(&self) -> anyhow::Result<Connection> {
        if let Some((name, context)) = self.context()? {
            return Connection::of_context(&name, &context, &self.overrides);
        }
        if let Some(variable) = bypassing_variable().filter(|_| !self.is_typed())
            && let Some(name) = Contexts::load().ok().and_then(|contexts| contexts.selected)
        {
            terminal::note(&format!("Warning: {variable} is set, so the selected context, {name}, is not used."));
        }
        let properties = properties(self.config_file().as_deref(), &self.overrides)?;
        let brokers = self.choose_brokers(&properties, env::var_os(BOOTSTRAP_VARIABLE).as_deref())?;
        Ok(Connection { client: Client::new(brokers, settings(&properties)?), properties })
    }

    /// The context that is named, or else the selected one, unless something else says where to connect.
    pub(crate) fn context(&self) -> anyhow::Result<Option<(String, Context)>> {
        match (&self.context, self.is_typed()) {
            // A context's login must not go to some other broker.
            (Some(_), true) => {
                bail!(UsageError("--context says where to connect, so leave out -b and --command-config".into()))
            }
            (None, is_typed) if is_typed || bypassing_variable().is_some() => return Ok(None),
            _ => {}
        }
        let contexts = Contexts::load()?;
        let name = self.context.as_ref().or(contexts.selected.as_ref());
        name.map(|name| Ok((name.clone(), contexts.get(name)?.clone()))).transpose()
    }

    /// These arguments, as a context that works from any directory.
    pub(crate) fn into_context(self, is_read_only: bool) -> anyhow::Result<Context> {
        let config_file = self.command_config.map(std::path::absolute).transpose()?;
        Ok(Context { brokers: self.bootstrap_server, config_file, overrides: self.overrides, is_read_only })
    }

    fn is_typed(&self) -> bool {
        self.command_config.is_some() || !self.typed_brokers().is_ok_and(|brokers| brokers.is_empty())
    }

    /// Adds the arguments from further along the same command line.
    pub(crate) fn followed_by(self, later: Self) -> Result<Self, UsageError> {
        if self.command_config.is_some() && later.command_config.is_some() {
            return Err(UsageError("--command-config cannot be given twice".into()));
        } else if self.context.is_some() && later.context.is_some() {
            return Err(UsageError("--context cannot be given twice".into()));
        }
        Ok(Self {
            bootstrap_server: [self.bootstrap_server, later.bootstrap_server].concat(),
            command_config: self.command_config.or(later.command_config),
            overrides: [self.overrides, later.overrides].concat(),
            context: later.context.or(self.context),
        })
    }

    /// The brokers that the command line itself names, by `-b` or else by `-X`.
    pub(crate) fn typed_brokers(&self) -> Result<Vec<Address>, SettingsError> {
        brokers(&self.bootstrap_server, &self.overrides.iter().map(|it| (&it.name, it.value.expose())).collect())
    }

    /// The file that the command line names.
    pub(crate) fn typed_config_file(&self) -> Option<&Path> {
        self.command_config.as_deref()
    }

    /// The file that the command line names, or else the environment.
    pub(crate) fn config_file(&self) -> Option<PathBuf> {
        self.command_config.clone().or_else(|| env::var_os(CONFIG_VARIABLE).filter(|it| !it.is_empty()).map(Into::into))
    }

    pub(crate) fn has_overrides(&self) -> bool {
        !self.overrides.is_empty()
    }

    /// Whatever was typed for this run beats what the shell was left with.
    fn choose_brokers(&self, properties: &Properties, variable: Option<&OsStr>) -> anyhow::Result<Vec<Address>> {
        let typed = match self.command_config {
            Some(_) => brokers(&self.bootstrap_server, properties)?,
            None => self.typed_brokers()?,
        };
        let brokers = match variable {
            _ if !typed.is_empty() => typed,
            Some(list) => (list.to_string_lossy().split(',').map(str::parse).collect::<Result<_, _>>())
                .map_err(|error| UsageError(format!("{BOOTSTRAP_VARIABLE} is wrong: {error}")))?,
            None => properties.bootstrap()?,
        };
        Ok(if brokers.is_empty() { default_brokers() } else { brokers })
    }
}

/// A variable that says where to connect. A script that relies on one must not be sent elsewhere by a selected context.
pub(crate) fn bypassing_variable() -> Option<&'static str> {
    [BOOTSTRAP_VARIABLE, CONFIG_VARIABLE].into_iter().find(|name| env::var_os(name).is_some_and(|it| !it.is_empty()))
}

/// Names the cluster that a client reaches, as in `cluster xUsQU5xR at kafka-1:9092`, for a command that changes it.
pub(crate) async fn name(client: &Client) -> Result<String, kelpie_client::Error> {
    let id = client.metadata(&BTreeSet::new()).await?.cluster_id;
    let addresses = words::some_of(client.bootstrap());
    Ok(id.map_or_else(|| format!("the cluster at {addresses}"), |id| format!("cluster {id} at {addresses}")))
}

fn properties(file: Option<&Path>, overrides: &[Override]) -> anyhow::Result<Properties> {
    let from_file = file.map(config_file::read).transpose()?.unwrap_or_default();
    let overrides = overrides.iter().map(|Override { name, value }| (name.as_str(), value.expose()));
    let properties: Properties =
        from_file.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(overrides).collect();
    if let Some(name) = properties.idle_security() {
        terminal::note(&format!("Warning: {name} has no effect without security.protocol, so this is plaintext."));
    }
    Ok(properties)
}

fn settings(properties: &Properties) -> Result<Settings, SettingsError> {
    Ok(Settings::read(properties)?.reporting_throttles(|broker| {
        terminal::note(&format!(
            "The broker at {broker} is throttling this client to its quota, so this takes longer."
        ));
    }))
}

/// Where `kelpie serve` listens. Beside the data of `serve --nodes`, the first three nodes, since one may be down.
fn default_brokers() -> Vec<Address> {
    let nodes = local_cluster::size(Path::new(DEFAULT_DIRECTORY)).unwrap_or(1).clamp(1, 3);
    (DEFAULT_PORT..DEFAULT_PORT + nodes).map(|port| Address::new("localhost", port)).collect()
}

/// The brokers in the arguments, or else those in the settings.
fn brokers(arguments: &[Address], properties: &Properties) -> Result<Vec<Address>, SettingsError> {
    if arguments.is_empty() { properties.bootstrap() } else { Ok(arguments.to_vec()) }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn what_is_typed_beats_the_environment() {
        // Without --command-config, the file is the environment's.
        for (arguments, in_file, variable, expected) in [
            ("-b b -X bootstrap.servers=x --command-config f", "file", Some("variable"), "b"),
            ("-X bootstrap.servers=x --command-config f", "file", Some("variable"), "x"),
            ("-X metadata.broker.list=x", "file", Some("variable"), "x"),
            ("--command-config f", "file", Some("variable"), "file"),
            ("--command-config f", "file", Some("not an address"), "file"),
            ("--command-config f", "", Some("variable"), "variable"),
            ("--command-config f -X bootstrap.servers=", "file", Some("variable"), "variable"),
            ("-X client.id=a", "file", Some("variable"), "variable"),
            ("", "file", None, "file"),
            ("", "", None, "localhost"),
        ] {
            let command = Cluster::augment_args(Command::new("kelpie").no_binary_name(true));
            let cluster = Cluster::from_arg_matches(&command.get_matches_from(arguments.split_whitespace())).unwrap();
            let overrides = cluster.overrides.iter().map(|it| (&*it.name, it.value.expose()));
            let properties = [("bootstrap.servers", in_file)].into_iter().chain(overrides).collect();
            let chosen = cluster.choose_brokers(&properties, variable.map(OsStr::new)).unwrap();
            assert_eq!(chosen, [Address::new(expected, DEFAULT_PORT)], "{arguments}");
        }
    }
}
