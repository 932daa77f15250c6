//! Deleting what the store holds of topics that no longer exist. Any broker may, and several at once.

use kelpie_wire::{Offset, Uuid};

use crate::catalogue::Catalogue;
use crate::{Tier, TierError};

impl Tier {
    /// The topics that have anything in the store.
    pub async fn topics(&self) -> Result<Vec<Uuid>, TierError> {
        Ok(self.store.list(&self.store.root).await?.folders.iter().filter_map(|name| name.parse().ok()).collect())
    }

    /// Deletes a topic that the metadata lacks as of `metadata_offset`, unless it was made later than that.
    pub async fn delete_topic(&self, topic: Uuid, metadata_offset: Offset) -> Result<(), TierError> {
        let (topic, store) = (topic.to_string(), &self.store);
        let folder = store.root.clone().join(&*topic);
        for partition in store.list(&folder).await?.folders {
            Catalogue::new(store, &topic, &partition).destroy(metadata_offset).await?;
        }
        store.delete_folder(&folder).await;
        Ok(())
    }
}
