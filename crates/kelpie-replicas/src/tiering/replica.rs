//! Giving the tier manager of one replica its turns.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kelpie_log::AppendError;
use kelpie_tier::{TierError, TierManager, TierParams};
use kelpie_wire::messages::report_store::{LedPartition, ReportStoreRequest};
use kelpie_wire::{Offset, Uuid};
use tokio::time::{sleep, timeout};

use super::identity::StoreIdentity;
use super::schedule::Schedule;
use crate::partition::Tiered;
use crate::{LocalReplica, Partition, ReplicaManager};

/// How long a new leader waits for the store to say whether its log is behind.
const VETTING_TIMEOUT: Duration = Duration::from_secs(10);
const AWAITS_STORE: &str = "tiering is held up, and the partition is offline until the store answers, because its log may be \
                            behind the store";

pub(super) struct TieredReplica {
    pub(super) replicas: Arc<ReplicaManager>,
    pub(super) identity: Arc<StoreIdentity>,
    pub(super) topic_id: Uuid,
    pub(super) partition: Arc<Partition>,
}

impl TieredReplica {
    pub(super) async fn give_turns(self, interval: Duration) {
        let partition = &self.partition;
        let Some(tiered) = partition.tiered.get() else { return };
        let (mut manager, mut schedule) =
            (TierManager::new(&tiered.archive, Arc::clone(partition) as _), Schedule::new(interval));
        loop {
            let outcome = tokio::select! {
                outcome = self.take_turn(&mut manager, tiered) => outcome,
                never = self.serve_despite_silence() => match never {},
            };
            partition.announce();
            if let Err(TierError::Local(error)) = &outcome
                && let AppendError::Storage(error) = &**error
            {
                partition.suspect(error);
            }
            if !matches!(outcome, Ok(true)) {
                let (name, trouble) = (
                    partition.log().name(),
                    if partition.awaits_store() { AWAITS_STORE } else { "tiering is held up" },
                );
                let pause = schedule.after(outcome, |error| tracing::warn!(partition = %name, %error, "{trouble}"));
                // Either way, it is time to look again.
                let _ = timeout(pause, tiered.attention.notified()).await;
            }
        }
    }

    /// A store that hangs must not stop writes, any more than one that fails, unless the log may be behind it.
    async fn serve_despite_silence(&self) -> Infallible {
        let partition = &self.partition;
        loop {
            sleep(VETTING_TIMEOUT).await;
            let catalog = self.replicas.catalog();
            let state =
                catalog.topic_by_id(self.topic_id).ok().and_then(|topic| topic.state(partition.log().name().index));
            match state.filter(|state| state.leader == Some(catalog.node)) {
                Some(state) if !state.may_lag_store => partition.note_vetted(state.leader_epoch),
                Some(_) if partition.awaits_store() => {
                    tracing::warn!(partition = %partition.log().name(), "{AWAITS_STORE}");
                }
                _ => {}
            }
        }
    }

    /// Says whether the next should follow at once.
    async fn take_turn(&self, manager: &mut TierManager, tiered: &Tiered) -> Result<bool, TierError> {
        let (catalog, index) = (self.replicas.catalog(), self.partition.log().name().index);
        let Ok(held) = catalog.hosted(catalog.topic_by_id(self.topic_id), index) else { return Ok(false) };
        let (rules, epoch) = (&held.topic.rules, held.state.leader_epoch);
        let params = TierParams {
            epoch,
            metadata_offset: catalog.image.end_offset(),
            recovered_to: held.state.recovery.map(|recovery| recovery.next_offset),
            recovered_in: held.state.recovery.map(|recovery| recovery.leader_epoch),
            config: rules.log,
            retention: rules.retention,
            local_retention: rules.tiering.and_then(|tiering| tiering.local_retention),
            now: self.replicas.clock().now().for_expiry(),
        };
        let (is_tiered, deletes_tier) = (rules.tiering.is_some(), rules.deletes_tier());
        let (leads, may_lag_store) = (held.state.leader == Some(catalog.node), held.state.may_lag_store);
        drop(catalog);
        match (is_tiered, leads, tiered.take_skip(epoch)) {
            (true, true, _) => self.lead(manager, params, may_lag_store).await,
            (true, false, Some(offsets)) => manager.skip(offsets, params).await.map(|()| false),
            (true, false, None) => manager.follow(params).await.map(|()| false),
            (false, _, _) if deletes_tier => manager.clear(params, leads).await.map(|()| false),
            (false, _, _) => manager.spare().await.map(|()| false),
        }
    }

    async fn lead(
        &self,
        manager: &mut TierManager,
        params: TierParams,
        may_lag_store: bool,
    ) -> Result<bool, TierError> {
        let (partition, topic_id) = (&self.partition, self.topic_id);
        let outcome = manager.lead(params).await;
        if let Some(end) = manager.take_adoption() {
            self.go_on_from_store(end).await;
        }
        // A fork or a gap is the store's answer, and neither has offsets past the end of the log.
        let has_compared = matches!(outcome, Ok(_) | Err(TierError::Forked { .. } | TierError::Gap { .. }));
        if has_compared || !may_lag_store {
            partition.note_vetted(params.epoch);
        }
        let led =
            |leader_epoch| Some(LedPartition { topic_id, partition_index: partition.log().name().index, leader_epoch });
        let findings = match outcome {
            Err(TierError::LaterEpoch(used)) => ReportStoreRequest { used_epoch: led(used), ..Default::default() },
            _ if has_compared && may_lag_store => {
                ReportStoreRequest { compared_in: led(params.epoch), ..Default::default() }
            }
            _ => return outcome,
        };
        self.identity.report(findings).await?;
        outcome
    }

    /// Takes in that the log has been replaced by the store's records, which end at `end`.
    async fn go_on_from_store(&self, end: Offset) {
        let (catalog, now) = (self.replicas.catalog(), self.replicas.clock().now().for_stamps());
        let (partition, topic_id) = (Arc::clone(&self.partition), self.topic_id);
        let job = move || {
            partition.go_on_from_store(end, || {
                let hosted = catalog.hosted(catalog.topic_by_id(topic_id), partition.log().name().index);
                if let Ok(LocalReplica { topic, state, .. }) = hosted {
                    partition.follow_recovery(catalog.node, state, &topic.rules.log, now);
                }
            });
        };
        self.replicas.pools().write.run(job).await;
    }
}
