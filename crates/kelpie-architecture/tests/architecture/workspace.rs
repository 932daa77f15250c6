//! The workspace's crates, as Cargo sees them.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

pub(crate) struct Package {
    pub(crate) name: String,
    /// Only those on the workspace's other crates.
    pub(crate) dependencies: Vec<Dependency>,
    /// The `lib.rs` and each `main.rs`.
    pub(crate) roots: Vec<PathBuf>,
}

pub(crate) struct Dependency {
    pub(crate) name: String,
    /// Whether a plain build has it, as opposed to only the tests or a feature.
    pub(crate) is_shipped: bool,
}

pub(crate) fn packages() -> Vec<Package> {
    let arguments = ["metadata", "--format-version=1", "--no-deps", "--offline"];
    let output = Command::new(env!("CARGO")).args(arguments).output().expect("cargo runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).expect("cargo prints JSON");
    list(&metadata["packages"]).map(package).collect()
}

fn package(package: &Value) -> Package {
    let is_ours = |dependency: &&Value| dependency["path"].is_string() && dependency["name"] != package["name"];
    let dependency = |dependency: &Value| Dependency {
        name: text(&dependency["name"]),
        is_shipped: dependency["kind"] != "dev" && dependency["optional"] == false,
    };
    let is_root = |target: &&Value| matches!(target["kind"][0].as_str(), Some("lib" | "proc-macro" | "bin"));
    Package {
        name: text(&package["name"]),
        dependencies: list(&package["dependencies"]).filter(is_ours).map(dependency).collect(),
        roots: list(&package["targets"]).filter(is_root).map(|target| text(&target["src_path"]).into()).collect(),
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().expect("a list").iter()
}

fn text(value: &Value) -> String {
    value.as_str().expect("a string").to_owned()
}
