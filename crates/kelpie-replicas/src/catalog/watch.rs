//! Publishing catalogs, and telling background work which topics to look at again.

use std::collections::BTreeSet;
use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use kelpie_wire::Uuid;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Catalog;

/// What is worth another look.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Changed {
    /// The topics with these ids, some of which may be gone.
    Topics(BTreeSet<Uuid>),
    /// Something that bears on every partition, such as which brokers are live.
    Everything,
}

impl Changed {
    pub(crate) const NOTHING: Self = Self::Topics(BTreeSet::new());

    pub(crate) fn has(&self, id: Uuid) -> bool {
        match self {
            Self::Topics(ids) => ids.contains(&id),
            Self::Everything => true,
        }
    }

    fn add(&mut self, more: &Self) {
        match (&mut *self, more) {
            (Self::Topics(ids), Self::Topics(more)) => ids.extend(more),
            _ => *self = Self::Everything,
        }
    }
}

/// The latest catalog.
#[derive(Debug)]
pub(crate) struct CatalogCell {
    latest: ArcSwap<Catalog>,
    watches: Mutex<Vec<watch::Sender<Changed>>>,
}

impl CatalogCell {
    pub(crate) fn new(catalog: Catalog) -> Arc<Self> {
        Arc::new(Self { latest: ArcSwap::from_pointee(catalog), watches: Mutex::default() })
    }

    #[inline]
    pub(crate) fn get(&self) -> Arc<Catalog> {
        self.latest.load_full()
    }

    /// For a brief look, which costs less.
    #[inline]
    pub(crate) fn peek(&self) -> Guard<Arc<Catalog>> {
        self.latest.load()
    }

    pub(crate) fn publish(&self, catalog: Catalog, changed: &Changed) {
        self.latest.store(Arc::new(catalog));
        if *changed != Changed::NOTHING {
            let mut watches = self.watches.lock();
            watches.retain(|watch| !watch.is_closed());
            watches.iter().for_each(|watch| watch.send_modify(|unseen| unseen.add(changed)));
        }
    }

    /// To a new watch, everything has changed.
    pub(crate) fn watch(self: &Arc<Self>) -> CatalogWatch {
        let (unseen, news) = watch::channel(Changed::Everything);
        self.watches.lock().push(unseen.clone());
        CatalogWatch { cell: Arc::clone(self), unseen, news }
    }
}

/// Gathers the changes that one reader has yet to look at.
#[derive(Debug)]
pub(crate) struct CatalogWatch {
    cell: Arc<CatalogCell>,
    unseen: watch::Sender<Changed>,
    news: watch::Receiver<Changed>,
}

impl CatalogWatch {
    /// The latest catalog, and what has changed since the last call.
    pub(crate) fn take(&mut self) -> (Arc<Catalog>, Changed) {
        self.news.mark_unchanged();
        let mut changed = Changed::NOTHING;
        self.edit(|unseen| std::mem::swap(unseen, &mut changed));
        // Read last, so that it has all of those changes.
        (self.cell.get(), changed)
    }

    /// Puts these among the next changes, because their work is not done. It wakes nobody.
    pub(crate) fn revisit(&self, again: &Changed) {
        self.edit(|unseen| unseen.add(again));
    }

    /// Puts these topics among the next changes.
    pub(crate) fn revisit_topics(&self, ids: impl IntoIterator<Item = Uuid>) {
        self.revisit(&Changed::Topics(ids.into_iter().collect()));
    }

    /// Completes once a change has been published since the last [`Self::take`].
    pub(crate) async fn changed(&mut self) {
        self.news.changed().await.expect("this has a sender");
    }

    fn edit(&self, change: impl FnOnce(&mut Changed)) {
        self.unseen.send_if_modified(|unseen| {
            change(unseen);
            false
        });
    }
}
