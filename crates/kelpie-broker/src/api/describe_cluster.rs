//! DescribeCluster, v0 to v2.

use kelpie_metadata::acl::Resource;
use kelpie_replicas::ReplicaManager;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_cluster::{
    BROKERS, Broker, CONTROLLERS, DescribeClusterRequest, DescribeClusterResponse,
};
use kelpie_wire::messages::leaders::NodeEndpoint;

use super::describing::{self, operations_if};
use super::{Handle, RequestContext};

impl Handle for DescribeClusterRequest {
    type Part = ReplicaManager;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> DescribeClusterResponse {
        if self.endpoint_type != BROKERS {
            let (error_code, message) = match self.endpoint_type {
                CONTROLLERS => {
                    (ErrorCode::MISMATCHED_ENDPOINT_TYPE, "this is a broker's endpoint, not a controller's".into())
                }
                other => (ErrorCode::UNSUPPORTED_ENDPOINT_TYPE, format!("{other} is not a type of endpoint").into()),
            };
            return DescribeClusterResponse { error_code, error_message: Some(message), ..Default::default() };
        }
        let (replicas, authorizer) = context.item_by_item();
        let catalog = replicas.catalog();
        let brokers =
            catalog.image.brokers().filter(|broker| self.include_fenced_brokers || !broker.fenced).filter_map(
                |broker| {
                    let NodeEndpoint { node_id, host, port, rack } = describing::endpoint(context.listener(), broker)?;
                    Some(Broker { broker_id: node_id, host, port, rack, is_fenced: broker.fenced })
                },
            );
        DescribeClusterResponse {
            cluster_id: replicas.cluster_id().into(),
            controller_id: Some(catalog.node),
            brokers: brokers.collect(),
            cluster_authorized_operations: operations_if(
                self.include_cluster_authorized_operations,
                authorizer,
                &catalog.image,
                Resource::Cluster,
            ),
            ..DescribeClusterResponse::default()
        }
    }
}
