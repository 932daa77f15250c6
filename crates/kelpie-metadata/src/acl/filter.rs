//! Choosing rules to describe or delete.

use kelpie_wire::Str;
use kelpie_wire::messages::delete_acls;

use super::{ALLOW, ANY, Acl, LAST_OPERATION, LAST_RESOURCE_TYPE, PREFIXED};

/// The pattern type that asks for every rule which bears on a name (KIP-290).
const MATCH: i8 = 2;

/// A filter whose numbers all mean something.
#[derive(Debug)]
pub struct Filter<'a>(&'a delete_acls::Filter);

impl<'a> Filter<'a> {
    /// The error is for the one who wrote it.
    pub fn new(asked: &'a delete_acls::Filter) -> Result<Self, &'static str> {
        let limits = [
            (asked.resource_type_filter, LAST_RESOURCE_TYPE),
            (asked.pattern_type_filter, PREFIXED),
            (asked.operation, LAST_OPERATION),
            (asked.permission_type, ALLOW),
        ];
        let is_known = limits.into_iter().all(|(number, last)| (ANY..=last).contains(&number));
        is_known.then_some(Self(asked)).ok_or("The filter has an unknown resource, pattern, operation or permission.")
    }

    /// Whether it chooses the rule.
    pub fn matches(&self, acl: &Acl) -> bool {
        let Self(asked) = self;
        let number = |wanted: i8, found: i8| wanted == ANY || wanted == found;
        let text = |wanted: &Option<Str>, found: &Str| wanted.as_ref().is_none_or(|wanted| wanted == found);
        let pattern = match asked.pattern_type_filter {
            MATCH => asked.resource_name_filter.as_ref().is_none_or(|name| acl.covers(name)),
            other => number(other, acl.pattern_type) && text(&asked.resource_name_filter, &acl.resource_name),
        };
        pattern
            && number(asked.resource_type_filter, acl.resource_type)
            && text(&asked.principal_filter, &acl.principal)
            && text(&asked.host_filter, &acl.host)
            && number(asked.operation, acl.operation)
            && number(asked.permission_type, acl.permission_type)
    }
}
