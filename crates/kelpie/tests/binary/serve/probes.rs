//! The probes of a node that is short of descriptors.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use super::fixture::{ANY_PORT, Running, eventually, free_ports};

const OPEN_FILES: usize = 256;

fn get(address: &str, path: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn idle_clients_leave_descriptors_for_the_probes() {
    let (directory, metrics) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_ports()));
    let mut command = Command::new("sh");
    command.current_dir(&directory).args(["-c", &format!(r#"ulimit -n {OPEN_FILES} && exec "$0" "$@""#)]);
    command.args([env!("CARGO_BIN_EXE_kelpie"), "serve", "--log-level=warn", ANY_PORT]);
    // Each network thread takes a few descriptors.
    command.args(["--set=num.network.threads=1", &format!("--set=metrics.listener={metrics}")]);
    let node = Running::start_with(command);

    let _idle = Vec::from_iter((0..OPEN_FILES).map(|_| TcpStream::connect(&node.address).unwrap()));
    let is_at_limit = format!("kelpie_connections {}\n", OPEN_FILES / 4 * 3);
    eventually("no more clients are let in", || get(&metrics, "/metrics").contains(&is_at_limit));
    assert!(get(&metrics, "/live").ends_with("ok\n"));
}
