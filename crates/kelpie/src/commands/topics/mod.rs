//! `kelpie topics`: list, create, describe, alter and delete topics.

mod show;

use std::collections::BTreeSet;

use anyhow::bail;
use clap::value_parser;
use kelpie_client::{Alteration, ByName, NewTopic};
use kelpie_ops::{topic_name, topics};
use kelpie_wire::Str;

use super::deleting::Deletion;
use super::rows::TOPICS;
use crate::cluster::{self, Cluster};
use crate::exit::{UsageError, ensure_all};
use crate::terminal::{self, words};

const EXAMPLES: &str = "\
Examples:
  kelpie topics                                                         every topic, with its records and bytes
  kelpie topics create orders --partitions 6 --config retention.ms=-1   a topic that keeps its records
  kelpie topics describe orders                                         its replicas and its own settings
  kelpie topics alter orders --partitions 12 --config retention.ms=-1   more partitions, and another setting
  kelpie topics delete orders                                           asks first; a script adds --yes";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Topics {
    #[command(subcommand)]
    action: Option<Action>,
    /// Also show the cluster's internal topics, or the settings that a topic inherits
    #[arg(short, long, global = true)]
    all: bool,
    /// Print JSON instead of a table
    #[arg(long, global = true)]
    json: bool,
    // These may come after the action too. If they were global, clap would keep only those on one side.
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the topics, as `kelpie topics` alone does
    List(Cluster),
    /// Create topics
    #[command(after_help = EXAMPLES)]
    Create {
        #[command(flatten)]
        names: Names,
        /// How many partitions each has [default: the broker's num.partitions]
        #[arg(short, long, value_name = "COUNT", value_parser = value_parser!(i32).range(1..))]
        partitions: Option<i32>,
        /// How many brokers hold each partition [default: the broker's default.replication.factor]
        #[arg(short, long, value_name = "COUNT", value_parser = value_parser!(i16).range(1..))]
        replication_factor: Option<i16>,
        /// Give it a setting of its own; may be repeated
        #[arg(short, long = "config", value_name = "KEY=VALUE", value_parser = setting)]
        configs: Vec<(Str, Str)>,
    },
    /// Show topics' partitions, replicas and settings
    #[command(after_help = EXAMPLES)]
    Describe(Names),
    /// Change topics' settings, or add partitions
    #[command(after_help = EXAMPLES)]
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true).args(["partitions", "configs", "deleted"]))]
    Alter {
        #[command(flatten)]
        names: Names,
        /// How many partitions each is to have in all; none can be taken away again
        #[arg(short, long, value_name = "COUNT", value_parser = value_parser!(i32).range(1..))]
        partitions: Option<i32>,
        /// Give it a setting of its own; may be repeated
        #[arg(short, long = "config", value_name = "KEY=VALUE", value_parser = setting)]
        configs: Vec<(Str, Str)>,
        /// Let it inherit this setting from the broker again; may be repeated
        #[arg(long = "delete-config", value_name = "KEY")]
        deleted: Vec<String>,
    },
    /// Delete topics and their records
    #[command(after_help = EXAMPLES)]
    Delete {
        #[command(flatten)]
        names: Names,
        #[command(flatten)]
        deletion: Deletion,
    },
}

#[derive(Debug, clap::Args)]
struct Names {
    /// The topics' names
    #[arg(value_name = "TOPIC", required = true, value_parser = topic_name)]
    topics: Vec<Str>,
    #[command(flatten)]
    cluster: Cluster,
}

impl Action {
    fn cluster(&self) -> &Cluster {
        match self {
            Self::List(cluster) => cluster,
            Self::Create { names, .. }
            | Self::Describe(names)
            | Self::Alter { names, .. }
            | Self::Delete { names, .. } => &names.cluster,
        }
    }
}

impl Names {
    fn unique(self) -> BTreeSet<Str> {
        self.topics.into_iter().collect()
    }
}

