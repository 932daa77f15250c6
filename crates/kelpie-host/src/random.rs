//! Randomness for ids, jitter and placement. It is not for secrets.

pub use fastrand::Rng;

/// A new generator, seeded from this thread's.
#[inline]
pub fn rng() -> Rng {
    Rng::new()
}

/// Makes all that this thread draws from now on follow from `seed`.
pub fn seed(seed: u64) {
    fastrand::seed(seed);
}
