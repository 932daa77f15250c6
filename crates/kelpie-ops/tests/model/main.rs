//! The commands, held against a plain list of records, on seeded logs and a broker that gives them no help.

#![cfg(test)]

mod broker;
mod lag;
mod log;
mod offsets;
mod replay;
mod rewind;
mod search;
mod timeline;

use fastrand::Rng;
use futures_util::stream::{self, StreamExt};
use kelpie_client::TopicPartition;
use kelpie_ops::{Selection, Target};
use kelpie_records::{Conditions, Decoder, Filter};

use self::broker::{Broker, TOPIC};
use self::log::{DAWN, Log, MINUTE};

const SEEDS: u64 = 120;

/// One seed's topic, and where its group stands.
struct World {
    seed: u64,
    random: Rng,
    is_ordered: bool,
    logs: Vec<Log>,
    /// Some are outside their logs, and some partitions have none.
    commits: Vec<Option<i64>>,
    broker: Broker,
}

impl World {
    async fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let is_ordered = seed.is_multiple_of(3);
        let logs: Vec<_> = (0..random.usize(1..4)).map(|_| Log::random(&mut random, is_ordered)).collect();
        let commit =
            |(index, log): (usize, &Log)| (index == 0 || random.u8(..4) > 0).then(|| random.i64(0..log.end + 3));
        let commits: Vec<_> = logs.iter().enumerate().map(commit).collect();
        let broker = Broker::start(logs.clone(), seed).await;
        broker.state().commits =
            (0..).zip(&commits).filter_map(|(number, commit)| Some((number, (*commit)?))).collect();
        if random.u8(..4) == 0 {
            broker.state().indexed_until = DAWN + random.i64(0..100) * MINUTE;
        }
        Self { seed, random, is_ordered, logs, commits, broker }
    }

    /// A time before, within or after the logs. It is often a record's own.
    fn time(&mut self) -> i64 {
        DAWN + self.random.i64(-20..200) * MINUTE + self.random.i64(-1..=1)
    }

    fn partitions(&self) -> impl Iterator<Item = (TopicPartition, &Log, Option<i64>)> {
        (0..).zip(&self.logs).zip(&self.commits).map(|((number, log), &commit)| (partition(number), log, commit))
    }
}

/// The seeds mostly wait for their brokers, so many run at once.
async fn for_each_seed(check: impl AsyncFn(World)) {
    stream::iter(0..SEEDS).for_each_concurrent(8, async |seed| check(World::new(seed).await).await).await;
}

fn target() -> Target {
    TOPIC.parse().unwrap()
}

/// Each record's value is its offset.
fn selection(jq: &str) -> Selection {
    let filter = Filter::new(&Conditions { wheres: vec![jq.into()], ..Conditions::default() }, &Decoder::default());
    Selection { filter: filter.unwrap().into(), ..Selection::default() }
}

fn partition(partition: i32) -> TopicPartition {
    TopicPartition { topic: TOPIC.into(), partition }
}
