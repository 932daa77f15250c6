//! A partition on disk, the log that is open on it, and ways to fill, read and damage them.

use std::fs::{self, File};
use std::io;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kelpie_log::{
    Append, Appended, CacheLimits, Caches, Cursor, DataDir, Io, Limit, Loaded, Log, LogConfig, PartitionName,
    Retention, StorageError, View,
};
use kelpie_wire::batch::{Attributes, Batch, BatchBuilder, ProducerStamp};
use kelpie_wire::{LeaderEpoch, NodeId, Offset, ProducerId, Timestamp, Uuid};
use tempfile::TempDir;

/// Long before any file was modified, so a segment without timestamps never looks old.
pub(crate) const NOW: Timestamp = Timestamp(10_000);
pub(crate) const TOPIC_ID: Uuid = Uuid([7; 16]);
pub(crate) const EPOCHS: &str = "leader-epoch-checkpoint";
pub(crate) const SYNCED_POINT: &str = "kelpie-synced";
pub(crate) const CLEANER_CHECKPOINT: &str = "cleaner-offset-checkpoint";
/// The size of a [`batch`].
pub(crate) const BATCH_BYTES: u64 = 1000;

/// Where a batch's header has the last bytes of its base offset, attributes, producer id, epoch and base sequence.
pub(crate) const PRODUCER_FIELDS: [u64; 5] = [7, 22, 50, 52, 56];

pub(crate) const PLAIN: Append = Append::new(LeaderEpoch(0), NOW);
pub(crate) const SYNCED: Append = Append { sync_every: Some(1), ..PLAIN };
pub(crate) const EVERYTHING: Limit = Limit { max_bytes: usize::MAX, at_least_one: true };
pub(crate) const ONE_BATCH: Limit = Limit { max_bytes: 0, at_least_one: true };
pub(crate) const KEEP_NOTHING: Retention = Retention { age: None, bytes: Some(0) };
pub(crate) const HARMS: [fn(&Path); 3] =
    [|path| fs::remove_file(path).unwrap(), |path| cut(path, 5), |path| flip(path, 5)];

/// A data directory with one partition. It outlives the logs that are opened on it.
pub(crate) struct Disk {
    root: TempDir,
    pub(crate) config: LogConfig,
    pub(crate) limits: CacheLimits,
}

/// An open log. Dropping it is a crash.
pub(crate) struct TestLog {
    log: Log,
    pub(crate) caches: Arc<Caches>,
    pub(crate) config: LogConfig,
}

impl Disk {
    /// One on which a segment takes so many [`batch`]es, and every batch but a segment's first is indexed.
    pub(crate) fn with_segments_of(batches: u64) -> Self {
        Self {
            root: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
            config: LogConfig {
                segment_bytes: batches * BATCH_BYTES,
                segment_age: Duration::MAX,
                segment_age_jitter: Duration::ZERO,
                index_bytes: 1 << 20,
                index_interval_bytes: 0,
            },
            limits: CacheLimits { open_files: 100, index_bytes: 1 << 20, tail_bytes: 1 << 20 },
        }
    }

    pub(crate) fn create(&self) -> TestLog {
        let (directory, caches) = (self.directory(), Caches::new(self.limits));
        TestLog { log: Log::create(&directory, name(), TOPIC_ID, &caches, NOW).unwrap(), caches, config: self.config }
    }

    /// Creates the log with so many [`batch`]es.
    pub(crate) fn filled(&self, batches: i64) -> TestLog {
        let log = self.create();
        log.fill(batches);
        log
    }

    /// Creates the log as one of several replicas, in epoch 0.
    pub(crate) fn replica(&self) -> TestLog {
        self.create().into_replica()
    }

    pub(crate) fn open_replica(&self) -> TestLog {
        self.open().into_replica()
    }

    pub(crate) fn try_open(&self) -> Result<TestLog, StorageError> {
        let (directory, caches) = (self.directory(), Caches::new(self.limits));
        let log = Log::open(&directory, name(), &self.config, &caches, NOW)?;
        directory.mark_in_use()?;
        Ok(TestLog { log, caches, config: self.config })
    }

