//! Which ACLs some options stand for or match, and changing them.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use kelpie_client::Client;
use kelpie_client::acl::{Acl, AclOutcomes, Operation, PatternType, Permission, ResourcePattern, ResourceType};
use kelpie_wire::Str;

use crate::{spreading, topic_name};

const WILDCARD: &str = "*";

/// Some ACLs, by their parts. To match, a part that is left empty stands for any.
#[derive(Debug, Clone, Default)]
pub struct Selector {
    /// As in `User:alice`.
    pub principals: Vec<Str>,
    /// What they are about.
    pub resources: Vec<ResourcePattern>,
    /// For every one of the resources.
    pub operations: Vec<Operation>,
    /// Adds what a consumer needs.
    pub consumer: bool,
    /// Adds what a producer needs.
    pub producer: bool,
    /// Where the clients connect from.
    pub hosts: Vec<Str>,
    /// Whether they deny, rather than allow.
    pub deny: bool,
}

/// Why a [`Selector`] does not spell out ACLs that would do what they seem to.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidAcl {
    /// A part is missing.
    #[error("an ACL needs {0}")]
    Missing(&'static str),
    /// A resource would get no ACL.
    #[error("nothing is said about the {0}; add --operation, or leave it out")]
    Unused(ResourceType),
    /// No request checks this pair.
    #[error("{0} is no operation on a {1}")]
    Inapplicable(Operation, ResourceType),
    /// The star would be taken as a letter.
    #[error("{0} would match only a name with a * in it; for a prefix, leave the * out and add --prefixed")]
    Star(Str),
    /// It is probably a list or a pattern.
    #[error("no topic can be called {0:?}; for several, repeat --topic, or give a prefix with --prefixed")]
    NoTopic(Str),
    /// It would be taken as one name, letter by letter.
    #[error("{0} would match only a principal of exactly that name; repeat --principal, or give User:* for all")]
    NoPrincipal(Str),
}

impl Selector {
    /// Every combination of the parts. Without a host, they are for any.
    pub fn spell_out(&self) -> Result<BTreeSet<Acl>, InvalidAcl> {
        self.ensure_complete()?;
        if let Some(several) = self.principals.iter().find(|it| stands_for_several(it)) {
            return Err(InvalidAcl::NoPrincipal(several.clone()));
        }
        let hosts = if self.hosts.is_empty() { &[WILDCARD.into()][..] } else { &self.hosts };
        let mut acls = BTreeSet::new();
        for resource in &self.resources {
            let operations = self.operations_on(resource.resource_type);
            ensure_meaningful(resource, &operations)?;
            for (principal, host) in self.principals.iter().flat_map(|it| hosts.iter().map(move |host| (it, host))) {
                acls.extend(operations.iter().map(|&operation| Acl {
                    principal: principal.clone(),
                    resource: resource.clone(),
                    permission: self.permission(),
                    operation,
                    host: host.clone(),
                }));
            }
        }
        Ok(acls)
    }

    /// Whether an ACL has exactly these parts. One that denies matches only `deny`, since deleting it opens access.
    pub fn names(&self, acl: &Acl) -> bool {
        let any_operation = self.operations.is_empty() && !self.consumer && !self.producer;
        acl.permission == self.permission()
            && any_or(&self.principals, |it| *it == acl.principal)
            && any_or(&self.resources, |it| *it == acl.resource)
            && any_or(&self.hosts, |it| *it == acl.host)
            && (any_operation || self.operations_on(acl.resource.resource_type).contains(&acl.operation))
    }

    /// Whether an ACL bears on these principals and resources, by name, by prefix or by a wildcard.
    pub fn is_touched_by(&self, acl: &Acl) -> bool {
        any_or(&self.principals, |it| *it == acl.principal || acl.principal == "User:*")
            && any_or(&self.resources, |it| overlap(it, &acl.resource))
    }

