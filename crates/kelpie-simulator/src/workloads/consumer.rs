//! A consumer for each partition, which follows its end at both isolation levels, and now and then reads the past again.

use kelpie_client::TopicPartition;
use kelpie_wire::ErrorCode;
use kelpie_wire::IsolationLevel::{ReadCommitted, ReadUncommitted};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::requests::Client;
use crate::entropy::{any, duration, number, pick};
use crate::history::Reading;
use crate::simulation::Simulation;

pub(super) fn start(simulation: &Simulation) -> Vec<AbortHandle> {
    let consume =
        |partition: &TopicPartition| simulation.world.spawn(consume(Client::new(simulation), partition.clone()));
    simulation.history.partitions().map(consume).collect()
}

async fn consume(mut client: Client, partition: TopicPartition) {
    let (mut committed, mut uncommitted) = (Reading::default(), Reading::default());
    loop {
        sleep(duration(50..400)).await;
        let mut past;
        let (reading, isolation) = match number(0..4) {
            0 => {
                past = Reading::starting_at(any(client.history.of(&partition).offsets()).unwrap_or_default());
                (&mut past, pick([ReadCommitted, ReadUncommitted]))
            }
            1 => (&mut committed, ReadCommitted),
            _ => (&mut uncommitted, ReadUncommitted),
        };
        match client.fetch(&partition, reading, isolation, pick([1000, 1 << 20, 1 << 20])).await {
            Ok(()) => {}
            Err(ErrorCode::OFFSET_OUT_OF_RANGE) => {
                reading.position = client.earliest_offset(&partition).await.unwrap_or(reading.position);
            }
            Err(_) => client.connections.back_off().await,
        }
    }
}
