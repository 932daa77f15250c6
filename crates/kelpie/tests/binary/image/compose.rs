//! What compose files and `docker run` give the image.

use std::fs;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::fixture::{Image, RUN};

const CLUSTER_ID: &str = "kafka-cluster.sh cluster-id --bootstrap-server 127.0.0.1:{0}";

#[test]
fn the_entry_point_runs_commands_and_programs() {
    let image = Image::new();
    for (arguments, expected) in [
        (&["--version"][..], "kelpie "),
        (&["groups", "--help"], "consumer groups"),
        (&["sh", "-c", "echo $0", "two words"], "two words"),
        (&["kafka-topics", "--help"], "--if-not-exists"),
        (&["lgg"], "unrecognized subcommand"),
        (&[], "Usage"),
    ] {
        let output = image.command("", arguments).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(said.contains(expected), "{arguments:?}: {said}");
    }
}

#[test]
fn with_no_settings_it_serves_and_a_signal_reaches_the_node() {
    let image = Image::new();
    let node = image.start("KAFKA_NUM_PARTITIONS=3");
    image.sh("kafka-topics.sh --bootstrap-server localhost:{0} --create --topic t").unwrap();
    assert!(node.stop().success());
    assert!(
        image.path("var/lib/kelpie/data/.kafka_cleanshutdown").exists()
            && image.path("var/lib/kelpie/data/t-2").exists()
    );
}

#[test]
fn variables_override_a_file_at_either_place_and_two_files_are_refused() {
    let files = ["etc/kelpie/server.properties", "mnt/shared/config/server.properties"];
    let settings =
        "listeners=OWN://127.0.0.1:{0}\nlistener.security.protocol.map=OWN:PLAINTEXT\nlog.dir=own\ncluster.id=file";
    for file in files {
        let image = Image::new();
        image.write(file, settings);
        let _node = image.start("CLUSTER_ID=variable");
        assert_eq!(image.sh(CLUSTER_ID).unwrap(), "Cluster ID: variable\n");
        assert!(image.path("own/meta.properties").exists());
    }
    let image = Image::new();
    files.iter().for_each(|file| image.write(file, settings));
    assert!(image.sh(RUN).unwrap_err().contains("keep one"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_volume_at_kafkas_path_gets_the_data_unless_that_would_hide_some() {
    for has_earlier_data in [false, true] {
        let (image, volume) = (Image::new(), TempDir::new_in("/dev/shm").unwrap());
        if has_earlier_data {
            image.start("").stop();
        }
        fs::remove_dir(image.path("var/lib/kafka/data")).unwrap();
        symlink(volume.path(), image.path("var/lib/kafka/data")).unwrap();
        let node = image.start("KAFKA_LOG_DIR_RESERVE_BYTES=0");
        assert_eq!(volume.path().join("meta.properties").exists(), !has_earlier_data);
        assert_eq!(node.log().contains("already has data"), has_earlier_data);
    }
}

#[test]
fn a_controller_and_a_broker_find_each_other_without_a_cluster_id_and_in_any_order() {
    let (image, other) = (Image::new(), Image::new());
    let common =
        image.fill_in("KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER\nKAFKA_CONTROLLER_QUORUM_VOTERS=1@127.0.0.1:{1}");
    let as_broker = format!("{common}\nKAFKA_NODE_ID=2\nKAFKA_PROCESS_ROLES=broker");
    let as_controller = format!(
        "{common}\nKAFKA_NODE_ID=1\nKAFKA_PROCESS_ROLES=controller\nKAFKA_LISTENERS=CONTROLLER://127.0.0.1:{{1}}"
    );
    for _first_start_and_restart in 0..2 {
        let mut broker = other.spawn(&as_broker, &[RUN]);
        let controller = image.start(&as_controller);
        broker.await_output("Kelpie is listening");
        assert_eq!(other.sh(CLUSTER_ID).unwrap(), "Cluster ID: 5L6g3nShT-eMCtK--X86sw\n");
        assert!(broker.stop().success() && controller.stop().success());
    }
}

#[test]
fn users_come_from_the_jaas_file_in_kafka_opts() {
    let image = Image::new();
    let login =
        "org.apache.kafka.common.security.plain.PlainLoginModule required\n  username=\"a\" password=\"hunter2\"";
    image.write("jaas.conf", &format!("KafkaServer {{\n  {login}\n  user_a=\"hunter2\";\n}};\n"));
    let node = image.start(
        "KAFKA_LISTENERS=SASL_PLAINTEXT://127.0.0.1:{0}
         KAFKA_SASL_ENABLED_MECHANISMS=PLAIN
         KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL=PLAIN
         KAFKA_OPTS=-Xmx1G -Djava.security.auth.login.config=jaas.conf",
    );
    for (password, is_let_in) in [("hunter2", true), ("wrong", false)] {
        let login = login.replace('\n', "").replace("hunter2", password);
        image.write(
            "client",
            &format!("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config={login};"),
        );
        assert_eq!(image.sh(&format!("{CLUSTER_ID} --command-config client")).is_ok(), is_let_in);
    }
    assert!(!node.log().contains("hunter2"));
}