    fn ensure_complete(&self) -> Result<(), InvalidAcl> {
        let lacks = |wanted| !self.resources.iter().any(|it| it.resource_type == wanted);
        let gaps = [
            (self.principals.is_empty(), "a --principal"),
            (self.resources.is_empty(), "a --topic, a --group, a --transactional-id or --cluster"),
            (
                self.operations.is_empty() && !self.consumer && !self.producer,
                "an --operation, --consumer or --producer",
            ),
            ((self.consumer || self.producer) && lacks(ResourceType::TOPIC), "a --topic for a consumer or a producer"),
            (self.consumer && lacks(ResourceType::GROUP), "a --group for a consumer"),
        ];
        gaps.into_iter().find(|gap| gap.0).map_or(Ok(()), |gap| Err(InvalidAcl::Missing(gap.1)))
    }

    fn permission(&self) -> Permission {
        if self.deny { Permission::DENY } else { Permission::ALLOW }
    }

    /// The roles give what those of `kafka-acls` do, so that either tool can take back what the other gave.
    fn operations_on(&self, resource_type: ResourceType) -> BTreeSet<Operation> {
        let roles: [(bool, ResourceType, &[Operation]); 5] = [
            (self.consumer, ResourceType::TOPIC, &[Operation::READ, Operation::DESCRIBE]),
            (self.consumer, ResourceType::GROUP, &[Operation::READ]),
            (self.producer, ResourceType::TOPIC, &[Operation::WRITE, Operation::DESCRIBE, Operation::CREATE]),
            (self.producer, ResourceType::TRANSACTIONAL_ID, &[Operation::WRITE, Operation::DESCRIBE]),
            (self.producer, ResourceType::CLUSTER, &[Operation::IDEMPOTENT_WRITE]),
        ];
        let of_roles = roles.into_iter().filter(|role| role.0 && role.1 == resource_type).flat_map(|role| role.2);
        of_roles.chain(&self.operations).copied().collect()
    }
}

fn any_or<T>(wanted: &[T], matches: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(matches)
}

/// Whether some resource matches both.
fn overlap(one: &ResourcePattern, other: &ResourcePattern) -> bool {
    let covers = |pattern: &ResourcePattern, name: &Str| match pattern.pattern_type {
        PatternType::PREFIXED => name.starts_with(&*pattern.name),
        _ => pattern.name == WILDCARD || pattern.name == *name,
    };
    one.resource_type == other.resource_type && (covers(one, &other.name) || covers(other, &one.name))
}

/// Brokers store such ACLs without a word, and they then allow or deny nothing.
fn ensure_meaningful(resource: &ResourcePattern, operations: &BTreeSet<Operation>) -> Result<(), InvalidAcl> {
    let ResourcePattern { resource_type, name, pattern_type } = resource;
    if name.ends_with(WILDCARD) && (*name != WILDCARD || *pattern_type == PatternType::PREFIXED) {
        return Err(InvalidAcl::Star(name.clone()));
    } else if *resource_type == ResourceType::TOPIC && *name != WILDCARD && topic_name(name).ok().as_ref() != Some(name)
    {
        return Err(InvalidAcl::NoTopic(name.clone()));
    } else if operations.is_empty() {
        return Err(InvalidAcl::Unused(*resource_type));
    }
    let stray = operations.iter().find(|&&operation| !applies(operation, *resource_type));
    stray.map_or(Ok(()), |&operation| Err(InvalidAcl::Inapplicable(operation, *resource_type)))
}

/// A list or a pattern. A certificate's name may have commas and stars of its own, and always has an equals sign.
fn stands_for_several(principal: &str) -> bool {
    let name = principal.split_once(':').map_or(principal, |(_, name)| name);
    let is_list = name.split([',', ';']).skip(1).any(|rest| rest.trim_start().starts_with("User:"));
    is_list || name != WILDCARD && name.contains(WILDCARD) && !name.contains('=')
}

fn applies(operation: Operation, resource_type: ResourceType) -> bool {
    let [topic, group, cluster, id] =
        [ResourceType::TOPIC, ResourceType::GROUP, ResourceType::CLUSTER, ResourceType::TRANSACTIONAL_ID]
            .map(|it| it == resource_type);
    match operation {
        Operation::ALL | Operation::DESCRIBE => true,
        Operation::READ => topic || group,
        Operation::WRITE => topic || id,
        Operation::CREATE | Operation::ALTER => topic || cluster,
        Operation::DELETE | Operation::DESCRIBE_CONFIGS | Operation::ALTER_CONFIGS => topic || group || cluster,
        Operation::CLUSTER_ACTION | Operation::IDEMPOTENT_WRITE => cluster,
        Operation::TWO_PHASE_COMMIT => id,
        _ => resource_type == ResourceType::USER,
    }
}

