//! EndTxn, v0 to v5. It is answered once the decision is logged, and the markers follow.

use kelpie_transactions::Api;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::end_txn::{EndTxnRequest, EndTxnResponse};

use crate::api::{Caller, Handle};
use crate::broker::Broker;

impl Handle for EndTxnRequest {
    async fn handle(self, caller: &Caller, &RequestHeader { version, .. }: &RequestHeader) -> EndTxnResponse {
        let refusal = |code| EndTxnResponse { error_code: Api::EndTxn.code(code, version), ..Default::default() };
        end(&caller.broker, &self, version).await.unwrap_or_else(refusal)
    }
}

async fn end(broker: &Broker, request: &EndTxnRequest, version: i16) -> Result<EndTxnResponse, ErrorCode> {
    let mut spare = broker.producer_ids.lend(broker).await?;
    broker
        .call_transactions(
            &request.transactional_id,
            |transactions, step| transactions.end(request, version, &mut spare.id, step),
            |response| response.error_code,
        )
        .await
}
