//! Putting a closed segment in the store. Nothing counts until a manifest names it.
//!
//! Each part is an object of its own. The pieces of a multipart upload would outlive a crash where no listing shows them.

use std::sync::Arc;

use kelpie_host::random;
use kelpie_host::threads::blocking;
use kelpie_log::blocks::{BLOCK_BYTES, Builder};
use kelpie_log::{Sealed, StorageError};
use kelpie_wire::{Bytes, LeaderEpoch, Offset, Timestamp, Uuid};
use object_store::path::Path;

use crate::catalogue::{BLOCKS, INDEX, PRODUCERS};
use crate::index::{Abort, Index};
use crate::manifest::{Entry, Run};
use crate::retry::UPLOAD_RETRY_TIMEOUT;
use crate::{Archive, TierError, frame};

/// A block index is read whole, so it covers no more of its segment than fits in this.
const MAX_BLOCK_INDEX_BYTES: u64 = 32 << 20;

/// An upload, as far as its segment has been read.
struct Upload {
    segment: Arc<Sealed>,
    index: Index,
    blocks: Builder,
    runs: Vec<Run>,
    next: Offset,
}

impl Archive {
    /// Uploads the batches from `base` on, with the indexes of them and the producers as they are at the end.
    pub(crate) async fn upload(&self, segment: Sealed, base: Offset, epoch: LeaderEpoch) -> Result<Entry, TierError> {
        let (_permit, store, segment) = (self.tier.uploads.take().await, &self.tier.store, Arc::new(segment));
        self.retry(UPLOAD_RETRY_TIMEOUT, || store.identify()).await?;
        let id = Uuid::random(&mut random::rng());
        let entry = Entry { id, uploaded_in: epoch, base, end: segment.end(), ..Entry::default() };
        let mut upload = Upload {
            segment: Arc::clone(&segment),
            index: Index::default(),
            blocks: Builder::new(&id.0),
            runs: Vec::new(),
            next: base,
        };
        while upload.next < entry.end {
            let (number, part);
            (number, part, upload) = blocking(move || (upload.index.next_part(), upload.read_part(), upload)).await;
            if let Some(part) = Some(part?).filter(|part| !part.is_empty()) {
                self.write(&self.catalogue.part(&entry, number), part).await?;
            }
        }

        let Upload { mut index, blocks, runs, .. } = upload;
        let describe =
            move || Ok::<_, StorageError>((segment.aborted()?, segment.producers()?, segment.last_written()));
        let (aborted, producers, last_written) = blocking(describe).await?;
        let aborts = aborted.iter().map(|it| Abort {
            producer: it.producer,
            first_offset: it.first_offset,
            marker: it.last_offset,
        });
        index.aborts.extend(aborts);
        let sealed = frame::seal(&index);
        let entry = Entry {
            size: index.size(),
            index_size: sealed.len() as u32,
            max_timestamp: index.stretches.iter().map(|it| it.max_timestamp).fold(Timestamp::NONE, Timestamp::max),
            last_written,
            runs,
            ..entry
        };
        self.write(&self.catalogue.object(&entry, INDEX), sealed).await?;
        self.write(&self.catalogue.object(&entry, PRODUCERS), producers.into()).await?;
        if u64::from(entry.size) >= BLOCK_BYTES {
            self.write(&self.catalogue.object(&entry, BLOCKS), blocks.finish().into()).await?;
        }
        Ok(entry)
    }

    async fn write(&self, object: &Path, contents: Bytes) -> Result<(), TierError> {
        self.tier.upload_throttle.admit(contents.len()).await;
        self.retry(UPLOAD_RETRY_TIMEOUT, || self.tier.store.write(object, contents.clone())).await
    }
}

impl Upload {
    /// Blocks.
    fn read_part(&mut self) -> Result<Bytes, StorageError> {
        let (number, mut part) = (self.index.next_part(), Vec::new());
        for batch in self.segment.batches(self.next) {
            let (batch, position) = (batch?, part.len());
            let (epoch, base, end) = (batch.header.leader_epoch, batch.header.base_offset, batch.header.next_offset());
            part.extend_from_slice(&batch.header.to_array());
            part.extend_from_slice(&batch.body);
            self.index.push(&batch.header, &part[position..]);
            if self.blocks.index_bytes() < MAX_BLOCK_INDEX_BYTES {
                self.blocks.push(&batch);
            }
            match self.runs.last_mut().filter(|run| run.epoch == epoch) {
                Some(run) => run.end = end,
                None => self.runs.push(Run { epoch, base, end }),
            }
            if self.index.next_part() != number {
                self.next = end;
                return Ok(part.into());
            }
        }
        self.next = self.segment.end();
        Ok(part.into())
    }
}
