//! Taking a search through the [block indexes](kelpie_log::blocks) of uploads, with one request for each.

use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use kelpie_host::threads::joined;
use kelpie_log::blocks::{BLOCK_BYTES, Query, Search};
use kelpie_wire::{Bytes, Offset};

use crate::Archive;
use crate::catalogue::BLOCKS;
use crate::manifest::Entry;
use crate::tier::BLOCK_DOWNLOADS_AT_ONCE;

/// How many uploads one search takes at most.
const MAX_ENTRIES: usize = 64;

impl Archive {
    /// Judges the offsets before `end`, or the first of them. It admits what the store cannot tell of.
    pub async fn search_blocks(&self, mut search: Search, end: Offset) -> Search {
        let manifest = self.manifest();
        search.admit(manifest.start.min(end), BLOCK_BYTES);
        let (query, last) = (Arc::clone(search.query()), end.min(search.rest().end));
        let entries = manifest.entries_from(search.rest().start);
        let entries = &entries[..entries.partition_point(|entry| entry.base < last)];
        let downloads: Vec<_> =
            entries.iter().take(MAX_ENTRIES).map(|entry| self.download_blocks(entry, &query)).collect();
        let mut downloads = stream::iter(downloads).buffered(BLOCK_DOWNLOADS_AT_ONCE);
        while !search.is_over()
            && let Some((entry, frames)) = downloads.next().await
        {
            let (id, entry_end, size) = (entry.id, entry.end.min(end), entry.size.into());
            search.admit(entry.base, BLOCK_BYTES);
            match frames {
                None => search.pass(entry_end, size),
                Some(frames) => {
                    let consult = move || {
                        search.consult(&id.0, frames, entry_end, size);
                        search
                    };
                    search = joined(self.tier.spawner.spawn_blocking(consult)).await;
                }
            }
        }
        if entries.len() <= MAX_ENTRIES && !search.is_over() {
            // The manifest at hand may be an old one.
            search.admit(end, u32::MAX.into());
        }
        search
    }

    /// Gives `None` if the entry is ruled out without them. An index that cannot be had is empty.
    async fn download_blocks<'a>(&self, entry: &'a Entry, query: &Query) -> (&'a Entry, Option<Bytes>) {
        if query.is_after(entry.max_timestamp) {
            return (entry, None);
        } else if u64::from(entry.size) < BLOCK_BYTES {
            return (entry, Some(Bytes::new()));
        }
        let (tier, object) = (Arc::clone(&self.tier), self.catalogue.object(entry, BLOCKS));
        let download = async move {
            let _permit = tier.block_downloads.acquire().await;
            tier.store.read(&object).await.unwrap_or_default()
        };
        (entry, Some(joined(self.tier.spawner.spawn(download)).await))
    }
}
