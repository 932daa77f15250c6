//! A broker with one topic and one group, which is as unhelpful as a real one can be.
//!
//! It answers fetches with nothing, throttles them, cuts them short, and misses matches as Kafka does.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use kelpie_client::{Client, Timeouts};
use kelpie_wire::batch::Batch;
use kelpie_wire::frame::{RequestFrame, encode_response};
use kelpie_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use kelpie_wire::messages::describe_groups::{DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroup};
use kelpie_wire::messages::fetch::{self, AbortedTransaction, FetchRequest, FetchResponse};
use kelpie_wire::messages::find_candidates::{self, Candidate, FindCandidatesRequest, FindCandidatesResponse};
use kelpie_wire::messages::find_coordinator::{FindCoordinatorRequest, FindCoordinatorResponse};
use kelpie_wire::messages::list_groups::{ListGroupsRequest, ListGroupsResponse, ListedGroup};
use kelpie_wire::messages::list_offsets::{self, ListOffsetsRequest, ListOffsetsResponse};
use kelpie_wire::messages::metadata::{self, MetadataRequest, MetadataResponse};
use kelpie_wire::messages::offset_fetch::{self, OffsetFetchRequest, OffsetFetchResponse};
use kelpie_wire::messages::{ApiKey, Request};
use kelpie_wire::{Bytes, ErrorCode, IsolationLevel, NodeId, Offset, ProducerId, Records, Timestamp, Uuid, Writer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::log::Log;

pub(crate) const TOPIC: &str = "orders";
pub(crate) const GROUP: &str = "billing";

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) logs: Vec<Log>,
    pub(crate) commits: BTreeMap<i32, i64>,
    pub(crate) topic_id: Uuid,
    /// Before v13 a fetch goes by the topic's name.
    pub(crate) fetch_version: i16,
    /// How many fetches in a hundred give a partition nothing.
    pub(crate) empty_percent: u8,
    pub(crate) is_read_denied: bool,
    /// A lookup of a later time has no match, as when Kafka has lost a time index.
    pub(crate) indexed_until: i64,
    /// Whether it has a block index, as Kelpie does.
    pub(crate) finds_candidates: bool,
    pub(crate) fetched_bytes: usize,
    random: Rng,
    address: SocketAddr,
}

#[derive(Clone)]
pub(crate) struct Broker(Arc<Mutex<State>>);

impl Broker {
    pub(crate) async fn start(logs: Vec<Log>, seed: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut random = Rng::with_seed(seed);
        let broker = Self(Arc::new(Mutex::new(State {
            logs,
            commits: BTreeMap::new(),
            topic_id: Uuid::random(&mut random),
            fetch_version: if random.bool() { 12 } else { 18 },
            empty_percent: 20,
            is_read_denied: false,
            indexed_until: i64::MAX,
            finds_candidates: seed % 3 == 2,
            fetched_bytes: 0,
            random,
            address: listener.local_addr().unwrap(),
        })));
        let shared = broker.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(shared.clone().serve(stream));
            }
        });
        broker
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub(crate) fn client(&self) -> Client {
        self.client_with(Timeouts::default())
    }

    /// A client that soon gives up on fetches that stay empty.
    pub(crate) fn impatient_client(&self) -> Client {
        self.client_with(Timeouts { request: Duration::from_millis(500), ..Timeouts::default() })
    }

    fn client_with(&self, timeouts: Timeouts) -> Client {
        Client::new(vec![self.state().address.to_string().parse().unwrap()], timeouts.into())
    }

    async fn serve(self, mut stream: TcpStream) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        loop {
            let mut frame = vec![0; stream.read_u32().await.ok()? as usize];
            stream.read_exact(&mut frame).await.ok()?;
            let response = self.state().answer(RequestFrame::parse(&Bytes::from(frame)).unwrap());
            stream.write_all(&response).await.ok()?;
        }
    }
}

