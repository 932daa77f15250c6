//! A host with a clock that the test moves, and a log in memory.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use kelpie_coordinator::{Coordinator, Entry, Now, Step, Ticket};
use kelpie_groups::{Answer, Client, Groups, Response};
use kelpie_metadata::records::{ConfigRecord, Record, RemoveTopicRecord};
use kelpie_metadata::{Image, Partition, Topic, encode_batch};
use kelpie_settings::{GroupSettings, Settings};
use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::messages::{consumer_group_describe, describe_groups};
use kelpie_wire::{LeaderEpoch, NodeId, Timestamp, Uuid};

/// Every scenario has one group.
pub(crate) const GROUP: &str = "g";
pub(crate) const RETENTION_SECONDS: u64 = 3600;

pub(crate) fn client(version: i16) -> Client<'static> {
    Client { id: "test", host: "/127.0.0.1", version }
}

#[derive(Debug, Clone)]
pub(crate) enum Logged {
    Entry(Entry, Option<Producer>),
    Marker(Producer, TxnResult),
}

pub(crate) struct Host {
    pub(crate) groups: Groups,
    pub(crate) settings: GroupSettings,
    pub(crate) image: Image,
    pub(crate) log: Vec<Logged>,
    pub(crate) max_write_bytes: usize,
    /// Each ticket that is out, with its answer once that has come.
    pub(crate) tickets: BTreeMap<Ticket, Option<Response>>,
    pub(crate) now: Now,
    random: fastrand::Rng,
}

impl Host {
    /// With a topic `t` of four partitions.
    pub(crate) fn new() -> Self {
        Self::with(|_| {})
    }

    pub(crate) fn with(change: impl FnOnce(&mut GroupSettings)) -> Self {
        let mut settings = GroupSettings {
            legacy_lag_monitors: false,
            initial_rebalance_delay: Duration::ZERO,
            min_session_timeout: Duration::from_secs(6),
            max_session_timeout: Duration::from_secs(1800),
            max_size: 100,
            consumer_session_timeout: Duration::from_secs(45),
            consumer_heartbeat_interval: Duration::from_secs(5),
            consumer_max_size: 100,
            consumer_assignors: vec!["uniform".into(), "range".into()],
            may_upgrade: true,
            may_downgrade: true,
            offset_metadata_max_bytes: 4096,
            offsets_retention: Duration::from_secs(RETENTION_SECONDS),
            offsets_retention_check_interval: Duration::from_secs(60),
            share: Settings::new([]).unwrap().0.groups.share,
            streams: Settings::new([]).unwrap().0.groups.streams,
            topic: Settings::new([]).unwrap().0.groups.topic,
        };
        change(&mut settings);
        let mut host = Self {
            groups: Groups::new(settings.clone()),
            settings,
            image: Image::default(),
            log: Vec::new(),
            max_write_bytes: 1 << 20,
            tickets: BTreeMap::new(),
            now: Now { instant: Instant::now(), wall: Timestamp(1_000_000), doubt: Duration::ZERO },
            random: fastrand::Rng::with_seed(0),
        };
        host.create_topic("t", 4);
        host
    }

