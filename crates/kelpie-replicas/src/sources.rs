//! The leaders that have shown a log to copy from.
//!
//! The metadata may name a leader that is dead, or that has lost files too. What is left of a replica that cannot be
//! opened may then be the last copy. So it gives up neither its folder nor its place until its leader has answered.

use std::collections::BTreeSet;

use kelpie_host::collections::HashMap;
use kelpie_metadata::{Image, Partition};
use kelpie_wire::{NodeId, Uuid};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::catalog::{Changed, Replica};
use crate::{Catalog, HostedTopic};

/// A topic's id and a partition's index.
type PartitionId = (Uuid, i32);

/// One run of a broker, by its id and its broker epoch. The next may not have the log.
pub(crate) type Source = (NodeId, i64);

#[derive(Debug, Default)]
pub(crate) struct Sources {
    confirmed: Mutex<HashMap<PartitionId, Source>>,
    /// The topics of those that have been confirmed, and not acted on yet.
    unapplied: Mutex<BTreeSet<Uuid>>,
    /// Rung when the metadata should be applied again, for a replica that can now be copied.
    pub(crate) news: Notify,
}

impl Sources {
    /// Whether the partition's leader has answered for it.
    pub(crate) fn has(&self, image: &Image, id: PartitionId, state: &Partition) -> bool {
        source_of(image, state).is_some_and(|source| self.confirmed.lock().get(&id) == Some(&source))
    }

    /// The partitions whose leaders have yet to answer. Forgets those that need no answer any more.
    pub(crate) fn to_ask<'a>(&self, catalog: &'a Catalog, among: &Changed) -> Vec<(Source, &'a HostedTopic, i32)> {
        let (confirmed, mut unanswered) = (&mut *self.confirmed.lock(), Vec::new());
        let earlier = confirmed.extract_if(|&(topic, _), _| among.has(topic)).collect::<HashMap<_, _>>();
        for (topic, index, state) in catalog.states_among(among) {
            if matches!(topic.replicas[index as usize], Replica::Damaged | Replica::Missing(_))
                && let Some(source) = source_of(&catalog.image, state).filter(|&(leader, _)| leader != catalog.node)
            {
                let id = (topic.metadata.id, index);
                if earlier.get(&id) == Some(&source) {
                    confirmed.insert(id, source);
                } else {
                    unanswered.push((source, &**topic, index));
                }
            }
        }
        unanswered
    }

    pub(crate) fn confirm(&self, id: PartitionId, source: Source) {
        self.confirmed.lock().insert(id, source);
        self.unapplied.lock().insert(id.0);
        self.news.notify_one();
    }

    /// The topics in which any has been confirmed since the last call.
    pub(crate) fn take_news(&self) -> BTreeSet<Uuid> {
        std::mem::take(&mut *self.unapplied.lock())
    }
}

fn source_of(image: &Image, state: &Partition) -> Option<Source> {
    image.broker(state.leader?).map(|leader| (leader.id, leader.epoch))
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::records::RegisterBrokerRecord;

    use super::*;

    #[test]
    fn an_answer_holds_for_one_partition_and_one_run_of_its_leader() {
        let (sources, topic) = (Sources::default(), Uuid([7; 16]));
        sources.confirm((topic, 0), (NodeId(2), 10));
        for (why, index, leader, broker_epoch, expected) in [
            ("it answered", 0, 2, 10, true),
            ("another partition", 1, 2, 10, false),
            ("another leader", 0, 3, 10, false),
            ("it has restarted", 0, 2, 20, false),
        ] {
            let (mut image, broker_id) = (Image::default(), NodeId(leader));
            image.apply(RegisterBrokerRecord { broker_id, broker_epoch, ..Default::default() }.into()).unwrap();
            let state = Partition { leader: Some(broker_id), ..Default::default() };
            assert_eq!(sources.has(&image, (topic, index), &state), expected, "{why}");
        }
    }
}
