//! A follower's life: copies with gaps and transactions in them, truncations, and a high watermark that waits.

use fastrand::Rng;
use kelpie_log::{Append, CacheLimits, Io, Retention};
use kelpie_wire::batch::{Attributes, Batch, BatchBuilder, Codec, Marker, Producer, ProducerStamp, TxnResult};
use kelpie_wire::{LeaderEpoch, Offset, ProducerId, Timestamp};

use super::check::{Consumer, compare};
use super::plain::Model;
use crate::fixture::{Disk, NOW, TestLog};

const STEPS: usize = 200;

struct History {
    random: Rng,
    disk: Disk,
    model: Model,
    epoch: LeaderEpoch,
    /// The high watermark that a start recalls.
    recorded: Offset,
}

pub(super) fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut disk = Disk::with_segments_of(random.choice([2, 4, 60]).unwrap());
    let mut one_of = |sizes: [usize; 2]| random.choice(sizes).unwrap();
    disk.config.index_interval_bytes = one_of([0, 500]) as u64;
    disk.limits =
        CacheLimits { open_files: one_of([1, 100]), index_bytes: one_of([0, 1 << 20]), tail_bytes: one_of([0, 5000]) };
    let (mut log, mut consumers) = (disk.create(), [(); 2].map(|()| Consumer::default()));
    let mut history = History { random, disk, model: Model::new(), epoch: LeaderEpoch(0), recorded: Offset(0) };
    log.set_replicated(true).unwrap();
    history.follow(&log);
    for _ in 0..STEPS {
        match history.random.u8(..100) {
            0..52 => history.copy(&log),
            52..70 => history.raise_high_watermark(&log),
            70..78 => history.checkpoint(&log),
            78..81 => history.follow(&log),
            81..84 => history.delete_before(&log),
            84..93 => history.truncate(&log),
            93 => history.restart_at(&log),
            _ => log = history.reopen(log),
        }
        let History { model, random, disk, .. } = &mut history;
        assert_eq!(disk.offsets_of("log"), model.segments.iter().map(|base| base.0).collect::<Vec<_>>());
        compare(&log.view(), model, &mut consumers, random);
        assert_eq!(log.producers().unwrap(), model.producers());
    }
}

impl History {
    fn new_batch(&mut self) -> (Batch, Option<Marker>) {
        let random = &mut self.random;
        let producer = Producer { id: ProducerId(random.i64(0..3)), epoch: random.i16(0..2) };
        let stamp = ProducerStamp { base_sequence: random.i32(0..1000), ..ProducerStamp::unsequenced(producer) };
        let mut builder = match random.u8(..8) {
            0..3 => {
                let txn_result = random.choice([TxnResult::Commit, TxnResult::Abort]).unwrap();
                let marker = Marker { producer, txn_result, coordinator_epoch: LeaderEpoch(random.i32(0..9)) };
                return (marker.to_batch(Timestamp(random.i64(0..NOW.0))), Some(marker));
            }
            3..6 => BatchBuilder::new(Attributes::TRANSACTIONAL, stamp),
            6 => BatchBuilder::new(Attributes::default(), ProducerStamp { id: ProducerId(3), ..stamp }),
            _ => BatchBuilder::default(),
        };
        for _ in 0..random.usize(1..=4) {
            builder.push(Timestamp(random.i64(0..NOW.0)), None, Some(&vec![random.u8(..); random.usize(..200)]));
        }
        (builder.finish_compressed(random.choice([Codec::None, Codec::Lz4]).unwrap().into()), None)
    }

    fn copy(&mut self, log: &TestLog) {
        let mut batches: Vec<_> = (0..self.random.usize(1..=3)).map(|_| self.new_batch()).collect();
        for (batch, _) in &mut batches {
            let has_gap = self.model.start < self.model.end && self.random.u8(..5) == 0;
            batch.header.base_offset = self.model.end + if has_gap { self.random.i64(1..5) } else { 0 };
            batch.header.leader_epoch = self.epoch;
            self.model.copy(batch.clone(), self.disk.config.segment_bytes);
        }
        let append = Append { keep_in_tail: self.random.bool(), ..Append::new(self.epoch, NOW) };
        assert_eq!(log.append_copies(&batches, append, &log.config).unwrap(), None);
    }

    /// A leader's high watermark is never inside a batch. It may be in a gap, or beyond this log's end.
    fn raise_high_watermark(&mut self, log: &TestLog) {
        let model = &mut self.model;
        let offset = model.batch_boundary(Offset(self.random.i64(model.high_watermark.0 - 2..model.end.0 + 3)));
        let raised = offset.clamp(model.high_watermark, model.end);
        assert_eq!(log.raise_high_watermark(offset, self.epoch, Io::Blocking).unwrap(), raised > model.high_watermark);
        model.high_watermark = raised;
    }

    fn checkpoint(&mut self, log: &TestLog) {
        log.checkpoint().unwrap();
        log.directory().save_high_watermarks().unwrap();
        self.recorded = self.model.high_watermark;
    }

    fn follow(&mut self, log: &TestLog) {
        self.epoch.0 += 1;
        if self.random.u8(..4) == 0 {
            // It leads for a while, and nothing is written.
            log.begin_epoch(self.epoch).unwrap();
            self.epoch.0 += 1;
        }
        log.follow(self.epoch).unwrap();
        self.model.forget_empty_epochs();
    }

    fn delete_before(&mut self, log: &TestLog) {
        self.model.start = Offset(self.random.i64(self.model.start.0..=self.model.high_watermark.0));
        log.delete_records(self.model.start.0);
        self.model.tidy(Retention::default());
    }

    fn truncate(&mut self, log: &TestLog) {
        let (model, random) = (&mut self.model, &mut self.random);
        let offset = match random.u8(..12) {
            0 => Offset((model.start.0 + random.i64(-2..=2)).max(0)),
            1 | 2 => *random.choice(&model.segments).unwrap(),
            3 => model.active() + -random.i64(0..=model.active().0.min(2)),
            4 => Offset(random.i64(model.start.0..=model.end.0)),
            _ => Offset(random.i64(model.high_watermark.0..=model.end.0 + 1)),
        };
        log.truncate(offset, self.epoch, &log.config, NOW).unwrap();
        model.truncate(offset);
        self.recorded = self.recorded.min(model.high_watermark);
        self.follow(log);
    }

    fn restart_at(&mut self, log: &TestLog) {
        let offset = Offset(self.random.i64(0..self.model.end.0 + 20));
        log.restart_at(offset, self.epoch, &log.config, NOW).unwrap();
        self.model = Model::starting_at(offset);
        self.recorded = self.recorded.min(offset);
    }

    fn reopen(&mut self, log: TestLog) -> TestLog {
        if self.random.bool() {
            log.stop();
            self.recorded = self.model.high_watermark;
        } else {
            log.crash();
        }
        let log = self.disk.open();
        log.recall_high_watermark().unwrap();
        self.model.high_watermark = self.recorded.max(self.model.start);
        self.follow(&log);
        log
    }
}
