//! A producer for each partition, which is idempotent whenever it can get an id.

use kelpie_client::TopicPartition;
use kelpie_wire::ErrorCode;
use kelpie_wire::batch::{Attributes, ProducerStamp};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::requests::{ACKS_ALL, Client, PRODUCE_VERSION, Write};
use crate::entropy::{duration, one_in};
use crate::scenario::Risk;
use crate::simulation::Simulation;

pub(super) fn start(simulation: &Simulation) -> Vec<AbortHandle> {
    let producers = simulation.scenario.partitions().map(|(partition, topic)| {
        // Consumers see an unsynced write of a lone replica, and a power cut then gives its offset to another.
        let may_hurry = simulation.scenario.risk != Risk::StoredData && topic.min_insync_replicas() > 1;
        simulation.world.spawn(produce(Client::new(simulation), partition, may_hurry))
    });
    producers.collect()
}

async fn produce(mut client: Client, partition: TopicPartition, may_hurry: bool) {
    loop {
        let outcome = match one_in(2) {
            true => produce_idempotently(&mut client, &partition).await,
            false => produce_plainly(&mut client, &partition, may_hurry).await,
        };
        if outcome.is_err() {
            client.connections.back_off().await;
        }
    }
}

async fn produce_idempotently(client: &mut Client, partition: &TopicPartition) -> Result<(), ErrorCode> {
    let (producer, _) = client.init_producer(None).await?;
    let mut stamp = ProducerStamp { id: producer.id, epoch: producer.epoch, base_sequence: 0 };
    while !one_in(30) {
        sleep(duration(0..300)).await;
        let write = Write::new(partition, client.make_records(partition, None), Attributes::default(), stamp);
        client.produce_with_retries(&write, PRODUCE_VERSION).await?;
        stamp.base_sequence += write.records.len() as i32;
    }
    Ok(())
}

/// Without retries, since those could store a record twice.
async fn produce_plainly(client: &mut Client, partition: &TopicPartition, may_hurry: bool) -> Result<(), ErrorCode> {
    while !one_in(15) {
        sleep(duration(0..300)).await;
        let records = client.make_records(partition, None);
        let mut write = Write::new(partition, records, Attributes::default(), ProducerStamp::NONE);
        write.request.acks = if may_hurry && one_in(2) { 1 } else { ACKS_ALL };
        client.produce(&write, PRODUCE_VERSION).await?;
    }
    Ok(())
}
