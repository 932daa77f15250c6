//! InitProducerId: a producer takes over a transactional id, or recovers its hold on one (KIP-360).

use std::time::Duration;

use kelpie_coordinator::partition_of;
use kelpie_metadata::{Image, TRANSACTIONS_TOPIC};
use kelpie_wire::batch::Producer;
use kelpie_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use kelpie_wire::{ErrorCode, ProducerId};

use crate::coordinator::{Step, take_id};
use crate::status::{LAST_EPOCH, State, Status};
use crate::{Api, Transactions};

impl Transactions {
    /// Answers an InitProducerId that has a transactional id. It takes `spare_id`, a producer id that was never used,
    /// if the transactional id is new or has no epoch that is sure to be unused.
    ///
    /// An ongoing transaction is aborted first, and the answer is `CONCURRENT_TRANSACTIONS` until it has its markers.
    pub fn init_producer(
        &mut self,
        request: &InitProducerIdRequest,
        version: i16,
        spare_id: &mut Option<ProducerId>,
        step: &mut Step<'_>,
    ) -> InitProducerIdResponse {
        let (error_code, producer_id, producer_epoch) = match self.init(request, spare_id, step) {
            Ok(producer) => (ErrorCode::NONE, Some(producer.id), producer.epoch),
            Err(code) => (Api::InitProducerId.code(code, version), None, -1),
        };
        InitProducerIdResponse { throttle_time_ms: 0, error_code, producer_id, producer_epoch }
    }

    fn init(
        &mut self,
        request: &InitProducerIdRequest,
        spare_id: &mut Option<ProducerId>,
        step: &mut Step<'_>,
    ) -> Result<Producer, ErrorCode> {
        let claim = match (request.producer_id, request.producer_epoch) {
            (None, -1) => None,
            (None, _) | (_, -1) => return Err(ErrorCode::INVALID_REQUEST),
            (Some(id), epoch) => Some(Producer { id, epoch }),
        };
        let id = request.transactional_id.as_deref().filter(|id| !id.is_empty()).ok_or(ErrorCode::INVALID_REQUEST)?;
        let timeout_ms = request.transaction_timeout_ms;
        if timeout_ms <= 0 || Duration::from_millis(timeout_ms as u64) > self.settings.max_timeout {
            return Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT);
        }

        let Some(status) = self.statuses.get(id) else {
            // A claim is no obstacle: it comes from a producer whose transactional id has expired.
            let producer = Producer { id: take_id(spare_id)?, epoch: 0 };
            return self.log(id, Status::empty(producer, timeout_ms, step.now.wall), step).map(|()| producer);
        };
        if claim.is_some_and(|claim| !status.has_had(claim)) {
            return Err(ErrorCode::PRODUCER_FENCED);
        }
        match status.state {
            // Kafka would abort the transaction and then refuse, so that a zombie can disturb its successor.
            State::Ongoing if claim.is_some_and(|claim| claim != status.producer) => Err(ErrorCode::PRODUCER_FENCED),
            State::Ongoing => self.fence(id, step).and(Err(ErrorCode::CONCURRENT_TRANSACTIONS)),
            State::Prepared(_) => Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            State::Empty | State::Complete(_) => {
                let producer = match claim {
                    None if may_have_forgotten_epochs(step.image, id) => Producer { id: take_id(spare_id)?, epoch: 0 },
                    _ => status.successor(claim, spare_id)?,
                };
                let next = Status {
                    previous_id: Some(status.producer.id),
                    previous_epoch: claim.map(|claim| claim.epoch),
                    protocol: status.protocol,
                    ..Status::empty(producer, timeout_ms, step.now.wall)
                };
                self.log(id, next, step).map(|()| producer)
            }
        }
    }
}

/// After `kelpie recover`, the next epoch may have been used before. The partitions would then fence the new producer,
/// or take its first batches for repeats of the old one's, and acknowledge them unwritten.
fn may_have_forgotten_epochs(image: &Image, transactional_id: &str) -> bool {
    let Some(topic) = image.topic(TRANSACTIONS_TOPIC).filter(|topic| !topic.partitions.is_empty()) else {
        return false;
    };
    topic.partitions[partition_of(transactional_id, topic.partitions.len())].recovery.is_some()
}

impl Status {
    /// Whether the claim is to the present or next producer id, or to the one that has just run out of epochs.
    fn has_had(&self, claim: Producer) -> bool {
        [Some(self.producer.id), self.next_id].contains(&Some(claim.id))
            || (Some(claim.id) == self.previous_id && claim.epoch >= LAST_EPOCH)
    }

    /// The identity for a new producer, or for one that claims to be the holder.
    fn successor(&self, claim: Option<Producer>, spare_id: &mut Option<ProducerId>) -> Result<Producer, ErrorCode> {
        let epoch = match claim {
            None => self.producer.epoch.saturating_add(1),
            Some(claim) if claim.epoch == self.producer.epoch => self.producer.epoch.saturating_add(1),
            // The epoch was raised for this producer, which has not heard: an answer was lost, or it timed out.
            Some(claim) if Some(claim.epoch) == self.previous_epoch => self.producer.epoch,
            Some(_) => return Err(ErrorCode::PRODUCER_FENCED),
        };
        if epoch > LAST_EPOCH {
            return Ok(Producer { id: take_id(spare_id)?, epoch: 0 });
        }
        Ok(Producer { epoch, ..self.producer })
    }
}
