//! The requests that the controller decides: CreateTopics, DeleteTopics, CreatePartitions, AlterConfigs and
//! IncrementalAlterConfigs. Each is answered once this broker has acted on the decision.

use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::alter_configs::{AlterConfigsRequest, AlterConfigsResponse};
use kelpie_wire::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsResponse};
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, CreateTopicsResponse};
use kelpie_wire::messages::delete_topics::{DeleteTopicsRequest, DeleteTopicsResponse};
use kelpie_wire::messages::incremental_alter_configs::{
    IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse,
};

use super::{Caller, Handle};

async fn once_applied<Response>(caller: &Caller, decision: impl Future<Output = Response>) -> Response {
    let response = decision.await;
    caller.broker.catch_up().await;
    response
}

impl Handle for CreateTopicsRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> CreateTopicsResponse {
        once_applied(caller, caller.broker.controller.create_topics(self)).await
    }
}

impl Handle for DeleteTopicsRequest {
    async fn handle(self, caller: &Caller, &RequestHeader { version, .. }: &RequestHeader) -> DeleteTopicsResponse {
        once_applied(caller, caller.broker.controller.delete_topics(self, version)).await
    }
}

impl Handle for CreatePartitionsRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> CreatePartitionsResponse {
        once_applied(caller, caller.broker.controller.create_partitions(self)).await
    }
}

impl Handle for AlterConfigsRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> AlterConfigsResponse {
        once_applied(caller, caller.broker.controller.alter_configs(self)).await
    }
}

impl Handle for IncrementalAlterConfigsRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> IncrementalAlterConfigsResponse {
        once_applied(caller, caller.broker.controller.incremental_alter_configs(self)).await
    }
}
