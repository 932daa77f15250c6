//! What a member says of the records that it was given.

use std::ops::Range;
use std::time::Instant;

use kelpie_wire::messages::share_acknowledge::{ACCEPT, AcknowledgementBatch, GAP, REJECT, RELEASE, RENEW};
use kelpie_wire::{ErrorCode, Offset};

use super::window::{Cause, Delivery, Rules, SharePartition, State};

/// Refuses acknowledgements that would be wrong in any state. `is_renewal` is the request's IsRenewAck.
pub fn check_acknowledgements(batches: &[AcknowledgementBatch], is_renewal: bool) -> Result<(), ErrorCode> {
    let known = GAP..=if is_renewal { RENEW } else { REJECT };
    let is_sound = |AcknowledgementBatch { first_offset, last_offset, acknowledge_types }: &AcknowledgementBatch| {
        (Offset(0)..=*last_offset).contains(first_offset)
            && [1, *last_offset + 1 - *first_offset].contains(&(acknowledge_types.len() as i64))
            && !acknowledge_types.is_empty()
            && acknowledge_types.iter().all(|it| known.contains(it))
    };
    let are_in_order = batches.windows(2).all(|pair| pair[0].last_offset < pair[1].first_offset);
    if are_in_order && batches.iter().all(is_sound) { Ok(()) } else { Err(ErrorCode::INVALID_REQUEST) }
}

impl SharePartition {
    /// Takes all of the acknowledgements or none. They have passed [`check_acknowledgements`].
    ///
    /// As in Kafka, those of records before the start offset succeed, whoever finished the records.
    pub fn acknowledge(
        &mut self,
        member: &str,
        batches: &[AcknowledgementBatch],
        now: Instant,
        rules: &Rules,
    ) -> Result<(), ErrorCode> {
        for (offsets, acknowledge_type) in runs(batches) {
            if offsets.end > self.end {
                let is_all_beyond = self.start == self.end || offsets.start >= self.end;
                return Err(if is_all_beyond { ErrorCode::INVALID_RECORD_STATE } else { ErrorCode::INVALID_REQUEST });
            }
            let is_allowed = |delivery: &Delivery| match &delivery.state {
                State::Acquired { member_id, .. } => {
                    member_id == member && (acknowledge_type != RENEW || rules.may_renew)
                }
                State::Archived => acknowledge_type == GAP,
                State::Available | State::Acknowledged | State::Archiving(_) => false,
            };
            if !self.in_flight.within(offsets).all(|(_, delivery)| is_allowed(delivery)) {
                return Err(ErrorCode::INVALID_RECORD_STATE);
            }
        }
        for (offsets, acknowledge_type) in runs(batches) {
            self.change(offsets, |delivery| {
                let State::Acquired { member_id, .. } = &delivery.state else { return None };
                let state = match acknowledge_type {
                    ACCEPT => State::Acknowledged,
                    RELEASE => delivery.released(rules).state,
                    REJECT => delivery.failed(Cause::Rejected, rules).state,
                    RENEW => State::Acquired { member_id: member_id.clone(), until: now + rules.lock_duration },
                    _ => State::Archived,
                };
                Some(Delivery { state, ..*delivery })
            });
        }
        Ok(())
    }
}

/// The ranges of offsets that have one acknowledge type.
fn runs(batches: &[AcknowledgementBatch]) -> impl Iterator<Item = (Range<Offset>, i8)> {
    batches.iter().flat_map(|AcknowledgementBatch { first_offset, last_offset, acknowledge_types }| {
        acknowledge_types.chunk_by(i8::eq).scan(*first_offset, |start, same| {
            let end = if acknowledge_types.len() == 1 { *last_offset + 1 } else { *start + same.len() as i64 };
            Some((std::mem::replace(start, end)..end, same[0]))
        })
    })
}
