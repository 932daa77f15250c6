//! What is done to the log, and what each step promises.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kelpie_blackout::Disk;
use kelpie_log::{Append, Compaction, Io, Log, LogConfig, Resumption, Retention};
use kelpie_wire::batch::{Attributes, Batch, Codec, Marker, Producer, ProducerStamp, TxnResult};
use kelpie_wire::{LeaderEpoch, Offset, ProducerId};

use super::node::{CONFIG, Node};
use super::promise::{Promise, records_of};
use super::{History, Life};
use crate::clients::{EAGER, words};
use crate::fixture::name;
use crate::model::plain::Model;

/// A producer snapshot with nobody in it.
const NO_PRODUCERS: &[u8] = b"\0\x01\x48\x67\x4b\xc7\0\0\0\0";

impl History {
    /// Takes a step, and gives what was promised while it was under way.
    pub(super) fn step(&mut self) -> Promise {
        let before = self.promise.clone();
        self.now.0 += self.random.i64(1..20);
        match (self.life, self.random.u8(..100)) {
            (_, 0..5) => self.sync(),
            (_, 5..50) => (0..self.random.u8(1..=3)).for_each(|_| self.write()),
            (_, 50..55) if self.is_journaled => self.tend_journal(),
            (_, 50..58) => self.checkpoint(),
            (_, 58..62) => self.take_role(),
            (_, 62..64) => return self.stop(),
            (_, 64..70) => self.delete_records(),
            (Life::Compacted, _) => self.compact(),
            (_, 70..78) => self.retain(),
            (Life::Leader, 78..86) => self.offload(),
            (Life::Leader, 86..90) => self.leave_tier(),
            (Life::Leader, 90..94) => return self.recreate(),
            (Life::Leader, _) => self.sync(),
            (Life::Follower, 78..88) => self.commit(),
            (Life::Follower, 88..97) => self.truncate(),
            (Life::Follower, _) => return self.start_afresh(),
        }
        before.until(&self.promise)
    }

    pub(super) fn take_role(&mut self) {
        self.epoch.0 += 1;
        self.story.push(format!("begin epoch {}", self.epoch));
        if self.life == Life::Follower {
            self.promise.committed.get_or_insert_default();
            self.node.log.follow(self.epoch).unwrap();
        } else {
            self.node.log.begin_epoch(self.epoch).unwrap();
        }
    }

    /// Producer 0 is idempotent, and 1 and 2 are transactional.
    fn new_batch(&mut self) -> (Batch, Option<Marker>) {
        let (random, producers) = (&mut self.random, self.promise.written.producers());
        let producer = Producer { id: ProducerId(random.i64(-1..3)), epoch: 0 };
        let known = producers.iter().find(|known| known.producer == producer);
        if known.is_some_and(|known| known.transaction_start.is_some()) && random.u8(..4) > 0 {
            let txn_result = random.choice([TxnResult::Commit, TxnResult::Abort]).unwrap();
            let marker = Marker { producer, txn_result, coordinator_epoch: self.epoch };
            return (marker.to_batch(self.now), Some(marker));
        }
        let base_sequence = known.and_then(|known| known.last_sequence).map_or(0, |last| last + 1);
        let stamp = ProducerStamp { base_sequence, ..ProducerStamp::unsequenced(producer) };
        let (attributes, stamp) = match producer.id.0 {
            -1 => (Attributes::default(), ProducerStamp::NONE),
            0 => (Attributes::default(), stamp),
            _ => (Attributes::TRANSACTIONAL, stamp),
        };
        let mut word = || match (random.u8(..5), random.u16(..)) {
            (key, ..15_000) => key.to_string(),
            (key, value) => format!("{key}={value}"),
        };
        let text = [word(), word()].join(" ");
        (words(attributes, stamp, &text, self.now.0 - random.i64(0..40), Codec::None), None)
    }

