//! InitProducerId, v0 to v5, for idempotent producers. No broker coordinates transactions.

use kelpie_wire::ErrorCode;
use kelpie_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};

use super::{Caller, Handle};

impl Handle for InitProducerIdRequest {
    async fn handle(self, caller: &Caller, _: i16) -> InitProducerIdResponse {
        let broker = &caller.broker;
        let granted = match self.transactional_id.as_deref() {
            _ if self.producer_id.is_none() != (self.producer_epoch == -1) => Err(ErrorCode::INVALID_REQUEST),
            Some("") => Err(ErrorCode::INVALID_REQUEST),
            Some(_) => Err(ErrorCode::NOT_COORDINATOR),
            // Whatever kept the controller from granting a block, this is the code on which producers try again.
            None => {
                broker.producer_ids.next(&broker.controller).await.map_err(|_| ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
            }
        };
        match granted {
            Ok(id) => InitProducerIdResponse { producer_id: Some(id), producer_epoch: 0, ..Default::default() },
            Err(error_code) => InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() },
        }
    }
}
