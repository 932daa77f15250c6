use fastrand::Rng;
use kelpie_wire::batch::Record;
use serde_json::{Value, json};

use super::*;
use crate::fields::Filter;
use crate::fields::tests::{entry, record, verdict};
use crate::{Conditions, Decoder};

const RECORDS: usize = 400;

/// Orders whose fields are as alike as chance makes them, with a random id and a counter.
fn order(random: &mut Rng, number: usize) -> Value {
    let items: Vec<_> = (0..random.usize(1..4)).map(|_| json!({"sku": format!("sku-{}", random.u8(..9))})).collect();
    json!({
        "id": format!("{:x}", random.u128(..)),
        "number": number,
        "cents": random.u32(1..=10_000),
        "region": random.choice(["eu", "us", "asia"]),
        "customer": {"tier": random.u8(..3), "name": format!("c{}", random.u16(..500))},
        "items": items,
    })
}

/// Each side's records, and their differences. `change` is applied to 70% of the inside.
fn contrast(seed: u64, change: impl Fn(&mut Rng, &mut Value, &mut Record)) -> ([Vec<Record>; 2], Vec<Difference>) {
    let (mut random, decoder, mut contrast) = (Rng::with_seed(seed), Decoder::default(), Contrast::default());
    let sides = [(Side::Inside, RECORDS), (Side::Outside, 0)].map(|(side, first)| {
        let add = |number| {
            let (mut value, mut rest) = (order(&mut random, number), record(""));
            rest.key = Some(format!("order-{number}").into());
            if side == Side::Inside && number % 10 < 7 {
                change(&mut random, &mut value, &mut rest);
            }
            let record = Record { value: Some(value.to_string().into()), ..rest };
            contrast.add(side, &mut decoder.session(), entry(&record));
            record
        };
        (first..first + RECORDS).map(add).collect()
    });
    (sides, contrast.ranked())
}

fn share_matching(filter: &Filter, records: &[Record]) -> f64 {
    let conditions = match filter.clone() {
        Filter::Where(text) => Conditions { wheres: vec![text], ..Conditions::default() },
        Filter::Header(text) => Conditions { headers: vec![text], ..Conditions::default() },
        Filter::Key(text) => Conditions { key: Some(text), ..Conditions::default() },
        Filter::Partition(_) => panic!("all are in one partition"),
    };
    let verdict = verdict(&conditions);
    records.iter().filter(|record| verdict(record).unwrap()).count() as f64 / records.len() as f64
}

#[test]
fn sides_that_differ_only_by_chance_and_in_their_ids_have_no_differences() {
    for seed in 0..20 {
        assert_eq!(contrast(seed, |_, _, _| {}).1, [], "seed {seed}");
    }
}

#[test]
fn a_change_is_told_once_with_a_filter_that_finds_its_shares() {
    type Change = fn(&mut Rng, &mut Value, &mut Record);
    let cases: [(&str, Change); _] = [
        ("cents: null", |_, value, _| value["cents"] = Value::Null),
        ("cents: missing", |_, value, _| _ = value.as_object_mut().unwrap().remove("cents")),
        ("cents: over 10000", |random, value, _| value["cents"] = random.u32(50_000..900_000).into()),
        ("cents: under", |random, value, _| value["cents"] = random.i32(-9000..0).into()),
        ("cents: any string", |_, value, _| value["cents"] = value["cents"].to_string().into()),
        ("customer: null", |_, value, _| value["customer"] = Value::Null),
        ("trace: present", |random, value, _| value["trace"] = json!({"id": random.u64(..).to_string()})),
        (r#"items[].sku: "gift""#, |_, value, _| value["items"].as_array_mut().unwrap().push(json!({"sku": "gift"}))),
        ("header app: 2.1", |_, _, record| record.headers.push(("app".into(), Some("2.1".into())))),
        ("header retry: present", |_, _, record| record.headers.push(("retry".into(), None))),
        ("key: hot", |_, _, record| record.key = Some("hot".into())),
        ("key: missing", |_, _, record| record.key = None),
    ];
    for (seed, (expected, change)) in (0..2).flat_map(|seed| cases.map(|case| (seed, case))) {
        let (sides, ranked) = contrast(seed, change);
        let [Difference { field, inside, outside }] = &ranked[..] else { panic!("{expected}: {ranked:#?}") };
        assert!(format!("{}: {}", field.label, field.value).starts_with(expected), "{expected}: {field:?}");
        let found = sides.map(|records| share_matching(field.filter.as_ref().unwrap(), &records));
        assert_eq!(found, [*inside, *outside], "{field:?}");
    }
}

#[test]
fn ids_as_names_and_as_values_crowd_nothing_out() {
    let (_, ranked) = contrast(0, |random, value, _| {
        value["cents"] = Value::Null;
        (0..100).for_each(|_| value[format!("a{}", random.u64(..))] = random.u64(..).to_string().into());
    });
    let told: Vec<_> = ranked.iter().map(|it| (&*it.field.label, &*it.field.value, it.inside, it.outside)).collect();
    assert_eq!(told, [("cents", "null", 0.7, 0.0)]);
}

#[test]
fn an_empty_side_or_a_single_record_tells_nothing() {
    let (decoder, mut contrast) = (Decoder::default(), Contrast::default());
    (0..1000).for_each(|_| contrast.add(Side::Outside, &mut decoder.session(), entry(&record(r#"{"a":1}"#))));
    assert_eq!(contrast.ranked(), []);
    contrast.add(Side::Inside, &mut decoder.session(), entry(&record(r#"{"a":1,"id":"x"}"#)));
    assert_eq!(contrast.ranked(), []);
}
