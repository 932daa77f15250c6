//! The handle through which brokers reach the controller.

use std::sync::Arc;

use kelpie_log::DataDir;
use kelpie_metadata::records::FeatureLevelRecord;
use kelpie_metadata::{FEATURES, Image, Settings};
use kelpie_wire::messages::allocate_producer_ids::{AllocateProducerIdsRequest, AllocateProducerIdsResponse};
use kelpie_wire::messages::alter_configs::{AlterConfigsRequest, AlterConfigsResponse};
use kelpie_wire::messages::broker_heartbeat::{BrokerHeartbeatRequest, BrokerHeartbeatResponse};
use kelpie_wire::messages::broker_registration::{BrokerRegistrationRequest, BrokerRegistrationResponse};
use kelpie_wire::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsResponse};
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, CreateTopicsResponse};
use kelpie_wire::messages::delete_topics::{DeleteTopicsRequest, DeleteTopicsResponse};
use kelpie_wire::messages::incremental_alter_configs::{
    IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse,
};
use kelpie_wire::{ErrorCode, NodeId, Uuid};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, watch};

use crate::ControllerError;
use crate::decide::{Context, Decision, Operation, Refusal, delete_topics};
use crate::quorum::{CommitError, Quorum, Voter};

/// Who a controller is, and where it keeps its files.
#[derive(Debug, Clone)]
pub struct Config {
    /// This node's id.
    pub node_id: NodeId,
    /// The id of `directory`. Together with the node id it names the voter.
    pub directory_id: Uuid,
    /// The cluster that brokers must belong to.
    pub cluster_id: String,
    /// The defaults for new topics, and whether topics may be deleted.
    pub settings: Arc<Settings>,
    /// The directory that holds `__cluster_metadata-0`.
    pub directory: Arc<DataDir>,
}

/// A running controller. Its methods may be called on any runtime; their work is done on the one that started it.
///
/// A request that finds no room on the disk is answered with `KAFKA_STORAGE_ERROR` and changes nothing. One that
/// comes after a shutdown or a failure is answered with `NOT_CONTROLLER`.
#[derive(Clone)]
pub struct Controller(Arc<Shared>);

struct Shared {
    config: Config,
    quorum: Quorum,
    runtime: Handle,
    /// Held from a decision until it is applied, since the next one must see its effect.
    turn: Mutex<()>,
}

impl Controller {
    /// Recovers the metadata, or founds a cluster if there is none. On return the image has every committed change.
    pub async fn start(config: Config) -> Result<Self, ControllerError> {
        let voter = Voter { node_id: config.node_id, directory_id: config.directory_id };
        let quorum = Quorum::start(voter, Arc::clone(&config.directory)).await?;
        if quorum.image().last_offset().is_none() {
            let levels = FEATURES
                .map(|(name, levels)| FeatureLevelRecord { name: name.into(), feature_level: *levels.end() }.into());
            if let Err(error) = quorum.commit(&levels).await {
                quorum.shutdown().await;
                return Err(ControllerError::quorum(error));
            }
        }
        Ok(Self(Arc::new(Shared { config, quorum, runtime: Handle::current(), turn: Mutex::new(()) })))
    }

    /// The latest image. A change is published here before the request that made it is answered.
    pub fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.0.quorum.images()
    }

    /// Registers a broker as fenced. It must declare `metadata.version` and at least one log directory.
    pub async fn register_broker(&self, request: BrokerRegistrationRequest) -> BrokerRegistrationResponse {
        self.serve(request).await
    }

    /// Fences or unfences a broker, and moves leadership to match. To be unfenced, it must report a metadata offset
    /// at or past its epoch.
    pub async fn broker_heartbeat(&self, request: BrokerHeartbeatRequest) -> BrokerHeartbeatResponse {
        self.serve(request).await
    }

    /// Gives a broker a block of producer ids that were never given before.
    pub async fn allocate_producer_ids(&self, request: AllocateProducerIdsRequest) -> AllocateProducerIdsResponse {
        self.serve(request).await
    }

    /// Creates topics, whose partitions have a leader at once.
    pub async fn create_topics(&self, request: CreateTopicsRequest) -> CreateTopicsResponse {
        self.serve(request).await
    }

    /// Deletes topics. The request's `version` decides which error codes the client knows.
    pub async fn delete_topics(&self, request: DeleteTopicsRequest, version: i16) -> DeleteTopicsResponse {
        delete_topics::for_version(self.serve(request).await, version)
    }

    /// Adds partitions to topics.
    pub async fn create_partitions(&self, request: CreatePartitionsRequest) -> CreatePartitionsResponse {
        self.serve(request).await
    }

    /// Replaces the dynamic settings of topics or brokers.
    pub async fn alter_configs(&self, request: AlterConfigsRequest) -> AlterConfigsResponse {
        self.serve(request).await
    }

    /// Edits the dynamic settings of topics or brokers.
    pub async fn incremental_alter_configs(
        &self,
        request: IncrementalAlterConfigsRequest,
    ) -> IncrementalAlterConfigsResponse {
        self.serve(request).await
    }

    /// Waits until the controller cannot go on, as when a sync of its journal fails. A shutdown is not a failure.
    pub async fn failed(&self) -> ControllerError {
        self.0.quorum.failed().await
    }

    /// Finishes the requests that came earlier, stops, and closes the files.
    pub async fn shutdown(&self) {
        let _turn = self.0.turn.lock().await;
        self.0.quorum.shutdown().await;
    }

    /// Runs as a task, because a caller that gives up must not end its turn while its records are still on their way.
    async fn serve<O: Operation>(&self, request: O) -> O::Response {
        let request = Arc::new(request);
        let task = self.0.runtime.spawn(Arc::clone(&self.0).take_turn(Arc::clone(&request)));
        let outcome = task.await.unwrap_or_else(|error| Err(Refusal::new(ErrorCode::UNKNOWN_SERVER_ERROR, error)));
        outcome.unwrap_or_else(|refusal| request.refuse(&refusal))
    }
}

impl Shared {
    async fn take_turn<O: Operation>(self: Arc<Self>, request: Arc<O>) -> Result<O::Response, Refusal> {
        let _turn = self.turn.lock().await;
        let Config { settings, cluster_id, .. } = &self.config;
        let mut context = Context { image: &self.quorum.image(), settings, cluster_id, random: fastrand::Rng::new() };
        let Decision { records, reply } = request.decide(&mut context)?;
        self.quorum.commit(&records).await?;
        Ok(reply)
    }
}

impl From<CommitError> for Refusal {
    fn from(error: CommitError) -> Self {
        let code = match error {
            CommitError::NotLeader => ErrorCode::NOT_CONTROLLER,
            CommitError::NoRoom(_) => ErrorCode::KAFKA_STORAGE_ERROR,
        };
        Self::new(code, error)
    }
}
