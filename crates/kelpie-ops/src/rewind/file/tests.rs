//! Files of group billing, as tools write them and as people save them.

use super::*;

fn read(file: impl AsRef<[u8]>) -> String {
    let row = |(partition, listed): (TopicPartition, Listed)| match listed {
        Listed::At(offset) => format!("{partition}={offset}"),
        other => format!("{partition}={other:?}"),
    };
    match parse(file.as_ref(), "billing") {
        Ok(rows) => rows.into_iter().map(row).collect::<Vec<_>>().join(" "),
        Err(error) => error.to_string(),
    }
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let expected = "orders:0=5 orders:1=1234567";
    for file in [
        "\norders,0,5\norders,1,1234567\n\n",
        "billing,orders,1,1234567\n\"billing\",\"orders\",0,5",
        "\u{feff}orders, 0, 5\r\n,,\r\n \"orders\" ,1,\"1,234,567\",\r\n",
        "# before the deploy\rorders\t0\t5.0\rorders\t1\t1 234 567\r",
        "sep=;\norders;0;5,00\norders;1;1.234.567\n",
        "Offsets, as of Monday\n\nPartition,Topic,Note,NEW-OFFSET\n0,orders,\"a, b\",5\n1,orders,,1234567\n",
        r#"[{"group":"billing","topic":"orders","partition":0,"from":9,"to":5},
            {"group":"billing","topic":"orders","partition":1,"committed":1234567,"end":9}]"#,
        r#"{"topic":"orders","partition":0,"offset":5} {"topic":"orders","partition":"1","offset":1234567.0}"#,
    ] {
        assert_eq!(read(file), expected, "{file}");
    }
    let from_powershell = "\u{feff}orders,0,5\r\norders,1,1234567\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(read(from_powershell.collect::<Vec<_>>()), expected);
}

#[test]
fn a_null_means_what_it_did_to_the_command_that_printed_it() {
    assert_eq!(read(r#"[{"topic":"t","partition":0,"committed":null}]"#), "t:0=NoCommit");
    assert!(read(r#"[{"topic":"t","partition":1,"offset":null}]"#).contains("no record matched the time"));
}

#[test]
fn a_doubtful_row_is_refused_by_name() {
    for (file, expected) in [
        ("\n", "it lists no offsets"),
        ("[]", "it lists no offsets"),
        ("PK\x03\x04\0", "it is not text"),
        ("t,0,5\r\n\r\nt,0,5", "line 3 lists t:0 again, after line 1"),
        ("billing,t,0,5\naudit,t,1,5", "line 2 is for group audit"),
        ("t,0\nt,1,5", "line 1 is neither"),
        ("t,0,5\nt,1", "line 2 is neither"),
        ("topic,partition,offset\nt,0,1,234", "line 2 has more fields"),
        ("topic,partition,offset\nt,0,", "line 2 has no offset"),
        ("t,0,-2", "line 1 has '-2' for its offset"),
        ("t,0,1.23457E+11", "line 1 has '1.23457E+11' for its offset"),
        ("t,0,5.000", "line 1 has '5.000' for its offset"),
        ("t,0,5.5", "line 1 has '5.5' for its offset"),
        ("t,4294967296,5", "line 1 has '4294967296' for its partition"),
        ("my topic,0,5", "line 1 has 'my topic' for its topic"),
        (r#"[{"topic":"t","partition":0,"error":"no leader"}]"#, "entry 1 has no offset, because"),
        (r#"[{"topic":"t","partition":0,"latest":7}]"#, "entry 1 has no field"),
        (r#"[{"topic":"t","partition":0,"to":7}"#, "it is not valid JSON"),
    ] {
        assert!(read(file).starts_with(expected), "{file}: {}", read(file));
    }
}

#[test]
fn a_start_offset_that_could_not_be_read_is_not_taken_away() {
    let row = |more: &str| format!(r#"[{{"topic":"jobs","partition":0,"type":"share","committed":null{more}}}]"#);
    assert!(parse(row("").as_bytes(), "workers").is_ok());
    assert!(parse(row(r#","error":"it has no coordinator""#).as_bytes(), "workers").is_err());
}
