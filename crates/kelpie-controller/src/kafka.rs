//! Apache Kafka's metadata log on disk: reading it, and deciding whether a controller of ours can go on from it.

use std::io;
use std::path::{Path, PathBuf};

use kelpie_host::fs;
use kelpie_log::{Folder, PartitionName, StorageError};
use kelpie_metadata::records::{AbortTransactionRecord, FeatureLevelRecord, Record, UnregisterControllerRecord};
use kelpie_metadata::{
    FEATURES, Image, METADATA_TOPIC, METADATA_VERSION, METADATA_VERSION_FEATURE, Partition, ReplayError,
    TRANSACTION_VERSION_FEATURE, Topic,
};
use kelpie_settings::{ConfigError, Scope};
use kelpie_wire::{LeaderEpoch, NodeId, Offset};

/// Where Kafka before 4.4 keeps what `kafka-storage format` was given.
const BOOTSTRAP_FILE: &str = "bootstrap.checkpoint";

/// Why Kelpie cannot replace a Kafka node. Nothing has been changed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum Obstacle {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("the metadata in {path:?} cannot be read: {cause}")]
    Unreadable { path: PathBuf, cause: ReplayError },
    #[error(
        "this is one of several nodes of a Kafka cluster, and Kelpie cannot be a controller beside Kafka's; it can \
         replace a node that is only a broker, or one that is the whole cluster"
    )]
    NotAlone,
    #[error(
        "broker {0} is registered too, and Kelpie replaces a controller only in a cluster of one node; if that broker is \
         gone for good, run kafka-cluster.sh unregister --id {0} first"
    )]
    OtherBroker(NodeId),
    #[error("{0:?} is a partition, and the metadata says that this node has never run; is metadata.log.dir right?")]
    NoMetadata(PathBuf),
    #[error("a setting of {of} has a value that Kelpie cannot take, so change it under Kafka first: {cause}")]
    Setting { of: String, cause: ConfigError },
    #[error("the metadata is at metadata.version {0}, which needs a newer Kelpie")]
    TooNew(i16),
    #[error(
        "topic {0} is in Kafka's tiered storage, which Kelpie cannot read; leave its partitions on Kafka's brokers"
    )]
    Tiered(String),
}

/// What a metadata log comes to.
#[derive(Debug, Default)]
pub struct Stored {
    /// Its newest checkpoint, and all the batches after that.
    pub image: Image,
    /// Of the last of them.
    pub(crate) epoch: LeaderEpoch,
}

impl Stored {
    /// Reads the log in a data directory, which may be ours too. It is empty if there is none.
    pub fn read(directory: &Path) -> Result<Self, Obstacle> {
        let (folder, mut stored) = (directory.join(format!("{METADATA_TOPIC}-0")), Self::default());
        if fs::exists(&folder) {
            let entries = fs::read_dir(&folder).map_err(unreadable(&folder))?.flatten().map(|entry| entry.path());
            if let Some((end, epoch, path)) = entries.filter_map(checkpoint).filter(|(end, ..)| end.0 > 0).max() {
                stored = Self { image: read_checkpoint(&path, end)?, epoch };
            }
            Folder::open(&folder)?.read(stored.image.end_offset(), |batch| {
                stored.epoch = batch.header.leader_epoch;
                stored.image.replay(&batch).map_err(|cause| Obstacle::Unreadable { path: folder.clone(), cause })
            })?;
        }
        if stored.image.is_in_transaction() {
            stored.image.apply(AbortTransactionRecord {}.into()).expect("an abort always applies");
        }
        if stored.image.feature(METADATA_VERSION_FEATURE) == 0 {
            // Kafka has formatted the directory, and has yet to get further.
            let first = folder.join(format!("{:020}-{:010}.checkpoint", 0, 0));
            if let Some(path) = [directory.join(BOOTSTRAP_FILE), first].iter().find(|path| fs::exists(path)) {
                stored.image = read_checkpoint(path, stored.image.end_offset())?;
            }
        }
        Ok(stored)
    }

