//! `kafka-topics.sh`, with Kafka's options and output.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::{ArgGroup, value_parser};
use kelpie_client::{Alteration, Client, Error, Metadata, NewTopic};
use kelpie_ops::topic_name;
use kelpie_ops::topics::{self, Description};
use kelpie_wire::{ErrorCode, NodeId, Str};
use kelpie_words::topics::replication_factor;
use regex::Regex;

use super::{once_up, retry};
use crate::cluster::Cluster;
use crate::commands::topics::setting;
use crate::exit::{UsageError, ensure_all};
use crate::terminal::{self, escape};

/// How long the other brokers get to join. Kafka's script gives them the time that its JVM takes to start.
const BROKERS_TIMEOUT: Duration = Duration::from_secs(10);
const NOT_CREATE: [&str; 4] = ["list", "describe", "alter", "delete"];

#[derive(Debug, clap::Args)]
#[command(infer_long_args = true)]
#[command(group = ArgGroup::new("action").required(true).args(["list", "describe", "create", "alter", "delete"]))]
pub(crate) struct Topics {
    /// Print the topics' names
    #[arg(long)]
    list: bool,
    /// Print the topics' partitions, and their own settings
    #[arg(long)]
    describe: bool,
    /// Create a topic
    #[arg(long, requires = "topic")]
    create: bool,
    /// Add partitions
    #[arg(long, requires_all = ["topic", "partitions"])]
    alter: bool,
    /// Delete topics and their records, without asking
    #[arg(long, requires = "topic")]
    delete: bool,
    /// The name to create, or else a regular expression for whole names, in which a comma means "or"
    #[arg(long)]
    topic: Option<String>,
    /// How many partitions there are to be
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i32).range(1..))]
    #[arg(conflicts_with_all = ["list", "describe", "delete"])]
    partitions: Option<i32>,
    /// How many brokers hold each partition of the new topic
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i16).range(1..), conflicts_with_all = NOT_CREATE)]
    replication_factor: Option<i16>,
    /// A setting of the new topic; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting, conflicts_with_all = NOT_CREATE)]
    config: Vec<(Str, Str)>,
    /// Succeed if the topic to create is there already
    #[arg(long, conflicts_with_all = NOT_CREATE)]
    if_not_exists: bool,
    /// Succeed if no topic matches
    #[arg(long, conflicts_with = "create")]
    if_exists: bool,
    /// Leave out the cluster's internal topics
    #[arg(long)]
    exclude_internal: bool,
    #[command(flatten)]
    cluster: Cluster,
}

impl Topics {
    pub(super) fn run(self) -> anyhow::Result<()> {
        let topic = self.topic.as_deref();
        if self.create {
            let name = topic_name(topic.unwrap_or_default()).map_err(|error| UsageError(error.to_string()))?;
            return once_up(&self.cluster, async |client| self.create(client, name).await);
        }
        let pattern = topic.map(pattern).transpose()?;
        once_up(&self.cluster, async |client| {
            let mut metadata = client.all_metadata().await?;
            metadata.topics.retain(|name, topic| {
                let is_excluded = self.exclude_internal && topic.as_ref().is_ok_and(|topic| topic.internal);
                !is_excluded && pattern.as_ref().is_none_or(|pattern| pattern.is_match(name))
            });
            let names: BTreeSet<_> = metadata.topics.keys().cloned().collect();
            match topic {
                _ if self.list => terminal::print(&(join(names.iter().map(|name| escape(name)), "\n") + "\n")),
                Some(_) if names.is_empty() && self.if_exists => Ok(()),
                Some(topic) if names.is_empty() => bail!("Topic '{topic}' does not exist"),
                _ if self.describe => describe(client, &metadata).await,
                _ if self.delete => ensure_all(&topics::delete(client, &names).await?),
                _ => self.add_partitions(client, &names).await,
            }
        })
    }

    async fn create(&self, client: &Client, name: Str) -> anyhow::Result<()> {
        let Self { partitions, replication_factor, .. } = *self;
        let wanted = NewTopic { partitions, replication_factor, configs: self.config.iter().cloned().collect() };
        let names = BTreeSet::from([name.clone()]);
        let create = async || topics::create(client, &names, &wanted).await?.remove(&name).ok_or(Error::Unanswered)?;
        let lacks_brokers = |error: &Error| error.code() == Some(ErrorCode::INVALID_REPLICATION_FACTOR);
        match retry(BROKERS_TIMEOUT, lacks_brokers, create).await {
            Ok(()) => terminal::print(&format!("Created topic {name}.\n")),
            Err(error) if error.code() != Some(ErrorCode::TOPIC_ALREADY_EXISTS) => bail!("{name} failed: {error}"),
            Err(_) if self.if_not_exists => Ok(()),
            Err(_) => bail!("Topic '{name}' already exists."),
        }
    }

    async fn add_partitions(&self, client: &Client, names: &BTreeSet<Str>) -> anyhow::Result<()> {
        let change = Alteration { partitions: self.partitions, ..Alteration::default() };
        for name in names {
            topics::alter(client, name, &change).await.with_context(|| format!("{name} failed"))?;
        }
        Ok(())
    }
}

/// Kafka drops the spaces in it, and quotes around it.
fn pattern(text: &str) -> Result<Regex, UsageError> {
    let pattern = text.replace(',', "|").replace(' ', "");
    let pattern = pattern.trim_matches(['"', '\'']);
    // By itself first, since a stray parenthesis could pair with those that are put around it.
    Regex::new(pattern)
        .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
        .map_err(|_| UsageError(format!("--topic is {text:?}, which is not a regular expression")))
}

async fn describe(client: &Client, metadata: &Metadata) -> anyhow::Result<()> {
    let nodes = |nodes: &[NodeId]| join(nodes.iter(), ",");
    for (name, description) in topics::describe(client, metadata).await {
        let Description { topic, configs } = description?;
        let own = configs?.into_iter().filter(|(_, config)| config.overridden);
        let own = join(own.map(|(key, config)| format!("{key}={}", config.value.as_deref().unwrap_or("null"))), ",");
        let (name, own, id, count) = (escape(&name), escape(&own), topic.id, topic.partitions.len());
        let factor = replication_factor(&topic);
        let mut text = format!(
            "Topic: {name}\tTopicId: {id}\tPartitionCount: {count}\tReplicationFactor: {factor}\tConfigs: {own}\n"
        );
        for (number, partition) in &topic.partitions {
            let leader = partition.leader.map_or("none".into(), |leader| leader.to_string());
            let (replicas, isr) = (nodes(&partition.replicas), nodes(&partition.isr));
            writeln!(text, "\tTopic: {name}\tPartition: {number}\tLeader: {leader}\tReplicas: {replicas}\tIsr: {isr}")?;
        }
        terminal::print(&text)?;
    }
    Ok(())
}

fn join(items: impl Iterator<Item = impl ToString>, separator: &str) -> String {
    Vec::from_iter(items.map(|item| item.to_string())).join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names() {
        for (text, expected) in [("a", "a"), ("a.*", "a ab"), ("'a, b'", "a b"), ("", "")] {
            let pattern = pattern(text).unwrap();
            assert_eq!(join(["a", "ab", "b", "ba"].into_iter().filter(|name| pattern.is_match(name)), " "), expected);
        }
        assert!(pattern("a)|(b").is_err() && pattern("*").is_err());
    }
}
