//! A quorum in which only some controllers are brokers too.

use kelpie_client::{Address, Client, Settings};
use kelpie_wire::NodeId;
use serde_json::{Value, json};

use super::fixture::{Running, eventually, free_ports, kelpie};

#[test]
fn a_controller_alone_is_told_from_a_broker_that_has_yet_to_start() {
    let (directory, broker_port) = (tempfile::tempdir().unwrap(), free_ports());
    let controller = |id: u16| Address::new("127.0.0.1", broker_port + id);
    let broker = Address::new("127.0.0.1", broker_port);
    let spawn = |id, roles, listener: &str| {
        let settings = [
            format!("node.id={id}"),
            format!("log.dirs=node-{id}"),
            format!("process.roles={roles}"),
            format!("listeners={listener}CONTROLLER://{}", controller(id)),
            format!("controller.quorum.bootstrap.servers={},{}", controller(1), controller(2)),
            "controller.listener.names=CONTROLLER".into(),
            "cluster.id=mixed".into(),
        ];
        Running::spawn(directory.path(), &settings.iter().flat_map(|setting| ["--set", setting]).collect::<Vec<_>>())
    };
    let _nodes = [spawn(1, "broker,controller", &format!("PLAINTEXT://{broker},")), spawn(2, "controller", "")];

    let examine = || kelpie(directory.path()).args(["cluster", "--json", "-b", &broker.to_string()]).output().unwrap();
    eventually("all is well", || examine().status.success());
    let health: Value = serde_json::from_slice(&examine().stdout).unwrap();
    assert_eq!([&health["not_serving"], &health["unknown"]], [&json!([]); 2]);

    let client = Client::new(vec![broker], Settings::default());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for (id, expected) in [(1, true), (2, false)] {
        assert_eq!(runtime.block_on(client.has_broker_role(NodeId(id.into()), &controller(id))), Ok(expected));
    }
}
