//! Topics that are created, written to and deleted, whoever is down at the time.

use kelpie_client::TopicPartition;
use kelpie_wire::batch::{Attributes, ProducerStamp, Record};
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, NewTopic};
use kelpie_wire::messages::delete_topics::{DeleteTopicsRequest, DoomedTopic};
use kelpie_wire::{ErrorCode, Offset, Str, Uuid};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::requests::{Client, PRODUCE_VERSION, Write};
use crate::clock;
use crate::connections::BROKER_TIMEOUT_MS;
use crate::entropy::duration;
use crate::report::{self, Kind};
use crate::simulation::Simulation;

pub(super) fn start(simulation: &Simulation) -> Vec<AbortHandle> {
    vec![simulation.world.spawn(run(Client::new(simulation)))]
}

async fn run(mut client: Client) {
    for number in 0.. {
        let topic = Str::from(format!("scratch{number}"));
        sleep(duration(500..3000)).await;
        // The deletion follows even a failure, since that may have come after the topic was made.
        let _ = create_and_write(&mut client, &topic).await;
        sleep(duration(0..4000)).await;
        while let Err(code) = delete(&mut client, &topic).await
            && code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
        {
            client.connections.back_off().await;
        }
    }
}

async fn create_and_write(client: &mut Client, topic: &Str) -> Result<Offset, ErrorCode> {
    let topics = vec![NewTopic { name: topic.clone(), num_partitions: 1, replication_factor: 2, ..Default::default() }];
    let request = CreateTopicsRequest { topics, timeout_ms: BROKER_TIMEOUT_MS, validate_only: false };
    client.connections.call_any(&request, 7).await?.topics[0].error_code.into_result()?;
    client.connections.back_off().await;
    let partition = TopicPartition { topic: topic.clone(), partition: 0 };
    let record =
        Record { offset: Offset(0), timestamp: clock::timestamp(), key: None, value: None, headers: Vec::new() };
    let write = Write::new(&partition, vec![record], Attributes::default(), ProducerStamp::NONE);
    client.produce_unrecorded(&write, PRODUCE_VERSION).await
}

async fn delete(client: &mut Client, topic: &Str) -> Result<(), ErrorCode> {
    let topics = vec![DoomedTopic { name: Some(topic.clone()), ..Default::default() }];
    let request = DeleteTopicsRequest { topics, timeout_ms: BROKER_TIMEOUT_MS, ..Default::default() };
    let deleted = client.connections.call_any(&request, 6).await?.responses.remove(0);
    deleted.error_code.into_result()?;
    assert!(deleted.topic_id != Uuid::ZERO, "the deletion of {topic} names no id");
    // By its id, since a creation that was held up may yet make another topic of that name.
    client.history.deleted_topics.lock().insert(deleted.topic_id, topic.clone());
    report::count(Kind::Work, "topics deleted", 1);
    Ok(())
}
