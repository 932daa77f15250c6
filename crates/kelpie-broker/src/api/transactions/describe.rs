//! DescribeTransactions, v0, and ListTransactions, v0 to v2.

use kelpie_metadata::acl::Operation::Describe;
use kelpie_metadata::acl::Resource;
use kelpie_transactions::Filter;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_transactions::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TransactionState,
};
use kelpie_wire::messages::list_transactions::{ListTransactionsRequest, ListTransactionsResponse};

use crate::api::repeats::distinct;
use crate::api::{Asker, Caller, Handle};

impl Handle for DescribeTransactionsRequest {
    async fn handle(self, asker: Asker<'_>, _: &RequestHeader) -> DescribeTransactionsResponse {
        let ((_, authorizer), mut response) = (asker.item_by_item(), DescribeTransactionsResponse::default());
        for id in distinct(self.transactional_ids, |id| id) {
            let described = async {
                let broker = &asker.require(Describe, Resource::TransactionalId(&id))?.broker;
                let described = broker.transactions.call(broker, &id, |transactions, step| {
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
    async fn handle(self, asker: Asker<'_>, _: &RequestHeader) -> ListTransactionsResponse {
        list(asker, self)
            .await
            .unwrap_or_else(|error_code| ListTransactionsResponse { error_code, ..Default::default() })
    }
}

async fn list(asker: Asker<'_>, request: ListTransactionsRequest) -> Result<ListTransactionsResponse, ErrorCode> {
    let (Caller { broker, .. }, authorizer) = asker.item_by_item();
    let filter = broker.pools.cold.run(move || Filter::new(&request)).await?;
    let mut transaction_states =
        broker.transactions.gather(|transactions, step| transactions.list(&filter, step.now.wall)).await?;
    let image = &broker.replicas.catalog().image;
    transaction_states.retain(|it| authorizer.may(image, Describe, Resource::TransactionalId(&it.transactional_id)));
    Ok(ListTransactionsResponse {
        unknown_state_filters: filter.unknown_states(),
        transaction_states,
        ..Default::default()
    })
}