impl State {
    fn answer(&mut self, frame: RequestFrame<'_>) -> Vec<u8> {
        fn with<R: Request>(mut frame: RequestFrame<'_>, respond: impl FnOnce(R) -> R::Response) -> Vec<u8> {
            let (version, id) = (frame.header.version, frame.header.correlation_id);
            encode_response::<R>(Writer::default(), &respond(frame.decode().unwrap()), version, id).bytes
        }
        match frame.header.api_key {
            key if key == ApiKey::Metadata as i16 => with(frame, |request| self.metadata(request)),
            key if key == ApiKey::ListOffsets as i16 => with(frame, |request| self.list_offsets(request)),
            key if key == ApiKey::Fetch as i16 => with(frame, |request| self.fetch(request)),
            key if key == ApiKey::FindCoordinator as i16 => with(frame, |request| self.find_coordinator(request)),
            key if key == ApiKey::OffsetFetch as i16 => with(frame, |request| self.offset_fetch(request)),
            key if key == ApiKey::DescribeGroups as i16 => with(frame, describe_groups),
            key if key == ApiKey::ListGroups as i16 => with(frame, list_groups),
            key if key == ApiKey::KelpieFindCandidates as i16 => with(frame, |request| self.find_candidates(request)),
            _ => with(frame, |request| self.api_versions(request)),
        }
    }

    fn api_versions(&self, _: ApiVersionsRequest) -> ApiVersionsResponse {
        let apis = [
            (ApiKey::Metadata, 12),
            (ApiKey::ListOffsets, 6),
            (ApiKey::Fetch, self.fetch_version),
            (ApiKey::FindCoordinator, 3),
            (ApiKey::OffsetFetch, 7),
            (ApiKey::DescribeGroups, 5),
            (ApiKey::ListGroups, 4),
        ];
        let apis = apis.into_iter().chain(self.finds_candidates.then_some((ApiKey::KelpieFindCandidates, 0)));
        let api_keys = apis.map(|(key, max_version)| ApiVersion { api_key: key as i16, min_version: 0, max_version });
        ApiVersionsResponse { api_keys: api_keys.collect(), ..Default::default() }
    }

    fn metadata(&self, _: MetadataRequest) -> MetadataResponse {
        let (host, port) = (self.address.ip().to_string().into(), self.address.port().into());
        let partition =
            |partition_index| metadata::Partition { partition_index, leader_id: Some(NodeId(0)), ..Default::default() };
        let (name, partitions) = (Some(TOPIC.into()), (0..self.logs.len() as i32).map(partition).collect());
        MetadataResponse {
            cluster_id: Some("model".into()),
            brokers: vec![metadata::Broker { node_id: NodeId(0), host, port, rack: None }],
            topics: vec![metadata::Topic { name, topic_id: self.topic_id, partitions, ..Default::default() }],
            ..Default::default()
        }
    }

    fn list_offsets(&self, request: ListOffsetsRequest) -> ListOffsetsResponse {
        let partitions = request.topics[0].partitions.iter().map(|query| {
            let log = &self.logs[query.partition_index as usize];
            let found = match query.timestamp {
                list_offsets::EARLIEST => Some((log.start, None)),
                list_offsets::LATEST => Some((visible_end(log, request.isolation_level), None)),
                // Kafka gives up at a deleted record that reaches the time.
                time => (log.entries.iter().find(|entry| entry.time >= time))
                    .filter(|entry| entry.offset >= log.start && time <= self.indexed_until)
                    .map(|entry| (entry.offset, Some(Timestamp(entry.time)))),
            };
            let (offset, timestamp) = (found.map(|(offset, _)| Offset(offset)), found.and_then(|(_, time)| time));
            list_offsets::PartitionResponse {
                partition_index: query.partition_index,
                offset,
                timestamp,
                ..Default::default()
            }
        });
        let topics = vec![list_offsets::TopicResponse { name: TOPIC.into(), partitions: partitions.collect() }];
        ListOffsetsResponse { topics, ..Default::default() }
    }

