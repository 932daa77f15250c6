//! Finding the offsets of one partition that may hold what is sought: first in tiered storage, and then on disk.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::threads::ThreadPool;
use kelpie_log::blocks::{Query, Search};
use kelpie_wire::Offset;
use kelpie_wire::messages::find_candidates::Candidate;
use tokio::time::timeout;

use crate::Unavailable;
use crate::source::{Readable, ReadableLog};

/// A store that takes longer is done without.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);

/// One page of a partition's candidates.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Candidates {
    /// In order.
    pub candidates: Vec<Candidate>,
    /// There are no others before this.
    pub end: Offset,
    /// Whether there are offsets after that which were asked about, and which a consumer can read.
    pub has_more: bool,
}

impl<L: ReadableLog> Readable<'_, L> {
    /// Judges some offsets, or the first of them.
    pub async fn find_candidates(
        &self,
        query: &Arc<Query>,
        offsets: Range<Offset>,
        pool: &ThreadPool,
    ) -> Result<Candidates, Unavailable> {
        let view = Arc::clone(&*self.log.view()?);
        let (offsets, local_start) =
            (offsets.start..offsets.end.min(view.high_watermark().offset()), view.local_start());
        let begin = || {
            let mut search = Search::new(Arc::clone(query), offsets.clone());
            // A fetch must learn that these have been deleted.
            search.admit(view.start(), 1);
            search
        };
        let mut search = begin();
        if let Some(archive) = self.log.archive().filter(|_| search.rest().start < local_start) {
            search =
                timeout(STORE_TIMEOUT, archive.search_blocks(search, local_start)).await.unwrap_or_else(|_| begin());
        }
        let is_amid_uploads =
            search.rest().start > offsets.start.max(view.start()) && search.rest().start < local_start;
        if !search.is_over() && !is_amid_uploads {
            let unindexed;
            (unindexed, search) = pool.run(move || (view.search_blocks(&mut search), search)).await;
            unindexed.into_iter().for_each(|from| self.log.lacks_block_index(from));
        }
        let (candidates, end) = search.finish();
        Ok(Candidates { candidates, end, has_more: end < offsets.end })
    }
}
