//! Which batches and markers a producer's state admits next.

use kelpie_wire::Offset;
use kelpie_wire::batch::{Header, Marker, Producer};

use super::{NO_SEQUENCE, Producers, Remembered, State, advance};
use crate::{Append, AppendError, Origin};

impl Producers {
    /// Checks that a batch, whose offset is set, may come next. If it is a retry, gives the original.
    pub(crate) fn check(&self, header: &Header, append: &Append) -> Result<Option<Remembered>, AppendError> {
        let (producer, is_transactional) = (header.producer.id, header.attributes.is_transactional());
        if !header.producer.is_idempotent() {
            return if is_transactional { Err(AppendError::Unverified { producer }) } else { Ok(None) };
        }
        let (state, is_sequenced) = (self.states.get(&producer), append.origin == Origin::Client);
        if is_sequenced && let Some(original) = state.and_then(|state| state.original_of(header)) {
            return Ok(Some(original));
        }
        if is_transactional {
            self.check_transaction(header.producer.producer(), append.verified_at)?;
        } else if let Some(state) = state {
            state.check_epoch(header.producer.producer())?;
        }
        if is_sequenced {
            check_sequence(state, header, append)?;
        }
        if !is_transactional && state.is_some_and(|state| state.transaction_start.is_some()) {
            return Err(AppendError::OutsideTransaction { producer });
        }
        Ok(None)
    }

    /// Checks that the producer may continue its transaction, or open one. See [`Append::verified_at`].
    pub(crate) fn check_transaction(&self, producer: Producer, verified_at: Option<Offset>) -> Result<(), AppendError> {
        let state = self.states.get(&producer.id);
        state.map_or(Ok(()), |state| state.check_epoch(producer))?;
        let is_open = state.is_some_and(|state| state.transaction_start.is_some() && state.epoch == producer.epoch);
        // A marker that came after the coordinator was asked may have ended the transaction that it vouched for.
        let last_marker = state.and_then(|state| state.last_marker).max(self.last_forgotten_marker);
        if is_open || verified_at > last_marker {
            Ok(())
        } else {
            Err(AppendError::Unverified { producer: producer.id })
        }
    }

    /// Checks that neither the marker's producer nor its coordinator has been replaced.
    pub(crate) fn check_marker(&self, marker: &Marker, append: &Append) -> Result<(), AppendError> {
        let Marker { producer, coordinator_epoch: sent, .. } = *marker;
        let Some(state) = self.states.get(&producer.id) else { return Ok(()) };
        // Such a marker raised the epoch to its own, so it ended the transaction before the one that is open now.
        // The last epoch is an exception, since nothing can rise above it.
        let is_late = append.epoch_per_transaction
            && producer.epoch == state.epoch
            && state.transaction_start.is_some()
            && producer.epoch < i16::MAX;
        if producer.epoch < state.epoch || is_late {
            return Err(state.fences(producer));
        }
        match state.coordinator_epoch {
            Some(current) if sent < current => Err(AppendError::StaleCoordinatorEpoch { sent, current }),
            _ => Ok(()),
        }
    }
}

impl State {
    fn original_of(&self, header: &Header) -> Option<Remembered> {
        let new = Remembered::of(header);
        let is_same = |old: &Remembered| (old.last_sequence, old.offset_delta) == (new.last_sequence, new.offset_delta);
        self.batches.iter().copied().find(is_same).filter(|_| header.producer.epoch == self.epoch)
    }

    fn check_epoch(&self, producer: Producer) -> Result<(), AppendError> {
        if producer.epoch < self.epoch { Err(self.fences(producer)) } else { Ok(()) }
    }

    fn fences(&self, stale: Producer) -> AppendError {
        AppendError::StaleProducerEpoch { producer: stale.id, sent: stale.epoch, current: self.epoch }
    }
}

fn check_sequence(state: Option<&State>, header: &Header, append: &Append) -> Result<(), AppendError> {
    let (producer, sent) = (header.producer.id, header.producer.base_sequence);
    let begins_epoch = append.epoch_per_transaction && header.attributes.is_transactional();
    let expected = match state {
        // The log, or an earlier topic of its name, may have known the producer once, and let it expire (KIP-360).
        None if !begins_epoch => sent,
        Some(state) if state.epoch == header.producer.epoch => {
            advance(state.batches.back().map_or(NO_SEQUENCE, |last| last.last_sequence), 1)
        }
        None | Some(_) => 0,
    };
    if sent == expected { Ok(()) } else { Err(AppendError::OutOfSequence { producer, sent, expected }) }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::batch::{Attributes, BatchBuilder, ProducerStamp};
    use kelpie_wire::{LeaderEpoch, Offset, ProducerId, Timestamp};

    use super::*;

    /// The header of two records at `offset`.
    fn pair(offset: i64, epoch: i16, base_sequence: i32) -> Header {
        let mut builder =
            BatchBuilder::new(Attributes::default(), ProducerStamp { id: ProducerId(7), epoch, base_sequence });
        (0..2).for_each(|_| builder.push(Timestamp(100), None, None));
        Header { base_offset: Offset(offset), ..builder.finish().header }
    }

    fn txn_result(producers: &Producers, header: Header) -> String {
        match producers.check(&header, &Append::new(LeaderEpoch(0), Timestamp(0))) {
            Ok(None) => "next".into(),
            Ok(Some(original)) => format!("retry of {}", original.base_offset()),
            Err(AppendError::OutOfSequence { expected, .. }) => format!("expected {expected}"),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_last_five_batches_are_recognised_also_through_a_snapshot() {
        let mut live = Producers::default();
        for batch in 0..6 {
            live.observe(&pair(2 * batch, 1, 2 * batch as i32), None);
        }
        let restored = Producers::from_snapshot(&live.to_snapshot().into()).unwrap();
        assert_eq!(restored, live);
        for (epoch, sequence, expected) in [
            (1, 12, "next"),
            (1, 2, "retry of 2"),
            (1, 0, "expected 12"),
            (1, 11, "expected 12"),
            (2, 0, "next"),
            (2, 12, "expected 0"),
            (0, 12, "producer 7 sent epoch 0, and is at epoch 1"),
        ] {
            assert_eq!(txn_result(&restored, pair(12, epoch, sequence)), expected);
        }
    }

    #[test]
    fn sequence_numbers_wrap() {
        let mut producers = Producers::default();
        producers.observe(&pair(5, 0, i32::MAX), None);
        assert_eq!(txn_result(&producers, pair(7, 0, 1)), "next");
    }

    #[test]
    fn an_unknown_producer_starts_anywhere_even_in_a_new_log() {
        assert_eq!(txn_result(&Producers::default(), pair(1, 0, 9)), "next");
        assert_eq!(txn_result(&Producers::default(), pair(0, 0, 9)), "next");
    }
}
