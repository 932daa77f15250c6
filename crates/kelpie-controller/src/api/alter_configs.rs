//! AlterConfigs and IncrementalAlterConfigs. A lower `min.insync.replicas`, or allowing unclean elections, takes effect
//! on the partitions before the request is answered.

use std::sync::Arc;

use kelpie_security::Authorizer;
use kelpie_wire::Str;
use kelpie_wire::messages::alter_configs::{AlterConfigsRequest, AlterConfigsResponse, ResourceResult};
use kelpie_wire::messages::incremental_alter_configs::{
    IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse,
};

use crate::controller::Shared;
use crate::decide::upkeep;

pub(super) async fn replace(
    shared: &Arc<Shared>,
    request: AlterConfigsRequest,
    authorizer: &Authorizer,
) -> AlterConfigsResponse {
    let response = shared.serve(request, authorizer).await;
    obey_settings(shared, &response.responses).await;
    response
}

pub(super) async fn edit(
    shared: &Arc<Shared>,
    request: IncrementalAlterConfigsRequest,
    authorizer: &Authorizer,
) -> IncrementalAlterConfigsResponse {
    let response = shared.serve(request, authorizer).await;
    obey_settings(shared, &response.responses).await;
    response
}

async fn obey_settings(shared: &Arc<Shared>, results: &[ResourceResult]) {
    let resources: Vec<(i8, Str)> =
        results.iter().map(|result| (result.resource_type, result.resource_name.clone())).collect();
    shared.carry_out(move |context| upkeep::obey_settings_of(context, &resources)).await;
}
