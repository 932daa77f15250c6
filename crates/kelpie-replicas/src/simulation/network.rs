//! The messages between nodes, which may be lost, overtaken or repeated.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use kelpie_fetch::source::LogCatalog;
use kelpie_fetch::{FetchPosition, OffsetQuery, ReadFailure, Reader, Stop};
use kelpie_log::{AppendError, Cursor, Io, Limit, ReadError, StorageError};
use kelpie_wire::messages::alter_partition::{AlterPartitionRequest, TopicData};
use kelpie_wire::messages::fetch::{EpochEndOffset, FetchPartition, PartitionData};
use kelpie_wire::{NodeId, Offset, Records};

use super::{Event, Simulation, TOPIC};
use crate::fixture::following;
use crate::partition::{CopyError, Following};
use crate::{Catalog, HostedTopic, LocalReplica, clock};

#[derive(Default)]
pub(super) struct Network {
    under_way: VecDeque<Message>,
    /// Those that turn up long after they were sent.
    strays: Vec<Message>,
    /// The last fetch from each follower to each leader. The answer to any other finds its connection closed.
    awaited: BTreeMap<(NodeId, NodeId), Awaited>,
    fetches: u64,
}

struct Awaited {
    number: u64,
    topic: Arc<HostedTopic>,
}

#[derive(Clone)]
enum Message {
    Fetch(Call, FetchPartition),
    Answer(Call, Answer),
    AlterPartition(AlterPartitionRequest),
}

#[derive(Clone, Copy)]
struct Call {
    number: u64,
    follower: NodeId,
    broker_epoch: i64,
    leader: NodeId,
}

#[derive(Clone)]
pub(super) enum Answer {
    Data(PartitionData),
    /// With the start and the end that the follower then asks for.
    OutOfRange(Offset, Offset),
}

impl Network {
    pub(super) fn disconnect(&mut self, id: NodeId) {
        self.awaited.retain(|&(follower, _), _| follower != id);
    }
}

impl Simulation {
    /// A follower that is waiting for an answer sometimes gives up on it.
    pub(super) fn fetch(&mut self, follower: NodeId) {
        let Some(broker) = self.brokers.get(&follower) else { return };
        let (catalog, network) = (broker.replicas.catalog(), &mut self.network);
        let Ok(LocalReplica { topic, partition, state, .. }) = catalog.held(catalog.topic(TOPIC), 0, None) else {
            return;
        };
        let Some(leader) = state.leader.filter(|&leader| leader != follower) else { return };
        if network.awaited.contains_key(&(follower, leader)) && self.random.u8(..4) > 0 {
            return;
        }
        let following = Following { partition, rules: &topic.rules, state };
        if following.needs_sync() {
            partition.sync().unwrap();
        }
        network.fetches += 1;
        let call = Call { number: network.fetches, follower, broker_epoch: broker.epoch, leader };
        let topic = Arc::clone(catalog.topic(TOPIC).unwrap());
        network.awaited.insert((follower, leader), Awaited { number: call.number, topic });
        network.under_way.push_back(Message::Fetch(call, following.wanted(self.random.i32(1..2000))));
    }

    pub(super) fn review(&mut self, broker_id: NodeId) {
        let Some(catalog) = self.catalog_of(broker_id) else { return };
        let Ok(topic) = catalog.topic(TOPIC) else { return };
        let as_leader = || catalog.led(Ok(topic), 0, None).ok()?.partition.review(&catalog.image);
        let proposal =
            catalog.resignation(topic, 0, &self.brokers[&broker_id].replicas.sources, false).or_else(as_leader);
        let Some(proposal) = proposal else { return };
        let topics = vec![TopicData { topic_id: topic.metadata.id, partitions: vec![proposal.to_request(0)] }];
        let request = AlterPartitionRequest { broker_id, broker_epoch: self.brokers[&broker_id].epoch, topics };
        self.network.under_way.push_back(Message::AlterPartition(request));
    }

