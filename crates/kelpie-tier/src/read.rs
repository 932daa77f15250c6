//! Serving a fetch from the cache, and downloading ahead of a reader who goes through the log in order.

use std::ops::Range;
use std::sync::Arc;

use kelpie_log::Limit;
use kelpie_wire::batch::Header;
use kelpie_wire::{Bytes, Offset, ProducerId};

use crate::archive::key;
use crate::cache::Key;
use crate::index::Index;
use crate::manifest::RemoteManifest;
use crate::{Archive, Miss, TierError};

/// Batches that are in memory, from the one that holds an offset to the end of its chunk.
#[derive(Debug)]
pub struct Reading {
    archive: Arc<Archive>,
    manifest: Arc<RemoteManifest>,
    index: Arc<Index>,
    key: Key,
    offsets: Range<Offset>,
    /// Where `batches` begin in their segment.
    position: usize,
    batches: Bytes,
}

impl Archive {
    /// Finds the batches from the start of `offsets` on. `None` if compaction had left none in that range.
    pub fn read(self: &Arc<Self>, offsets: Range<Offset>) -> Result<Option<Reading>, Miss> {
        let manifest = self.manifest_if(|manifest| manifest.end() >= offsets.end)?;
        if offsets.start < manifest.start {
            return Err(Miss::Failed(TierError::Deleted));
        }
        for entry in manifest.entries_from(offsets.start).iter().take_while(|entry| entry.base < offsets.end) {
            let index = self.index(entry)?;
            let number = index.stretch_of(offsets.start);
            let Some(stretch) = index.stretches.get(number) else { continue };
            let chunk = index.chunk_of(number);
            let (key, origin) = (key(entry, &index, &chunk), index.bytes_of(&chunk).start);
            let is_sequential = self.read_ahead.is_sequential(offsets.start);
            let mut batches =
                self.batches(entry, &index, chunk, is_sequential)?.slice(stretch.bytes().start - origin..);
            let skipped: usize =
                headers(&batches).take_while(|it| it.next_offset() <= offsets.start).map(|it| it.size).sum();
            batches = batches.slice(skipped..);
            let (position, offsets) = (stretch.bytes().start + skipped, offsets.start..offsets.end.min(entry.end));
            if headers(&batches).next().is_some_and(|first| first.base_offset < offsets.end) {
                let (archive, manifest) = (Arc::clone(self), Arc::clone(&manifest));
                return Ok(Some(Reading { archive, manifest, index, key, offsets, position, batches }));
            }
        }
        Ok(None)
    }

    /// The indexes are asked for twice as far ahead, since a chunk can be asked for only once its index is here.
    fn download_ahead(&self, manifest: &RemoteManifest, from: Offset, window: usize) {
        let mut ahead = 0;
        for entry in manifest.entries_from(from) {
            if ahead >= 2 * window {
                return;
            }
            let Some(index) = self.prefetch_index(entry) else {
                ahead += (entry.size as usize).max(window / 64);
                continue;
            };
            let mut number = index.stretch_of(from);
            while number < index.stretches.len() && ahead < 2 * window {
                let chunk = index.chunk_of(number);
                if ahead < window {
                    self.prefetch(entry, &index, chunk.clone());
                }
                (ahead, number) = (ahead + index.bytes_of(&chunk).len().max(window / 64), chunk.end);
            }
        }
    }
}

impl Reading {
    /// How much there is.
    pub fn size(&self) -> usize {
        self.batches.len()
    }

    /// The whole batches that fit, and the offset after them.
    pub fn take(&self, limit: Limit) -> (Bytes, Offset) {
        // Whole stretches first, which spares reading each header.
        let Self { index, offsets, position, batches, .. } = self;
        let (stretches, room) =
            (&index.stretches[index.stretch_of(offsets.start)..], limit.max_bytes.min(batches.len()));
        let whole = stretches.partition_point(|it| it.bytes().end <= position + room && it.end <= offsets.end);
        let (mut size, mut end) =
            stretches[..whole].last().map_or((0, offsets.start), |it| (it.bytes().end - position, it.end));
        for header in headers(&batches[size..]).take_while(|header| header.base_offset < offsets.end) {
            if size + header.size > room && !(size == 0 && limit.at_least_one) {
                break;
            }
            (size, end) = (size + header.size, header.next_offset());
        }
        if size == batches.len() || end >= offsets.end {
            self.archive.tier.batches.release(self.key);
        }
        if size > 0
            && let Some(window) = self.archive.read_ahead.note_read(offsets.start..end, size)
        {
            self.archive.download_ahead(&self.manifest, end, window);
        }
        (batches.slice(..size), end)
    }

    /// The producer and the first offset of each aborted transaction among the batches up to `end`.
    pub fn aborted(&self, end: Offset) -> impl Iterator<Item = (ProducerId, Offset)> {
        let aborts = &self.index.aborts;
        let later = &aborts[aborts.partition_point(|abort| abort.marker < self.offsets.start)..];
        later.iter().filter(move |abort| abort.first_offset < end).map(|abort| (abort.producer, abort.first_offset))
    }
}

/// Of batches whose checksum has been checked.
pub(crate) fn headers(mut batches: &[u8]) -> impl Iterator<Item = Header> {
    std::iter::from_fn(move || {
        let header = Header::parse(batches).ok()?;
        batches = batches.get(header.size..)?;
        Some(header)
    })
}
