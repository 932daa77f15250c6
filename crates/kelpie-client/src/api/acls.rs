//! Listing, creating and deleting ACLs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::create_acls::{CreateAclsRequest, Creation};
use kelpie_wire::messages::delete_acls::{DeleteAclsRequest, Filter};
use kelpie_wire::messages::describe_acls::DescribeAclsRequest;
use kelpie_wire::{ErrorCode, Str};

use crate::{Broker, Client, Error};

/// In a filter, for any of the four numbers of an ACL.
const ANY: i8 = 1;

/// A newer broker may know more of each kind, so they are numbers and not enums.
macro_rules! named_numbers {
    ($($(#[$doc:meta])* $kind:ident { $($constant:ident = $number:literal $name:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $kind(i8);

        impl $kind {
            $(#[doc = $name] pub const $constant: Self = Self($number);)*
            /// Every one that has a name.
            pub const KNOWN: &[Self] = &[$(Self::$constant),*];
        }

        impl fmt::Display for $kind {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.0 {
                    $($number => formatter.write_str($name),)*
                    number => write!(formatter, "Unknown({number})"),
                }
            }
        }
    )*};
}

named_numbers! {
    /// The kind of thing that an ACL is about.
    ResourceType {
        TOPIC = 2 "Topic",
        GROUP = 3 "Group",
        CLUSTER = 4 "Cluster",
        TRANSACTIONAL_ID = 5 "TransactionalId",
        DELEGATION_TOKEN = 6 "DelegationToken",
        USER = 7 "User",
    }
    /// How an ACL's name is matched.
    PatternType {
        LITERAL = 3 "Literal",
        PREFIXED = 4 "Prefixed",
    }
    /// What an ACL allows or denies.
    Operation {
        ALL = 2 "All",
        READ = 3 "Read",
        WRITE = 4 "Write",
        CREATE = 5 "Create",
        DELETE = 6 "Delete",
        ALTER = 7 "Alter",
        DESCRIBE = 8 "Describe",
        CLUSTER_ACTION = 9 "ClusterAction",
        DESCRIBE_CONFIGS = 10 "DescribeConfigs",
        ALTER_CONFIGS = 11 "AlterConfigs",
        IDEMPOTENT_WRITE = 12 "IdempotentWrite",
        CREATE_TOKENS = 13 "CreateTokens",
        DESCRIBE_TOKENS = 14 "DescribeTokens",
        TWO_PHASE_COMMIT = 15 "TwoPhaseCommit",
    }
    /// Whether an ACL allows or denies.
    Permission {
        DENY = 2 "Deny",
        ALLOW = 3 "Allow",
    }
}

/// The resources that an ACL is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResourcePattern {
    /// Their kind.
    pub resource_type: ResourceType,
    /// A name, a prefix, or `*` for all.
    pub name: Str,
    /// Whether the name is a prefix.
    pub pattern_type: PatternType,
}

/// One access rule.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Acl {
    /// Whom it is for, as in `User:alice`.
    pub principal: Str,
    /// What it is about.
    pub resource: ResourcePattern,
    /// Whether it allows or denies.
    pub permission: Permission,
    /// What it allows or denies.
    pub operation: Operation,
    /// Where the client connects from, or `*`.
    pub host: Str,
}

/// What became of each ACL in a change.
pub type AclOutcomes = BTreeMap<Acl, Result<(), Error>>;

impl Client {
    /// Lists every ACL, as this broker or else any has them.
    pub fn acls<'a>(&'a self, broker: Option<&'a Broker>) -> BoxFuture<'a, Result<BTreeSet<Acl>, Error>> {
        Box::pin(async move {
            let request = DescribeAclsRequest {
                resource_type_filter: ANY,
                resource_name_filter: None,
                pattern_type_filter: ANY,
                principal_filter: None,
                host_filter: None,
                operation: ANY,
                permission_type: ANY,
            };
            let response = self.ask_at(broker, &request, 1..).await?;
            Error::of_cluster(response.error_code, response.error_message)?;
            let mut acls = BTreeSet::new();
            for found in response.resources {
                let resource = ResourcePattern {
                    resource_type: ResourceType(found.resource_type),
                    name: found.resource_name,
                    pattern_type: PatternType(found.pattern_type),
                };
                acls.extend(found.acls.into_iter().map(|entry| Acl {
                    principal: entry.principal,
                    resource: resource.clone(),
                    permission: Permission(entry.permission_type),
                    operation: Operation(entry.operation),
                    host: entry.host,
                }));
            }
            Ok(acls)
        })
    }

    /// Creates ACLs. One that exists already is no error.
    pub fn create_acls<'a>(&'a self, acls: &'a BTreeSet<Acl>) -> BoxFuture<'a, AclOutcomes> {
        Box::pin(async move {
            let create = |acls: BTreeSet<Acl>, _| async move {
                let request = CreateAclsRequest { creations: acls.iter().cloned().map(creation).collect() };
                let results = self.connect_to_controller().await?.call(&request, ..).await?.results.into_iter();
                Ok(acls.into_iter().zip(results.map(|it| Error::of_cluster(it.error_code, it.error_message))).collect())
            };
            self.retry_each(acls.clone(), create).await
        })
    }

    /// Deletes exactly these ACLs. One that is gone already is no error.
    pub fn delete_acls<'a>(&'a self, acls: &'a BTreeSet<Acl>) -> BoxFuture<'a, AclOutcomes> {
        Box::pin(async move {
            let delete = |acls: BTreeSet<Acl>, _| async move {
                let request = DeleteAclsRequest { filters: acls.iter().cloned().map(exact_filter).collect() };
                let results = self.connect_to_controller().await?.call(&request, ..).await?.filter_results;
                let outcomes = results.into_iter().map(|result| {
                    Error::of_cluster(result.error_code, result.error_message)?;
                    let failed = result.matching_acls.into_iter().find(|it| it.error_code != ErrorCode::NONE);
                    failed.map_or(Ok(()), |it| Error::of_cluster(it.error_code, it.error_message))
                });
                Ok(acls.into_iter().zip(outcomes).collect())
            };
            self.retry_each(acls.clone(), delete).await
        })
    }
}

fn creation(acl: Acl) -> Creation {
    Creation {
        resource_type: acl.resource.resource_type.0,
        resource_name: acl.resource.name,
        resource_pattern_type: acl.resource.pattern_type.0,
        principal: acl.principal,
        host: acl.host,
        operation: acl.operation.0,
        permission_type: acl.permission.0,
    }
}

fn exact_filter(acl: Acl) -> Filter {
    Filter {
        resource_type_filter: acl.resource.resource_type.0,
        resource_name_filter: Some(acl.resource.name),
        pattern_type_filter: acl.resource.pattern_type.0,
        principal_filter: Some(acl.principal),
        host_filter: Some(acl.host),
        operation: acl.operation.0,
        permission_type: acl.permission.0,
    }
}
