//! EndTxn, v0 to v5. It is answered once the decision is logged, and the markers follow.

use kelpie_metadata::acl::Operation::Write;
use kelpie_metadata::acl::Resource;
use kelpie_transactions::Api;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::end_txn::{EndTxnRequest, EndTxnResponse};

use crate::api::{Asker, Handle};

impl Handle for EndTxnRequest {
    async fn handle(self, asker: Asker<'_>, &RequestHeader { version, .. }: &RequestHeader) -> EndTxnResponse {
        let refusal = |code| EndTxnResponse { error_code: Api::EndTxn.code(code, version), ..Default::default() };
        end(asker, &self, version).await.unwrap_or_else(refusal)
    }
}

async fn end(asker: Asker<'_>, request: &EndTxnRequest, version: i16) -> Result<EndTxnResponse, ErrorCode> {
    let broker = &asker.require(Write, Resource::TransactionalId(&request.transactional_id))?.broker;
    let mut spare = broker.producer_ids.lend(broker).await?;
    broker
        .call_transactions(
            &request.transactional_id,
            |transactions, step| transactions.end(request, version, &mut spare.id, step),
            |response| response.error_code,
        )
        .await
}
