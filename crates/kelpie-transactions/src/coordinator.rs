//! The statuses of one partition: how they are loaded and changed, and what time does to them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kelpie_coordinator::{Coordinator, Deadlines, Entry, Write};
use kelpie_metadata::{Image, TRANSACTION_VERSION_FEATURE};
use kelpie_settings::TransactionSettings;
use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::{DecodeError, ErrorCode, LeaderEpoch, ProducerId, Str};

use crate::status::{Protocol, State, Status};
use crate::{Markers, record};

pub(crate) type Step<'a> = kelpie_coordinator::Step<'a, Markers>;

/// How long to wait when a transaction's end cannot be logged, because the topic's size limit was lowered under it.
const RETRY_DELAY: Duration = Duration::from_secs(10);

/// The coordinator of the transactional ids in one partition of `__transaction_state`.
#[derive(Debug)]
pub struct Transactions {
    pub(crate) settings: TransactionSettings,
    pub(crate) statuses: BTreeMap<Str, Status>,
    /// The leader epoch of the partition.
    pub(crate) epoch: LeaderEpoch,
    /// Every open transaction has a deadline, unless the host is writing its markers.
    deadlines: Deadlines<Str>,
    /// When to look for expired ids. `None` while there are no ids.
    next_sweep: Option<Instant>,
}

impl Transactions {
    /// A coordinator that is ready to replay its partition.
    pub fn new(settings: TransactionSettings) -> Self {
        Self {
            settings,
            statuses: BTreeMap::new(),
            epoch: LeaderEpoch::default(),
            deadlines: Deadlines::default(),
            next_sweep: None,
        }
    }

    /// The status of the id that a producer names in a request.
    pub(crate) fn status(&self, id: &str) -> Result<&Status, ErrorCode> {
        if id.is_empty() {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        self.statuses.get(id).ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
    }

    /// Logs a new status and acts on it. This is the only way in which a status changes.
    pub(crate) fn log(&mut self, id: &str, status: Status, step: &mut Step<'_>) -> Result<(), ErrorCode> {
        if record::size_bound(id, &status.partitions) > step.max_write_bytes {
            tracing::warn!(transactional_id = id, "a transaction exceeds max.message.bytes of __transaction_state");
            return Err(ErrorCode::UNKNOWN_SERVER_ERROR);
        }
        let id = self.statuses.get_key_value(id).map_or_else(|| Str::from(id), |(id, _)| id.clone());
        step.writes.push(Write { transaction: None, entries: vec![record::put(&id, &status, level(step.image))] });
        self.statuses.insert(id.clone(), status);
        self.pursue(&id, step);
        Ok(())
    }

    /// Starts whatever will move the id on from its state, even if its producer never returns.
    fn pursue(&mut self, id: &Str, step: &mut Step<'_>) {
        self.next_sweep.get_or_insert(step.now.instant + self.settings.id_expiration_check_interval);
        let status = &self.statuses[id];
        match status.state {
            State::Ongoing => self.deadlines.set_if_absent(id, step.now.instant + status.time_left(step.now)),
            State::Prepared(txn_result) => {
                self.deadlines.cancel(id);
                self.send_markers(id, txn_result, step);
            }
            State::Empty | State::Complete(_) => {}
        }
    }

    /// Aborts an ongoing transaction under a higher epoch, so that its producer can add nothing to it.
    pub(crate) fn fence(&mut self, id: &str, step: &mut Step<'_>) -> Result<(), ErrorCode> {
        let fenced = self.status(id)?.fenced(Protocol::of_level(level(step.image)), step.now.wall);
        self.log(id, fenced, step)
    }

    pub(crate) fn retry_later(&mut self, id: &Str, step: &Step<'_>) {
        self.deadlines.set_if_absent(id, step.now.instant + RETRY_DELAY);
    }

    fn fall_due(&mut self, id: &Str, step: &mut Step<'_>) {
        if self.statuses[id].state != State::Ongoing {
            return self.pursue(id, step);
        }
        match self.fence(id, step) {
            Ok(()) => tracing::info!(transactional_id = &**id, "aborting a transaction that has timed out"),
            Err(_) => self.retry_later(id, step),
        }
    }

    fn forget_idle_ids(&mut self, step: &mut Step<'_>) {
        let mut room = 0;
        self.statuses.retain(|id, status| {
            if !status.is_idle_for(self.settings.id_expiration, step.now) {
                return true;
            }
            let tombstone = record::tombstone(id);
            let size = tombstone.size();
            if size > step.max_write_bytes {
                return true;
            }
            match step.writes.last_mut() {
                Some(write) if size <= room => write.entries.push(tombstone),
                _ => {
                    step.writes.push(Write { transaction: None, entries: vec![tombstone] });
                    room = step.max_write_bytes;
                }
            }
            room -= size;
            false
        });
        let next_sweep = step.now.instant + self.settings.id_expiration_check_interval;
        self.next_sweep = (!self.statuses.is_empty()).then_some(next_sweep);
    }
}

impl Coordinator for Transactions {
    type Effect = Markers;

    fn replay(&mut self, entry: &Entry, _: Option<Producer>) -> Result<(), DecodeError> {
        let Some(id) = record::read_id(entry)? else { return Ok(()) };
        match record::read_status(entry)? {
            Some(status) => self.statuses.insert(id, status),
            None => self.statuses.remove(&id),
        };
        Ok(())
    }

    // Its own entries are never part of a transaction.
    fn end_transaction(&mut self, _: Producer, _: TxnResult) {}

    fn begin(&mut self, epoch: LeaderEpoch, step: &mut Step<'_>) {
        self.epoch = epoch;
        for id in self.statuses.keys().cloned().collect::<Vec<_>>() {
            self.pursue(&id, step);
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.next().into_iter().chain(self.next_sweep).min()
    }

    fn tick(&mut self, step: &mut Step<'_>) {
        while let Some(id) = self.deadlines.pop_due(step.now.instant) {
            self.fall_due(&id, step);
        }
        if self.next_sweep.is_some_and(|due| due <= step.now.instant) {
            self.forget_idle_ids(step);
        }
    }

    // A deleted partition stays in its transactions, and the host skips its marker.
    fn metadata_changed(&mut self, _: &Image, _: &mut Step<'_>) {}
}

/// The cluster's `transaction.version`.
fn level(image: &Image) -> i16 {
    image.feature(TRANSACTION_VERSION_FEATURE)
}

/// Takes the host's unused producer id. Without one, the client is told to try again.
pub(crate) fn take_id(spare_id: &mut Option<ProducerId>) -> Result<ProducerId, ErrorCode> {
    spare_id.take().ok_or(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
}
