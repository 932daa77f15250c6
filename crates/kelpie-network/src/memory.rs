//! The node's budget for requests being read and responses being sent, in parts that cannot starve each other. At a
//! part's end, connections wait, and the slow ones among those that hold it are [dropped](crate::pace).

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use kelpie_settings::Settings;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What each connection may hold without asking, so that small requests never queue behind large ones.
pub(crate) const ALLOWANCE_BYTES: usize = 64 << 10;
/// Twice what producers send at most, unless they are told otherwise. A larger request gets memory in such steps.
const USUAL_REQUEST_BYTES: usize = 2 << 20;
/// What a fetch makes do with when there is no room for all that it found. Many of those fit, so the queue moves.
const MODEST_RESPONSE_BYTES: usize = 1 << 20;
const UNAUTHENTICATED_BYTES: usize = 8 << 20;

/// One server's budgets.
#[derive(Debug)]
pub struct MemoryPool {
    usual_requests: Arc<Budget>,
    large_requests: Arc<Budget>,
    /// Lets one large request at a time finish without a budget. Otherwise half-read ones could hold all of it for good.
    overdraft: Arc<Semaphore>,
    /// For clients that have yet to log in, who must not hold up those that have. A deadline ends their waits.
    unauthenticated: Arc<Budget>,
    /// For consumers, and as much again for followers, whom no consumer may keep waiting.
    responses: [Arc<Budget>; 2],
}

#[derive(Debug)]
struct Budget {
    free: Arc<Semaphore>,
    bytes: usize,
    waiting: AtomicUsize,
}

/// A part of a budget, which is given back when it is dropped.
#[derive(Debug, Default)]
pub struct MemoryPermit {
    budget: Option<Arc<Budget>>,
    held: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
    /// What it entitles its holder to. If that is more than the whole budget, it holds all of it.
    bytes: usize,
}

/// A place in a budget's queue.
struct Waiting<'a>(&'a Budget);

impl MemoryPool {
    /// A broker's, as its settings say.
    pub fn new(settings: &Settings) -> Self {
        Self::with_bytes(settings.queued_max_request_bytes, settings.queued_max_response_bytes)
    }

    /// With so much for requests, and so much for each kind of response.
    pub fn with_bytes(request_bytes: usize, response_bytes: usize) -> Self {
        Self {
            usual_requests: Budget::new(request_bytes.div_ceil(2)),
            large_requests: Budget::new(request_bytes.div_ceil(2)),
            overdraft: Arc::new(Semaphore::new(1)),
            unauthenticated: Budget::new(UNAUTHENTICATED_BYTES),
            responses: [response_bytes; 2].map(Budget::new),
        }
    }

    /// Says how many bytes of a request of `size` may be in memory. If no more than have `arrived`, it waits for more.
    ///
    /// A request is charged as its bytes arrive, so that claiming a large size and sending nothing holds nothing.
    pub(crate) async fn cover_request(
        &self,
        permit: &mut MemoryPermit,
        arrived: usize,
        size: usize,
        is_unauthenticated: bool,
    ) -> usize {
        if arrived >= ALLOWANCE_BYTES + permit.bytes {
            let missing = size - arrived;
            if is_unauthenticated || size <= USUAL_REQUEST_BYTES {
                *permit =
                    if is_unauthenticated { &self.unauthenticated } else { &self.usual_requests }.take(missing).await;
            } else {
                tokio::select! {
                    biased;
                    more = self.large_requests.take(missing.min(USUAL_REQUEST_BYTES)) => permit.merge(more),
                    Ok(overdraft) = Arc::clone(&self.overdraft).acquire_owned() => {
                        permit.budget = Some(Arc::clone(&self.large_requests));
                        (permit.overdraft, permit.bytes) = (Some(overdraft), size);
                    }
                }
            }
        }
        size.min(ALLOWANCE_BYTES + permit.bytes)
    }

    /// Finds room for a response that has been made already, unless it has its share. Says whether there was any.
    #[inline]
    pub(crate) fn cover_response(&self, permit: &mut MemoryPermit, bytes: usize) -> bool {
        if bytes > ALLOWANCE_BYTES && permit.held.is_none() {
            *permit = self.responses[0].try_take(bytes).unwrap_or_default();
        }
        bytes <= ALLOWANCE_BYTES || permit.held.is_some()
    }

