//! The node's budget for requests being read and responses being sent, in parts that cannot starve each other. At a
//! part's end, connections wait.

use std::sync::Arc;

use kelpie_metadata::Settings;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What each connection may hold without asking, so that small requests never queue behind large ones.
pub(super) const ALLOWANCE_BYTES: usize = 64 << 10;
const STRANGERS_BYTES: usize = 8 << 20;

#[derive(Debug)]
pub(crate) struct Memory {
    requests: Arc<Semaphore>,
    /// For clients that have yet to log in, who must not hold up those that have. A deadline ends their waits.
    strangers: Arc<Semaphore>,
    /// Lets one request at a time finish without a budget. Otherwise half-read requests could hold all of it for good.
    overdraft: Arc<Semaphore>,
    /// For consumers, and as much again for followers, whom no consumer may keep waiting.
    responses: [Arc<Semaphore>; 2],
    response_bytes: usize,
}

/// A share of a budget, which is given back when it is dropped.
#[derive(Debug, Default)]
pub(crate) struct Share {
    bytes: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl Memory {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self::with_bytes(settings.queued_max_request_bytes, settings.queued_max_response_bytes)
    }

    fn with_bytes(request_bytes: usize, response_bytes: usize) -> Self {
        let budget = |bytes: usize| Arc::new(Semaphore::new(bytes.min(Semaphore::MAX_PERMITS)));
        Self {
            requests: budget(request_bytes),
            strangers: budget(STRANGERS_BYTES),
            overdraft: budget(1),
            responses: [response_bytes; 2].map(budget),
            response_bytes,
        }
    }

    /// Grows a request's share until it covers `bytes`.
    ///
    /// A request is charged as its bytes arrive, so that claiming a large size and sending nothing holds nothing.
    pub(super) async fn cover_request(&self, share: &mut Share, bytes: usize, is_strangers: bool) {
        let held = share.bytes.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let missing = bytes.saturating_sub(ALLOWANCE_BYTES + held);
        if missing == 0 || share.overdraft.is_some() {
            return;
        }
        tokio::select! {
            biased;
            Ok(more) = Arc::clone(if is_strangers { &self.strangers } else { &self.requests }).acquire_many_owned(missing as u32) => match &mut share.bytes {
                Some(held) => held.merge(more),
                None => share.bytes = Some(more),
            },
            Ok(overdraft) = Arc::clone(&self.overdraft).acquire_owned(), if !is_strangers => share.overdraft = Some(overdraft),
        }
    }

    /// Finds room for a response that has been made already, unless it has its share. Says whether there was any.
    #[inline]
    pub(super) fn cover_response(&self, share: &mut Share, bytes: usize) -> bool {
        if bytes > ALLOWANCE_BYTES && share.bytes.is_none() {
            share.bytes = Arc::clone(&self.responses[0]).try_acquire_many_owned(self.permits(bytes)).ok();
        }
        bytes <= ALLOWANCE_BYTES || share.bytes.is_some()
    }

    fn permits(&self, response_bytes: usize) -> u32 {
        response_bytes.min(self.response_bytes).try_into().unwrap_or(u32::MAX)
    }

    /// Waits for room for a response. One that is larger than the budget takes all of it.
    pub(crate) async fn for_response(&self, bytes: usize, is_for_follower: bool) -> Share {
        if bytes <= ALLOWANCE_BYTES {
            return Share::default();
        }
        let permits = self.permits(bytes);
        Share {
            bytes: Arc::clone(&self.responses[usize::from(is_for_follower)]).acquire_many_owned(permits).await.ok(),
            overdraft: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn when_the_budget_is_spent_one_request_at_a_time_still_finishes() {
        let memory = Memory::with_bytes(100, 0);
        let covers = |share: &mut Share, bytes| {
            memory.cover_request(share, ALLOWANCE_BYTES + bytes, false).now_or_never().is_some()
        };
        let [mut first, mut second, mut small] = Default::default();
        assert!(covers(&mut first, 60) && covers(&mut second, 40));
        assert!(covers(&mut first, 1000), "by the overdraft");
        assert!(!covers(&mut second, 41));
        assert!(covers(&mut small, 0));
        drop(first);
        assert!(covers(&mut second, 1000));
    }
}
