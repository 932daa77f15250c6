//! The committed batches as an ordinary log, `__cluster_metadata-0`, which Kafka's tools and our fetch path can read.
//!
//! The snapshot and the journal hold all that it does. So appends are not synced, one that fails is tried again
//! later, and a log that is not sound is thrown away and begun again where the snapshot ends.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::fs;
use kelpie_host::threads::spawn_blocking;
use kelpie_log::{Append, AppendError, CacheLimits, Caches, Log, LogConfig, Origin, Retention, StorageError, View};
use kelpie_metadata::METADATA_TOPIC_ID;
use kelpie_settings::ClusterSettings;
use kelpie_wire::batch::Batch;
use kelpie_wire::{Bytes, Offset};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::files::{CHECKPOINT, Layout};
use super::now;

/// Segments are small, because every start reads them all.
const SEGMENT_BYTES: u64 = 1 << 20;
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
enum DerivedError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Append(#[from] AppendError),
    #[error("it has a gap or a bad batch at offset {0}")]
    Unsound(Offset),
}

/// A handle whose methods do their disk work off the runtime's thread, and never fail.
#[derive(Clone)]
pub(super) struct DerivedLog {
    writer: Arc<Mutex<Writer>>,
    views: watch::Sender<Option<Arc<View>>>,
    is_behind: watch::Sender<bool>,
}

struct Writer {
    layout: Layout,
    config: LogConfig,
    /// What is kept behind a snapshot, so that a reader who is a little late need not fetch the snapshot.
    retention: Retention,
    caches: Arc<Caches>,
    /// `None` until it can be begun again.
    log: Option<Log>,
    /// Applied, and waiting for the disk. A snapshot empties it.
    unwritten: VecDeque<Batch>,
}

impl DerivedLog {
    /// Opens the log, to continue from a snapshot that ends at `snapshot_end`. Blocks.
    pub(super) fn open(layout: Layout, settings: &ClusterSettings, snapshot_end: Offset) -> Self {
        let caches = Caches::new(CacheLimits { open_files: 4, index_bytes: 1 << 20, tail_bytes: 0 });
        let config = LogConfig {
            segment_bytes: SEGMENT_BYTES,
            segment_age: settings.metadata_segment_age,
            segment_age_jitter: Duration::ZERO,
            index_bytes: 1 << 20,
            index_interval_bytes: 4096,
        };
        let retention = Retention { age: None, bytes: Some(settings.metadata_retention_bytes) };
        let mut writer = Writer { layout, config, retention, caches, log: None, unwritten: VecDeque::new() };
        match writer.open_sound(snapshot_end) {
            Ok(log) => writer.log = Some(log),
            Err(error) => {
                tracing::warn!(%error, "rebuilding the metadata log");
                report(writer.ending_at(snapshot_end).map(drop));
            }
        }
        let views = watch::Sender::new(writer.log.as_ref().map(Log::view));
        Self { writer: Arc::new(Mutex::new(writer)), views, is_behind: watch::Sender::new(false) }
    }

    /// The log as it is after each change. `None` while it cannot be written.
    pub(super) fn views(&self) -> watch::Receiver<Option<Arc<View>>> {
        self.views.subscribe()
    }

    /// Appends the batches that it does not have yet. After a restart it has most of those that Raft applies again.
    pub(super) async fn append(&self, batches: Vec<Batch>) {
        self.with_writer(|writer| {
            writer.unwritten.extend(batches);
            report(writer.catch_up());
        })
        .await;
    }

    /// Appends what the disk has refused, since other brokers wait for it and there may be no next batch.
    pub(super) async fn keep_trying(&self) -> Infallible {
        loop {
            // The sender is `self`'s, so the wait cannot fail.
            let _ = self.is_behind.subscribe().wait_for(|&is_behind| is_behind).await;
            tokio::time::sleep(RETRY_INTERVAL).await;
            self.append(Vec::new()).await;
        }
    }

    /// Lets go of what a snapshot that ends at `snapshot_end` has made unnecessary. If that is ahead, it is everything.
    pub(super) async fn trim(&self, snapshot_end: Offset) {
        self.with_writer(move |writer| {
            writer.unwritten.clear();
            match &writer.log {
                // After a restart it may have batches that Raft has yet to apply again, and that the snapshot lacks.
                Some(log) if end_of(log) > snapshot_end => {}
                Some(log) if end_of(log) == snapshot_end => report(log.tidy(writer.retention, &writer.config, now())),
                _ => report(writer.ending_at(snapshot_end).map(drop)),
            }
            writer.caches.release_deleted();
        })
        .await;
    }

