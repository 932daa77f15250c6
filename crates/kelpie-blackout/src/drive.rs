//! What stands between a process and a volume: power, failures and capacity.

use std::mem;
use std::ops::Range;

use fastrand::Rng;
use kelpie_host::clock;
use rustix::io::{Errno, Result};

use crate::moment::Moment;
use crate::names::Id;
use crate::tree::Tree;
use crate::volume::Volume;

/// Which operations fail with EIO.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Failures {
    /// Reads of pages that are not cached.
    pub reads: bool,
    /// Writes, and changes of names.
    pub writes: bool,
    /// Syncs. What they were to sync stays unsynced.
    pub syncs: bool,
}

#[derive(Debug)]
pub(crate) struct Drive {
    /// What is at the root.
    pub(crate) volume: Volume,
    /// What belongs there, while the bare mount point is.
    pub(crate) unmounted: Option<Volume>,
    pub(crate) random: Rng,
    pub(crate) is_stopped: bool,
    /// Rises whenever all open files become void.
    pub(crate) generation: u64,
    pub(crate) operations: u64,
    /// The number of the operation before which the power is to be cut.
    pub(crate) fatal_operation: Option<u64>,
    pub(crate) capacity: u64,
    pub(crate) failures: Failures,
    pub(crate) eviction_chance: f64,
    /// The moments before syncs, if they are recorded.
    pub(crate) moments: Option<Vec<Moment>>,
}

impl Drive {
    pub(crate) fn new(tree: Tree, random: Rng) -> Self {
        Self {
            volume: Volume::mount(tree),
            unmounted: None,
            random,
            is_stopped: false,
            generation: 0,
            operations: 0,
            fatal_operation: None,
            capacity: 1 << 40,
            failures: Failures::default(),
            eviction_chance: 0.0,
            moments: None,
        }
    }

    pub(crate) fn kill_process(&mut self) {
        self.is_stopped = true;
        self.void_handles();
    }

    pub(crate) fn cut_power(&mut self) {
        self.kill_process();
        self.volume.cut_power(&mut self.random);
    }

    /// Puts another volume at the root, and gives the one that was there.
    pub(crate) fn replace_volume(&mut self, volume: Volume) -> Volume {
        self.void_handles();
        mem::replace(&mut self.volume, volume)
    }

    /// Must come before anything is written, or any name is changed.
    pub(crate) fn begin_write(&mut self) -> Result<()> {
        self.begin_operation(self.failures.writes)
    }

    /// As [`Self::begin_write`], for something new that takes a little room.
    pub(crate) fn begin_creation(&mut self) -> Result<()> {
        self.begin_write()?;
        if self.free_bytes() == 0 { Err(Errno::NOSPC) } else { Ok(()) }
    }

    /// Must come before anything is synced.
    pub(crate) fn begin_sync(&mut self, describe: impl FnOnce() -> String) -> Result<()> {
        if let Some(moments) = &mut self.moments {
            let when = format!("before the sync of {}", describe());
            moments.push(Moment { tree: self.volume.tree().clone(), when });
        }
        self.begin_operation(self.failures.syncs)
    }

    pub(crate) fn free_bytes(&self) -> u64 {
        self.capacity.saturating_sub(self.volume.used_bytes() as u64)
    }

    /// How long a file could become.
    pub(crate) fn max_len(&self, file: Id) -> usize {
        self.volume.tree().len_of(file).saturating_add(self.free_bytes() as usize)
    }

    /// Pages go by chance only while time passes. A reader that has just seen them there may count on finding them, as
    /// the log does with pages that it has just checked.
    pub(crate) fn is_cached(&mut self, file: Id, bytes: Range<usize>) -> bool {
        let Self { volume, random, eviction_chance, .. } = self;
        if *eviction_chance > 0.0 && volume.cache(file).look(clock::wall()) && random.f64() < *eviction_chance {
            let takes_all = random.bool();
            volume.evict(file, |_| takes_all || random.bool());
        }
        volume.cache(file).has(bytes)
    }

    fn begin_operation(&mut self, fails: bool) -> Result<()> {
        self.operations += 1;
        if self.fatal_operation.take_if(|number| *number <= self.operations).is_some() {
            self.cut_power();
        }
        if fails || self.is_stopped { Err(Errno::IO) } else { Ok(()) }
    }

    fn void_handles(&mut self) {
        self.generation += 1;
        self.volume.close_all();
    }
}
