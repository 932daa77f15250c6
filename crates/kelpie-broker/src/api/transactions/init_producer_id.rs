//! InitProducerId, v0 to v5. A producer without a transactional id gets a new id from any broker.

use kelpie_metadata::acl::Operation::{IdempotentWrite, Write};
use kelpie_metadata::acl::Resource;
use kelpie_transactions::Api;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};

use crate::TransactionCoordinator;
use crate::api::{Handle, RequestContext};

impl Handle for InitProducerIdRequest {
    type Part = TransactionCoordinator;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        &RequestHeader { version, .. }: &RequestHeader,
    ) -> InitProducerIdResponse {
        initialize(context, &self, version).await.unwrap_or_else(|code| {
            let error_code = Api::InitProducerId.code(code, version);
            InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() }
        })
    }
}

async fn initialize(
    context: RequestContext<'_, TransactionCoordinator>,
    request: &InitProducerIdRequest,
    version: i16,
) -> Result<InitProducerIdResponse, ErrorCode> {
    let (coordinator, authorizer) = context.item_by_item();
    coordinator.replicas.with_image(|image| match &request.transactional_id {
        Some(id) => authorizer.require(image, Write, Resource::TransactionalId(id)),
        None if authorizer.may_on_some_topic(image, Write) => Ok(()),
        None => authorizer.require(image, IdempotentWrite, Resource::Cluster),
    })?;
    if request.producer_id.is_none() != (request.producer_epoch == -1)
        || request.transactional_id.as_deref() == Some("")
    {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    let mut spare = coordinator.producer_ids.lend().await?;
    let Some(transactional_id) = &request.transactional_id else {
        return Ok(InitProducerIdResponse { producer_id: spare.id.take(), producer_epoch: 0, ..Default::default() });
    };
    coordinator
        .call(
            transactional_id,
            |transactions, step| transactions.init_producer(request, version, &mut spare.id, step),
            |response| response.error_code,
        )
        .await
}