    pub(crate) fn step<T>(&mut self, call: impl FnOnce(&mut Groups, &mut Step<'_, Answer>) -> T) -> T {
        let (now, image, max_write_bytes) = (self.now, &self.image, self.max_write_bytes);
        let (writes, effects) = Default::default();
        let mut step = Step { now, image, random: &mut self.random, max_write_bytes, writes, effects };
        let outcome = call(&mut self.groups, &mut step);
        for write in step.writes {
            assert!((1..=max_write_bytes).contains(&write.entries.iter().map(Entry::size).sum()));
            self.log.extend(write.entries.into_iter().map(|entry| Logged::Entry(entry, write.transaction)));
        }
        for Answer { ticket, response } in step.effects {
            assert_eq!(self.tickets.insert(ticket, Some(response)), Some(None), "a ticket gets one answer");
        }
        outcome
    }

    pub(crate) fn ticket(&mut self) -> Ticket {
        let ticket = Ticket(self.random.u64(..));
        self.tickets.insert(ticket, None);
        ticket
    }

    pub(crate) fn answer(&mut self, ticket: Ticket) -> Option<Response> {
        let response = self.tickets.get_mut(&ticket)?.take()?;
        self.tickets.remove(&ticket);
        Some(response)
    }

    pub(crate) fn wait(&mut self, seconds: u64) {
        let end = self.now.instant + Duration::from_secs(seconds);
        while self.now.instant < end {
            let instant = self.groups.next_deadline().map_or(end, |due| due.clamp(self.now.instant, end));
            let wall = Timestamp(self.now.wall.0 + (instant - self.now.instant).as_millis() as i64);
            self.now = Now { instant, wall, ..self.now };
            self.step(Groups::tick);
        }
    }

    /// Loses all that is not in the log, as a crash or a change of leader does.
    pub(crate) fn reload(&mut self) {
        self.groups = Groups::new(self.settings.clone());
        self.tickets.clear();
        for logged in &self.log {
            match logged {
                Logged::Entry(entry, transaction) => self.groups.replay(entry, *transaction).unwrap(),
                Logged::Marker(producer, txn_result) => self.groups.end_transaction(*producer, *txn_result),
            }
        }
        self.step(|groups, step| groups.begin(LeaderEpoch(0), step));
    }

    /// Drops the entries that a later plain one replaces, and the tombstones, up to the first open transaction.
    pub(crate) fn compact(&mut self) {
        let mut open = BTreeMap::new();
        for (position, logged) in self.log.iter().enumerate() {
            match logged {
                Logged::Entry(_, Some(producer)) => _ = open.entry(producer.id).or_insert(position),
                Logged::Marker(producer, _) => _ = open.remove(&producer.id),
                Logged::Entry(_, None) => {}
            }
        }
        let unstable = self.log.split_off(open.into_values().min().unwrap_or(self.log.len()));
        let mut replaced = HashSet::new();
        self.log.reverse();
        self.log.retain(|logged| match logged {
            Logged::Entry(entry, None) => replaced.insert(entry.key.clone()) && entry.value.is_some(),
            Logged::Entry(entry, Some(_)) => !replaced.contains(&entry.key),
            Logged::Marker(..) => true,
        });
        self.log.reverse();
        self.log.extend(unstable);
    }

    pub(crate) fn end_transaction(&mut self, producer: Producer, txn_result: TxnResult) {
        self.log.push(Logged::Marker(producer, txn_result));
        self.groups.end_transaction(producer, txn_result);
    }

    pub(crate) fn create_topic(&mut self, name: &str, partitions: usize) {
        let id = Uuid::random(&mut self.random);
        self.change_image(&topic(name, id, partitions).records().collect::<Vec<_>>());
    }

    pub(crate) fn add_partition(&mut self, name: &str) {
        let before = self.image.topic(name).unwrap();
        let last = topic(name, before.id, before.partitions.len() + 1).records().last().unwrap();
        self.change_image(&[last]);
    }

    pub(crate) fn delete_topic(&mut self, name: &str) {
        self.change_image(&[RemoveTopicRecord { topic_id: self.image.topic(name).unwrap().id }.into()]);
    }

    pub(crate) fn configure_group(&mut self, name: &str, value: Option<&str>) {
        let (resource_name, name, value) = (GROUP.into(), name.into(), value.map(Into::into));
        self.change_image(&[ConfigRecord { resource_type: ConfigRecord::GROUP, resource_name, name, value }.into()]);
    }

    fn change_image(&mut self, records: &[Record]) {
        let before = self.image.clone();
        self.image.replay(&encode_batch(records, before.end_offset(), LeaderEpoch(1), Timestamp(1))).unwrap();
        self.step(|groups, step| groups.metadata_changed(&before, step));
    }

    pub(crate) fn describe(&self) -> describe_groups::DescribedGroup {
        self.groups.describe(GROUP, 6)
    }

    pub(crate) fn describe_consumer(&mut self) -> consumer_group_describe::DescribedGroup {
        self.step(|groups, step| groups.describe_consumer(GROUP, step))
    }

    /// Such as `classic Stable`, or `none`.
    pub(crate) fn state(&self) -> String {
        let listed = self.groups.list(&Default::default());
        listed.first().map_or("none".into(), |group| format!("{} {}", group.group_type, group.group_state))
    }
}

fn topic(name: &str, id: Uuid, partitions: usize) -> Topic {
    let partition = Partition {
        replicas: vec![NodeId(1)],
        directories: vec![Partition::UNASSIGNED_DIRECTORY],
        isr: vec![NodeId(1)],
        leader: Some(NodeId(1)),
        ..Partition::default()
    };
    Topic { name: name.into(), id, partitions: vec![partition; partitions], configs: Default::default() }
}
