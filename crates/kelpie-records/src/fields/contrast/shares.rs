//! Whether two shares differ by enough to be told.

use super::frequent::Count;

/// Fewer records than this are an anecdote, however rare their kind is on the other side.
const MIN_RECORDS: u64 = 5;
/// In a large sample, even a difference that nobody would care about is beyond chance.
pub(super) const MIN_GAP: f64 = 0.05;
/// Chance gives a G-test this about once in two million tries, and a comparison makes thousands.
const MIN_G: f64 = 25.0;

/// How much of each side something is true of.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shares {
    pub(super) inside: f64,
    pub(super) outside: f64,
}

impl Shares {
    /// The shares, if they differ even where the bounds of the counts come closest. The inside is first.
    pub(super) fn if_different(counts: [Count; 2], totals: [u64; 2]) -> Option<Self> {
        let share = |count: u64, side: usize| count as f64 / totals[side] as f64;
        let exceeds = |more: usize, fewer: usize| {
            let (high, low) = (counts[more].least, counts[fewer].most);
            high >= MIN_RECORDS
                && share(high, more) - share(low, fewer) >= MIN_GAP
                && g_statistic([(high, totals[more]), (low, totals[fewer])]) >= MIN_G
        };
        let shares = Self { inside: share(counts[0].least, 0), outside: share(counts[1].least, 1) };
        (exceeds(0, 1) || exceeds(1, 0)).then_some(shares)
    }

    /// Positive for what is more common inside.
    pub(super) fn gap(self) -> f64 {
        self.inside - self.outside
    }

    /// Cohen's h, by which 10% against none tells more than 60% against 50%.
    pub(super) fn effect(self) -> f64 {
        2.0 * (self.inside.sqrt().asin() - self.outside.sqrt().asin()).abs()
    }
}

/// For two counts, each with its total.
fn g_statistic(sides: [(u64, u64); 2]) -> f64 {
    let log_likelihood = |(count, total): (u64, u64)| {
        let term = |part: u64| if part == 0 { 0.0 } else { part as f64 * (part as f64 / total as f64).ln() };
        term(count) + term(total - count)
    };
    let [one, other] = sides;
    2.0 * (log_likelihood(one) + log_likelihood(other) - log_likelihood((one.0 + other.0, one.1 + other.1)))
}
