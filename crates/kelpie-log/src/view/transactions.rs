//! What readers and producers ask a view about transactions.

use std::sync::Arc;

use kelpie_wire::Offset;
use kelpie_wire::batch::Producer;

use super::{History, View};
use crate::segment::Summary;
use crate::{AbortedTransaction, Io, ReadError};

impl View {
    /// Whether the producer has a transaction open here in that epoch, so that its batches need no verifying.
    pub fn has_open_transaction(&self, producer: Producer) -> bool {
        self.find_transacting(producer).is_ok_and(|number| self.transacting[number] == producer)
    }

    /// The aborted transactions that overlap the offsets from `from` up to `until`, in the order of their markers.
    ///
    /// `until` must not be past the last stable offset. After a load it is [`Cursor::offset`](super::Cursor::offset).
    pub fn aborted(&self, from: Offset, until: Offset, io: Io) -> Result<Vec<AbortedTransaction>, ReadError> {
        let (offsets, mut found) = (from..until, Vec::new());
        for number in (self.span_of_offset(from)..=self.closed.len()).take_while(|_| from < until) {
            let (earlier, segment) = (&self.closed[..number], &self.span(number).segment);
            let work_out = |end| History::default().aborts_in(earlier, segment, &Summary::empty(segment.base), end);
            if segment.collect_aborts(&offsets, &mut found, io, work_out)?.is_break() {
                break;
            }
        }
        Ok(found)
    }

    /// Copies the list only if it changes, which is at a transaction's two ends.
    pub(crate) fn set_transacting(&mut self, producer: Producer, is_open: bool) {
        match (self.find_transacting(producer), is_open) {
            (Ok(number), true) if self.transacting[number] == producer => {}
            (Ok(number), true) => Arc::make_mut(&mut self.transacting)[number] = producer,
            (Ok(number), false) => drop(Arc::make_mut(&mut self.transacting).remove(number)),
            (Err(number), true) => Arc::make_mut(&mut self.transacting).insert(number, producer),
            (Err(_), false) => {}
        }
    }

    fn find_transacting(&self, producer: Producer) -> Result<usize, usize> {
        self.transacting.binary_search_by_key(&producer.id, |open| open.id)
    }
}
