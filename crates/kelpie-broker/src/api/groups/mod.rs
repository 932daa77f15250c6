//! The APIs of consumer groups and streams groups. `kelpie-groups` has the rules.

mod describe;
mod membership;
mod offsets;
mod streams;

use kelpie_coordinator::Step;
use kelpie_groups::{Answer, Groups};
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_wire::ErrorCode;

use super::RequestContext;
use crate::GroupCoordinator;

impl RequestContext<'_, GroupCoordinator> {
    /// Calls the coordinator of a group that the client is authorized for.
    async fn call_group<T>(
        self,
        operation: Operation,
        id: &str,
        call: impl FnOnce(&mut Groups, &mut Step<'_, Answer>) -> T,
    ) -> Result<T, ErrorCode> {
        self.require(operation, Resource::Group(id))?.call(id, call).await
    }
}
