//! All the rules of a cluster, arranged so that a question costs about the same however many there are.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use kelpie_host::collections::HashMap;
use kelpie_wire::{Str, Uuid};

use super::{ALLOW, Acl, LITERAL, Operation, Operations, Resource, host};

const EVERY_USER: &str = "User:*";

/// The rules of a cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Acls {
    by_id: BTreeMap<Uuid, Arc<Acl>>,
    /// By the type of resource.
    patterns: BTreeMap<i8, Patterns>,
}

/// The rules for one type of resource. Each list is in the order of its principals.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Patterns {
    literal: HashMap<Str, Vec<Arc<Acl>>>,
    prefixed: HashMap<Str, Vec<Arc<Acl>>>,
    /// How many prefixed rules have a name of each length.
    prefix_lengths: BTreeMap<usize, usize>,
}

/// What the rules say to one client about one resource.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct AclMatch {
    /// What some rule allows and none denies.
    pub allowed: Operations,
    /// Whether any rule is about the resource, whoever it is for.
    pub has_rules: bool,
}

impl Acls {
    /// Every rule, in the order of their ids.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Acl> {
        self.by_id.values().map(Arc::as_ref)
    }

    /// Judges a principal, such as `User:alice`, that connects from an address.
    pub fn evaluate(&self, principal: &str, address: IpAddr, resource: Resource<'_>) -> AclMatch {
        let (resource_type, name) = resource.key();
        let Some(Patterns { literal, prefixed, prefix_lengths }) = self.patterns.get(&resource_type) else {
            return AclMatch::default();
        };
        let by_prefix =
            prefix_lengths.range(..=name.len()).filter_map(|(&length, _)| prefixed.get(name.get(..length)?));
        let (mut allowed, mut denied, mut has_rules) = (0, 0, false);
        for rules in [literal.get(name), literal.get("*")].into_iter().flatten().chain(by_prefix) {
            has_rules = true;
            let own = of_principal(rules, principal).chain(of_principal(rules, EVERY_USER));
            for rule in own.filter(|rule| host::includes(&rule.host, address)) {
                *if rule.permission_type == ALLOW { &mut allowed } else { &mut denied } |= rule.operations();
            }
        }
        AclMatch { allowed: Operations(allowed & !denied), has_rules }
    }

    /// Whether the rules allow the operation on at least one topic, which need not exist (KIP-679).
    pub fn allow_on_some_topic(&self, principal: &str, address: IpAddr, operation: Operation) -> bool {
        let Some(topics) = self.patterns.get(&Resource::Topic("").key().0) else { return false };
        let is_own =
            |rules: &[Arc<Acl>]| of_principal(rules, principal).chain(of_principal(rules, EVERY_USER)).count() > 0;
        let allows = |name: &str| self.evaluate(principal, address, Resource::Topic(name)).allowed.has(operation);
        // A prefix is tried as a longer name, so that a denial of the bare prefix does not hide it.
        topics.literal.iter().any(|(name, rules)| is_own(rules) && allows(name))
            || topics.prefixed.iter().any(|(prefix, rules)| is_own(rules) && allows(&format!("{prefix}\0")))
    }

    pub(crate) fn insert(&mut self, acl: Acl) {
        self.remove(acl.id);
        let (patterns, acl) = (self.patterns.entry(acl.resource_type).or_default(), Arc::new(acl));
        if acl.pattern_type != LITERAL {
            *patterns.prefix_lengths.entry(acl.resource_name.len()).or_default() += 1;
        }
        let rules = patterns.like(&acl).entry(acl.resource_name.clone()).or_default();
        let position = rules.partition_point(|other| (&other.principal, other.id) < (&acl.principal, acl.id));
        rules.insert(position, Arc::clone(&acl));
        self.by_id.insert(acl.id, acl);
    }

    pub(crate) fn remove(&mut self, id: Uuid) {
        let Some(acl) = self.by_id.remove(&id) else { return };
        let (name, patterns) = (&acl.resource_name, self.patterns.entry(acl.resource_type).or_default());
        if acl.pattern_type != LITERAL {
            patterns.prefix_lengths.entry(name.len()).and_modify(|count| *count -= 1);
            patterns.prefix_lengths.retain(|_, count| *count > 0);
        }
        let rules = patterns.like(&acl).entry(name.clone()).or_default();
        rules.retain(|other| other.id != id);
        if rules.is_empty() {
            patterns.like(&acl).remove(name);
        }
        self.patterns.retain(|_, patterns| *patterns != Patterns::default());
    }
}

impl Patterns {
    fn like(&mut self, acl: &Acl) -> &mut HashMap<Str, Vec<Arc<Acl>>> {
        if acl.pattern_type == LITERAL { &mut self.literal } else { &mut self.prefixed }
    }
}

fn of_principal<'a>(rules: &'a [Arc<Acl>], principal: &'a str) -> impl Iterator<Item = &'a Arc<Acl>> {
    let first = rules.partition_point(|rule| &*rule.principal < principal);
    rules[first..].iter().take_while(move |rule| rule.principal == principal)
}
