//! The partitions' folders: their names, the topic ids in them, and their removal.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kelpie_host::{fs, random};
use kelpie_wire::{LeaderEpoch, Offset, Uuid};

use super::DataDir;
use crate::error::Doing;
use crate::file_names::{self, LOG, SUMMARY};
use crate::synced::{self, SyncedPoint};
use crate::{Epochs, StorageError, epochs, files};

/// Two lines: `version: 0` and `topic_id: <id>`.
pub(super) const TOPIC_ID_FILE: &str = "partition.metadata";
const DELETED: &str = "-delete";
pub(super) const STRAY: &str = "-stray";
/// The longest name that file systems take.
pub(super) const MAX_NAME_BYTES: usize = 255;

/// A topic's name and a partition's number, which are also the name of its folder: `orders-0`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionName {
    /// A legal topic name, which is safe in a path.
    pub topic: Arc<str>,
    /// The partition's number.
    pub index: i32,
}

impl PartitionName {
    /// The partition that a folder of this name is for.
    pub fn of_folder(folder: &str) -> Option<Self> {
        let (topic, index) = folder.rsplit_once('-')?;
        Some(Self { topic: topic.into(), index: index.parse().ok()? }).filter(|name| name.to_string() == folder)
    }
}

impl fmt::Display for PartitionName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.topic, self.index)
    }
}

/// How far the segments that a folder still has reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Remains {
    /// The offset after the last synced record.
    pub end: Offset,
    /// The leader epoch of that record.
    pub epoch: Option<LeaderEpoch>,
}

/// A partition's folder that has been set aside.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StrayFolder {
    /// Where it is.
    pub path: PathBuf,
    /// Its topic.
    pub topic_id: Uuid,
    /// Its partition's number.
    pub index: i32,
    /// How far it reaches.
    pub remains: Remains,
}

impl DataDir {
    /// The partitions that have a folder here. Finishes any deletion that a crash interrupted.
    pub fn partitions(&self) -> Result<Vec<PartitionName>, StorageError> {
        let mut partitions = Vec::new();
        for folder in files::names_in(&self.path).doing("list", &self.path)? {
            let path = self.path.join(&folder);
            if folder.ends_with(DELETED) && fs::is_dir(&path) {
                fs::remove_dir_all(&path).doing("remove", &path)?;
            } else {
                partitions.extend(PartitionName::of_folder(&folder).filter(|_| fs::is_dir(&path)));
            }
        }
        Ok(partitions)
    }

    /// The id of the topic that a folder was made for. `None` if a crash came before it had one, or any synced records.
    pub fn topic_id(&self, name: &PartitionName) -> Result<Option<Uuid>, StorageError> {
        topic_id_in(&self.folder(name))
    }

    /// As [`Self::topic_id`], where a topic of that name has the id `expected`.
    ///
    /// Ids are random, so one that is nearly the same is no other topic's. It is this one's, and damaged.
    pub fn topic_id_near(&self, name: &PartitionName, expected: Uuid) -> Result<Option<Uuid>, StorageError> {
        let found = self.topic_id(name)?;
        let differing_bytes = |id: Uuid| id.0.iter().zip(expected.0).filter(|&(&own, other)| own != other).count();
        // One character of the text is six bits.
        if matches!(found.map(differing_bytes), Some(1 | 2)) {
            let (path, cause) = (self.folder(name).join(TOPIC_ID_FILE), format!("the topic's id is {expected}"));
            return Err(StorageError::Damaged { path, position: 0, cause });
        }
        Ok(found)
    }

    /// Whether any segment in a partition's folder has something in it.
    pub fn has_records(&self, name: &PartitionName) -> Result<bool, StorageError> {
        has_records_in(&self.folder(name))
    }

    /// What is left of a partition that cannot be opened. `None` if it has no segment.
    pub fn remains(&self, name: &PartitionName) -> Result<Option<Remains>, StorageError> {
        remains_in(&self.folder(name))
    }

