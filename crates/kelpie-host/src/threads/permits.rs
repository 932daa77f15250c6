//! A limit on how many may do something at once, which can be changed while they do.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// They are handed out first come, first served.
#[derive(Debug)]
pub struct Permits {
    free: Arc<Semaphore>,
    count: Mutex<usize>,
    runtime: Handle,
}

impl Permits {
    /// It must be made within a runtime.
    pub fn new(count: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(count)), count: Mutex::new(count), runtime: Handle::current() }
    }

    /// Waits for one. Dropping it gives it back.
    pub async fn take(&self) -> OwnedSemaphorePermit {
        Arc::clone(&self.free).acquire_owned().await.expect("it is never closed")
    }

    pub(super) fn try_take(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.free).try_acquire_owned().ok()
    }

    /// Those who hold a permit or wait for one keep their turn, so a lower count applies to those who come later.
    pub fn resize(&self, count: usize) {
        let before = std::mem::replace(&mut *self.count.lock(), count);
        self.free.add_permits(count.saturating_sub(before));
        let surplus = before.saturating_sub(count);
        if let in_use @ 1.. = surplus - self.free.forget_permits(surplus) {
            let returned = Arc::clone(&self.free).acquire_many_owned(in_use as u32);
            self.runtime.spawn(async move { returned.await.map(OwnedSemaphorePermit::forget) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn no_more_are_handed_out_than_the_latest_count() {
        for seed in 0..100 {
            let (mut random, permits, mut held) = (fastrand::Rng::with_seed(seed), Permits::new(3), Vec::new());
            for _ in 0..20 {
                let count = random.usize(1..8);
                permits.resize(count);
                held.truncate(random.usize(..8));
                tokio::task::yield_now().await;
                let kept = held.len();
                held.extend(std::iter::from_fn(|| permits.try_take()));
                assert_eq!(held.len(), kept.max(count), "seed {seed}");
            }
        }
    }
}
