//! `<base offset>.blocks`: a segment's [block index](crate::blocks). Everything here blocks.
//!
//! It is never synced, and nothing that changes a segment has to know of it. Instead, the first use of it checks that its
//! last block ends with the batch that the segment has there. Two copies of a partition that agree in one batch
//! agree in all before it.

use std::path::Path;
use std::sync::Arc;

use kelpie_host::fs::File;
use kelpie_wire::batch::HEADER_BYTES;
use kelpie_wire::{Bytes, crc32c};

use super::{Naming, Segment};
use crate::blocks::{BLOCK_BYTES, Block, Chain};
use crate::budget::Budget;
use crate::error::Doing;
use crate::file_names::BLOCK_INDEX;
use crate::{Io, StorageError, files};

/// No frame is larger.
const WINDOW_BYTES: u64 = 1 << 20;

impl Segment {
    /// How far the block index goes. `size` is how much of the segment there is to check it against.
    pub(crate) fn indexed_blocks(self: &Arc<Self>, size: u64) -> Chain {
        if size < BLOCK_BYTES {
            return self.no_blocks();
        }
        *self.blocks.lock().get_or_insert_with(|| self.check_blocks(size).unwrap_or_else(|| self.no_blocks()))
    }

    /// Shows `visit` the blocks, and says how far they went. Those from a damaged one on will be indexed again.
    pub(crate) fn visit_blocks(self: &Arc<Self>, size: u64, mut visit: impl FnMut(&Block)) -> Chain {
        let known = self.indexed_blocks(size);
        let read = self.read_blocks(known.index_bytes, |block, _| visit(&block));
        if read != known {
            tracing::info!(path = ?self.path_of(BLOCK_INDEX), "a block index is damaged or gone, and will be rebuilt");
            *self.blocks.lock() = None;
        }
        read
    }

    /// Adds the frames that lead from one state of the index to another, unless another thread has changed it since.
    pub(crate) fn extend_blocks(&self, from: Chain, frames: &[u8], to: Chain) -> Result<(), StorageError> {
        let mut known = self.blocks.lock();
        // Held during the write, since afterwards the name may be another segment's.
        let naming = self.naming.lock();
        if matches!(*naming, Naming::Retired { .. }) {
            return Err(StorageError::Closed);
        } else if *known == Some(from) {
            let path = self.path_of(BLOCK_INDEX);
            files::write_from(&path, from.index_bytes, frames).doing("write", &path)?;
            *known = Some(to);
        }
        Ok(())
    }

    pub(crate) fn notes_budget(&self) -> &Budget {
        &self.caches.notes
    }

    /// Its name for the index is its folder's and its file's, such as `orders-0/00000000000000000000.log`.
    fn no_blocks(&self) -> Chain {
        let directory = self.path.ancestors().nth(2).unwrap_or(Path::new(""));
        Chain::of(self.path.strip_prefix(directory).unwrap_or(&self.path).as_os_str().as_encoded_bytes())
    }

    fn check_blocks(self: &Arc<Self>, size: u64) -> Option<Chain> {
        let mut last = None;
        self.read_blocks(u64::MAX, |block, chain| {
            if chain.log_bytes <= size {
                last = Some((block, chain));
            }
        });
        let (block, chain) = last?;
        let position = chain.log_bytes.checked_sub(block.last_batch_size.into())?;
        let mut header = Vec::new();
        self.read(position..position + HEADER_BYTES as u64, &mut header, Io::Blocking).ok()?;
        (crc32c::of(&header) == block.last_header_checksum).then_some(chain)
    }

    fn read_blocks(&self, max_bytes: u64, mut visit: impl FnMut(Block, Chain)) -> Chain {
        let mut chain = self.no_blocks();
        let Some((file, len)) = (max_bytes > 0).then(|| self.open_blocks()).flatten() else { return chain };
        loop {
            let (start, mut window) = (chain.index_bytes, Vec::new());
            let end = len.min(max_bytes).min(start + WINDOW_BYTES);
            let mut frames = file.read_blocking(start..end, &mut window).map_or(Bytes::new(), |()| window.into());
            while let Some(block) = chain.read(&mut frames) {
                visit(block, chain);
            }
            if chain.index_bytes == start {
                return chain;
            }
        }
    }

    fn open_blocks(&self) -> Option<(File, u64)> {
        let file = match *self.naming.lock() {
            Naming::Named => File::open(self.path_of(BLOCK_INDEX)).ok()?,
            Naming::Retired { .. } => return None,
        };
        let len = file.metadata().ok()?.len();
        Some((file, len))
    }
}
