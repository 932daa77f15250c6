//! The first start of the cluster, and its topics.

use std::time::Duration;

use kelpie_wire::ErrorCode;
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, NewConfig, NewTopic};

use super::health;
use crate::connections::{Connections, KeyType};
use crate::scenario::Topic;
use crate::simulation::Simulation;
use crate::world::Host;

const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn deploy(simulation: &mut Simulation) {
    let deployed = health::persist(simulation, TIMEOUT, |simulation| {
        if !simulation.world.run_until(TIMEOUT, |world| world.hosts.iter().all(Host::is_serving)) {
            return Err("a node does not serve".into());
        }
        let creation = create_topics(simulation.connections(), &simulation.scenario.topics);
        simulation.world.complete(creation).map_err(|code| format!("a topic was refused with {code}"))
    });
    let metadata = deployed.and_then(|()| health::wait(simulation, TIMEOUT));
    let metadata = metadata.unwrap_or_else(|problem| panic!("a new cluster does not start: {problem}"));
    for (partition, state) in metadata.partitions() {
        let topic = simulation.scenario.topics.iter().find(|topic| partition.topic == topic.name);
        let (has, wanted) = (state.replicas.len(), topic.map_or(3, |topic| topic.replicas));
        assert!(has == wanted, "{partition} was made with {has} replicas, not {wanted}");
    }
}

/// It may be repeated.
fn create_topics(
    mut connections: Connections,
    topics: &[Topic],
) -> impl Future<Output = Result<(), ErrorCode>> + use<> {
    let config = |(name, value): (&str, String)| NewConfig { name: name.into(), value: Some(value.into()) };
    let topics = topics.iter().map(|topic| NewTopic {
        name: topic.name.into(),
        num_partitions: topic.partitions,
        // Three is left to the default.
        replication_factor: if topic.replicas == 3 { -1 } else { topic.replicas as i16 },
        assignments: Vec::new(),
        configs: topic.configs().into_iter().map(config).collect(),
    });
    let request = CreateTopicsRequest { topics: topics.collect(), ..Default::default() };
    async move {
        for topic in connections.call_any(&request, 7).await?.topics {
            if topic.error_code != ErrorCode::TOPIC_ALREADY_EXISTS {
                topic.error_code.into_result()?;
            }
        }
        // Asking makes the internal topics.
        let of_groups = connections.find_coordinator(KeyType::Group, &"any".into()).await;
        connections.find_coordinator(KeyType::Transaction, &"any".into()).await.and(of_groups)?;
        connections.metadata().await.map(drop)
    }
}
