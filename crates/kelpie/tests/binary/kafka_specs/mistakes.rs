//! The check catches each kind of mistake, shown on a made-up message.

use kelpie_wire::schema::MessageSchema;
use kelpie_wire::{Message, NodeId, Str};

use super::compare::{Tags, differences};
use super::spec::Spec;

#[derive(Message)]
#[message(versions = 0..=2, flexible = 2)]
struct Muster {
    #[field(null_since = 1)]
    paddock: Option<Str>,
    mobs: Vec<Mob>,
    #[field(since = 2, tag = 0)]
    dog: Dog,
}

#[derive(Message)]
struct Mob {
    head_count: i32,
    #[field(since = 1, default = i32::MAX)]
    limit: i32,
}

#[derive(Message, PartialEq)]
struct Dog {
    id: Option<NodeId>,
}

const SPEC: &str = r#"
// A comment.
{ "name": "Muster", "validVersions": "0-3", "flexibleVersions": "2+",
  "fields": [
    { "name": "Paddock", "type": "string", "versions": "0+", "nullableVersions": "1+" },
    { "name": "Mobs", "type": "[]Mob", "versions": "0+", "fields": [
      { "name": "HeadCount", "type": "int32", "versions": "0+", "default": "7" },
      { "name": "Limit", "type": "int32", "versions": "1+", "default": "0x7fffffff" } ] },
    { "name": "Dog", "type": "Dog", "versions": "2+", "taggedVersions": "2+", "tag": 0 },
    { "name": "Later", "type": "bool", "versions": "3+" } ],
  "commonStructs": [ { "name": "Dog", "fields": [ { "name": "Id", "type": "int32", "versions": "2+", "default": -1 } ] } ] }
"#;

fn against(spec: &str, tags: Tags) -> String {
    differences(&MessageSchema::of::<Muster>(), &Spec::parse(spec), tags).join("\n")
}

#[test]
fn a_faithful_declaration_has_no_differences() {
    assert_eq!(against(SPEC, Tags::All), "");
}

#[test]
fn every_kind_of_mistake_is_named() {
    for (right, wrong, expected) in [
        (r#""0-3""#, r#""1-3""#, "Muster: exists is true, and Kafka has false in [0]"),
        (r#""flexibleVersions": "2+""#, r#""flexibleVersions": "1+""#, "Muster: flexible is false"),
        (r#""versions": "3+""#, r#""versions": "2+""#, r#"Kafka has ["paddock", "mobs", "dog", "later"] in [2]"#),
        (r#""1+", "default""#, r#""1", "default""#, r#"Kafka has ["headcount"] in [2]"#),
        ("Id", "Name", "Muster.dog: the list of fields"),
        (r#""string""#, r#""bytes""#, "Muster.paddock: the type"),
        ("[]Mob", "Mob", "Muster.mobs: the type"),
        (r#""nullableVersions": "1+""#, r#""nullableVersions": "0+""#, "Muster.paddock: nullable is false"),
        (r#""tag": 0"#, r#""tag": 1"#, "Muster.dog: the tag"),
        ("0x7fffffff", "0", "Muster.mobs.limit: the default"),
        (r#""default": -1"#, r#""default": 0"#, "Muster.dog.id: the default"),
    ] {
        let found = against(&SPEC.replace(right, wrong), Tags::All);
        assert!(found.contains(expected) && found.lines().count() == 1, "{wrong} gave: {found}");
    }
}

#[test]
fn only_a_tagged_field_may_go_unused() {
    let plain = SPEC.replace(r#""versions": "3+""#, r#""versions": "2+""#);
    let tagged = SPEC.replace(r#""versions": "3+""#, r#""versions": "2+", "taggedVersions": "2+", "tag": 1"#);
    assert_eq!(against(&tagged, Tags::OnlyThoseUsed), "");
    assert_ne!(against(&tagged, Tags::All), "");
    assert_ne!(against(&plain, Tags::OnlyThoseUsed), "");
}

#[test]
fn the_order_of_fields_counts() {
    let mut spec = Spec::parse(SPEC);
    spec.fields.swap(0, 1);
    assert!(differences(&MessageSchema::of::<Muster>(), &spec, Tags::All)[0].starts_with("Muster: the list of fields"));
}
