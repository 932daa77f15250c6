use fastrand::Rng;
use kelpie_wire::batch::Record;
use kelpie_wire::{Offset, Timestamp};

use super::*;
use crate::{Conditions, Decoder, Entry, Trouble};

const NAMES: [&str; 9] = ["a", "b_1", "and", "if", "1st", "odd name", "", r#"\"\\(1)\n"#, "größe"];
/// No two are equal, though some are as floats.
const SCALARS: [&str; 12] = [
    "null",
    "true",
    "0",
    "-1.5",
    "9007199254740992",
    "9007199254740993",
    "123456789012345678901234567890",
    r#""0""#,
    r#""""#,
    r#""\\(1) \" ,]} \u0001 注文""#,
    "{}",
    "[]",
];

pub(super) fn record(value: &str) -> Record {
    let value = Some(value.to_owned().into());
    Record { offset: Offset(0), timestamp: Timestamp(0), key: None, value, headers: Vec::new() }
}

pub(super) fn entry(record: &Record) -> Entry<'_> {
    Entry { topic: "orders", partition: 0, record }
}

pub(super) fn verdict(conditions: &Conditions) -> impl Fn(&Record) -> Result<bool, Trouble> + use<> {
    let decoder = Decoder::default();
    let filter = crate::Filter::new(conditions, &decoder).unwrap_or_else(|error| panic!("{conditions:?}: {error}"));
    move |record| filter.test(&mut decoder.session(), entry(record))
}

/// `order` decides only the order of members.
fn document(random: &mut Rng, order: &mut Rng, depth: usize) -> String {
    let mut names = NAMES;
    random.shuffle(&mut names);
    let names = names[..random.usize(1..4)].iter();
    match random.u8(..3) {
        1 if depth > 0 => {
            format!("[{}]", names.map(|_| document(random, order, depth - 1)).collect::<Vec<_>>().join(","))
        }
        2 if depth > 0 => {
            let mut members: Vec<_> =
                names.map(|it| format!("\"{it}\":{}", document(random, order, depth - 1))).collect();
            order.shuffle(&mut members);
            format!("{{{}}}", members.join(","))
        }
        _ => random.choice(SCALARS).unwrap().to_owned(),
    }
}

fn seeded(seed: u64, order: u64) -> String {
    document(&mut Rng::with_seed(seed), &mut Rng::with_seed(order), 3)
}

fn listed(before: &str, after: &str, limit: usize) -> (Vec<String>, bool) {
    let Changes { listed, has_more } = changes(Path::value(), before, after, limit);
    let show = |Change { path, before, after }| {
        format!("{}: {} > {}", path.label(), before.as_deref().unwrap_or("-"), after.as_deref().unwrap_or("-"))
    };
    (listed.into_iter().map(show).collect(), has_more)
}

#[test]
fn a_path_is_jq_and_its_label_is_short() {
    for (path, jq, label) in [
        (Path::value(), ".value", "value"),
        (Path::key().member("id"), ".key.id", "key.id"),
        (Path::value().member("items").item(0).member("sku"), ".value.items[0].sku", "items[0].sku"),
        (Path::value().member("odd name"), r#".value["odd name"]"#, r#"value["odd name"]"#),
        (Path::value().item(2), ".value[2]", "value[2]"),
    ] {
        assert_eq!((&*path.to_string(), &*path.label()), (jq, label));
    }
    let cents = Path::value().member("cents");
    assert_eq!(cents.condition("5").unwrap(), ".value.cents == 5");
    assert_eq!(cents.condition(&"1".repeat(201)), None);
}

#[test]
fn a_condition_matches_just_the_records_that_have_its_leaf() {
    let documents: Vec<_> = (0..60).map(|seed| seeded(seed, 0)).collect();
    for (path, leaf) in documents.iter().flat_map(|own| leaves(Path::value(), own)) {
        let verdict = verdict(&Conditions { wheres: vec![path.condition(leaf).unwrap()], ..Conditions::default() });
        for other in &documents {
            let found = leaves(Path::value(), other).find(|(at, _)| *at == path).map(|(_, found)| found);
            let is_match = match verdict(&record(other)) {
                // That is no match, and leaves a search's answer whole.
                Err(Trouble::Failed(_)) => false,
                outcome => outcome.unwrap(),
            };
            assert_eq!(is_match, found == Some(leaf), "{path} == {leaf} on {other}");
        }
    }
}

#[test]
fn values_have_changes_just_if_their_leaves_differ() {
    let sorted = |text| leaves(Path::value(), text).collect::<std::collections::BTreeSet<_>>();
    let pairs: Vec<_> = (0..500).map(|seed| (seeded(seed, 1), seeded(seed + seed % 2, 2))).collect();
    for (before, after) in &pairs {
        assert_eq!(listed(before, after, 9).0.is_empty(), sorted(before) == sorted(after), "{before} {after}");
    }
}

#[test]
fn changes_are_listed_up_to_a_limit() {
    let (before, after) = (r#"{"a":1.50,"b":[1,2],"c":null,"d":{}}"#, r#"{"e":0,"d":[],"b":[1,3,4],"a":15e-1}"#);
    let all = ["b[1]: 2 > 3", "b[2]: - > 4", "c: null > -", "d: {} > []", "e: - > 0"].map(String::from);
    assert_eq!(listed(before, after, 5), (all.to_vec(), false));
    assert_eq!(listed(before, after, 4), (all[..4].to_vec(), true));
}

#[test]
fn size_and_depth_are_bounded() {
    let nested = |leaf| format!("{}{leaf}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(leaves(Path::value(), &nested(1)).map(|(path, _)| path.depth()).collect::<Vec<_>>(), [MAX_DEPTH]);
    let deep = changes(Path::value(), &nested(1), &nested(2), 9).listed;
    assert_eq!(deep[0].after.as_ref().unwrap().chars().count(), 200);

    let wide = |item: &str| format!("[{}0]", item.repeat(5_000_000));
    assert_eq!(leaves(Path::value(), &wide("1,")).nth(11), Some((Path::value().item(11), "1")));
    assert!(listed(&wide("1,"), &wide("2,"), 9).1);
}

#[test]
fn text_is_cut_between_characters() {
    assert_eq!([3, 4, 5].map(|max| cut("größe", max)), ["gr…", "grö…", "größe"]);
}
