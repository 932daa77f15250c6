//! The only way from a request to the part of the broker that answers it.
//!
//! A handler is given a [`RequestContext`] and nothing else, and each of its ways to the part says what the request needs.
//! So authorization can be waived, in so many words, but a handler that forgets it does not compile.

use std::sync::Arc;

use kelpie_groups::Client;
use kelpie_metadata::acl::{Operation, Resource};
use kelpie_replicas::{Catalog, ReplicaManager};
use kelpie_security::Authorizer;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;

use super::quotas::{QuotaAccount, Quotas};

/// Where a connection comes from.
pub(super) struct ClientAddress {
    /// The listener that it came to, whose addresses it is given.
    pub(super) listener: Arc<str>,
    /// Its address, as Kafka shows it: `/127.0.0.1`.
    pub(super) host: Box<str>,
}

/// Who is asking, and what they are judged by.
#[derive(Clone, Copy)]
pub(super) struct Requester<'a> {
    pub(super) address: &'a ClientAddress,
    pub(super) authorizer: &'a Authorizer,
    /// Has the image, and so the ACLs and the quotas.
    pub(super) metadata: &'a ReplicaManager,
    pub(super) quotas: &'a Quotas,
}

impl<'a> Requester<'a> {
    /// For a request that this part answers.
    pub(super) fn to<P>(self, part: &'a Arc<P>) -> RequestContext<'a, P> {
        RequestContext { requester: self, part }
    }
}

pub(super) struct RequestContext<'a, P> {
    requester: Requester<'a>,
    part: &'a Arc<P>,
}

impl<P> Copy for RequestContext<'_, P> {}

impl<P> Clone for RequestContext<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, P> RequestContext<'a, P> {
    /// For a request that needs one operation on one resource.
    pub(super) fn require(self, operation: Operation, resource: Resource<'_>) -> Result<&'a Arc<P>, ErrorCode> {
        let Requester { authorizer, metadata, .. } = self.requester;
        if authorizer.is_bound() {
            metadata.with_image(|image| authorizer.require(image, operation, resource))?;
        }
        Ok(self.part)
    }

    /// For a request whose items are each authorized. An authorizer that goes unused fails the build's lints.
    pub(super) fn item_by_item(self) -> (&'a Arc<P>, &'a Authorizer) {
        (self.part, self.requester.authorizer)
    }

    /// For a request that anyone may make.
    pub(super) fn for_anyone(self) -> &'a Arc<P> {
        self.part
    }

    /// For choosing what to show or do, where a "no" is not a refusal.
    pub(super) fn may(self, operation: Operation, resource: Resource<'_>) -> bool {
        self.requester.metadata.with_image(|image| self.requester.authorizer.may(image, operation, resource))
    }

    /// Whether the client may act as another broker does.
    pub(super) fn is_broker(self) -> bool {
        self.may(Operation::ClusterAction, Resource::Cluster)
    }

    /// What the names and ids in the request are authorized against.
    pub(super) fn catalog(self) -> Arc<Catalog> {
        self.requester.metadata.catalog()
    }

    pub(super) fn listener(self) -> &'a Arc<str> {
        &self.requester.address.listener
    }

    /// Other brokers have no quotas.
    pub(super) fn account(self, header: &RequestHeader, claims_to_be_broker: bool) -> QuotaAccount<'a> {
        let Requester { authorizer, metadata, quotas, .. } = self.requester;
        let client_id = header.client_id.as_deref().unwrap_or_default();
        let account = metadata.with_image(|image| quotas.0.of(image, authorizer.identity().name(), client_id));
        QuotaAccount(account.filter(|_| !(claims_to_be_broker && self.is_broker())))
    }

    pub(super) fn as_client(self, header: &'a RequestHeader) -> Client<'a> {
        let id = header.client_id.as_deref().unwrap_or_default();
        Client { id, host: &self.requester.address.host, version: header.version }
    }
}
