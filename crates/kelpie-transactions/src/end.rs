//! The two phases of a transaction's end: EndTxn decides it, and its markers complete it.

use kelpie_wire::batch::{Marker, Producer, TxnResult};
use kelpie_wire::messages::end_txn::{EndTxnRequest, EndTxnResponse};
use kelpie_wire::{ErrorCode, ProducerId, Str};

use crate::coordinator::{Step, take_id};
use crate::status::{LAST_EPOCH, Protocol, State, Status};
use crate::{Api, Markers, Transactions};

impl Transactions {
    /// Answers an EndTxn. It takes `spare_id`, a producer id that was never used, if the producer runs out of epochs.
    pub fn end(
        &mut self,
        request: &EndTxnRequest,
        version: i16,
        spare_id: &mut Option<ProducerId>,
        step: &mut Step<'_>,
    ) -> EndTxnResponse {
        let producer = Producer { id: request.producer_id, epoch: request.producer_epoch };
        let txn_result = if request.committed { TxnResult::Commit } else { TxnResult::Abort };
        let outcome = match version {
            ..5 => self.end_classic(&request.transactional_id, producer, txn_result, step),
            5.. => self.end_kip_890(&request.transactional_id, producer, txn_result, spare_id, step),
        };
        let (error_code, producer_id, producer_epoch) = match outcome {
            Ok(next) => (ErrorCode::NONE, Some(next.id), next.epoch),
            Err(code) => (Api::EndTxn.code(code, version), None, -1),
        };
        EndTxnResponse { throttle_time_ms: 0, error_code, producer_id, producer_epoch }
    }

    /// Logs that a transaction is complete, which lets its producer begin the next.
    pub fn markers_written(&mut self, markers: &Markers, step: &mut Step<'_>) {
        let (id, Marker { producer, txn_result, coordinator_epoch }) = (&markers.transactional_id, markers.marker);
        let is_awaited = |status: &Status| status.producer == producer && status.state == State::Prepared(txn_result);
        if coordinator_epoch == self.epoch && self.statuses.get(id).is_some_and(is_awaited) {
            self.complete(id, txn_result, step);
        }
    }

    pub(crate) fn send_markers(&mut self, id: &Str, txn_result: TxnResult, step: &mut Step<'_>) {
        let status = &self.statuses[id];
        let partitions: Vec<_> = status.partitions.iter().collect();
        if partitions.is_empty() {
            return self.complete(id, txn_result, step);
        }
        step.effects.push(Markers {
            transactional_id: id.clone(),
            marker: Marker { producer: status.producer, txn_result, coordinator_epoch: self.epoch },
            partitions,
            transaction_version: status.protocol as i8,
        });
    }

    fn complete(&mut self, id: &Str, txn_result: TxnResult, step: &mut Step<'_>) {
        if self.log(id, self.statuses[id].completed(txn_result, step.now.wall), step).is_err() {
            self.retry_later(id, step);
        }
    }

    /// The epoch stays, so only the state can tell a retry from a mistake.
    fn end_classic(
        &mut self,
        id: &str,
        producer: Producer,
        txn_result: TxnResult,
        step: &mut Step<'_>,
    ) -> Result<Producer, ErrorCode> {
        let status = self.status(id)?;
        status.check_holder(producer)?;
        match status.state {
            State::Ongoing => self.log(id, status.prepared(txn_result, Protocol::Classic, step.now.wall), step)?,
            decided => confirm(decided, txn_result)?,
        }
        Ok(producer)
    }

    /// The present epoch ends a new transaction, and the one before it retries the last. Gives the next identity.
    fn end_kip_890(
        &mut self,
        id: &str,
        producer: Producer,
        txn_result: TxnResult,
        spare_id: &mut Option<ProducerId>,
        step: &mut Step<'_>,
    ) -> Result<Producer, ErrorCode> {
        let status = self.status(id)?;
        if status.was_ended_by(producer) {
            confirm(status.state, txn_result)?;
            if status.producer.epoch > LAST_EPOCH {
                // A timeout used up the epochs, when there was no producer id at hand.
                let renewed = Status { next_id: Some(take_id(spare_id)?), ..status.clone() };
                self.log(id, renewed.completed(txn_result, step.now.wall), step)?;
            }
            return Ok(self.status(id)?.producer);
        }
        if status.has_outgrown(producer) {
            return Err(ErrorCode::PRODUCER_FENCED);
        }
        status.check_holder(producer)?;
        match (status.state, txn_result) {
            // Kafka calls the holder fenced here, which is fatal to one that aborts right after its last end.
            (State::Prepared(_), _) => return Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            (State::Empty | State::Complete(_), TxnResult::Commit) => return Err(ErrorCode::INVALID_TXN_STATE),
            // An abort needs no transaction: a producer cannot know whether a write that failed had begun one.
            (State::Empty | State::Complete(_), TxnResult::Abort) | (State::Ongoing, _) => {}
        }
        let next_id = status.is_exhausted().then(|| take_id(spare_id)).transpose()?;
        let prepared = Status { next_id, ..status.prepared(txn_result, Protocol::Kip890, step.now.wall) };
        let next = prepared.holder();
        self.log(id, prepared, step).map(|()| next)
    }
}

/// Answers a repeated EndTxn.
fn confirm(state: State, txn_result: TxnResult) -> Result<(), ErrorCode> {
    match state {
        State::Complete(decided) if decided == txn_result => Ok(()),
        State::Prepared(decided) if decided == txn_result => Err(ErrorCode::CONCURRENT_TRANSACTIONS),
        _ => Err(ErrorCode::INVALID_TXN_STATE),
    }
}

impl Status {
    /// Whether the latest transaction is decided, and this is the identity that it ran under.
    fn was_ended_by(&self, producer: Producer) -> bool {
        let is_one_behind =
            producer.id == self.producer.id && producer.epoch.checked_add(1) == Some(self.producer.epoch);
        match self.state {
            State::Empty | State::Ongoing => false,
            // This end kept the epoch, so the one before it is a zombie's, which must not be told the present one.
            _ if self.protocol == Protocol::Classic => false,
            State::Prepared(_) => is_one_behind,
            State::Complete(_) => is_one_behind || self.has_outgrown(producer),
        }
    }

    /// Whether the latest change replaced this producer's id, which had run out of epochs.
    fn has_outgrown(&self, producer: Producer) -> bool {
        self.previous_id == Some(producer.id) && producer.epoch == LAST_EPOCH && self.producer.epoch == 0
    }
}
