//! Where each record of a copy, a restore or a `produce` goes.

use std::mem;

use super::{Evidence, Undecided};
use crate::produce::{KeyHash, Placement};

/// For keys of which nothing is known. Kafka's own tools, Streams and Connect all use it.
const DEFAULT: KeyHash = KeyHash::Murmur2;

/// How a user has asked for records to be placed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Partitioning {
    /// In the partitions of the numbers that they had, modulo the number that there are.
    Keep,
    /// By their keys.
    ByKey(KeyHash),
}

/// A choice that was made for the user, who should hear of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// Keys follow the hash that the source shows.
    Shown(KeyHash),
    /// Keys follow this hash, since the source shows none.
    Assumed(KeyHash),
    /// Records keep their partitions, though their keys hash to others.
    Kept,
}

/// Gives each record its placement.
#[derive(Debug)]
pub struct Router {
    count: usize,
    rule: Rule,
    /// It is told once a key is affected.
    untold: Option<Choice>,
    news: Option<Choice>,
}

#[derive(Debug)]
enum Rule {
    Fixed(Partitioning),
    /// The partition that a record names, if the topic has it, and otherwise its key's.
    Named {
        has_strayed: bool,
    },
    /// The source seems to have as many partitions. If a record shows that it has more, this choice takes over.
    Mirror(Option<Choice>),
    /// Keys follow whatever fits, for as long as all that fits agrees.
    Learning(Box<Evidence>),
}

impl Router {
    /// Does as the user says, in a topic with `count` partitions.
    pub fn fixed(count: usize, partitioning: Partitioning) -> Self {
        Self::new(count, Rule::Fixed(partitioning))
    }

    /// For new records, which may name their partitions.
    pub fn for_new_records(count: usize) -> Self {
        Self::new(count, Rule::Named { has_strayed: false })
    }

    /// For a copy from a topic with `source_count` partitions.
    pub(super) fn for_copy(count: usize, source_count: usize, evidence: Evidence) -> Result<Self, Undecided> {
        if count == 1 {
            Ok(Self::fixed(count, Partitioning::Keep))
        } else if source_count == count {
            Ok(Self::new(count, Rule::Mirror(Some(evidence.shown().map_or(Choice::Assumed(DEFAULT), Choice::Shown)))))
        } else if source_count == 1 {
            Ok(Self::choosing(count, Choice::Assumed(DEFAULT)))
        } else {
            Self::learning(count, evidence)
        }
    }

    /// For a dump, of whose source only the highest partition that it names is known, if it names any.
    ///
    /// With `by_key`, the user has said that partitions are not to be kept.
    pub fn for_dump(count: usize, highest: Option<i32>, evidence: Evidence, by_key: bool) -> Result<Self, Undecided> {
        let assumed = || Self::choosing(count, Choice::Assumed(DEFAULT));
        Ok(match (highest, evidence.proven()) {
            _ if count == 1 => Self::fixed(count, Partitioning::Keep),
            (None, _) => assumed(),
            (_, proven) if by_key => proven.map_or_else(assumed, |hash| Self::choosing(count, Choice::Shown(hash))),
            (Some(highest), _) if highest as usize >= count => Self::learning(count, evidence)?,
            (_, proven) if evidence.fits_destination() => Self::new(count, Rule::Mirror(proven.map(Choice::Shown))),
            (_, Some(hash)) => Self::choosing(count, Choice::Shown(hash)),
            (_, None) => Self { untold: Some(Choice::Kept), ..Self::new(count, Rule::Mirror(None)) },
        })
    }

    fn new(count: usize, rule: Rule) -> Self {
        Self { count, rule, untold: None, news: None }
    }

    fn choosing(count: usize, choice: Choice) -> Self {
        let partitioning = match choice {
            Choice::Shown(hash) | Choice::Assumed(hash) => Partitioning::ByKey(hash),
            Choice::Kept => Partitioning::Keep,
        };
        Self { untold: Some(choice), ..Self::fixed(count, partitioning) }
    }

    fn learning(count: usize, evidence: Evidence) -> Result<Self, Undecided> {
        evidence.verdict()?;
        Ok(match evidence.shown() {
            Some(hash) => Self::choosing(count, Choice::Shown(hash)),
            None => Self::new(count, Rule::Learning(Box::new(evidence))),
        })
    }

    /// Whether records go to the partitions of the numbers that they had.
    pub fn keeps_partitions(&self) -> bool {
        matches!(self.rule, Rule::Fixed(Partitioning::Keep) | Rule::Mirror(_))
    }

