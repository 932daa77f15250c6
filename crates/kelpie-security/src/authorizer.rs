//! What one client may do. The ACLs are in the image that comes with each question, so a change acts at once.

use std::sync::Arc;

use kelpie_metadata::Image;
use kelpie_metadata::acl::{AclMatch, Operation, Operations, Resource};
use kelpie_settings::SecuritySettings;
use kelpie_wire::ErrorCode;

use crate::Identity;
use crate::tally::Tally;

/// A name in a request can be far longer than anything that exists.
const MAX_LOGGED_BYTES: usize = 300;

/// What a node adds to the cluster's ACLs.
#[derive(Debug)]
pub(crate) struct StandardAuthorizer {
    settings: SecuritySettings,
    pub(crate) denials: Tally,
}

/// A client, and the ACLs that apply to it. The default is the node itself, which may do anything.
#[derive(Debug, Clone, Default)]
pub struct Authorizer(Arc<Holder>);

#[derive(Debug, Default)]
struct Holder {
    identity: Identity,
    /// `None` for a super user, and on a node that has none.
    standard: Option<Arc<StandardAuthorizer>>,
}

impl StandardAuthorizer {
    pub(crate) fn new(settings: &SecuritySettings) -> Arc<Self> {
        Arc::new(Self { settings: settings.clone(), denials: Tally::default() })
    }

    pub(crate) fn authorizer_for(self: &Arc<Self>, identity: Identity) -> Authorizer {
        let SecuritySettings { has_authorizer, super_users, .. } = &self.settings;
        let is_bound = *has_authorizer && !super_users.iter().any(|user| identity.principal == **user);
        Authorizer(Arc::new(Holder { identity, standard: is_bound.then(|| Arc::clone(self)) }))
    }

    #[cold]
    fn deny(&self, Identity { principal, address }: &Identity, operation: Operation, resource: Resource<'_>) {
        if self.denials.add() {
            let resource = format!("{resource:?}");
            let resource = &resource[..resource.floor_char_boundary(MAX_LOGGED_BYTES)];
            tracing::info!(principal = &**principal, %address, ?operation, %resource, "denied");
        }
    }
}

impl Authorizer {
    /// The client.
    pub fn identity(&self) -> &Identity {
        &self.0.identity
    }

    /// Whether any ACL could deny this client anything.
    #[inline]
    pub fn is_bound(&self) -> bool {
        self.0.standard.is_some()
    }

    /// All that it may do to a resource, of what can be done to such a one.
    pub fn operations(&self, image: &Image, resource: Resource<'_>) -> Operations {
        Operations(self.allowed(image, resource).0 & resource.operations().0)
    }

    /// For choosing what to show, where a "no" is not a refusal.
    #[inline]
    pub fn may(&self, image: &Image, operation: Operation, resource: Resource<'_>) -> bool {
        self.allowed(image, resource).has(operation)
    }

    /// For what the client has asked to do. A denial is counted and logged, and has the code for its type of resource.
    #[inline]
    pub fn require(&self, image: &Image, operation: Operation, resource: Resource<'_>) -> Result<(), ErrorCode> {
        if self.may(image, operation, resource) {
            return Ok(());
        }
        self.0.standard.iter().for_each(|standard| standard.deny(self.identity(), operation, resource));
        Err(match resource {
            Resource::Topic(_) => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            Resource::Group(_) => ErrorCode::GROUP_AUTHORIZATION_FAILED,
            Resource::Cluster => ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
            Resource::TransactionalId(_) => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
        })
    }

    /// As [`Self::require`], for what may be allowed on the cluster in place of each topic.
    pub fn require_on_cluster_or(&self, image: &Image, operation: Operation, topic: &str) -> Result<(), ErrorCode> {
        match self.may(image, operation, Resource::Cluster) {
            true => Ok(()),
            false => self.require(image, operation, Resource::Topic(topic)),
        }
    }

    /// Whether it may do so to at least one topic, which need not exist (KIP-679).
    pub fn may_on_some_topic(&self, image: &Image, operation: Operation) -> bool {
        let Identity { principal, address } = self.identity();
        self.may(image, operation, Resource::Topic(""))
            || image.acls().allow_on_some_topic(principal, *address, operation)
    }

    #[inline]
    fn allowed(&self, image: &Image, resource: Resource<'_>) -> Operations {
        let Holder { identity, standard: Some(standard) } = &*self.0 else { return Operations::ALL };
        let AclMatch { allowed, has_rules } = image.acls().evaluate(&identity.principal, identity.address, resource);
        // An empty image is one that has yet to arrive, and says nothing about which ACLs there are.
        let is_open = standard.settings.is_open_without_rules && !has_rules && image.last_offset().is_some();
        if is_open { Operations::ALL } else { allowed }
    }
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::acl::Acl;
    use kelpie_settings::Settings;

    use super::*;

    #[test]
    fn a_resource_without_rules_is_open_only_if_the_settings_say_so_and_the_rules_have_arrived() {
        let (resource_name, principal, host) = ("ruled".into(), "User:other".into(), "*".into());
        let rule = Acl { resource_type: 2, resource_name, pattern_type: 3, principal, host, ..Acl::default() };
        let mut image = Image::default();
        image.apply(Acl { operation: 3, permission_type: 3, ..rule }.into()).unwrap();
        for (user, is_open, expected) in
            [("a", "false", [false; 3]), ("a", "true", [false, true, false]), ("root", "false", [true; 3])]
        {
            let pairs = [
                ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
                ("super.users", "User:admin; User:root"),
                ("allow.everyone.if.no.acl.found", is_open),
            ];
            let (settings, _) = Settings::new(pairs.map(|(name, value)| (name.into(), value.into()))).unwrap();
            let authorizer =
                StandardAuthorizer::new(&settings.security).authorizer_for(Identity::user(user, [10, 0, 0, 1].into()));
            let reads = |(image, topic)| authorizer.may(image, Operation::Read, Resource::Topic(topic));
            assert_eq!([(&image, "ruled"), (&image, "free"), (&Image::default(), "free")].map(reads), expected);
        }
    }
}