    pub(super) fn end_offset(&self) -> Option<Offset> {
        self.views.borrow().as_ref().map(|view| view.end().offset())
    }

    pub(super) async fn close(&self) {
        self.with_writer(|writer| {
            writer.unwritten.clear();
            report(writer.log.take().map_or(Ok(()), |log| log.close(&writer.config)));
        })
        .await;
    }

    async fn with_writer(&self, work: impl FnOnce(&mut Writer) + Send + 'static) {
        let Self { writer, views, is_behind } = self.clone();
        let change = move || {
            let writer = &mut *writer.lock();
            work(writer);
            views.send_replace(writer.log.as_ref().map(Log::view));
            is_behind.send_replace(!writer.unwritten.is_empty());
        };
        report(spawn_blocking(change).await);
    }
}

impl Writer {
    fn catch_up(&mut self) -> Result<(), DerivedError> {
        while let Some(batch) = self.unwritten.front().cloned() {
            let header = batch.header;
            if self.log.as_ref().is_none_or(|log| end_of(log) < header.next_offset()) {
                // It may use the disk's reserve, or other brokers would not hear of the deletion that frees the disk.
                let append = Append { origin: Origin::Coordinator, ..Append::new(header.leader_epoch, now()) };
                // A batch that is larger than a segment gets one to itself.
                let config = LogConfig { segment_bytes: SEGMENT_BYTES.max(header.size as u64), ..self.config };
                self.ending_at(header.base_offset)?.append(batch, append, &config)?;
            }
            self.unwritten.pop_front();
        }
        Ok(())
    }

    /// The log if it ends at `offset`, or else a new one that starts there.
    fn ending_at(&mut self, offset: Offset) -> Result<&Log, DerivedError> {
        let log = match self.log.take().filter(|log| end_of(log) == offset) {
            Some(log) => log,
            None => {
                let files = self.layout.kafka_files()?;
                let mut derived = files.iter().filter(|path| path.extension().is_none_or(|kind| kind != CHECKPOINT));
                derived.try_for_each(fs::remove_file)?;
                // An empty segment tells a log where it starts.
                fs::File::create(self.layout.root().join(format!("{:020}.log", offset.0)))?;
                self.open_log()?
            }
        };
        Ok(self.log.insert(log))
    }

    /// Opening a log trusts what it once synced. This one is small enough to check in full, and can be mended.
    fn open_sound(&self, snapshot_end: Offset) -> Result<Log, DerivedError> {
        let log = self.open_log()?;
        let mut next = log.peek().start().min(snapshot_end);
        for path in self.layout.kafka_files()?.iter().filter(|path| path.extension().is_some_and(|kind| kind == "log"))
        {
            let mut segment = Bytes::from(fs::read(path)?);
            while !segment.is_empty() {
                let batch = Batch::split_from(&mut segment).ok();
                let batch = batch.filter(|batch| batch.header.base_offset == next && batch.verify().is_ok());
                next = batch.ok_or(DerivedError::Unsound(next))?.header.next_offset();
            }
        }
        if next < snapshot_end || next != end_of(&log) { Err(DerivedError::Unsound(next)) } else { Ok(log) }
    }

    /// The folder was made for the journal, so it is given its topic id here and not by [`Log::create`].
    fn open_log(&self) -> Result<Log, DerivedError> {
        let (path, contents) =
            (self.layout.root().join("partition.metadata"), format!("version: 0\ntopic_id: {METADATA_TOPIC_ID}"));
        if fs::read(&path).ok().as_deref() != Some(contents.as_bytes()) {
            fs::write(&path, contents)?;
        }
        Ok(Log::open(&self.layout.directory, Layout::partition(), &self.config, &self.caches, now())?)
    }
}

fn end_of(log: &Log) -> Offset {
    log.peek().end().offset()
}

fn report(result: Result<(), impl std::fmt::Display>) {
    if let Err(error) = result {
        tracing::warn!(%error, "the metadata log will be brought up to date later");
    }
}