    pub(super) async fn carry_some_message(&mut self) {
        let (Network { under_way, strays, .. }, random) = (&mut self.network, &mut self.random);
        match random.u8(..40) {
            0 => drop(under_way.pop_front()),
            1 => strays.extend(under_way.pop_front()),
            2 => strays.extend(under_way.front().cloned()),
            3..6 => under_way.extend(random.choice(0..strays.len()).map(|number| strays.swap_remove(number))),
            _ => {
                under_way.rotate_left(random.usize(..=under_way.len().min(1)));
                self.carry_next_message().await;
            }
        }
    }

    /// Says whether there was one.
    pub(super) async fn carry_next_message(&mut self) -> bool {
        match self.network.under_way.pop_front() {
            None => return false,
            Some(Message::AlterPartition(request)) => drop(self.controller.call(&request).await),
            Some(Message::Answer(call, answer)) => self.take_in(call, answer),
            Some(Message::Fetch(call, wanted)) => {
                let reader = Reader::Replica(call.follower, Some(call.broker_epoch));
                if let Some(answer) = self.catalog_of(call.leader).and_then(|it| serve(&it, &wanted, reader)) {
                    self.network.under_way.push_front(Message::Answer(call, answer));
                }
            }
        }
        true
    }

    fn take_in(&mut self, call: Call, answer: Answer) {
        let key = (call.follower, call.leader);
        let Some((_, Awaited { topic, .. })) =
            self.network.awaited.extract_if(key..=key, |_, awaited| awaited.number == call.number).next()
        else {
            return;
        };
        let partition = topic.partition(0).unwrap();
        let (following, end) = (following(&topic), partition.log().peek().end());
        let outcome = match answer {
            Answer::Data(data) => following.copy(data, clock::now()).and_then(|()| following.save_start()),
            Answer::OutOfRange(start, end) => following.come_into_range(start..end, clock::now()),
        };
        match outcome {
            Ok(()) => {
                self.events.extend((partition.log().peek().end().offset() < end.offset()).then_some(Event::Truncation));
            }
            // The broker has seen a later image since it asked.
            Err(CopyError::Append(
                AppendError::StaleLeaderEpoch { .. } | AppendError::Storage(StorageError::Closed),
            )) => {}
            Err(CopyError::Read(ReadError::Storage(error))) if matches!(*error, StorageError::Closed) => {}
            Err(error) => panic!("broker {} cannot copy: {error}", call.follower),
        }
    }
}

/// Answers a fetch, unless that is with an error after which the fetcher would only try again.
pub(super) fn serve(catalog: &Catalog, wanted: &FetchPartition, reader: Reader) -> Option<Answer> {
    let from_any_replica = matches!(reader, Reader::Consumer(_));
    let led = catalog.readable(catalog.topic(TOPIC).ok()?, 0, wanted.current_leader_epoch, from_any_replica).ok()?;
    let mut cursor = Cursor::default();
    let (bounds, standing) = match led.locate(wanted, reader, || &mut cursor, Io::Blocking) {
        Ok(found) => found,
        Err(Stop::Failed(ReadFailure::Unavailable(_))) => return None,
        Err(Stop::Failed(ReadFailure::OutOfRange)) => {
            let list = |query| Some(led.list_offset(query, reader, Io::Blocking).ok()??.offset);
            return Some(Answer::OutOfRange(list(OffsetQuery::Earliest)?, list(OffsetQuery::Latest)?));
        }
        Err(stop) => panic!("broker {} cannot read: {stop:?}", catalog.node),
    };
    let (high_watermark, log_start_offset) = (Some(bounds.high_watermark), Some(bounds.start));
    let mut data = PartitionData { high_watermark, log_start_offset, ..Default::default() };
    match standing {
        FetchPosition::InTier(_) | FetchPosition::Awaiting(_) | FetchPosition::MovedToTier => {
            unreachable!("the topic is not tiered")
        }
        FetchPosition::CaughtUp => {}
        FetchPosition::Diverged(end) => {
            data.diverging_epoch = EpochEndOffset { epoch: Some(end.epoch), end_offset: Some(end.offset) };
        }
        FetchPosition::Behind(view, place) => {
            let limit = Limit { max_bytes: wanted.partition_max_bytes as usize, at_least_one: true };
            let loaded = view.load(place, limit, &mut cursor, Io::Blocking).unwrap();
            data.records = Some(Records::Bytes(loaded.into_bytes().unwrap()));
        }
    }
    Some(Answer::Data(data))
}
