//! Transactions, compaction and crashes, interleaved, and what a `read_committed` consumer must see through them.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;
use std::{fs, mem};

use fastrand::Rng;
use kelpie_log::{Append, CacheLimits, Compaction, Cursor, Io, Limit, View};
use kelpie_wire::batch::{Attributes, Codec, ProducerStamp, TxnResult};
use kelpie_wire::{Offset, Timestamp};

use super::interrupted::Files;
use crate::clients::{EAGER, Transactor, consume, word_of, words};
use crate::fixture::{Disk, EVERYTHING, PLAIN, TestLog};

const STEPS: usize = 150;

/// Records' words and times, by offset.
type Records = BTreeMap<Offset, (String, Timestamp)>;

struct History {
    random: Rng,
    disk: Disk,
    now: Timestamp,
    /// Each with the records of its open transaction.
    producers: [(Transactor, Records); 4],
    committed: Records,
    /// No compaction can have reached past this.
    compacted: Offset,
    cursor: Cursor,
}

pub(super) fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut disk = Disk::with_segments_of(random.u64(1..=3));
    disk.limits = CacheLimits { open_files: 2, index_bytes: random.choice([0, 1 << 20]).unwrap(), tail_bytes: 2000 };
    let producers = [Transactor::classic(0), Transactor::classic(1), Transactor::kip_890(2), Transactor::kip_890(3)];
    let (mut log, producers) = (disk.create(), producers.map(|producer| (producer, Records::new())));
    let (now, committed, cursor) = (Timestamp(1000), Records::new(), Cursor::default());
    let mut history = History { random, disk, now, producers, committed, compacted: Offset(0), cursor };
    for _ in 0..STEPS {
        history.now.0 += history.random.i64(0..20);
        match history.random.u8(..100) {
            0..20 => history.send_plain(&log),
            20..50 => history.send_transactional(&log),
            50..80 => history.end_transaction(&log),
            80..84 => log.checkpoint().unwrap(),
            84 => log.delete_records(history.random.i64(0..=log.view().last_stable().offset().0 / 2)),
            85..91 => history.compact(&log),
            91..96 => log = history.crash_while_compacting(log),
            _ => log = history.crash(log),
        }
        history.check(&log.view());
    }
}

fn key_of(word: &str) -> &str {
    word.split_once('=').map_or(word, |(key, _)| key)
}

impl History {
    /// The text of a batch, and its records if it is appended next.
    fn compose(&mut self, log: &TestLog) -> (String, Records) {
        let (random, end) = (&mut self.random, log.view().end().offset());
        let record = |delta| {
            let (key, value) = (random.u8(..20), random.lowercase().to_string().repeat(random.usize(..100)));
            (end + delta, (if random.u8(..5) == 0 { key.to_string() } else { format!("{key}={value}") }, self.now))
        };
        let records: Records = (0..=self.now.0 % 4).map(record).collect();
        (records.values().map(|(word, _)| &**word).collect::<Vec<_>>().join(" "), records)
    }

    fn send_plain(&mut self, log: &TestLog) {
        let ((text, records), codec) = (self.compose(log), self.random.choice(Codec::ALL).unwrap());
        let batch = words(Attributes::default(), ProducerStamp::NONE, &text, self.now.0, codec);
        log.put(batch, Append { keep_in_tail: true, ..PLAIN });
        self.committed.extend(records);
    }

    fn send_transactional(&mut self, log: &TestLog) {
        let (text, records) = self.compose(log);
        let (producer, pending) = self.random.choice(&mut self.producers).unwrap();
        producer.append.now = self.now;
        producer.send(log, &text);
        pending.extend(records);
    }

    fn end_transaction(&mut self, log: &TestLog) {
        let (producer, pending) = self.random.choice(&mut self.producers).unwrap();
        let txn_result = self.random.choice([TxnResult::Commit, TxnResult::Abort]).unwrap();
        producer.append.now = self.now;
        producer.end(log, txn_result);
        let records = mem::take(pending);
        self.committed.extend(records.into_iter().filter(|_| txn_result == TxnResult::Commit));
    }

