//! The writing side of one partition.

mod append;
mod compaction;
mod flush;
mod journaling;
mod loss;
mod opener;
mod recovery;
mod replication;
mod retention;
mod set_aside;
mod tiering;
mod truncation;
mod unstable;

use std::collections::VecDeque;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use append::Appended;
use arc_swap::ArcSwap;
pub use compaction::Compaction;
use kelpie_host::random;
use kelpie_wire::{LeaderEpoch, Offset, ProducerId, Timestamp, Uuid};
use parking_lot::{Mutex, MutexGuard};
pub use retention::Retention;
pub use set_aside::SetAside;
pub use tiering::Resumption;
use unstable::Unstable;

use crate::producers::Producers;
use crate::segment::{Indexer, Segment, Summary};
use crate::view::Span;
use crate::{ActiveProducer, Boundary, Caches, DataDir, Epochs, PartitionName, StorageError, View};

/// How a log is cut into segments and indexed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LogConfig {
    /// The largest segment, under 2 GiB.
    pub segment_bytes: u64,
    /// The longest span of time in one segment.
    pub segment_age: Duration,
    /// Up to this much is taken off `segment_age`, so that logs do not all roll at once.
    pub segment_age_jitter: Duration,
    /// The largest index file.
    pub index_bytes: u64,
    /// The distance between index entries.
    pub index_interval_bytes: u64,
}

/// One partition on disk. Any thread may call it; changes take turns, and readers never wait for them.
#[derive(Debug)]
pub struct Log {
    published: ArcSwap<View>,
    directory: Arc<DataDir>,
    name: PartitionName,
    folder: PathBuf,
    caches: Arc<Caches>,
    /// `None` once the log is closed.
    writer: Mutex<Option<Writer>>,
    /// Whether a sync of the directory's file system covers the folder. Found out when it first matters.
    shares_file_system: OnceLock<bool>,
    /// Its slot in the directory's table of synced points, from its first sync on.
    slot_number: OnceLock<u32>,
    /// Held throughout a compaction.
    compacting: Mutex<()>,
    /// Tells a compaction to stop, because a truncation is waiting for it.
    awaits_compaction: AtomicBool,
    /// Whether the folder has lost its name, which may be another log's by now.
    deleted: AtomicBool,
}

/// What only the thread that changes the log needs.
#[derive(Debug)]
struct Writer {
    /// The next view.
    view: View,
    /// The epoch of the log's present leader. The batches of a log that was brought from elsewhere may have later ones.
    led_in: Option<LeaderEpoch>,
    indexer: Indexer,
    producers: Producers,
    unstable: Unstable,
    /// When the active segment was made or opened. Its age counts from here if its first batch has no time.
    active_since: Timestamp,
    /// The share of the jitter that the active segment takes.
    jitter: f64,
    /// Everything before this is on disk.
    synced: Boundary,
    /// The end of the last batch that readers may not see until it is synced.
    must_sync: Offset,
    /// How far the in-sync replicas reach. `None` if there are no others.
    replicated: Option<Boundary>,
    /// A start that the log has had, if it may start before its first segment.
    tiered_from: Option<Offset>,
    /// The bases of segments that have left the view and still have files, oldest first, and each until it is retired.
    doomed: VecDeque<(Offset, Option<Arc<Segment>>)>,
    saved: flush::Saved,
}

impl Writer {
    fn new(closed: Vec<Span>, active: Arc<Segment>, indexer: Indexer, now: Timestamp) -> Self {
        let summary = *indexer.summary();
        let active = Span::after(closed.last(), active, summary.size.into(), summary.max_timestamp);
        let end = Boundary { offset: summary.next_offset, position: active.end() };
        let view = View {
            generation: View::new_generation(),
            start: closed.first().unwrap_or(&active).segment.base,
            last_stable: end,
            high_watermark: end,
            end,
            closed: closed.into(),
            active,
            epochs: Arc::default(),
            tail: Arc::default(),
            transacting: Arc::default(),
        };
        Self {
            saved: flush::Saved::nothing(&view),
            view,
            led_in: None,
            indexer,
            producers: Producers::default(),
            unstable: Unstable::default(),
            active_since: now,
            jitter: random::rng().f64(),
            synced: end,
            must_sync: end.offset,
            replicated: None,
            tiered_from: None,
            doomed: VecDeque::new(),
        }
    }

    fn change_epochs(&mut self, change: impl FnOnce(&mut Epochs)) {
        change(Arc::make_mut(&mut self.view.epochs));
    }
}

impl Log {
    /// Makes an empty partition.
    pub fn create(
        directory: &Arc<DataDir>,
        name: PartitionName,
        topic_id: Uuid,
        caches: &Arc<Caches>,
        now: Timestamp,
    ) -> Result<Self, StorageError> {
        let segment =
            directory.create_folder(&name, topic_id, |folder| directory.create_segment(folder, Offset(0), caches))?;
        let writer = Writer::new(Vec::new(), segment, Indexer::resume(Offset(0), Summary::empty(Offset(0))), now);
        Ok(Self::new(directory, name, caches, writer))
    }