    fn fetch(&mut self, mut request: FetchRequest) -> FetchResponse {
        if self.random.u8(..100) < self.empty_percent / 4 {
            return FetchResponse { throttle_time_ms: 1, ..Default::default() };
        }
        let fetch::FetchTopic { topic, topic_id, partitions } = request.topics.remove(0);
        let mut is_first = true;
        let partitions = partitions.into_iter().map(|asked| {
            let log = &self.logs[asked.partition as usize];
            let (from, end) = (asked.fetch_offset.0, visible_end(log, request.isolation_level));
            let error_code = match () {
                () if self.is_read_denied => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
                () if topic.is_empty() && topic_id != self.topic_id => ErrorCode::UNKNOWN_TOPIC_ID,
                () if !(log.start..=log.end).contains(&from) => ErrorCode::OFFSET_OUT_OF_RANGE,
                () => ErrorCode::NONE,
            };
            let skipped = log.batches.partition_point(|batch| batch.header.next_offset().0 <= from);
            let batches = log.batches[skipped..].iter().take_while(|batch| batch.header.base_offset.0 < end);
            // A segment may end anywhere, but the first batch of a response is whole.
            let least = batches.clone().next().filter(|_| is_first).map_or(0, |batch| batch.header.size);
            let limit = match self.random.u8(..100) {
                chance if chance < self.empty_percent || error_code != ErrorCode::NONE => 0,
                _ => least.max(self.random.usize(..1500).min(asked.partition_max_bytes as usize)),
            };
            let records: Bytes = batches.flat_map(Batch::to_vec).take(limit).collect();
            is_first &= records.is_empty();
            self.fetched_bytes += records.len();
            let aborted = log.aborted.iter().filter(|&&(.., marker)| marker >= from);
            let aborted = aborted
                .map(|&(id, first, _)| AbortedTransaction { producer_id: ProducerId(id), first_offset: Offset(first) });
            fetch::PartitionData {
                partition_index: asked.partition,
                error_code,
                high_watermark: Some(Offset(log.end)),
                last_stable_offset: Some(Offset(log.last_stable())),
                aborted_transactions: (request.isolation_level == IsolationLevel::ReadCommitted)
                    .then(|| aborted.collect()),
                records: Some(Records::Bytes(records)),
                ..Default::default()
            }
        });
        let partitions = partitions.collect();
        FetchResponse { responses: vec![fetch::TopicResponse { topic, topic_id, partitions }], ..Default::default() }
    }

    /// Its pages are short, some of its candidates are false, and now and then it fails.
    fn find_candidates(&mut self, request: FindCandidatesRequest) -> FindCandidatesResponse {
        let times = request.sought.from.0..request.sought.until.0;
        let partitions = request.partitions.iter().map(|asked| {
            let log = &self.logs[asked.partition_index as usize];
            let (start, last) = (asked.start_offset.0, asked.end_offset.0.min(log.end));
            let end = if self.random.bool() { last } else { last.min(start + self.random.i64(0..400)) };
            let entries = log.entries.iter().filter(|it| (start..end).contains(&it.offset));
            let candidates = entries
                .filter(|it| times.contains(&it.time) || self.random.u8(..) == 0)
                .map(|it| Candidate { start_offset: Offset(it.offset), end_offset: Offset(it.offset + 1), bytes: 100 });
            let candidates = candidates.collect();
            let has_failed = self.is_read_denied || start < log.start || self.random.u8(..100) < self.empty_percent / 4;
            let error_code = if has_failed { ErrorCode::UNKNOWN_SERVER_ERROR } else { ErrorCode::NONE };
            find_candidates::PartitionResponse { error_code, end_offset: Offset(end), has_more: end < last, candidates }
        });
        FindCandidatesResponse { partitions: partitions.collect(), ..Default::default() }
    }

    fn find_coordinator(&self, _: FindCoordinatorRequest) -> FindCoordinatorResponse {
        let (host, port) = (self.address.ip().to_string().into(), self.address.port().into());
        FindCoordinatorResponse { node_id: NodeId(0), host, port, ..Default::default() }
    }

    fn offset_fetch(&self, _: OffsetFetchRequest) -> OffsetFetchResponse {
        let partitions = self.commits.iter().map(|(&partition_index, &offset)| offset_fetch::Partition {
            partition_index,
            committed_offset: Some(Offset(offset)),
            ..Default::default()
        });
        let topic = offset_fetch::Topic { name: TOPIC.into(), partitions: partitions.collect(), ..Default::default() };
        OffsetFetchResponse { topics: vec![topic], ..Default::default() }
    }
}

fn visible_end(log: &Log, isolation: IsolationLevel) -> i64 {
    if isolation == IsolationLevel::ReadCommitted { log.last_stable() } else { log.end }
}

fn describe_groups(_: DescribeGroupsRequest) -> DescribeGroupsResponse {
    let (group_id, group_state, protocol_type) = (GROUP.into(), "Empty".into(), "consumer".into());
    let group = DescribedGroup { group_id, group_state, protocol_type, ..Default::default() };
    DescribeGroupsResponse { groups: vec![group], ..Default::default() }
}

fn list_groups(_: ListGroupsRequest) -> ListGroupsResponse {
    let group = ListedGroup { group_id: GROUP.into(), protocol_type: "consumer".into(), ..Default::default() };
    ListGroupsResponse { groups: vec![group], ..Default::default() }
}
