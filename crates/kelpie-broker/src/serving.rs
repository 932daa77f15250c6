//! Starting and stopping a node's broker.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kelpie_client::Peers;
use kelpie_host::threads::EventLoop;
use kelpie_log::{CacheLimits, Caches};
use kelpie_security::{Accounts, Security};
use kelpie_settings::Settings;
use tokio::task::JoinSet;

use crate::broker::Broker;
use crate::cluster::{ControllerLink, Membership, kafka};
use crate::directories::Directories;
use crate::fetch::{HistoryRate, Sessions};
use crate::metrics::Meters;
use crate::network::{BoundListener, Memory, Network};
use crate::pools::ThreadPools;
use crate::replicas::Replicas;
use crate::tiering::Tiering;
use crate::{NodeError, housekeeping};

/// How long a stop waits for the controller to move this broker's leaderships. Without a majority it never will.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long clients then have to be told where the partitions went, and to get their last answers.
const FAREWELL: Duration = Duration::from_millis(100);

/// A broker that has joined its cluster.
pub(crate) struct Serving {
    pub(crate) broker: Arc<Broker>,
    pub(crate) addresses: Vec<SocketAddr>,
    network: Network,
    tier_threads: Option<EventLoop>,
    background: JoinSet<()>,
    heartbeats: JoinSet<Result<(), NodeError>>,
}

impl Serving {
    /// Registers, opens the logs, and returns once clients are being served.
    pub(crate) async fn start(
        settings: Arc<Settings>,
        security: Arc<Security>,
        controller: Arc<ControllerLink>,
        listeners: Vec<BoundListener>,
        all_directories: Arc<Directories>,
        objects: Option<Arc<dyn kelpie_tier::ObjectStore>>,
    ) -> Result<Self, NodeError> {
        let directories = all_directories.for_partitions.clone();
        let is_under_kafka = controller.is_to_kafka().await;
        if is_under_kafka {
            kafka::check_before_joining(&controller, &settings).await?;
        }
        let (tiering, tier_threads) = Tiering::new(&settings, directories[0].cluster_id(), objects)?.unzip();
        let membership = Membership::register(&controller, &settings, &listeners, &directories, is_under_kafka).await?;
        // An older image would have this broker set aside the partitions that it does not know of.
        let mut images = controller.images();
        let registered = images.wait_for(|image| image.end_offset().0 > membership.broker_epoch).await;
        let image = Arc::clone(&registered.expect("the link has the sender"));
        let broker = Arc::new(Broker {
            cluster_id: directories[0].cluster_id().to_owned(),
            replicas: Replicas::new(&settings, directories, Caches::new(cache_limits(&settings)), is_under_kafka),
            sessions: Sessions::new(settings.fetch_session_slots, settings.fetch_session_cache_bytes),
            history_rate: HistoryRate::new(settings.fetch_replay_bytes_per_second, kelpie_host::clock::now()),
            to_coordinators: Peers::new(format!("broker-{}-verifier", settings.node_id), security.to_brokers()),
            to_leaders: Peers::new(format!("broker-{}-markers", settings.node_id), security.to_brokers()),
            fetchers: Default::default(),
            groups: Default::default(),
            transactions: Default::default(),
            turns: Default::default(),
            producer_ids: Default::default(),
            cleaner: Default::default(),
            meters: settings.metrics_listener.is_some().then(Meters::new),
            pools: ThreadPools::new(&settings),
            memory: Memory::new(&settings),
            applied: Default::default(),
            accounts: Accounts::new(&settings.security),
            directories: all_directories,
            security,
            tiering,
            membership,
            controller,
            settings,
        });
        broker.replicas.open(image, &broker.pools.metadata).await?;
        let (mut background, mut heartbeats) = (housekeeping::start(&broker), JoinSet::new());
        if is_under_kafka {
            // Before it is unfenced, which is when Kafka holds its elections.
            kafka::assign_directories(&broker).await;
            background.spawn(kafka::keep_directories_assigned(Arc::clone(&broker)));
        }
        heartbeats.spawn(Membership::keep(Arc::clone(&broker)));
        let mut applied = broker.applied.subscribe();
        tokio::select! {
            _ = applied.wait_for(|_| broker.replicas.catalog().image.live_broker(broker.settings.node_id).is_some()) => {}
            Some(Ok(Err(refusal))) = heartbeats.join_next() => return Err(refusal),
            Some(Err(panic)) = background.join_next() => return Err(NodeError::Background(panic)),
        }
        if broker.tiering.is_some() {
            Tiering::await_vetting(&broker.replicas.catalog()).await;
        }
        // No client should meet a certificate that has been replaced since the settings were written.
        broker.security.take_up(&broker.replicas.catalog().image, false).await;
        let addresses = listeners.iter().map(|listener| listener.address).collect();
        let network = Network::start(&broker, listeners).map_err(NodeError::Threads)?;
        Ok(Self { broker, addresses, network, tier_threads, background, heartbeats })
    }

    pub(crate) async fn failure(&mut self) -> NodeError {
        tokio::select! {
            Some(Err(panic)) = self.background.join_next() => NodeError::Background(panic),
            Some(ended) = self.heartbeats.join_next() => match ended {
                Ok(Ok(())) => std::future::pending().await,
                Ok(Err(failure)) => failure,
                Err(panic) => NodeError::Background(panic),
            },
            else => std::future::pending().await,
        }
    }

    /// Hands the partitions over, closes the connections, syncs every log, and records that the stop was clean.
    pub(crate) async fn stop(mut self, observer: &mut JoinSet<NodeError>) -> Result<(), NodeError> {
        let Broker { membership, replicas, groups, transactions, fetchers, pools, controller, .. } = &*self.broker;
        let has_successors = !self.broker.is_only_broker();
        if !has_successors {
            self.network.close().await;
        }
        if !membership.leave(LEAVE_TIMEOUT).await {
            tracing::warn!("the controller did not record that this broker is leaving");
        } else if has_successors {
            // It stops even if the task that applies the metadata has failed.
            let _ = tokio::time::timeout(LEAVE_TIMEOUT, self.broker.catch_up()).await;
            tokio::time::sleep(FAREWELL).await;
        }
        self.network.close().await;
        self.heartbeats.shutdown().await;
        // A topic that is half made or half deleted could not be closed.
        observer.shutdown().await;
        let (latest, mut applied) = (controller.images().borrow().end_offset(), self.broker.applied.subscribe());
        tokio::select! {
            _ = applied.wait_for(|&applied| applied >= latest) => {}
            _ = self.background.join_next() => {}
        }
        self.background.shutdown().await;
        drop(self.tier_threads);
        groups.stop();
        transactions.stop();
        fetchers.stop();
        Ok(replicas.close(membership.broker_epoch, &pools.upkeep).await?)
    }
}

/// Segments get half of the limit on open files, unless a setting says otherwise.
fn cache_limits(settings: &Settings) -> CacheLimits {
    let half = kelpie_host::process::open_file_limit() / 2;
    CacheLimits {
        open_files: settings.max_open_files.unwrap_or(half),
        index_bytes: settings.index_cache_bytes,
        tail_bytes: settings.tail_cache_bytes,
    }
}
