//! The only way from a request to the broker.
//!
//! A handler is given an [`Asker`] and nothing else, and each of its ways to the [`Caller`] says what the request needs.
//! So authorization can be waived, in so many words, but a handler that forgets it does not compile.

use kelpie_groups::Client;
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_security::Authorizer;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;

use super::Caller;
use super::tab::Tab;

#[derive(Clone, Copy)]
pub(crate) struct Asker<'a> {
    caller: &'a Caller,
    authorizer: &'a Authorizer,
}

impl<'a> Asker<'a> {
    pub(crate) fn new(caller: &'a Caller, authorizer: &'a Authorizer) -> Self {
        Self { caller, authorizer }
    }

    /// For a request that needs one right.
    pub(super) fn require(self, operation: Operation, resource: Resource<'_>) -> Result<&'a Caller, ErrorCode> {
        if self.authorizer.is_bound() {
            self.caller.broker.replicas.with_image(|image| self.authorizer.require(image, operation, resource))?;
        }
        Ok(self.caller)
    }

    /// For a request whose items each need their own. Rights that go unused fail the build's lints.
    pub(super) fn item_by_item(self) -> (&'a Caller, &'a Authorizer) {
        (self.caller, self.authorizer)
    }

    /// For a request that needs none.
    pub(super) fn for_anyone(self) -> &'a Caller {
        self.caller
    }

    /// Whether it may act as another broker does.
    pub(super) fn is_broker(self) -> bool {
        self.caller
            .broker
            .replicas
            .with_image(|image| self.authorizer.may(image, Operation::ClusterAction, Resource::Cluster))
    }

    /// Other brokers have no quotas.
    pub(super) fn tab(self, header: &RequestHeader, claims_to_be_broker: bool) -> Tab<'a> {
        let (broker, client_id) = (&self.caller.broker, header.client_id.as_deref().unwrap_or_default());
        let account =
            broker.replicas.with_image(|image| broker.accounts.of(image, self.authorizer.identity().name(), client_id));
        Tab(account.filter(|_| !(claims_to_be_broker && self.is_broker())))
    }

    pub(super) fn as_client(self, header: &'a RequestHeader) -> Client<'a> {
        Client { id: header.client_id.as_deref().unwrap_or_default(), host: &self.caller.host, version: header.version }
    }
}
