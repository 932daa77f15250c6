use std::net::IpAddr;

use kelpie_wire::Uuid;
use kelpie_wire::messages::delete_acls;

use super::*;

const HERE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(10, 1, 2, 3));

fn rule(permission_type: i8, operation: Operation, pattern_type: i8, name: &str) -> Acl {
    let (resource_name, principal, host) = (name.into(), "User:a".into(), "*".into());
    let operation = operation as i8;
    Acl { id: Uuid::ZERO, resource_type: 2, resource_name, pattern_type, principal, host, operation, permission_type }
}

fn acls(rules: impl IntoIterator<Item = Acl>) -> Acls {
    let mut acls = Acls::default();
    rules.into_iter().zip(1..).for_each(|(rule, id)| acls.insert(Acl { id: Uuid([id; 16]), ..rule }));
    acls
}

#[test]
fn the_index_agrees_with_a_scan_of_every_rule() {
    use Operation::{Describe, Read, Write};
    let (mut random, mut indexed, mut all) = (fastrand::Rng::with_seed(1), Acls::default(), Vec::<Acl>::new());
    let names = ["*", "a", "ab", "abc", "b", "é", "éa"];
    for _ in 0..3000 {
        if random.usize(..12) < all.len() {
            indexed.remove(all.swap_remove(random.usize(..all.len())).id);
        } else {
            let (operation, name) = (random.choice([Read, Write, Describe]).unwrap(), random.choice(names).unwrap());
            all.push(Acl {
                id: Uuid::random(&mut random),
                resource_type: random.i8(2..=3),
                principal: random.choice(["User:a", "User:b", "User:*"]).unwrap().into(),
                host: random.choice(["*", "10.1.2.3", "10.9.9.9"]).unwrap().into(),
                ..rule(random.i8(DENY..=ALLOW), operation, random.i8(LITERAL..=PREFIXED), name)
            });
            indexed.insert(all[all.len() - 1].clone());
        }
        let name = random.choice(names).unwrap();
        let about: Vec<_> = all.iter().filter(|rule| rule.resource_type == 2 && rule.covers(name)).collect();
        let says = |permission, operations: &[Operation]| {
            let mut own = about.iter().filter(|rule| rule.principal != "User:b" && rule.host != "10.9.9.9");
            own.any(|it| it.permission_type == permission && operations.iter().any(|&op| op as i8 == it.operation))
        };
        let AclMatch { allowed, has_rules } = indexed.evaluate("User:a", HERE, Resource::Topic(name));
        assert_eq!(has_rules, !about.is_empty());
        assert_eq!(allowed.has(Read), says(ALLOW, &[Read]) && !says(DENY, &[Read]));
        assert_eq!(allowed.has(Describe), says(ALLOW, &[Read, Write, Describe]) && !says(DENY, &[Describe]));
    }
    all.iter().for_each(|rule| indexed.remove(rule.id));
    assert_eq!(indexed, Acls::default());
}

#[test]
fn a_write_to_some_topic_needs_an_allowance_that_no_denial_covers() {
    let [allow, deny] =
        [ALLOW, DENY].map(|permission| move |pattern, name| rule(permission, Operation::Write, pattern, name));
    for (rules, expected) in [
        (vec![allow(LITERAL, "orders")], true),
        (vec![allow(LITERAL, "orders"), deny(PREFIXED, "ord")], false),
        (vec![allow(PREFIXED, "ord"), deny(LITERAL, "orders")], true),
        (vec![allow(PREFIXED, "ord"), deny(LITERAL, "ord")], true),
        (vec![allow(PREFIXED, "ord"), deny(LITERAL, "*")], false),
        (vec![allow(LITERAL, "*"), deny(PREFIXED, "ord")], true),
    ] {
        assert_eq!(acls(rules.clone()).allow_on_some_topic("User:a", HERE, Operation::Write), expected, "{rules:?}");
    }
}

#[test]
fn hosts_are_addresses_or_ranges() {
    for (written, client, expected) in [
        ("10.0.0.0/8", "10.1.2.3", true),
        ("10.0.0.0/16", "10.1.2.3", false),
        ("0.0.0.0/0", "10.1.2.3", true),
        ("0.0.0.0/0", "::1", false),
        ("::/0", "fe80::1", true),
        ("0:0:0:0:0:0:0:1", "::1", true),
        ("localhost", "127.0.0.1", false),
    ] {
        assert_eq!(host::includes(written, client.parse().unwrap()), expected, "{written} {client}");
    }
    assert!(["10.0.0.0/33", "10.0.0.0/", "a/8"].iter().all(|written| !host::is_well_formed(written)));
}

#[test]
fn a_match_filter_finds_every_rule_that_bears_on_a_name() {
    let patterns = [(LITERAL, "orders"), (LITERAL, "*"), (PREFIXED, "ord"), (PREFIXED, "orders"), (LITERAL, "ord")];
    let found = |pattern_type_filter| {
        let asked = delete_acls::Filter {
            resource_type_filter: ANY,
            resource_name_filter: Some("orders".into()),
            pattern_type_filter,
            operation: ANY,
            permission_type: ANY,
            ..Default::default()
        };
        let filter = Filter::new(&asked)?;
        Ok(patterns.map(|(pattern, name)| u8::from(filter.matches(&rule(ALLOW, Operation::Read, pattern, name)))))
    };
    assert_eq!([1, 2, 3].map(found), [Ok::<_, &str>([1, 0, 0, 1, 0]), Ok([1, 1, 1, 1, 0]), Ok([1, 0, 0, 0, 0])]);
    assert!(found(0).is_err());
}
