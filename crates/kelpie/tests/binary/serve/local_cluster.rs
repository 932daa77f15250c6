//! `kelpie serve --nodes`.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::fixture::{Running, eventually, free_ports, kelpie, refusal};

fn listening_on(port: u16) -> String {
    format!("--set=listeners=PLAINTEXT://127.0.0.1:{port}")
}

/// A command's exit status and output.
fn ask(directory: &Path, cluster: &Running, command: &str) -> (i32, String) {
    let output = kelpie(directory).args(command.split(' ')).args(["-b", &cluster.address]).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

/// An orphan stays a zombie for as long as nobody collects it.
fn has_ended(process: &Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/status", process.as_raw_nonzero()));
    status.ok().is_none_or(|status| status.contains("State:\tZ"))
}

fn have_stopped_cleanly(directory: &Path) -> bool {
    (1..=3).all(|node| directory.join(format!("kelpie-data/node-{node}/.kafka_cleanshutdown")).exists())
}

#[test]
fn records_outlive_the_death_of_a_node_and_a_restart_of_all() {
    let (directory, listener) = (TempDir::new().unwrap(), listening_on(free_ports()));
    let directory = directory.path();
    let mut cluster = Running::start(directory, &["--nodes=3", &listener]);
    let produce = |cluster: &Running, line: &str| {
        fs::write(directory.join("input"), line).unwrap();
        assert_eq!(ask(directory, cluster, "produce orders:0 input").0, 0);
    };
    assert_eq!(ask(directory, &cluster, "topics create orders --partitions 3").0, 0);
    eventually("every node knows the topic", || {
        (1..=3).all(|node| directory.join(format!("kelpie-data/node-{node}/orders-0")).exists())
    });
    produce(&cluster, "before");

    kill_process(cluster.nodes[0], Signal::KILL).unwrap();
    eventually("the death shows", || ask(directory, &cluster, "cluster").1.contains("under-replicated"));
    produce(&cluster, "after");
    let mut revived = Running::start(directory, &["--nodes=3", "--node=1", &listener]);
    eventually("all is well again", || ask(directory, &cluster, "cluster").0 == 0);

    assert!(revived.stop(Signal::INT).success());
    assert!(cluster.stop(Signal::INT).success());
    assert!(cluster.nodes.iter().all(has_ended) && have_stopped_cleanly(directory));

    let cluster = Running::start(directory, &["--nodes=3", &listener]);
    eventually("all is well after the restart", || ask(directory, &cluster, "cluster").0 == 0);
    assert_eq!(ask(directory, &cluster, "replay orders"), (0, "before\nafter\n".into()));
    let nodes = cluster.nodes.clone();
    drop(cluster);
    eventually("the nodes have followed their killed supervisor", || nodes.iter().all(has_ended));
    assert!(have_stopped_cleanly(directory));
}

#[test]
fn a_signal_during_the_start_leaves_no_node_behind() {
    let (directory, port) = (TempDir::new().unwrap(), free_ports());
    let mut cluster = Running::spawn(directory.path(), &["--nodes=3", &listening_on(port)]);
    eventually("a node has begun to start", || directory.path().join("kelpie-data/node-1").exists());
    assert!(cluster.stop(Signal::TERM).success());
    assert!((port..port + 6).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok()));
}

#[test]
fn a_taken_port_is_named_before_anything_is_written() {
    let (directory, port) = (TempDir::new().unwrap(), free_ports());
    for taken in [port + 1, port + 5] {
        let _holder = TcpListener::bind(("127.0.0.1", taken)).unwrap();
        let message = refusal(directory.path(), &["--nodes=3", &listening_on(port)]);
        assert!(message.contains(&format!("127.0.0.1:{taken}, because the port is already in use")), "{message}");
    }
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn a_directory_of_another_shape_is_refused() {
    let (directory, listener) = (TempDir::new().unwrap(), listening_on(free_ports()));
    let directory = directory.path();
    Running::start(directory, &[&listener, "--set=log.dirs=single"]).stop(Signal::TERM);
    Running::start(directory, &[&listener, "--nodes=2"]).stop(Signal::TERM);
    fs::create_dir(directory.join("photos")).unwrap();
    fs::write(directory.join("photos/cat.jpg"), "").unwrap();
    for (arguments, expected) in [
        (&["--nodes=3"][..], "holds a cluster of 2 nodes; give --nodes 2"),
        (&[], "holds a cluster of 2 nodes; give --nodes 2"),
        (&["--nodes=2", "--set=cluster.id=other"], "but cluster.id is other"),
        (&["--nodes=3", "--set=log.dirs=single"], "holds the data of a single node"),
        (&["--nodes=3", "--set=log.dirs=photos"], "holds other files"),
        (&["--nodes=3", "--node=1", "--set=log.dirs=new"], "holds no cluster yet"),
    ] {
        let message = refusal(directory, &[arguments, &[&listener]].concat());
        assert!(message.contains(expected), "{arguments:?}: {message}");
    }
    assert_eq!(fs::read_dir(directory.join("photos")).unwrap().count(), 1, "a foreign directory is left alone");
}
