//! Access rules, as Kafka's StandardAuthorizer has them (KIP-801): what they say, and what they add up to.

mod filter;
mod host;
mod rules;
#[cfg(test)]
mod tests;

pub use self::filter::Filter;
pub use self::rules::{AclMatch, Acls};
pub use crate::records::AccessControlEntryRecord as Acl;
use crate::records::ConfigRecord;

/// The name of the one resource of its type.
const CLUSTER_NAME: &str = "kafka-cluster";
/// In a filter, for any of the four numbers of a rule.
const ANY: i8 = 1;
const LITERAL: i8 = 3;
const PREFIXED: i8 = 4;
const DENY: i8 = 2;
const ALLOW: i8 = 3;
const ALL_OPERATIONS: i8 = 2;
/// Rules may also be about delegation tokens, users and two-phase commits, which nothing here asks about.
const LAST_RESOURCE_TYPE: i8 = 7;
const LAST_OPERATION: i8 = 15;

/// Something that can be done to a resource, by Kafka's number for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "`docs/security.md` says which requests need each")]
pub enum Operation {
    Read = 3,
    Write = 4,
    Create = 5,
    Delete = 6,
    Alter = 7,
    Describe = 8,
    ClusterAction = 9,
    DescribeConfigs = 10,
    AlterConfigs = 11,
    IdempotentWrite = 12,
}

/// A set of operations, with a bit for the number of each, as responses carry it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Operations(pub i32);

impl Operations {
    /// Every operation.
    pub const ALL: Self = Self(i32::MAX);

    /// Whether it is among them.
    pub fn has(self, operation: Operation) -> bool {
        self.0 & 1 << operation as i32 != 0
    }
}

/// What an operation is done to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Resource<'a> {
    Topic(&'a str),
    Group(&'a str),
    Cluster,
    TransactionalId(&'a str),
}

impl<'a> Resource<'a> {
    /// What the rules for some settings are about, by the type and name that DescribeConfigs has for those.
    pub fn of_settings(resource_type: i8, name: &'a str) -> Self {
        match resource_type {
            ConfigRecord::TOPIC => Self::Topic(name),
            ConfigRecord::GROUP => Self::Group(name),
            _ => Self::Cluster,
        }
    }

    /// All that can be done to one of its type.
    pub fn operations(self) -> Operations {
        use Operation::*;
        let all: &[Operation] = match self {
            Self::Topic(_) => &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs],
            Self::Group(_) => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            Self::Cluster => &[Create, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite],
            Self::TransactionalId(_) => &[Write, Describe],
        };
        Operations(all.iter().map(|&operation| 1 << operation as i32).sum())
    }

    /// Kafka's number for its type, and its name.
    fn key(self) -> (i8, &'a str) {
        match self {
            Self::Topic(name) => (2, name),
            Self::Group(name) => (3, name),
            Self::Cluster => (4, CLUSTER_NAME),
            Self::TransactionalId(name) => (5, name),
        }
    }
}

impl Acl {
    /// Says what keeps it from being a rule, in words for the one who wrote it.
    pub fn validate(&self) -> Result<(), &'static str> {
        let is_cluster = self.resource_type == Resource::Cluster.key().0;
        let flaws = [
            (!(ANY + 1..=LAST_RESOURCE_TYPE).contains(&self.resource_type), "A rule needs one type of resource."),
            (![LITERAL, PREFIXED].contains(&self.pattern_type), "A rule's pattern is LITERAL or PREFIXED."),
            (!(ALL_OPERATIONS..=LAST_OPERATION).contains(&self.operation), "A rule needs one operation, or ALL."),
            (![DENY, ALLOW].contains(&self.permission_type), "A rule's permission is ALLOW or DENY."),
            (self.resource_name.is_empty(), "Resource name should not be empty"),
            (is_cluster && self.resource_name != CLUSTER_NAME, "The only valid name for the cluster is kafka-cluster."),
            (!self.principal.contains(':'), "A principal is a type and a name, such as User:alice."),
            (!host::is_well_formed(&self.host), "A range of hosts is an IP address and a length, such as 10.0.0.0/8."),
        ];
        flaws.into_iter().find(|&(is_flawed, _)| is_flawed).map_or(Ok(()), |(_, flaw)| Err(flaw))
    }

    /// Whether its pattern takes in the resource of its type that has this name.
    fn covers(&self, name: &str) -> bool {
        match self.pattern_type {
            LITERAL => self.resource_name == name || self.resource_name == "*",
            _ => name.starts_with(&*self.resource_name),
        }
    }

    /// What it allows or denies. Leave to use a thing is also leave to look at it.
    fn operations(&self) -> i32 {
        use Operation::{Alter, AlterConfigs, Delete, Describe, DescribeConfigs, Read, Write};
        let own = Operations(1_i32.checked_shl(self.operation as u32).unwrap_or(0));
        let implied = |operation: Operation, by: &[Operation]| {
            i32::from(self.permission_type == ALLOW && by.iter().any(|&it| own.has(it))) << operation as i32
        };
        match self.operation {
            ALL_OPERATIONS => Operations::ALL.0,
            _ => own.0 | implied(Describe, &[Read, Write, Delete, Alter]) | implied(DescribeConfigs, &[AlterConfigs]),
        }
    }
}
