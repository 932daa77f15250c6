//! What becomes of the data that the metadata no longer gives to this broker.
//!
//! It is deleted only on the record of its topic's deletion, or of its move to other brokers. Metadata that merely lacks
//! it may be older than it is, so then it is set aside for an operator.

use std::sync::Arc;

use kelpie_host::fs;
use kelpie_log::{DataDir, PartitionName, StorageError};
use kelpie_metadata::Image;
use kelpie_wire::NodeId;

use crate::catalog::Replica;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Disposal {
    Delete,
    SetAside,
}

impl Disposal {
    pub(super) fn given(is_on_record: bool) -> Self {
        if is_on_record { Self::Delete } else { Self::SetAside }
    }

    /// For a folder that a start finds. `None` if this broker has a replica of that name, whose opening decides.
    pub(super) fn at_start(image: &Image, node: NodeId, directory: &DataDir, name: &PartitionName) -> Option<Self> {
        let id = directory.topic_id(name).ok().flatten();
        if id.is_some_and(|id| image.is_topic_deleted(id)) {
            return Some(Self::Delete);
        }
        let topic = image.topic(&name.topic);
        let state = topic.and_then(|topic| topic.partition(name.index));
        if state.is_some_and(|state| state.replicas.contains(&node)) {
            return None;
        }
        // A log that has gone on since the removal was given back later, in a change that this image lacks.
        let removed_in = state.and_then(|state| state.removed_in(node));
        Some(Self::given(topic.map(|topic| topic.id) == id && directory.latest_epoch(name) < removed_in))
    }

    /// No log may have the folder open.
    pub(super) fn of_folder(self, directory: &DataDir, name: &PartitionName) -> Result<(), StorageError> {
        match self {
            Self::Delete => directory.remove(name),
            Self::SetAside => directory.set_aside(name).map(|folder| {
                tracing::warn!(
                    ?folder,
                    "set aside a partition whose records may be nowhere else; delete it if it is not wanted"
                );
            }),
        }
    }

    /// Blocks.
    pub(super) fn of_replica(self, replica: &Replica, name: &PartitionName, directories: &[Arc<DataDir>]) {
        let outcome = match (self, replica) {
            (_, Replica::Elsewhere) => Ok(()),
            (Self::Delete, Replica::Open(partition)) => partition.delete(),
            _ => {
                replica.partition().inspect(|partition| partition.abandon());
                holders(directories, name).try_for_each(|directory| self.of_folder(directory, name))
            }
        };
        if let Err(error) = outcome {
            tracing::error!(partition = %name, %error, "cannot remove a partition");
        }
    }
}

/// The directories that have a folder of that name.
pub(super) fn holders<'a>(
    directories: &'a [Arc<DataDir>],
    name: &PartitionName,
) -> impl Iterator<Item = &'a Arc<DataDir>> {
    directories.iter().filter(move |directory| fs::exists(directory.folder(name)))
}

/// Deletes what was once set aside, where its topic's deletion is on record. Blocks.
pub(super) fn remove_strays(image: &Image, directories: &[Arc<DataDir>]) {
    for directory in directories {
        match directory.remove_strays(|id| image.is_topic_deleted(id)) {
            Ok(folders) if folders.is_empty() => {}
            Ok(folders) => tracing::info!(?folders, "removed what was set aside of deleted topics"),
            Err(error) => tracing::error!(%error, "cannot remove what was set aside of deleted topics"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use kelpie_metadata::records::{FormerReplica, RemoveTopicRecord};
    use kelpie_metadata::{Partition, Topic};
    use kelpie_wire::{LeaderEpoch, Uuid};

    use super::*;

    const NODE: NodeId = NodeId(1);
    const ID: Uuid = Uuid([7; 16]);

    /// With the topic `orders`, which is on one broker, and was perhaps taken from this one.
    fn with_orders(mut image: Image, id: Uuid, replica: i32, removed_in: Option<i32>) -> Image {
        let former = removed_in.map(|epoch| FormerReplica {
            broker_id: NODE,
            leader_epoch: LeaderEpoch(epoch),
            ..Default::default()
        });
        let state = Partition {
            replicas: vec![NodeId(replica)],
            former_replicas: Vec::from_iter(former),
            ..Default::default()
        };
        let topic = Topic { name: "orders".into(), id, partitions: vec![state], configs: Default::default() };
        topic.records().for_each(|record| image.apply(record).unwrap());
        image
    }

    #[test]
    fn a_folder_is_deleted_only_on_the_record_of_its_deletion_or_its_move() {
        let (root, name) = (tempfile::tempdir().unwrap(), PartitionName { topic: "orders".into(), index: 0 });
        let directories = DataDir::open_all(&[root.path().to_owned()], NODE, Some("cluster"), 0).unwrap();
        let folder = directories[0].folder(&name);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("partition.metadata"), format!("version: 0\ntopic_id: {ID}")).unwrap();
        fs::write(folder.join("leader-epoch-checkpoint"), "0\n1\n4 0\n").unwrap();

        let (empty, other) = (Image::default, Uuid([8; 16]));
        let mut deleted = with_orders(empty(), ID, 1, None);
        deleted.apply(RemoveTopicRecord { topic_id: ID }.into()).unwrap();
        for (why, image, expected) in [
            ("it is this broker's", with_orders(empty(), ID, 1, None), None),
            ("deleted", deleted.clone(), Some(Disposal::Delete)),
            ("deleted and made again", with_orders(deleted.clone(), other, 1, None), Some(Disposal::Delete)),
            ("moved away", with_orders(empty(), ID, 2, Some(5)), Some(Disposal::Delete)),
            ("never heard of", empty(), Some(Disposal::SetAside)),
            ("never known to be here", with_orders(empty(), ID, 2, None), Some(Disposal::SetAside)),
            ("written since the move", with_orders(empty(), ID, 2, Some(4)), Some(Disposal::SetAside)),
            ("another topic has moved", with_orders(empty(), other, 2, Some(5)), Some(Disposal::SetAside)),
        ] {
            assert_eq!(Disposal::at_start(&image, NODE, &directories[0], &name), expected, "{why}");
        }

        let stray = directories[0].set_aside(&name).unwrap();
        remove_strays(&empty(), &directories);
        assert!(stray.exists());
        remove_strays(&deleted, &directories);
        assert!(!fs::read_dir(root.path()).unwrap().any(|entry| entry.unwrap().path().is_dir()));
    }
}
