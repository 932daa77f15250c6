//! The three offsets that frame what a consumer can read.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use kelpie_client::{Answers, Bound, Client, TopicPartition};
use kelpie_wire::{IsolationLevel, Offset};

/// One partition's bounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    /// See [`Bound::Earliest`].
    pub earliest: Offset,
    /// See [`Bound::LastStable`].
    pub last_stable: Offset,
    /// See [`Bound::Latest`].
    pub end: Offset,
}

impl Bounds {
    /// The bounds for a reader at this level, if that is known. No transaction holds back one that reads uncommitted.
    pub(crate) fn seen_at(self, isolation: Option<IsolationLevel>) -> Self {
        match isolation {
            Some(IsolationLevel::ReadUncommitted) => Self { last_stable: self.end, ..self },
            Some(IsolationLevel::ReadCommitted) | None => self,
        }
    }

    /// The first offset that a group with this commit has yet to get, of those that are left.
    pub(crate) fn resume_at(self, committed: Option<Offset>) -> Offset {
        committed.map_or(self.earliest, |committed| committed.max(self.earliest))
    }
}

/// Asks for all three at once, so that a partition without a leader is waited for only once.
pub fn bounds<'a>(client: &'a Client, partitions: &'a BTreeSet<TopicPartition>) -> BoxFuture<'a, Answers<Bounds>> {
    Box::pin(async move {
        let ask = |bound| client.bound(partitions.iter().cloned(), bound);
        let (earliest, last_stable, end) =
            tokio::join!(ask(Bound::Earliest), ask(Bound::LastStable), ask(Bound::Latest));
        let answers = earliest.into_values().zip(last_stable.into_values()).zip(end.into_values());
        let bounds = answers.map(|((earliest, last_stable), end)| {
            let end = end?;
            // The answers are from slightly different moments.
            Ok(Bounds { earliest: earliest?.min(end), last_stable: last_stable?.min(end), end })
        });
        partitions.iter().cloned().zip(bounds).collect()
    })
}
