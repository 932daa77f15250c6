//! A secret is planted in every setting that may hold one, and looked for in all that comes out.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use kelpie_client::Peers;
use kelpie_metadata::Image;
use kelpie_metadata::records::ConfigRecord;
use kelpie_settings::{Settings, ValueType};
use kelpie_wire::messages::describe_configs::{DescribeConfigsRequest, Resource};
use rustix::process::{Signal, kill_process};
use tempfile::TempDir;

use super::fixture::{Running, eventually, free_ports, kelpie};
use super::mock_store::{MockStore, serve_with_credentials};

const PLANTED: &str = "hunter2";

/// Every secret and every URL in the table of settings, as arguments. The URLs lead to `store`.
fn planted(store: &MockStore) -> Vec<String> {
    let settings = Settings::new([]).unwrap().0.describe_broker(&Image::default());
    let url = store.url.replace("://", &format!("://{PLANTED}:{PLANTED}@"));
    let planted = settings.iter().filter_map(|setting| {
        let value = match &*setting.name {
            "sasl.scram.initial.credentials" => format!("SCRAM-SHA-512=[name=admin,password={PLANTED}]"),
            "remote.log.storage.url" => "s3://bucket".into(),
            name if name.ends_with(".url") || name.ends_with(".endpoint") => url.clone(),
            _ if setting.value_type == ValueType::Password => PLANTED.into(),
            _ => return None,
        };
        Some(format!("--set={}={value}", setting.name))
    });
    planted.collect()
}

fn describe_configs(address: &str) -> String {
    let broker = Resource { resource_type: ConfigRecord::BROKER, resource_name: "1".into(), configuration_keys: None };
    let request =
        DescribeConfigsRequest { resources: vec![broker], include_synonyms: true, include_documentation: true };
    let (peers, address) = (Peers::new("test".into(), &Default::default()), address.parse().unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    format!("{:?}", runtime.block_on(peers.call(&address, &request, Duration::from_secs(60))).unwrap())
}

fn scrape(port: u16) -> String {
    let (mut stream, mut page) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    let headers = format!("Host: localhost\r\nAuthorization: Bearer {PLANTED}\r\nConnection: close");
    stream.write_all(format!("GET /metrics HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut page).unwrap();
    page
}

#[test]
fn a_local_cluster_shows_no_secret_anywhere() {
    let (directory, store) = (TempDir::new().unwrap(), MockStore::start());
    let (port, metrics_port, log) = (free_ports(), free_ports(), directory.path().join("log"));
    let mut command = serve_with_credentials(directory.path(), &["--nodes=2", "--log-level=debug"]);
    command.arg(format!("--set=listeners=PLAINTEXT://127.0.0.1:{port}"));
    command.arg(format!("--set=metrics.listener=127.0.0.1:{metrics_port}"));
    command.args(planted(&store)).args(["--set", &format!("a.plug-in.key={PLANTED}")]);
    command.env("AWS_SESSION_TOKEN", PLANTED).stderr(File::create(&log).unwrap());
    let mut cluster = Running::start_with(command);

    let command_line = fs::read_to_string(format!("/proc/{}/cmdline", cluster.nodes[0].as_raw_nonzero())).unwrap();
    let (described, metrics) = (describe_configs(&format!("127.0.0.1:{port}")), scrape(metrics_port));
    let is_logged = |text| fs::read_to_string(&log).unwrap().contains(text);
    eventually("the store's refusal is logged", || is_logged("403 Forbidden, SignatureDoesNotMatch"));
    assert!(store.requests()[0].contains(PLANTED));
    kill_process(cluster.nodes[1], Signal::KILL).unwrap();
    eventually("the death is logged", || is_logged("start it again with"));
    assert!(cluster.stop(Signal::TERM).success());

    for (output, expected) in [
        (command_line, "metrics.token=[hidden]"),
        (described, "http://[hidden]@127.0.0.1"),
        (metrics, "kelpie_connections"),
        (fs::read_to_string(&log).unwrap(), "metrics.token=[hidden]"),
    ] {
        assert!(output.contains(expected) && !output.contains(PLANTED), "{output}");
    }
}

#[test]
fn no_refusal_to_start_quotes_a_secret() {
    let (directory, store) = (TempDir::new().unwrap(), MockStore::start());
    let refusal = |arguments: &[&str]| {
        let output = serve_with_credentials(directory.path(), arguments).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains("error: ") && !message.contains(PLANTED), "{arguments:?}: {message}");
    };
    for argument in planted(&store) {
        let setting = argument.strip_prefix("--set=").unwrap();
        // None of these is a whole key store.
        refusal(&["--set=listeners=SASL_SSL://127.0.0.1:0", &argument]);
        refusal(&[setting]);
        refusal(&["--set", &setting.replace('=', ":")]);
        refusal(&[&argument, PLANTED]);
    }
    refusal(&[
        "--set=listeners=PLAINTEXT://127.0.0.1:0",
        &format!("--set=remote.log.storage.url=s3://a:b/{PLANTED}@c"),
    ]);
    refusal(&[&format!("--set=listeners=PLAINTEXT://a:{PLANTED}@127.0.0.1")]);
}

#[test]
fn no_command_quotes_a_secret_that_it_cannot_parse() {
    for arguments in [
        format!("topics -b me:{PLANTED}@127.0.0.1:1"),
        format!("topics -b SASL_SSL://me:{PLANTED}@127.0.0.1:1"),
        format!("topics -X sasl.password=two {PLANTED}"),
        format!("cluster -X sasl.password= {PLANTED}"),
        format!("cluster sasl.password={PLANTED}"),
    ] {
        let output = kelpie(".".as_ref()).args(arguments.split(' ')).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains("[hidden]") && !message.contains(PLANTED), "{arguments}: {message}");
    }
}
