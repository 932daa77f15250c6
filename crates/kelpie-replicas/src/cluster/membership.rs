//! A broker's place in the cluster: it registers fenced, asks to serve once its logs are open, and leaves (KIP-631).

use std::sync::Arc;
use std::time::Duration;

use kelpie_client::Peers;
use kelpie_host::random;
use kelpie_log::DataDir;
use kelpie_metadata::{FEATURES, Image, QUORUM_FEATURE};
use kelpie_network::BoundListener;
use kelpie_settings::Settings;
use kelpie_wire::messages::Request;
use kelpie_wire::messages::broker_heartbeat::{BrokerHeartbeatRequest, BrokerHeartbeatResponse};
use kelpie_wire::messages::broker_registration::{BrokerRegistrationRequest, Feature, Listener, OUTDATED_DIRECTORIES};
use kelpie_wire::{ErrorCode, NodeId, Uuid};
use tokio::sync::watch;
use tokio::time::{self, Instant, sleep};

use super::{ControllerLink, Lineage, MembershipError, kafka};
use crate::ReplicaManager;

/// Kafka holds an id for a whole session after its broker has stopped, and each new controller begins that again.
const KAFKA_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_BACKOFF: Duration = Duration::from_millis(200);

/// What a broker asks of the controller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Wish {
    Serve,
    Leave,
}

/// A broker that has registered.
pub struct Membership {
    /// Its `node.id`.
    pub broker_id: NodeId,
    /// Tells this run of the broker from its others.
    pub broker_epoch: i64,
    /// Whether the controllers were Apache Kafka's when it registered.
    pub is_under_kafka: bool,
    /// Its way to them.
    pub controller: Arc<ControllerLink>,
    session_timeout: Duration,
    wish: watch::Sender<Wish>,
    /// Whether the controller has recorded its leaving, once that is known.
    has_left: watch::Sender<Option<bool>>,
}

impl Membership {
    /// Waits for as long as there is no active controller.
    pub async fn register(
        controller: &Arc<ControllerLink>,
        settings: &Settings,
        listeners: &[BoundListener],
        directories: &[Arc<DataDir>],
    ) -> Result<Self, MembershipError> {
        let is_under_kafka = controller.is_to_kafka().await;
        if is_under_kafka {
            kafka::check_before_joining(controller, settings).await?;
        }
        let (mut request, timeout) = (registration(settings, listeners, directories), settings.cluster.session_timeout);
        // Kafka's controller never replaces a live broker. A copy of a node that is alone takes its controller along.
        let lineage = (!is_under_kafka).then(|| Lineage::read(directories, listeners));
        if let Some(lineage) = lineage.as_ref().filter(|_| !settings.cluster.is_alone(settings.node_id))
            && lineage.succeed(controller, settings, request.incarnation_id).await?
        {
            request.previous_broker_epoch = OUTDATED_DIRECTORIES;
        }
        request.is_copy = lineage.as_ref().is_some_and(Lineage::has_copy);
        let max_contest = (timeout + timeout / 4).max(if is_under_kafka { KAFKA_TIMEOUT } else { Duration::ZERO });
        let mut contested_since = None;
        loop {
            let Some(response) = controller.call(&request, timeout, |response| response.error_code).await else {
                continue;
            };
            match response.error_code {
                ErrorCode::NONE => {
                    lineage.iter().for_each(|lineage| lineage.record(response.broker_epoch, request.incarnation_id));
                    let (wish, has_left) = (watch::Sender::new(Wish::Serve), watch::Sender::new(None));
                    return Ok(Self {
                        broker_id: settings.node_id,
                        broker_epoch: response.broker_epoch,
                        is_under_kafka,
                        controller: Arc::clone(controller),
                        session_timeout: timeout,
                        wish,
                        has_left,
                    });
                }
                // If it is the machine that this one replaces, its session runs out.
                ErrorCode::DUPLICATE_BROKER_REGISTRATION => match contested_since {
                    None => {
                        tracing::warn!(
                            node = settings.node_id.0,
                            "the controller holds this id for another broker; waiting in case that is gone"
                        );
                        contested_since = Some(Instant::now());
                    }
                    Some(since) if since.elapsed() > max_contest => {
                        return Err(MembershipError::DuplicateId(settings.node_id));
                    }
                    Some(_) => sleep(RETRY_BACKOFF).await,
                },
                code => return Err(MembershipError::Refused(code)),
            }
        }
    }

    /// The first image that has this registration. An older one would lack partitions that the broker has.
    pub async fn first_image(&self) -> Result<Arc<Image>, MembershipError> {
        let mut images = self.controller.images();
        let later = images.wait_for(|image| image.end_offset().0 > self.broker_epoch).await;
        let image = Arc::clone(&later.expect("the link has the sender"));
        match image.broker(self.broker_id) {
            Some(registered) if registered.epoch == self.broker_epoch => Ok(image),
            _ => Err(MembershipError::Expelled(self.broker_id)),
        }
    }

