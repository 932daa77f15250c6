//! The APIs of share groups (KIP-932).

mod acknowledge;
pub(super) mod fetch;
mod membership;
mod offsets;
mod state;

use std::sync::Arc;

use kelpie_metadata::SHARE_VERSION_FEATURE;
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_wire::ErrorCode;

use super::RequestContext;

impl<'a, P> RequestContext<'a, P> {
    /// For a request about a share group, which the cluster must have turned on.
    fn require_share_group(self, operation: Operation, id: &str) -> Result<&'a Arc<P>, ErrorCode> {
        if self.catalog().image.feature(SHARE_VERSION_FEATURE) == 0 {
            return Err(ErrorCode::UNSUPPORTED_VERSION);
        }
        self.require(operation, Resource::Group(id))
    }
}
