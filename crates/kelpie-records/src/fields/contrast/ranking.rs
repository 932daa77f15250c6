//! Choosing the differences to tell. One change in the records shows in many counts, and should be told once.

use std::collections::{BTreeMap, BTreeSet};

use super::Difference;
use super::claim::Claim;
use super::facts::{Fact, NUMBER, Subject, Tally};
use super::frequent::Count;
use super::shares::{MIN_GAP, Shares};
use crate::json::Decimal;

const MAX_DIFFERENCES: usize = 12;
/// A subject with more values that stand out is most likely an id which a few records share.
const MAX_VALUES: usize = 4;
/// Even then, a value with this gap is told.
const DOMINANT_GAP: f64 = 0.25;
/// A number that has risen so often, and so many times as often as it has fallen, is a counter or a clock.
const MIN_RISES: u64 = 10;
const RISES_PER_FALL: u64 = 3;

#[derive(Clone, Copy)]
struct Finding<'a> {
    subject: &'a Subject,
    claim: Claim<'a>,
    shares: Shares,
}

/// All that both sides know of one subject.
struct Evidence<'a> {
    sides: &'a [Tally; 2],
    subject: &'a Subject,
    facts: BTreeSet<&'a Fact>,
}

pub(super) fn rank(sides: &[Tally; 2]) -> Vec<Difference> {
    let mut subjects = BTreeMap::<_, BTreeSet<_>>::new();
    for (subject, fact) in sides.iter().flat_map(Tally::facts) {
        subjects.entry(subject).or_default().insert(fact);
    }
    let evidence = subjects.into_iter().map(|(subject, facts)| Evidence { sides, subject, facts });
    let all: Vec<_> = evidence.flat_map(|evidence| evidence.findings()).collect();
    let mut told: Vec<_> = all.iter().filter(|finding| !all.iter().any(|other| finding.follows_from(other))).collect();
    told.sort_by(|one, other| other.shares.effect().total_cmp(&one.shares.effect()));
    let difference = |&Finding { subject, claim, shares: Shares { inside, outside } }| Difference {
        field: claim.about(subject),
        inside,
        outside,
    };
    told.into_iter().take(MAX_DIFFERENCES).map(difference).collect()
}

impl Finding<'_> {
    /// Whether it only repeats that an object around it has come or gone.
    fn follows_from(&self, other: &Self) -> bool {
        let (Subject::Field(own), Subject::Field(outer)) = (self.subject, other.subject) else { return false };
        own.is_within(outer) && self.shares.gap().abs() < other.shares.gap().abs() + MIN_GAP
    }
}

impl<'a> Evidence<'a> {
    /// What the inside has more of. What it has less of mirrors that, so it is told only if there is nothing else.
    fn findings(&self) -> Vec<Finding<'a>> {
        let (mut more, mut fewer): (Vec<_>, Vec<_>) = self.values().partition(|it| it.shares.gap() > 0.0);
        for values in [&mut more, &mut fewer].into_iter().filter(|values| values.len() > MAX_VALUES) {
            values.retain(|it| it.shares.gap().abs() >= DOMINANT_GAP);
        }
        let explained: f64 = more.iter().map(|it| it.shares.gap()).sum();
        let broad = self.kinds().chain(self.ranges()).filter(|it| it.shares.gap() >= explained + MIN_GAP);
        // The first of equals is the plainest.
        more.extend(broad.min_by(|one, other| other.shares.gap().total_cmp(&one.shares.gap())));
        if more.is_empty() { fewer } else { more }
    }

    fn values(&self) -> impl Iterator<Item = Finding<'a>> {
        self.facts.iter().filter_map(|&fact| match fact {
            Fact::Is(value) => self.test(Claim::Is(value), |side| side.count(self.subject, fact)),
            Fact::Undecodable => self.test(Claim::Undecodable, |side| side.count(self.subject, fact)),
            _ => None,
        })
    }

    /// Whether it is there, and of which type.
    fn kinds(&self) -> impl Iterator<Item = Finding<'a>> {
        let present = |side: &Tally| {
            let Count { least, most } = side.count(self.subject, &Fact::Present);
            let unseen = if matches!(self.subject, Subject::Field(_)) { side.partly_seen } else { 0 };
            Count { least, most: side.records.min(most + unseen) }
        };
        let missing = |side: &Tally| {
            let Count { least, most } = present(side);
            Count { least: side.records - most, most: side.records - least }
        };
        let may_be_missing = match self.subject {
            Subject::Field(path) => path.presence().is_some(),
            subject => *subject != Subject::Partition,
        };
        let presence = may_be_missing.then(|| [self.test(Claim::Present, present), self.test(Claim::Missing, missing)]);
        let types = self.facts.iter().filter_map(|&fact| match fact {
            Fact::Type(name) => self.test(Claim::Type(name), |side| side.count(self.subject, fact)),
            _ => None,
        });
        presence.into_iter().flatten().flatten().chain(types)
    }

    /// A counter has none, since any two stretches of a log differ in it.
    fn ranges(&self) -> Vec<Finding<'a>> {
        let total = |fact| self.sides.iter().map(|side| side.count(self.subject, fact).least).sum::<u64>();
        if total(&Fact::Rose) >= MIN_RISES.max(RISES_PER_FALL * total(&Fact::Fell)) {
            return Vec::new();
        }
        let facts = self.facts.iter().copied();
        let ceilings = facts.clone().filter_map(|it| if let Fact::Ceiling(at) = it { Some((it, at)) } else { None });
        let floors = facts.rev().filter_map(|it| if let Fact::Floor(at) = it { Some((it, at)) } else { None });
        [self.beyond(ceilings.collect(), Claim::Over), self.beyond(floors.collect(), Claim::Under)].concat()
    }

    /// Tests, for each of some steps, the claim that a number is in one of the steps after it.
    fn beyond(&self, steps: Vec<(&Fact, &'a Decimal)>, claim: fn(&'a Decimal) -> Claim<'a>) -> Vec<Finding<'a>> {
        let counts = |fact| self.sides.each_ref().map(|side| side.count(self.subject, fact));
        let mut rest = counts(&NUMBER);
        for (side, rest) in rest.iter_mut().enumerate() {
            rest.least = steps.iter().map(|(fact, _)| counts(fact)[side].least).sum();
        }
        let test = |(fact, bound)| {
            for (rest, passed) in rest.iter_mut().zip(counts(fact)) {
                *rest = Count { least: rest.least - passed.least, most: rest.most - passed.least };
            }
            self.judge(claim(bound), rest)
        };
        steps.into_iter().filter_map(test).collect()
    }

    fn test(&self, claim: Claim<'a>, count: impl Fn(&Tally) -> Count) -> Option<Finding<'a>> {
        self.judge(claim, self.sides.each_ref().map(count))
    }

    fn judge(&self, claim: Claim<'a>, counts: [Count; 2]) -> Option<Finding<'a>> {
        let shares = Shares::if_different(counts, self.sides.each_ref().map(|side| side.records))?;
        Some(Finding { subject: self.subject, claim, shares })
    }
}
