//! A listener on port 0 takes any free port.

use rustix::process::Signal;
use tempfile::TempDir;

use super::fixture::{ANY_PORT, Running, kelpie};

#[test]
fn each_start_prints_and_advertises_the_port_that_it_got() {
    let directory = TempDir::new().unwrap();
    let run = |arguments: &[&str], address: &str| {
        let output = kelpie(directory.path()).args(arguments).args(["-b", address]).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let two_and_a_controller = [
        "--set=listeners=A://127.0.0.1:0,B://127.0.0.1:0,C://127.0.0.1:0",
        "--set=listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT",
        "--set=controller.listener.names=C",
    ];
    for (arguments, host, signal) in [
        (&[ANY_PORT][..], "127.0.0.1", Signal::KILL),
        (&[ANY_PORT, "--set=advertised.listeners=PLAINTEXT://localhost:0"], "localhost", Signal::TERM),
        (&two_and_a_controller, "127.0.0.1", Signal::KILL),
        (&two_and_a_controller, "127.0.0.1", Signal::TERM),
    ] {
        let mut node = Running::start(directory.path(), arguments);
        for address in node.address.split(", ") {
            let port = address.rsplit_once(':').unwrap().1;
            let cluster = run(&["cluster", "--json"], address);
            assert!(port != "0" && cluster.contains(&format!("\"{host}:{port}\"")), "{address}: {cluster}");
            run(&["topics", "create", &format!("on-{port}-{}", fastrand::u32(..))], address);
        }
        node.stop(signal);
    }
}
