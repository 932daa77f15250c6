//! ACLs and quotas.

use kelpie_client::QuotaEntity;
use kelpie_client::acl::Acl;

use crate::size;

/// An ACL in one line, as in `Allow User:alice Read on Topic orders (Literal) from *`.
pub fn acl(Acl { principal, resource, permission, operation, host }: &Acl) -> String {
    let resource = format!("{} {} ({})", resource.resource_type, resource.name, resource.pattern_type);
    format!("{permission} {principal} {operation} on {resource} from {host}")
}

/// Whom a quota is for, as in `user alice with the default client-id`.
pub fn entity(entity: &QuotaEntity) -> String {
    let parts = entity.iter().rev().map(|(kind, name)| match name {
        Some(name) => format!("{kind} {name}"),
        None => format!("the default {kind}"),
    });
    parts.collect::<Vec<_>>().join(" with ")
}

/// Whether a quota counts bytes a second.
pub fn is_byte_rate(key: &str) -> bool {
    key.ends_with("_byte_rate")
}

/// A quota's value with its unit, if it is a rate of bytes.
pub fn byte_rate(key: &str, value: f64) -> Option<String> {
    is_byte_rate(key).then(|| format!("{}/s", size(value as u64)))
}
