//! Builds a controller from its parts, starts them and stops them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use kelpie_host::net::TcpListener;
use kelpie_log::DataDir;
use kelpie_metadata::Image;
use kelpie_network::Hangup;
use kelpie_security::{Authorizer, Security};
use kelpie_settings::{Address, Settings};
use kelpie_wire::messages::Request;
use kelpie_wire::{Bytes, frame};
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::ControllerError;
use crate::api::{self, ControllerApis, Observers};
use crate::decider::Decider;
use crate::duties::Duties;
use crate::heartbeats::HeartbeatManager;
use crate::listener::Listener;
use crate::quorum::{ActiveController, Quorum, Takeover};

/// How long a stop waits for a decision that is under way. Without a majority it would never end.
const LAST_DECISION_TIMEOUT: Duration = Duration::from_secs(2);

/// Who a controller is, and where it keeps its files.
#[derive(Debug)]
pub struct Config {
    /// The node's.
    pub settings: Arc<Settings>,
    /// Made from those.
    pub security: Arc<Security>,
    /// The directory that holds `__cluster_metadata-0`. Its id and the node's name the voter.
    pub directory: Arc<DataDir>,
    /// Where other nodes connect, and the address that they are told.
    pub listener: Option<(TcpListener, Address)>,
}

/// A running controller. Its methods may be called on any runtime; their work is done on the one that started it.
///
/// A request that finds no room on the disk is answered with `KAFKA_STORAGE_ERROR` and changes nothing. One that
/// comes while this is not the active controller is answered with `NOT_CONTROLLER`.
#[derive(Clone)]
pub struct Controller {
    quorum: Arc<Quorum>,
    decider: Arc<Decider>,
    apis: Arc<ControllerApis>,
    tasks: Arc<Mutex<JoinSet<Result<(), ControllerError>>>>,
}

impl Controller {
    /// Recovers the metadata. One that is alone founds a cluster if there is none, and is active on return. One
    /// that has Kafka's metadata first waits for the other controllers in its settings.
    pub async fn start(config: Config) -> Result<Self, ControllerError> {
        let Config { settings, security, directory, listener } = config;
        let (socket, advertised) = listener.unzip();
        let listener = (socket.zip(settings.cluster.controller_listener.as_ref()))
            .map(|(socket, listener)| Listener::new(socket, &listener.name, &settings, &security));
        if let Some(takeover) = Takeover::if_due(&settings, &security, &directory).await? {
            let greetings = async { Some(listener.as_ref()?.serve_takeover(&takeover).await) };
            tokio::select! {
                outcome = Arc::clone(&takeover).run(Arc::clone(&security), advertised.as_ref()) => outcome?,
                Some(never) = greetings => match never {},
            }
        }
        let quorum = Quorum::start(&settings, &security, &directory, advertised.as_ref()).await?;
        let decider =
            Arc::new(Decider::new(Arc::clone(&settings), Arc::clone(&quorum), security.bootstrap_users().to_vec()));
        let heartbeats = Arc::new(HeartbeatManager::new(
            Arc::clone(&quorum),
            Arc::clone(&decider),
            settings.cluster.session_timeout,
        ));
        let duties = Duties {
            quorum: Arc::clone(&quorum),
            decider: Arc::clone(&decider),
            heartbeats: Arc::clone(&heartbeats),
            rebalance_interval: settings.cluster.rebalance_interval,
        };
        let apis = Arc::new(ControllerApis {
            settings,
            security,
            quorum: Arc::clone(&quorum),
            decider: Arc::clone(&decider),
            heartbeats,
            observers: Observers::default(),
        });

        let mut tasks = JoinSet::new();
        tasks.spawn(Arc::clone(&quorum).run());
        tasks.spawn(duties.run());
        if let Some(listener) = listener {
            let apis = Arc::clone(&apis);
            tasks.spawn(async move { match listener.serve(apis).await {} });
        }
        Ok(Self { quorum, decider, apis, tasks: Arc::new(Mutex::new(tasks)) })
    }

    /// The latest image. A change is published here before the request that made it is answered.
    pub fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.quorum.images()
    }

    /// Which controller is the active one.
    pub fn active_controller(&self) -> watch::Receiver<ActiveController> {
        self.quorum.active_controller()
    }

    /// How many voters there are, and how many of them this one is in touch with, which only the active one knows.
    pub fn voters(&self) -> (usize, usize) {
        self.quorum.count_voters()
    }

    /// Whether it has finished asking for a vote, as each does when it starts. Until then, it would undo its own removal.
    pub fn has_enrolled(&self) -> bool {
        self.quorum.has_enrolled.load(Ordering::Acquire)
    }

    /// Answers a request from this process as it would one from a super user on its listener.
    pub async fn call<R: Request>(&self, request: &R) -> Result<R::Response, Hangup> {
        let version = *R::VERSIONS.end();
        let request = Bytes::from(frame::encode_request(request, version, 0, "")).slice(frame::SIZE_BYTES..);
        let response = Bytes::from(api::answer(&self.apis, request, &Authorizer::default(), &mut None).await?);
        Ok(frame::decode_response::<R>(&response.slice(frame::SIZE_BYTES..), version)?.1)
    }

    /// Waits until the controller cannot go on, as when a sync of its journal fails. Stop waiting before a shutdown.
    pub async fn failed(&self) -> ControllerError {
        let mut tasks = self.tasks.lock().await;
        loop {
            match tasks.join_next().await {
                Some(Ok(Ok(()))) => {}
                Some(Ok(Err(error))) => return error,
                Some(Err(panic)) => return ControllerError::quorum(panic),
                None => std::future::pending().await,
            }
        }
    }

    /// Finishes the requests that came earlier, hands the quorum's leadership over, stops, and closes the files.
    pub async fn shutdown(&self) {
        let _paused = timeout(LAST_DECISION_TIMEOUT, self.decider.pause()).await;
        self.quorum.hand_over().await;
        self.quorum.shutdown().await;
        self.tasks.lock().await.shutdown().await;
    }
}
