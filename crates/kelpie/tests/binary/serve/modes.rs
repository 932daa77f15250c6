//! Other users of the machine get no access to what is stored, and the group gets what the umask gives it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use super::fixture::{ANY_PORT, Running, eventually};

fn under_umask(umask: u32, directory: &Path, arguments: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"umask {umask:o} && exec "$0" {arguments}"#), env!("CARGO_BIN_EXE_kelpie")]);
    command.current_dir(directory).env("XDG_STATE_HOME", directory.join("state")).env_remove("KELPIE_COMMAND_CONFIG");
    command
}

fn start(umask: u32, directory: &Path) -> Running {
    let store = "--set=remote.log.storage.url=file://$PWD/store --set=remote.log.manager.task.interval.ms=50";
    let cluster = "--set=cluster.id=c --set=offsets.topic.num.partitions=1";
    Running::start_with(under_umask(umask, directory, &format!("serve --log-level=warn {ANY_PORT} {store} {cluster}")))
}

fn all_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| all_under(&path).into_iter().chain([path])).collect()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o7777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn all_that_is_created_is_closed_to_others_and_follows_the_umask_for_the_group() {
    for umask in [0o000, 0o022, 0o077] {
        let directory = TempDir::new().unwrap();
        let (directory, mut node) = (directory.path(), start(umask, directory.path()));
        for command in [
            "topics create t --config remote.storage.enable=true --config local.retention.ms=1",
            "produce t /proc/version",
            "replay t --resume place",
            "rewind group --topic t --to earliest --execute",
        ] {
            let output = under_umask(umask, directory, &format!("{command} -b {}", node.address)).output().unwrap();
            assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        }
        let has = |folder, ending| all_under(&directory.join(folder)).iter().any(|it| it.extension() == Some(ending));
        eventually("a segment is in the store", || has("store", "log".as_ref()));
        assert!(node.stop(Signal::TERM).success() && has("state", "json".as_ref()) && directory.join("place").exists());
        for path in all_under(directory) {
            assert_eq!(mode(&path), if path.is_dir() { 0o770 } else { 0o660 } & !umask, "{path:?}");
        }
    }
}

#[test]
fn folders_that_were_open_are_closed_but_not_one_that_all_users_share() {
    let directory = TempDir::new().unwrap();
    let [data, metadata, store, own_store] =
        ["kelpie-data", "kelpie-data/__cluster_metadata-0", "store", "store/c"].map(|it| directory.path().join(it));
    let mut node = start(0o022, directory.path());
    eventually("the store is in use", || own_store.join("kelpie-store").exists());
    for (before, expected) in [(0o2775, [0o2770, 0o755]), (0o1777, [0o1777, 0o750])] {
        node.stop(Signal::TERM);
        set_mode(&data, before);
        set_mode(&data.join("meta.properties"), 0o644);
        [&metadata, &store, &own_store].into_iter().for_each(|path| set_mode(path, 0o755));
        node = start(0o022, directory.path());
        eventually("the cluster's folder in the store is closed", || mode(&own_store) == 0o750);
        assert_eq!(([mode(&data), mode(&metadata)], mode(&store)), (expected, 0o755));
    }
    assert_eq!(mode(&data.join("meta.properties")), 0o640);
}

#[test]
fn a_repair_leaves_files_that_the_nodes_user_can_read_and_others_cannot() {
    let directory = TempDir::new().unwrap();
    let (directory, mut node) = (directory.path(), start(0, directory.path()));
    let run = |command: &str| assert!(under_umask(0, directory, command).status().unwrap().success(), "{command}");
    for command in ["topics create t", "produce t /proc/version", "produce t /proc/version"] {
        run(&format!("{command} -b {}", node.address));
    }
    node.stop(Signal::TERM);
    let folder = directory.join("kelpie-data/t-0");
    let segment = folder.join("00000000000000000000.log");
    let mut contents = fs::read(&segment).unwrap();
    contents[70] ^= 1;
    fs::write(&segment, contents).unwrap();
    if geteuid().is_root() {
        chown(&folder, Some(10_001), None).unwrap();
    }
    run("repair kelpie-data t-0 --execute");
    assert!(segment.with_added_extension("damaged").exists());
    assert_eq!((mode(&segment), segment.metadata().unwrap().uid()), (0o660, folder.metadata().unwrap().uid()));
}
