//! Starting and stopping a node: one broker and its controller.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use kelpie_controller::{Config, Controller};
use kelpie_log::{CacheLimits, Caches, DataDir, DirectoryError, StorageError};
use kelpie_metadata::Settings;
use kelpie_wire::ErrorCode;
use rustix::process::{Resource, Rlimit};
use tokio::task::{JoinError, JoinSet};

use crate::broker::Broker;
use crate::fetch::Sessions;
use crate::housekeeping;
use crate::lanes::Lanes;
use crate::membership::Membership;
use crate::metrics::{Meters, Watched};
use crate::network::{BoundListener, Memory, Network, bind};
use crate::producer_ids::ProducerIds;
use crate::replicas::Replicas;

/// Why a node did not start, or did not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum NodeError {
    #[error("cannot listen on {address}, because the port is already in use; stop what has it, or change {setting}")]
    PortTaken { address: String, setting: &'static str },
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot start the network threads: {0}")]
    Threads(io::Error),
    #[error("the controller refused this broker with {0}")]
    Refused(ErrorCode),
    #[error("a background task has failed: {0}")]
    Background(JoinError),
    #[error(transparent)]
    Directory(#[from] DirectoryError),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Controller(#[from] kelpie_controller::ControllerError),
}

/// A running node. Dropping it without [`Self::stop`] leaves the data as a crash would.
pub struct Node {
    pub(crate) broker: Arc<Broker>,
    membership: Membership,
    addresses: Vec<SocketAddr>,
    metrics_address: Option<SocketAddr>,
    network: Network,
    background: JoinSet<()>,
}

impl Node {
    /// Opens the data, and returns once clients are being served. The current runtime does the background work.
    pub async fn start(settings: Settings) -> Result<Self, NodeError> {
        let settings = Arc::new(settings);
        // First, so that a taken port leaves no data directory behind. Early clients wait in the backlog.
        let listeners = settings.listeners.iter().map(BoundListener::bind).collect::<Result<Vec<_>, _>>()?;
        let metrics_listener =
            settings.metrics_listener.as_ref().map(|address| bind(address, "metrics.listener")).transpose()?;
        let (directories, metadata_directory) = open_directories(&settings)?;
        for directory in &directories {
            tracing::info!(directory = ?directory.path(), "opening a data directory");
        }
        let cluster_id = metadata_directory.cluster_id().to_owned();
        let config = Config {
            node_id: settings.node_id,
            directory_id: metadata_directory.id(),
            cluster_id: cluster_id.clone(),
            settings: Arc::clone(&settings),
            directory: metadata_directory,
        };
        let controller = Controller::start(config).await?;
        let membership =
            Membership::register(&controller, &settings, &listeners, &directories).await.map_err(NodeError::Refused)?;

        let broker = Arc::new(Broker {
            cluster_id,
            replicas: Replicas::new(&settings, directories, Caches::new(cache_limits(&settings))),
            sessions: Sessions::new(settings.fetch_session_slots, settings.fetch_session_cache_bytes),
            groups: Default::default(),
            transactions: Default::default(),
            turns: Default::default(),
            producer_ids: ProducerIds::new(membership),
            cleaner: Default::default(),
            meters: metrics_listener.is_some().then(Meters::new),
            lanes: Lanes::new(&settings),
            memory: Memory::new(&settings),
            applied: Default::default(),
            controller,
            settings,
        });
        let image = Arc::clone(&broker.controller.images().borrow());
        broker.replicas.open(image, &broker.lanes.upkeep).await?;
        let mut background = housekeeping::start(&broker);
        membership.begin_serving(&broker.controller).await.map_err(NodeError::Refused)?;
        broker.catch_up().await;

        let metrics_address = metrics_listener.map(|(listener, address)| {
            background.spawn(kelpie_metrics::serve(listener, Arc::new(Watched(Arc::clone(&broker)))).map(drop));
            address
        });
        let addresses = listeners.iter().map(|listener| listener.address).collect();
        let network = Network::start(&broker, listeners).map_err(NodeError::Threads)?;
        Ok(Self { broker, membership, addresses, metrics_address, network, background })
    }

    /// Where it listens, in the order of the `listeners` setting.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Where it serves `/metrics` and `/health`, if `metrics.listener` is set.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics_address
    }

    /// Waits for a failure after which the node should be stopped.
    pub async fn failure(&mut self) -> NodeError {
        tokio::select! {
            error = self.broker.controller.failed() => error.into(),
            Some(Err(panic)) = self.background.join_next() => NodeError::Background(panic),
        }
    }

    /// Closes the connections, syncs every log, and records that the stop was clean.
    pub async fn stop(mut self) -> Result<(), NodeError> {
        let Broker { controller, replicas, groups, transactions, lanes, .. } = &*self.broker;
        self.network.stop().await;
        // A topic that is half made or half deleted could not be closed.
        tokio::select! {
            () = self.broker.catch_up() => {}
            _ = self.background.join_next() => {}
        }
        self.background.shutdown().await;
        groups.stop();
        transactions.stop();
        if let Err(code) = self.membership.leave(controller).await {
            tracing::warn!(%code, "the controller did not record that this broker is leaving");
        }
        let closed = replicas.close(self.membership.broker_epoch, &lanes.upkeep).await;
        controller.shutdown().await;
        Ok(closed?)
    }
}

/// The directories for partitions, and the one for the metadata log, which may be among them.
fn open_directories(settings: &Settings) -> Result<(Vec<Arc<DataDir>>, Arc<DataDir>), DirectoryError> {
    let mut paths = settings.log_dirs.clone();
    let is_for_metadata =
        |path: &PathBuf| std::path::absolute(path).ok() == std::path::absolute(&settings.metadata_log_dir).ok();
    let metadata_number = paths.iter().position(is_for_metadata).unwrap_or_else(|| {
        paths.push(settings.metadata_log_dir.clone());
        paths.len() - 1
    });
    let cluster_id = settings.cluster_id.as_deref();
    let mut directories = DataDir::open_all(&paths, settings.node_id, cluster_id, settings.log_dir_reserve_bytes)?;
    let metadata_directory = Arc::clone(&directories[metadata_number]);
    directories.truncate(settings.log_dirs.len());
    Ok((directories, metadata_directory))
}

/// Raises the limit on open files as far as it goes. Segments get half, unless a setting says otherwise.
fn cache_limits(settings: &Settings) -> CacheLimits {
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    // Where this is refused, the current limit stands.
    let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let half = rustix::process::getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize / 2);
    CacheLimits {
        open_files: settings.max_open_files.unwrap_or(half),
        index_bytes: settings.index_cache_bytes,
        tail_bytes: settings.tail_cache_bytes,
    }
}
