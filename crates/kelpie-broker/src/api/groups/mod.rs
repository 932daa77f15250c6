//! The APIs of consumer groups. `kelpie-groups` has the rules.

mod describe;
mod membership;
mod offsets;

use kelpie_coordinator::Step;
use kelpie_groups::{Answer, Groups};
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_wire::ErrorCode;

use super::Asker;

impl Asker<'_> {
    /// Calls the coordinator of a group that the client has a right to.
    async fn call_group<T>(
        self,
        operation: Operation,
        id: &str,
        call: impl FnOnce(&mut Groups, &mut Step<'_, Answer>) -> T,
    ) -> Result<T, ErrorCode> {
        let broker = &self.require(operation, Resource::Group(id))?.broker;
        broker.groups.call(broker, id, call).await
    }
}
