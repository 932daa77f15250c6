//! Giving records as they are fetched, with the next fetch already under way.

use std::collections::VecDeque;

use kelpie_wire::Bytes;

use super::fetcher::{Fetcher, PartitionData, Round};
use super::sieve::{Sieve, Sifting};
use super::{AtHand, Error, Plan};

#[derive(Debug, Default)]
pub(super) struct Parallel {
    /// The readers that are not in a round, with the one that has waited longest first.
    turns: VecDeque<usize>,
    /// How many of the plan's readers have been given a turn so far.
    readers: usize,
    /// How many readers a round asks for. A leader pays for each, even when the response has no room left for it.
    width: usize,
    /// How many readers in a row have been asked and had nothing to give.
    idle_readers: usize,
    ahead: Option<Round>,
    at_hand: VecDeque<PartitionData>,
    /// With a sieve, what is at hand goes through that first.
    pub(super) sieve: Option<Sieve>,
    /// Why no more can be fetched. It is told once the sieve has given all that was fetched before.
    failure: Option<Error>,
}

impl Parallel {
    pub(super) fn new(sifting: Option<Sifting>) -> Self {
        Self { sieve: sifting.map(Sieve::new), ..Self::default() }
    }

    pub(super) fn peek(&mut self, plan: &Plan) -> Result<Option<AtHand<'_>>, Error> {
        if let Some(sieve) = &mut self.sieve {
            return sieve.peek(plan);
        }
        while let Some(PartitionData { reader, records, .. }) = self.at_hand.front_mut() {
            if records.decode(&plan.times).map_err(|error| Error::of(&plan.readers[*reader].partition, error))? {
                break;
            }
            self.at_hand.pop_front();
        }
        let data = self.at_hand.front();
        Ok(data.and_then(|data| data.records.peek().map(|(record, codec)| (data.reader, record, *codec))))
    }

    /// Passes a record, and gives its rendering if it has one.
    pub(super) fn advance(&mut self) -> Bytes {
        if let Some(sieve) = &mut self.sieve {
            return sieve.advance();
        } else if let Some(data) = self.at_hand.front_mut() {
            data.records.advance();
        }
        Bytes::new()
    }

    /// Puts the readers with records at hand back to the first of those.
    pub(super) fn rewind(&self, plan: &mut Plan) {
        self.at_hand.iter().rev().for_each(|data| plan.readers[data.reader].position = data.records.position());
        self.sieve.iter().for_each(|sieve| sieve.rewind(plan));
    }

    /// Brings more records to hand, or gives `false` if every reader is at its limit.
    pub(super) async fn fill(&mut self, fetcher: &mut Fetcher) -> Result<bool, Error> {
        // The next round is taken in as the sieve begins on the last of this one, so that no core waits for it.
        let is_sifting = self.sieve.as_ref().is_some_and(Sieve::is_busy);
        if is_sifting
            && self.at_hand.is_empty()
            && self.failure.is_none()
            && self.ahead.as_ref().is_some_and(Round::has_arrived)
        {
            self.failure = self.receive(fetcher).await.err();
        }
        if self.sift(&fetcher.plan).await {
            return Ok(true);
        }
        match self.failure.take() {
            Some(error) => Err(error),
            None => self.receive(fetcher).await,
        }
    }

    /// Waits for more of what has been fetched to come through the sieve, or gives `false` if all has.
    pub(super) async fn sift(&mut self, plan: &Plan) -> bool {
        let Some(sieve) = &mut self.sieve else { return false };
        sieve.feed(&mut self.at_hand, plan);
        let is_busy = sieve.is_busy();
        sieve.wait(plan).await;
        sieve.feed(&mut self.at_hand, plan);
        is_busy
    }

    async fn receive(&mut self, fetcher: &mut Fetcher) -> Result<bool, Error> {
        fetcher.watch_topic().await?;
        fetcher.consult_indexes().await;
        let Some(round) = self.ahead.take().or_else(|| self.request(fetcher)) else {
            return Ok(fetcher.turn_to_the_rest());
        };
        let received = fetcher.receive(round).await?;
        let served = received.iter().filter(|data| !data.records.offsets.is_empty()).count();
        let is_crowded = received.iter().any(|data| data.is_starved);
        self.idle_readers = if served == 0 { self.idle_readers.saturating_add(received.len()) } else { 0 };
        self.width = if is_crowded { served.max(1) } else { self.width.saturating_mul(2).min(self.readers) };
        for data in received {
            if data.is_starved {
                self.turns.push_front(data.reader);
            } else {
                self.turns.push_back(data.reader);
            }
            self.at_hand.push_back(data);
        }
        self.ahead = self.request(fetcher);
        Ok(true)
    }

    fn request(&mut self, fetcher: &Fetcher) -> Option<Round> {
        let added = self.readers..fetcher.plan.readers.len();
        self.readers = added.end;
        self.width += added.len();
        self.turns.extend(added);
        let mut readers = Vec::new();
        let mut due = 0;
        self.turns.retain(|&reader| {
            due += usize::from(fetcher.is_due(reader));
            let is_taken = fetcher.is_due(reader) && readers.len() < self.width;
            readers.extend(is_taken.then_some(reader));
            !is_taken && !fetcher.plan.readers[reader].is_finished()
        });
        (!readers.is_empty()).then(|| fetcher.request(readers, self.idle_readers >= due))
    }
}
