//! Making sure that a transactional batch belongs to a transaction, before it is appended (KIP-890).
//!
//! One that did not would open a transaction that no coordinator ever ends, and stall `read_committed` for good.

use kelpie_host::collections::HashMap;
use kelpie_metadata::acl::Operation::Write;
use kelpie_metadata::acl::Resource;
use kelpie_security::Authorizer;
use kelpie_transactions::{AddPartitionsMode, Api};
use kelpie_wire::batch::{Header, Producer};
use kelpie_wire::messages::produce::{PartitionData, ProduceRequest};
use kelpie_wire::{ErrorCode, Offset, Records};

use super::{Slot, naming};
use crate::TransactionCoordinator;

/// What the coordinator said of the batches that it was asked about. See [`TransactionCoordinator::add_partitions`].
pub(super) type Verifications = HashMap<Slot, Result<Option<Offset>, ErrorCode>>;

/// Asks about each transactional batch whose producer has no transaction open in its partition yet.
pub(super) async fn verify(
    coordinator: &TransactionCoordinator,
    authorizer: &Authorizer,
    request: &ProduceRequest,
    version: i16,
) -> Verifications {
    let (catalog, mut verifications) = (coordinator.replicas.catalog(), Verifications::default());
    let (mut slots, mut partitions, mut sender) = (Vec::new(), Vec::new(), None);
    for (topic_number, topic) in request.topic_data.iter().enumerate() {
        let hosted = catalog.find(naming(version), &topic.name, topic.topic_id);
        if hosted.is_ok_and(|it| !authorizer.may(&catalog.image, Write, Resource::Topic(&it.metadata.name))) {
            continue;
        }
        for (number, data) in topic.partition_data.iter().enumerate() {
            let Some(producer) = transactional_producer(data) else { continue };
            let Ok(led) = catalog.led(hosted, data.index, None) else { continue };
            if request.transactional_id.is_none() {
                verifications.insert((topic_number, number), Err(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED));
            } else if *sender.get_or_insert(producer) != producer {
                verifications.insert((topic_number, number), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
            } else if !led.partition.log().peek().has_open_transaction(producer) {
                slots.push((topic_number, number));
                partitions.push((led.topic.metadata.name.clone(), data.index));
            }
        }
    }
    if let (Some(id), Some(producer), false) = (&request.transactional_id, sender, partitions.is_empty()) {
        let outcomes =
            Box::pin(coordinator.add_partitions(id, producer, &partitions, AddPartitionsMode::for_produce(version)))
                .await;
        let for_client = outcomes.into_iter().map(|outcome| outcome.map_err(|code| Api::Produce.code(code, version)));
        verifications.extend(slots.into_iter().zip(for_client));
    }
    verifications
}

pub(super) fn is_transactional(request: &ProduceRequest) -> bool {
    request.topic_data.iter().flat_map(|topic| &topic.partition_data).any(|data| transactional_producer(data).is_some())
}

fn transactional_producer(data: &PartitionData) -> Option<Producer> {
    let Some(Records::Bytes(records)) = &data.records else { return None };
    Header::parse(records)
        .ok()
        .filter(|header| header.attributes.is_transactional())
        .map(|header| header.producer.producer())
}
