//! Apache Kafka's metadata log on disk: reading it, and deciding whether a controller of ours can go on from it.

use std::io;
use std::path::{Path, PathBuf};

use kelpie_host::fs;
use kelpie_log::{Folder, PartitionName, StorageError};
use kelpie_metadata::records::{AbortTransactionRecord, FeatureLevelRecord, Record, UnregisterControllerRecord};
use kelpie_metadata::{
    Broker, ELR_VERSION_FEATURE, FEATURES, Image, KELPIE_VERSION, KELPIE_VERSION_FEATURE, METADATA_TOPIC,
    METADATA_VERSION, METADATA_VERSION_FEATURE, Partition, ReplayError, TRANSACTION_VERSION_FEATURE, Topic, voters_in,
};
use kelpie_settings::{ConfigError, Scope};
use kelpie_wire::batch::Batch;
use kelpie_wire::{Bytes, LeaderEpoch, NodeId, Offset};
use serde_json::Value;

/// Where Kafka before 4.4 keeps what `kafka-storage format` was given.
const BOOTSTRAP_FILE: &str = "bootstrap.checkpoint";
/// Kafka's controllers keep their vote in it and, if the quorum is static, its voters.
pub(crate) const QUORUM_STATE_FILE: &str = "quorum-state";

/// Why Kelpie cannot replace a Kafka node. Nothing has been changed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum Obstacle {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("the metadata in {path:?} cannot be read: {cause}")]
    Unreadable { path: PathBuf, cause: ReplayError },
    #[error(
        "Kafka's voters are nodes {}, and a majority of them must bring their metadata; list them all in \
         controller.quorum.voters or controller.quorum.bootstrap.servers, and start Kelpie on each",
        Vec::from_iter(.0.iter().map(NodeId::to_string)).join(", ")
    )]
    NoMajority(Vec<NodeId>),
    #[error(
        "broker {0} may still be running Kafka, which cannot follow Kelpie's controllers; start Kafka's controllers \
         again, and replace or stop that broker first"
    )]
    OtherBroker(NodeId),
    #[error(
        "this controller has metadata of Kafka's that the quorum which node {0} is in did not take over; if Kafka has \
         run since that was founded, empty the metadata.log.dir of each controller that was in it"
    )]
    NotTakenOver(NodeId),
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
    /// Those of Kafka's quorum.
    voters: Vec<NodeId>,
}

impl Stored {
    /// Reads the log in a data directory, which may be ours too. It is empty if there is none.
    pub fn read(directory: &Path) -> Result<Self, Obstacle> {
        let (folder, mut stored) = (directory.join(format!("{METADATA_TOPIC}-0")), Self::default());
        if fs::exists(&folder) {
            let entries = fs::read_dir(&folder).map_err(unreadable(&folder))?.flatten().map(|entry| entry.path());
            if let Some((end, epoch, path)) = entries.filter_map(checkpoint).filter(|(end, ..)| end.0 > 0).max() {
                stored = Self { epoch, ..read_checkpoint(&path, end)? };
            }
            Folder::open(&folder)?.read(stored.image.end_offset(), |batch| {
                stored.epoch = batch.header.leader_epoch;
                let replayed = stored.image.replay(&batch).and_then(|()| stored.note_voters(&batch));
                replayed.map_err(|cause| Obstacle::Unreadable { path: folder.clone(), cause })
            })?;
        }
        if stored.voters.is_empty() {
            stored.voters = static_voters(&folder).unwrap_or_else(|| stored.image.kafka_controllers().collect());
        }
        if stored.image.is_in_transaction() {
            stored.image.apply(AbortTransactionRecord {}.into()).expect("an abort always applies");
        }
        if stored.image.feature(METADATA_VERSION_FEATURE) == 0 {
            // Kafka has formatted the directory, and has yet to get further.
            let first = folder.join(format!("{:020}-{:010}.checkpoint", 0, 0));
            if let Some(path) = [directory.join(BOOTSTRAP_FILE), first].iter().find(|path| fs::exists(path)) {
                stored.image = read_checkpoint(path, stored.image.end_offset())?.image;
            }
        }
        Ok(stored)
    }

    fn note_voters(&mut self, batch: &Batch) -> Result<(), ReplayError> {
        if let Some(voters) = voters_in(batch)? {
            self.voters = voters;
        }
        Ok(())
    }

    /// Whether the best of these controllers' logs, which this is, is sure to have all that Kafka committed.
    pub(crate) fn check_majority(&self, holders: &[NodeId]) -> Result<(), Obstacle> {
        let present = self.voters.iter().filter(|voter| holders.contains(voter)).count();
        match self.voters.is_empty() || self.image.last_offset().is_none() || present > self.voters.len() / 2 {
            true => Ok(()),
            false => Err(Obstacle::NoMajority(self.voters.clone())),
        }
    }

    /// Whether a controller could go on from here, with its partitions in `directories` if it is a broker too.
    pub fn check_takeover(&self, node: NodeId, directories: &[PathBuf]) -> Result<(), Obstacle> {
        let (image, level) = (&self.image, self.image.feature(METADATA_VERSION_FEATURE));
        // The last voters to stop had no controller left to record that.
        let is_stopped = |id| id == node || self.voters.contains(&id) || image.live_broker(id).is_none();
        let is_ours = |broker: &Broker| broker.supports(KELPIE_VERSION_FEATURE, KELPIE_VERSION);
        if let Some(other) = image.brokers().find(|broker| !is_ours(broker) && !is_stopped(broker.id)) {
            return Err(Obstacle::OtherBroker(other.id));
        } else if level > METADATA_VERSION {
            return Err(Obstacle::TooNew(level));
        }
        image.brokers().map(|broker| broker.id).chain([node]).try_for_each(|id| check_broker(image, id))?;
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
        // Transactions that are open go on by the protocol that they began in, and the brokers' settings stay as they are.
        let is_kept = |name| matches!(name, TRANSACTION_VERSION_FEATURE | ELR_VERSION_FEATURE);
        let raised = FEATURES.into_iter().filter(|&(name, _)| !is_kept(name));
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

fn read_checkpoint(path: &Path, end: Offset) -> Result<Stored, Obstacle> {
    let mut contents = Bytes::from(fs::read(path).map_err(unreadable(path))?);
    let mut read = || {
        let mut stored = Stored { image: Image::from_checkpoint(contents.clone(), end)?, ..Stored::default() };
        while let Ok(batch) = Batch::split_from(&mut contents) {
            stored.note_voters(&batch)?;
        }
        Ok(stored)
    };
    read().map_err(|cause| Obstacle::Unreadable { path: path.to_owned(), cause })
}

fn static_voters(folder: &Path) -> Option<Vec<NodeId>> {
    let state: Value = serde_json::from_slice(&fs::read(folder.join(QUORUM_STATE_FILE)).ok()?).ok()?;
    let id = |voter: &Value| Some(NodeId(voter["voterId"].as_i64()?.try_into().ok()?));
    state["currentVoters"].as_array().filter(|voters| !voters.is_empty())?.iter().map(id).collect()
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> StorageError {
    move |cause| StorageError::Io { action: "read", path: path.to_owned(), cause }
}