    pub(crate) fn open(&self) -> TestLog {
        self.try_open().unwrap()
    }

    /// Why the log cannot be opened. Checks that trying left every segment as it was.
    pub(crate) fn refusal(&self) -> StorageError {
        let before = self.contents("log");
        let error = self.try_open().err().expect("the log should be refused");
        assert!(self.contents("log") == before, "a refused log was changed");
        error
    }

    pub(crate) fn root(&self) -> &Path {
        self.root.path()
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.root().join(name().to_string())
    }

    pub(crate) fn file(&self, offset: i64, kind: &str) -> PathBuf {
        self.folder().join(format!("{offset:020}.{kind}"))
    }

    /// The offsets in the names of the files of one kind, in order.
    pub(crate) fn offsets_of(&self, kind: &str) -> Vec<i64> {
        let paths = fs::read_dir(self.folder()).unwrap().map(|entry| entry.unwrap().path());
        let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == kind));
        let mut offsets: Vec<_> = paths.filter_map(|path| path.file_stem()?.to_str()?.parse().ok()).collect();
        offsets.sort();
        offsets
    }

    pub(crate) fn contents(&self, kind: &str) -> Vec<Vec<u8>> {
        self.offsets_of(kind).into_iter().map(|offset| fs::read(self.file(offset, kind)).unwrap()).collect()
    }

    /// Cuts a segment, as if the power had failed in a checkpoint that had written all its other files but not synced it.
    pub(crate) fn lose_end_of(&self, base: i64, len: u64) {
        cut(&self.file(base, "log"), len);
        fs::remove_file(self.file(base, "kelpie")).unwrap();
        fs::remove_file(self.folder().join(SYNCED_POINT)).unwrap();
    }

    /// Runs `work` while the reserve is given up, as it is on a full disk.
    pub(crate) fn while_full(&self, log: &Log, mut work: impl FnMut()) {
        let write = || match self.root().join("kelpie.reserve").exists() {
            true => Err(io::ErrorKind::StorageFull.into()),
            false => {
                work();
                Ok(())
            }
        };
        log.directory().using_reserve(write).unwrap();
    }

    /// Removes, cuts or spoils some of the files of these kinds, and perhaps the epoch file.
    pub(crate) fn damage_some(&self, kinds: &[&str], random: &mut fastrand::Rng) {
        let paths =
            kinds.iter().flat_map(|kind| self.offsets_of(kind).into_iter().map(|offset| self.file(offset, kind)));
        for path in paths.chain([self.folder().join(EPOCHS)]) {
            let len = path.metadata().map_or(0, |file| file.len());
            match random.u8(..8) {
                _ if len == 0 => {}
                0 => fs::remove_file(path).unwrap(),
                1 => cut(&path, random.u64(..len)),
                2 => flip(&path, random.u64(..len)),
                _ => {}
            }
        }
    }

    pub(crate) fn directory(&self) -> Arc<DataDir> {
        DataDir::open_all(&[self.root().to_owned()], NodeId(1), None, 4096).unwrap().remove(0)
    }
}

impl Deref for TestLog {
    type Target = Log;

    fn deref(&self) -> &Log {
        &self.log
    }
}

impl TestLog {
    pub(crate) fn put(&self, batch: Batch, append: Append) -> Appended {
        self.append(batch, append, &self.config).unwrap()
    }

    /// Appends batches whose time is their offset.
    pub(crate) fn fill(&self, batches: i64) {
        for _ in 0..batches {
            self.put(batch(self.view().end().offset().0), PLAIN);
        }
    }

    /// From the start to the high watermark.
    pub(crate) fn offsets(&self) -> Range<i64> {
        let view = self.view();
        view.start().0..view.high_watermark().offset().0
    }

    fn into_replica(self) -> Self {
        self.recall_high_watermark().unwrap();
        self.follow(PLAIN.leader_epoch).unwrap();
        self
    }

    /// Says that the other replicas have all before `offset`.
    pub(crate) fn commit(&self, offset: i64) {
        self.raise_high_watermark(Offset(offset), PLAIN.leader_epoch, Io::Blocking).unwrap();
    }

