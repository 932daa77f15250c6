//! Starting and stopping a node: a broker, a controller, or one of each.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use kelpie_controller::{Config, Controller};
use kelpie_log::{DataDir, DirectoryError, StorageError};
use kelpie_metadata::Settings;
use kelpie_security::Security;
use kelpie_wire::{ErrorCode, NodeId};
use tokio::task::{JoinError, JoinSet};

use crate::cluster::{self, ControllerLink};
use crate::metrics::Watched;
use crate::network::{BoundListener, bind};
use crate::serving::Serving;

/// Why a node did not start, or did not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum NodeError {
    #[error("cannot listen on {address}, because the port is already in use; stop what has it, or change {setting}")]
    PortTaken { address: String, setting: &'static str },
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot start threads: {0}")]
    Threads(io::Error),
    #[error(
        "this node is new and its settings name other controllers, so cluster.id must say which cluster it is of; give \
         every node the same (if the one controller named is this node, put that address in advertised.listeners)"
    )]
    NoClusterId,
    #[error("the controller at {address} is of another cluster than this node, whose cluster.id is {own:?}")]
    OtherCluster { address: String, own: String },
    #[error("another broker that is alive has node.id {0}")]
    DuplicateId(NodeId),
    #[error("the controller no longer knows this broker: node {0} was unregistered, or another has taken its id")]
    Expelled(NodeId),
    #[error("the controller refused this broker with {0}")]
    Refused(ErrorCode),
    #[error(
        "remote.log.storage.url is set, and the controllers are Apache Kafka's, whose brokers cannot read what Kelpie \
         would upload; unset it"
    )]
    TieringUnderKafka,
    #[error(transparent)]
    Features(#[from] kelpie_metadata::Lacks),
    #[error(transparent)]
    Kafka(#[from] kelpie_controller::kafka::Obstacle),
    #[error(transparent)]
    Security(#[from] kelpie_security::SetupError),
    #[error("{0}")]
    Metadata(String),
    #[error("a background task has failed: {0}")]
    Background(JoinError),
    #[error(transparent)]
    Store(#[from] kelpie_tier::LocationError),
    #[error(transparent)]
    Directory(#[from] DirectoryError),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Controller(#[from] kelpie_controller::ControllerError),
}

/// A running node. Dropping it without [`Self::stop`] leaves the data as a crash would.
pub struct Node {
    controller: Option<Controller>,
    pub(crate) serving: Option<Serving>,
    /// Follows the metadata for the broker.
    observer: JoinSet<NodeError>,
    addresses: Vec<SocketAddr>,
    metrics_address: Option<SocketAddr>,
    /// Serves the metrics, and renews key stores.
    attendants: JoinSet<()>,
}

impl Node {
    /// Opens the data, and returns once clients are being served, which takes an active controller. The current runtime
    /// does the background work. Until the logs are open, it may be given up at no cost.
    pub async fn start(settings: Settings) -> Result<Self, NodeError> {
        let (settings, cluster) = (Arc::new(settings.clone()), settings.cluster);
        let security = Security::new(&settings)?;
        // Early, so that a taken port leaves no data directory behind. Early clients wait in the backlog.
        let listeners = settings.listeners.iter().map(BoundListener::bind).collect::<Result<Vec<_>, _>>()?;
        let controller_listener = cluster.controller_listener.as_ref().map(BoundListener::bind).transpose()?;
        let metrics_listener =
            settings.metrics_listener.as_ref().map(|address| bind(address, "metrics.listener")).transpose()?;
        for BoundListener { name, address, .. } in listeners.iter().chain(&controller_listener) {
            if !address.ip().to_canonical().is_loopback() && security.gate(name).admits_strangers() {
                tracing::warn!(listener = %name, %address, "listening beyond this machine without authentication");
            }
        }
        let (directories, metadata_directory) = open_directories(&settings)?;
        for directory in &directories {
            tracing::info!(directory = ?directory.path(), "opening a data directory");
        }

        let addresses = controller_listener.iter().map(|bound| bound.address).collect();
        let config = Config {
            settings: Arc::clone(&settings),
            security: Arc::clone(&security),
            directory: Arc::clone(&metadata_directory),
            listener: controller_listener.map(|bound| (bound.socket, bound.advertised)),
        };
        let controller = if cluster.is_controller { Some(Controller::start(config).await?) } else { None };
        let watched = Arc::new(Watched {
            settings: Arc::clone(&settings),
            security: Arc::clone(&security),
            controller: controller.clone(),
            broker: OnceLock::new(),
        });
        let mut attendants = JoinSet::new();
        let metrics_address = metrics_listener.map(|(listener, address)| {
            attendants.spawn(kelpie_metrics::serve(listener, Arc::clone(&watched)).map(drop));
            address
        });
        let mut node =
            Self { controller, serving: None, observer: JoinSet::new(), addresses, metrics_address, attendants };
        if let Some(controller) = node.controller.as_ref().filter(|_| !cluster.is_broker) {
            node.attendants.spawn(security.follow(controller.images()));
            return Ok(node);
        }

        let link = Arc::new(ControllerLink::new(node.controller.clone(), settings.node_id, Arc::clone(&security)));
        node.attendants.spawn(Arc::clone(&security).follow(link.images()));
        node.observer.spawn(cluster::follow_metadata(Arc::clone(&link), Arc::clone(&settings), metadata_directory));
        let serving = tokio::select! {
            serving = Serving::start(settings, security, link, listeners, directories) => serving?,
            failure = node.failure() => return Err(failure),
        };
        watched.broker.get_or_init(|| Arc::clone(&serving.broker));
        Ok(Self { addresses: serving.addresses.clone(), serving: Some(serving), ..node })
    }

    /// Where it listens for clients, in the order of the `listeners` setting. If it is no broker, for other nodes.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Where it serves `/metrics` and `/health`, if `metrics.listener` is set.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics_address
    }

    /// Waits for a failure after which the node should be stopped.
    pub async fn failure(&mut self) -> NodeError {
        let (controller, serving) = (self.controller.as_ref(), self.serving.as_mut());
        tokio::select! {
            Some(error) = async { Some(controller?.failed().await) } => error.into(),
            Some(error) = async { Some(serving?.failure().await) } => error,
            Some(ended) = self.observer.join_next() => ended.unwrap_or_else(NodeError::Background),
        }
    }

    /// Hands its roles to other nodes, closes the connections, syncs every log, and records that the stop was clean.
    pub async fn stop(mut self) -> Result<(), NodeError> {
        let stopped = match self.serving {
            Some(serving) => serving.stop(&mut self.observer).await,
            None => Ok(()),
        };
        if let Some(controller) = self.controller {
            controller.shutdown().await;
        }
        self.attendants.shutdown().await;
        stopped
    }
}

/// The directories for partitions, less any that have failed, and the one for the metadata log, which may be among them.
fn open_directories(settings: &Settings) -> Result<(Vec<Arc<DataDir>>, Arc<DataDir>), NodeError> {
    let (mut paths, mut failures) = (settings.log_dirs.clone(), Vec::new());
    let is_for_metadata =
        |path: &PathBuf| std::path::absolute(path).ok() == std::path::absolute(&settings.metadata_log_dir).ok();
    // A node that is only a broker keeps no metadata on disk.
    let is_needed = |path: &PathBuf| settings.cluster.is_controller && is_for_metadata(path);
    paths.retain(|path| is_needed(path) || DataDir::probe(path).map_err(|error| failures.push(error)).is_ok());
    if paths.is_empty() {
        return Err(failures.remove(0).into());
    }
    failures
        .iter()
        .for_each(|error| tracing::error!(%error, "a data directory has failed, so its partitions are offline"));
    let usable = paths.len();
    paths.extend(
        Some(settings.metadata_log_dir.clone()).filter(|path| is_needed(path) && !paths.iter().any(is_for_metadata)),
    );
    let metadata_number = paths.iter().position(is_for_metadata).unwrap_or(0);
    let cluster_id = settings.cluster_id.as_deref();
    let formatted = paths.iter().map(|path| DataDir::is_formatted(path)).collect::<Result<Vec<_>, _>>()?;
    if cluster_id.is_none() && !settings.cluster.is_alone(settings.node_id) && !formatted.contains(&true) {
        return Err(NodeError::NoClusterId);
    }
    let mut directories = DataDir::open_all(&paths, settings.node_id, cluster_id, settings.log_dir_reserve_bytes)?;
    let metadata_directory = Arc::clone(&directories[metadata_number]);
    directories.truncate(usable);
    Ok((directories, metadata_directory))
}
