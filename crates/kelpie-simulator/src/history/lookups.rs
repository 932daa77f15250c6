//! Holding each answer of ListOffsets against the plain list.

use kelpie_wire::batch::TxnResult;
use kelpie_wire::messages::list_offsets::{self, PartitionResponse};
use kelpie_wire::{IsolationLevel, Offset, Timestamp};

use super::partition::{Bounds, Content, PartitionHistory};
use super::records::Sent;
use crate::report::{self, Kind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Query {
    Earliest,
    Latest,
    AtOrAfter(Timestamp),
    MaxTimestamp,
    EarliestLocal,
    LatestTiered,
}

/// A lookup that is about to be sent, with the latest epoch that any client has heard of.
#[derive(Debug)]
pub(crate) struct Lookup {
    query: Query,
    isolation: IsolationLevel,
    known: Bounds,
}

impl Query {
    pub(crate) fn to_wire(self) -> i64 {
        match self {
            Self::Earliest => list_offsets::EARLIEST,
            Self::Latest => list_offsets::LATEST,
            Self::AtOrAfter(time) => time.0,
            Self::MaxTimestamp => list_offsets::MAX_TIMESTAMP,
            Self::EarliestLocal => list_offsets::EARLIEST_LOCAL,
            Self::LatestTiered => list_offsets::LATEST_TIERED,
        }
    }
}

impl Lookup {
    /// The offsets before this are known to be visible to it.
    fn visible_end(&self) -> Offset {
        match self.isolation {
            IsolationLevel::ReadUncommitted => self.known.high_watermark,
            IsolationLevel::ReadCommitted => self.known.last_stable,
        }
    }
}

impl PartitionHistory {
    pub(crate) fn begin_lookup(&self, query: Query, isolation: IsolationLevel) -> Lookup {
        Lookup { query, isolation, known: self.bounds }
    }

    /// Checks an answer that has no error.
    pub(crate) fn end_lookup(&mut self, lookup: &Lookup, answer: &PartitionResponse) {
        report::count(Kind::Work, "lookups answered", 1);
        let (&Lookup { query, isolation, mut known }, PartitionResponse { offset, timestamp, .. }) = (lookup, answer);
        tracing::debug!(partition = %self.name, ?query, ?isolation, ?offset, epoch = ?answer.leader_epoch, "a lookup");
        if self.may_hide_open_transaction(known.last_stable) {
            known.last_stable = Offset(0);
        }
        if let Err(flaw) = self.judge(&Lookup { query, isolation, known }, answer) {
            panic!(
                "ListOffsets of {} for {query:?}, {isolation:?}, gave {offset:?} at {timestamp:?}: {flaw}",
                self.name
            );
        }
    }

    /// A replica that began after a transaction's last record does not know that it is open, and the others do.
    fn may_hide_open_transaction(&self, last_stable: Offset) -> bool {
        let mut stable = self.log.range(..last_stable);
        let last_marker =
            stable.rfind(|(_, entry)| matches!(entry.content, Content::Marker(_))).map(|(&offset, _)| offset);
        let is_gone = |sent: &Sent| self.has_expired(sent.offset.unwrap_or_default(), sent.record.timestamp);
        let may_be_open =
            |sent: &Sent| sent.transaction.is_some() && sent.offset.is_none_or(|it| Some(it) > last_marker);
        self.sent.iter().any(|sent| may_be_open(sent) && is_gone(sent))
    }

    fn judge(&mut self, lookup: &Lookup, answer: &PartitionResponse) -> Result<(), String> {
        if answer.offset.is_some_and(|offset| offset < lookup.known.deleted_before) {
            return Err(format!("the log was deleted up to {}", lookup.known.deleted_before));
        }
        match (lookup.query, answer.offset) {
            (Query::AtOrAfter(_) | Query::MaxTimestamp, _) => return self.judge_search(lookup, answer),
            (Query::LatestTiered, None) => {}
            (_, None) => return Err("it must have an offset".into()),
            (Query::Earliest, Some(start)) => self.note_log_start(start),
            (Query::EarliestLocal, Some(start)) if !self.topic.is_tiered => self.note_log_start(start),
            // That the records before it are in the store shows when they are read.
            (Query::EarliestLocal, Some(_)) => {}
            (Query::LatestTiered, Some(_)) if !self.topic.is_tiered => return Err("the topic is not tiered".into()),
            (Query::LatestTiered, Some(last)) => self.tiered_before = self.tiered_before.max(last + 1),
            (Query::Latest, Some(end)) if end < lookup.visible_end() => {
                return Err(format!("an earlier answer was {}", lookup.visible_end()));
            }
            (Query::Latest, Some(end)) => self.note_visible(lookup, end),
        }
        Ok(())
    }

    fn judge_search(&mut self, lookup: &Lookup, answer: &PartitionResponse) -> Result<(), String> {
        let found = answer.offset.zip(answer.timestamp);
        let is_better = |offset: Offset, time: Timestamp| match (lookup.query, found) {
            (Query::AtOrAfter(wanted), _) => time >= wanted && found.is_none_or(|(found, _)| offset < found),
            (_, Some((found, found_time))) => time > found_time || time == found_time && offset < found,
            (_, None) => true,
        };
        // All that is before a visible offset is visible too.
        let end = lookup.visible_end().max(answer.offset.unwrap_or_default());
        if let Some((offset, entry)) =
            self.lasting(Offset(0)..end).find(|(offset, it)| is_better(*offset, it.timestamp))
        {
            return Err(format!("it missed offset {offset}, at {}", entry.timestamp));
        }
        let Some((offset, time)) = found else { return Ok(()) };
        if matches!(lookup.query, Query::AtOrAfter(wanted) if time < wanted) {
            return Err("that is too early".into());
        }
        self.found.insert((offset, time));
        self.note_visible(lookup, offset + 1);
        Ok(())
    }

    fn note_visible(&mut self, lookup: &Lookup, end: Offset) {
        self.bounds.high_watermark = self.bounds.high_watermark.max(end);
        if lookup.isolation == IsolationLevel::ReadUncommitted {
            return;
        }
        self.bounds.last_stable = self.bounds.last_stable.max(end);
        // A stable transaction has ended. If nobody has asked to commit it, it has been aborted. But the last stable offset
        // is never before the log's start.
        for (offset, entry) in self.log.range(lookup.known.last_stable.min(end)..end) {
            if let Content::Record(serial) = entry.content
                && let Some(transaction) = &self.sent[serial].transaction
                && !transaction.is_commit_requested()
                && !self.has_expired(*offset, entry.timestamp)
                && !self.may_show_falsely(transaction, TxnResult::Abort)
            {
                let name = &self.name;
                transaction.ended(TxnResult::Abort, format_args!("a lookup took offset {offset} of {name} for stable"));
            }
        }
    }
}
