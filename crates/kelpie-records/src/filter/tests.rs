use fastrand::Rng;
use kelpie_wire::batch::Record;
use kelpie_wire::messages::find_candidates::key_traits;
use kelpie_wire::{Offset, Timestamp};
use serde_json::json;

use super::*;
use crate::Format;
use crate::registry::tests::schemas;

fn record(key: &[u8], value: Option<&[u8]>) -> Record {
    let (key, value) = (Some(Bytes::copy_from_slice(key)), value.map(Bytes::copy_from_slice));
    Record {
        offset: Offset(7),
        timestamp: Timestamp(0),
        key,
        value,
        headers: vec![("cause".into(), Some("timeout".into()))],
    }
}

fn entry(record: &Record) -> Entry<'_> {
    Entry { topic: "orders", partition: 0, record }
}

/// Conditions as options, such as `key 4515 & text a`.
fn conditions(options: &str) -> Conditions {
    let mut conditions = Conditions::default();
    for (option, operand) in options.split(" & ").map(|option| option.split_once(' ').unwrap()) {
        match option {
            "text" | "text-i" => conditions.texts.push(operand.into()),
            "regex" => conditions.regexes.push(operand.into()),
            "key" => conditions.key = Some(operand.into()),
            "header" => conditions.headers.push(operand.into()),
            _ => conditions.wheres.push(operand.into()),
        }
        conditions.ignores_case |= option == "text-i";
    }
    conditions
}

/// What a search would make of an outcome.
fn verdict(outcome: Result<bool, Trouble>) -> &'static str {
    match outcome {
        Ok(true) => "match",
        Ok(false) => "no",
        Err(Trouble::Failed(_) | Trouble::Unshown(_)) => "failed",
        Err(Trouble::Undecodable(_)) => "undecodable",
    }
}

