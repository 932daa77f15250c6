//! AllocateProducerIds v0 (KIP-730). Ids go out in blocks, so that few producers wait for a commit.

use kelpie_metadata::records::ProducerIdsRecord;
use kelpie_wire::messages::allocate_producer_ids::{AllocateProducerIdsRequest, AllocateProducerIdsResponse};
use kelpie_wire::{ErrorCode, ProducerId};

use super::{Context, Decision, Operation, Refusal};

const BLOCK_SIZE: i32 = 1000;

impl Operation for AllocateProducerIdsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let broker = context.sender(self.broker_id, self.broker_epoch)?;
        let start = context.image.next_producer_id();
        let Some(next_producer_id) = start.0.checked_add(BLOCK_SIZE.into()).map(ProducerId) else {
            return Err(Refusal::new(ErrorCode::UNKNOWN_SERVER_ERROR, "The producer ids have run out."));
        };
        let record = ProducerIdsRecord { broker_id: broker.id, broker_epoch: broker.epoch, next_producer_id };
        let reply =
            AllocateProducerIdsResponse { producer_id_start: start, producer_id_len: BLOCK_SIZE, ..Default::default() };
        Ok(Decision { records: vec![record.into()], reply })
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        AllocateProducerIdsResponse { error_code: refusal.code, ..Default::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixture::Cluster;
    use super::*;

    #[test]
    fn blocks_follow_one_another_and_go_only_to_a_current_broker() {
        let mut cluster = Cluster::of(1);
        let beat = cluster.heartbeat(1);
        let request = |broker_epoch| AllocateProducerIdsRequest { broker_id: beat.broker_id, broker_epoch };
        assert_eq!(cluster.run(request(beat.broker_epoch)).producer_id_start, ProducerId(0));
        assert_eq!(cluster.run(request(-1)).error_code, ErrorCode::STALE_BROKER_EPOCH);
        assert_eq!(cluster.run(request(beat.broker_epoch)).producer_id_start, ProducerId(1000));
    }
}
