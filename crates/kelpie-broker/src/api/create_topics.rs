//! CreateTopics, which the controller decides.

use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, CreateTopicsResponse};

use super::forwarded::forward;
use super::{Handle, RequestContext};
use crate::Admin;

impl Handle for CreateTopicsRequest {
    type Part = Admin;

    async fn handle(mut self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> CreateTopicsResponse {
        context.for_anyone().state_own_defaults(&mut self);
        forward(&self, context, header.version, Some(self.timeout_ms)).await
    }
}
