//! Settings that change while the node runs.

use kelpie_host::loggers::{self, LevelFilter};
use kelpie_metadata::records::ConfigRecord;
use kelpie_wire::batch::{Attributes, BatchBuilder, ProducerStamp};
use kelpie_wire::messages::alter_client_quotas::{self, AlterClientQuotasRequest, EntityPart, Entry};
use kelpie_wire::messages::describe_configs::{self, DescribeConfigsRequest};
use kelpie_wire::messages::describe_producers::DescribeProducersRequest;
use kelpie_wire::messages::incremental_alter_configs::{
    Alteration, DELETE, IncrementalAlterConfigsRequest, Resource, SET,
};
use kelpie_wire::messages::list_config_resources::ListConfigResourcesRequest;
use kelpie_wire::{ErrorCode, Float, Timestamp};

use crate::fixture::*;

/// A type of resource, its name, one of its settings, and the value that it is to have.
type Change<'a> = (i8, &'a str, &'a str, Option<&'a str>);

impl Connection {
    async fn alter(&mut self, changes: &[Change<'_>]) -> Vec<ErrorCode> {
        let resource = |&(resource_type, resource_name, name, value): &Change<'_>| {
            let config_operation = if value.is_some() { SET } else { DELETE };
            let configs = vec![Alteration { name: name.into(), config_operation, value: value.map(Into::into) }];
            Resource { resource_type, resource_name: resource_name.into(), configs }
        };
        let request =
            IncrementalAlterConfigsRequest { resources: changes.iter().map(resource).collect(), validate_only: false };
        self.call(&request, 1).await.responses.iter().map(|result| result.error_code).collect()
    }

    async fn set_on_brokers(&mut self, name: &str, value: &str) {
        assert_eq!(self.alter(&[(ConfigRecord::BROKER, "", name, Some(value))]).await, [ErrorCode::NONE]);
    }

    /// The value and its source.
    async fn setting(&mut self, resource_type: i8, resource_name: &str, name: &str) -> (String, i8) {
        let (resource_name, configuration_keys) = (resource_name.into(), Some(vec![name.into()]));
        let resources = vec![describe_configs::Resource { resource_type, resource_name, configuration_keys }];
        let response = self.call(&DescribeConfigsRequest { resources, ..Default::default() }, 4).await;
        let config = &response.results[0].configs[0];
        (config.value.as_deref().unwrap().into(), config.config_source)
    }
}

#[tokio::test]
async fn a_shorter_expiry_reaches_the_producers_that_are_there() {
    let node = TestNode::start(&[("producer.id.expiration.check.interval.ms", "5")]).await;
    let mut client = node.connect().await;
    client.create("t", &[]).await;
    let stamp = ProducerStamp { id: kelpie_wire::ProducerId(7), epoch: Default::default(), base_sequence: 0 };
    let now = Timestamp(std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64);
    let write = producing("t", BatchBuilder::new(Attributes::default(), stamp), now, 1);
    assert_eq!(client.produce(&write, 12).await, ErrorCode::NONE);
    let mut request = DescribeProducersRequest { topics: vec![Default::default()] };
    (request.topics[0].name, request.topics[0].partition_indexes) = ("t".into(), vec![0]);
    let count =
        async |client: &mut Connection| client.call(&request, 0).await.topics[0].partitions[0].active_producers.len();
    assert_eq!(count(&mut client).await, 1);
    client.set_on_brokers("producer.id.expiration.ms", "1").await;
    eventually(async || count(&mut client).await == 0).await;
}

#[tokio::test]
async fn a_cleaner_that_sleeps_takes_up_a_shorter_backoff() {
    let node = TestNode::start(&[("log.cleaner.backoff.ms", "86400000")]).await;
    let mut client = node.connect().await;
    client.create("t", &[("cleanup.policy", "compact"), ("internal.segment.bytes", "1500")]).await;
    for _ in 0..3 {
        client.append("t", Timestamp(1), 1000).await;
    }
    let size = || node.directory().join(format!("t-0/{:020}.log", 0)).metadata().map_or(0, |it| it.len());
    assert!(size() > 1000);
    client.set_on_brokers("log.cleaner.backoff.ms", "5").await;
    eventually(async || size() < 1000).await;
}

