//! Which partitions belong to a transaction: AddPartitionsToTxn, AddOffsetsToTxn, and the check before a write.

use kelpie_metadata::{Image, OFFSETS_TOPIC};
use kelpie_wire::batch::Producer;
use kelpie_wire::{ErrorCode, Str};

use crate::Transactions;
use crate::coordinator::Step;
use crate::status::{Protocol, State, Status};

/// What to do about a partition that is not yet in the transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddPartitionsMode {
    /// Add it, as a producer of the classic protocol asks.
    Add,
    /// Add it, because a producer of KIP-890's protocol is writing to it.
    AddImplicitly,
    /// Refuse it with `TRANSACTION_ABORTABLE`. A write there would open a transaction that nothing ends.
    VerifyOnly,
}

impl AddPartitionsMode {
    /// What a Produce of this version needs.
    pub fn for_produce(version: i16) -> Self {
        if version >= 12 { Self::AddImplicitly } else { Self::VerifyOnly }
    }

    /// What a TxnOffsetCommit of this version needs.
    pub fn for_offset_commit(version: i16) -> Self {
        if version >= 5 { Self::AddImplicitly } else { Self::VerifyOnly }
    }
}

impl Transactions {
    /// Adds partitions to the producer's transaction, all of them or none, or checks that they are in it.
    ///
    /// It gives a code for each partition, in their order, which [`crate::Api::code`] adapts to the client.
    pub fn add_partitions(
        &mut self,
        transactional_id: &str,
        producer: Producer,
        partitions: &[(Str, i32)],
        how: AddPartitionsMode,
        step: &mut Step<'_>,
    ) -> Vec<ErrorCode> {
        let codes = |passes: &dyn Fn(&str, i32) -> bool, passed, failed| {
            partitions.iter().map(|(topic, index)| if passes(topic, *index) { passed } else { failed }).collect()
        };
        let is_known = |topic: &str, index| exists(step.image, topic, index);
        if !partitions.iter().all(|(topic, index)| is_known(topic, *index)) {
            return codes(&is_known, ErrorCode::OPERATION_NOT_ATTEMPTED, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        }
        let outcome = match how {
            AddPartitionsMode::Add => self.extend(transactional_id, producer, partitions, Protocol::Classic, step),
            AddPartitionsMode::AddImplicitly => {
                self.extend(transactional_id, producer, partitions, Protocol::Kip890, step)
            }
            AddPartitionsMode::VerifyOnly => self.writable(transactional_id, producer).map(drop),
        };
        match outcome.and_then(|()| self.status(transactional_id)) {
            Ok(status) => {
                let is_added = |topic: &str, index| status.partitions.contains(topic, index);
                codes(&is_added, ErrorCode::NONE, ErrorCode::TRANSACTION_ABORTABLE)
            }
            Err(code) => vec![code; partitions.len()],
        }
    }

    /// Adds a group's partition of `__consumer_offsets`, for AddOffsetsToTxn. The topic need not exist: a producer may
    /// ask this before it first looks for the group's coordinator.
    pub fn add_offsets(
        &mut self,
        transactional_id: &str,
        producer: Producer,
        partition: i32,
        step: &mut Step<'_>,
    ) -> Result<(), ErrorCode> {
        let partitions = [(Str::from_static(OFFSETS_TOPIC), partition)];
        self.extend(transactional_id, producer, &partitions, Protocol::Classic, step)
    }

    fn extend(
        &mut self,
        id: &str,
        producer: Producer,
        partitions: &[(Str, i32)],
        protocol: Protocol,
        step: &mut Step<'_>,
    ) -> Result<(), ErrorCode> {
        let status = self.writable(id, producer)?;
        let has_all = partitions.iter().all(|(topic, index)| status.partitions.contains(topic, *index));
        if status.state == State::Ongoing && has_all {
            return Ok(());
        }
        self.log(id, status.extended(partitions, protocol, step.now.wall), step)
    }

    /// The status, if this producer may begin or continue a transaction now.
    fn writable(&self, id: &str, producer: Producer) -> Result<&Status, ErrorCode> {
        let status = self.status(id)?;
        status.check_holder(producer)?;
        match status.state {
            State::Prepared(_) => Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            State::Empty | State::Ongoing | State::Complete(_) => Ok(status),
        }
    }
}

fn exists(image: &Image, topic: &str, index: i32) -> bool {
    image.topic(topic).is_some_and(|topic| topic.partition(index).is_some())
}
