//! How many records a move passes over. Offsets only bound that: some are gaps, markers or aborted records.

use std::ops::Range;
use std::time::Duration;

use kelpie_wire::Offset;

/// How much a plan may read only to count records. The destinations never depend on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    /// No fetch starts once so many bytes have come.
    pub bytes: u64,
    /// A throttle or a slow store holds a plan up for no longer than this.
    pub time: Duration,
}

impl Budget {
    /// Suits someone who is waiting for the plan.
    pub const DEFAULT: Self = Self { bytes: 256 << 20, time: Duration::from_secs(10) };
    /// Counts everything.
    pub const UNLIMITED: Self = Self { bytes: u64::MAX, time: Duration::MAX };
}

/// The records between two offsets.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Count {
    /// How many there are. Each offset that was not read counts as one.
    pub records: i64,
    /// Why some offsets were not read, which makes `records` an upper bound.
    pub uncounted: Option<Uncounted>,
    /// For a move back to a time, the records that are older than it, if any was read.
    pub disorder: Option<Disorder>,
}

/// Why a count is not exact.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Uncounted {
    /// The [`Budget`] ran out.
    OverBudget,
    /// This user may not read the topic.
    ReadDenied,
    /// A share group may have finished records past its start offset, and no broker tells which.
    Acknowledged,
    /// A share group's isolation level is not known, so aborted records were counted too.
    UnknownIsolation,
    /// Reading failed, for this reason.
    Failed(String),
}

/// Records that are read again although they are older than the time, because they lie behind a later one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Disorder {
    /// How many there are, or at least, if the count is not exact.
    pub older: i64,
    /// The offset that leaves the fewest records on the wrong side of the time, if it beats the destination.
    pub cut: Option<Cut>,
}

/// A later place to read from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cut {
    /// Where it is.
    pub offset: Offset,
    /// How many records before it are at or after the time, and would not be read.
    pub left_out: i64,
}

impl Count {
    pub(super) fn unread(offsets: &Range<Offset>) -> Self {
        let records = (offsets.end - offsets.start).max(0);
        Self { records, uncounted: (records > 0).then_some(Uncounted::OverBudget), disorder: None }
    }

    /// Whether every offset was read.
    pub fn is_exact(&self) -> bool {
        self.uncounted.is_none()
    }
}
