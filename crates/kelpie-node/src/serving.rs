//! Starting and stopping a node's broker.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kelpie_broker::{
    Admin, Apis, Appender, GroupCoordinator, Inspector, Quotas, ShareCoordinator, ShareGroups, SharePartitionManager,
    StreamsGroups, TransactionCoordinator,
};
use kelpie_fetch::FetchService;
use kelpie_host::threads::EventLoop;
use kelpie_network::{BoundListener, Latencies, MemoryPool, SocketServer, Transport};
use kelpie_replicas::cluster::{ControllerLink, Membership, MembershipError};
use kelpie_replicas::{
    BlockIndexer, Cleaner, Directories, Fetchers, Reconciler, ReplicaManager, Scrubber, Tiering, reports,
};
use kelpie_security::Security;
use kelpie_settings::Settings;
use kelpie_tier::ObjectStore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::NodeError;
use crate::metrics::BrokerGauges;
use crate::publisher::MetadataPublisher;
use crate::store::open_store;

/// How long a stop waits for the controller to move this broker's leaderships. Without a majority it never will.
const CONTROLLED_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
/// How long clients then have to be told where the partitions went, and to get their last answers.
const LAST_ANSWERS: Duration = Duration::from_millis(100);

/// A broker that has joined its cluster. It keeps the parts that have to be stopped.
pub(crate) struct Serving {
    pub(crate) addresses: Vec<SocketAddr>,
    pub(crate) gauges: Arc<BrokerGauges>,
    server: SocketServer,
    membership: Arc<Membership>,
    replicas: Arc<ReplicaManager>,
    fetchers: Arc<Fetchers>,
    groups: Arc<GroupCoordinator>,
    transactions: Arc<TransactionCoordinator>,
    share_states: Arc<ShareCoordinator>,
    tier_threads: Option<EventLoop>,
    background: JoinSet<()>,
    heartbeats: JoinSet<Result<(), MembershipError>>,
}

impl Serving {
    /// Registers, opens the logs, and returns once clients are being served.
    pub(crate) async fn start(
        settings: Arc<Settings>,
        security: Arc<Security>,
        controller: Arc<ControllerLink>,
        listeners: Vec<BoundListener>,
        directories: Arc<Directories>,
        objects: Option<Arc<dyn ObjectStore>>,
    ) -> Result<Self, NodeError> {
        let log_dirs = directories.for_partitions.clone();
        let (store, tier_threads) = open_store(&settings, log_dirs[0].cluster_id(), objects)?.unzip();
        let membership = Arc::new(Membership::register(&controller, &settings, &listeners, &log_dirs).await?);
        let replicas = ReplicaManager::new(&settings, log_dirs, membership.is_under_kafka);
        let reconciler = Reconciler::open(&replicas, membership.first_image().await?).await?;

        let tiering = store.zip(settings.tier.as_ref()).zip(tier_threads.as_ref()).map(|((store, tier), threads)| {
            Tiering::start(store, tier, threads.spawner().clone(), Arc::clone(&replicas), Arc::clone(&membership))
        });
        let memory = Arc::new(MemoryPool::new(&settings));
        let reads = Arc::new(FetchService::new(&settings, Arc::clone(&replicas), Arc::clone(&memory)));
        let groups = GroupCoordinator::for_groups(&replicas);
        let transactions = TransactionCoordinator::new(&replicas, &membership, &groups, reads.cold_pool());
        let admin = Admin::new(&replicas, &controller, &security);
        let share_states = ShareCoordinator::for_share_partitions(&replicas);
        let share_partitions = SharePartitionManager::new(&reads, &share_states, &admin);
        let fetchers = Fetchers::new(Arc::clone(&replicas), Arc::clone(&membership));
        let cleaner = Arc::<Cleaner>::default();
        let quotas = Quotas::new(&settings);

        let mut background = JoinSet::new();
        let publisher = MetadataPublisher {
            reconciler,
            tiering: tiering.clone(),
            groups: Arc::clone(&groups),
            transactions: Arc::clone(&transactions),
            share_states: Arc::clone(&share_states),
            share_partitions: Arc::clone(&share_partitions),
        };
        background.spawn(publisher.run(controller.images()));
        background.spawn(Arc::clone(&fetchers).run());
        background.spawn(Arc::clone(&reads).run());
        background.spawn(Arc::clone(&quotas).run());
        if settings.cleaner_enabled {
            background.spawn(Arc::clone(&cleaner).run(Arc::clone(&replicas), Arc::clone(&controller)));
        }
        attend_to_replicas(&mut background, &replicas, &membership).await;

        let mut heartbeats = JoinSet::new();
        heartbeats.spawn(Arc::clone(&membership).keep(Arc::clone(&replicas)));
        tokio::select! {
            () = unfenced(&replicas) => {}
            failure = failure(&mut background, &mut heartbeats) => return Err(failure),
        }
        if let Some(tiering) = &tiering {
            tiering.await_vetting().await;
        }
        // No client should meet a certificate that has been replaced since the settings were written.
        security.take_up(&replicas.catalog().image, false).await;

        let apis = Apis {
            quotas,
            replicas: Arc::clone(&replicas),
            reads: Arc::clone(&reads),
            appender: Appender::new(&replicas, &transactions, reads.replay_throttle()),
            share_groups: ShareGroups::new(&groups, &share_states, &admin),
            share_partitions: Arc::clone(&share_partitions),
            share_states: Arc::clone(&share_states),
            streams_groups: StreamsGroups::new(&groups, &admin),
            admin,
            inspector: Inspector::new(&replicas, directories, tiering.clone(), reads.cold_pool()),
            groups: Arc::clone(&groups),
            transactions: Arc::clone(&transactions),
        };
        let new_latencies = || Arc::new(Latencies::new(Apis::advertised().into_iter().map(|(key, _)| key)));
        let latencies = settings.metrics_listener.is_some().then(new_latencies);
        let cold_reads = reads.cold_pool().clone();
        let gauges = Arc::new(BrokerGauges {
            replicas: Arc::clone(&replicas),
            appender: Arc::clone(&apis.appender),
            groups: Arc::clone(&groups),
            transactions: Arc::clone(&transactions),
            share_groups: Arc::clone(&apis.share_groups),
            latencies: latencies.clone(),
            share_partitions,
            reads,
            controller,
            cleaner,
            tiering,
        });

        let addresses = listeners.iter().map(|listener| listener.address).collect();
        let transport = Transport { settings, security, memory, cold_reads, latencies };
        Ok(Self {
            server: apis.serve(transport, listeners).map_err(NodeError::Threads)?,
            addresses,
            gauges,
            membership,
            replicas,
            fetchers,
            groups,
            transactions,
            share_states,
            tier_threads,
            background,
            heartbeats,
        })
    }

