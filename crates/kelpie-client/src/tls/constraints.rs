//! Name constraints: the names that a CA may vouch for (RFC 5280, section 4.2.1.10).

use std::mem::discriminant;
use std::net::IpAddr;

use ureq::http::Uri;
use x509_parser::prelude::{GeneralName, GeneralSubtree, X509Certificate};

use super::names::Name;
use super::refusal::Refusal;

/// The most that a certificate's names times a CA's constraints may come to.
const MAX_COMPARISONS: usize = 100_000;

/// All the names that a certificate claims.
pub(super) fn names<'a>(certificate: &'a X509Certificate<'_>) -> Result<Vec<GeneralName<'a>>, Refusal> {
    let subject = certificate.subject();
    let mut names = certificate.subject_alternative_name()?.map_or(vec![], |it| it.value.general_names.clone());
    if names.is_empty() {
        names.extend(subject.iter_email().filter_map(|email| email.as_str().ok()).map(GeneralName::RFC822Name));
    }
    if subject.iter().next().is_some() {
        names.push(GeneralName::DirectoryName(subject.clone()));
    }
    Ok(names)
}

/// The last common name, if it looks like a host's and no other name is one.
pub(super) fn host_in_common_name<'a>(
    certificate: &'a X509Certificate<'_>,
    names: &[GeneralName<'_>],
) -> Option<GeneralName<'a>> {
    let name = certificate.subject().iter_common_name().last()?.as_str().ok()?;
    let is_host = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    let has_host = names.iter().any(|name| matches!(name, GeneralName::DNSName(_)));
    (is_host && !has_host && name.parse::<IpAddr>().is_err()).then_some(GeneralName::DNSName(name))
}

/// A name is bound only by the constraints of its own kind.
pub(super) fn check(issuer: &X509Certificate<'_>, names: &[GeneralName<'_>]) -> Result<(), Refusal> {
    let Some(constraints) = issuer.name_constraints()? else { return Ok(()) };
    let permitted = constraints.value.permitted_subtrees.as_deref().unwrap_or_default();
    let excluded = constraints.value.excluded_subtrees.as_deref().unwrap_or_default();
    // The parser leaves out a list that it cannot read.
    let count = permitted.len() + excluded.len();
    if count == 0 || count.saturating_mul(names.len()) > MAX_COMPARISONS {
        return Err(Refusal::Malformed);
    }
    let is_allowed = |name: &GeneralName<'_>| {
        let permitted = compare(name, permitted);
        let excluded = compare(name, excluded);
        !matches!(name, GeneralName::Invalid(..))
            && (permitted.is_empty() || permitted.contains(&Some(true)))
            && excluded.iter().all(|&is_within| is_within == Some(false))
    };
    if names.iter().all(is_allowed) { Ok(()) } else { Err(Refusal::NameNotAllowed) }
}

/// For each subtree of the name's kind, whether the name is within it.
fn compare<'a>(name: &GeneralName<'a>, subtrees: &[GeneralSubtree<'a>]) -> Vec<Option<bool>> {
    let bases = subtrees.iter().map(|subtree| &subtree.base);
    bases.filter(|base| discriminant(*base) == discriminant(name)).map(|base| is_within(name, base)).collect()
}

/// `None` where that cannot be told, which satisfies neither a permission nor an exclusion.
fn is_within(name: &GeneralName<'_>, base: &GeneralName<'_>) -> Option<bool> {
    use GeneralName::{DNSName, DirectoryName, IPAddress, RFC822Name, URI};
    Some(match (name, base) {
        (DirectoryName(name), DirectoryName(base)) => Name::new(name).is_under(&Name::new(base)),
        (DNSName(host), DNSName(base)) => base.is_empty() || is_at(host, base) || is_at(host, &format!(".{base}")),
        (RFC822Name(mailbox), RFC822Name(base)) if base.contains('@') => mailbox.eq_ignore_ascii_case(base),
        (RFC822Name(mailbox), RFC822Name(base)) => is_at(mailbox.rsplit_once('@')?.1, base),
        (URI(uri), URI(base)) => is_at(uri.parse::<Uri>().ok()?.host()?, base),
        (IPAddress(address), IPAddress(range)) => {
            let (network, mask) = range.split_at(range.len() / 2);
            let mut bytes = address.iter().zip(network).zip(mask);
            address.len() == network.len() && bytes.all(|((own, network), mask)| (own ^ network) & mask == 0)
        }
        _ => return None,
    })
}

/// A base is one host, or with a leading dot, any host in that domain.
fn is_at(host: &str, base: &str) -> bool {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    let base = base.to_ascii_lowercase();
    if base.starts_with('.') { host.ends_with(&base) } else { host == base }
}

#[cfg(test)]
mod tests {
    use GeneralName::{DNSName, IPAddress, RFC822Name, URI};

    use super::*;

    #[test]
    fn each_kind_of_name_has_its_own_subtrees() {
        let network = IPAddress(&[10, 1, 0, 0, 255, 255, 0, 0]);
        for (name, base, expected) in [
            (DNSName("Example.com"), DNSName("example.COM"), Some(true)),
            (DNSName("a.b.example.com."), DNSName("example.com"), Some(true)),
            (DNSName("badexample.com"), DNSName("example.com"), Some(false)),
            (DNSName("example.com"), DNSName(".example.com"), Some(false)),
            (DNSName("example.com"), DNSName(""), Some(true)),
            (RFC822Name("a@example.com"), RFC822Name("example.com"), Some(true)),
            (RFC822Name("a@b.example.com"), RFC822Name("example.com"), Some(false)),
            (RFC822Name("a@example.com"), RFC822Name("b@example.com"), Some(false)),
            (RFC822Name("example.com"), RFC822Name("example.com"), None),
            (URI("spiffe://a.example.com/billing"), URI(".example.com"), Some(true)),
            (URI("spiffe://example.com@other.com/"), URI("example.com"), Some(false)),
            (URI("/billing"), URI("example.com"), None),
            (IPAddress(&[10, 1, 2, 3]), network.clone(), Some(true)),
            (IPAddress(&[10, 2, 2, 3]), network.clone(), Some(false)),
            (IPAddress(&[10, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]), network, Some(false)),
        ] {
            assert_eq!(is_within(&name, &base), expected, "{name} in {base}");
        }
    }
}
