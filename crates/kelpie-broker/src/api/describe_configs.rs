//! DescribeConfigs, v1 to v4.

use std::sync::Arc;

use kelpie_controller::own::describe_configs;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResponse};

use super::{Handle, Inspector, RequestContext};

impl Handle for DescribeConfigsRequest {
    type Part = Inspector;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> DescribeConfigsResponse {
        let (inspector, authorizer) = context.item_by_item();
        let (settings, image, authorizer) =
            (Arc::clone(inspector.replicas.settings()), inspector.replicas.with_image(Arc::clone), authorizer.clone());
        inspector.pool.run(move || describe_configs(&self, &settings, &image, &authorizer)).await
    }

    fn items(response: &Self::Response) -> usize {
        response.results.iter().map(|result| result.configs.len()).sum()
    }
}
