//! Which partitions a fetch looks at, and how it hears that one has changed.

use std::sync::Arc;

use super::pass::Pass;
use super::session::{SessionError, Turn};
use crate::replicas::{Inbox, Replicas, Subscription};

pub(super) enum Scope {
    /// The ready partitions of a session.
    Session(Turn),
    /// Those that the request names. Most such fetches never park, and so never pay for subscribing.
    Request,
    /// The same, for a fetch that has had to park. There is a place for a subscription to each partition.
    Parked(Arc<Inbox>, Vec<Option<Arc<Subscription>>>),
}

impl Scope {
    pub(super) fn inbox(&self) -> Option<Arc<Inbox>> {
        match self {
            Self::Session(turn) => Some(Arc::clone(&turn.inbox)),
            Self::Request => None,
            Self::Parked(inbox, _) => Some(Arc::clone(inbox)),
        }
    }

    /// Readies `pass` for a plan, after which the inbox hears of any change. Says how many partitions it leaves out.
    pub(super) fn prepare(&mut self, pass: &mut Pass, replicas: &Replicas) -> Result<usize, SessionError> {
        match self {
            Self::Session(turn) => return turn.prepare(pass, replicas),
            Self::Request => {}
            Self::Parked(inbox, subscriptions) => {
                inbox.drain(drop);
                subscriptions.resize(pass.topics.iter().map(|topic| topic.partitions.len()).sum(), None);
                pass.catalog = replicas.subscribing(|catalog| {
                    let partitions = pass.topics.iter().flat_map(|wanted| {
                        let topic = catalog.find(pass.terms.naming, &wanted.topic, wanted.topic_id).ok();
                        wanted.partitions.iter().map(move |wanted| topic?.partition(wanted.partition))
                    });
                    for (subscription, partition) in subscriptions.iter_mut().zip(partitions) {
                        Subscription::renew(subscription, partition, inbox, 0);
                    }
                });
            }
        }
        Ok(0)
    }
}
