//! The five requests with which brokers reach a share coordinator.

use kelpie_metadata::acl::Operation::ClusterAction;
use kelpie_metadata::acl::Resource;
use kelpie_share::Serve;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::share_group_state::{
    DeleteShareGroupStateRequest, InitializeShareGroupStateRequest, ReadShareGroupStateRequest,
    ReadShareGroupStateSummaryRequest, WriteShareGroupStateRequest,
};

use crate::ShareCoordinator;
use crate::api::{Handle, RequestContext};

macro_rules! served {
    ($($request:ty),*) => {$(
        impl Handle for $request {
            type Part = ShareCoordinator;

            async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> Self::Response {
                serve(self, context).await
            }

            fn is_between_brokers(_version: i16) -> bool {
                true
            }
        }
    )*};
}

served!(
    InitializeShareGroupStateRequest,
    ReadShareGroupStateRequest,
    WriteShareGroupStateRequest,
    DeleteShareGroupStateRequest,
    ReadShareGroupStateSummaryRequest
);

async fn serve<R: Serve>(request: R, context: RequestContext<'_, ShareCoordinator>) -> R::Response {
    R::response(match context.require(ClusterAction, Resource::Cluster) {
        Ok(coordinator) => coordinator.serve(request).await,
        Err(code) => {
            request.into_parts().1.iter().map(|(id, asked)| (*id, R::refusal(R::index(asked), code))).collect()
        }
    })
}
