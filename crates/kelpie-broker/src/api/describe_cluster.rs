//! DescribeCluster, v0 to v2.

use kelpie_metadata::acl::Resource;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_cluster::{
    BROKERS, Broker, CONTROLLERS, DescribeClusterRequest, DescribeClusterResponse,
};
use kelpie_wire::messages::leaders::NodeEndpoint;

use super::describing::{self, operations_if};
use super::{Asker, Handle};

impl Handle for DescribeClusterRequest {
    async fn handle(self, asker: Asker<'_>, _: &RequestHeader) -> DescribeClusterResponse {
        if self.endpoint_type != BROKERS {
            let (error_code, message) = match self.endpoint_type {
                CONTROLLERS => {
                    (ErrorCode::MISMATCHED_ENDPOINT_TYPE, "this is a broker's endpoint, not a controller's".into())
                }
                other => (ErrorCode::UNSUPPORTED_ENDPOINT_TYPE, format!("{other} is not a type of endpoint").into()),
            };
            return DescribeClusterResponse { error_code, error_message: Some(message), ..Default::default() };
        }
        let (caller, authorizer) = asker.item_by_item();
        let catalog = caller.broker.replicas.catalog();
        let brokers =
            catalog.image.brokers().filter(|broker| self.include_fenced_brokers || !broker.fenced).filter_map(
                |broker| {
                    let NodeEndpoint { node_id, host, port, rack } = describing::endpoint(caller, broker)?;
                    Some(Broker { broker_id: node_id, host, port, rack, is_fenced: broker.fenced })
                },
            );
        DescribeClusterResponse {
            cluster_id: caller.broker.cluster_id.as_str().into(),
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
