//! EndTxn, v0 to v5. It is answered once the decision is logged, and the markers follow.

use kelpie_metadata::acl::Operation::Write;
use kelpie_metadata::acl::Resource;
use kelpie_transactions::Api;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::end_txn::{EndTxnRequest, EndTxnResponse};

use crate::TransactionCoordinator;
use crate::api::{Handle, RequestContext};

impl Handle for EndTxnRequest {
    type Part = TransactionCoordinator;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        &RequestHeader { version, .. }: &RequestHeader,
    ) -> EndTxnResponse {
        let refusal = |code| EndTxnResponse { error_code: Api::EndTxn.code(code, version), ..Default::default() };
        end(context, &self, version).await.unwrap_or_else(refusal)
    }
}

async fn end(
    context: RequestContext<'_, TransactionCoordinator>,
    request: &EndTxnRequest,
    version: i16,
) -> Result<EndTxnResponse, ErrorCode> {
    let coordinator = context.require(Write, Resource::TransactionalId(&request.transactional_id))?;
    let mut spare = coordinator.producer_ids.lend().await?;
    coordinator
        .call(
            &request.transactional_id,
            |transactions, step| transactions.end(request, version, &mut spare.id, step),
            |response| response.error_code,
        )
        .await
}