    fn new(directory: &Arc<DataDir>, name: PartitionName, caches: &Arc<Caches>, writer: Writer) -> Self {
        directory.release_leftovers(&name);
        Self {
            published: ArcSwap::from_pointee(writer.view.clone()),
            folder: directory.folder(&name),
            directory: Arc::clone(directory),
            name,
            caches: Arc::clone(caches),
            writer: Mutex::new(Some(writer)),
            shares_file_system: OnceLock::new(),
            slot_number: OnceLock::new(),
            compacting: Mutex::default(),
            awaits_compaction: AtomicBool::new(false),
            deleted: AtomicBool::new(false),
        }
    }

    /// The latest view, for a brief look.
    #[inline]
    pub fn peek(&self) -> impl Deref<Target = Arc<View>> {
        self.published.load()
    }

    /// The latest view, to keep.
    #[inline]
    pub fn view(&self) -> Arc<View> {
        self.published.load_full()
    }

    /// The directory that holds the log.
    #[inline]
    pub fn directory(&self) -> &Arc<DataDir> {
        &self.directory
    }

    /// The partition's name.
    pub fn name(&self) -> &PartitionName {
        &self.name
    }

    /// The idempotent producers that the log remembers, in the order of their ids. Waits for any change under way.
    pub fn producers(&self) -> Result<Vec<ActiveProducer>, StorageError> {
        Ok(self.writer()?.producers.active().collect())
    }

    /// The epoch of the coordinator that wrote a producer's last marker. Waits for any change under way.
    pub fn coordinator_epoch_of(&self, producer: ProducerId) -> Result<Option<LeaderEpoch>, StorageError> {
        Ok(self.writer()?.producers.coordinator_epoch_of(producer))
    }

    /// Starts a leader epoch at the end of the log, unless it is no newer than the latest.
    ///
    /// Appends in earlier epochs are refused from now on, so the new leader finds in the log all that the last one wrote.
    pub fn begin_epoch(&self, epoch: LeaderEpoch) -> Result<(), StorageError> {
        let mut writer = self.writer()?;
        writer.led_in = writer.led_in.max(Some(epoch));
        if writer.view.epochs.is_new(epoch) {
            let end = writer.view.end.offset;
            writer.change_epochs(|epochs| epochs.begin(epoch, end));
            self.publish(&mut writer);
        }
        Ok(())
    }

    /// Syncs the log and brings every derived file up to date. It takes no more changes, but can still be read.
    pub fn close(&self, config: &LogConfig) -> Result<(), StorageError> {
        // Held to the end, so that a deletion waits for the last write to the folder.
        let mut slot = self.writer.lock();
        let mut writer = slot.take().ok_or(StorageError::Closed)?;
        self.record_high_watermark(&writer);
        let mended = self.mend_indexes(&mut writer, config);
        writer.indexer.index_max_timestamp();
        self.checkpoint_now(&mut writer).and(mended)
    }

    /// Deletes the partition. Views that readers already have stay readable.
    pub fn delete(&self) -> Result<(), StorageError> {
        let mut writer = self.writer.lock();
        if self.deleted.load(Ordering::Relaxed) {
            return Ok(());
        }
        writer.take();
        self.let_go_of_files();
        let doomed = self.directory.condemn(&self.name)?;
        self.deleted.store(true, Ordering::Relaxed);
        if let Some(&number) = self.slot_number.get() {
            self.directory.synced_table().release(number);
        }
        self.directory.remove_condemned(&doomed)
    }

    /// As [`Self::delete`], but leaves the folder as it is. The log never touches it again, so its name may be reused.
    pub fn abandon(&self) {
        let mut writer = self.writer.lock();
        if !self.deleted.swap(true, Ordering::Relaxed) {
            if let Some(Err(error)) = writer.take().map(|writer| self.leave_journal(&writer)) {
                tracing::warn!(partition = %self.name, %error, "cannot sync a log that is given up");
            }
            self.let_go_of_files();
        }
    }

    fn let_go_of_files(&self) {
        // The last view must name a segment, but need not keep a file alive.
        let last = self.view();
        let offset = last.end.offset;
        let stand_in = Segment::new(&self.folder, offset, &Summary::empty(offset), &self.caches);
        let active = Span::after(None, stand_in, 0, Timestamp::NONE);
        let end = Boundary { offset, position: active.origin };
        let emptied = View {
            start: end.offset,
            last_stable: end,
            high_watermark: end,
            end,
            closed: Arc::default(),
            active,
            ..View::clone(&last)
        };
        self.published.store(Arc::new(emptied));

        let segments: Vec<_> = last.spans_from(0).map(|span| Arc::clone(&span.segment)).collect();
        drop(last);
        segments.into_iter().for_each(Segment::retire);
    }

    fn writer(&self) -> Result<impl std::ops::DerefMut<Target = Writer>, StorageError> {
        MutexGuard::try_map(self.writer.lock(), Option::as_mut).map_err(|_| StorageError::Closed)
    }

    /// Shows readers the writer's view, up to the first batch that is waiting for a sync or for other replicas.
    fn publish(&self, writer: &mut Writer) {
        let view = &mut writer.view;
        let durable = if writer.synced.offset >= writer.must_sync { view.end } else { writer.synced };
        view.high_watermark = view.high_watermark.max(writer.replicated.map_or(durable, |end| end.min(durable)));
        view.last_stable = writer.unstable.advance(view.start, view.high_watermark);
        view.assert_ordered();
        self.published.store(Arc::new(view.clone()));
    }
}
