//! What Testcontainers' Kafka modules do to an image.
//!
//! Each starts a shell, which waits for a script. The module writes that once it knows the mapped port, and then waits
//! for a message. The scripts here end in `exec`, so that a test can stop the node.

use super::fixture::Image;

const COMMON: &str = "
    KAFKA_INTER_BROKER_LISTENER_NAME=BROKER
    KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1
    KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS=1
    KAFKA_LOG_FLUSH_INTERVAL_MESSAGES=9223372036854775807
    KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS=0
    KAFKA_BROKER_ID=1";
const KRAFT: &str = "
    KAFKA_LISTENERS=PLAINTEXT://127.0.0.1:{0},BROKER://127.0.0.1:{1},CONTROLLER://127.0.0.1:{2},TC-0://127.0.0.1:{3}
    KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TC-0:PLAINTEXT
    KAFKA_PROCESS_ROLES=broker,controller
    KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER
    KAFKA_CONTROLLER_QUORUM_VOTERS=1@localhost:{2}
    KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR=1
    KAFKA_TRANSACTION_STATE_LOG_MIN_ISR=1";
const ZOOKEEPER: &str = "
    KAFKA_LISTENERS=PLAINTEXT://127.0.0.1:{0},BROKER://127.0.0.1:{1}
    KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT
    KAFKA_ZOOKEEPER_CONNECT=localhost:{4}";
const IDS: &str = "KAFKA_NODE_ID=1\nCLUSTER_ID=4L6g3nShT-eMCtK--X86sw";

const RUNNING: &str = "Transitioning from RECOVERY to RUNNING";
const STARTED: &str = "Kafka Server started";

const APACHE: &str = "exec etc/kafka/docker/run";
const CONFLUENT: &str = "cd etc/confluent/docker; echo >ensure; exec ./run";
const CONFLUENT_BY_STEPS: &str = "
    cd etc/confluent/docker
    . ./bash-config
    sed -i /ZOOKEEPER/d configure
    echo kafka-storage format >>configure
    ./configure
    exec ./launch";

#[test]
fn each_module_sees_its_message_and_then_a_broker_at_the_address_that_it_advertised() {
    for (modules, variables, script, message) in [
        ("Java, .NET", [KRAFT, IDS], APACHE, RUNNING),
        ("Rust", [KRAFT, "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://replaced:1"], APACHE, STARTED),
        ("Java for Confluent, Node.js", [KRAFT, IDS], CONFLUENT, RUNNING),
        ("Go", [KRAFT, "KAFKA_NODE_ID=1\nKAFKA_REST_BOOTSTRAP_SERVERS=a:1"], CONFLUENT_BY_STEPS, RUNNING),
        ("Python with KRaft", [KRAFT, IDS], CONFLUENT_BY_STEPS, STARTED),
        ("Python", [ZOOKEEPER, ""], CONFLUENT_BY_STEPS, "[KafkaServer id=1] started"),
    ] {
        let image = Image::new();
        let variables = [COMMON, variables[0], variables[1]].join("\n");
        let mut node =
            image.spawn(&variables, &["sh", "-c", "until [ -f start ]; do sleep 0.1; done; exec sh -e start"]);
        // .NET's list ends in a comma.
        let advertise = "export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:{0},BROKER://localhost:{1},";
        image.write("start.new", &format!("{advertise}\n{script}"));
        std::fs::rename(image.path("start.new"), image.path("start")).unwrap();
        node.await_output(message);

        let brokers = image.sh("kafka-broker-api-versions.sh --bootstrap-server PLAINTEXT://127.0.0.1:{0}").unwrap();
        assert!(brokers.starts_with(&image.fill_in("localhost:{0} (id: 1 ")), "{modules}: {brokers}");
        let job = "export KELPIE_BOOTSTRAP_SERVER=localhost:{0}
            kelpie topics create t >&2 && echo hello | kelpie produce t && kelpie replay t";
        assert_eq!(image.sh(job).as_deref(), Ok("hello\n"), "{modules}");
    }
}