    /// Whether a node that is broker and controller could go on from here, with its partitions in `directories`.
    pub fn check_takeover(&self, node: NodeId, directories: &[PathBuf]) -> Result<(), Obstacle> {
        let (image, level) = (&self.image, self.image.feature(METADATA_VERSION_FEATURE));
        if image.kafka_controllers().any(|id| id != node) {
            return Err(Obstacle::NotAlone);
        } else if let Some(other) = image.brokers().find(|broker| broker.id != node) {
            return Err(Obstacle::OtherBroker(other.id));
        } else if level > METADATA_VERSION {
            return Err(Obstacle::TooNew(level));
        }
        check_broker(image, node)?;
        for entry in directories.iter().flat_map(fs::read_dir).flatten().flatten() {
            match entry.file_name().to_str().and_then(PartitionName::of_folder) {
                Some(name) if &*name.topic == METADATA_TOPIC => {}
                Some(_) if image.broker(node).is_none() => return Err(Obstacle::NoMetadata(entry.path())),
                _ => {}
            }
        }
        Ok(())
    }

    /// The records that make the image one that our controller could have written.
    pub(crate) fn adoption(&self) -> Vec<Record> {
        let image = &self.image;
        let level = |name: &str, feature_level| Record::from(FeatureLevelRecord { name: name.into(), feature_level });
        let mut records: Vec<_> = image.lacks().iter().map(|lack| level(&lack.feature, 0)).collect();
        // Transactions that are open go on by the protocol that they began in.
        let raised = FEATURES.into_iter().filter(|&(name, _)| name != TRANSACTION_VERSION_FEATURE);
        records.extend(raised.map(|(name, levels)| level(name, *levels.end())));
        records.extend(
            image.kafka_controllers().map(|controller_id| Record::from(UnregisterControllerRecord { controller_id })),
        );
        // Our brokers find a partition in whichever directory has it, and never report which.
        for topic in image.topics() {
            for (partition, index) in topic.partitions.iter().zip(0..) {
                let directories = vec![Partition::UNASSIGNED_DIRECTORY; partition.replicas.len()];
                records.push(Partition { directories, ..partition.clone() }.record(topic.id, index));
            }
        }
        records
    }
}

/// Whether a broker could hold its partitions by an image that Kafka's controllers have made.
pub fn check_broker(image: &Image, node: NodeId) -> Result<(), Obstacle> {
    let is_held = |topic: &Topic| topic.partitions.iter().any(|partition| partition.replicas.contains(&node));
    for topic in image.topics().filter(|topic| is_held(topic)) {
        if topic.configs.get("remote.storage.enable").is_some_and(|it| it.trim().eq_ignore_ascii_case("true")) {
            return Err(Obstacle::Tiered(topic.name.to_string()));
        }
        Scope::Topic
            .check_known(&topic.configs)
            .map_err(|cause| Obstacle::Setting { of: format!("topic {}", topic.name), cause })?;
    }
    let mut defaults = [Some(node), None].into_iter().filter_map(|of| image.broker_configs(of));
    defaults
        .try_for_each(|it| Scope::Broker.check_known(it))
        .map_err(|cause| Obstacle::Setting { of: "the brokers".into(), cause })
}

/// A checkpoint's name is `<end offset>-<epoch>.checkpoint`.
fn checkpoint(path: PathBuf) -> Option<(Offset, LeaderEpoch, PathBuf)> {
    let (end, epoch) = path.file_name()?.to_str()?.strip_suffix(".checkpoint")?.split_once('-')?;
    Some((Offset(end.parse().ok()?), LeaderEpoch(epoch.parse().ok()?), path))
}

fn read_checkpoint(path: &Path, end: Offset) -> Result<Image, Obstacle> {
    let contents = fs::read(path).map_err(unreadable(path))?;
    Image::from_checkpoint(contents.into(), end).map_err(|cause| Obstacle::Unreadable { path: path.to_owned(), cause })
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> StorageError {
    move |cause| StorageError::Io { action: "read", path: path.to_owned(), cause }
}
