//! Giving records as they are fetched, with the next fetch already under way.

use std::collections::VecDeque;

use super::fetcher::{Fetcher, PartitionData, Round};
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
}

impl Parallel {
    pub(super) fn peek(&mut self, plan: &Plan) -> Result<Option<AtHand<'_>>, Error> {
        while let Some(PartitionData { reader, records, .. }) = self.at_hand.front_mut() {
            if records.decode(&plan.times).map_err(|error| Error::of(&plan.readers[*reader].partition, error))? {
                break;
            }
            self.at_hand.pop_front();
        }
        let data = self.at_hand.front();
        Ok(data.and_then(|data| data.records.peek().map(|(record, codec)| (data.reader, record, *codec))))
    }

    pub(super) fn advance(&mut self) {
        if let Some(data) = self.at_hand.front_mut() {
            data.records.advance();
        }
    }

    /// Puts the readers with records at hand back to the first of those.
    pub(super) fn rewind(&self, plan: &mut Plan) {
        self.at_hand.iter().for_each(|data| plan.readers[data.reader].position = data.records.position());
    }

    /// Receives a round, or gives `false` if every reader is at its limit.
    pub(super) async fn fill(&mut self, fetcher: &mut Fetcher) -> Result<bool, Error> {
        fetcher.watch_topic().await?;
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
