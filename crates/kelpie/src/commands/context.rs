//! `kelpie context`: names for the clusters that a user works with.

use anyhow::bail;
use serde_json::{Value, json};

use crate::cluster::{self, Cluster, Connection, Context, Contexts};
use crate::table::{Column, Table, cell};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  kelpie context add prod -b kafka-1:9093 --command-config prod.properties --read-only
  kelpie lag --context prod      one command on that cluster
  kelpie context use prod        every command, unless it has -b or --command-config
  kelpie context use --none      back to localhost:9092";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct ContextCommand {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON instead of a table
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the contexts, as `kelpie context` alone does
    List,
    /// Give a name to a cluster and the way to connect to it, without selecting it
    #[command(after_help = EXAMPLES, mut_arg("context", |argument| argument.hide(true)))]
    Add {
        /// Letters, digits, dots, underscores and hyphens
        #[arg(value_parser = name)]
        name: String,
        /// Refuse every change to the cluster
        #[arg(long)]
        read_only: bool,
        #[command(flatten)]
        cluster: Cluster,
    },
    /// Select the context that commands use by default
    Use {
        /// The context
        #[arg(required_unless_present = "none")]
        name: Option<String>,
        /// Select none
        #[arg(long, conflicts_with = "name")]
        none: bool,
    },
    /// Forget a context
    Remove {
        /// The context
        name: String,
    },
}

impl ContextCommand {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let done = match self.action.unwrap_or(Action::List) {
            Action::List => return list(&Contexts::load()?, self.json),
            Action::Add { name, read_only, cluster } => add(name, cluster.into_context(read_only)?)?,
            Action::Use { name, .. } => select(name)?,
            Action::Remove { name } => remove(&name)?,
        };
        terminal::note(&done);
        Ok(())
    }
}

fn add(name: String, context: Context) -> anyhow::Result<String> {
    // Its settings are read now, so that a mistake does not wait for an incident.
    Connection::of_context(&name, &context, &[])?.registry()?;
    Contexts::update(|contexts| {
        if contexts.all.insert(name.clone(), context).is_some() {
            bail!("there is a context {name} already; remove it first, with kelpie context remove {name}");
        }
        Ok(format!("Added context {name}. Pass --context {name}, or select it with: kelpie context use {name}"))
    })
}

fn select(name: Option<String>) -> anyhow::Result<String> {
    Contexts::update(|contexts| {
        name.as_deref().map(|name| contexts.get(name)).transpose()?;
        contexts.selected = name;
        Ok(match (&contexts.selected, cluster::bypassing_variable()) {
            (Some(name), None) => format!("Commands now use context {name}."),
            (Some(name), Some(variable)) => format!("Selected context {name}. It is not used while {variable} is set."),
            (None, _) => "No context is selected.".to_owned(),
        })
    })
}

fn remove(name: &str) -> anyhow::Result<String> {
    Contexts::update(|contexts| {
        contexts.get(name)?;
        contexts.all.remove(name);
        let was_selected = contexts.selected.take_if(|selected| selected == name).is_some();
        Ok(format!("Removed context {name}.{}", if was_selected { " None is selected now." } else { "" }))
    })
}

fn list(contexts: &Contexts, as_json: bool) -> anyhow::Result<()> {
    let columns = ["CONTEXT", "BROKERS", "CONFIG", "ACCESS"].map(Column::Left);
    let (mut table, mut objects) = (Table::new(columns.into()), Vec::new());
    for (name, context) in &contexts.all {
        let is_selected = contexts.selected.as_ref() == Some(name);
        let brokers: Vec<_> = context.brokers.iter().map(ToString::to_string).collect();
        let file = context.config_file.as_ref().map(|path| path.to_string_lossy());
        let access = if context.is_read_only { "read-only" } else { "read-write" };
        let cells = [
            name.clone(),
            cell(Some(brokers.join(",")).filter(|it| !it.is_empty())),
            cell(file.as_ref()),
            access.into(),
        ];
        table.push(cells, if is_selected { "selected" } else { "" });
        objects.push(json!({
            "context": name,
            "bootstrap_servers": brokers,
            "command_config": file,
            "read_only": context.is_read_only,
            "selected": is_selected,
        }));
    }
    if as_json {
        return terminal::print(&format!("{:#}\n", Value::from(objects)));
    } else if objects.is_empty() {
        terminal::note("There are no contexts; kelpie context add makes one.");
        return Ok(());
    }
    table.print()
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_name =
        text.starts_with(char::is_alphanumeric) && text.chars().all(|it| it.is_alphanumeric() || "._-".contains(it));
    is_name
        .then(|| text.to_owned())
        .ok_or("a name has letters, digits, dots, underscores and hyphens, and begins with a letter or a digit")
}
