//! How controllers that start on Apache Kafka's directories agree on the log to go on from.
//!
//! Kafka's voters may have stopped at different offsets. Of any majority of them, the log with the highest epoch, and
//! then the longest, has all that was committed. So each controller tells the others where its log ends, and waits until
//! every controller in the settings has done so. The one with the best log then [founds the quorum](super::import), and
//! the others join it. Until then nothing is changed, so Kafka can be started again.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_client::{Error, Fault};
use kelpie_log::DataDir;
use kelpie_metadata::{Image, KELPIE_VERSION};
use kelpie_security::Security;
use kelpie_settings::{Address, Seed, Settings};
use kelpie_wire::{Offset, Str};
use tokio::time::{Instant, sleep};

use super::files::{Layout, blocking};
use super::import;
use super::network::{CallError, Network};
use super::protocol::{Greeting, KafkaLog, RaftRequest, RaftResponse};
use super::types::{LogId, Voter};
use crate::ControllerError;
use crate::kafka::{Obstacle, Stored};
use crate::refusal::{Refusable, Refusal};

const RETRY_INTERVAL: Duration = Duration::from_millis(100);
const FIRST_REPORT: Duration = Duration::from_secs(2);
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

/// A controller whose directory has Kafka's metadata.
pub(crate) struct Takeover {
    voter: Voter,
    settings: Arc<Settings>,
    layout: Layout,
    network: Network,
    stored: Stored,
    /// That of `stored`. Its users and ACLs say who may ask.
    image: Arc<Image>,
}

/// What a round of greetings comes to.
enum Step {
    Found(BTreeMap<Voter, Address>),
    Join,
    Wait(String),
}

impl Takeover {
    /// Reads Kafka's log, if the directory has one.
    pub(crate) async fn if_due(
        settings: &Arc<Settings>,
        security: &Security,
        directory: &Arc<DataDir>,
    ) -> Result<Option<Arc<Self>>, ControllerError> {
        let (settings, layout) = (Arc::clone(settings), Layout::new(Arc::clone(directory)));
        let voter = Voter { node_id: settings.node_id, directory_id: directory.id() };
        let network = Network::new(&settings, security, directory);
        blocking(move || {
            if !import::is_due(&layout) {
                return Ok(None);
            }
            let stored = Stored::read(layout.directory.path())?;
            Ok(Some(Arc::new(Self { voter, settings, layout, network, image: Arc::new(stored.image.clone()), stored })))
        })
        .await
    }

    /// Returns once the directory is one that a [`Quorum`](super::Quorum) can start on.
    pub(crate) async fn run(
        self: Arc<Self>,
        security: Arc<Security>,
        advertised: Option<&Address>,
    ) -> Result<(), ControllerError> {
        let mut next_report = Instant::now() + FIRST_REPORT;
        let members = loop {
            match self.next_step(advertised).await? {
                Step::Found(members) => break members,
                Step::Join => return blocking(move || import::set_aside(&self.layout)).await,
                Step::Wait(obstacle) if Instant::now() > next_report => {
                    tracing::warn!(%obstacle, "waiting until every controller runs Kelpie; nothing has changed yet");
                    next_report = Instant::now() + REPORT_INTERVAL;
                }
                Step::Wait(_) => {}
            }
            sleep(RETRY_INTERVAL).await;
        };
        blocking(move || {
            self.stored.check_takeover(self.voter.node_id, &self.settings.log_dirs)?;
            import::found(&self.layout, &self.stored, &security, self.voter, members)
        })
        .await
    }

    pub(crate) fn cluster_id(&self) -> &Str {
        &self.network.cluster_id
    }

    pub(crate) fn image(&self) -> Arc<Image> {
        Arc::clone(&self.image)
    }

    /// Answers a greeting, and refuses any other message.
    pub(crate) fn receive(&self, request: &RaftRequest) -> RaftResponse {
        let checked =
            self.network.check_cluster(Some(&request.cluster_id)).and_then(|()| match request.is_greeting() {
                true => Ok(()),
                false => Err(Refusal::invalid_request("This controller has yet to take over from Kafka.")),
            });
        match checked {
            Ok(()) => RaftResponse { greeting: Some(self.greeting()), ..RaftResponse::default() },
            Err(refusal) => request.refused(refusal.code, &refusal.message),
        }
    }

    fn greeting(&self) -> Greeting {
        Greeting {
            voter: self.voter.into(),
            roster: self.network.roster(),
            kelpie_version: KELPIE_VERSION,
            kafka_log: Some(KafkaLog { epoch: self.stored.epoch, end_offset: self.image.end_offset() }),
            ..Greeting::default()
        }
    }

    async fn next_step(&self, advertised: Option<&Address>) -> Result<Step, Obstacle> {
        if self.settings.cluster.is_alone(self.voter.node_id) {
            self.stored.check_majority(&[self.voter.node_id])?;
            let address = advertised.map(|advertised| self.network.address_of(self.voter, advertised));
            return Ok(Step::Found(BTreeMap::from([(self.voter, address.unwrap_or_default())])));
        }
        let seeds = &self.network.seeds;
        let answers = join_all(seeds.iter().map(|seed| self.greet(seed))).await;
        if let Some((member, last)) = answers.iter().flatten().find_map(|it| Some((it.voter, LogId::from(it.last?)))) {
            let is_superseded =
                self.image.last_offset().is_none() || last.leader_id.term >= import::term_after(self.stored.epoch);
            return if is_superseded {
                Ok(Step::Join)
            } else {
                Err(Obstacle::NotTakenOver(Voter::from(member).node_id))
            };
        }
        match answers.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(greetings) => self.choose_founder(&Vec::from_iter(seeds.iter().zip(greetings))),
            Err(CallError::Unreachable(Error::Broker { address, fault: Fault::Unsupported(_) })) => {
                Ok(Step::Wait(format!("the controller at {address} still runs Kafka")))
            }
            Err(silence) => Ok(Step::Wait(silence.to_string())),
        }
    }

    /// Every controller comes to the same choice, since each has the same greetings.
    fn choose_founder(&self, greetings: &[(&Seed, Greeting)]) -> Result<Step, Obstacle> {
        if let Some(obstacle) = greetings.iter().find_map(|(seed, it)| self.network.disagreement(seed, it)) {
            return Ok(Step::Wait(obstacle));
        }
        let logs = || greetings.iter().filter_map(|(_, it)| Some((Voter::from(it.voter), it.kafka_log.as_ref()?)));
        match logs().max_by_key(|&(voter, log)| (log.epoch, log.end_offset, Reverse(voter))) {
            Some((best, _)) if best == self.voter => {}
            Some((best, _)) => {
                return Ok(Step::Wait(format!("node {} has the best log, so see its output", best.node_id)));
            }
            None => return Ok(Step::Wait("no controller in the settings has Kafka's metadata".into())),
        }
        let holders = logs().filter(|(_, log)| log.end_offset > Offset(0)).map(|(voter, _)| voter.node_id);
        self.stored.check_majority(&Vec::from_iter(holders))?;
        Ok(Step::Found(greetings.iter().map(|(seed, it)| (it.voter.into(), seed.address.clone())).collect()))
    }

    /// A node may be unable to reach itself at the address that the others use.
    async fn greet(&self, seed: &Seed) -> Result<Greeting, CallError> {
        if seed.id == Some(self.voter.node_id) { Ok(self.greeting()) } else { self.network.greet(&seed.address).await }
    }
}
