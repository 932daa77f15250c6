//! A running controller, and the turns in which it decides.

use std::sync::Arc;
use std::time::Duration;

use kelpie_host::net::TcpListener;
use kelpie_host::random;
use kelpie_log::DataDir;
use kelpie_metadata::records::{FeatureLevelRecord, Record};
use kelpie_metadata::{FEATURES, Image, KELPIE_VERSION_FEATURE};
use kelpie_security::{Authorizer, Security};
use kelpie_settings::{Address, Settings};
use kelpie_wire::messages::Request;
use kelpie_wire::{Bytes, ErrorCode, frame};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::api::{self, Hangup, Observers};
use crate::decide::{Answers, Context, Decision, Operation, Refusal};
use crate::duties::{self, Sessions};
use crate::quorum::{ActiveController, CommitError, Quorum};
use crate::{ControllerError, listener};

/// How long a stop waits for a decision that is under way. Without a majority it would never end.
const LAST_TURN_TIMEOUT: Duration = Duration::from_secs(2);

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
    shared: Arc<Shared>,
    tasks: Arc<Mutex<JoinSet<Result<(), ControllerError>>>>,
}

pub(crate) struct Shared {
    pub(crate) settings: Arc<Settings>,
    pub(crate) security: Arc<Security>,
    pub(crate) quorum: Arc<Quorum>,
    pub(crate) sessions: Sessions,
    pub(crate) answers: parking_lot::Mutex<Answers>,
    pub(crate) observers: Observers,
    runtime: Handle,
    /// Held from a decision until it is applied, since the next one must see its effect.
    turn: Arc<Mutex<()>>,
}

impl Controller {
    /// Recovers the metadata. One that is alone founds a cluster if there is none, and is active on return.
    pub async fn start(config: Config) -> Result<Self, ControllerError> {
        let shared = Arc::new(Shared {
            quorum: Quorum::start(&config).await?,
            settings: config.settings,
            security: config.security,
            sessions: Sessions::default(),
            answers: parking_lot::Mutex::default(),
            observers: Observers::default(),
            runtime: Handle::current(),
            turn: Arc::default(),
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(Arc::clone(&shared.quorum).run());
        tasks.spawn(duties::run(Arc::clone(&shared)));
        if let Some(((socket, _), listener)) = config.listener.zip(shared.settings.cluster.controller_listener.as_ref())
        {
            tasks.spawn(listener::serve(socket, shared.security.gate(&listener.name), Arc::clone(&shared)));
        }
        Ok(Self { shared, tasks: Arc::new(Mutex::new(tasks)) })
    }

    /// The latest image. A change is published here before the request that made it is answered.
    pub fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.shared.quorum.images()
    }

    /// Which controller is the active one.
    pub fn active_controller(&self) -> watch::Receiver<ActiveController> {
        self.shared.quorum.active_controller()
    }

    /// How many voters there are, and how many of them this one is in touch with, which only the active one knows.
    pub fn voters(&self) -> (usize, usize) {
        self.shared.quorum.count_voters()
    }

    /// Answers a request from this process as it would one from a super user on its listener.
    pub async fn call<R: Request>(&self, request: &R) -> Result<R::Response, Hangup> {
        let version = *R::VERSIONS.end();
        let request = Bytes::from(frame::encode_request(request, version, 0, "")).slice(frame::SIZE_BYTES..);
        let response = Bytes::from(api::answer(&self.shared, request, &Authorizer::default(), &mut None).await?);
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

    /// Finishes the requests that came earlier, hands the office over, stops, and closes the files.
    pub async fn shutdown(&self) {
        let _turn = timeout(LAST_TURN_TIMEOUT, self.shared.turn.lock()).await;
        self.shared.quorum.hand_over().await;
        self.shared.quorum.shutdown().await;
        self.tasks.lock().await.shutdown().await;
    }
}

impl Shared {
    pub(crate) async fn serve<O: Operation>(self: &Arc<Self>, request: O, authorizer: &Authorizer) -> O::Response {
        let request = Arc::new(request);
        let deciding = Arc::clone(&request);
        let outcome = self.decide(authorizer.clone(), move |context| deciding.decide(context)).await;
        outcome.unwrap_or_else(|refusal| request.refuse(&refusal))
    }

    /// Waits for a turn, in which `decide` runs and its records are committed.
    pub(crate) async fn decide<Reply: Send + 'static>(
        self: &Arc<Self>,
        authorizer: Authorizer,
        decide: impl FnOnce(&mut Context<'_>) -> Result<Decision<Reply>, Refusal> + Send + 'static,
    ) -> Result<Reply, Refusal> {
        // A commit that cannot find a majority keeps its turn, and nobody should wait for it or behind it.
        let term = self.quorum.term()?;
        tokio::select! {
            biased;
            outcome = self.take_turn(authorizer, decide) => outcome,
            () = self.quorum.deposed(term) => Err(CommitError::NotLeader.into()),
        }
    }

    /// A new cluster starts at the highest level of each feature, unless a controller may lack ours.
    async fn first_records(&self) -> Vec<Record> {
        let are_all_upgraded = self.quorum.outdated_members().await.is_empty();
        let features = FEATURES.into_iter().filter(|&(name, _)| are_all_upgraded || name != KELPIE_VERSION_FEATURE);
        let levels =
            features.map(|(name, levels)| FeatureLevelRecord { name: name.into(), feature_level: *levels.end() });
        levels.map(Record::from).chain(self.security.founders().iter().cloned().map(Record::from)).collect()
    }

    /// The turn is a task, because a caller that gives up must not end it while its records are still on their way.
    async fn take_turn<Reply: Send + 'static>(
        self: &Arc<Self>,
        authorizer: Authorizer,
        decide: impl FnOnce(&mut Context<'_>) -> Result<Decision<Reply>, Refusal> + Send + 'static,
    ) -> Result<Reply, Refusal> {
        let (turn, shared) = (Arc::clone(&self.turn).lock_owned().await, Arc::clone(self));
        let task = self.runtime.spawn(async move {
            let (_turn, Self { quorum, settings, .. }) = (turn, &*shared);
            let term = quorum.term()?;
            if quorum.image().last_offset().is_none() {
                quorum.commit(&shared.first_records().await, term).await?;
            }
            let (image, cluster_id, random) = (quorum.image(), quorum.cluster_id(), random::rng());
            let decision = {
                let answers = &shared.answers.lock();
                decide(&mut Context { image: &image, settings, cluster_id, answers, authorizer, random })?
            };
            quorum.commit(&decision.records, term).await?;
            Ok(decision.reply)
        });
        task.await.unwrap_or_else(|error| Err(Refusal::new(ErrorCode::UNKNOWN_SERVER_ERROR, error)))
    }
}
