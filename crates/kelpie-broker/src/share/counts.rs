//! What has befallen the records of share groups on this broker.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kelpie_wire::messages::share_acknowledge::{ACCEPT, AcknowledgementBatch, REJECT, RELEASE, RENEW};

#[derive(Debug, Clone, Copy)]
pub(super) enum Event {
    Acquired,
    Accepted,
    Released,
    Rejected,
    Renewed,
    DeadLettered,
    DeadLetterDropped,
}

/// In the order of [`Event`].
const NAMES: [&str; 7] =
    ["acquired", "accepted", "released", "rejected", "renewed", "dead_lettered", "dead_letter_dropped"];

/// A count of records for each thing that can befall them.
#[derive(Debug, Default)]
pub struct ShareCounts([AtomicU64; NAMES.len()]);

impl ShareCounts {
    /// Each count, with its name.
    pub fn by_event(&self) -> impl Iterator<Item = (&'static str, u64)> {
        NAMES.into_iter().zip(self.0.iter().map(|count| count.load(Relaxed)))
    }

    pub(super) fn add(&self, event: Event, records: i64) {
        self.0[event as usize].fetch_add(records.unsigned_abs(), Relaxed);
    }

    pub(super) fn add_acknowledged(&self, batches: &[AcknowledgementBatch]) {
        for AcknowledgementBatch { first_offset, last_offset, acknowledge_types: types } in batches {
            for same in types.chunk_by(i8::eq) {
                let event = match same[0] {
                    ACCEPT => Event::Accepted,
                    RELEASE => Event::Released,
                    REJECT => Event::Rejected,
                    RENEW => Event::Renewed,
                    _ => continue,
                };
                self.add(event, if types.len() == 1 { *last_offset + 1 - *first_offset } else { same.len() as i64 });
            }
        }
    }
}