    pub(crate) fn cut_at(&self, offset: i64) {
        self.truncate(Offset(offset), PLAIN.leader_epoch, &self.config, NOW).unwrap();
    }

    pub(crate) fn retain(&self, retention: Retention) {
        self.tidy(retention, &self.config, NOW).unwrap();
    }

    /// Deletes records as a broker does before it answers.
    pub(crate) fn delete_records(&self, before: i64) {
        self.delete_before(Offset(before), NOW).unwrap();
        self.directory().save_log_starts().unwrap();
    }

    /// Deletes the partition and makes another of the same name.
    pub(crate) fn recreate(&self) -> Self {
        self.delete().unwrap();
        let log = Log::create(self.directory(), name(), Uuid([8; 16]), &self.caches, NOW).unwrap();
        Self { log, caches: Arc::clone(&self.caches), config: self.config }
    }

    pub(crate) fn stop(self) {
        self.close(&self.config).unwrap();
        self.directory().mark_clean_stop(1).unwrap();
    }

    pub(crate) fn crash(self) {}

    pub(crate) fn crash_after_sync(self) {
        self.sync_through(self.view().end().offset()).unwrap();
    }

    pub(crate) fn crash_after_checkpoint(self) {
        self.checkpoint().unwrap();
    }
}

pub(crate) fn name() -> PartitionName {
    PartitionName { topic: "orders".into(), index: 0 }
}

/// One record, in [`BATCH_BYTES`].
pub(crate) fn batch(time: i64) -> Batch {
    stamped(time, ProducerStamp::NONE)
}

/// A [`batch`] from an idempotent producer.
pub(crate) fn sequenced(base_sequence: i32) -> Batch {
    stamped(0, ProducerStamp { id: ProducerId(1), epoch: 0, base_sequence })
}

fn stamped(time: i64, producer: ProducerStamp) -> Batch {
    let mut builder = BatchBuilder::new(Attributes::default(), producer);
    builder.push(Timestamp(time), None, Some(&[b'x'; 930]));
    assert_eq!(builder.size() as u64, BATCH_BYTES);
    builder.finish()
}

/// One fetch that may see everything that has been appended.
pub(crate) fn fetch(view: &View, offset: i64, limit: Limit, cursor: &mut Cursor) -> Loaded {
    let place = view.locate(Offset(offset), view.end(), cursor, Io::Blocking).unwrap();
    view.load(place, limit, cursor, Io::Blocking).unwrap()
}

/// The batches, with their checksums checked.
pub(crate) fn batches_in(loaded: Loaded) -> Vec<Batch> {
    let mut bytes = loaded.into_bytes().unwrap();
    let batches = std::iter::from_fn(|| (!bytes.is_empty()).then(|| Batch::split_from(&mut bytes).unwrap()));
    batches.inspect(|batch| batch.verify().unwrap()).collect()
}

/// Checks that the view has these offsets, as [`TestLog::fill`] wrote them, and finds each by offset and by time.
#[track_caller]
pub(crate) fn assert_holds(view: &View, offsets: Range<i64>) {
    assert_eq!(view.start().0..view.end().offset().0, offsets);
    for offset in offsets {
        let header = batches_in(fetch(view, offset, ONE_BATCH, &mut Cursor::default()))[0].header;
        assert_eq!((header.base_offset.0, header.max_timestamp.0), (offset, offset));
        let found = view.find_time(Timestamp(offset), view.end(), Io::Blocking).unwrap();
        assert_eq!(found.map(|found| found.offset.0), Some(offset));
    }
}

pub(crate) fn cut(path: &Path, len: u64) {
    File::options().write(true).open(path).unwrap().set_len(len).unwrap();
}

pub(crate) fn extend(path: &Path, bytes: &[u8]) {
    fs::write(path, [&fs::read(path).unwrap(), bytes].concat()).unwrap();
}

pub(crate) fn flip(path: &Path, position: u64) {
    let mut contents = fs::read(path).unwrap();
    contents[position as usize] ^= 0xff;
    fs::write(path, contents).unwrap();
}
