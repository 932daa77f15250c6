//! Handing out producer ids, from blocks that the controller has recorded as this broker's (KIP-730).

use std::ops::Range;

use kelpie_controller::Controller;
use kelpie_wire::messages::allocate_producer_ids::AllocateProducerIdsRequest;
use kelpie_wire::{ErrorCode, ProducerId};
use tokio::sync::Mutex;

use crate::membership::Membership;

#[derive(Debug)]
pub(crate) struct ProducerIds {
    membership: Membership,
    block: Mutex<Range<i64>>,
    /// Ids that were lent and not used.
    returned: parking_lot::Mutex<Vec<ProducerId>>,
}

/// An id that nobody has had. Unless it is taken, it goes back when this is dropped.
#[derive(Debug)]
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
    pub(crate) fn new(membership: Membership) -> Self {
        Self { membership, block: Mutex::default(), returned: Default::default() }
    }

    /// What is left of a block when the broker stops is never used.
    pub(crate) async fn lend(&self, controller: &Controller) -> Result<Spare<'_>, ErrorCode> {
        let mut block = self.block.lock().await;
        loop {
            if let id @ Some(_) = self.returned.lock().pop().or_else(|| block.next().map(ProducerId)) {
                return Ok(Spare { id, lender: self });
            }
            let Membership { broker_id, broker_epoch } = self.membership;
            let granted =
                controller.allocate_producer_ids(AllocateProducerIdsRequest { broker_id, broker_epoch }).await;
            // Whatever kept the controller from granting a block, this is the code on which producers try again.
            granted.error_code.into_result().map_err(|_| ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)?;
            *block = granted.producer_id_start.0..granted.producer_id_start.0 + i64::from(granted.producer_id_len);
        }
    }
}