    /// Under `always`, `flush.messages` or `never`.
    fn write(&mut self) {
        let (mut batch, marker) = self.new_batch();
        let (log, end) = (&self.node.log, *self.promise.end.end());
        let sync_every = self.random.choice([None, None, None, Some(1), Some(5)]).unwrap();
        let sync_every = sync_every.or(self.is_journaled.then_some(1));
        let config =
            LogConfig { segment_bytes: CONFIG.segment_bytes * if self.is_journaled { 3 } else { 1 }, ..CONFIG };
        let append = Append { sync_every, verified_at: Some(end), ..Append::new(self.epoch, self.now) };
        let has_gap = self.life == Life::Follower && *self.promise.start.end() < end && self.random.u8(..5) == 0;
        (batch.header.base_offset, batch.header.leader_epoch) = (end + if has_gap { 3 } else { 0 }, self.epoch);
        let unsynced = match (self.life, marker) {
            (Life::Follower, _) => log.append_copies(&[(batch.clone(), marker)], append, &config),
            (_, Some(marker)) => log.append_marker(marker, append, &config).map(|appended| appended.unsynced),
            (_, None) => log.append(batch.clone(), append, &config).map(|appended| appended.unsynced),
        };
        let (unsynced, end) = (unsynced.unwrap(), batch.header.next_offset());
        unsynced.into_iter().for_each(|offset| sync_as_a_broker(log, offset));
        self.story.push(format!(
            "write {}..{end} by {}, {marker:?}, {unsynced:?}",
            batch.header.base_offset, batch.header.producer.id
        ));
        self.promise.written.copy(batch, u64::MAX);
        let is_synced = unsynced.is_some() || sync_every == Some(1);
        self.promise.end = if is_synced { end } else { *self.promise.end.start() }..=end;
    }

    fn sync(&mut self) {
        let (log, is_shared) = (&self.node.log, self.random.bool());
        self.story.push(format!("sync, shared: {is_shared}"));
        match is_shared {
            true => assert_eq!(log.directory().sync_together([log]), [true]),
            false => sync_as_a_broker(log, *self.promise.end.end()),
        }
        self.promise.note_synced();
    }

    fn tend_journal(&mut self) {
        self.story.push("tend the journal".into());
        let now = Instant::now() + Duration::from_secs(self.now.0 as u64);
        self.node.log.directory().tend_journal(now).unwrap();
    }

    fn checkpoint(&mut self) {
        self.story.push("checkpoint".into());
        self.node.log.checkpoint().unwrap();
        self.node.log.directory().save_high_watermarks().unwrap();
        self.promise.note_synced();
    }

    /// Stops cleanly, and starts again.
    fn stop(&mut self) -> Promise {
        self.story.push("stop and start".into());
        let before = self.promise.clone();
        self.node.log.close(&CONFIG).unwrap();
        self.node.log.directory().mark_clean_stop(1).unwrap();
        let disk = std::mem::replace(&mut self.node.disk, Disk::empty());
        self.node = Node::start(disk, before.topic_id, self.life);
        self.promise.note_synced();
        self.note_start(true);
        self.promise = self.promise.check(&self.node);
        self.take_role();
        before
    }

    /// Sometimes it is a client's second try, which finds nothing left to delete.
    fn delete_records(&mut self) {
        let (log, view) = (&self.node.log, self.node.log.view());
        let (start, limit) = (view.start(), view.high_watermark().offset());
        let offset = self.random.choice([start, limit, Offset(self.random.clone().i64(start.0..=limit.0))]).unwrap();
        let is_acknowledged = self.random.u8(..4) > 0;
        self.story.push(format!("delete before {offset}, acknowledged: {is_acknowledged}"));
        assert_eq!(log.delete_before(offset, self.now).unwrap(), offset);
        if is_acknowledged {
            log.directory().save_log_starts().unwrap();
        }
        self.note_start(is_acknowledged);
    }

    fn retain(&mut self) {
        let bytes = self.random.u64(..=self.node.log.view().size()) * self.random.u64(..2);
        self.story.push(format!("retain {bytes} bytes"));
        self.node.log.tidy(Retention { age: None, bytes: Some(bytes) }, &CONFIG, self.now).unwrap();
        self.note_start(false);
    }

    fn note_start(&mut self, is_acknowledged: bool) {
        let start = self.node.log.view().start();
        self.promise.start = if is_acknowledged { start } else { *self.promise.start.start() }..=start;
    }

    fn offload(&mut self) {
        let uploaded = Offset(self.random.i64(0..=self.promise.end.end().0));
        self.story.push(format!("offload before {uploaded}"));
        self.node.log.offload(uploaded, Retention { age: None, bytes: Some(0) }, self.now).unwrap();
        self.promise.offloaded = self.promise.offloaded.max(uploaded);
    }

