//! Starting and stopping a node: a broker, a controller, or one of each.

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::{BoxFuture, OptionFuture};
use kelpie_controller::{Config, Controller};
use kelpie_host::net::TcpListener;
use kelpie_host::process;
use kelpie_metrics::Server;
use kelpie_network::{BoundListener, bind};
use kelpie_replicas::cluster::{ControllerLink, Lineage, MembershipError, follow_metadata};
use kelpie_security::Security;
use kelpie_settings::Settings;
use kelpie_tier::ObjectStore;
use tokio::task::JoinSet;

use crate::NodeError;
use crate::directories::open_directories;
use crate::metrics::NodeMetrics;
use crate::serving::Serving;

/// A running node. Dropping it without [`Self::stop`] leaves the data as a crash would.
pub struct Node {
    controller: Option<Controller>,
    pub(crate) serving: Option<Serving>,
    /// Follows the metadata for the broker.
    observer: JoinSet<MembershipError>,
    addresses: Vec<SocketAddr>,
    metrics: Option<(Server, SocketAddr)>,
    /// Renews key stores, and looks for room on a full disk.
    background: JoinSet<()>,
}

impl Node {
    /// Opens the data, and returns once clients are being served, which takes an active controller. The current runtime
    /// does the background work. Until the logs are open, it may be given up at no cost.
    pub async fn start(settings: Settings) -> Result<Self, NodeError> {
        Self::start_with_store(settings, None).await
    }

    /// As [`Self::start`]. If there are `objects`, they stand for the store that `remote.log.storage.url` names.
    pub fn start_with_store(
        settings: Settings,
        objects: Option<Arc<dyn ObjectStore>>,
    ) -> BoxFuture<'static, Result<Self, NodeError>> {
        Box::pin(Self::open(settings, objects))
    }

    async fn open(settings: Settings, objects: Option<Arc<dyn ObjectStore>>) -> Result<Self, NodeError> {
        let (settings, cluster) = (Arc::new(settings.clone()), settings.cluster);
        process::raise_open_file_limit();
        let security = Security::new(&settings)?;
        // Early, so that a taken port leaves no data directory behind. Early clients wait in the backlog.
        let (listeners, controller_listener) = BoundListener::bind_all(&settings).await?;
        let metrics_listener = settings.metrics_listener.as_ref().map(|address| bind(address, "metrics.listener"));
        let metrics_listener = OptionFuture::from(metrics_listener).await.transpose()?;
        for BoundListener { name, address, .. } in listeners.iter().chain(&controller_listener) {
            if !address.ip().to_canonical().is_loopback() && security.acceptor(name).allows_anonymous() {
                tracing::warn!(listener = %name, %address, "listening beyond this machine without authentication");
            }
        }
        // Before any disk is touched, since a slow start is no reason to fail a liveness probe.
        let page_source = NodeMetrics::new(&settings, &security);
        let serve = |(listener, address): (TcpListener, _)| {
            Ok((Server::start(listener.into_std()?, Arc::clone(&page_source))?, address))
        };
        let metrics = metrics_listener.map(serve).transpose().map_err(NodeError::Threads)?;

        let directories = Arc::new(open_directories(&settings)?);
        let metadata_directory = Arc::clone(&directories.for_metadata);
        page_source.directories.get_or_init(|| Arc::clone(&directories));
        for directory in &directories.for_partitions {
            tracing::info!(directory = ?directory.path(), "opening a data directory");
        }

        if !cluster.is_alone(settings.node_id) {
            let own = Vec::from_iter(listeners.iter().chain(&controller_listener).map(|bound| bound.address));
            Lineage::read(&directories.for_partitions, &listeners).refuse_if_original_listens(&own).await?;
        }

        let addresses = controller_listener.iter().map(|bound| bound.address).collect();
        let config = Config {
            settings: Arc::clone(&settings),
            security: Arc::clone(&security),
            directory: Arc::clone(&metadata_directory),
            listener: controller_listener.map(|bound| (bound.socket, bound.advertised)),
        };
        let controller = if cluster.is_controller { Some(Controller::start(config).await?) } else { None };
        if let Some(controller) = &controller {
            page_source.controller.get_or_init(|| controller.clone());
        }
        let (observer, background) = Default::default();
        let mut node = Self { controller, serving: None, observer, addresses, metrics, background };
        node.background.spawn(Arc::clone(&directories).watch_room());
        if let Some(controller) = node.controller.as_ref().filter(|_| !cluster.is_broker) {
            node.background.spawn(security.follow(controller.images()));
            return Ok(node);
        }

        let link = Arc::new(ControllerLink::new(node.controller.clone(), settings.node_id, Arc::clone(&security)));
        node.background.spawn(Arc::clone(&security).follow(link.images()));
        node.observer.spawn(follow_metadata(Arc::clone(&link), Arc::clone(&settings), metadata_directory));
        let serving = tokio::select! {
            serving = Serving::start(settings, security, link, listeners, directories, objects) => serving?,
            failure = node.failure() => return Err(failure),
        };
        page_source.broker.get_or_init(|| Arc::clone(&serving.gauges));
        Ok(Self { addresses: serving.addresses.clone(), serving: Some(serving), ..node })
    }

    /// Where it listens for clients, in the order of the `listeners` setting. If it is no broker, for other nodes.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Where it serves `/metrics` and `/health`, if `metrics.listener` is set.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics.as_ref().map(|(_, address)| *address)
    }

    /// Waits for a failure after which the node should be stopped.
    pub async fn failure(&mut self) -> NodeError {
        let (controller, serving) = (self.controller.as_ref(), self.serving.as_mut());
        tokio::select! {
            Some(error) = async { Some(controller?.failed().await) } => error.into(),
            Some(error) = async { Some(serving?.failure().await) } => error,
            Some(ended) = self.observer.join_next() => ended.map_or_else(NodeError::Background, NodeError::from),
        }
    }

    /// Hands its roles to other nodes, closes the connections, syncs every log, and records that the stop was clean.
    pub fn stop(self) -> BoxFuture<'static, Result<(), NodeError>> {
        Box::pin(self.close())
    }

    async fn close(mut self) -> Result<(), NodeError> {
        let stopped = match self.serving {
            Some(serving) => serving.stop(&mut self.observer).await,
            None => Ok(()),
        };
        if let Some(controller) = self.controller {
            controller.shutdown().await;
        }
        self.background.shutdown().await;
        if let Some((server, _)) = self.metrics {
            server.stop().await;
        }
        stopped
    }
}