impl Topics {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let Self { action, all, json, cluster } = self;
        let action = action.unwrap_or_else(|| Action::List(Cluster::default()));
        let cluster = cluster.followed_by(action.cluster().clone())?;
        match action {
            Action::List(_) => {
                let (topics, sizes) = cluster.ask(async |client| {
                    let mut metadata = client.all_metadata().await?;
                    metadata.topics.retain(|_, topic| all || !topic.as_ref().is_ok_and(|topic| topic.internal));
                    let sizes = topics::sizes(client, &metadata).await;
                    anyhow::Ok((metadata.topics, sizes))
                })?;
                show::list(&topics, &sizes, json).and_then(|()| ensure_all(&topics))
            }
            Action::Create { names, partitions, replication_factor, configs } => {
                let wanted = NewTopic { partitions, replication_factor, configs: configs.into_iter().collect() };
                let names = names.unique();
                let outcomes = cluster.ask(async |client| {
                    client.settings().ensure_writable()?;
                    let cluster_name = cluster::name(client).await?;
                    terminal::note(&format!("Creating {} in {cluster_name}.", words::count(names.len(), "topic")));
                    topics::create(client, &names, &wanted).await
                })?;
                TOPICS.outcomes(&outcomes, "created", json).and_then(|()| ensure_all(&outcomes))
            }
            Action::Describe(names) => {
                let (topics, sizes) = cluster.ask(async |client| {
                    let metadata = client.metadata(&names.unique()).await?;
                    anyhow::Ok(tokio::join!(topics::describe(client, &metadata), topics::sizes(client, &metadata)))
                })?;
                show::descriptions(&topics, &sizes, all, json).and_then(|()| ensure_all(&topics))
            }
            Action::Alter { names, partitions, configs, deleted } => {
                let outcomes = alter(&cluster, &names.unique(), &alteration(partitions, configs, &deleted)?)?;
                TOPICS.outcomes(&outcomes, "altered", json).and_then(|()| ensure_all(&outcomes))
            }
            Action::Delete { names, deletion } => {
                let names = names.unique();
                deletion.ensure_can_ask()?;
                let outcomes = cluster.ask(async |client| {
                    deletion.confirm(client, &names, "topic", "every record").await?;
                    anyhow::Ok(topics::delete(client, &names).await?)
                })?;
                TOPICS.outcomes(&outcomes, "deleted", json).and_then(|()| ensure_all(&outcomes))
            }
        }
    }
}

fn alteration(partitions: Option<i32>, configs: Vec<(Str, Str)>, deleted: &[String]) -> anyhow::Result<Alteration> {
    let mut change =
        Alteration { partitions, configs: configs.into_iter().map(|(key, value)| (key, Some(value))).collect() };
    for key in deleted {
        if let Some(Some(_)) = change.configs.insert(key.trim().into(), None) {
            bail!(UsageError(format!("{key} cannot be both set and deleted")));
        }
    }
    Ok(change)
}

fn alter(cluster: &Cluster, names: &BTreeSet<Str>, change: &Alteration) -> anyhow::Result<ByName<()>> {
    cluster.ask(async |client| {
        client.settings().ensure_writable()?;
        terminal::note(&format!(
            "Altering {} in {}.",
            words::count(names.len(), "topic"),
            cluster::name(client).await?
        ));
        let mut outcomes = ByName::new();
        for name in names {
            outcomes.insert(name.clone(), topics::alter(client, name, change).await);
        }
        if change.partitions.is_some() && outcomes.values().any(Result::is_ok) {
            terminal::note("With more partitions, a key's new records may go to another one than its old records.");
        }
        anyhow::Ok(outcomes)
    })
}

pub(super) fn setting(text: &str) -> Result<(Str, Str), &'static str> {
    let (key, value) = text.split_once('=').ok_or("a setting is written KEY=VALUE")?;
    Ok((key.trim().into(), value.trim().into()))
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn brokers(arguments: &str) -> anyhow::Result<String> {
        let command = Topics::augment_args(Command::new("topics").no_binary_name(true));
        let topics = Topics::from_arg_matches(&command.get_matches_from(arguments.split_whitespace()))?;
        let cluster = topics.cluster.followed_by(topics.action.unwrap().cluster().clone())?;
        Ok(words::some_of(cluster.typed_brokers()?))
    }

    #[test]
    fn options_count_on_both_sides_of_the_action() {
        assert_eq!(brokers("-X bootstrap.servers=a:1 delete t -X client.id=me").unwrap(), "a:1");
        assert_eq!(brokers("-X bootstrap.servers=a:1 list -X bootstrap.servers=b:1").unwrap(), "b:1");
        assert_eq!(brokers("-b a:1 create t -b b:1").unwrap(), brokers("describe t -b a:1,b:1").unwrap());
        assert!(brokers("--command-config f list --command-config g").is_err());
    }
}
