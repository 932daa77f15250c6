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
}

impl ProducerIds {
    pub(crate) fn new(membership: Membership) -> Self {
        Self { membership, block: Mutex::default() }
    }

    /// An id that nobody has had. What is left of a block when the broker stops is never used.
    pub(crate) async fn next(&self, controller: &Controller) -> Result<ProducerId, ErrorCode> {
        let mut block = self.block.lock().await;
        loop {
            if let Some(id) = block.next() {
                return Ok(ProducerId(id));
            }
            let Membership { broker_id, broker_epoch } = self.membership;
            let granted =
                controller.allocate_producer_ids(AllocateProducerIdsRequest { broker_id, broker_epoch }).await;
            granted.error_code.into_result()?;
            *block = granted.producer_id_start.0..granted.producer_id_start.0 + i64::from(granted.producer_id_len);
        }
    }
}
