//! One partition's folder in the store: its numbered manifests, of which the highest counts, and its segments.
//!
//! A manifest is only ever created, so of two writers that have read the same one, one fails.

use std::sync::Arc;

use kelpie_host::collections::HashSet;
use kelpie_wire::{LeaderEpoch, Offset};
use object_store::path::Path;

use crate::index::PART_BYTES;
use crate::manifest::{Entry, RemoteManifest};
use crate::store::DRAFT;
use crate::{Store, TierError, frame};

pub(crate) const BLOCKS: &str = "blocks";
pub(crate) const INDEX: &str = "index";
pub(crate) const PRODUCERS: &str = "producers";

#[derive(Debug)]
pub(crate) struct Catalogue {
    store: Arc<Store>,
    folder: Path,
}

impl Catalogue {
    pub(crate) fn new(store: &Arc<Store>, topic: &str, partition: &str) -> Self {
        Self { store: Arc::clone(store), folder: store.root.clone().join(topic).join(partition) }
    }

    pub(crate) fn object(&self, entry: &Entry, kind: &str) -> Path {
        self.segments().join(format!("{}.{kind}", entry.stem()))
    }

    pub(crate) fn part(&self, entry: &Entry, number: usize) -> Path {
        self.object(entry, &format!("{number}.log"))
    }

    pub(crate) fn gap_at(&self, offset: Offset) -> TierError {
        TierError::Gap { folder: self.folder.to_string(), offset }
    }

    pub(crate) async fn latest(&self) -> Result<RemoteManifest, TierError> {
        self.store.identify().await?;
        let mut number = self.latest_number().await?;
        while number > 0 {
            let object = self.manifest(number);
            match self.store.read(&object).await {
                Ok(contents) => return frame::open(&contents).map_err(|cause| TierError::damaged(&object, cause)),
                // Its writer may have replaced it since.
                Err(missing @ TierError::Missing { .. }) => {
                    number = Some(self.latest_number().await?).filter(|&later| later > number).ok_or(missing)?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(RemoteManifest::default())
    }

    /// Writes an edit of the latest manifest as the next one, and gives it with the names of those that it replaces.
    /// After an error, it may or may not have been written.
    pub(crate) async fn commit(&self, mut edited: RemoteManifest) -> Result<(RemoteManifest, Vec<String>), TierError> {
        self.store.identify().await?;
        edited.number += 1;
        self.store.create(&self.manifest(edited.number), frame::seal(&edited)).await?;
        // Old manifests are deleted, so a writer that is far behind finds its number free.
        let mut names = self.store.list(&self.manifests()).await?.objects;
        if highest(&names) > edited.number {
            return Err(TierError::Superseded);
        }
        let number_in = |name: &str| name.split(DRAFT).next()?.parse::<i64>().ok();
        names.retain(|name| number_in(name).is_some_and(|number| number < edited.number));
        Ok((edited, names))
    }

    /// Deletes manifests that [`Self::commit`] has replaced.
    pub(crate) async fn delete_manifests(&self, names: Vec<String>) -> Result<(), TierError> {
        self.store.delete(&self.manifests(), names).await
    }

    /// Deletes the objects of entries that the latest manifest has dropped, which takes no listing.
    pub(crate) async fn delete(&self, entries: &[Entry]) -> Result<(), TierError> {
        let objects = entries.iter().flat_map(|entry| {
            let parts = (0..=entry.size as usize / PART_BYTES).map(|number| self.part(entry, number));
            parts.chain([BLOCKS, INDEX, PRODUCERS].map(|kind| self.object(entry, kind)))
        });
        let names = objects.filter_map(|object| object.filename().map(str::to_owned)).collect();
        self.store.delete(&self.segments(), names).await
    }

    /// Deletes what `latest` does not name, unless a leader after `epoch` may be about to. No upload of `epoch` may be
    /// under way, nor a commit be in doubt.
    pub(crate) async fn sweep(&self, latest: &RemoteManifest, epoch: LeaderEpoch) -> Result<(), TierError> {
        let named: HashSet<_> = latest.entries.iter().map(Entry::stem).collect();
        let mut names = self.store.list(&self.segments()).await?.objects;
        names.retain(|name| Entry::parse_name(name).is_some_and(|(stem, of)| of <= epoch && !named.contains(stem)));
        self.store.delete(&self.segments(), names).await
    }

    /// Fails if there are segments. A partition has a manifest before it has any, so its manifests have been lost.
    pub(crate) async fn check_unused(&self) -> Result<(), TierError> {
        let is_unused = self.store.list(&self.segments()).await?.objects.is_empty();
        if is_unused { Ok(()) } else { Err(TierError::Missing { object: self.manifests().to_string() }) }
    }

    /// Deletes everything.
    pub(crate) async fn destroy(&self) -> Result<(), TierError> {
        for folder in [self.segments(), self.manifests()] {
            self.store.delete(&folder, self.store.list(&folder).await?.objects).await?;
            self.store.delete_folder(&folder).await;
        }
        self.store.delete_folder(&self.folder).await;
        Ok(())
    }

    async fn latest_number(&self) -> Result<i64, TierError> {
        Ok(highest(&self.store.list(&self.manifests()).await?.objects))
    }

    fn manifest(&self, number: i64) -> Path {
        self.manifests().join(format!("{number:020}"))
    }

    fn manifests(&self) -> Path {
        self.folder.clone().join("manifests")
    }

    fn segments(&self) -> Path {
        self.folder.clone().join("segments")
    }
}

fn highest(names: &[String]) -> i64 {
    names.iter().filter_map(|name| name.parse().ok()).max().unwrap_or(0)
}
