//! Records that a plan has found in one partition, and loading them from either tier.

use std::sync::Arc;

use kelpie_host::clock;
use kelpie_log::{COPY_LIMIT_BYTES, Cursor, Io, Limit, Loaded, ReadError, ReadPosition, Source, View};
use kelpie_tier::Reading;
use kelpie_wire::messages::fetch::AbortedTransaction;
use kelpie_wire::{IsolationLevel, Offset};

use crate::Reader;
use crate::replay_rate::DiskRead;
use crate::source::ReadableLog;

pub(crate) struct Read<L> {
    /// Which partition's result they belong in.
    pub(crate) result: usize,
    pub(crate) log: Arc<L>,
    pub(crate) location: Location,
    pub(crate) offset: Offset,
    pub(crate) max_bytes: usize,
    /// Whether the reader is a follower that is throttled.
    pub(crate) is_throttled: bool,
    /// How long its load took, if that was a replay's and could wait for the disk.
    pub(crate) disk_read: Option<DiskRead>,
}

pub(crate) enum Location {
    Local(Arc<View>, ReadPosition),
    Tier(Box<Reading>),
}

impl<L: ReadableLog> Read<L> {
    pub(crate) fn available_bytes(&self) -> u64 {
        match &self.location {
            Location::Local(_, position) => position.available_bytes(),
            Location::Tier(reading) => reading.size() as u64,
        }
    }

    /// Whether waiting would not make the answer larger.
    pub(crate) fn is_cut_short(&self) -> bool {
        match &self.location {
            Location::Local(view, position) => {
                position.available_bytes() > view.bytes_in_segment(*position).min(self.max_bytes as u64)
            }
            Location::Tier(_) => true,
        }
    }

    /// About how much a load will give.
    pub(crate) fn wanted_bytes(&self) -> usize {
        self.available_bytes().min(self.max_bytes as u64) as usize
    }

    /// About how much of that it will bring into memory.
    pub(crate) fn copied_bytes(&self) -> usize {
        let size = self.wanted_bytes();
        match &self.location {
            Location::Local(view, position) if size > COPY_LIMIT_BYTES => {
                // A load stops at the end of its segment, however much comes after.
                let size = size.min(view.bytes_in_segment(*position) as usize);
                if size > COPY_LIMIT_BYTES && !view.passes_high_watermark(*position, size) { 0 } else { size }
            }
            Location::Local(..) | Location::Tier(_) => size,
        }
    }

    #[inline]
    pub(crate) fn load(
        &mut self,
        limit: Limit,
        reader: Reader,
        cursor: &mut Cursor,
        io: Io,
    ) -> Result<(Loaded, Vec<AbortedTransaction>), ReadError> {
        let skips_aborted = reader == Reader::Consumer(IsolationLevel::ReadCommitted);
        let listed = |(producer_id, first_offset)| AbortedTransaction { producer_id, first_offset };
        let (view, position) = match &self.location {
            Location::Local(view, position) => (view, *position),
            Location::Tier(reading) => {
                let (batches, end) = reading.take(limit);
                let aborted = if skips_aborted { reading.aborted(end).map(listed).collect() } else { Vec::new() };
                return Ok((Loaded::Bytes(batches), aborted));
            }
        };
        let records = match view.load(position, limit, cursor, Io::CachedOnly) {
            Err(ReadError::Cold) if io == Io::Blocking => {
                // What is cached and only has yet to be checked is no replay.
                if !view.is_cached(position, limit.max_bytes) {
                    cursor.begin_replay();
                }
                let began = clock::now();
                let loaded = view.load(position, limit, cursor, io)?;
                let disk_read = DiskRead { bytes: loaded.len() as u64, began, ended: clock::now() };
                self.disk_read = (cursor.source() == Source::Disk).then_some(disk_read);
                Ok(loaded)
            }
            loaded => loaded,
        }?;
        if let Some(damage) = view.damage_at(position) {
            self.log.found_damage(&damage);
        }
        let aborted = if skips_aborted && !records.is_empty() {
            view.aborted(self.offset, cursor.offset(), io)?
        } else {
            Vec::new()
        };
        Ok((records, aborted.iter().map(|it| listed((it.producer, it.first_offset))).collect()))
    }
}

pub(crate) fn in_memory(records: Loaded, io: Io) -> Result<Loaded, ReadError> {
    let Loaded::File(range) = records else { return Ok(records) };
    let mut bytes = Vec::new();
    range.read(&mut bytes, io)?;
    Ok(Loaded::Bytes(bytes.into()))
}
