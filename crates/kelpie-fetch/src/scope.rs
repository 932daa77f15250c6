//! Which partitions a fetch looks at, and how it hears that one has changed.

use std::sync::Arc;

use crate::SessionError;
use crate::attempt::FetchAttempt;
use crate::session::SessionGuard;
use crate::source::{LogCatalog, LogSource, subscribing, to_watch};
use crate::watch::{Inbox, Subscription};

pub(crate) enum Scope {
    /// The ready partitions of a session.
    Session(SessionGuard),
    /// Those that the request names. Most such fetches never park, and so never pay for subscribing.
    Request,
    /// The same, for a fetch that has had to park. There is a place for a subscription to each partition.
    Parked(Arc<Inbox>, Vec<Option<Arc<Subscription>>>),
}

impl Scope {
    pub(crate) fn inbox(&self) -> Option<Arc<Inbox>> {
        match self {
            Self::Session(guard) => Some(Arc::clone(&guard.inbox)),
            Self::Request => None,
            Self::Parked(inbox, _) => Some(Arc::clone(inbox)),
        }
    }

    /// Readies `attempt` for a plan, after which the inbox hears of any change. Says how many partitions it leaves out.
    pub(crate) fn prepare<S: LogSource>(
        &mut self,
        attempt: &mut FetchAttempt<S::Catalog>,
        source: &S,
    ) -> Result<usize, SessionError> {
        match self {
            Self::Session(guard) => return guard.prepare(attempt, source),
            Self::Request => {}
            Self::Parked(inbox, subscriptions) => {
                inbox.drain(drop);
                subscriptions.resize(attempt.topics.iter().map(|topic| topic.partitions.len()).sum(), None);
                attempt.catalog = subscribing(source, |catalog| {
                    let partitions = attempt.topics.iter().flat_map(|wanted| {
                        let topic = catalog.find(attempt.params.naming, &wanted.topic, wanted.topic_id).ok();
                        wanted.partitions.iter().map(move |wanted| to_watch::<S::Catalog>(topic, wanted.partition))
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
