//! Creating and deleting topics, and reading their settings.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use kelpie_wire::messages::create_topics::{self, CreateTopicsRequest, NewConfig};
use kelpie_wire::messages::delete_topics::{DeleteTopicsRequest, DoomedTopic};
use kelpie_wire::messages::describe_configs::{self, DescribeConfigsRequest, Resource};
use kelpie_wire::{ErrorCode, Str};

use crate::{ByName, Client, Error};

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

    /// Gives every setting of each topic, by its name.
    pub fn topic_configs<'a>(&'a self, topics: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<BTreeMap<Str, Config>>> {
        Box::pin(async move {
            let describe = |names: BTreeSet<Str>, _| async move {
                let resource =
                    |resource_name| Resource { resource_type: TOPIC_RESOURCE, resource_name, configuration_keys: None };
                let request = DescribeConfigsRequest {
                    resources: names.into_iter().map(resource).collect(),
                    ..Default::default()
                };
                let results = self.ask_any(&request, 1..).await?.results.into_iter();
                Ok(results
                    .map(|t| topic_result(t.resource_name, t.error_code, t.error_message, configs(t.configs)))
                    .collect())
            };
            self.retry_each(topics.clone(), describe).await
        })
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
