//! `kelpie topics`: list, create, describe and delete topics.

mod show;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};

use anyhow::bail;
use clap::value_parser;
use kelpie_client::NewTopic;
use kelpie_ops::{topic_name, topics};
use kelpie_wire::Str;

use crate::cluster::{self, Cluster};
use crate::exit::{UsageError, ensure_all};
use crate::terminal::{self, words};

const EXAMPLES: &str = "\
Examples:
  kelpie topics                                                         every topic
  kelpie topics create orders --partitions 6 --config retention.ms=-1   a topic that keeps its records
  kelpie topics describe orders                                         its replicas and its own settings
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
    /// Delete topics and their records
    #[command(after_help = EXAMPLES)]
    Delete {
        #[command(flatten)]
        names: Names,
        /// Do not ask first; without a terminal, nothing is deleted unless this is given
        #[arg(short, long)]
        yes: bool,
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
            Self::Create { names, .. } | Self::Describe(names) | Self::Delete { names, .. } => &names.cluster,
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
                let mut topics = cluster.ask(async |client| client.all_metadata().await)?.topics;
                topics.retain(|_, topic| all || !topic.as_ref().is_ok_and(|topic| topic.internal));
                show::list(&topics, json).and_then(|()| ensure_all(&topics))
            }
            Action::Create { names, partitions, replication_factor, configs } => {
                let wanted = NewTopic { partitions, replication_factor, configs: configs.into_iter().collect() };
                let names = names.unique();
                let outcomes = cluster.ask(async |client| {
                    let cluster_name = cluster::name(client).await?;
                    terminal::note(&format!("Creating {} in {cluster_name}.", words::count(names.len(), "topic")));
                    topics::create(client, &names, &wanted).await
                })?;
                show::outcomes(&outcomes, "created", json).and_then(|()| ensure_all(&outcomes))
            }
            Action::Describe(names) => {
                let topics = cluster.ask(async |client| topics::describe(client, &names.unique()).await)?;
                show::descriptions(&topics, all, json).and_then(|()| ensure_all(&topics))
            }
            Action::Delete { names, yes } => {
                let names = names.unique();
                if !yes && !io::stdin().is_terminal() {
                    bail!(UsageError("nothing was deleted, since there is no terminal to ask on; add --yes".into()));
                }
                let outcomes = cluster.ask(async |client| {
                    let cluster_name = cluster::name(client).await?;
                    match yes {
                        true => terminal::note(&format!(
                            "Deleting {} in {cluster_name}.",
                            words::count(names.len(), "topic")
                        )),
                        false => confirm_deletion(&names, &cluster_name)?,
                    }
                    anyhow::Ok(topics::delete(client, &names).await?)
                })?;
                show::outcomes(&outcomes, "deleted", json).and_then(|()| ensure_all(&outcomes))
            }
        }
    }
}

fn confirm_deletion(names: &BTreeSet<Str>, cluster: &str) -> anyhow::Result<()> {
    let names: Vec<_> = names.iter().map(|name| &**name).collect();
    terminal::note(&format!("Delete {} from {cluster}, with every record and no way back? [y/N]", names.join(", ")));
    if terminal::read_yes()? { Ok(()) } else { bail!("nothing was deleted") }
}

fn setting(text: &str) -> Result<(Str, Str), &'static str> {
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