#[tokio::test]
async fn connections_outlast_their_share_of_the_network_threads() {
    let node = TestNode::start(&[("num.network.threads", "1")]).await;
    let mut clients = vec![node.connect().await];
    for count in ["3", "1"] {
        clients[0].set_on_brokers("num.network.threads", count).await;
        for _ in 0..3 {
            clients.push(node.connect().await);
        }
        for client in &mut clients {
            assert_eq!(client.setting(ConfigRecord::BROKER, "1", "num.network.threads").await, (count.into(), 3));
        }
    }
}

#[tokio::test]
async fn a_groups_settings_are_listed_and_survive_a_restart() {
    let (node, name) = (TestNode::start(&[]).await, "consumer.session.timeout.ms");
    assert_eq!(node.connect().await.alter(&[(ConfigRecord::GROUP, "g", name, Some("50000"))]).await, [ErrorCode::NONE]);
    let node = node.restart("", drop).await;
    let mut client = node.connect().await;
    assert_eq!(client.setting(ConfigRecord::GROUP, "g", name).await, ("50000".into(), 8));
    assert_eq!(client.setting(ConfigRecord::GROUP, "other", name).await, ("45000".into(), 5));
    for (resource_types, version, expected) in [
        (vec![], 1, Ok(vec!["g", "1", "1"])),
        (vec![ConfigRecord::GROUP; 2], 1, Ok(vec!["g"])),
        (vec![], 0, Ok(vec![])),
        (vec![99], 1, Err(ErrorCode::UNSUPPORTED_VERSION)),
    ] {
        let response = client.call(&ListConfigResourcesRequest { resource_types }, version).await;
        let names = response.config_resources.iter().map(|resource| &*resource.resource_name).collect();
        assert_eq!(response.error_code.into_result().map(|()| names), expected);
    }
}

#[tokio::test]
async fn loggers_are_answered_in_their_places_among_other_resources() {
    let (node, logger) = (TestNode::start(&[]).await, ConfigRecord::BROKER_LOGGER);
    let mut client = node.connect().await;
    let (changes, expected): (Vec<_>, Vec<_>) = [
        ((logger, "1", "kelpie.tier", Some("DEBUG")), ErrorCode::NONE),
        ((ConfigRecord::TOPIC, "absent", "flush.ms", Some("1")), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        ((logger, "2", "root", Some("WARN")), ErrorCode::INVALID_REQUEST),
        ((logger, "1", "root", Some("LOUD")), ErrorCode::INVALID_CONFIG),
        ((logger, "1", "root", None), ErrorCode::INVALID_REQUEST),
        ((logger, "1", "kafka.server", Some("WARN")), ErrorCode::INVALID_CONFIG),
        ((ConfigRecord::BROKER, "1", "num.io.threads", Some("2")), ErrorCode::NONE),
    ]
    .into_iter()
    .unzip();
    assert_eq!(client.alter(&changes).await, expected);
    assert!(loggers::levels().parts().any(|part| part == ("kelpie.tier", LevelFilter::DEBUG)));
    assert_eq!(client.setting(logger, "1", "kelpie.tier").await, ("DEBUG".into(), 6));
    client.alter(&[(logger, "1", "kelpie.tier", None)]).await;
    assert_eq!(client.setting(logger, "1", "kelpie.tier").await, ("INFO".into(), 6));
}

#[tokio::test]
async fn an_address_that_connects_too_fast_is_turned_away() {
    use tokio::io::AsyncReadExt;

    let node = TestNode::start(&[]).await;
    let entity = vec![EntityPart { entity_type: "ip".into(), entity_name: Some("127.0.0.1".into()) }];
    let ops = vec![alter_client_quotas::Alteration {
        key: "connection_creation_rate".into(),
        value: Float(1.0),
        remove: false,
    }];
    let request = AlterClientQuotasRequest { entries: vec![Entry { entity, ops }], validate_only: false };
    assert_eq!(node.connect().await.call(&request, 1).await.entries[0].error_code, ErrorCode::NONE);
    let mut reads = tokio::task::JoinSet::new();
    eventually(async || {
        let mut client = node.connect().await;
        reads.spawn(async move { client.0.read(&mut [0]).await.ok() });
        reads.try_join_next().is_some()
    })
    .await;
}
