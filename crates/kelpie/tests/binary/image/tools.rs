//! The stand-ins for Kafka's scripts.

use super::fixture::Image;
use crate::serve::fixture::eventually;

const TOPICS: &str = "opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:{0}";

#[test]
fn a_set_up_line_waits_for_the_first_broker_and_then_for_enough_of_them() {
    let (image, other) = (Image::new(), Image::new());
    let line = format!("exec {TOPICS} --create --topic early --replication-factor 2");
    let mut set_up = image.spawn("", &["sh", "-c", &line]);
    let common = image.fill_in("KAFKA_CONTROLLER_LISTENER_NAMES=C\nKAFKA_CONTROLLER_QUORUM_VOTERS=1@127.0.0.1:{1}");

    eventually("it has found no broker", || set_up.log().contains("Waiting for up to 60 s"));
    let _first = image.start(&format!("{common}\nKAFKA_LISTENERS=PLAINTEXT://127.0.0.1:{{0}},C://127.0.0.1:{{1}}"));
    eventually("it has found only one", || set_up.log().contains("Waiting for up to 10 s"));
    let _second = other.start(&format!("{common}\nKAFKA_NODE_ID=2\nKAFKA_PROCESS_ROLES=broker"));
    set_up.await_output("Created topic early.\n");
}

#[test]
fn topics_are_created_grown_listed_and_deleted_as_by_kafkas_script() {
    let image = Image::new();
    let _node = image.start("");
    for (arguments, expected) in [
        ("--list", Ok("\n")),
        (
            "--create --topic a --partitions 2 --replication-factor 1 --config retention.ms=5000",
            Ok("Created topic a.\n"),
        ),
        ("--create --topic a", Err("Topic 'a' already exists.")),
        ("--create --topic a --if-not-exists", Ok("")),
        ("--create --topic=ab --if-not-exists --config retention.ms=soon", Err("ab failed")),
        ("--create --topic=ab", Ok("Created topic ab.\n")),
        ("--create --topic ''", Err("error")),
        ("--create", Err("--topic")),
        ("--list --describe", Err("cannot be used with")),
        ("--list", Ok("a\nab\n")),
        ("--list --topic zz", Ok("\n")),
        ("--alter --topic a --partitions 3", Ok("")),
        ("--alter --topic a --partitions 1", Err("a failed")),
        ("--alter --topic a --partitions 4 --config retention.ms=1", Err("cannot be used with")),
        ("--describe --topic zz", Err("Topic 'zz' does not exist")),
        ("--describe --under-replicated-partitions", Err("unexpected argument")),
        ("--delete --topic ''", Err("does not exist")),
        ("--delete --topic zz --if-exists", Ok("")),
        ("--delete --topic 'a.+'", Ok("")),
        ("--list", Ok("a\n")),
    ] {
        match (image.sh(&format!("{TOPICS} {arguments}")), expected) {
            (Err(error), Err(expected)) => assert!(error.contains(expected), "{arguments}: {error}"),
            (outcome, expected) => assert_eq!(outcome.as_deref().map_err(String::as_str), expected, "{arguments}"),
        }
    }
    let description = image.sh(&format!("{TOPICS} --describe")).unwrap();
    let lines = Vec::from_iter(description.lines());
    assert!(
        lines[0].ends_with("\tPartitionCount: 3\tReplicationFactor: 1\tConfigs: retention.ms=5000"),
        "{description}"
    );
    assert_eq!(lines[3..], ["\tTopic: a\tPartition: 2\tLeader: 1\tReplicas: 1\tIsr: 1"]);
}

#[test]
fn a_health_check_passes_even_where_the_advertised_port_is_the_hosts() {
    for (advertised, expected) in [("{0}", "-> (\n\tProduce(0): 0 to "), ("{1}", "-> ERROR: ")] {
        let image = Image::new();
        let variables = "KAFKA_LISTENERS=PLAINTEXT://127.0.0.1:{0}\nKAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:";
        let _node = image.start(&format!("{variables}{advertised}"));
        let brokers = image.sh("kafka-broker-api-versions --bootstrap-server=localhost:{0}").unwrap();
        assert!(brokers.contains(expected), "{brokers}");
        image.sh(&format!("{TOPICS} --list")).unwrap();
    }
}
