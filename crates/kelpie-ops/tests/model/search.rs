use std::sync::Arc;
use std::time::Duration;

use kelpie_client::Client;
use kelpie_ops::replay::{Error, Query};
use kelpie_ops::search::{Event, Quota, Request, Search};
use kelpie_ops::{Render, When};
use kelpie_records::{Entry, Session, Trouble};
use kelpie_wire::{Offset, Timestamp};

use crate::broker::{Broker, GROUP};
use crate::log::{DAWN, Log, MINUTE};
use crate::{for_each_seed, partition, selection, target};

/// A record's time, partition and offset, and whether it was skipped.
type Found = (i64, i32, i64, bool);

/// So many bytes for each record, so that a job has to hand in its results early. One in seven cannot be decoded.
#[derive(Debug)]
struct Padding(usize);

impl Render for Padding {
    fn render(&self, _: &mut Session<'_>, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<(), Trouble> {
        out.resize(out.len() + self.0, entry.record.offset.0 as u8);
        if entry.record.offset.0 % 7 == 0 { Err(Trouble::Undecodable("no".into())) } else { Ok(()) }
    }
}

fn request(queries: Vec<Query>, quota: Quota, bytes: usize) -> Request {
    let (selection, render) = (selection(".value % 3 > 0"), Arc::new(Padding(bytes)));
    Request { queries, selection, render, quota, lateness: None, transaction_wait: Duration::ZERO, closes_at: None }
}

/// Searches until the end, or until so many records have been found.
async fn take(search: &mut Search, count: usize) -> Result<Vec<Found>, Error> {
    let mut found = Vec::new();
    while found.len() < count
        && let Some(events) = search.step().await?
    {
        for event in events {
            match event {
                Event::Match(source, at, rendering) => {
                    assert_eq!([rendering.first(), rendering.last()], [Some(&(at.offset.0 as u8)); 2]);
                    found.push((at.timestamp.0, source.partition, at.offset.0, false));
                }
                Event::Skipped(it) => {
                    found.push((it.moment.timestamp.0, it.source.partition, it.moment.offset.0, true));
                }
                Event::Notice(_) => {}
            }
        }
    }
    Ok(found)
}

async fn run(client: &Client, request: Request) -> Result<Vec<Found>, Error> {
    take(&mut Search::start(client, request).await?.0, usize::MAX).await
}

#[tokio::test]
async fn every_quota_and_range_gives_what_a_plain_list_does() {
    for_each_seed(async |mut world| {
        let (seed, client) = (world.seed, world.broker.client());
        let (from, start) = (world.time(), world.random.i64(0..200));
        let query = match seed % 4 {
            0 => Query::of(target()),
            1 => Query { from: When::Time(Timestamp(from)), ..Query::of(target()) },
            2 => Query { offsets: Some(Offset(start)..Offset(start + 300)), ..Query::of(target()) },
            _ => Query { group: Some(GROUP.into()), ..Query::of(target()) },
        };
        let (mut all, mut may_fail) = (Vec::new(), false);
        for (partition, log, commit) in world.partitions() {
            let is_in_range = |time, offset| match seed % 4 {
                0 => true,
                1 => time >= from,
                2 => (start..start + 300).contains(&offset),
                _ => Some(offset) >= commit,
            };
            may_fail |= query.group.is_some() && commit > Some(log.end);
            for record in log.consumable().filter(|it| is_in_range(it.time, it.offset)) {
                may_fail |= record.offset >= log.last_stable();
                all.extend((record.offset % 3 > 0).then_some((
                    record.time,
                    partition.partition,
                    record.offset,
                    record.offset % 7 == 0,
                )));
            }
        }
        // A partition that is named twice is searched once.
        let queries = vec![Query { target: partition(0).into(), ..query.clone() }, query];
        let count = world.random.usize(1..20);
        let search =
            async |quota| run(&client, request(queries.clone(), quota, if seed % 5 == 0 { 300_000 } else { 1 })).await;
        let mut found = match search(Quota::All).await {
            Err(Error::OpenTransaction(..) | Error::Beyond(..)) if may_fail => return,
            found => found.unwrap(),
        };
        found.sort_by_key(|&(_, partition, ..)| partition);
        assert_eq!(found, all, "seed {seed}");

        let matches = |found: &[Found]| found.iter().filter(|&&(.., is_skipped)| !is_skipped).count();
        let first = search(Quota::First(count as u64)).await.unwrap();
        assert!(first.iter().all(|it| all.contains(it)) && matches(&first) == count.min(matches(&all)), "seed {seed}");

        all.sort_unstable();
        let oldest = (0..all.len()).rfind(|&start| matches(&all[start..]) == count).unwrap_or(0);
        assert_eq!(search(Quota::Last(count as u32)).await.unwrap(), all[oldest..], "seed {seed}");
    })
    .await;
}

fn long_log() -> Log {
    Log::of((0..5000).map(|minute| vec![DAWN + minute * MINUTE]))
}

#[tokio::test]
async fn the_newest_matches_take_only_the_end_of_the_log() {
    let broker = Broker::start(vec![long_log(); 2], 0).await;
    let found = run(&broker.client(), request(vec![Query::of(target())], Quota::Last(2), 1)).await.unwrap();
    assert_eq!(found.iter().map(|it| (it.1, it.2)).collect::<Vec<_>>(), [(0, 4999), (1, 4999)]);
    assert!(broker.state().fetched_bytes < 30_000, "of about 700,000");
}

#[tokio::test]
async fn a_search_follows_on_from_its_newest_matches() {
    let broker = Broker::start(vec![Log::of([vec![DAWN; 5]])], 0).await;
    let query = Query { follow: true, ..Query::of(target()) };
    let (mut search, _) = Search::start(&broker.client(), request(vec![query], Quota::Last(1), 1)).await.unwrap();
    broker.state().logs[0].append(&[DAWN]);
    assert_eq!(take(&mut search, 2).await.unwrap(), [(DAWN, 0, 4, false), (DAWN, 0, 5, false)]);
}