    /// As [`ControllerLink::call`], for as long as a session lasts.
    pub(crate) async fn call<R: Request>(
        &self,
        request: &R,
        code: impl Fn(&R::Response) -> ErrorCode,
    ) -> Option<R::Response> {
        self.controller.call(request, self.session_timeout, code).await
    }

    /// Sends heartbeats, the first of which asks to be unfenced, until the controller has no use for them.
    pub async fn keep(self: Arc<Self>, replicas: Arc<ReplicaManager>) -> Result<(), MembershipError> {
        let (controller, settings) = (&self.controller, replicas.settings());
        // A connection of their own, which is idle between them, so that the controller sees at once when it closes.
        let peers = Peers::new(format!("broker-{}-heartbeat", self.broker_id), controller.security.to_controllers());
        let (mut wish, mut active) = (self.wish.subscribe(), controller.active());
        loop {
            let request = self.heartbeat(&replicas, *wish.borrow_and_update());
            active.mark_unchanged();
            let timeout = settings.cluster.session_timeout / 2;
            let response = controller.call_over(&peers, &request, timeout, |response| response.error_code).await;
            // Kafka's controller takes more than one heartbeat to let a broker in or out.
            let is_waiting = response.as_ref().is_some_and(|it| {
                it.error_code == ErrorCode::NONE
                    && (request.want_shut_down || it.is_fenced && request.offline_log_dirs.is_empty())
            });
            match response {
                Some(BrokerHeartbeatResponse {
                    error_code: ErrorCode::STALE_BROKER_EPOCH | ErrorCode::BROKER_ID_NOT_REGISTERED,
                    ..
                }) => {
                    self.has_left.send_replace(Some(false));
                    return Err(MembershipError::Expelled(self.broker_id));
                }
                Some(BrokerHeartbeatResponse { should_shut_down: true, .. }) => {
                    self.has_left.send_replace(Some(true));
                    return Ok(());
                }
                Some(BrokerHeartbeatResponse { error_code: ErrorCode::NONE, .. }) => {}
                // A full disk keeps the controller from recording that this broker serves, or that it leaves.
                Some(BrokerHeartbeatResponse { error_code, .. }) => {
                    tracing::warn!(code = %error_code, "the controller refused a heartbeat");
                    self.has_left.send_replace(request.want_shut_down.then_some(false));
                }
                None => continue,
            }
            tokio::select! {
                () = sleep(if is_waiting { RETRY_BACKOFF } else { settings.cluster.heartbeat_interval }) => {}
                _ = wish.changed() => {}
                _ = active.changed() => {}
            }
        }
    }

    /// Has the controller move this broker's leaderships and take it out of the ISRs. Says whether it has.
    pub async fn leave(&self, timeout: Duration) -> bool {
        self.wish.send_replace(Wish::Leave);
        let mut has_left = self.has_left.subscribe();
        matches!(time::timeout(timeout, has_left.wait_for(Option::is_some)).await, Ok(Ok(known)) if *known == Some(true))
    }

    fn heartbeat(&self, replicas: &ReplicaManager, wish: Wish) -> BrokerHeartbeatRequest {
        let offline = replicas.directories().iter().filter(|directory| directory.is_offline());
        BrokerHeartbeatRequest {
            broker_id: self.broker_id,
            broker_epoch: self.broker_epoch,
            current_metadata_offset: replicas.catalog().image.last_offset().map_or(-1, |offset| offset.0),
            want_fence: false,
            want_shut_down: wish == Wish::Leave,
            // A node that is alone has nobody to leave its partitions to, and tells clients why it cannot serve them.
            offline_log_dirs: offline
                .filter(|_| !replicas.catalog().is_only_broker())
                .map(|directory| directory.id())
                .collect(),
        }
    }
}

fn registration(
    settings: &Settings,
    listeners: &[BoundListener],
    directories: &[Arc<DataDir>],
) -> BrokerRegistrationRequest {
    let listener = |bound: &BoundListener| Listener {
        name: (*bound.name).into(),
        host: bound.advertised.host.as_str().into(),
        port: bound.advertised.port,
        security_protocol: bound.protocol as i16,
    };
    let features = FEATURES.into_iter().chain([QUORUM_FEATURE]).map(|(name, levels)| Feature {
        name: name.into(),
        min_supported_version: *levels.start(),
        max_supported_version: *levels.end(),
    });
    // The last stop was clean only if every directory says so, and of the same run.
    let clean_stop_epoch = directories[0].clean_stop_epoch();
    let was_clean = directories.iter().all(|directory| directory.clean_stop_epoch() == clean_stop_epoch);
    BrokerRegistrationRequest {
        broker_id: settings.node_id,
        cluster_id: directories[0].cluster_id().into(),
        incarnation_id: Uuid::random(&mut random::rng()),
        listeners: listeners.iter().map(listener).collect(),
        features: features.collect(),
        rack: settings.rack.as_deref().map(Into::into),
        is_migrating_zk_broker: false,
        log_dirs: directories.iter().map(|directory| directory.id()).collect(),
        previous_broker_epoch: clean_stop_epoch.filter(|_| was_clean).unwrap_or(-1),
        is_copy: false,
    }
}