    /// Gives room for a response, and how much that is. If there is not enough now, it waits for a modest amount.
    pub async fn for_response(&self, bytes: usize, is_for_follower: bool) -> (MemoryPermit, usize) {
        if bytes <= ALLOWANCE_BYTES {
            return (MemoryPermit::default(), bytes);
        }
        let budget = &self.responses[usize::from(is_for_follower)];
        let (most, least) = (bytes.min(budget.bytes.max(MODEST_RESPONSE_BYTES)), bytes.min(MODEST_RESPONSE_BYTES));
        match budget.try_take(most) {
            Some(permit) => (permit, most),
            None => (budget.take(least).await, least),
        }
    }
}

impl Budget {
    fn new(bytes: usize) -> Arc<Self> {
        let bytes = bytes.min(Semaphore::MAX_PERMITS);
        Arc::new(Self { free: Arc::new(Semaphore::new(bytes)), bytes, waiting: AtomicUsize::new(0) })
    }

    fn try_take(self: &Arc<Self>, bytes: usize) -> Option<MemoryPermit> {
        let held = Arc::clone(&self.free).try_acquire_many_owned(self.permits(bytes)).ok()?;
        Some(self.permit(held, bytes))
    }

    async fn take(self: &Arc<Self>, bytes: usize) -> MemoryPermit {
        if let Some(permit) = self.try_take(bytes) {
            return permit;
        }
        let _waiting = Waiting::for_budget(self);
        let held = Arc::clone(&self.free).acquire_many_owned(self.permits(bytes)).await;
        self.permit(held.expect("the semaphore is never closed"), bytes)
    }

    fn permits(&self, bytes: usize) -> u32 {
        bytes.min(self.bytes).try_into().unwrap_or(u32::MAX)
    }

    fn permit(self: &Arc<Self>, held: OwnedSemaphorePermit, bytes: usize) -> MemoryPermit {
        MemoryPermit { budget: Some(Arc::clone(self)), held: Some(held), overdraft: None, bytes }
    }
}

impl MemoryPermit {
    /// Whether another connection is waiting for the memory that this holds.
    pub(crate) fn is_wanted(&self) -> bool {
        self.budget.as_ref().is_some_and(|budget| budget.waiting.load(Relaxed) > 0)
    }

    fn merge(&mut self, more: Self) {
        match (&mut self.held, more) {
            (Some(held), Self { held: Some(more), bytes, .. }) => {
                held.merge(more);
                self.bytes += bytes;
            }
            (_, first) => *self = first,
        }
    }
}

impl<'a> Waiting<'a> {
    fn for_budget(budget: &'a Budget) -> Self {
        budget.waiting.fetch_add(1, Relaxed);
        Self(budget)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    /// Lets a request's bytes arrive until it has to wait, and says how many did.
    fn read(memory: &MemoryPool, permit: &mut MemoryPermit, size: usize) -> usize {
        let mut arrived = size.min(ALLOWANCE_BYTES + permit.bytes);
        while arrived < size
            && let Some(covered) = memory.cover_request(permit, arrived, size, false).now_or_never()
        {
            arrived = covered;
        }
        arrived
    }

    #[test]
    fn when_the_budget_is_spent_one_large_request_at_a_time_still_finishes() {
        let memory = MemoryPool::with_bytes(8 * MIB, 0);
        let [mut first, mut second] = Default::default();
        assert_eq!(read(&memory, &mut first, 50 * MIB), 50 * MIB, "by the overdraft");
        assert_eq!(read(&memory, &mut second, 50 * MIB), ALLOWANCE_BYTES, "nothing is read before it is paid for");
        drop(first);
        assert_eq!(read(&memory, &mut second, 50 * MIB), 50 * MIB);
    }

    #[test]
    fn large_requests_leave_room_for_usual_ones_and_those_for_small_ones() {
        let memory = MemoryPool::with_bytes(4 * MIB, 0);
        let [mut large, mut usual, mut next, mut small] = Default::default();
        read(&memory, &mut large, 50 * MIB);
        assert_eq!(read(&memory, &mut usual, 2 * MIB), 2 * MIB);
        assert_eq!(read(&memory, &mut next, MIB), ALLOWANCE_BYTES);
        assert_eq!(read(&memory, &mut small, ALLOWANCE_BYTES), ALLOWANCE_BYTES);
    }

    #[test]
    fn a_response_gets_less_room_rather_than_wait_for_all_and_never_more_than_there_is() {
        let memory = MemoryPool::with_bytes(0, 10 * MIB);
        let room = |bytes| memory.for_response(bytes, false).now_or_never();
        assert_eq!(room(99 * MIB).unwrap().1, 10 * MIB);
        let held = [room(9 * MIB).unwrap(), room(9 * MIB).unwrap()];
        assert_eq!([held[0].1, held[1].1], [9 * MIB, MIB]);
        assert!(room(9 * MIB).is_none());
        assert!(!held[0].0.is_wanted(), "nobody is waiting any more");
    }
}
