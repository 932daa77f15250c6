//! A node that starts without some of its files, and `kelpie recover`.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::fixture::{Running, kelpie, refusal};

const ARGUMENTS: [&str; 2] = ["--set=listeners=PLAINTEXT://127.0.0.1:0", "--set=log.dirs=one,two"];
const BOUND: i64 = 1_000_000_000;

/// Has the topic `t`, with one record in `one/t-0` and one in `two/t-1`.
struct Node {
    running: Running,
    root: TempDir,
}

impl Node {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let node = Self { running: Running::start(root.path(), &ARGUMENTS), root };
        node.run("topics create t --partitions 2", "");
        (0..2).for_each(|partition| assert_eq!(node.append(partition), 0));
        node
    }

    fn run(&self, arguments: &str, input: &str) -> String {
        let mut command = kelpie(self.root.path());
        command.args(arguments.split(' ')).args(["-b", &self.running.address]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{arguments}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Gives the new record's offset.
    fn append(&self, partition: i32) -> i64 {
        self.run(&format!("produce t:{partition}"), "record\n");
        let records = self.run(&format!("replay t:{partition} --json"), "");
        serde_json::from_str::<Value>(records.lines().last().unwrap()).unwrap()["offset"].as_i64().unwrap()
    }

    /// Each partition in the plan, and where it goes on.
    fn recover(&self, arguments: &str) -> Vec<(i64, i64)> {
        let plan: Vec<Value> = serde_json::from_str(&self.run(&format!("recover {arguments} --json"), "")).unwrap();
        plan.iter().map(|it| (it["partition"].as_i64().unwrap(), it["next_offset"].as_i64().unwrap())).collect()
    }

    /// Kills the node, and starts it with these paths renamed.
    fn restart(&mut self, renames: &[(&str, &str)]) {
        self.running.stop(Signal::KILL);
        for (from, to) in renames {
            fs::rename(self.root.path().join(from), self.root.path().join(to)).unwrap();
        }
        self.running = Running::start(self.root.path(), &ARGUMENTS);
    }
}

#[test]
fn a_lost_folder_waits_for_an_operator_each_time_and_no_offset_is_given_twice() {
    let mut node = Node::new();
    for (away, next_offset) in [("first", BOUND), ("second", 2 * BOUND)] {
        node.restart(&[("two/t-1", away)]);
        assert_eq!(node.recover("t:1"), [(1, next_offset)]);
        assert!(!node.root.path().join("two/t-1").exists(), "a plan changes nothing");
        assert_eq!(node.recover("t:1 --execute"), [(1, next_offset)]);
        assert_eq!(node.recover("t:1 --execute"), []);
        assert_eq!(node.append(1), next_offset);
    }
    node.restart(&[("two/t-1", "third"), ("first", "two/t-1")]);
    assert_eq!(node.recover("t:1 --execute"), [(1, 3 * BOUND)], "a log from before a recovery");
    assert_eq!(node.append(1), 3 * BOUND);
    assert_eq!(node.append(0), 1);
}

#[test]
fn a_lost_directory_takes_only_its_own_partitions_offline_until_it_is_back() {
    let mut node = Node::new();
    for renames in [&[("two", "away")][..], &[]] {
        node.restart(renames);
        assert_eq!(node.recover("--all"), [(1, BOUND)]);
    }
    let health = kelpie(node.root.path()).args(["cluster", "--json", "-b", &node.running.address]).output().unwrap();
    assert!(String::from_utf8(health.stdout).unwrap().contains("no_leader"));
    assert_eq!(node.append(0), 1);
    node.restart(&[("two", "mount-point"), ("away", "two")]);
    assert_eq!(node.recover("--all"), []);
    assert_eq!(node.append(1), 1);
}

#[test]
fn a_partition_that_never_reached_the_disk_is_made_without_an_operator() {
    let mut node = Node::new();
    node.run("topics create new --partitions 2", "");
    node.restart(&[("one/new-0", "unsynced")]);
    assert_eq!(node.recover("--all"), []);
    node.run("produce new:0", "record\n");
}

#[test]
fn a_lone_node_does_not_start_without_the_directory_that_has_its_metadata() {
    let mut node = Node::new();
    node.running.stop(Signal::TERM);
    fs::remove_dir_all(node.root.path().join("one")).unwrap();
    assert!(refusal(node.root.path(), &ARGUMENTS).contains("mount its disk"));
    assert!(node.root.path().join("two/t-1").exists());
}
