//! How a simulated client reaches the brokers.
//!
//! `kelpie-client` retries and picks versions by itself. The history must know of every attempt, and the workloads speak
//! old protocols as well as new, so these send exactly what they are given, once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kelpie_client::TopicPartition;
use kelpie_host::net::TcpStream;
use kelpie_wire::messages::Request;
use kelpie_wire::messages::find_coordinator::FindCoordinatorRequest;
use kelpie_wire::messages::metadata::{MetadataRequest, MetadataResponse};
use kelpie_wire::{ErrorCode, LeaderEpoch, NodeId, Str, frame};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use crate::entropy::{any, duration};
use crate::report::{self, Kind};
use crate::scenario::broker_address;

/// How long a broker may take over a request, by the request's own field.
pub(crate) const BROKER_TIMEOUT_MS: i32 = 1000;
const REQUEST_TIMEOUT: Duration = Duration::from_millis(1500);

/// Stands for the lack of an answer. The request may yet take effect.
pub(crate) const UNANSWERED: ErrorCode = ErrorCode::REQUEST_TIMED_OUT;

/// The latest leader of each partition that any client has heard of.
///
/// It never goes back to an earlier epoch. So a request that names the epoch is answered by a leader who knows all that
/// any earlier such request was told.
#[derive(Debug, Default)]
pub(crate) struct Leaders(Mutex<BTreeMap<TopicPartition, (LeaderEpoch, Option<NodeId>)>>);

/// One client's connections.
#[derive(Debug)]
pub(crate) struct Connections {
    brokers: Vec<NodeId>,
    leaders: Arc<Leaders>,
    open: BTreeMap<NodeId, TcpStream>,
}

/// What a coordinator is sought for, by its number in FindCoordinator.
#[derive(Debug, Clone, Copy)]
pub(crate) enum KeyType {
    Group = 0,
    Transaction = 1,
}

impl Connections {
    pub(crate) fn new(brokers: Vec<NodeId>, leaders: Arc<Leaders>) -> Self {
        Self { brokers, leaders, open: BTreeMap::new() }
    }

    pub(crate) async fn call<R: Request>(
        &mut self,
        broker: NodeId,
        request: &R,
        version: i16,
    ) -> Result<R::Response, ErrorCode> {
        let request = frame::encode_request(request, version, 0, "simulator");
        let response = timeout(REQUEST_TIMEOUT, self.exchange(broker, &request)).await;
        let Ok(Ok(response)) = response else { return Err(UNANSWERED) };
        report::count(Kind::Work, "clients' requests answered", 1);
        let decoded = frame::decode_response::<R>(&response.into(), version);
        Ok(decoded.unwrap_or_else(|error| panic!("broker {broker} garbled its answer to {:?}: {error}", R::KEY)).1)
    }

    pub(crate) async fn call_any<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response, ErrorCode> {
        let broker = any(self.brokers.clone()).expect("there are brokers");
        self.call(broker, request, version).await
    }

    /// A connection is put back only after a whole exchange.
    async fn exchange(&mut self, broker: NodeId, request: &[u8]) -> std::io::Result<Vec<u8>> {
        let mut stream = match self.open.remove(&broker) {
            Some(stream) => stream,
            None => TcpStream::connect(broker_address(broker)).await?,
        };
        stream.write_all(request).await?;
        let mut response = vec![0; stream.read_u32().await? as usize];
        stream.read_exact(&mut response).await?;
        self.open.insert(broker, stream);
        Ok(response)
    }

    pub(crate) fn leader(&self, partition: &TopicPartition) -> Result<(NodeId, LeaderEpoch), ErrorCode> {
        let known = self.leaders.0.lock().get(partition).copied();
        known.and_then(|(epoch, leader)| Some((leader?, epoch))).ok_or(ErrorCode::LEADER_NOT_AVAILABLE)
    }

    /// Waits a little after a failure, and asks where the leaders are now.
    pub(crate) async fn back_off(&mut self) {
        sleep(duration(100..400)).await;
        // If nobody answers, the next failure leads here again.
        let _ = self.metadata().await;
    }

    pub(crate) async fn metadata(&mut self) -> Result<MetadataResponse, ErrorCode> {
        let metadata = self.call_any(&MetadataRequest { topics: None, ..Default::default() }, 12).await?;
        let mut leaders = self.leaders.0.lock();
        for topic in &metadata.topics {
            for state in &topic.partitions {
                let (Some(name), Some(epoch)) = (topic.name.clone(), state.leader_epoch) else { continue };
                let known =
                    leaders.entry(TopicPartition { topic: name, partition: state.partition_index }).or_default();
                *known = (*known).max((epoch, state.leader_id));
            }
        }
        Ok(metadata)
    }

    pub(crate) async fn find_coordinator(&mut self, key_type: KeyType, key: &Str) -> Result<NodeId, ErrorCode> {
        let request = FindCoordinatorRequest { key: key.clone(), key_type: key_type as i8, ..Default::default() };
        let response = self.call_any(&request, 3).await?;
        response.error_code.into_result().map(|()| response.node_id)
    }
}
