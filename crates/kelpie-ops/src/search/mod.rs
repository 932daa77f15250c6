//! Finding records in any number of topics. Each target is [replayed](crate::replay) through a filter.

mod counts;
mod forward;
mod newest;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_client::{Client, TopicPartition};
use kelpie_wire::Bytes;
use kelpie_wire::batch::Moment;
use tokio::time::Instant;

pub use self::counts::Counts;
use self::forward::{Forward, Source};
use self::newest::Newest;
use crate::replay::{Caveat, Error, Notice, Options, PartitionReader, Plan, Query, Searched, Sifting, Skipped};
use crate::{Lateness, Render, Selection, TopicIdentity};

/// What to search for, and where.
#[derive(Debug, Clone)]
pub struct Request {
    /// One for each target. A partition that several name is searched once.
    pub queries: Vec<Query>,
    /// Which records match.
    pub selection: Selection,
    /// What to make of each.
    pub render: Arc<dyn Render>,
    /// How many to give.
    pub quota: Quota,
    /// See [`Options::lateness`].
    pub lateness: Option<Lateness>,
    /// See [`Options::transaction_wait`].
    pub transaction_wait: Duration,
    /// See [`Options::closes_at`].
    pub closes_at: Option<Instant>,
}

/// Which of the matches are given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quota {
    /// All, with each partition's in their order.
    All,
    /// The first so many that are found.
    First(u64),
    /// The newest so many, oldest first. A search that follows then gives all that arrive.
    Last(u32),
}

/// What a search comes upon.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// A match, with its rendering.
    Match(TopicPartition, Moment, Bytes),
    /// A record that is left out.
    Skipped(Skipped),
    /// A reason why it takes its time.
    Notice(Notice),
}

/// A search that is under way.
#[derive(Debug)]
pub struct Search {
    /// It comes before the rest.
    newest: Option<Newest>,
    forward: Forward,
    matches_left: u64,
    searched: Searched,
}

impl Search {
    /// Plans every target, so that one which does not exist fails before any record is read.
    pub fn start(client: &Client, request: Request) -> BoxFuture<'_, Result<(Self, Vec<Caveat>), Error>> {
        Box::pin(async move {
            let Request { queries, selection, render, quota, lateness, transaction_wait, closes_at } = request;
            let sifting = Some(Sifting { selection, render: Some(render), stops_at_undecodable: false });
            let (mut backward, mut forward, mut caveats) = (Vec::new(), Vec::new(), Vec::new());
            for query in distinct(client, queries).await? {
                let (topic, _) = TopicIdentity::find(client, query.target.topic()).await.map_err(crate::Error::from)?;
                let is_whole_topic = query.target.partition().is_none();
                let sifting = sifting.clone();
                let options =
                    Options { is_ordered: false, lateness, transaction_wait, closes_at, is_whole_topic, sifting };
                let is_backward = matches!(quota, Quota::Last(_));
                let (plan, own) =
                    Plan::make(client, &Query { follow: query.follow && !is_backward, ..query.clone() }).await?;
                caveats.extend(own);
                let source = Source { topic, plan, options };
                if is_backward {
                    forward.extend(query.follow.then(|| source.sequel()));
                    backward.push(source);
                } else {
                    forward.push(source);
                }
            }
            let newest = if let Quota::Last(count) = quota { Some(Newest::new(client, backward, count)) } else { None };
            let matches_left = if let Quota::First(count) = quota { count } else { u64::MAX };
            let forward = Forward::new(client, forward);
            Ok((Self { newest, forward, matches_left, searched: Searched::default() }, caveats))
        })
    }

    /// Searches on for a moment, which may find nothing. Gives `None` at the end.
    ///
    /// After an error, or if this is cancelled, the search can only say how far it got.
    pub fn step(&mut self) -> BoxFuture<'_, Result<Option<Vec<Event>>, Error>> {
        Box::pin(async move {
            if let Some(newest) = &mut self.newest {
                match newest.next(&mut self.searched).await? {
                    None => self.newest = None,
                    events => return Ok(events),
                }
            } else if self.matches_left == 0 {
                return Ok(None);
            }
            let Some(mut events) = self.forward.next(&mut self.searched).await? else { return Ok(None) };
            events.retain(|event| {
                let is_within = self.matches_left > 0;
                self.matches_left -= u64::from(is_within && matches!(event, Event::Match(..)));
                is_within
            });
            Ok(Some(events))
        })
    }

    /// How much the filter has looked at.
    pub fn searched(&self) -> Searched {
        self.searched
    }

    /// How many offsets may yet have to be read, apart from those that are still to be written.
    pub fn unread_offsets(&self) -> u64 {
        self.newest.as_ref().map_or(0, Newest::unread_offsets) + self.forward.unread_offsets()
    }

    /// Whether all that is left to read is what was written after it began.
    pub fn has_caught_up(&self) -> bool {
        self.unfinished().all(|reader| reader.end.is_none() && reader.position >= reader.likely_end)
    }

    /// Whether it has caught up, and waits for more.
    pub fn is_following(&self) -> bool {
        self.has_caught_up() && self.unfinished().next().is_some()
    }

    /// The partitions that have more to be read, each with the offset before which all its matches have been given.
    pub fn unfinished(&self) -> impl Iterator<Item = &PartitionReader> {
        let plans =
            self.newest.iter().flat_map(Newest::plans).chain(self.forward.plans().filter(|_| self.newest.is_none()));
        plans.flat_map(|plan| &plan.readers).filter(|reader| !reader.is_finished())
    }
}

/// Leaves out each query whose target another includes. It must exist all the same.
async fn distinct(client: &Client, queries: Vec<Query>) -> Result<Vec<Query>, crate::Error> {
    let mut kept: Vec<Query> = Vec::new();
    for query in &queries {
        let target = &query.target;
        let is_whole = |other: &Query| other.target.topic() == target.topic() && other.target.partition().is_none();
        if target.partition().is_some() && queries.iter().any(is_whole) {
            target.check(client).await?;
        } else if kept.iter().all(|other| other.target != *target) {
            kept.push(query.clone());
        }
    }
    Ok(kept)
}
