//! One partition's part in the store, as its readers see it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use kelpie_wire::{Bytes, LeaderEpoch, Offset, Uuid, crc32c};
use parking_lot::RwLock;
use tokio::sync::watch;

use crate::cache::{Download, Key};
use crate::catalogue::{Catalogue, INDEX};
use crate::index::Index;
use crate::manifest::{Entry, RemoteManifest};
use crate::read_ahead::ReadAhead;
use crate::{Miss, Tier, TierError, Wakeup, frame};

/// One partition's part in the store. Reading it never blocks, and needs a [`TierManager`](crate::TierManager) at work.
#[derive(Debug)]
pub struct Archive {
    pub(crate) tier: Arc<Tier>,
    pub(crate) catalogue: Catalogue,
    pub(crate) read_ahead: ReadAhead,
    known: RwLock<Known>,
    changes: watch::Sender<()>,
    is_ahead: AtomicBool,
}

/// What the tier manager last found.
#[derive(Debug, Default)]
struct Known {
    manifest: Arc<RemoteManifest>,
    /// Why its last round failed, if it did.
    failure: Option<TierError>,
}

impl Archive {
    /// It knows of nothing until its tier manager has had a round.
    pub fn new(tier: &Arc<Tier>, topic: Uuid, partition: i32) -> Arc<Self> {
        Arc::new(Self {
            tier: Arc::clone(tier),
            catalogue: Catalogue::new(&tier.store, &topic.to_string(), &partition.to_string()),
            read_ahead: ReadAhead::default(),
            known: RwLock::default(),
            changes: watch::Sender::default(),
            is_ahead: AtomicBool::new(false),
        })
    }

    /// The offsets that are known to be uploaded. All before them have been deleted.
    pub fn uploaded(&self) -> Range<Offset> {
        let manifest = self.manifest();
        manifest.start..manifest.end()
    }

    /// The same, once the leader of `epoch` has taken the catalogue over.
    pub async fn uploaded_as_of(&self, epoch: LeaderEpoch) -> Result<Range<Offset>, TierError> {
        retrying(|| self.manifest_if(|it| it.number > 0 && it.leader_epoch >= epoch)).await.map(|_| self.uploaded())
    }

    /// Whether the store is known to have records or epochs that this leader's log lacks, so that it must not serve yet.
    #[inline]
    pub fn is_ahead(&self) -> bool {
        self.is_ahead.load(Ordering::Acquire)
    }

    /// Whether its tier manager's last round failed.
    pub fn is_held_up(&self) -> bool {
        self.known.read().failure.is_some()
    }

    pub(crate) fn set_ahead(&self, is_ahead: bool) {
        self.is_ahead.store(is_ahead, Ordering::Release);
    }

    pub(crate) fn manifest(&self) -> Arc<RemoteManifest> {
        Arc::clone(&self.known.read().manifest)
    }

    pub(crate) fn manifest_if(&self, is_enough: impl Fn(&RemoteManifest) -> bool) -> Result<Arc<RemoteManifest>, Miss> {
        let known = self.known.read();
        match &known.failure {
            _ if is_enough(&known.manifest) => Ok(Arc::clone(&known.manifest)),
            Some(failure) => Err(Miss::Failed(failure.clone())),
            None => Err(Miss::Pending(Wakeup(self.changes.subscribe()))),
        }
    }

    pub(crate) fn publish(&self, manifest: RemoteManifest) {
        *self.known.write() = Known { manifest: Arc::new(manifest), failure: None };
        self.changes.send_replace(());
    }

    pub(crate) fn note_failure(&self, failure: Option<TierError>) {
        self.known.write().failure = failure;
        self.changes.send_replace(());
    }

    pub(crate) fn index(&self, entry: &Entry) -> Result<Arc<Index>, Miss> {
        self.tier.indexes.get(index_key(entry), false, || self.download_index(entry))
    }

    pub(crate) fn prefetch_index(&self, entry: &Entry) -> Option<Arc<Index>> {
        self.tier.indexes.prefetch(index_key(entry), || self.download_index(entry))
    }

    /// The batches of some stretches, which must be in one part. See [`Cache::get`](crate::cache::Cache::get).
    pub(crate) fn batches(
        &self,
        entry: &Entry,
        index: &Arc<Index>,
        stretches: Range<usize>,
        returns: bool,
    ) -> Result<Bytes, Miss> {
        self.tier.batches.get(key(entry, index, &stretches), returns, || self.download(entry, index, stretches))
    }

    pub(crate) fn prefetch(&self, entry: &Entry, index: &Arc<Index>, stretches: Range<usize>) {
        self.tier.batches.prefetch(key(entry, index, &stretches), || self.download(entry, index, stretches));
    }

    fn download_index(&self, entry: &Entry) -> Download<Arc<Index>> {
        let (store, object, size) = (Arc::clone(&self.tier.store), self.catalogue.object(entry, INDEX), entry.size);
        let range = 0..entry.index_size as usize;
        let download = async move {
            let index = frame::open::<Index>(&store.read_range(&object, range).await?).and_then(Index::checked);
            let index =
                index.and_then(|index| if index.size() == size { Ok(index) } else { Err("it is another's".into()) });
            index.map(Arc::new).map_err(|cause| TierError::damaged(&object, cause))
        };
        download.boxed()
    }

    fn download(&self, entry: &Entry, index: &Arc<Index>, stretches: Range<usize>) -> Download<Bytes> {
        let (store, index) = (Arc::clone(&self.tier.store), Arc::clone(index));
        let object = self.catalogue.part(entry, index.stretches[stretches.start].part());
        let throttle = Arc::clone(&self.tier.download_throttle);
        let download = async move {
            let range = index.bytes_in_part(&stretches);
            throttle.admit(range.len()).await;
            let (batches, mut position) = (store.read_range(&object, range.clone()).await?, 0);
            for stretch in &index.stretches[stretches] {
                if crc32c::of(&batches[position..][..stretch.size as usize]) != stretch.checksum {
                    let cause = format!("a checksum is wrong after byte {}", range.start + position);
                    return Err(TierError::damaged(&object, cause));
                }
                position += stretch.size as usize;
            }
            Ok(batches)
        };
        download.boxed()
    }
}

fn index_key(entry: &Entry) -> Key {
    (entry.id, 0, entry.index_size as usize)
}

pub(crate) fn key(entry: &Entry, index: &Index, stretches: &Range<usize>) -> Key {
    let Range { start, end } = index.bytes_of(stretches);
    (entry.id, start, end)
}

/// Asks until there is an answer.
pub(crate) async fn retrying<T>(mut ask: impl FnMut() -> Result<T, Miss>) -> Result<T, TierError> {
    loop {
        match ask() {
            Ok(answer) => return Ok(answer),
            Err(Miss::Failed(error)) => return Err(error),
            Err(Miss::Pending(mut wakeup)) => wakeup.wait().await,
        }
    }
}
