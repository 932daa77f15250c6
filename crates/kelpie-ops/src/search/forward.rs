//! Reading targets from their starts to their ends.
//!
//! Those with ends are read one after another, so that the memory does not grow with their number. Those that are
//! followed have to be read together.

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use kelpie_client::Client;

use super::Event;
use crate::TopicIdentity;
use crate::replay::{Error, Options, Plan, Replay, Searched};

/// One target's part in a search.
#[derive(Debug, Clone)]
pub(super) struct Source {
    pub(super) topic: TopicIdentity,
    /// What is left of it.
    pub(super) plan: Plan,
    pub(super) options: Options,
}

impl Source {
    /// The source that follows the log from where this one ends.
    pub(super) fn sequel(&self) -> Self {
        let mut sequel = self.clone();
        sequel.plan.follow = true;
        sequel
            .plan
            .readers
            .iter_mut()
            .for_each(|it| it.position = it.position.max(it.end.take().unwrap_or(it.position)));
        sequel
    }
}

/// A source's index, its replay, and whether that has more.
type Filled = Result<(usize, Replay, bool), Error>;

#[derive(Debug)]
pub(super) struct Forward {
    client: Client,
    sources: Vec<Source>,
    /// How many of them have been begun.
    begun: usize,
    running: FuturesUnordered<BoxFuture<'static, Filled>>,
    /// It is told once the events before it have been.
    failure: Option<Error>,
}

impl Forward {
    pub(super) fn new(client: &Client, sources: Vec<Source>) -> Self {
        Self { client: client.clone(), sources, begun: 0, running: FuturesUnordered::new(), failure: None }
    }

    pub(super) fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.sources.iter().map(|source| &source.plan)
    }

    pub(super) fn unread_offsets(&self) -> u64 {
        self.plans().map(Plan::unread_offsets).fold(0, u64::saturating_add)
    }

    pub(super) async fn next(&mut self, searched: &mut Searched) -> Result<Option<Vec<Event>>, Error> {
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        while let Some(source) = self.sources.get(self.begun).filter(|it| it.plan.follow || self.running.is_empty()) {
            let (client, index, Source { topic, plan, options }) = (self.client.clone(), self.begun, source.clone());
            self.running
                .push(Box::pin(async move { Ok((index, Replay::start(&client, topic, plan, options).await?, true)) }));
            self.begun += 1;
        }
        let Some((index, mut replay, has_more)) = self.running.next().await.transpose()? else { return Ok(None) };
        let mut events = Vec::new();
        self.failure = drain(&mut replay, &mut events).err();
        *searched += replay.searched();
        self.sources[index].plan = replay.remaining();
        if has_more {
            self.running.push(Box::pin(async move { replay.fill().await.map(|has_more| (index, replay, has_more)) }));
        }
        Ok(Some(events))
    }
}

fn drain(replay: &mut Replay, events: &mut Vec<Event>) -> Result<(), Error> {
    events.extend(replay.notices().into_iter().map(Event::Notice));
    loop {
        let next = replay.peek().map(|next| next.map(|it| (it.source.clone(), it.record.moment())));
        events.extend(replay.skipped().into_iter().map(Event::Skipped));
        let Some((source, moment)) = next? else { return Ok(()) };
        events.push(Event::Match(source, moment, replay.advance()));
    }
}
