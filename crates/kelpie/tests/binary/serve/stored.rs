//! Data that an earlier version stored. A directory in `stored/` never changes: a new format gets a new one.
//!
//! Real clients wrote `format-1`. `orders` has four records in each of the five codecs, less three that were deleted.
//! `prices` has been compacted. `payments` has three transactions that also committed the offsets of `ledger`, and the
//! second aborted. `billing` is a classic group and `audit` one of the consumer protocol. A fourth topic was deleted.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::fixture::{Running, kelpie};

const FIRST_TIMESTAMP: u64 = 1_790_000_000_000;

fn copy(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy(&from, &to);
        } else {
            fs::copy(from, to).unwrap();
        }
    }
}

/// Some fields of each row that a command prints, whether as one array or as lines.
fn ask(node: &Running, command: &str, fields: &[&str]) -> Value {
    let output =
        kelpie(Path::new(".")).args(command.split(' ')).args(["--json", "-b", &node.address]).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    let rows: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
    });
    rows.iter().map(|row| fields.iter().map(|&field| row[field].clone()).collect::<Value>()).collect()
}

fn assert_whole(node: &Running) {
    assert_eq!(ask(node, "topics", &["topic", "partitions"]), json!([["orders", 2], ["payments", 1], ["prices", 1]]));
    let orders = (0..20).filter(|number| ![0, 2, 4].contains(number)).map(|number: u64| {
        let value = ["none ", "gzip ", "snappy ", "lz4 ", "zstd "][number as usize / 4].repeat(10);
        json!([number % 2, number / 2, FIRST_TIMESTAMP + 600 * number, format!("k{number}"), value])
    });
    let fields = ["partition", "offset", "timestamp", "key", "value"];
    assert_eq!(ask(node, "replay orders --ordered", &fields), orders.collect::<Value>());
    assert_eq!(ask(node, &format!("offsets orders --at {}", FIRST_TIMESTAMP + 6001), &["offset"]), json!([[6], [5]]));

    // The cleaner may take more of them at any moment, but never each key's last.
    let prices = ask(node, "replay prices", &["key", "value"]);
    assert!(prices.as_array().unwrap().ends_with(&[json!(["k2", "17"]), json!(["k0", "18"]), json!(["k1", "19"])]));
    assert_eq!(ask(node, "replay payments", &["offset", "value"]), json!([[0, "committed 0"], [4, "committed 2"]]));
    assert_eq!(
        ask(node, "lag", &["group", "partition", "committed"]),
        json!([
            ["audit", 0, 4],
            ["audit", 1, 5],
            ["billing", 0, 4],
            ["billing", 1, 7],
            ["ledger", 0, 7],
            ["ledger", 1, null]
        ])
    );
}

#[test]
fn a_stored_directory_opens_whole() {
    let settings = ["--set=listeners=PLAINTEXT://127.0.0.1:0", "--set=offsets.retention.minutes=2147483647"];
    let directory = TempDir::new().unwrap();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1"), &directory.path().join("kelpie-data"));
    for signal in [Signal::KILL, Signal::TERM, Signal::TERM] {
        let mut node = Running::start(directory.path(), &settings);
        assert_whole(&node);
        node.stop(signal);
    }
}
