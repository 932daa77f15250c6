//! CreateTopics, which the controller decides.

use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, CreateTopicsResponse};

use super::forwarded::time_for_controller;
use super::{Handle, RequestContext};
use crate::Admin;

impl Handle for CreateTopicsRequest {
    type Part = Admin;

    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> CreateTopicsResponse {
        let (admin, authorizer) = context.item_by_item();
        let timeout = time_for_controller(Some(self.timeout_ms));
        admin.create_topics(self, header.version, authorizer.identity(), timeout).await
    }
}