    pub(crate) async fn failure(&mut self) -> NodeError {
        failure(&mut self.background, &mut self.heartbeats).await
    }

    /// Hands the partitions over, closes the connections, syncs every log, and records that the stop was clean.
    pub(crate) async fn stop(mut self, observer: &mut JoinSet<MembershipError>) -> Result<(), NodeError> {
        self.hand_over().await;
        self.server.close().await;
        self.heartbeats.shutdown().await;
        // A topic that is half made or half deleted could not be closed.
        observer.shutdown().await;
        let (latest, mut applied) =
            (self.membership.controller.images().borrow().end_offset(), self.replicas.applied());
        tokio::select! {
            _ = applied.wait_for(|applied| applied.end >= latest && applied.is_idle()) => {}
            _ = self.background.join_next() => {}
        }
        self.background.shutdown().await;
        drop(self.tier_threads);
        self.groups.stop();
        self.transactions.shards().stop();
        self.share_states.stop();
        self.fetchers.stop();
        Ok(self.replicas.close(self.membership.broker_epoch).await?)
    }

    /// A controlled shutdown: the controller moves this broker's leaderships while clients are still being answered.
    async fn hand_over(&mut self) {
        let has_successors = !self.replicas.catalog().is_only_broker();
        if !has_successors {
            self.server.close().await;
        }
        if !self.membership.leave(CONTROLLED_SHUTDOWN_TIMEOUT).await {
            tracing::warn!("the controller did not record that this broker is leaving");
        } else if has_successors {
            let moved = async {
                let decided = self.membership.controller.receive_all_decided().await?;
                self.replicas.applied().wait_for(|applied| applied.end >= decided).await.ok().map(drop)
            };
            // It stops even if the task that applies the metadata has failed.
            let _ = timeout(CONTROLLED_SHUTDOWN_TIMEOUT, moved).await;
            sleep(LAST_ANSWERS).await;
        }
    }
}

/// Starts the background work on the replicas that nothing else has to reach.
async fn attend_to_replicas(tasks: &mut JoinSet<()>, replicas: &Arc<ReplicaManager>, membership: &Arc<Membership>) {
    let controller = &membership.controller;
    tasks.spawn(Arc::clone(replicas).run());
    tasks.spawn(BlockIndexer::run(Arc::clone(replicas)));
    tasks.spawn(Scrubber::run(Arc::clone(replicas)));
    tasks.spawn(reports::compare_clocks(Arc::clone(replicas), Arc::clone(controller)));
    tasks.spawn(reports::confirm_sources(Arc::clone(replicas), Arc::clone(controller)));
    tasks.spawn(reports::keep_isr(Arc::clone(replicas), Arc::clone(membership)));
    tasks.spawn(reports::keep_offset_bounds(Arc::clone(replicas), Arc::clone(membership)));
    let (replicas, membership) = (Arc::clone(replicas), Arc::clone(membership));
    // Its first round comes before the broker is unfenced, which is when Kafka holds its elections.
    let assigner = match membership.is_under_kafka {
        true => Some(reports::DirectoryAssigner::start(Arc::clone(&replicas), Arc::clone(&membership)).await),
        false => None,
    };
    tasks.spawn(async move {
        if let Some(assigner) = assigner {
            assigner.run().await;
        }
        reports::report_log_ends(replicas, membership).await;
    });
}

/// Completes once the broker may serve, and its partitions have taken the roles that this has given them.
async fn unfenced(replicas: &ReplicaManager) {
    let is_live = || replicas.with_image(|image| image.live_broker(replicas.settings().node_id).is_some());
    let mut applied = replicas.applied();
    let has_followed = |end| end == replicas.with_image(|image| image.end_offset());
    let _ = applied.wait_for(|applied| is_live() && has_followed(applied.end) && applied.is_idle()).await;
}

async fn failure(background: &mut JoinSet<()>, heartbeats: &mut JoinSet<Result<(), MembershipError>>) -> NodeError {
    tokio::select! {
        Some(Err(panic)) = background.join_next() => NodeError::Background(panic),
        Some(ended) = heartbeats.join_next() => match ended {
            Ok(Ok(())) => std::future::pending().await,
            Ok(Err(refusal)) => refusal.into(),
            Err(panic) => NodeError::Background(panic),
        },
        else => std::future::pending().await,
    }
}
