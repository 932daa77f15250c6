//! Finding that a follower's log cannot be continued, so that it is [copied afresh](super::healing).
//!
//! A follower only ever asks for what comes after its end. So it would never mend a log that is wrong before there.

use std::sync::atomic::{AtomicI32, Ordering};

use kelpie_log::Compaction;
use kelpie_metadata::Partition;
use kelpie_wire::batch::Batch;
use kelpie_wire::messages::fetch::PartitionData;
use kelpie_wire::{Bytes, LeaderEpoch, NodeId, Offset, Records};

use super::{CopyError, Following, Staleness};
use crate::clock::{self, Now};

/// Whether a log has been empty, or level with a leader's, since this broker last began to be a replica.
#[derive(Debug)]
pub(crate) struct CatchUp {
    /// Leader epochs, so that an answer which was under way during a removal does not count after it.
    level_in: AtomicI32,
    returned_in: AtomicI32,
}

impl Default for CatchUp {
    fn default() -> Self {
        Self { level_in: AtomicI32::new(-1), returned_in: AtomicI32::new(0) }
    }
}

impl CatchUp {
    /// A broker that was paused or cut off may have lost the partition and got it back between two images.
    pub(crate) fn review(&self, node: NodeId, before: &Partition, state: &Partition) {
        let has_missed_changes = state.partition_epoch.saturating_sub(before.partition_epoch) > 1;
        if has_missed_changes && state.leader_epoch > before.leader_epoch && state.adding.contains(&node) {
            self.returned_in.store(state.leader_epoch.0, Ordering::Relaxed);
        }
    }

    fn note_level(&self, epoch: LeaderEpoch) {
        self.level_in.fetch_max(epoch.0, Ordering::Relaxed);
    }

    fn is_current(&self) -> bool {
        self.level_in.load(Ordering::Relaxed) >= self.returned_in.load(Ordering::Relaxed)
    }
}

impl Following<'_> {
    /// Begins the healing, and fails, if the log must not go on with this answer. Blocks.
    pub(crate) fn check_not_stale(&self, answer: &PartitionData, now: Now) -> Result<(), CopyError> {
        let Some(staleness) = self.staleness(answer, now) else { return Ok(()) };
        // Once the leader has compacted, nothing shows that the new copy lacks these, and the old folder would go.
        if let Some(cut) = self.divergence(answer).filter(|_| !self.partition.is_damaged()) {
            self.set_aside_from(cut, now.for_stamps())?;
        }
        self.partition.outdate(staleness);
        Err(staleness.into())
    }

    fn staleness(&self, answer: &PartitionData, now: Now) -> Option<Staleness> {
        let log = self.partition.log();
        if Some(log.peek().local_start()) < self.partition.repaired_before {
            return Some(Staleness::Repaired);
        }
        let compaction = self.rules.compaction.as_ref()?;
        match self.divergence(answer) {
            Some(cut) => {
                // The batches that it has copied may have been compacted by any record that was committed.
                let relied_on = log.compacted_before().max(log.peek().high_watermark().offset());
                (cut < relied_on).then_some(Staleness::CompactedByLostRecords)
            }
            None => self.may_have_missed_tombstones(answer, compaction, now).then_some(Staleness::MissedTombstones),
        }
    }

    /// Whether the leader may have purged something between the end of this log and the end of its answer.
    fn may_have_missed_tombstones(&self, answer: &PartitionData, compaction: &Compaction, now: Now) -> bool {
        let catch_up = &self.partition.catch_up;
        if catch_up.is_current() {
            return false;
        }
        let view = self.partition.log().peek();
        let end = view.end().offset();
        if view.size() == 0 || answer.high_watermark.is_some_and(|committed| end >= committed) {
            catch_up.note_level(self.state.leader_epoch);
            return false;
        }
        // Whatever this log lacks was written after its newest record, and has stayed for at least that long.
        // If that record seems to lie as far ahead, a clock is wrong, and its age is unknown.
        let (newest, retention) = (view.running_max_timestamp(), compaction.delete_retention);
        let is_recent =
            clock::before(newest, retention) < now.for_expiry() && now.for_stamps() < clock::after(newest, retention);
        !is_recent && matches!(&answer.records, Some(Records::Bytes(records)) if has_gap(records.clone(), end))
    }
}