    /// Places a record with this key, which is from that partition of its source.
    pub fn place(&mut self, key: Option<&[u8]>, origin: Option<i32>) -> Result<Placement, Undecided> {
        let count = self.count;
        let is_beyond = origin.is_some_and(|origin| origin as usize >= self.count);
        let placement = match (&mut self.rule, origin) {
            (Rule::Fixed(Partitioning::ByKey(hash)), _) => Placement::ByKey(*hash, origin),
            (_, None) => Placement::ByKey(DEFAULT, None),
            (Rule::Named { .. }, _) if is_beyond => Placement::ByKey(DEFAULT, origin),
            (Rule::Named { has_strayed }, Some(named)) => {
                let strays = key.is_some_and(|key| DEFAULT.of(key) as usize % count != named as usize);
                self.untold = (strays && !mem::replace(has_strayed, true)).then_some(Choice::Kept);
                Placement::In(named)
            }
            (Rule::Mirror(next), _) if is_beyond && key.is_some() => {
                *self = Self::choosing(count, next.ok_or(Undecided::Outgrown)?);
                return self.place(key, origin);
            }
            (Rule::Fixed(Partitioning::Keep) | Rule::Mirror(_), Some(origin)) => Placement::In(origin),
            (Rule::Learning(evidence), Some(origin)) => {
                let Some(key) = key.filter(|key| !key.is_empty()) else { return Ok(Placement::In(origin)) };
                evidence.observe(key, origin);
                let hash = evidence.verdict()?.unwrap_or(DEFAULT);
                if evidence.shown().is_some() {
                    *self = Self::choosing(count, Choice::Shown(hash));
                }
                Placement::ByKey(hash, Some(origin))
            }
        };
        self.news = self.untold.take_if(|_| key.is_some()).or(self.news);
        Ok(placement)
    }

    /// A choice that has begun to affect keys since this was last called.
    pub fn news(&mut self) -> Option<Choice> {
        self.news.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::produce::KeyHash::{Crc32, Fnv1a, Murmur2};

    /// Where a key from partition 1 goes, and what the user hears.
    fn outcome(router: Result<Router, Undecided>) -> Result<(Placement, Option<Choice>), Undecided> {
        let mut router = router?;
        Ok((router.place(Some(b"k"), Some(1))?, router.news()))
    }

    fn shown(hash: KeyHash) -> Result<(Placement, Option<Choice>), Undecided> {
        Ok((Placement::ByKey(hash, Some(1)), Some(Choice::Shown(hash))))
    }

    #[test]
    fn a_copy_follows_the_sources_hash_only_into_another_number_of_partitions() {
        let copy = |from, to| Router::for_copy(to, from, Evidence::new(Some(from), to).after(40, Fnv1a, from as u32));
        assert_eq!(outcome(copy(3, 3)), Ok((Placement::In(1), None)));
        assert_eq!(outcome(copy(3, 1)), Ok((Placement::In(1), None)));
        assert_eq!(outcome(copy(3, 5)), shown(Fnv1a));
        assert_eq!(outcome(copy(1, 5)), Ok((Placement::ByKey(Murmur2, Some(1)), Some(Choice::Assumed(Murmur2)))));

        let mut grown = copy(3, 3).unwrap();
        assert_eq!(grown.place(Some(b"k"), Some(3)), Ok(Placement::ByKey(Fnv1a, Some(3))));
        assert_eq!(outcome(Ok(grown)), shown(Fnv1a));
    }

    #[test]
    fn a_copy_that_began_without_keys_learns_from_those_that_come() {
        let mut router = Router::for_copy(7, 100, Evidence::new(Some(100), 7)).unwrap();
        let origin = Some((Crc32.of(b"k") % 100) as i32);
        assert_eq!(router.place(None, Some(9)), Ok(Placement::In(9)));
        assert_eq!(router.place(Some(b"k"), origin), Ok(Placement::ByKey(Crc32, origin)));
    }

    #[test]
    fn a_dump_keeps_its_partitions_unless_it_shows_that_there_were_more_or_fewer() {
        let hashed = |to| Evidence::new(None, to).after(40, Crc32, 4);
        let mixed = |to| hashed(to).after(40, Murmur2, 4);
        let restore = |to, evidence, by_key| outcome(Router::for_dump(to, Some(3), evidence, by_key));
        assert_eq!(restore(4, hashed(4), false), Ok((Placement::In(1), None)));
        assert_eq!(restore(3, hashed(3), false), shown(Crc32));
        assert_eq!(restore(8, hashed(8), false), shown(Crc32));
        assert_eq!(restore(4, mixed(4), false), Ok((Placement::In(1), Some(Choice::Kept))));
        assert_eq!(restore(3, mixed(3), false), Err(Undecided::NoneFits));
        assert_eq!(
            restore(3, mixed(3), true),
            Ok((Placement::ByKey(Murmur2, Some(1)), Some(Choice::Assumed(Murmur2))))
        );
    }
}
