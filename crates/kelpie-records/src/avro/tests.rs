use super::*;
use crate::binary::Malformed;
use crate::wanted::Wanted;

fn decode(schema: &Schema, bytes: &[u8], wanted: &Wanted) -> Result<String, Malformed> {
    let mut out = Vec::new();
    schema.decode(bytes, wanted, &mut out).map(|()| String::from_utf8(out).unwrap())
}

fn whole(schema: &str, bytes: &[u8]) -> Result<String, Malformed> {
    decode(&Schema::parse([], schema).unwrap(), bytes, &Wanted::All)
}

const CHAIN: &str = r#"{"type":"record","name":"Link","namespace":"shop","fields":[
    {"name":"id","type":"long"},
    {"name":"tags","type":{"type":"map","values":{"type":"array","items":"string"}}},
    {"name":"next","type":["null","Link"]}]}"#;

#[test]
fn unions_are_unwrapped_and_logical_types_are_readable() {
    let cases: [(&str, &[u8], &str); _] = [
        (
            CHAIN,
            b"\x02\x02\x02k\x01\x04\x02v\x00\x00\x02\x03\x00\x00",
            r#"{"id":1,"tags":{"k":["v"]},"next":{"id":-2,"tags":{},"next":null}}"#,
        ),
        (r#"{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}"#, b"\x04\x04\xce", "12.30"),
        (r#"{"type":"long","logicalType":"timestamp-millis"}"#, b"\x02", r#""1970-01-01T00:00:00.001Z""#),
        (r#"{"type":"long","logicalType":"date"}"#, b"\x02", "1"),
        (r#"{"type":"enum","name":"E","symbols":["A","B"]}"#, b"\x02", r#""B""#),
        (r#"{"type":"fixed","name":"F","size":2}"#, b"\xff\x00", r#"{"base64":"/wA="}"#),
        (r#""float""#, b"\xcd\xcc\xcc\x3d", "0.1"),
        (r#""float""#, b"\x00\x00\xc0\x7f", r#""NaN""#),
    ];
    for (schema, bytes, expected) in cases {
        assert_eq!(whole(schema, bytes).as_deref(), Ok(expected));
    }
}

#[test]
fn a_reference_supplies_a_name() {
    assert!(Schema::parse([], r#"["null","shop.Link"]"#).unwrap_err().contains("shop.Link"));
    let schema = Schema::parse([CHAIN], r#"["null","shop.Link"]"#).unwrap();
    assert_eq!(decode(&schema, b"\x02\x02\x00\x00", &Wanted::All).as_deref(), Ok(r#"{"id":1,"tags":{},"next":null}"#));
}

#[test]
fn a_few_bytes_cannot_cause_unbounded_work() {
    let endless = r#"{"type":"record","name":"R","fields":[{"name":"r","type":"R"}]}"#;
    assert_eq!(whole(endless, b""), Err(Malformed::TooDeep));
    let symbols =
        format!(r#"{{"type":"record","name":"R","fields":[{{"name":"{}","type":"null"}}]}}"#, "n".repeat(9000));
    let array = format!(r#"{{"type":"array","items":{symbols}}}"#);
    assert_eq!(whole(&array, b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"), Err(Malformed::TooLarge));
}

#[test]
fn wanting_less_refuses_the_same_bytes() {
    let schema = Schema::parse([], CHAIN).unwrap();
    let mut decoded = 0;
    for seed in 0..20_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let bytes: Vec<_> = (0..random.usize(..9)).map(|_| random.choice([0, 0, 0, 1, 2, 2, 0xff]).unwrap()).collect();
        let outcome = decode(&schema, &bytes, &Wanted::All);
        assert_eq!(decode(&schema, &bytes, &Wanted::NO_MEMBERS).err(), outcome.clone().err(), "{bytes:?}");
        decoded += outcome.map_or(0, |json| usize::from(serde_json::from_str::<serde_json::Value>(&json).is_ok()));
    }
    assert!(decoded > 100);
}
