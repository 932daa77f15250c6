//! Following the metadata log: by Fetch from the active controller, or straight from it while it is in this process.
//!
//! This is also how the broker knows which controller is the active one. Any controller names it in its refusal.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kelpie_client::{Address, Peers};
use kelpie_controller::{ActiveController, Controller};
use kelpie_log::DataDir;
use kelpie_metadata::{Image, METADATA_TOPIC, METADATA_TOPIC_ID, ReplayError};
use kelpie_settings::Settings;
use kelpie_wire::batch::Batch;
use kelpie_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic, PartitionData, ReplicaState};
use kelpie_wire::messages::fetch_snapshot::{FetchSnapshotRequest, PartitionQuery, SnapshotId, TopicQuery};
use kelpie_wire::{Bytes, ErrorCode, LeaderEpoch, NodeId, Offset, Records};
use tokio::time::{Instant, sleep};

use super::ControllerLink;
use super::MembershipError;
use super::link::Active;

const MAX_BYTES: i32 = 8 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const COMMIT_PAUSE: Duration = Duration::from_millis(2);
const LEAST_TIMEOUT: Duration = Duration::from_millis(500);
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

/// Why a fetch brought nothing.
#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error(transparent)]
    Unreachable(#[from] kelpie_client::Error),
    #[error("the controller answered {0}")]
    Refused(ErrorCode),
    #[error("the metadata cannot be applied: {0}")]
    Unusable(#[from] ReplayError),
    #[error("the controller's metadata log is not the one that this broker has been following")]
    Diverged,
}

struct Observer {
    link: Arc<ControllerLink>,
    settings: Arc<Settings>,
    directory: Arc<DataDir>,
    /// Its own, so that it never queues behind clients' requests.
    peers: Peers,
    /// What has been fetched. It is ahead of the link's image only within a transaction.
    image: Arc<Image>,
    /// The epoch of the last batch in the image, unless that came straight from the controller here.
    last_epoch: Option<LeaderEpoch>,
    /// The latest in which a controller has led. One that still believes in an earlier one is not followed.
    highest_epoch: LeaderEpoch,
}

/// Runs until the metadata cannot be followed any more.
pub async fn follow_metadata(
    link: Arc<ControllerLink>,
    settings: Arc<Settings>,
    directory: Arc<DataDir>,
) -> MembershipError {
    let local = link.local.clone();
    let peers = Peers::new(format!("broker-{}-observer", settings.node_id), link.security.to_controllers());
    let mut observer = Observer {
        link,
        settings,
        directory,
        peers,
        image: Arc::default(),
        last_epoch: Some(LeaderEpoch(0)),
        highest_epoch: LeaderEpoch(0),
    };
    let Some(local) = local else { return observer.observe(None).await };
    let mut active_controller = local.active_controller();
    loop {
        let ActiveController { leader, epoch, is_leading } = active_controller.borrow_and_update().clone();
        let work = async {
            if is_leading {
                match observer.mirror(&local, epoch).await {}
            }
            let active = leader.map(|(id, at)| Active { id, epoch, address: Some(Address::new(&at.host, at.port)) });
            observer.observe(active).await
        };
        tokio::select! {
            failure = work => return failure,
            Ok(()) = active_controller.changed() => {}
        }
    }
}

impl Observer {
    async fn mirror(&mut self, local: &Controller, epoch: LeaderEpoch) -> Infallible {
        self.set_active(Some(Active { id: self.settings.node_id, epoch, address: None }));
        (self.last_epoch, self.highest_epoch) = (None, epoch);
        let mut images = local.images();
        loop {
            self.publish(Arc::clone(&images.borrow_and_update()));
            if images.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }

    /// Fetches from `hint`, or else from each controller in the settings in turn, and goes where they point.
    async fn observe(&mut self, mut hint: Option<Active>) -> MembershipError {
        let seeds: Vec<_> = self
            .settings
            .cluster
            .seeds
            .iter()
            .map(|seed| Address::new(&seed.address.host, seed.address.port))
            .collect();
        let (mut foreign, mut pause, mut reported) = (vec![false; seeds.len()], FIRST_PAUSE, Instant::now());
        // With controllers that have been named or have answered, since those in the settings may have been replaced.
        let mut candidates = seeds;
        candidates.extend(hint.as_ref().and_then(|hint| hint.address.clone()).filter(|it| !candidates.contains(it)));
        self.set_active(None);
        for turn in 0_usize.. {
            let epoch = hint.as_ref().map_or(self.highest_epoch, |hint| hint.epoch.max(self.highest_epoch));
            let Some(address) = hint
                .and_then(|hint| hint.address)
                .or_else(|| candidates.get(turn.checked_rem(candidates.len())?).cloned())
            else {
                break;
            };
            let (named, outcome) = self.fetch(&address, epoch).await;
            let is_news = named.as_ref().is_some_and(|named| named.epoch > epoch);
            hint = named;
            match outcome {
                Ok(()) => {
                    if !candidates.contains(&address) {
                        candidates.push(address);
                    }
                    (self.highest_epoch, pause, reported) = (epoch, FIRST_PAUSE, Instant::now());
                    continue;
                }
                Err(cause @ FetchError::Unusable(_)) => {
                    return MembershipError::Metadata(cause.to_string());
                }
                Err(FetchError::Refused(ErrorCode::INCONSISTENT_CLUSTER_ID))
                    if self.link.images.borrow().last_offset().is_none() =>
                {
                    // One controller that differs is the one in the wrong.
                    foreign.iter_mut().zip(&candidates).for_each(|(is_foreign, seed)| *is_foreign |= *seed == address);
                    if foreign.iter().filter(|&&is_foreign| is_foreign).count() > foreign.len() / 2 {
                        return MembershipError::OtherCluster {
                            address: address.to_string(),
                            own: self.directory.cluster_id().into(),
                        };
                    }
                }
                Err(cause) if reported.elapsed() > REPORT_INTERVAL => {
                    tracing::warn!(%address, %cause, "cannot find an active controller");
                    reported = Instant::now();
                }
                Err(_) => {}
            }
            self.set_active(None);
            if !is_news {
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
                // Two controllers may point at each other, or at one that is gone.
                hint = hint.filter(|_| turn % 2 == 0);
            }
        }
        std::future::pending().await
    }

    /// Also gives the controller that the answer names as the active one.
    async fn fetch(&mut self, address: &Address, epoch: LeaderEpoch) -> (Option<Active>, Result<(), FetchError>) {
        let (offset, cluster) = (self.image.end_offset(), &self.settings.cluster);
        // A controller that freezes must be given up well before the next one ends this broker's session.
        let wait = cluster.election_timeout.min(cluster.session_timeout / 8);
        let is_in_touch = self.link.active.borrow().is_some();
        let wanted = FetchPartition {
            current_leader_epoch: Some(epoch),
            fetch_offset: offset,
            last_fetched_epoch: self.last_epoch.or(Some(epoch)),
            partition_max_bytes: MAX_BYTES,
            replica_directory_id: self.directory.id(),
            // The first answer is wanted at once, since requests wait for the controller to be found.
            high_watermark: if is_in_touch { offset } else { Offset(-1) },
            ..FetchPartition::default()
        };
        let request = FetchRequest {
            cluster_id: Some(self.directory.cluster_id().into()),
            replica_state: ReplicaState { replica_id: self.settings.node_id.0, replica_epoch: -1 },
            max_wait_ms: wait.as_millis() as i32,
            max_bytes: MAX_BYTES,
            topics: vec![FetchTopic { topic_id: METADATA_TOPIC_ID, partitions: vec![wanted], ..FetchTopic::default() }],
            ..FetchRequest::default()
        };
        let response = match self.peers.call(address, &request, wait + wait.max(LEAST_TIMEOUT)).await {
            Ok(response) => response,
            Err(error) => return (None, Err(error.into())),
        };
        let Some(answer) = response.responses.into_iter().flat_map(|topic| topic.partitions).next() else {
            return (None, Err(FetchError::Refused(response.error_code)));
        };
        let named = answer.current_leader.leader_id.zip(answer.current_leader.leader_epoch).and_then(|(id, epoch)| {
            let advertised = response
                .node_endpoints
                .iter()
                .find(|node| node.node_id == id)
                .and_then(|node| Address::advertised(&node.host, node.port));
            let address =
                if answer.error_code == ErrorCode::NONE { address.clone() } else { self.seed_of(id).or(advertised)? };
            Some(Active { id, epoch, address: Some(address) })
        });
        if let Err(code) = answer.error_code.into_result() {
            return (named, Err(FetchError::Refused(code)));
        }
        self.set_active(named.clone());
        (named, self.take_in(answer, address, epoch).await)
    }

    async fn take_in(
        &mut self,
        answer: PartitionData,
        address: &Address,
        epoch: LeaderEpoch,
    ) -> Result<(), FetchError> {
        if answer.diverging_epoch.end_offset.is_some() {
            return Err(FetchError::Diverged);
        } else if let Some((end_offset, last_epoch)) = answer.snapshot_id.end_offset.zip(answer.snapshot_id.epoch) {
            let checkpoint = self.download(SnapshotId { end_offset, epoch: last_epoch }, address, epoch).await?;
            self.publish(Arc::new(Image::from_checkpoint(checkpoint, end_offset)?));
            self.last_epoch = Some(last_epoch);
            return Ok(());
        }
        let (mut image, committed) = (Image::clone(&self.image), answer.high_watermark.unwrap_or_default());
        let mut records = answer.records.and_then(Records::into_bytes).unwrap_or_default();
        let has_records = !records.is_empty();
        while let Some(batch) =
            Batch::split_from(&mut records).ok().filter(|batch| batch.header.next_offset() <= committed)
        {
            image.replay(&batch)?;
            self.last_epoch = Some(batch.header.leader_epoch);
        }
        let (is_stuck, is_level) = (image.end_offset() == self.image.end_offset(), image.end_offset() >= committed);
        self.publish(Arc::new(image));
        if is_level && committed > Offset(0) && !self.image.is_in_transaction() {
            self.link.level_with.send_if_modified(|known| known.replace(address.clone()).is_none());
        }
        if is_stuck && has_records {
            // Kafka sends what it has yet to commit, and would send it again at once.
            sleep(COMMIT_PAUSE).await;
        }
        Ok(())
    }

    async fn download(
        &self,
        snapshot_id: SnapshotId,
        address: &Address,
        epoch: LeaderEpoch,
    ) -> Result<Bytes, FetchError> {
        let mut checkpoint = Vec::new();
        loop {
            let wanted = PartitionQuery {
                partition: 0,
                current_leader_epoch: epoch,
                snapshot_id: snapshot_id.clone(),
                position: checkpoint.len() as i64,
                replica_directory_id: self.directory.id(),
            };
            let request = FetchSnapshotRequest {
                cluster_id: Some(self.directory.cluster_id().into()),
                replica_id: self.settings.node_id.0,
                max_bytes: MAX_BYTES,
                topics: vec![TopicQuery { name: METADATA_TOPIC.into(), partitions: vec![wanted] }],
            };
            let response = self.peers.call(address, &request, self.settings.cluster.session_timeout).await?;
            let piece = response
                .topics
                .into_iter()
                .flat_map(|topic| topic.partitions)
                .next()
                .ok_or(FetchError::Refused(response.error_code))?;
            let bytes = piece.unaligned_records.into_bytes().filter(|bytes| !bytes.is_empty());
            checkpoint.extend(bytes.ok_or(FetchError::Refused(piece.error_code))?);
            if checkpoint.len() as i64 >= piece.size {
                return Ok(checkpoint.into());
            }
        }
    }

    fn seed_of(&self, id: NodeId) -> Option<Address> {
        let seed = self.settings.cluster.seeds.iter().find(|seed| seed.id == Some(id))?;
        Some(Address::new(&seed.address.host, seed.address.port))
    }

    fn set_active(&self, active: Option<Active>) {
        self.link.active.send_if_modified(|known| std::mem::replace(known, active.clone()) != active);
    }

    fn publish(&mut self, image: Arc<Image>) {
        if image.end_offset() > self.image.end_offset() {
            self.image = Arc::clone(&image);
            if !image.is_in_transaction() {
                self.link.images.send_replace(image);
            }
        }
    }
}
