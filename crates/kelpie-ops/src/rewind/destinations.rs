//! Where each kind of destination falls in each partition.

use std::ops::Range;

use kelpie_client::{Client, Commit, TopicPartition};
use kelpie_wire::{Offset, Timestamp};

use super::shift::{self, Nth};
use super::{Caveat, Count, Destination, Listed, Move, Obstacle, Request, Uncounted, markers};
use crate::lag::Bounds;
use crate::offsets::{self, Position, Search};
use crate::scan::View;
use crate::survey::Each;
use crate::{Error, Target, When};

type Moves = Each<Result<Move, Obstacle>>;

/// A partition before its move.
#[derive(Debug, Clone)]
pub(super) struct Origin {
    pub(super) commit: Option<Commit>,
    pub(super) log: Bounds,
}

/// Gives each partition's move. Most have yet to be counted.
pub(super) async fn find(
    client: &Client,
    request: &Request,
    origins: Each<Origin>,
    view: View,
) -> Result<Moves, Error> {
    Ok(match &request.destination {
        &Destination::Time(When::Time(time)) => at_time(client, origins, time, request.scan).await?,
        Destination::Time(When::Earliest) => each(origins, |_, origin| Ok(origin.at_start())),
        Destination::Time(When::Latest) => each(origins, |_, origin| Ok(origin.at_end())),
        &Destination::Offset(offset) => each(origins, |_, origin| origin.at_listed(Listed::At(offset))),
        Destination::Listed(listed) => each(origins, |partition, origin| origin.at_listed(listed[partition])),
        Destination::Saved(saved) => each(origins, |it, origin| Ok(origin.back_at(saved.positions[it].clone()))),
        Destination::Copied(commits) => each(origins, |it, origin| Ok(origin.back_at(commits.get(it).cloned()))),
        &Destination::Skip(records) => shifted(client, origins, records.into(), view).await,
        &Destination::Shift(by) => {
            let (placed, others) = origins.into_iter().partition(|(_, origin)| origin.commit.is_some());
            let mut moves = shifted(client, placed, by, view).await;
            moves.extend(each(others, |_, origin| Ok(origin.staying(Some(Caveat::NoCommit)))));
            moves
        }
    })
}

fn each(origins: Each<Origin>, mut step: impl FnMut(&TopicPartition, Origin) -> Result<Move, Obstacle>) -> Moves {
    origins.into_iter().map(|(partition, origin)| (partition.clone(), step(&partition, origin))).collect()
}

/// Looks a time up. The origins are older, so a record that arrives after a lookup without a match is ahead of them.
async fn at_time(client: &Client, origins: Each<Origin>, time: Timestamp, scan: bool) -> Result<Moves, Error> {
    let targets: Vec<_> = origins.keys().cloned().map(Target::from).collect();
    let mut positions =
        offsets::search(client, &targets, When::Time(time), Search { scan, ..Search::default() }).await?;
    let extents = origins.iter().map(|(it, origin)| (it.clone(), origin.log.earliest..origin.log.end)).collect();
    markers::pass(client, &extents, time, &mut positions).await;
    let deleted = offsets::deleted_since(client, &extents, time).await;
    Ok(each(origins, |partition, origin| {
        let position = positions.remove(partition).unwrap_or(Err(kelpie_client::Error::Unanswered.into()))?;
        Ok(origin.at_time(position, deleted.contains_key(partition)))
    }))
}

/// Goes past so many records in each partition, or back over them if the number is negative.
async fn shifted(client: &Client, origins: Each<Origin>, by: i64, view: View) -> Moves {
    let n = by.saturating_abs();
    // A range with fewer offsets than that need not be read to know where the move ends.
    let ranges = origins.iter().map(|(partition, origin)| (partition.clone(), (origin.room(by), n)));
    let ranges = ranges.filter(|(_, (room, _))| n > 0 && room.end - room.start >= n).collect();
    let mut found =
        if by < 0 { shift::nth_back(client, ranges, view).await } else { shift::nth(client, ranges, view).await };
    each(origins, |partition, origin| origin.shifted(by, found.remove(partition)))
}

impl Origin {
    fn to(self, offset: Offset, caveat: Option<Caveat>) -> Move {
        Move::to(self.commit, offset, self.log, caveat)
    }

    fn staying(self, caveat: Option<Caveat>) -> Move {
        Move::new(self.commit.clone(), self.commit, self.log, caveat)
    }

    fn at_start(self) -> Move {
        Move::to(self.commit, self.log.earliest, self.log, None)
    }

    fn at_end(self) -> Move {
        let Bounds { last_stable, end, .. } = self.log;
        self.to(last_stable, (last_stable < end).then_some(Caveat::OpenTransaction))
    }

    fn at_listed(self, listed: Listed) -> Result<Move, Obstacle> {
        let log = self.log;
        match listed {
            Listed::At(offset) if (log.earliest..=log.end).contains(&offset) => Ok(self.to(offset, None)),
            Listed::At(offset) => Err(Obstacle::OutsideLog { offset, log }),
            Listed::NoCommit => Ok(Move::new(self.commit, None, log, None)),
        }
    }

    fn back_at(self, saved: Option<Commit>) -> Move {
        let caveat = match &saved {
            Some(saved) if saved.offset < self.log.earliest => Some(Caveat::Deleted),
            Some(saved) if saved.offset > self.log.end => Some(Caveat::BeyondEnd),
            _ => None,
        };
        Move::new(self.commit, saved, self.log, caveat)
    }

