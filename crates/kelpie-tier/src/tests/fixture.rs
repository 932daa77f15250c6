//! A store, replicas that share it, and a check of a replica against the batches that it was given.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kelpie_log::{Append, CacheLimits, Caches, DataDir, Found, Io, Limit, Log, LogConfig, PartitionName, Retention};
use kelpie_wire::batch::{Batch, BatchBuilder, Codec};
use kelpie_wire::{LeaderEpoch, NodeId, Offset, Timestamp, Uuid};
use tempfile::TempDir;

use super::weather::Forecast;
use crate::archive::retrying;
use crate::manifest::Entry;
use crate::{Archive, Store, Tier, TierError, TierManager, TierParams};

pub(super) const TOPIC: Uuid = Uuid([7; 16]);
pub(super) const NOW: Timestamp = Timestamp(10_000);
pub(super) const KEEP_LITTLE: Retention = Retention { age: None, bytes: Some(1) };
pub(super) const CONFIG: LogConfig = LogConfig {
    segment_bytes: 3000,
    segment_age: Duration::MAX,
    segment_age_jitter: Duration::ZERO,
    index_bytes: 1 << 20,
    index_interval_bytes: 500,
};

/// Real syncs would only take time.
pub(super) fn scratch() -> TempDir {
    TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap()
}

pub(super) struct Held(pub(super) Log);

impl AsRef<Log> for Held {
    fn as_ref(&self) -> &Log {
        &self.0
    }
}

pub(super) struct Replica {
    pub(super) log: Arc<Held>,
    pub(super) archive: Arc<Archive>,
    pub(super) manager: TierManager,
    pub(super) params: TierParams,
    pub(super) config: LogConfig,
    /// All that was ever appended.
    pub(super) batches: Vec<Batch>,
    store: PathBuf,
    disk: TempDir,
}

impl Replica {
    /// An empty one that leads in epoch 0, and keeps only its active segment.
    pub(super) fn new(store: &TempDir) -> Self {
        let params = TierParams {
            epoch: LeaderEpoch(0),
            metadata_offset: Offset(5),
            recovered_to: None,
            recovered_in: None,
            config: CONFIG,
            retention: Retention::default(),
            local_retention: Some(KEEP_LITTLE),
            now: NOW,
        };
        Self::start(store.path().into(), scratch(), params, Vec::new())
    }

    /// It comes back with nothing in memory, and leads in the next epoch.
    pub(super) fn crash(self) -> Self {
        self.crash_and(|_| ())
    }

    /// The same, and lets `meanwhile` at the partition's folder.
    pub(super) fn crash_and(self, meanwhile: impl FnOnce(&Path)) -> Self {
        let Self { log, manager, mut params, batches, store, disk, .. } = self;
        drop((log, manager));
        meanwhile(&disk.path().join("t-0"));
        params.epoch.0 += 1;
        Self::start(store, disk, params, batches)
    }

    fn start(store: PathBuf, disk: TempDir, params: TierParams, batches: Vec<Batch>) -> Self {
        let directory = DataDir::open_all(&[disk.path().into()], NodeId(1), Some("c"), 0).unwrap().remove(0);
        let caches = Caches::new(CacheLimits { open_files: 100, index_bytes: 1 << 20, tail_bytes: 0 });
        let name = PartitionName { topic: "t".into(), index: 0 };
        let log = match directory.folder(&name).exists() {
            true => Log::open(&directory, name, &CONFIG, &caches, NOW),
            false => Log::create(&directory, name, TOPIC, &caches, NOW),
        };
        let log = Arc::new(Held(log.unwrap()));
        directory.mark_in_use().unwrap();
        log.0.presume_tier().unwrap();
        log.0.begin_epoch(params.epoch).unwrap();
        let objects = Store::at(&format!("file://{}", store.display()), None, "c").unwrap();
        let archive = Archive::new(&Tier::new(objects, 256 << 10, kelpie_host::threads::Spawner::current()), TOPIC, 0);
        let manager = TierManager::new(&archive, Arc::clone(&log) as _);
        Self { log, archive, manager, params, config: CONFIG, batches, store, disk }
    }

    pub(super) fn weather(&self, forecast: Forecast) {
        *self.archive.tier.store.weather.0.lock() = forecast;
    }

    pub(super) fn append(&mut self, mut batch: Batch) -> Offset {
        let appended = self.log.0.append(batch.clone(), Append::new(self.params.epoch, NOW), &self.config).unwrap();
        (batch.header.base_offset, batch.header.leader_epoch) = (appended.base_offset, self.params.epoch);
        self.batches.push(batch);
        appended.base_offset
    }

    /// Appends batches of about 1,000 bytes, two to a segment. Each has one record, whose time is its offset.
    pub(super) fn fill(&mut self, count: usize) {
        for _ in 0..count {
            self.append(batch_of(&[self.end().0], 1000, Codec::None));
        }
    }

    /// Runs a leader's rounds until there is nothing to do.
    pub(super) async fn settle(&mut self) -> Result<(), TierError> {
        while self.manager.lead(self.params).await? {}
        Ok(())
    }

