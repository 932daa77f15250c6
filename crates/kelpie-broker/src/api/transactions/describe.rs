//! DescribeTransactions, v0, and ListTransactions, v0 to v2.

use kelpie_transactions::Filter;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_transactions::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TransactionState,
};
use kelpie_wire::messages::list_transactions::{ListTransactionsRequest, ListTransactionsResponse};

use crate::api::repeats::distinct;
use crate::api::{Caller, Handle};
use crate::broker::Broker;

impl Handle for DescribeTransactionsRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> DescribeTransactionsResponse {
        let (broker, mut response) = (&caller.broker, DescribeTransactionsResponse::default());
        for id in distinct(self.transactional_ids, |id| id) {
            let described = broker.transactions.call(broker, &id, |transactions, _| transactions.describe(&id)).await;
            let refusal = |error_code| TransactionState { error_code, transactional_id: id, ..Default::default() };
            response.transaction_states.push(described.unwrap_or_else(refusal));
        }
        response
    }
}

impl Handle for ListTransactionsRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> ListTransactionsResponse {
        list(&caller.broker, self)
            .await
            .unwrap_or_else(|error_code| ListTransactionsResponse { error_code, ..Default::default() })
    }
}

async fn list(broker: &Broker, request: ListTransactionsRequest) -> Result<ListTransactionsResponse, ErrorCode> {
    let filter = broker.lanes.cold.run(move || Filter::new(&request)).await?;
    let transaction_states =
        broker.transactions.gather(|transactions, step| transactions.list(&filter, step.now.wall)).await?;
    Ok(ListTransactionsResponse {
        unknown_state_filters: filter.unknown_states(),
        transaction_states,
        ..Default::default()
    })
}
