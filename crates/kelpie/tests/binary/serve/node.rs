//! One node: what it says when it starts, when it cannot, and when it stops.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::process::Signal;
use tempfile::TempDir;

use super::fixture::{ANY_PORT, Running, eventually, free_ports, refusal};

/// Within the time that `docker stop` allows, with room to spare.
fn stops_promptly(node: &mut Running, signal: Signal) -> bool {
    let signalled = Instant::now();
    node.stop(signal).success() && signalled.elapsed() < Duration::from_secs(5)
}

#[test]
fn either_signal_ends_in_a_clean_stop() {
    let directory = TempDir::new().unwrap();
    let mark = directory.path().join("kelpie-data/.kafka_cleanshutdown");
    for signal in [Signal::TERM, Signal::INT] {
        let mut node = Running::start(directory.path(), &[ANY_PORT]);
        assert!(!mark.exists());
        assert!(node.stop(signal).success());
        assert!(mark.exists());
    }
}

#[test]
fn each_reason_not_to_start_is_one_sentence() {
    let directory = TempDir::new().unwrap();
    let node = Running::start(directory.path(), &[ANY_PORT]);
    fs::create_dir(directory.path().join("photos")).unwrap();
    fs::write(directory.path().join("photos/cat.jpg"), "").unwrap();
    let taken = format!("--set=listeners=PLAINTEXT://{}", node.address);
    for (argument, expected) in [
        (&*taken, "the port is already in use"),
        (ANY_PORT, "is locked by another broker"),
        ("--set=log.dirs=photos", "is not a data directory"),
        ("--set=node.id=2", "belongs to node 1, but node.id is 2"),
        ("--set=num.partitions=many", r#"num.partitions is "many""#),
        ("--set=log.dirs=~/data", "only a shell expands"),
        ("--config=missing.properties", r#"cannot read the settings in "missing.properties""#),
    ] {
        let message = refusal(directory.path(), &[ANY_PORT, argument]);
        assert!(message.contains(expected), "{argument}: {message}");
    }
    assert_eq!(fs::read_dir(directory.path().join("photos")).unwrap().count(), 1, "a foreign directory is left alone");
}

#[test]
fn the_command_line_overrides_a_file_as_windows_saves_it() {
    let directory = TempDir::new().unwrap();
    let file = "\u{feff}log.dirs: from-\\\r\n   file  \r\nlisteners = nonsense\r\n";
    fs::write(directory.path().join("server.properties"), file).unwrap();
    let _node = Running::start(directory.path(), &["--config=server.properties", ANY_PORT]);
    assert!(directory.path().join("from-file/meta.properties").exists());
}

#[test]
fn a_signal_ends_a_node_that_waits_for_its_peers() {
    let silent_peer = TcpListener::bind("127.0.0.1:0").unwrap();
    for (roles, signal) in [("broker,controller", Signal::TERM), ("controller", Signal::INT), ("broker", Signal::INT)] {
        let (directory, port) = (TempDir::new().unwrap(), free_ports());
        let (mut listeners, mut voters) = (vec![], vec![format!("2@{}", silent_peer.local_addr().unwrap())]);
        if roles.contains("controller") {
            listeners.push(format!("CONTROLLER://127.0.0.1:{port}"));
            voters.push(format!("1@127.0.0.1:{port}"));
        }
        if roles.contains("broker") {
            listeners.push(format!("PLAINTEXT://127.0.0.1:{}", port + 1));
        }
        let arguments = [
            "--set=cluster.id=waiting",
            "--set=controller.listener.names=CONTROLLER",
            &format!("--set=process.roles={roles}"),
            &format!("--set=listeners={}", listeners.join(",")),
            &format!("--set=controller.quorum.voters={}", voters.join(",")),
        ];
        let mut node = Running::spawn(directory.path(), &arguments);
        eventually("it has begun to start", || directory.path().join("kelpie-data/meta.properties").exists());
        assert!(stops_promptly(&mut node, signal), "{roles}");
    }
}

#[test]
fn a_start_that_is_given_up_leaves_the_last_stop_clean() {
    let (directory, port) = (TempDir::new().unwrap(), free_ports());
    let listener = format!("--set=listeners=PLAINTEXT://127.0.0.1:{port}");
    assert!(Running::start(directory.path(), &["--nodes=3", &listener]).stop(Signal::TERM).success());
    let mark = directory.path().join("kelpie-data/node-1/.kafka_cleanshutdown");
    let before = fs::read(&mark).unwrap();

    let mut without_quorum = Running::spawn(directory.path(), &["--nodes=3", "--node=1", &listener]);
    eventually("it has begun to start", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    assert!(stops_promptly(&mut without_quorum, Signal::TERM));
    assert_eq!(fs::read(&mark).unwrap(), before);
}

#[test]
fn a_signal_ends_a_node_that_is_stuck_on_its_disk() {
    let (directory, port) = (TempDir::new().unwrap(), free_ports());
    let data = directory.path().join("kelpie-data");
    fs::create_dir(&data).unwrap();
    // To read a pipe that nobody writes takes for ever, as it does to read a disk that hangs.
    mknodat(CWD, data.join("meta.properties"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    let mut node = Running::spawn(directory.path(), &[&format!("--set=listeners=PLAINTEXT://127.0.0.1:{port}")]);
    eventually("it has begun to start", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    assert!(stops_promptly(&mut node, Signal::TERM));
}
