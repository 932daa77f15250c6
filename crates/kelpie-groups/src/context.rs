//! What a group sees of the world during one step.

use std::time::{Duration, Instant};

use kelpie_coordinator::{Entry, Now, Step, Ticket, Write};
use kelpie_metadata::Image;
use kelpie_settings::{GroupSettings, group_value};
use kelpie_wire::batch::Producer;
use kelpie_wire::messages::join_group::JoinGroupResponse;
use kelpie_wire::messages::sync_group::SyncGroupResponse;
use kelpie_wire::{ErrorCode, Str};

use crate::{Answer, Response};

/// A change does not fit in one batch of `__consumer_offsets`.
#[derive(Debug)]
pub(crate) struct TooLarge;

impl From<TooLarge> for ErrorCode {
    /// Kafka's choice. `MESSAGE_TOO_LARGE` is not a code that group requests have.
    fn from(_: TooLarge) -> Self {
        Self::UNKNOWN_SERVER_ERROR
    }
}

/// A [`Step`], narrowed to one group.
pub(crate) struct Context<'a> {
    pub(crate) group_id: &'a Str,
    pub(crate) settings: &'a GroupSettings,
    pub(crate) now: Now,
    pub(crate) image: &'a Image,
    pub(crate) random: &'a mut fastrand::Rng,
    pub(crate) max_write_bytes: usize,
    writes: &'a mut Vec<Write>,
    /// What [`Self::log`] may still add to the last write.
    room_bytes: usize,
    answers: &'a mut Vec<Answer>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(group_id: &'a Str, settings: &'a GroupSettings, step: &'a mut Step<'_, Answer>) -> Self {
        let Step { now, image, random, max_write_bytes, writes, effects: answers } = step;
        let (now, max_write_bytes) = (*now, *max_write_bytes);
        Self { group_id, settings, now, image, random, max_write_bytes, writes, room_bytes: 0, answers }
    }

    pub(crate) fn after(&self, delay: Duration) -> Instant {
        self.now.instant + delay
    }

    pub(crate) fn consumer_session_timeout(&self) -> Duration {
        self.own_time("consumer.session.timeout.ms").unwrap_or(self.settings.consumer_session_timeout)
    }

    pub(crate) fn consumer_heartbeat_interval(&self) -> Duration {
        self.own_time("consumer.heartbeat.interval.ms").unwrap_or(self.settings.consumer_heartbeat_interval)
    }

    /// One of the group's own settings, if it is set.
    fn own_time(&self, name: &str) -> Option<Duration> {
        group_value(self.image.group_configs(self.group_id), name).map(Duration::from_millis)
    }

    /// Logs an entry that is known to fit in a write. It shares the last write if there is room, so a caller must put
    /// its entries in an order in which a crash may cut them anywhere.
    pub(crate) fn log(&mut self, entry: Entry) {
        let size = entry.size();
        match self.writes.last_mut() {
            Some(write) if size <= self.room_bytes => write.entries.push(entry),
            _ => {
                self.writes.push(Write { transaction: None, entries: vec![entry] });
                self.room_bytes = self.max_write_bytes;
            }
        }
        self.room_bytes = self.room_bytes.saturating_sub(size);
    }

    /// Logs all of the entries in one write, or none of them.
    pub(crate) fn log_together(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<(), TooLarge> {
        self.log_in(None, entries)
    }

    /// As [`Self::log_together`], and as part of a transaction if one is given.
    pub(crate) fn log_in(
        &mut self,
        transaction: Option<Producer>,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Result<(), TooLarge> {
        let mut room_bytes = self.max_write_bytes;
        // Each key repeats the group id, so a small request can stand for gigabytes: stop at the first excess.
        let charge = |entry: Entry| {
            room_bytes = room_bytes.checked_sub(entry.size())?;
            Some(entry)
        };
        let Some(entries) = entries.into_iter().map(charge).collect::<Option<Vec<_>>>() else {
            return Err(self.too_large());
        };
        if !entries.is_empty() {
            self.writes.push(Write { transaction, entries });
            self.room_bytes = if transaction.is_none() { room_bytes } else { 0 };
        }
        Ok(())
    }

    pub(crate) fn check_size(&self, bytes: usize) -> Result<(), TooLarge> {
        if bytes <= self.max_write_bytes { Ok(()) } else { Err(self.too_large()) }
    }

    /// The client is told little, so the operator is told more.
    fn too_large(&self) -> TooLarge {
        let (group, limit_bytes) = (&**self.group_id, self.max_write_bytes);
        tracing::warn!(group, limit_bytes, "refused a change larger than max.message.bytes of __consumer_offsets");
        TooLarge
    }

    pub(crate) fn answer_join(&mut self, ticket: Ticket, response: JoinGroupResponse) {
        self.answers.push(Answer { ticket, response: Response::Joined(response) });
    }

    pub(crate) fn answer_sync(&mut self, ticket: Ticket, response: SyncGroupResponse) {
        self.answers.push(Answer { ticket, response: Response::Synced(response) });
    }

    pub(crate) fn refuse_join(&mut self, ticket: Ticket, member_id: Str, error_code: ErrorCode) {
        self.answer_join(ticket, JoinGroupResponse { error_code, member_id, ..Default::default() });
    }

    pub(crate) fn refuse_sync(&mut self, ticket: Ticket, error_code: ErrorCode) {
        self.answer_sync(ticket, SyncGroupResponse { error_code, ..Default::default() });
    }
}

/// A timeout as a client states it. A negative one has already passed.
pub(crate) fn millis(timeout_ms: i32) -> Duration {
    Duration::from_millis(timeout_ms.try_into().unwrap_or(0))
}
