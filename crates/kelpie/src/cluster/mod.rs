//! The arguments that say which cluster a command is to ask, and how to connect to it.

mod config_file;
mod contexts;
mod destination;
mod profile;

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context as _, bail};
use kelpie_client::{Address, Client, Properties, SchemaRegistry, SettingsError};
use kelpie_secret::Secret;
use kelpie_worker::Launcher;

pub(crate) use self::contexts::{Context, Contexts};
pub(crate) use self::destination::Destination;
use self::profile::{Profile, properties};
use crate::exit::UsageError;
use crate::local_cluster;
use crate::overrides::{Override, OverrideParser};
use crate::terminal::{self, words};

pub(crate) const HEADING: &str = "Connecting";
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

    /// It is worked out once, so that a process and all its workers reach one cluster, whatever is edited meanwhile.
    #[arg(skip)]
    profile: OnceLock<Box<Profile>>,

    #[arg(skip)]
    is_read_only: bool,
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
        Profile::of_context(name, context, overrides)?.connect()
    }
}

impl Cluster {
    /// A plain connection to this broker, whatever the environment and the contexts say.
    pub(crate) fn at(address: Address) -> Self {
        Self {
            bootstrap_server: vec![address.clone()],
            profile: Box::new(Profile::plain(address)).into(),
            ..Self::default()
        }
    }

    /// The cluster of the [launcher](Self::launcher) that started this worker.
    pub(crate) fn of_parent(connection: &Secret) -> anyhow::Result<Self> {
        let profile = Profile::decode(connection).context("cannot read the worker's connection")?;
        Ok(Self { profile: Box::new(profile).into(), ..Self::default() })
    }

    /// The same cluster, with clients and workers that refuse to change it.
    pub(crate) fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }

    /// Its workers connect as [`Self::connect`] does.
    pub(crate) fn launcher(&self) -> anyhow::Result<Launcher> {
        // The link leads to the running binary even after an upgrade has replaced its file.
        let running = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
        let program = running.map_or_else(env::current_exe, Ok).context("cannot find this program's own file")?;
        Ok(Launcher::new(program, self.profile()?.encode()))
    }

    /// Lends `work` a client of the cluster, and runs it to its end on this thread.
    pub(crate) fn ask<T, E: Into<anyhow::Error>>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, E>,
    ) -> anyhow::Result<T> {
        self.connect()?.run(work)
    }

    /// Reads the settings. Nothing is asked of the cluster yet.
    pub(crate) fn connect(&self) -> anyhow::Result<Connection> {
        self.profile()?.connect()
    }

    fn profile(&self) -> anyhow::Result<Profile> {
        let mut profile = match self.profile.get() {
            Some(known) => Profile::clone(known),
            None => self.read_profile().map(|read| Profile::clone(self.profile.get_or_init(|| read.into())))?,
        };
        if self.is_read_only {
            profile.read_only.get_or_insert_with(|| "the console is read-only, so nothing was changed".into());
        }
        Ok(profile)
    }

    fn read_profile(&self) -> anyhow::Result<Profile> {
        if let Some((name, context)) = self.context()? {
            return Profile::of_context(&name, &context, &self.overrides);
        }
        if let Some(variable) = bypassing_variable().filter(|_| !self.is_typed())
            && let Some(name) = Contexts::load().ok().and_then(|contexts| contexts.selected)
        {
            terminal::note(&format!("Warning: {variable} is set, so the selected context, {name}, is not used."));
        }
        let choose = |properties: &_| self.choose_brokers(properties, env::var_os(BOOTSTRAP_VARIABLE).as_deref());
        Profile::read(self.config_file().as_deref(), &self.overrides, choose)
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
        } else if self.context.as_ref().zip(later.context.as_ref()).is_some_and(|(one, other)| one != other) {
            // The option is global, so the parser hands one value to both sides.
            return Err(UsageError("--context cannot be given twice".into()));
        }
        Ok(Self {
            bootstrap_server: [self.bootstrap_server, later.bootstrap_server].concat(),
            command_config: self.command_config.or(later.command_config),
            overrides: [self.overrides, later.overrides].concat(),
            context: later.context.or(self.context),
            ..Self::default()
        })
    }

    /// The brokers that the command line itself names, by `-b` or else by `-X`.
    pub(crate) fn typed_brokers(&self) -> Result<Vec<Address>, SettingsError> {
        brokers(&self.bootstrap_server, &properties(&self.overrides))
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
