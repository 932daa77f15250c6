//! AlterConfigs and IncrementalAlterConfigs. A lower `min.insync.replicas`, or allowing unclean elections, takes effect
//! on the partitions before the request is answered.

use std::sync::Arc;

use kelpie_security::Authorizer;
use kelpie_wire::Str;
use kelpie_wire::messages::alter_configs::{AlterConfigsRequest, AlterConfigsResponse, ResourceResult};
use kelpie_wire::messages::incremental_alter_configs::{
    IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse,
};

use crate::decide::upkeep;
use crate::decider::Decider;

pub(super) async fn replace(
    decider: &Arc<Decider>,
    request: AlterConfigsRequest,
    authorizer: &Authorizer,
) -> AlterConfigsResponse {
    let response = decider.serve(request, authorizer).await;
    obey_settings(decider, &response.responses).await;
    response
}

pub(super) async fn edit(
    decider: &Arc<Decider>,
    request: IncrementalAlterConfigsRequest,
    authorizer: &Authorizer,
) -> IncrementalAlterConfigsResponse {
    let response = decider.serve(request, authorizer).await;
    obey_settings(decider, &response.responses).await;
    response
}

async fn obey_settings(decider: &Arc<Decider>, results: &[ResourceResult]) {
    let resources: Vec<(i8, Str)> =
        results.iter().map(|result| (result.resource_type, result.resource_name.clone())).collect();
    decider.carry_out(move |context| upkeep::obey_settings_of(context, &resources)).await;
}
