//! Reading where share groups stand.

use std::collections::BTreeSet;

use kelpie_client::{Answers, Bound, ByName, Client, Commit, ShareOffset};
use kelpie_wire::{Offset, Str};

use super::{Delivery, GroupKind, Progress, Standing};
use crate::survey::Each;

/// A group that may have finished records past a start offset is asked about twice, to have a log end on each side.
pub(super) async fn read(client: &Client, names: &BTreeSet<Str>) -> ByName<Standing> {
    let ((mut standings, ends), configs) = tokio::join!(look(client, names, Each::new()), client.group_configs(names));
    let is_in_doubt =
        |standing: &Standing| standing.progress.values().any(|it| it.lag.is_some() && it.finished.at_most > 0);
    let in_doubt = standings.iter().filter(|(_, standing)| standing.as_ref().is_ok_and(is_in_doubt));
    let in_doubt = in_doubt.map(|(name, _)| name.clone()).collect();
    standings.extend(look(client, &in_doubt, ends).await.0);
    for (standing, configs) in standings.values_mut().zip(configs.values()) {
        // Reading the settings takes a right of its own. Without it, they stay unknown.
        if let (Ok(standing), Ok(configs)) = (standing, configs) {
            standing.delivery = Delivery::of(configs);
        }
    }
    standings
}

/// Takes the log ends from before this look, and gives those from after it.
async fn look(client: &Client, names: &BTreeSet<Str>, before: Each<Offset>) -> (ByName<Standing>, Each<Offset>) {
    let groups = client.share_offsets(names).await;
    // Where the broker has no lag the leader may be down, and its end would tell nothing.
    let measured = groups.values().flatten().flatten().filter(|(_, it)| it.as_ref().is_ok_and(|it| it.lag.is_some()));
    let measured: BTreeSet<_> = measured.map(|(partition, _)| partition.clone()).collect();
    let after = client.bound(measured, Bound::Latest).await.into_iter();
    let after = after.filter_map(|(partition, end)| Some((partition, end.ok()?))).collect();
    let standings = groups.into_iter().map(|(name, offsets)| (name, offsets.map(|it| standing(it, [&before, &after]))));
    (standings.collect(), after)
}

fn standing(offsets: Answers<ShareOffset>, ends: [&Each<Offset>; 2]) -> Standing {
    let mut standing = Standing::nowhere(GroupKind::Share);
    for (partition, answer) in offsets {
        match answer {
            Ok(offset) => {
                let commit = offset.start.map(|offset| (partition.clone(), Commit { offset, metadata: Str::new() }));
                standing.commits.extend(commit);
                let progress = Progress::of(offset, ends.map(|ends| ends.get(&partition).copied()));
                standing.progress.insert(partition, progress);
            }
            Err(error) => _ = standing.failed.insert(partition, error),
        }
    }
    standing
}

#[cfg(test)]
mod tests {
    use kelpie_client::{Error, TopicPartition};

    use super::*;

    fn jobs() -> TopicPartition {
        TopicPartition { topic: "jobs".into(), partition: 0 }
    }

    fn at(start: i64, lag: Option<i64>, end: i64) -> Standing {
        let ends = [(jobs(), Offset(end))].into();
        standing([(jobs(), Ok(ShareOffset { start: Some(Offset(start)), lag }))].into(), [&ends, &ends])
    }

    #[test]
    fn only_a_group_without_lag_is_known_to_be_past_its_start_offset() {
        for (lag, expected) in [(Some(0), (10, 0)), (Some(1), (2, 7)), (None, (2, i64::MAX))] {
            let (commit, finished) = at(2, lag, 10).settled(&jobs());
            assert_eq!((commit.unwrap().offset.0, finished.at_most), expected, "{lag:?}");
        }
    }

    #[test]
    fn an_acknowledgement_is_a_move_and_a_new_record_is_none() {
        assert!(at(2, Some(0), 10).is_same_in(&at(2, Some(5), 15), &jobs()));
        assert!(!at(2, Some(5), 10).is_same_in(&at(2, Some(4), 10), &jobs()));
    }

    #[test]
    fn a_partition_that_failed_is_not_one_without_a_start_offset() {
        let failed = standing([(jobs(), Err(Error::Unanswered))].into(), [&Each::new(), &Each::new()]);
        assert!(failed.clone().known_in(&Each::<()>::new()).is_ok());
        assert!(failed.known_in(&[(jobs(), ())].into()).is_err());
    }
}
