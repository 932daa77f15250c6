//! A node in this process, and a connection that sends exactly what it is given.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kelpie_node::Node;
use kelpie_settings::Settings;
use kelpie_wire::batch::{Attributes, BatchBuilder, ProducerStamp};
use kelpie_wire::messages::Request;
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, NewConfig, NewTopic};
use kelpie_wire::messages::end_txn::EndTxnRequest;
use kelpie_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic, PartitionData};
use kelpie_wire::messages::find_coordinator::FindCoordinatorRequest;
use kelpie_wire::messages::init_producer_id::InitProducerIdRequest;
use kelpie_wire::messages::produce::{self, ProduceRequest, TopicData};
use kelpie_wire::{ErrorCode, Offset, Records, Timestamp, frame};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub(crate) struct TestNode {
    node: Node,
    directory: TempDir,
    settings: Settings,
}

impl TestNode {
    pub(crate) async fn start(settings: &[(&str, &str)]) -> Self {
        Self::start_with(settings, |_| ()).await
    }

    /// Lets `prepare` at the data directory first.
    pub(crate) async fn start_with(settings: &[(&str, &str)], prepare: impl FnOnce(&Path)) -> Self {
        let directory = TempDir::new().unwrap();
        prepare(directory.path());
        let own = [
            ("log.dirs", directory.path().to_str().unwrap()),
            ("listeners", "PLAINTEXT://127.0.0.1:0"),
            ("metrics.listener", "127.0.0.1:0"),
            ("offsets.topic.num.partitions", "1"),
            ("transaction.state.log.num.partitions", "1"),
        ];
        let (settings, _) =
            Settings::new(own.iter().chain(settings).map(|&(name, value)| (name.into(), value.into()))).unwrap();
        Self { node: Node::start(settings.clone()).await.unwrap(), directory, settings }
    }

    /// Stops cleanly, and lets `meanwhile` at the first segment of a partition's folder.
    pub(crate) async fn restart(self, folder: &str, meanwhile: impl FnOnce(PathBuf)) -> Self {
        self.node.stop().await.unwrap();
        meanwhile(self.directory.path().join(folder).join(format!("{:020}.log", 0)));
        Self { node: Node::start(self.settings.clone()).await.unwrap(), ..self }
    }

    pub(crate) async fn restart_with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self.restart("", drop).await
    }

    pub(crate) fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub(crate) async fn connect(&self) -> Connection {
        Connection(TcpStream::connect(self.node.addresses()[0]).await.unwrap())
    }

    /// The status and the body.
    pub(crate) async fn get(&self, path: &str) -> (u16, String) {
        self.get_with(path, "Host: test").await
    }

    pub(crate) async fn get_with(&self, path: &str, header: &str) -> (u16, String) {
        let (mut stream, mut text) =
            (TcpStream::connect(self.node.metrics_address().unwrap()).await.unwrap(), String::new());
        stream.write_all(format!("GET {path} HTTP/1.1\r\n{header}\r\n\r\n").as_bytes()).await.unwrap();
        stream.read_to_string(&mut text).await.unwrap();
        (text["HTTP/1.1 ".len()..][..3].parse().unwrap(), text.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    pub(crate) async fn metric(&self, series: &str) -> Option<f64> {
        value_in(&self.get("/metrics").await.1, series)
    }
}

pub(crate) fn value_in(page: &str, series: &str) -> Option<f64> {
    page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

/// Asks until the condition holds. Each question is a request, which gives the node its turn.
pub(crate) async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition().await {
        assert!(Instant::now() < deadline, "the condition never held");
    }
}

pub(crate) struct Connection(pub(crate) TcpStream);

impl Connection {
    pub(crate) async fn send<R: Request>(&mut self, request: &R, version: i16) {
        self.0.write_all(&frame::encode_request(request, version, 1, "test")).await.unwrap();
    }

    pub(crate) async fn call<R: Request>(&mut self, request: &R, version: i16) -> R::Response {
        self.send(request, version).await;
        let mut response = vec![0; self.0.read_u32().await.unwrap() as usize];
        self.0.read_exact(&mut response).await.unwrap();
        frame::decode_response::<R>(&response.into(), version).unwrap().1
    }

    pub(crate) async fn create(&mut self, name: &str, configs: &[(&str, &str)]) {
        let configs =
            configs.iter().map(|&(name, value)| NewConfig { name: name.into(), value: Some(value.into()) }).collect();
        let topic =
            NewTopic { name: name.into(), num_partitions: 1, replication_factor: 1, configs, ..Default::default() };
        let response = self.call(&CreateTopicsRequest { topics: vec![topic], ..Default::default() }, 7).await;
        assert_eq!(response.topics[0].error_code, ErrorCode::NONE);
    }

    pub(crate) async fn produce(&mut self, request: &ProduceRequest, version: i16) -> ErrorCode {
        self.call(request, version).await.responses[0].partition_responses[0].error_code
    }

    /// Appends a record with a key and a value of so many bytes.
    pub(crate) async fn append(&mut self, topic: &str, time: Timestamp, value_bytes: usize) {
        assert_eq!(
            self.produce(&producing(topic, BatchBuilder::default(), time, value_bytes), 12).await,
            ErrorCode::NONE
        );
    }

    /// Writes one record in a transaction, and gives the request that aborts it.
    pub(crate) async fn begin_transaction(&mut self, topic: &str, time: Timestamp) -> EndTxnRequest {
        self.call(&FindCoordinatorRequest { key_type: 1, ..Default::default() }, 3).await;
        let init = InitProducerIdRequest {
            transactional_id: Some("t".into()),
            transaction_timeout_ms: 60_000,
            ..Default::default()
        };
        let granted = self.call(&init, 5).await;
        let (id, epoch) = (granted.producer_id.unwrap(), granted.producer_epoch);
        let batch = BatchBuilder::new(Attributes::TRANSACTIONAL, ProducerStamp { id, epoch, base_sequence: 0 });
        let write = ProduceRequest { transactional_id: init.transactional_id, ..producing(topic, batch, time, 1) };
        assert_eq!(self.produce(&write, 12).await, ErrorCode::NONE);
        EndTxnRequest { transactional_id: "t".into(), producer_id: id, producer_epoch: epoch, committed: false }
    }

    pub(crate) async fn fetch(&mut self, topic: &str, offset: i64, version: i16) -> PartitionData {
        self.call(&fetching(topic, offset), version).await.responses.remove(0).partitions.remove(0)
    }
}

pub(crate) fn producing(topic: &str, mut batch: BatchBuilder, time: Timestamp, value_bytes: usize) -> ProduceRequest {
    batch.push(time, Some(b"key"), Some(&vec![0; value_bytes]));
    let data = produce::PartitionData { index: 0, records: Some(Records::Bytes(batch.finish().to_vec().into())) };
    let topic_data = vec![TopicData { name: topic.into(), partition_data: vec![data], ..Default::default() }];
    ProduceRequest { acks: -1, topic_data, ..Default::default() }
}

pub(crate) fn fetching(topic: &str, offset: i64) -> FetchRequest {
    let partitions =
        vec![FetchPartition { fetch_offset: Offset(offset), partition_max_bytes: i32::MAX, ..Default::default() }];
    FetchRequest {
        topics: vec![FetchTopic { topic: topic.into(), partitions, ..Default::default() }],
        ..Default::default()
    }
}
