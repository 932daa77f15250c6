//! Handing out producer ids, from blocks that the controller has recorded as this broker's (KIP-730).

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use kelpie_replicas::cluster::Membership;
use kelpie_wire::messages::allocate_producer_ids::AllocateProducerIdsRequest;
use kelpie_wire::{ErrorCode, ProducerId};
use tokio::sync::Mutex;

/// A producer that is told to try again does so by itself.
const TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct ProducerIds {
    membership: Arc<Membership>,
    block: Mutex<Range<i64>>,
    /// Ids that were lent and not used.
    returned: parking_lot::Mutex<Vec<ProducerId>>,
}

/// An id that nobody has had. Unless it is taken, it goes back when this is dropped.
pub(crate) struct Spare<'a> {
    pub(crate) id: Option<ProducerId>,
    lender: &'a ProducerIds,
}

impl Drop for Spare<'_> {
    fn drop(&mut self) {
        self.lender.returned.lock().extend(self.id);
    }
}

impl ProducerIds {
    pub(super) fn new(membership: &Arc<Membership>) -> Self {
        Self { membership: Arc::clone(membership), block: Mutex::default(), returned: Default::default() }
    }

    /// What is left of a block when the broker stops is never used.
    pub(crate) async fn lend(&self) -> Result<Spare<'_>, ErrorCode> {
        let mut block = self.block.lock().await;
        loop {
            if let id @ Some(_) = self.returned.lock().pop().or_else(|| block.next().map(ProducerId)) {
                return Ok(Spare { id, lender: self });
            }
            let request = AllocateProducerIdsRequest {
                broker_id: self.membership.broker_id,
                broker_epoch: self.membership.broker_epoch,
            };
            let granted = self.membership.controller.call(&request, TIMEOUT, |response| response.error_code).await;
            // Whatever kept the controller from granting a block, this is the code on which producers try again.
            let granted =
                granted.filter(|it| it.error_code == ErrorCode::NONE).ok_or(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)?;
            *block = granted.producer_id_start.0..granted.producer_id_start.0 + i64::from(granted.producer_id_len);
        }
    }
}