    /// Deletes records as a broker does before it answers.
    pub(super) fn delete_before(&self, offset: i64) {
        self.log.0.delete_before(Offset(offset), NOW).unwrap();
        self.log.0.directory().save_log_starts().unwrap();
    }

    pub(super) fn starts(&self) -> [i64; 2] {
        [self.log.0.peek().start().0, self.log.0.peek().local_start().0]
    }

    pub(super) fn end(&self) -> Offset {
        self.log.0.peek().end().offset()
    }

    /// The batches from `from` on, in both tiers.
    pub(super) async fn replay(&self, mut from: Offset, max_bytes: usize) -> Result<Vec<Batch>, TierError> {
        let (view, mut batches) = (self.log.0.view(), Vec::new());
        while from < view.local_start() {
            let reading = retrying(|| self.archive.read(from..view.local_start())).await?.unwrap();
            let (mut bytes, count) = (reading.take(Limit { max_bytes, at_least_one: true }), batches.len());
            let size = bytes.0.len();
            batches.extend(std::iter::from_fn(|| Batch::split_from(&mut bytes.0).ok()));
            assert!(bytes.0.is_empty() && (size <= max_bytes || batches.len() == count + 1));
            from = bytes.1;
        }
        batches.extend(view.batches(from).map(Result::unwrap));
        Ok(batches)
    }

    pub(super) async fn find_time(&self, time: i64) -> Result<Option<Found>, TierError> {
        let view = self.log.0.view();
        let tiered = view.start()..view.local_start();
        let found = if tiered.is_empty() { None } else { self.archive.find_time(Timestamp(time), tiered).await? };
        Ok(found.or_else(|| view.find_time(Timestamp(time), view.end(), Io::Blocking).unwrap()))
    }

    /// Reads and looks up, and compares with what was appended.
    pub(super) async fn check(&self, random: &mut fastrand::Rng) {
        let (view, [start, local_start]) = (self.log.0.view(), self.starts().map(Offset));
        let from = Offset(random.i64(start.0..=self.end().0));
        for from in [start, from] {
            let expected: Vec<_> = self.batches.iter().filter(|it| it.header.next_offset() > from).cloned().collect();
            assert!(self.replay(from, random.usize(..4000)).await.unwrap() == expected, "from {from}");
        }
        let records = self.batches.iter().flat_map(|batch| {
            let (records, leader_epoch) = (batch.records().unwrap().into_iter(), batch.header.leader_epoch);
            records.map(move |it| Found { offset: it.offset, timestamp: it.timestamp, leader_epoch })
        });
        let live: Vec<_> = records.filter(|record| record.offset >= view.start()).collect();
        for time in [0, random.i64(0..110), random.i64(90..110)] {
            let expected = live.iter().find(|record| record.timestamp.0 >= time).copied();
            assert_eq!(self.find_time(time).await.unwrap(), expected, "time {time}");
        }
        if start < local_start {
            let tiered = live.iter().rev().filter(|record| record.offset < local_start);
            let newest = self.archive.find_max_timestamp(Timestamp(0), start..local_start).await.unwrap();
            assert_eq!(newest, tiered.max_by_key(|record| record.timestamp).copied());
        }
    }

    /// The store has one manifest, and just the segments that it names.
    pub(super) fn check_nothing_leaks(&self) {
        let (manifests, segments): (Vec<_>, Vec<_>) =
            self.files().into_iter().partition(|it| it.parent().unwrap().ends_with("manifests"));
        assert_eq!(manifests.len(), 1, "{manifests:?}");
        let stems = segments.iter().map(|path| path.file_prefix().unwrap().to_str().unwrap().to_owned());
        assert_eq!(BTreeSet::from_iter(stems), self.archive.manifest().entries.iter().map(Entry::stem).collect());
    }

    /// The first offset of each batch that has been set aside.
    pub(super) fn set_aside(&self) -> Vec<i64> {
        let paths = |folder: &Path| BTreeSet::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        let folders = paths(self.disk.path()).into_iter().filter(|path| !path.ends_with("t-0") && path.is_dir());
        let segments =
            folders.flat_map(|folder| paths(&folder)).filter(|it| it.extension().is_some_and(|it| it == "log"));
        let batches = segments.flat_map(|path| {
            let mut bytes = std::fs::read(path).unwrap().into();
            std::iter::from_fn(move || Batch::split_from(&mut bytes).ok())
        });
        batches.map(|batch| batch.header.base_offset.0).collect()
    }

    /// All that are in the store, in order, but for its id.
    pub(super) fn files(&self) -> BTreeSet<PathBuf> {
        fn walk(folder: &Path) -> BTreeSet<PathBuf> {
            let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
            paths.flat_map(|path| if path.is_dir() { walk(&path) } else { [path].into() }).collect()
        }
        walk(&self.store).into_iter().filter(|path| !path.ends_with("kelpie-store")).collect()
    }
}

pub(super) fn batch_of(times: &[i64], value_bytes: usize, codec: Codec) -> Batch {
    let mut builder = BatchBuilder::default();
    times.iter().for_each(|&time| builder.push(Timestamp(time), None, Some(&vec![time as u8; value_bytes])));
    builder.finish_compressed(codec.into())
}