#[test]
fn records_are_matched_by_meaning() {
    const FRAMED: &[u8] = b"\0\0\0\0\x09x";
    let cases: [(&str, &[u8], &[u8], &str); _] = [
        ("text Zürich", b"", br#"{"city": "Z\u00fcrich"}"#, "match"),
        ("text-i ZÜRICH", b"", br#""Z\u00fcrich""#, "match"),
        (r#"text "a":4515}"#, b"", br#"{ "a" : 4.515e3 }"#, "match"),
        ("text u00fc", b"", br#""Z\u00fcrich""#, "no"),
        ("regex ^time", b"", b"", "match"),
        ("header cause=timeout & header cause", b"", b"", "match"),
        ("header cause=time", b"", b"", "no"),
        ("key 4515", b"4515", b"", "match"),
        ("key 4515", b"45150", b"", "no"),
        ("key 4515", b"\0\0\x11\xa3", b"", "undecodable"),
        (r#"key {"b":2, "a":1}"#, br#"{"a":1.0,"b":2}"#, b"", "match"),
        ("where .value.n == 1", b"", br#"{"n":1e0}"#, "match"),
        ("where .value.n == 9007199254740993", b"", br#"{"n":9007199254740992}"#, "no"),
        ("where .value.n == 1", b"", b"plain", "failed"),
        ("where .value.n == 1", b"", br#"{"n":1"#, "failed"),
        ("where .value.n == 1", b"", b"{\"n\":1,\"a\":\"caf\xe9\"}", "failed"),
        ("where .value.n > 1", b"", br#"{"n":1.000000000000000001}"#, "match"),
        ("where .value.n | IN(1, 2)", b"", br#"{"n":2}"#, "match"),
        ("key 20000000", b"\x01\x31\x2d\0", b"", "undecodable"),
        ("where halt", b"", b"", "failed"),
        ("where .value.n == 1", b"", FRAMED, "undecodable"),
        ("text y", b"", FRAMED, "undecodable"),
        ("text y & where .offset == 8", b"", FRAMED, "no"),
        ("key a", b"a", FRAMED, "match"),
    ];
    for (options, key, value, expected) in cases {
        let decoder = Decoder::default();
        let filter = Filter::new(&conditions(options), &decoder).unwrap();
        assert_eq!(
            verdict(filter.test(&mut decoder.session(), entry(&record(key, Some(value))))),
            expected,
            "{options}"
        );
    }
}

#[test]
fn a_filter_that_would_mislead_is_refused() {
    for (options, expected) in [
        ("text ", "--text is empty"),
        ("regex (", "unclosed group"),
        ("where .cents > 1", "did you mean .value.cents?"),
        ("where .value.a == paid", "the filter paid is not defined"),
        ("where .value.a = 3", "write =="),
        ("where .offset > 1 and (.value | .a = 3)", "write =="),
        ("where .key == 4515", "write \"4515\""),
        ("where .value.a == “paid”", "straight double quotes"),
        ("where .value.a ==", "at the end"),
    ] {
        let error = Filter::new(&conditions(options), &Decoder::default()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// JSON with few meanings and many spellings.
fn document(random: &mut Rng, depth: u32) -> String {
    const SCALARS: &[&str] = &[
        "1",
        "1e0",
        "1.0",
        "-1",
        "10",
        "1E+1",
        "0.1e2",
        "1.5",
        "-0",
        "9007199254740993",
        "9007199254740993.0",
        "null",
        "true",
        r#""ü""#,
        r#""\u00fc""#,
        r#""Ü""#,
        r#""a b""#,
        r#""a\u0020b""#,
        r#""1""#,
        r#""a\"b""#,
        r#""a\nb""#,
        r#""\/""#,
    ];
    let space = pick(random, &["", "", " ", "\n"]);
    let kind = random.u32(..depth + 1);
    let mut parts = Vec::new();
    for _ in 0..if kind == 0 { 0 } else { random.usize(..4) } {
        let name = if kind == 1 { "" } else { pick(random, &[r#""a":"#, r#""\u0061" :"#, r#""b":"#, r#""ü":"#]) };
        parts.push(format!("{space}{name}{space}{}{space}", document(random, depth - 1)));
    }
    match kind {
        0 => pick(random, SCALARS).to_owned(),
        1 => format!("[{}]", parts.join(",")),
        _ => format!("{{{}}}", parts.join(",")),
    }
}

fn payload(random: &mut Rng) -> Vec<u8> {
    let mut bytes = document(random, 4).into_bytes();
    match random.u8(..12) {
        0 => bytes.truncate(random.usize(..=bytes.len())),
        1 => bytes.insert(0, 0xff),
        2 => bytes = [b"\0\0\0\0\x01", &bytes[..]].concat(),
        3 | 4 => {
            bytes = vec![0, 0, 0, 0, random.u8(2..4)];
            bytes.extend((0..random.usize(..6)).map(|_| random.choice([0, 0, 2, 2, 8, 18]).unwrap()));
        }
        _ => {}
    }
    bytes
}

fn jq(random: &mut Rng, depth: u32) -> String {
    let path = pick(
        random,
        &[".value", ".value.a", ".value.b", ".value.a.b", r#".value["ü"]"#, ".value.a?", ".value.a.a?", ".key.a"],
    );
    let constant = pick(
        random,
        &["1", "-1", "10", "1.0", "1e0", "9007199254740993", "null", "true", r#""ü""#, r#""\u00fc""#, r#""1""#],
    );
    let comparison = format!("{path} {} {constant}", pick(random, &["==", "==", "!=", "<", ">="]));
    if depth == 0 {
        return comparison;
    }
    let shape = pick(
        random,
        &[
            "L",
            "L",
            "L and R",
            "L or R",
            "(L) | not",
            "select(L) | P",
            "P | length > 1",
            "P | .b",
            "P | 1",
            "P[]?",
            "P[0]",
            "[P, L]",
            "P | {a}",
            "P | {b: .a}",
            "P | has(\"a\")",
            "P | keys",
            "if L then P else R end",
            "if P then . end | .value",
            "P // R",
            "P as $x | R, $x",
            "P as {a: $x} | $x",
            "\"\\(P)\"",
            "try P.a catch .",
            "P[P]",
            "P + P",
            "def select(f): .; select(L)",
            "P | select(.a) | .b",
            "(P).a",
            "P | .. | numbers",
            "P |= 1",
            "P | @json",
            "reduce P[]? as $x (P; $x)",
        ],
    );
    shape.replace('P', path).replace('L', &jq(random, depth - 1)).replace('R', &jq(random, depth - 1))
}

#[test]
fn no_shortcut_changes_an_answer() {
    let avro = r#"{"type":"record","name":"R","fields":[{"name":"a","type":["long","R"]},{"name":"b","type":"long"}]}"#;
    let proto = "syntax = 'proto3'; message M { int32 b = 1; M a = 2; }";
    let schemas = schemas([
        ("/schemas/ids/1", json!({"schema": "{}", "schemaType": "JSON"})),
        ("/schemas/ids/2", json!({"schema": avro})),
        ("/schemas/ids/3", json!({"schema": proto, "schemaType": "PROTOBUF"})),
    ]);
    let decoder = Decoder::new(Format::default(), Format::default(), Some(schemas));
    let session = &mut decoder.session();
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let text = pick(
            random,
            &["ü", "a b", "10", "1}", ":1", r#""a":1"#, "1,", "-1", "/", "a\"b", "a\nb", r"\n", "993]", "0", "1.0"],
        );
        let depth = random.u32(..3);
        let program = jq(random, depth);
        let options = if seed % 4 == 0 {
            format!("{} {text}", pick(random, &["text", "text-i"]))
        } else {
            format!("where {program}")
        };
        let [quick, mut plain] = [(); 2].map(|()| Filter::new(&conditions(&options), &decoder).unwrap());
        plain.patterns.iter_mut().for_each(|pattern| pattern.literal = None);
        plain.wheres = plain.wheres.into_iter().map(Jq::plain).collect();
        for _ in 0..60 {
            let record = record(&payload(random), Some(&*payload(random)).filter(|_| random.u8(..20) > 0));
            let [own, expected] = [&quick, &plain].map(|filter| verdict(filter.test(session, entry(&record))));
            // The plain path also decodes a part that the filter does not look at.
            let is_spared = expected == "undecodable" && !quick.wheres.is_empty();
            assert!(own == expected || is_spared, "{options}: {own}, not {expected}, for {record:?}");
            seen.insert(own);
            let [own, expected] = [&quick, &plain].map(|filter| {
                let mut out = Vec::new();
                filter.wheres.iter().for_each(|jq| _ = jq.write_results(session, entry(&record), &mut out));
                String::from_utf8(out).unwrap()
            });
            assert!(own == expected || is_spared, "{options}: {own}, not {expected}, for {record:?}");
        }
    }
    assert_eq!(seen.len(), 4);
}

#[test]
fn a_key_that_is_not_among_the_spellings_is_ruled_out() {
    let keys: [&[u8]; _] = [
        b"4515",
        b"\"4515\"",
        b" \"\\u0034515\"",
        b"\xef\xbb\xbf\"4515\"",
        b"\x11\xa3",
        b"\0\0\x11\xa3",
        b"\0\0\0\0\x09x",
        b"\x01\x31\x2d\0",
        b"\xff",
        b"\xff\xff",
        b"",
        b"11a3",
        b"[1]",
        b"[1.0]",
        b"-1",
        b"other",
        b"true",
    ];
    let sought = ["4515", "\"4515\"", "20000000", "-1", "11A3", "", "[1]", "true", r#"{"base64":"/w=="}"#];
    for (format, sought) in ["auto", "text", "hex", "int"].into_iter().flat_map(|it| sought.map(|key| (it, key))) {
        let decoder = Decoder::new(Format::parse(format, |_| unreachable!()).unwrap(), Format::default(), None);
        let Ok(filter) = Filter::new(&conditions(&format!("key {sought}")), &decoder) else { continue };
        let Some((spellings, doubtful)) = filter.key_spellings(&decoder) else { continue };
        for key in
            keys.into_iter().filter(|key| key_traits(key) & doubtful == 0 && spellings.iter().all(|it| it != key))
        {
            let outcome = filter.test(&mut decoder.session(), entry(&record(key, None)));
            assert_eq!(outcome, Ok(false), "{sought} as {format}, in {key:?}");
        }
    }
}

#[test]
fn equal_results_have_one_canonical_text() {
    let decoder = Decoder::default();
    let record = record(b"", Some(br#"[1, 1.0, 1e0, 2.50, 12345678901234567.89, {"b":1,"a":2}]"#));
    let mut out = Vec::new();
    Jq::parse(".value[], nan").unwrap().write_canonical(&mut decoder.session(), entry(&record), &mut out).unwrap();
    assert_eq!(String::from_utf8(out).unwrap(), "1\n1\n1\n2.5\n12345678901234567.89\n{\"a\":2,\"b\":1}\nnull\n");
}

#[test]
fn our_definitions_give_what_jq_does() {
    let record = record(b"", Some(br#"[1, null, "a\"\\\t"]"#));
    for (text, expected) in [
        (r#".value | join("-")"#, json!("1--a\"\\\t")),
        (".value | @csv", json!("1,,\"a\"\"\\\t\"")),
        (".value | @tsv", json!("1\t\ta\"\\\\\\t")),
        ("IN(.value[]; 7, null)", json!(true)),
        ("[{id: 1}] | INDEX(.id)", json!({"1": {"id": 1}})),
        ("{a: [1]} | leaf_paths", json!(["a", 0])),
    ] {
        let mut out = Vec::new();
        Jq::parse(text).unwrap().write_results(&mut Decoder::default().session(), entry(&record), &mut out).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), format!("{expected}\n"), "{text}");
    }
}

#[test]
fn a_list_of_paths_is_one_row() {
    let columns = |text| Jq::parse(text).unwrap().into_rows().1.map(|columns| columns.join(" "));
    assert_eq!(columns(".key, .value.id, .offset").as_deref(), Some("key value.id offset"));
    assert_eq!(columns(".value | {id, total: .cents}").as_deref(), Some("id total"));
    assert_eq!(columns(".value"), None);
}
