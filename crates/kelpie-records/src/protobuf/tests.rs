use super::*;
use crate::binary::Malformed;
use crate::wanted::Wanted;

const SHOP: &str = r#"
    syntax = "proto3";
    package shop;
    import "confluent/meta.proto";
    import "confluent/type/decimal.proto";
    import "google/protobuf/struct.proto";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    message Order {
      map<int32, Line> lines = 3;
      message Line { sint64 cents = 1 [(confluent.field_meta) = { doc: "x" }]; }
      enum State { NEW = 0; PAID = 1; }
      uint64 order_id = 1;
      State state = 2;
      repeated int32 sizes = 4;
      oneof payment { string card = 5; Order credit = 6; }
    }
    message Refund {
      google.protobuf.Timestamp at = 1;
      confluent.type.Decimal amount = 2;
      google.protobuf.Int32Value tries = 3;
      google.protobuf.Struct extra = 4;
    }"#;

fn schema(text: &'static str) -> Result<Schema, String> {
    compile("main.proto", Box::new(move |name| (name == "main.proto").then(|| text.to_owned())))
}

fn decode(schema: &Schema, message: &str, bytes: &[u8], wanted: &Wanted) -> Result<String, Malformed> {
    let mut out = Vec::new();
    schema.decode(schema.named(message).unwrap(), bytes, wanted, &mut out).map(|()| String::from_utf8(out).unwrap())
}

#[test]
fn messages_read_as_their_file_names_them() {
    let schema = schema(SHOP).unwrap();
    let cases: [(&str, &[u8], &str); _] = [
        ("Order", b"", r#"{"order_id":0,"state":"NEW","lines":{},"sizes":[]}"#),
        (
            "shop.Order",
            b"\x32\x00\x2a\x01c\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x10\x07\x22\x02\x01\x02\x20\x03\x1a\x06\x08\x09\x12\x02\x08\x01\x4a\x03new",
            r#"{"order_id":18446744073709551615,"state":7,"lines":{"9":{"cents":-1}},"sizes":[1,2,3],"card":"c","9":"new"}"#,
        ),
        (
            "Refund",
            b"\x0a\x02\x08\x01\x0a\x04\x10\xc0\x84\x3d\x12\x06\x0a\x02\x04\xce\x18\x02\x1a\x00\x22\x09\x0a\x07\x0a\x01k\x12\x02\x20\x01",
            r#"{"at":"1970-01-01T00:00:01.001Z","amount":12.30,"tries":0,"extra":{"k":true}}"#,
        ),
    ];
    for (message, bytes, expected) in cases {
        assert_eq!(decode(&schema, message, bytes, &Wanted::All).as_deref(), Ok(expected));
    }
}

#[test]
fn indexes_lead_to_a_message_however_maps_are_counted() {
    let schema = schema(SHOP).unwrap();
    let cases: [(&[u8], _); _] = [
        (b"\x00", Some("Order")),
        (b"\x02\x02", Some("Refund")),
        (b"\x04\x00\x00", Some("shop.Order.Line")),
        (b"\x04\x00\x02", Some("shop.Order.Line")),
        (b"\x02\x04", None),
        (b"\x01", None),
    ];
    for (mut indexes, expected) in cases {
        assert_eq!(schema.indexed(&mut indexes), Ok(expected.and_then(|name| schema.named(name))));
    }
}

#[test]
fn only_one_message_that_holds_the_others_is_the_outermost() {
    assert_eq!(schema(SHOP).unwrap().outermost(), None);
    let nested = schema("syntax = 'proto3'; message Line {} message Order { Line line = 1; Order next = 2; }").unwrap();
    assert_eq!(nested.outermost(), nested.named("Order"));
}

#[test]
fn a_mistake_is_named() {
    assert!(schema("syntax = 'proto3';\nmessage {").unwrap_err().contains("main.proto:2:"));
    assert!(schema("syntax = 'proto3'; import 'gone.proto';").unwrap_err().contains("gone.proto"));
}

#[test]
fn any_bytes_give_json_or_the_same_refusal_whatever_is_wanted() {
    let schema = schema(SHOP).unwrap();
    for seed in 0..20_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let alphabet = *b"\x00\x01\x02\x02\x04\x08\x0a\x0b\x0c\x12\x1a\x22\x2a\x32\xff";
        let bytes: Vec<_> = (0..random.usize(..9)).map(|_| random.choice(alphabet).unwrap()).collect();
        let message = if random.bool() { "Order" } else { "Refund" };
        let outcome = decode(&schema, message, &bytes, &Wanted::All);
        assert_eq!(decode(&schema, message, &bytes, &Wanted::NO_MEMBERS).err(), outcome.clone().err(), "{bytes:?}");
        outcome.iter().for_each(|json| _ = serde_json::from_str::<serde_json::Value>(json).unwrap());
    }
}
