//! InitProducerId, v0 to v5. A producer without a transactional id gets a new id from any broker.

use kelpie_transactions::Api;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};

use crate::api::{Caller, Handle};
use crate::broker::Broker;

impl Handle for InitProducerIdRequest {
    async fn handle(self, caller: &Caller, &RequestHeader { version, .. }: &RequestHeader) -> InitProducerIdResponse {
        initialize(&caller.broker, &self, version).await.unwrap_or_else(|code| {
            let error_code = Api::InitProducerId.code(code, version);
            InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() }
        })
    }
}

async fn initialize(
    broker: &Broker,
    request: &InitProducerIdRequest,
    version: i16,
) -> Result<InitProducerIdResponse, ErrorCode> {
    if request.producer_id.is_none() != (request.producer_epoch == -1)
        || request.transactional_id.as_deref() == Some("")
    {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    let mut spare = broker.producer_ids.lend(broker).await?;
    let Some(transactional_id) = &request.transactional_id else {
        return Ok(InitProducerIdResponse { producer_id: spare.id.take(), producer_epoch: 0, ..Default::default() });
    };
    broker
        .call_transactions(
            transactional_id,
            |transactions, step| transactions.init_producer(request, version, &mut spare.id, step),
            |response| response.error_code,
        )
        .await
}
