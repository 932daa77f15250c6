//! Creating, changing and deleting topics, and reading their settings.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use kelpie_wire::messages::create_partitions::{CreatePartitionsRequest, Growth};
use kelpie_wire::messages::create_topics::{self, CreateTopicsRequest, NewConfig};
use kelpie_wire::messages::delete_topics::{DeleteTopicsRequest, DoomedTopic};
use kelpie_wire::messages::describe_configs::{self, DescribeConfigsRequest, Resource};
use kelpie_wire::messages::incremental_alter_configs::{self as alter, IncrementalAlterConfigsRequest};
use kelpie_wire::{ErrorCode, Str};

use crate::{Broker, ByName, Client, Error};

/// From this version of CreateTopics on, -1 stands for the broker's default (KIP-464).
const WITH_DEFAULTS: i16 = 4;
const TOPIC_RESOURCE: i8 = 2;
const SET_ON_THE_TOPIC: i8 = 1;

/// A topic to create. `None` takes the broker's default.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NewTopic {
    /// How many partitions it has.
    pub partitions: Option<i32>,
    /// How many brokers hold each.
    pub replication_factor: Option<i16>,
    /// Its own settings.
    pub configs: BTreeMap<Str, Str>,
}

/// A change to a topic.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Alteration {
    /// How many partitions it is to have in all.
    pub partitions: Option<i32>,
    /// Its own settings to set, or with `None` to remove.
    pub configs: BTreeMap<Str, Option<Str>>,
}

/// One of a topic's settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Config {
    /// `None` if it is unset or secret.
    pub value: Option<Str>,
    /// Whether it is set on the topic, rather than inherited from the broker.
    pub overridden: bool,
}

impl Client {
    /// Creates topics. Brokers hear of one a moment after this returns.
    pub fn create_topics<'a>(&'a self, topics: &'a BTreeMap<Str, NewTopic>) -> BoxFuture<'a, ByName<()>> {
        Box::pin(async move {
            let create = |names: BTreeSet<Str>, _| async move {
                let topics = names.into_iter().map(|name| creatable(&topics[&name], name)).collect();
                let request =
                    CreateTopicsRequest { topics, timeout_ms: self.broker_timeout_ms(), validate_only: false };
                let response = self.connect_to_controller().await?.call(&request, WITH_DEFAULTS..).await?;
                Ok(response
                    .topics
                    .into_iter()
                    .map(|t| topic_result(t.name, t.error_code, t.error_message, ()))
                    .collect())
            };
            self.retry_each(topics.keys().cloned().collect(), create).await
        })
    }

    /// Deletes topics.
    pub fn delete_topics<'a>(&'a self, topics: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<()>> {
        Box::pin(async move {
            let delete = |names: BTreeSet<Str>, _| async move {
                let doomed = |name| DoomedTopic { name: Some(name), ..Default::default() };
                let request = DeleteTopicsRequest {
                    topics: names.iter().cloned().map(doomed).collect(),
                    topic_names: names.into_iter().collect(),
                    timeout_ms: self.broker_timeout_ms(),
                };
                let results = self.connect_to_controller().await?.call(&request, ..).await?.responses.into_iter();
                Ok(results.filter_map(|t| Some(topic_result(t.name?, t.error_code, t.error_message, ()))).collect())
            };
            self.retry_each(topics.clone(), delete).await
        })
    }

    /// Changes a topic's settings, and then its partitions. With `validate_only`, it only says whether it would.
    pub fn alter_topic<'a>(
        &'a self,
        name: &'a Str,
        change: &'a Alteration,
        validate_only: bool,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            if !change.configs.is_empty() {
                self.retry_one(|_| self.alter_configs(name, &change.configs, validate_only)).await?;
            }
            match change.partitions {
                Some(count) => self.retry_one(|_| self.create_partitions(name, count, validate_only)).await,
                None => Ok(()),
            }
        })
    }

    async fn alter_configs(
        &self,
        name: &Str,
        configs: &BTreeMap<Str, Option<Str>>,
        validate_only: bool,
    ) -> Result<(), Error> {
        let alteration = |(name, value): (&Str, &Option<Str>)| {
            let config_operation = if value.is_some() { alter::SET } else { alter::DELETE };
            alter::Alteration { name: name.clone(), config_operation, value: value.clone() }
        };
        let configs = configs.iter().map(alteration).collect();
        let resources = vec![alter::Resource { resource_type: TOPIC_RESOURCE, resource_name: name.clone(), configs }];
        let request = IncrementalAlterConfigsRequest { resources, validate_only };
        let result =
            self.connect_to_controller().await?.call(&request, ..).await?.responses.pop().ok_or(Error::Unanswered)?;
        topic_result(result.resource_name, result.error_code, result.error_message, ()).1
    }

    async fn create_partitions(&self, name: &Str, count: i32, validate_only: bool) -> Result<(), Error> {
        let topics = vec![Growth { name: name.clone(), count, assignments: None }];
        let request = CreatePartitionsRequest { topics, timeout_ms: self.broker_timeout_ms(), validate_only };
        let result =
            self.connect_to_controller().await?.call(&request, ..).await?.results.pop().ok_or(Error::Unanswered)?;
        topic_result(result.name, result.error_code, result.error_message, ()).1
    }

    /// Gives every setting of each topic, by its name.
    pub fn topic_configs<'a>(&'a self, topics: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<BTreeMap<Str, Config>>> {
        Box::pin(async move { self.retry_each(topics.clone(), |names, _| self.describe_configs(None, names)).await })
    }

    /// Gives every setting of a topic, as one broker has them. Asks only once.
    pub async fn topic_configs_at(&self, broker: &Broker, topic: &Str) -> Result<BTreeMap<Str, Config>, Error> {
        self.describe_configs(Some(broker), [topic.clone()].into()).await?.remove(topic).ok_or(Error::Unanswered)?
    }

    async fn describe_configs(
        &self,
        broker: Option<&Broker>,
        names: BTreeSet<Str>,
    ) -> Result<ByName<BTreeMap<Str, Config>>, Error> {
        let resource =
            |resource_name| Resource { resource_type: TOPIC_RESOURCE, resource_name, configuration_keys: None };
        let request =
            DescribeConfigsRequest { resources: names.into_iter().map(resource).collect(), ..Default::default() };
        let results = self.ask_at(broker, &request, 1..).await?.results.into_iter();
        Ok(results.map(|t| topic_result(t.resource_name, t.error_code, t.error_message, configs(t.configs))).collect())
    }
}

fn creatable(topic: &NewTopic, name: Str) -> create_topics::NewTopic {
    let config = |(name, value): (&Str, &Str)| NewConfig { name: name.clone(), value: Some(value.clone()) };
    create_topics::NewTopic {
        name,
        num_partitions: topic.partitions.unwrap_or(-1),
        replication_factor: topic.replication_factor.unwrap_or(-1),
        assignments: vec![],
        configs: topic.configs.iter().map(config).collect(),
    }
}

fn configs(configs: Vec<describe_configs::Config>) -> BTreeMap<Str, Config> {
    let config = |config: describe_configs::Config| {
        (config.name, Config { value: config.value, overridden: config.config_source == SET_ON_THE_TOPIC })
    };
    configs.into_iter().map(config).collect()
}

fn topic_result<T>(name: Str, code: ErrorCode, message: Option<Str>, value: T) -> (Str, Result<T, Error>) {
    let outcome = code.into_result().map(|()| value).map_err(|code| Error::topic(&name, code).explained(message));
    (name, outcome)
}
