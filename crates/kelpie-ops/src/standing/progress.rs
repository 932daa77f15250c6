//! What a share group has done past its start offset.

use kelpie_client::ShareOffset;
use kelpie_wire::Offset;

/// What a share group has done past its start offset in one partition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// The offsets from the start offset to the end that it has not finished, if the broker tells them.
    pub lag: Option<i64>,
    /// The others.
    pub finished: Finished,
}

/// How many offsets from a start offset on are finished.
///
/// A broker tells only the lag, and not the end that it counted from. So the two bounds differ while the log grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Finished {
    /// So many are.
    pub at_least: i64,
    /// No more can be. It is `i64::MAX` if nothing is known.
    pub at_most: i64,
}

impl Finished {
    pub(super) fn may_equal(self, other: Self) -> bool {
        self.at_least <= other.at_most && other.at_least <= self.at_most
    }
}

impl Progress {
    /// `ends` are the log's end before the broker answered, and after.
    pub(super) fn of(ShareOffset { start, lag }: ShareOffset, ends: [Option<Offset>; 2]) -> Self {
        let Some(start) = start else { return Self::default() };
        let [before, after] = ends.map(|end| Some((end? - start).saturating_sub(lag?).max(0)));
        let at_most = after.unwrap_or(i64::MAX);
        Self { lag, finished: Finished { at_least: before.unwrap_or(0).min(at_most), at_most } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_finished_is_bounded_by_the_ends_on_both_sides() {
        for (why, start, lag, ends, expected) in [
            ("a quiet log", Some(2), Some(1), [Some(10), Some(10)], (7, 7)),
            ("new records are not taken for finished ones", Some(2), Some(10), [Some(10), Some(15)], (0, 3)),
            ("no lag is told", Some(2), None, [Some(10), Some(10)], (0, i64::MAX)),
            ("no end is told", Some(2), Some(1), [None, None], (0, i64::MAX)),
            ("no start offset", None, None, [Some(10), Some(10)], (0, 0)),
        ] {
            let offset = ShareOffset { start: start.map(Offset), lag };
            let Finished { at_least, at_most } = Progress::of(offset, ends.map(|end| end.map(Offset))).finished;
            assert_eq!((at_least, at_most), expected, "{why}");
        }
    }
}
