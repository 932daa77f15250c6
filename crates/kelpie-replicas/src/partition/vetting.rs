//! Keeping a new leader of a tiered partition from serving until its log has been held against the store.
//!
//! A log that is behind the store would give the store's offsets out again. One that was in sync under another leader
//! just now cannot be, so the usual change of leader waits for nothing. Nor does a store that fails keep anyone waiting,
//! unless the metadata says that the log [may lag it](kelpie_metadata::Partition::may_lag_store).

use std::sync::atomic::{AtomicI32, Ordering};

use kelpie_wire::{LeaderEpoch, NodeId, Offset};

use super::Partition;

const NONE: i32 = i32::MAX;

/// The last leader epoch in which a replica was not known to be whole, unless it has been vetted since.
#[derive(Debug)]
pub(crate) struct Vetting(AtomicI32);

impl Default for Vetting {
    /// That of a log which has just been opened.
    fn default() -> Self {
        Self(AtomicI32::new(-1))
    }
}

impl Vetting {
    /// `has_store` says whether the topic is tiered, and this broker has a store to ask.
    pub(crate) fn review(&self, node: NodeId, state: &kelpie_metadata::Partition, has_store: bool) {
        // In its first epoch, a partition has had no earlier leader to upload anything.
        let is_vouched_for = state.leader.is_some_and(|leader| leader != node) || state.leader_epoch == LeaderEpoch(0);
        if has_store && !state.isr.contains(&node) {
            self.0.store(state.leader_epoch.0, Ordering::Release);
        } else if !has_store || is_vouched_for {
            self.0.store(NONE, Ordering::Release);
        }
    }

    #[inline]
    fn is_due(&self) -> bool {
        self.0.load(Ordering::Acquire) != NONE
    }

    fn complete(&self, led_in: LeaderEpoch) {
        // One that was raised in that epoch or later is about another leadership.
        let _ = self.0.fetch_update(Ordering::AcqRel, Ordering::Acquire, |raised| (raised < led_in.0).then_some(NONE));
    }
}

impl Partition {
    /// Whether a leader must not serve yet.
    #[inline]
    pub(crate) fn awaits_store(&self) -> bool {
        self.vetting.is_due() || self.tiered.get().is_some_and(|tiered| tiered.archive.is_ahead())
    }

    /// Notes that the store has had its chance to answer this broker as the leader of `epoch`.
    pub(crate) fn note_vetted(&self, epoch: LeaderEpoch) {
        self.vetting.complete(epoch);
        self.announce();
    }

    /// Takes in that the log has been replaced by the store's records, which end at `end`. Blocks.
    ///
    /// The offsets that a recovery had skipped went with the old log, and `follow_recovery` is to skip them again.
    pub(crate) fn go_on_from_store(&self, end: Offset, follow_recovery: impl FnOnce()) {
        self.leadership.lock().iter_mut().for_each(|leadership| leadership.begin_again_at(end));
        follow_recovery();
        self.note_change();
        self.ask_for_review();
    }

    /// Returns once a leader may serve.
    pub(crate) async fn vetted(&self) {
        loop {
            let progress = self.progress.notified();
            if !self.awaits_store() {
                return;
            }
            progress.await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_leader_that_was_not_just_in_sync_under_another_waits_for_the_store() {
        type State = (Option<i32>, i32, &'static [i32]);
        let histories: [(&str, &[State], bool); 6] = [
            ("a new partition", &[(Some(1), 0, &[1, 2])], false),
            ("a restart", &[(None, 1, &[1]), (Some(1), 2, &[1])], true),
            ("a clean election", &[(Some(2), 3, &[2]), (Some(2), 3, &[2, 1]), (Some(1), 4, &[1])], false),
            ("an unclean one", &[(Some(2), 0, &[2, 1]), (Some(2), 0, &[2]), (Some(1), 1, &[1])], true),
            ("the same leader again", &[(Some(1), 0, &[1, 2]), (Some(1), 1, &[1])], false),
            ("a new disk", &[(Some(1), 7, &[1])], true),
        ];
        for ((why, history, waits), has_store) in histories.into_iter().flat_map(|it| [(it, true), (it, false)]) {
            let vetting = Vetting::default();
            for &(leader, epoch, isr) in history {
                let (leader, isr) = (leader.map(NodeId), isr.iter().copied().map(NodeId).collect());
                let state =
                    kelpie_metadata::Partition { leader, leader_epoch: LeaderEpoch(epoch), isr, ..Default::default() };
                vetting.review(NodeId(1), &state, has_store);
            }
            assert_eq!(vetting.is_due(), waits && has_store, "{why}");
        }
    }

    #[test]
    fn a_turn_from_an_earlier_leadership_dispels_no_doubt() {
        let vetting = Vetting(AtomicI32::new(4));
        vetting.complete(LeaderEpoch(3));
        assert!(vetting.is_due());
        vetting.complete(LeaderEpoch(5));
        assert!(!vetting.is_due());
    }
}
