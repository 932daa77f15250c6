//! Dependencies point one way, among the crates and among each crate's modules.
//!
//! These tests read manifests and sources, and build none of the other crates: `cargo test -p kelpie-architecture`.

mod cycles;
mod examples;
mod layers;
mod modules;
mod resolve;
mod workspace;

use std::fs;

use crate::layers::Layers;
use crate::modules::ModuleTree;

const LAYERS: Layers = Layers {
    top_to_bottom: &[
        "kelpie-architecture",
        "kelpie-fuzz",
        "kelpie-simulator",
        // The command line
        "kelpie",
        "kelpie-console",
        "kelpie-words",
        "kelpie-worker",
        "kelpie-ops",
        "kelpie-records",
        // A node and its parts
        "kelpie-node",
        "kelpie-broker",
        "kelpie-replicas",
        "kelpie-fetch",
        "kelpie-controller",
        "kelpie-network",
        "kelpie-tier",
        "kelpie-security",
        "kelpie-client",
        "kelpie-metrics",
        // The coordinators
        "kelpie-groups",
        "kelpie-share",
        "kelpie-transactions",
        "kelpie-coordinator",
        // Formats
        "kelpie-metadata",
        "kelpie-settings",
        "kelpie-log",
        "kelpie-wire",
        "kelpie-wire-derive",
        "kelpie-secret",
        // The machine
        "kelpie-blackout",
        "kelpie-host",
    ],
    restricted: &[
        // The commands work on any Kafka cluster, so they know nothing of our broker.
        ("kelpie-words", &["kelpie-ops", "kelpie-records", "kelpie-client", "kelpie-wire"]),
        ("kelpie-ops", &["kelpie-records", "kelpie-client", "kelpie-secret", "kelpie-wire", "kelpie-host"]),
        ("kelpie-records", &["kelpie-wire"]),
        // These tests must run while the other crates do not compile.
        ("kelpie-architecture", &[]),
    ],
    for_tests_only: &["kelpie-architecture", "kelpie-fuzz", "kelpie-simulator", "kelpie-blackout"],
};

#[test]
fn a_crate_depends_only_on_those_below_it() {
    let violations = LAYERS.violations(&workspace::packages());
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
}

#[test]
fn no_modules_import_each_other_in_a_cycle() {
    let mut report = String::new();
    for package in workspace::packages() {
        for root in &package.roots {
            let tree = ModuleTree::load(root, &|file| fs::read_to_string(file).ok());
            for cycle in cycles::find(&tree) {
                report += &format!("\n{}: {cycle}", package.name);
            }
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn each_of_the_nodes_crates_is_kept_from_the_ambient_machine() {
    const LINT: &str = "#![cfg_attr(not(test), warn(clippy::disallowed_methods))]";
    const EXEMPT: [&str; 3] = ["kelpie-wire-derive", "kelpie-blackout", "kelpie-host"];
    let of_the_node: Vec<_> = LAYERS.top_to_bottom.iter().copied().skip_while(|&name| name != "kelpie-node").collect();
    for package in workspace::packages() {
        if of_the_node.contains(&&*package.name) && !EXEMPT.contains(&&*package.name) {
            let root = fs::read_to_string(&package.roots[0]).expect("a crate has its root");
            assert!(root.contains(LINT), "{} needs {LINT}", package.name);
        }
    }
}
