//! `KAFKA_*` variables, outside the image.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::fixture::{ANY_PORT, Running, serve};

fn with_variables(directory: &Path, arguments: &[&str], variables: &[(&str, &str)]) -> Command {
    let mut command = serve(directory, arguments);
    command.env_clear().envs(variables.iter().copied());
    command
}

#[test]
fn variables_are_taken_under_the_command_line_and_logged_by_name() {
    let directory = TempDir::new().unwrap();
    let variables = [
        ("CLUSTER_ID", "from-variable"),
        ("KAFKA_ADVERTISED_LISTENERS", "PLAINTEXT://127.0.0.1:0"),
        ("KAFKA_HEAP_OPTS", "-Dpassword=hunter2"),
        ("KAFKA_LOG_DIRS", "overridden"),
        ("KAFKA_NODE_ID", "7"),
        ("KAFKA_PORT", "tcp://10.0.0.1:9092"),
        ("KAFKA_RETENTION_MS", "1"),
        ("KAFKA_SSL_KEY_PASSWORD", "hunter2"),
    ];
    let mut command = with_variables(directory.path(), &["--log-level=info", "--set=log.dirs=data"], &variables);
    command.stderr(File::create(directory.path().join("log")).unwrap());
    assert!(Running::start_with(command).address.starts_with("127.0.0.1:"));

    let identity = fs::read_to_string(directory.path().join("data/meta.properties")).unwrap();
    assert!(identity.contains("cluster.id=from-variable") && identity.contains("node.id=7"), "{identity}");
    let log = fs::read_to_string(directory.path().join("log")).unwrap();
    for expected in [
        "environment variables=KAFKA_ADVERTISED_LISTENERS,KAFKA_LOG_DIRS,KAFKA_NODE_ID,KAFKA_SSL_KEY_PASSWORD,CLUSTER_ID\n",
        "no settings variables=KAFKA_HEAP_OPTS,KAFKA_PORT\n",
        "KAFKA_RETENTION_MS is not a broker setting, so it is ignored; the nearest is log.retention.ms",
    ] {
        assert!(log.contains(expected) && !log.contains("hunter2"), "{expected}: {log}");
    }
}

#[test]
fn with_a_file_no_variable_is_read() {
    let directory = TempDir::new().unwrap();
    let variables = [("KAFKA_NODE_ID", "nonsense"), ("KAFKA_SSL_CLIENT_AUHT", "required"), ("CLUSTER_ID", "stray")];
    let _node = Running::start_with(with_variables(directory.path(), &["--config=/dev/null", ANY_PORT], &variables));
    assert!(!fs::read_to_string(directory.path().join("kelpie-data/meta.properties")).unwrap().contains("stray"));
}

#[test]
fn a_refusal_leads_to_the_variable() {
    let directory = TempDir::new().unwrap();
    for variable in [("KAFKA_NUM_PARTITIONS", "many"), ("KAFKA_NODE_ID", ""), ("KAFKA_AUTHORIZER_CLASSNAME", "a")] {
        let output = with_variables(directory.path(), &[ANY_PORT], &[variable]).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains(variable.0), "{message}");
    }
}
