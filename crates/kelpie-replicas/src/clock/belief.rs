//! Which time a broker believes: a state machine over what its wall clock and the other brokers say.
//!
//! The believed time runs on the monotonic clock, and follows the wall clock through small corrections. After a jump
//! it runs on as before, until the new time has held for the settling period or most other brokers believe it.

use std::collections::BTreeMap;
use std::time::Duration;

use kelpie_wire::{NodeId, Timestamp};

use super::{after, before};

/// Clocks that differ by no more than this agree.
pub(crate) const TOLERANCE: Duration = Duration::from_secs(2);

/// A clock, as the time in milliseconds that it implies for the start of this process. Only a jump changes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Skew(pub(super) i64);

impl Skew {
    pub(super) fn of(time: Timestamp, uptime: Duration) -> Self {
        Self(before(time, uptime).0)
    }

    pub(super) fn time_at(self, uptime: Duration) -> Timestamp {
        after(Timestamp(self.0), uptime)
    }

    pub(super) fn is_near(self, other: Self) -> bool {
        Duration::from_millis(self.0.abs_diff(other.0)) <= TOLERANCE
    }
}

/// What a clock said, and the uptime then.
#[derive(Debug, Clone, Copy)]
struct Reading {
    skew: Skew,
    at: Duration,
}

#[derive(Debug)]
pub(super) struct Belief {
    settle: Duration,
    believed: Skew,
    /// The first reading of the wall clock since its last jump, unless that is believed.
    jump: Option<Reading>,
    /// A broker that falls silent has not changed its mind, so its word counts for a settling period.
    others: BTreeMap<NodeId, Reading>,
    has_reviewed: bool,
}

impl Belief {
    pub(super) fn new(believed: Skew, settle: Duration) -> Self {
        Self { settle, believed, jump: None, others: BTreeMap::new(), has_reviewed: false }
    }

    pub(super) fn believed(&self) -> Skew {
        self.believed
    }

    pub(super) fn hear(&mut self, broker: NodeId, skew: Skew, uptime: Duration) {
        self.others.insert(broker, Reading { skew, at: uptime });
    }

    pub(super) fn review(&mut self, wall: Skew, uptime: Duration) {
        let memory = self.settle.max(Duration::from_mins(1));
        self.others.retain(|_, reading| uptime.saturating_sub(reading.at) <= memory);
        let jump = self.jump.filter(|jump| jump.skew.is_near(wall)).unwrap_or(Reading { skew: wall, at: uptime });
        let has_settled = uptime.saturating_sub(jump.at) >= self.settle;
        let agreeing = self.others.values().filter(|other| other.skew.is_near(wall)).count();
        if self.believed.is_near(wall) || has_settled || agreeing > self.others.len() / 2 {
            (self.believed, self.jump) = (wall, None);
        } else {
            self.jump = Some(jump);
        }
        self.has_reviewed = true;
    }

    /// The lowest and the highest of the believed time and the brokers' median. Between two brokers, the earlier wins.
    pub(super) fn range(&self) -> (Skew, Skew) {
        if !self.has_reviewed {
            // The others may yet dispute it.
            return (Skew(i64::MIN), self.believed);
        }
        let mut all: Vec<_> = self.others.values().map(|other| other.skew).chain([self.believed]).collect();
        all.sort_unstable();
        let median = all[(all.len() - 1) / 2];
        (self.believed.min(median), self.believed.max(median))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SETTLE: Duration = Duration::from_hours(1);
    const RIGHT: Skew = Skew(1_800_000_000_000);
    const AHEAD: Skew = Skew(RIGHT.0 + 30 * 86_400_000);
    const BEHIND: Skew = Skew(RIGHT.0 - 30 * 86_400_000);

    #[test]
    fn a_jump_is_believed_once_it_has_held_for_the_whole_period() {
        let nudged = Skew(RIGHT.0 + 900);
        for (why, readings, expected) in [
            ("a small correction", &[(0, nudged)][..], nudged),
            ("too soon", &[(0, AHEAD), (59, AHEAD)], RIGHT),
            ("it has held", &[(0, AHEAD), (60, AHEAD)], AHEAD),
            ("backwards, too soon", &[(0, BEHIND), (59, BEHIND)], RIGHT),
            ("backwards, and it has held", &[(0, BEHIND), (60, BEHIND)], BEHIND),
            ("it came back in between", &[(0, AHEAD), (30, RIGHT), (31, AHEAD), (90, AHEAD)], RIGHT),
            ("it jumped again", &[(0, BEHIND), (30, AHEAD), (89, AHEAD)], RIGHT),
        ] {
            let mut belief = Belief::new(RIGHT, SETTLE);
            readings.iter().for_each(|&(minute, wall)| belief.review(wall, Duration::from_mins(minute)));
            assert_eq!(belief.range(), (expected, expected), "{why}");
        }
    }

    #[test]
    fn the_other_brokers_dispute_a_clock_or_vouch_for_it() {
        for (why, believed, wall, others, expected) in [
            ("it started ahead", AHEAD, AHEAD, &[RIGHT, RIGHT][..], (RIGHT, AHEAD)),
            ("it started behind", BEHIND, BEHIND, &[RIGHT, RIGHT], (BEHIND, RIGHT)),
            ("one of the others is ahead", RIGHT, RIGHT, &[RIGHT, AHEAD], (RIGHT, RIGHT)),
            ("one of the others is behind", RIGHT, RIGHT, &[BEHIND, RIGHT], (RIGHT, RIGHT)),
            ("it is the later of two", AHEAD, AHEAD, &[RIGHT], (RIGHT, AHEAD)),
            ("it is the earlier of two", RIGHT, RIGHT, &[AHEAD], (RIGHT, RIGHT)),
            ("it was put right", AHEAD, RIGHT, &[RIGHT, RIGHT], (RIGHT, RIGHT)),
            ("half of the others are too few", RIGHT, AHEAD, &[RIGHT, AHEAD], (RIGHT, RIGHT)),
        ] {
            let mut belief = Belief::new(believed, SETTLE);
            (1..).zip(others).for_each(|(id, &skew)| belief.hear(NodeId(id), skew, Duration::ZERO));
            belief.review(wall, Duration::ZERO);
            assert_eq!(belief.range(), expected, "{why}");
        }
    }

    #[test]
    fn a_dispute_outlasts_the_period_for_as_long_as_the_others_keep_it_up() {
        let mut belief = Belief::new(RIGHT, SETTLE);
        for hours in 0..5 {
            belief.hear(NodeId(1), RIGHT, SETTLE * hours);
            belief.review(AHEAD, SETTLE * hours);
            assert_eq!(belief.range().0, RIGHT);
        }
        belief.review(AHEAD, SETTLE * 5);
        assert_eq!(belief.range().0, RIGHT, "it has been silent for just one period");
        belief.review(AHEAD, SETTLE * 6);
        assert_eq!(belief.range().0, AHEAD);
    }
}
