//! Asking what is in the page cache, and changing that.
//!
//! Linux can say, so a network thread reads and sends cached data by itself. Elsewhere every read from a file counts as
//! cold and goes to a thread that may block, which is slower and just as correct.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::file::{File, Handle};
use super::os;
use super::simulated::Visits;

impl File {
    /// Reads exactly `range` into `buffer`, in place of its contents, if that needs no disk. Says whether it did.
    ///
    /// Any failure counts as cold, so that the blocking read that follows reports it.
    #[inline]
    pub fn read_cached(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> bool {
        match &self.0 {
            Handle::Real(real) => os::read_cached(real, range, buffer),
            Handle::Simulated(_) => self.is_cached(range.clone()) && self.read_blocking(range, buffer).is_ok(),
        }
    }

    /// Whether every page of `range` is in the page cache.
    pub fn is_cached(&self, range: Range<u64>) -> bool {
        self.either(|real| os::is_cached(real, range.clone()), |file| file.is_cached(range.clone()))
    }

    /// Like [`Self::is_cached`] at a fifth of the cost, where the kernel has `cachestat`. That also counts pages on
    /// their way.
    #[inline]
    pub fn is_present(&self, range: Range<u64>) -> bool {
        self.either(|real| os::is_present(real, range.clone()), |file| file.is_cached(range.clone()))
    }

    /// Brings `range` into the page cache and waits for it.
    pub fn page_in(&self, range: Range<u64>) -> io::Result<()> {
        match self.real() {
            Some(real) => os::page_in(real, range),
            None => self.read_blocking(range, &mut Vec::new()),
        }
    }

    /// Drops `range` from the page cache, except for pages that are dirty or in use.
    pub fn evict(&self, range: Range<u64>) {
        self.either(|real| os::evict(real, range.clone()), |file| file.evict(range.clone()));
    }
}

/// Notices that somebody else has opened a file, and so may have changed which of its pages are cached.
#[derive(Debug)]
pub struct Watch {
    visits: Arc<Visits>,
    real: Option<os::Watch>,
}

impl Watch {
    /// Watches a file that is open already. `None` if the system has no more watches to give.
    pub fn new(file: &File) -> Option<Self> {
        let visits = Arc::<Visits>::default();
        let real = match &file.0 {
            Handle::Real(real) => Some(os::Watch::new(real, Arc::clone(&visits))?),
            Handle::Simulated(simulated) => {
                simulated.file.watch(Arc::clone(&visits));
                None
            }
        };
        Some(Self { visits, real })
    }

    /// A number that is 0 at first, and stays the same until somebody else opens the file. `None` until they have
    /// closed it.
    pub fn visits(&self) -> Option<u64> {
        self.real.iter().for_each(os::Watch::catch_up);
        self.visits.unless_open()
    }
}
