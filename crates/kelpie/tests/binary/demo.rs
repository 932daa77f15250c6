//! `kelpie demo` as a process.

use kelpie_client::{Client, Settings};
use kelpie_ops::why::{Status, Watch};
use rustix::process::Signal;
use serde_json::Value;

use crate::serve::fixture::{Running, eventually, kelpie};

#[test]
fn the_shop_has_its_incident_and_leaves_nothing_behind() {
    let directory = tempfile::tempdir().unwrap();
    let mut demo = Running::demo(directory.path());
    let ask = |arguments: &[&str]| {
        let output = kelpie(directory.path()).args(arguments).args(["-b", &demo.address]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };

    let finding = &ask(&["why", "billing", "--observe=0s", "--json"])["findings"][0];
    assert_eq!(finding["cause"], "no_members");
    let next = finding["records"].as_array().unwrap();
    assert_eq!(next.len(), 3);
    for record in next {
        let target = format!("orders:{}", record["partition"]);
        let first = ask(&["search", &target, "--where=.value.cents == null", "--limit=1", "--json"]);
        assert_eq!(first["offset"], record["offset"]);
    }

    let client = Client::new(vec![demo.address.parse().unwrap()], Settings::default());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut watch = Watch::default();
    eventually("one group has stalled, one is behind and one keeps up", || {
        let groups = runtime.block_on(watch.look(&client)).unwrap().groups;
        let statuses = ["billing", "analytics", "shipping"].map(|name| groups[name].as_ref().unwrap().status());
        statuses == [Status::Stalled, Status::Moving, Status::CaughtUp]
    });

    assert!(demo.stop(Signal::TERM).success());
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