    fn compact(&mut self, log: &TestLog) {
        let settings = Compaction {
            key_map_bytes: self.random.choice([200, 1 << 20]).unwrap(),
            delete_retention: Duration::from_millis(self.random.choice([0, 300]).unwrap()),
            max_lag: self.random.bool().then_some(Duration::ZERO),
            ..EAGER
        };
        log.clean(settings, self.now);
        let view = log.view();
        let bases = self.disk.offsets_of("log").into_iter().map(Offset);
        self.compacted = bases.filter(|&base| base <= view.last_stable().offset()).max().unwrap();

        let mut keys = HashMap::new();
        for record in consume(&view, view.start(), EVERYTHING, &mut self.cursor) {
            let earlier = keys.insert(record.key, record.offset).filter(|_| record.offset < self.compacted);
            assert_eq!(earlier, None, "the key at {} is still there twice", record.offset);
        }
    }

    fn crash_while_compacting(&mut self, log: TestLog) -> TestLog {
        log.checkpoint().unwrap();
        let before = Files::of(&self.disk);
        log.clean(EAGER, self.now);
        self.compacted = log.view().last_stable().offset();
        log.crash();
        before.interrupt(&self.disk, &mut self.random);
        let log = self.disk.open();
        let mut names = fs::read_dir(self.disk.folder()).unwrap().map(|entry| entry.unwrap().file_name());
        assert!(names.all(|name| name.to_str().unwrap().matches('.').count() <= 1), "a draft is left");
        log
    }

    fn crash(&mut self, log: TestLog) -> TestLog {
        // Only snapshots remember producers whose batches have been deleted.
        let kinds = ["snapshot", "index", "timeindex", "txnindex", "kelpie"];
        let kinds = &kinds[usize::from(log.offsets().start > 0)..];
        log.crash();
        self.disk.damage_some(kinds, &mut self.random);
        self.disk.open()
    }

    fn check(&mut self, view: &View) {
        let first_open = self.producers.iter().filter_map(|(_, pending)| pending.keys().next()).min();
        let last_stable = first_open.copied().unwrap_or(view.end().offset());
        assert_eq!(view.last_stable().offset(), last_stable);

        let everything = self.read(view, view.start());
        let stable = || self.committed.range(view.start()..last_stable);
        let latest: HashMap<_, _> = stable().map(|(&offset, (word, _))| (key_of(word), offset)).collect();
        assert!(everything.iter().all(|(offset, record)| self.committed.get(offset) == Some(record)), "not committed");
        for (offset, (word, _)) in stable() {
            let last = latest[key_of(word)];
            if everything.contains_key(offset) {
                assert!(everything.contains_key(&last), "{word} at {offset} has outlived its successor at {last}");
            } else {
                let is_removable = *offset < last || !word.contains('=');
                assert!(is_removable && *offset < self.compacted, "{word} at {offset} is lost");
            }
        }
        let from = Offset(self.random.i64(view.start().0..=last_stable.0));
        assert_eq!(self.read(view, from), everything.clone().split_off(&from), "from {from}");
        self.check_lookups(view);
    }

    fn read(&mut self, view: &View, from: Offset) -> Records {
        let limit = Limit { max_bytes: self.random.usize(..3000), at_least_one: true };
        let records = consume(view, from, limit, &mut self.cursor);
        assert!(records.is_sorted_by(|earlier, later| earlier.offset < later.offset));
        records.iter().map(|record| (record.offset, (word_of(record), record.timestamp))).collect()
    }

    /// They find the records that are still there, markers and aborted ones too, and no others.
    fn check_lookups(&mut self, view: &View) {
        let stored = view.batches(view.start()).flat_map(|batch| batch.unwrap().records().unwrap());
        let stored: Vec<_> = stored.filter(|record| record.offset >= view.start()).collect();
        let first_from = |time| stored.iter().find(|record| record.timestamp >= time).map(|record| record.offset);
        let time = Timestamp(self.random.i64(1000..=self.now.0));
        assert_eq!(view.find_time(time, view.end(), Io::Blocking).unwrap().map(|found| found.offset), first_from(time));
        let found = view.find_max_timestamp(view.end(), Io::Blocking).unwrap().map(|found| found.offset);
        assert_eq!(found, stored.iter().map(|record| record.timestamp).max().and_then(first_from));
    }
}