    /// The folders that [`Self::set_aside`] has renamed. One without a topic id or a segment is left out.
    pub fn stray_folders(&self) -> Result<Vec<StrayFolder>, StorageError> {
        let describe = |name: String| {
            let (partition, random) = name.strip_suffix(STRAY)?.rsplit_once('.')?;
            u128::from_str_radix(random, 16).ok()?;
            let (index, path) = (PartitionName::of_folder(partition)?.index, self.path.join(&name));
            Some(StrayFolder { topic_id: topic_id_in(&path).ok()??, index, remains: remains_in(&path).ok()??, path })
        };
        Ok(files::names_in(&self.path).doing("list", &self.path)?.into_iter().filter_map(describe).collect())
    }

    /// Whether a partition that has lost files still has the last segment that it wrote.
    pub fn has_end_of(&self, name: &PartitionName) -> Result<bool, StorageError> {
        let folder = self.folder(name);
        if !fs::exists(&folder) || self.check_not_outdated(name).is_err() {
            return Ok(false);
        }
        let last_base = self.last_base(name)?;
        Ok(last_base.is_some() && SyncedPoint::beyond(&folder, last_base).is_none())
    }

    /// The base offset of the last segment in a partition's folder, if it has any.
    pub fn last_base(&self, name: &PartitionName) -> Result<Option<Offset>, StorageError> {
        last_base_in(&self.folder(name))
    }

    /// The last leader epoch that a partition's folder has recorded.
    pub fn latest_epoch(&self, name: &PartitionName) -> Option<LeaderEpoch> {
        Epochs::read(&self.folder(name))?.latest()
    }

    /// Deletes the folders that were set aside for topics which have been deleted since, and gives their paths.
    pub fn remove_strays(&self, is_deleted: impl Fn(Uuid) -> bool) -> Result<Vec<PathBuf>, StorageError> {
        let mut removed = Vec::new();
        for folder in files::names_in(&self.path).doing("list", &self.path)? {
            let Some(stem) = folder.strip_suffix(STRAY) else { continue };
            let (path, doomed) = (self.path.join(&folder), self.path.join(format!("{stem}{DELETED}")));
            if topic_id_in(&path).is_ok_and(|id| id.is_some_and(&is_deleted)) {
                // Or a crash could leave its records without the id. The longest names have no room for the other ending.
                let doomed = if fs::rename(&path, &doomed).is_ok() { &doomed } else { &path };
                self.remove_condemned(doomed)?;
                removed.push(path);
            }
        }
        Ok(removed)
    }

    /// Renames a folder that no topic owns, as Kafka does, so that an operator can decide what becomes of it.
    pub fn set_aside(&self, name: &PartitionName) -> Result<PathBuf, StorageError> {
        self.move_away(name, STRAY)
    }

    /// Deletes a partition's folder, which no [`Log`](crate::Log) may have open.
    pub fn remove(&self, name: &PartitionName) -> Result<(), StorageError> {
        self.remove_condemned(&self.condemn(name)?)
    }

    /// Renames a folder that is about to be removed, so that a crash leaves the whole partition or none of it.
    pub(crate) fn condemn(&self, name: &PartitionName) -> Result<PathBuf, StorageError> {
        self.move_away(name, DELETED).inspect(|_| self.strike_from_ledger(name))
    }

    pub(crate) fn remove_condemned(&self, doomed: &Path) -> Result<(), StorageError> {
        // Or a power cut could bring back the old name, with some of the files. Empty partitions go quickly without.
        if has_records_in(doomed)? {
            self.sync_path(&self.path)?;
        }
        fs::remove_dir_all(doomed).doing("remove", doomed)
    }

    /// Where a partition's folder is, or would be.
    pub fn folder(&self, name: &PartitionName) -> PathBuf {
        self.path.join(name.to_string())
    }

