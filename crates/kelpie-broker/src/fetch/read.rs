//! Records that a plan has found in one partition, and loading them from either tier.

use std::sync::Arc;

use kelpie_log::{COPY_LIMIT_BYTES, Cursor, Io, Limit, Loaded, ReadError, ReadPosition, View};
use kelpie_tier::Reading;
use kelpie_wire::messages::fetch::AbortedTransaction;
use kelpie_wire::{IsolationLevel, Offset};

use crate::replicas::{Partition, Reader};

pub(super) struct Read {
    /// Which answer they belong in.
    pub(super) answer: usize,
    pub(super) partition: Arc<Partition>,
    pub(super) whence: Whence,
    pub(super) offset: Offset,
    pub(super) max_bytes: usize,
    pub(super) counts_toward_throttle: bool,
}

pub(super) enum Whence {
    Local(Arc<View>, ReadPosition),
    Tier(Box<Reading>),
}

impl Read {
    pub(super) fn available_bytes(&self) -> u64 {
        match &self.whence {
            Whence::Local(_, place) => place.available_bytes(),
            Whence::Tier(reading) => reading.size() as u64,
        }
    }

    /// Whether waiting would not make the answer larger.
    pub(super) fn is_cut_short(&self) -> bool {
        match &self.whence {
            Whence::Local(view, place) => {
                place.available_bytes() > view.bytes_in_segment(*place).min(self.max_bytes as u64)
            }
            Whence::Tier(_) => true,
        }
    }

    /// About how much a load will bring into memory.
    pub(super) fn copied_bytes(&self) -> usize {
        let size = self.available_bytes().min(self.max_bytes as u64) as usize;
        match &self.whence {
            Whence::Local(view, place) if size > COPY_LIMIT_BYTES => {
                // A load stops at the end of its segment, however much comes after.
                let size = size.min(view.bytes_in_segment(*place) as usize);
                if size > COPY_LIMIT_BYTES && !view.passes_high_watermark(*place, size) { 0 } else { size }
            }
            Whence::Local(..) | Whence::Tier(_) => size,
        }
    }

    #[inline]
    pub(super) fn load(
        &self,
        limit: Limit,
        reader: Reader,
        cursor: &mut Cursor,
        io: Io,
    ) -> Result<(Loaded, Vec<AbortedTransaction>), ReadError> {
        let skips_aborted = reader == Reader::Consumer(IsolationLevel::ReadCommitted);
        let listed = |(producer_id, first_offset)| AbortedTransaction { producer_id, first_offset };
        let (view, place) = match &self.whence {
            Whence::Local(view, place) => (view, *place),
            Whence::Tier(reading) => {
                let (batches, end) = reading.take(limit);
                let aborted = if skips_aborted { reading.aborted(end).map(listed).collect() } else { Vec::new() };
                return Ok((Loaded::Bytes(batches), aborted));
            }
        };
        let records = match view.load(place, limit, cursor, Io::CachedOnly) {
            Err(ReadError::Cold) if io == Io::Blocking => {
                // What is cached and only has yet to be checked is no replay.
                if !view.is_cached(place, limit.max_bytes) {
                    cursor.begin_replay();
                }
                view.load(place, limit, cursor, io)
            }
            loaded => loaded,
        }?;
        if let Some(damage) = view.damage_at(place) {
            self.partition.condemn_once(&damage);
        }
        let aborted = if skips_aborted && !records.is_empty() {
            view.aborted(self.offset, cursor.offset(), io)?
        } else {
            Vec::new()
        };
        Ok((records, aborted.iter().map(|it| listed((it.producer, it.first_offset))).collect()))
    }
}