    fn at_time(self, position: Position, is_before_retention: bool) -> Move {
        let last_stable = self.log.last_stable;
        let caveat = match position {
            Position::Unconfirmed => Some(Caveat::ReadDenied),
            _ if is_before_retention => Some(Caveat::BeforeRetention),
            Position::NoMatch => Some(Caveat::NothingAfter),
            Position::Missed(_) => Some(Caveat::MissedByBroker),
            Position::Bound(_) | Position::Record(_) => None,
        };
        self.to(position.offset().unwrap_or(last_stable), caveat)
    }

    /// The offsets that a shift may pass. It enters no open transaction, unless the group is in one already.
    fn room(&self, by: i64) -> Range<Offset> {
        let Bounds { earliest, last_stable, end } = self.log;
        let here = self.log.resume_at(self.commit.as_ref().map(|commit| commit.offset)).min(end);
        match by {
            ..0 => earliest..here,
            _ if here > last_stable => here..end,
            _ => here..last_stable,
        }
    }

    /// `found` is what reading the room showed, if it was read.
    fn shifted(self, by: i64, found: Option<Result<Nth, Error>>) -> Result<Move, Obstacle> {
        let room = self.room(by);
        let (near, far) = if by < 0 { (room.end, room.start) } else { (room.start, room.end) };
        let shortage = if by > 0 && far < self.log.end { Caveat::OpenTransaction } else { Caveat::FewerRecords };
        let has_no_place = self.commit.as_ref().is_none_or(|commit| commit.offset < self.log.earliest);
        let counted = |records, uncounted, step| Move { count: Count { records, uncounted, disorder: None }, ..step };
        Ok(match found {
            _ if by == 0 => self.staying(None),
            _ if room.is_empty() => self.staying(Some(shortage)),
            None => self.to(far, Some(shortage)),
            Some(Ok(Nth::Only(records))) => counted(records, None, self.to(far, Some(shortage))),
            Some(Ok(Nth::At(record))) => {
                let offset = if by < 0 { record } else { record + 1 };
                counted(by.abs(), None, self.to(offset, has_no_place.then_some(Caveat::FromLogStart)))
            }
            Some(Err(error)) if error.is_read_denied() => {
                counted(by.abs(), Some(Uncounted::ReadDenied), self.to(near + by, Some(Caveat::ReadDenied)))
            }
            Some(Err(error)) => return Err(error.into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use kelpie_client::Found;
    use kelpie_wire::ErrorCode;

    use super::*;

    /// In a log that ends at 30, with a transaction open from 20.
    fn origin(earliest: i64, commit: Option<i64>) -> Origin {
        let commit = commit.map(|offset| Commit { offset: Offset(offset), metadata: "stream time".into() });
        Origin { commit, log: Bounds { earliest: Offset(earliest), last_stable: Offset(20), end: Offset(30) } }
    }

    fn outcome(step: &Move) -> (Option<i64>, Option<Caveat>) {
        (step.offsets().1.map(|offset| offset.0), step.caveat)
    }

    #[test]
    fn a_destination_says_what_is_special_about_it() {
        let found = |offset| Found { offset: Offset(offset), timestamp: Timestamp(500) };
        for (position, is_before_retention, offset, caveat) in [
            (Position::Record(found(10)), true, 10, Some(Caveat::BeforeRetention)),
            (Position::Record(found(10)), false, 10, None),
            (Position::Missed(found(12)), false, 12, Some(Caveat::MissedByBroker)),
            (Position::NoMatch, false, 20, Some(Caveat::NothingAfter)),
            (Position::Unconfirmed, false, 20, Some(Caveat::ReadDenied)),
        ] {
            let step = origin(10, Some(25)).at_time(position, is_before_retention);
            assert_eq!(outcome(&step), (Some(offset), caveat), "{position:?}");
        }
        assert_eq!(outcome(&origin(0, Some(5)).at_end()), (Some(20), Some(Caveat::OpenTransaction)));
    }

    #[test]
    fn an_offset_outside_the_log_is_never_clamped() {
        for (offset, is_taken) in [(9, false), (10, true), (30, true), (31, false)] {
            assert_eq!(origin(10, Some(15)).at_listed(Listed::At(Offset(offset))).is_ok(), is_taken, "{offset}");
        }
    }

    #[test]
    fn a_shift_goes_only_its_own_way_and_never_leaves_the_log() {
        let at = |offset| Some(Ok(Nth::At(Offset(offset))));
        let denied = Some(Err(kelpie_client::Error::Partition(ErrorCode::TOPIC_AUTHORIZATION_FAILED).into()));
        for (why, commit, by, found, to, caveat) in [
            ("past a record after a gap", Some(12), 1, at(15), Some(16), None),
            ("back to a record", Some(18), -2, at(15), Some(15), None),
            ("no commit", None, 1, at(10), Some(11), Some(Caveat::FromLogStart)),
            ("a deleted commit", Some(3), 1, at(10), Some(11), Some(Caveat::FromLogStart)),
            ("back from a deleted commit", Some(3), -1, None, Some(3), Some(Caveat::FewerRecords)),
            ("back too far", Some(12), -5, None, Some(10), Some(Caveat::FewerRecords)),
            ("up to a transaction", Some(15), 4, Some(Ok(Nth::Only(3))), Some(20), Some(Caveat::OpenTransaction)),
            ("at a transaction", Some(20), 1, None, Some(20), Some(Caveat::OpenTransaction)),
            ("reading uncommitted", Some(25), 9, None, Some(30), Some(Caveat::FewerRecords)),
            ("beyond the end", Some(99), 1, None, Some(99), Some(Caveat::FewerRecords)),
            ("without Read", Some(12), 2, denied, Some(14), Some(Caveat::ReadDenied)),
        ] {
            assert_eq!(outcome(&origin(10, commit).shifted(by, found).unwrap()), (to, caveat), "{why}");
        }
    }
}