/// Whether any offset from `next` on is missing among these batches.
fn has_gap(mut records: Bytes, mut next: Offset) -> bool {
    while let Ok(Batch { header, .. }) = Batch::split_from(&mut records) {
        if next + i64::from(header.record_count) < header.next_offset() {
            return true;
        }
        next = header.next_offset();
    }
    false
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kelpie_wire::batch::BatchBuilder;
    use kelpie_wire::messages::fetch::EpochEndOffset;

    use super::*;
    use crate::fixture::{TestReplicas, following};

    /// A leader's answer with a record at each of these offsets.
    fn answer(offsets: &[i64], high_watermark: i64) -> PartitionData {
        let batch = |offset: &i64| {
            let mut batch = BatchBuilder::default();
            batch.push(clock::now(), Some(b"key"), None);
            [&offset.to_be_bytes()[..], &batch.finish().to_vec()[8..]].concat()
        };
        let records = Some(Records::Bytes(offsets.iter().flat_map(batch).collect::<Vec<_>>().into()));
        PartitionData { records, high_watermark: Some(Offset(high_watermark)), ..Default::default() }
    }

    #[test]
    fn a_replica_that_may_have_been_removed_and_added_again_must_catch_up_anew() {
        let node = NodeId(1);
        for (why, leader_epoch, partition_epoch, adding, is_current) in [
            ("removed and added", 1, 2, vec![node], false),
            ("a new leader during its first copy", 1, 1, vec![node], true),
            ("others have joined during it", 0, 2, vec![node], true),
            ("it was only away", 1, 2, vec![], true),
        ] {
            let catch_up = CatchUp::default();
            let state =
                Partition { leader_epoch: LeaderEpoch(leader_epoch), partition_epoch, adding, ..Default::default() };
            catch_up.review(node, &Partition::default(), &state);
            catch_up.note_level(LeaderEpoch(0));
            assert_eq!(catch_up.is_current(), is_current, "{why}");
        }
    }

    #[tokio::test]
    async fn an_old_log_is_not_continued_across_a_gap_unless_it_has_caught_up_since_it_was_opened() {
        for (why, delete_retention_ms, answers, expected) in [
            ("nothing was removed", "0", vec![answer(&[3, 4], 9)], false),
            ("its next record was removed", "0", vec![answer(&[4], 9)], true),
            ("a later one was", "0", vec![answer(&[3, 5], 9)], true),
            ("no tombstone can be that old", "3600000", vec![answer(&[4], 9)], false),
            ("the others have waited for it", "0", vec![answer(&[], 3), answer(&[4], 9)], false),
        ] {
            let configs = [("cleanup.policy", "compact"), ("delete.retention.ms", delete_retention_ms)];
            let broker = TestReplicas::with_orders(&configs).await;
            let topic = broker.orders();
            let following = following(&topic);
            let is_stale = answers.iter().any(|answer| following.staleness(answer, broker.clock().now()).is_some());
            assert_eq!(is_stale, expected, "{why}");
        }
    }

    #[tokio::test]
    async fn a_log_is_not_taken_for_recent_by_a_clock_that_is_behind() {
        let broker = TestReplicas::with_orders(&[("cleanup.policy", "compact")]).await;
        let (topic, month) = (broker.orders(), Duration::from_hours(30 * 24));
        let behind = clock::Clock::new(Duration::MAX, Some(clock::before(clock::now(), month)));
        assert_eq!(following(&topic).staleness(&answer(&[4], 9), behind.now()), Some(Staleness::MissedTombstones));
    }

    #[tokio::test]
    async fn a_compacted_log_is_not_cut_among_its_committed_records() {
        for (policy, leaders_end, expected) in
            [("compact", 2, Some(Staleness::CompactedByLostRecords)), ("compact", 3, None), ("delete", 2, None)]
        {
            let broker = TestReplicas::with_orders(&[("cleanup.policy", policy)]).await;
            let topic = broker.orders();
            let following = following(&topic);
            let diverging_epoch = EpochEndOffset { epoch: Some(LeaderEpoch(0)), end_offset: Some(Offset(leaders_end)) };
            let answer = PartitionData { diverging_epoch, ..Default::default() };
            assert_eq!(following.staleness(&answer, broker.clock().now()), expected, "{policy}, at {leaders_end}");
            for _ in 0..2 {
                assert_eq!(following.check_not_stale(&answer, broker.clock().now()).is_err(), expected.is_some());
            }
            assert_eq!(broker.directories()[0].dropped_folders().unwrap().len(), usize::from(expected.is_some()));
        }
    }

    #[tokio::test]
    async fn a_repaired_log_follows_no_leader_while_it_has_the_gap() {
        let broker = TestReplicas::with_orders(&[]).await;
        let (topic, now) = (broker.orders(), broker.clock().now());
        let log = topic.partition(0).unwrap().log();
        log.close(&topic.rules.log).unwrap();
        std::fs::write(log.directory().folder(log.name()).join("kelpie-repaired"), "1\n").unwrap();
        let log =
            kelpie_log::Log::open(log.directory(), log.name().clone(), &topic.rules.log, &broker.caches, clock::now());
        let partition = crate::Partition::new(log.unwrap(), &broker.queues);
        let following = Following { partition: &partition, ..following(&topic) };
        assert_eq!(following.staleness(&answer(&[3], 9), now), Some(Staleness::Repaired));
        partition.log().delete_before(Offset(1), clock::now()).unwrap();
        assert_eq!(following.staleness(&answer(&[3], 9), now), None);
    }
}