/// Creates ACLs, and gives the brokers a moment to hear of them.
pub fn add<'a>(client: &'a Client, acls: &'a BTreeSet<Acl>) -> BoxFuture<'a, AclOutcomes> {
    Box::pin(async move { spread(client, client.create_acls(acls).await, true).await })
}

/// Deletes ACLs, and gives the brokers a moment to hear of it.
pub fn delete<'a>(client: &'a Client, acls: &'a BTreeSet<Acl>) -> BoxFuture<'a, AclOutcomes> {
    Box::pin(async move { spread(client, client.delete_acls(acls).await, false).await })
}

async fn spread(client: &Client, outcomes: AclOutcomes, should_exist: bool) -> AclOutcomes {
    let changed: &Vec<_> = &outcomes.iter().filter(|it| it.1.is_ok()).map(|it| it.0.clone()).collect();
    let shows_it = |broker| async move {
        let acls = client.acls(Some(&broker)).await?;
        Ok(changed.iter().all(|acl| acls.contains(acl) == should_exist))
    };
    spreading::everywhere(client, shows_it).await;
    outcomes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topic(name: &str, pattern_type: PatternType) -> ResourcePattern {
        ResourcePattern { resource_type: ResourceType::TOPIC, name: name.into(), pattern_type }
    }

    fn reading(resource: ResourcePattern) -> Selector {
        let (principals, operations) = (vec!["User:a".into()], vec![Operation::READ]);
        Selector { principals, operations, resources: vec![resource], ..Selector::default() }
    }

    #[test]
    fn a_list_follows_prefixes_and_wildcards_and_a_deletion_does_not() {
        let orders = reading(topic("orders", PatternType::LITERAL));
        for (name, pattern_type, is_touched, is_named) in [
            ("orders", PatternType::LITERAL, true, true),
            ("orders", PatternType::PREFIXED, true, false),
            ("ord", PatternType::PREFIXED, true, false),
            ("*", PatternType::LITERAL, true, false),
            ("ord", PatternType::LITERAL, false, false),
            ("orders-eu", PatternType::PREFIXED, false, false),
        ] {
            let acl = reading(topic(name, pattern_type)).spell_out().unwrap().pop_first().unwrap();
            assert_eq!((orders.is_touched_by(&acl), orders.names(&acl)), (is_touched, is_named), "{acl:?}");
        }
        let denial = Selector { deny: true, ..orders.clone() }.spell_out().unwrap().pop_first().unwrap();
        assert!(orders.is_touched_by(&denial) && !orders.names(&denial));
    }

    #[test]
    fn a_certificates_name_is_one_principal() {
        let principals = vec!["User:CN=*.example.com,O=Shop".into(), "User:*".into()];
        assert_eq!(Selector { principals, ..reading(topic("*", PatternType::LITERAL)) }.spell_out().unwrap().len(), 2);
    }

    #[test]
    fn an_acl_that_would_do_nothing_is_refused() {
        let orders = reading(topic("orders", PatternType::LITERAL));
        for selector in [
            reading(topic("orders-*", PatternType::LITERAL)),
            reading(topic("*", PatternType::PREFIXED)),
            reading(topic("orders,payments", PatternType::LITERAL)),
            reading(topic("*.secret", PatternType::LITERAL)),
            reading(topic("orders ", PatternType::PREFIXED)),
            Selector { principals: vec!["User:team-*".into()], ..orders.clone() },
            Selector { principals: vec!["User:a,User:b".into()], ..orders.clone() },
            Selector { operations: vec![Operation::CLUSTER_ACTION], ..orders.clone() },
            Selector { operations: vec![], ..orders.clone() },
            Selector { consumer: true, ..orders.clone() },
            Selector { principals: vec![], ..orders },
        ] {
            assert!(selector.spell_out().is_err(), "{selector:?}");
        }
    }
}
