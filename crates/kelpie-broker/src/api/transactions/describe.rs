//! DescribeTransactions, v0, and ListTransactions, v0 to v2.

use kelpie_metadata::acl::Operation::Describe;
use kelpie_metadata::acl::Resource;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_transactions::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TransactionState,
};
use kelpie_wire::messages::list_transactions::{ListTransactionsRequest, ListTransactionsResponse};

use crate::TransactionCoordinator;
use crate::api::repeats::distinct;
use crate::api::{Handle, RequestContext};

impl Handle for DescribeTransactionsRequest {
    type Part = TransactionCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> DescribeTransactionsResponse {
        let ((_, authorizer), mut response) = (context.item_by_item(), DescribeTransactionsResponse::default());
        for id in distinct(self.transactional_ids, |id| id) {
            let described = async {
                let coordinator = context.require(Describe, Resource::TransactionalId(&id))?;
                let described = coordinator.shards().call(&id, |transactions, step| {
                    let mut state = transactions.describe(&id);
                    state.topics.retain(|it| authorizer.may(step.image, Describe, Resource::Topic(&it.topic)));
                    state
                });
                described.await
            };
            let refusal =
                |error_code| TransactionState { error_code, transactional_id: id.clone(), ..Default::default() };
            response.transaction_states.push(described.await.unwrap_or_else(refusal));
        }
        response
    }
}

impl Handle for ListTransactionsRequest {
    type Part = TransactionCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> ListTransactionsResponse {
        list(context, self)
            .await
            .unwrap_or_else(|error_code| ListTransactionsResponse { error_code, ..Default::default() })
    }
}

async fn list(
    context: RequestContext<'_, TransactionCoordinator>,
    request: ListTransactionsRequest,
) -> Result<ListTransactionsResponse, ErrorCode> {
    let (coordinator, authorizer) = context.item_by_item();
    let (mut response, catalog) = (coordinator.list(request).await?, context.catalog());
    let is_visible = |id: &str| authorizer.may(&catalog.image, Describe, Resource::TransactionalId(id));
    response.transaction_states.retain(|state| is_visible(&state.transactional_id));
    Ok(response)
}