    fn leave_tier(&mut self) {
        self.story.push("leave the tier".into());
        let start = self.node.log.view().start();
        self.node.log.leave_tier().unwrap();
        self.note_start(self.node.log.view().start() > start);
    }

    fn compact(&mut self) {
        let settings = Compaction {
            key_map_bytes: self.random.choice([100, 1 << 20]).unwrap(),
            delete_retention: Duration::ZERO,
            max_lag: self.random.bool().then_some(Duration::ZERO),
            ..EAGER
        };
        self.story.push("compact".into());
        self.node.log.compact(&settings, &CONFIG, self.now, &|| false).unwrap();
        // Whether the right ones went is for a consumer to say.
        let left = records_of(self.node.log.view().batches(Offset(0)).map(Result::unwrap), Offset(0));
        self.promise.compacted =
            (0..self.promise.end.end().0).map(Offset).filter(|it| !left.contains_key(it)).collect();
    }

    /// Deletes the topic, and makes another of its name. The metadata has the new one before the log hears of either.
    fn recreate(&mut self) -> Promise {
        self.story.push("delete the topic and make another".into());
        let Node { log, caches, .. } = &mut self.node;
        log.delete().unwrap();
        self.promise = Promise::new(self.promise.topic_id.0[0] + 1);
        *log = Log::create(&Arc::clone(log.directory()), name(), self.promise.topic_id, caches, self.now).unwrap();
        self.take_role();
        Promise { may_find_other_topic: true, ..self.promise.clone() }
    }

    fn commit(&mut self) {
        let (committed, end) = (self.promise.committed.unwrap(), *self.promise.end.end());
        let offset = self.boundary_from(committed.max(self.random.clone().choice([committed, end]).unwrap()));
        self.story.push(format!("commit {offset}"));
        self.node.log.raise_high_watermark(offset, self.epoch, Io::Blocking).unwrap();
        self.promise.committed = Some(offset.max(committed));
    }

    /// The end of the log, or the base of any batch from `lowest` on.
    fn boundary_from(&mut self, lowest: Offset) -> Offset {
        let bases = self.promise.written.batches.iter().map(|stored| stored.batch.header.base_offset);
        let offsets: Vec<_> = bases.filter(|&base| base >= lowest).chain([*self.promise.end.end()]).collect();
        self.random.choice(offsets).unwrap()
    }

    fn truncate(&mut self) {
        let offset = self.boundary_from(self.promise.committed.unwrap().max(*self.promise.start.end() + 1));
        self.story.push(format!("truncate at {offset}"));
        if offset < *self.promise.end.end() {
            self.node.log.truncate(offset, self.epoch, &CONFIG, self.now).unwrap();
            let Promise { written, end, committed, .. } = &mut self.promise;
            written.batches.retain(|stored| stored.batch.header.base_offset < offset);
            // The cut may be after a gap.
            let cut = self.node.log.view().end().offset();
            assert!(cut <= offset);
            *end = cut.min(*end.start())..=cut;
            *committed = (*committed).min(Some(cut));
            self.note_start(false);
        }
        self.take_role();
    }

    /// Goes on from its leader's start, or from the end of its leader's tiered part.
    fn start_afresh(&mut self) -> Promise {
        let (log, before) = (&self.node.log, self.promise.clone());
        let start = Offset(self.random.i64(0..before.end.end().0 + 10));
        let end = if self.random.bool() { start } else { start.max(*before.end.end()) + 5 };
        self.story.push(format!("start afresh with {start}..{end}"));
        if start == end {
            log.restart_at(start, self.epoch, &CONFIG, self.now).unwrap();
        } else {
            let resumption = Resumption::new(start..end, [(LeaderEpoch(0), start)].into_iter(), NO_PRODUCERS.into());
            log.resume_after_tier(resumption.unwrap(), end, self.epoch, &CONFIG, self.now).unwrap();
        }
        self.promise = Promise {
            written: Model::new(),
            start: start..=start,
            end: end..=end,
            offloaded: end,
            committed: Some(end),
            ..before.clone()
        };
        let offloaded = before.offloaded.max(end);
        let meanwhile = before.until(&self.promise);
        Promise { end: Offset(0)..=*meanwhile.end.end(), offloaded, is_doomed: true, ..meanwhile }
    }
}

fn sync_as_a_broker(log: &Log, offset: Offset) {
    if log.directory().sync_in_journal(&[log], |_| {}) != [true] {
        log.sync_through(offset).unwrap();
    }
}
