//! A few seeds pass, and each replays exactly.

use std::process::Command;

/// What the simulator prints, once every seed has passed.
fn simulate(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_kelpie-simulator")).args(arguments).output().expect("it was built");
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{printed}");
    printed
}

/// It covers every segment that was delivered and every request to the store, each with its time.
fn digest(arguments: &[&str]) -> String {
    simulate(arguments).lines().find(|line| line.starts_with("Digest")).expect("a summary has one").to_owned()
}

#[test]
fn a_few_seeds_keep_every_promise() {
    assert!(simulate(&["--seeds", "2..4"]).contains("2 of 2 seeds passed"));
}

#[test]
fn a_seed_replays_exactly_with_or_without_its_logs() {
    let first = digest(&["--seeds", "0"]);
    assert_eq!(digest(&["--seeds", "0", "--log"]), first);
    assert_ne!(digest(&["--seeds", "1"]), first);
}
