//! Hash tables that are quick, and whose order follows from the host's randomness.
//!
//! `foldhash` would seed itself from addresses in memory, which no simulation can replay.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::SharedSeed;
use foldhash::fast::{FoldHasher, SeedableRandomState};

use crate::random;

/// Make one with `default`.
pub type HashMap<K, V> = std::collections::HashMap<K, V, RandomState>;

/// Make one with `default`.
pub type HashSet<T> = std::collections::HashSet<T, RandomState>;

/// From the operating system, so that a client cannot choose keys that collide.
static SHARED_SEED: LazyLock<SharedSeed> =
    LazyLock::new(|| SharedSeed::from_u64(std::hash::RandomState::new().hash_one(())));

/// The seeds of one table.
#[derive(Debug, Clone)]
pub struct RandomState(SeedableRandomState);

impl Default for RandomState {
    #[inline]
    fn default() -> Self {
        Self(SeedableRandomState::with_seed(random::rng().u64(..), &SHARED_SEED))
    }
}

impl BuildHasher for RandomState {
    type Hasher = FoldHasher<'static>;

    #[inline]
    fn build_hasher(&self) -> Self::Hasher {
        self.0.build_hasher()
    }
}
