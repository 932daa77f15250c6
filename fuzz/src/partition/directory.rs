//! A small data directory with every kind of file in it, and all that is done with a changed one.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use kelpie_log::{
    AbortedTransaction, Append, CacheLimits, Caches, Compaction, Cursor, DataDir, Found, Io, Limit, Log, LogConfig,
    PartitionName, ReadError, Repair, Retention, Survey, View,
};
use kelpie_wire::batch::{Attributes, Batch, BatchBuilder, Marker, Producer, ProducerStamp, TxnResult};
use kelpie_wire::{Bytes, LeaderEpoch, NodeId, Offset, ProducerId, Timestamp, Uuid};

/// By their paths in the directory.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

/// The answers at each offset, unless there is an error.
pub(super) type Outcome = Vec<Option<Answers>>;

/// The batches from an offset on, the record at the time when that was written, and the aborts after it.
type Answers = (Bytes, Option<Found>, Vec<AbortedTransaction>);

const FOLDER: &str = "a-0";
const NOW: Timestamp = Timestamp(1000);
const BATCHES: i64 = 14;
const CONFIG: LogConfig = LogConfig {
    segment_bytes: 400,
    segment_age: Duration::MAX,
    segment_age_jitter: Duration::ZERO,
    index_bytes: 1 << 20,
    index_interval_bytes: 0,
};
const COMPACTION: Compaction = Compaction {
    min_dirty_ratio: 0.0,
    min_lag: Duration::ZERO,
    max_lag: None,
    delete_retention: Duration::ZERO,
    purge_before: Offset(i64::MAX),
    key_map_bytes: 4096,
};

/// Three segments and three epochs, with transactions that are aborted, committed and open.
pub(super) fn write() -> Files {
    let root = tempfile::tempdir().expect("there is a temporary directory");
    let directory = lock(root.path()).expect("it is empty");
    let log = Log::create(&directory, name(), Uuid([7; 16]), &caches(), NOW).expect("it is new");
    for offset in 0..BATCHES {
        let (id, step) = (ProducerId(offset / 4), offset % 4);
        let append = Append { verified_at: Some(Offset(offset)), ..Append::new(LeaderEpoch(offset as i32 / 5), NOW) };
        let txn_result = if id.0 == 1 { TxnResult::Commit } else { TxnResult::Abort };
        let marker = Marker { producer: Producer { id, epoch: 0 }, txn_result, coordinator_epoch: LeaderEpoch(0) };
        let stamp = ProducerStamp { id, epoch: 0, base_sequence: step as i32 - 1 };
        let appended = match step {
            0 => log.append(batch(Attributes::default(), ProducerStamp::NONE, offset), append, &CONFIG),
            3 => log.append_marker(marker, Append { now: Timestamp(offset), ..append }, &CONFIG),
            _ => log.append(batch(Attributes::TRANSACTIONAL, stamp, offset), append, &CONFIG),
        };
        appended.expect("it is in order");
    }
    log.close(&CONFIG).and_then(|()| directory.mark_clean_stop(1)).expect("the disk works");

    let mut files = Files::new();
    for folder in ["", &format!("{FOLDER}/")] {
        let entries = fs::read_dir(root.path().join(folder)).expect("it exists").flatten();
        let file =
            |it: fs::DirEntry| Some((format!("{folder}{}", it.file_name().display()), fs::read(it.path()).ok()?));
        files.extend(entries.filter_map(file));
    }
    for (kind, offset) in [("log-start", 1), ("cleaner", 0), ("replication", 10)] {
        files.insert(format!("{kind}-offset-checkpoint"), format!("0\n1\na 0 {offset}\n").into());
    }
    files
}

/// `None` if the log is not opened.
pub(super) fn exercise(files: &Files) -> Option<Outcome> {
    let root = tempfile::tempdir().expect("there is a temporary directory");
    let root = root.path();
    fs::create_dir(root.join(FOLDER)).expect("the disk works");
    files.iter().for_each(|(name, contents)| fs::write(root.join(name), contents).expect("the disk works"));
    let _ = Survey::of(root).map(|survey| survey.audit(&name()));
    let _ = Repair::plan(root, &name());

    let directory = lock(root)?;
    directory.topic_id(&name()).ok()?;
    let log = Log::open(&directory, name(), &CONFIG, &caches(), NOW).ok()?;
    let view = log.view();
    let outcome = (0..BATCHES).map(|step| read(&view, view.start() + step).ok()).collect();
    let _ = view.find_max_timestamp(view.end(), Io::Blocking);
    view.batches(view.start()).take_while(Result::is_ok).for_each(drop);

    let epoch = view.epochs().latest().unwrap_or_default();
    let retry = ProducerStamp { id: ProducerId(3), epoch: 0, base_sequence: 0 };
    for (attributes, stamp) in [(Attributes::TRANSACTIONAL, retry), (Attributes::default(), ProducerStamp::NONE)] {
        let _ = log.append(batch(attributes, stamp, BATCHES), Append::new(epoch, NOW), &CONFIG);
    }
    let _ = log.tidy(Retention::default(), &CONFIG, NOW);
    let _ = log.recall_high_watermark();
    let _ = log.compact(&COMPACTION, &CONFIG, NOW, &|| false);
    let _ = log.close(&CONFIG);
    Some(outcome)
}

fn read(view: &View, offset: Offset) -> Result<Answers, ReadError> {
    let (cursor, limit) = (&mut Cursor::default(), Limit { max_bytes: 200, at_least_one: true });
    let place = view.locate(offset, view.end(), cursor, Io::Blocking)?;
    let bytes = view.load(place, limit, cursor, Io::Blocking)?.into_bytes()?;
    let found = view.find_time(Timestamp(offset.0), view.end(), Io::Blocking)?;
    Ok((bytes, found, view.aborted(offset, view.last_stable().offset(), Io::Blocking)?))
}

fn batch(attributes: Attributes, stamp: ProducerStamp, time: i64) -> Batch {
    let mut builder = BatchBuilder::new(attributes, stamp);
    builder.push(Timestamp(time), Some(&[time as u8 % 3]), Some(b"v"));
    builder.finish()
}

fn lock(root: &Path) -> Option<Arc<DataDir>> {
    DataDir::open_all(&[root.to_owned()], NodeId(1), None, 0).ok()?.pop()
}

fn caches() -> Arc<Caches> {
    Caches::new(CacheLimits { open_files: 100, index_bytes: 1 << 20, tail_bytes: 1 << 20 })
}

fn name() -> PartitionName {
    PartitionName::of_folder(FOLDER).expect("it is one's name")
}