    /// Makes a folder for `fill` to complete, or leaves none.
    ///
    /// It is not synced until it has records, so that thousands are made quickly.
    pub(crate) fn create_folder<T>(
        &self,
        name: &PartitionName,
        topic_id: Uuid,
        fill: impl FnOnce(&Path) -> Result<T, StorageError>,
    ) -> Result<T, StorageError> {
        let (folder, contents) = (self.folder(name), topic_id_text(topic_id));
        fs::create_dir(&folder).doing("create", &folder)?;
        // An earlier topic of this name must not pass its offsets on. Until that is saved, the folder has no id.
        self.forget_offsets(name);
        self.save_log_starts()
            .and_then(|()| self.save_compacted())
            .and_then(|()| self.save_high_watermarks())
            .and_then(|()| fs::write(folder.join(TOPIC_ID_FILE), contents).doing("write in", &folder))
            .and_then(|()| fill(&folder))
            .inspect_err(|_| drop(fs::remove_dir_all(&folder)))
    }

    /// Makes a folder, its topic id and the names in it survive a power cut.
    pub(crate) fn sync_folder(&self, name: &PartitionName) -> Result<(), StorageError> {
        let folder = self.folder(name);
        [&folder.join(TOPIC_ID_FILE), &folder, &self.path].into_iter().try_for_each(|path| self.sync_path(path))
    }

    fn move_away(&self, name: &PartitionName, suffix: &str) -> Result<PathBuf, StorageError> {
        let ending = format!("-{}.{:032x}{suffix}", name.index, random::rng().u128(..));
        let topic = &name.topic[..name.topic.floor_char_boundary(MAX_NAME_BYTES - ending.len())];
        let (from, to) = (self.folder(name), self.path.join(format!("{topic}{ending}")));
        self.using_reserve(|| fs::rename(&from, &to)).doing("rename", &from)?;
        self.forget_offsets(name);
        Ok(to)
    }
}

fn topic_id_text(topic_id: Uuid) -> String {
    format!("version: 0\ntopic_id: {topic_id}")
}

pub(crate) fn topic_id_in(folder: &Path) -> Result<Option<Uuid>, StorageError> {
    let path = folder.join(TOPIC_ID_FILE);
    let contents = files::if_present(fs::read(&path)).doing("read", &path)?.unwrap_or_default();
    let parse = |text: &str| text.strip_prefix("version: 0\ntopic_id: ")?.trim_end().parse().ok();
    if let Some(id) = parse(&String::from_utf8_lossy(&contents)) {
        return Ok(Some(id));
    }
    // Records that nobody has synced may reach the disk before the id does. A checkpoint's files never do.
    let is_unfinished = contents.len() < topic_id_text(Uuid::ZERO).len() || contents.contains(&0);
    let is_checkpoints = |name: &String| {
        [epochs::FILE_NAME, synced::FILE_NAME].contains(&name.as_str())
            || matches!(file_names::parse_name(name), Some((_, SUMMARY)))
    };
    let is_new = is_unfinished && !files::names_in(folder).doing("list", folder)?.iter().any(is_checkpoints);
    if !is_new && has_records_in(folder)? {
        return Err(StorageError::Damaged { path, position: 0, cause: "it does not name the topic's id".into() });
    }
    Ok(None)
}

fn remains_in(folder: &Path) -> Result<Option<Remains>, StorageError> {
    Ok(last_base_in(folder)?.map(|base| {
        let end = SyncedPoint::of_last_segment(folder, base).next_offset;
        Remains { end, epoch: Epochs::read(folder).and_then(|epochs| epochs.at(end + -1)) }
    }))
}

pub(super) fn last_base_in(folder: &Path) -> Result<Option<Offset>, StorageError> {
    let names = files::names_in(folder).doing("list", folder)?;
    let parsed = names.iter().filter_map(|name| file_names::parse_name(name));
    Ok(parsed.filter_map(|(base, kind)| (kind == LOG).then_some(base)).max())
}

fn has_records_in(folder: &Path) -> Result<bool, StorageError> {
    let has_records = |name: &String| {
        name.ends_with(".log") && !fs::metadata(folder.join(name)).is_ok_and(|segment| segment.len() == 0)
    };
    Ok(files::names_in(folder).doing("list", folder)?.iter().any(has_records))
}
