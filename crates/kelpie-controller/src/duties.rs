//! What a controller does without being asked, for as long as it is the active one.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::decide::upkeep;
use crate::decider::Decider;
use crate::heartbeats::HeartbeatManager;
use crate::quorum::Quorum;
use crate::{ControllerError, upgrade};

pub(crate) struct Duties {
    pub(crate) quorum: Arc<Quorum>,
    pub(crate) decider: Arc<Decider>,
    pub(crate) heartbeats: Arc<HeartbeatManager>,
    /// `None` if leaders are not balanced.
    pub(crate) rebalance_interval: Option<Duration>,
}

impl Duties {
    /// Starts them afresh in each epoch that this node leads.
    pub(crate) async fn run(self) -> Result<(), ControllerError> {
        let mut active = self.quorum.active_controller();
        loop {
            let Ok(epoch) = active.wait_for(|active| active.is_leading).await.map(|active| active.epoch) else {
                return Ok(());
            };
            tokio::select! {
                _ = active.wait_for(|active| !active.is_leading || active.epoch != epoch) => {}
                () = self.while_active() => {}
            }
        }
    }

    async fn while_active(&self) {
        tokio::join!(
            self.take_over(),
            self.heartbeats.expire_sessions(),
            self.balance_leaders(),
            upgrade::finish(&self.quorum, &self.decider),
        );
    }

    /// Does what an earlier controller may have left undone.
    async fn take_over(&self) {
        let since = Instant::now();
        self.decider.carry_out(upkeep::obey_settings).await;
        let tidy_voters = async {
            if let Err(refusal) = self.quorum.tidy_voters().await {
                tracing::warn!(cause = &*refusal.message, "a change of the voters is left unfinished");
            }
        };
        tokio::join!(tidy_voters, self.heartbeats.suspect_all(since));
    }

    async fn balance_leaders(&self) {
        while let Some(interval) = self.rebalance_interval {
            sleep(interval).await;
            self.decider.carry_out(upkeep::balance_leaders).await;
        }
    }
}
