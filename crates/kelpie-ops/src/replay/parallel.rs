//! Giving records as they are fetched, with the next fetch already under way.

use std::collections::VecDeque;

use kelpie_wire::Offset;
use kelpie_wire::batch::Record;

use super::reader::{Reader, Round, Share};
use super::{Error, Plan};

const PARTITION_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(super) struct Parallel {
    /// The lanes that are not in a round, with the one that has waited longest first.
    turns: VecDeque<usize>,
    /// How many lanes a round asks for. A leader pays for each, even when the response has no room left for it.
    width: usize,
    ahead: Option<Round>,
    at_hand: VecDeque<Share>,
}

impl Parallel {
    pub(super) fn new(lanes: usize) -> Self {
        Self { turns: (0..lanes).collect(), width: lanes, ahead: None, at_hand: VecDeque::new() }
    }

    pub(super) fn peek(&mut self, plan: &Plan) -> Result<Option<(usize, &Record)>, Error> {
        while let Some(Share { lane, stretch, .. }) = self.at_hand.front_mut() {
            let unreadable = |error| Error::unreadable(&plan.lanes[*lane].partition, error);
            if stretch.decode(&plan.times).map_err(unreadable)? {
                break;
            }
            self.at_hand.pop_front();
        }
        Ok(self.at_hand.front().and_then(|share| Some((share.lane, share.stretch.peek()?))))
    }

    pub(super) fn advance(&mut self) {
        if let Some(share) = self.at_hand.front_mut() {
            share.stretch.take();
        }
    }

    /// The lanes with records at hand, and the position of the first.
    pub(super) fn at_hand(&self) -> impl Iterator<Item = (usize, Offset)> {
        self.at_hand.iter().map(|share| (share.lane, share.stretch.position()))
    }

    pub(super) async fn fill(&mut self, reader: &mut Reader) -> Result<bool, Error> {
        let Some(round) = self.ahead.take().or_else(|| self.request(reader, false)) else { return Ok(false) };
        let shares = reader.receive(round).await?;
        let served = shares.iter().filter(|share| !share.stretch.offsets.is_empty()).count();
        let is_crowded = shares.iter().any(|share| share.is_crowded_out);
        let is_idle = served == 0 && !is_crowded && self.turns.is_empty();
        self.width = if is_crowded { served.max(1) } else { self.width.saturating_mul(2).min(reader.plan.lanes.len()) };
        for share in shares {
            reader.plan.lanes[share.lane].position = share.stretch.offsets.end;
            if share.is_crowded_out {
                self.turns.push_front(share.lane);
            } else {
                self.turns.push_back(share.lane);
            }
            self.at_hand.push_back(share);
        }
        self.ahead = self.request(reader, is_idle);
        Ok(true)
    }

    fn request(&mut self, reader: &Reader, may_wait: bool) -> Option<Round> {
        self.turns.retain(|&lane| !reader.plan.lanes[lane].is_finished());
        let lanes: Vec<_> = self.turns.drain(..self.width.min(self.turns.len())).collect();
        (!lanes.is_empty()).then(|| reader.request(lanes, PARTITION_BYTES, may_wait))
    }
}
