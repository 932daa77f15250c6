//! What a node makes of the settings that it starts with.

use std::path::PathBuf;
use std::time::Duration;

use kelpie_settings::{
    Address, Listener, NewCluster, Protocol, SettingError, Settings, SyncPolicy, Warning, parse_properties,
};
use kelpie_wire::NodeId;

/// Settings from `name=value` pairs with spaces between them.
fn start(pairs: &str) -> Result<(Settings, Vec<Warning>), SettingError> {
    Settings::new(parse_properties(pairs.replace(' ', "\n").as_bytes()).expect("well-formed pairs"))
}

fn at(host: &str, port: u16) -> Address {
    Address { host: host.to_owned(), port }
}

fn plain(name: &str, address: Address) -> Listener {
    Listener { name: name.into(), protocol: Protocol::Plaintext, address, advertised: None }
}

#[test]
fn a_node_needs_no_settings() {
    let (settings, warnings) = start("").unwrap();
    assert_eq!(warnings, []);
    assert_eq!(settings.node_id, NodeId(1));
    assert_eq!(settings.listeners, [plain("PLAINTEXT", at("127.0.0.1", 9092))]);
    assert_eq!(settings.log_dirs, [PathBuf::from("./kelpie-data")]);
    assert_eq!(settings.metadata_log_dir, settings.log_dirs[0]);
    assert_eq!(settings.sync_policy, SyncPolicy::Auto);
    assert_eq!(settings.connections_max_idle, Some(Duration::from_secs(600)));
}

#[test]
fn the_settings_of_a_stock_kafka_start_a_node() {
    let (settings, warnings) = start(
        "process.roles=broker,controller node.id=1 controller.quorum.bootstrap.servers=localhost:9093 \
         listeners=PLAINTEXT://:9092,CONTROLLER://:9093 inter.broker.listener.name=PLAINTEXT \
         advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093 \
         controller.listener.names=CONTROLLER \
         listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL \
         num.network.threads=3 socket.send.buffer.bytes=102400 offsets.topic.replication.factor=1 \
         log.retention.hours=168 log.segment.bytes=1073741824",
    )
    .unwrap();
    let expected = Listener { advertised: Some(at("localhost", 9092)), ..plain("PLAINTEXT", at("", 9092)) };
    assert_eq!(settings.listeners, [expected]);
    assert!(settings.cluster.is_alone(settings.node_id));
    assert!(warnings.iter().all(|warning| matches!(warning, Warning::NoEffect { .. })), "{warnings:?}");
}

#[test]
fn the_internal_topics_take_as_many_replicas_as_there_are_controllers() {
    for (voters, replicas, min_isr) in [("2@a:1", 1, "1"), ("2@a:1,3@b:1", 2, "1"), ("2@a:1,3@b:1,4@c:1,5@d:1", 3, "2")]
    {
        let (settings, _) = start(&format!("process.roles=broker controller.quorum.voters={voters}")).unwrap();
        assert_eq!(settings.groups.topic.replication_factor(&NewCluster(0)), replicas);
        assert!(settings.transactions.topic.configs(&NewCluster(0)).contains(&("min.insync.replicas", min_isr.into())));
    }
}

#[test]
fn later_pairs_win_and_sentinels_are_decoded() {
    let (settings, _) = start(
        "num.partitions=oops num.partitions=3 broker.id=7 broker.rack= log.dir=a log.dirs=b,c \
         queued.max.request.bytes=-1 connections.max.idle.ms=-1 \
         listeners=inner://[::1]:0 listener.security.protocol.map=inner:plaintext",
    )
    .unwrap();
    assert_eq!((settings.num_partitions, settings.node_id, settings.rack), (3, NodeId(7), None));
    assert_eq!(settings.log_dirs, [PathBuf::from("b"), PathBuf::from("c")]);
    assert_eq!((settings.queued_max_request_bytes, settings.connections_max_idle), (256 << 20, None));
    assert_eq!(settings.listeners, [plain("INNER", at("::1", 0))]);
}

#[test]
fn a_setting_that_does_nothing_gets_a_warning() {
    for (pair, expected) in [
        ("background.threads=2", "background.threads has no effect in Kelpie"),
        ("log.preallocate=true", "log.preallocate has no effect in Kelpie"),
        ("listener.name.a.ssl.provider=x", "has no effect in Kelpie"),
        ("MIIEvQIBADANBgkq+w0B", "the one before may lack its backslash"),
        ("zookeeper.connect=zk:2181", "zookeeper.connect has no effect in Kelpie"),
        ("background.thread=2", "the nearest is background.threads"),
        ("colour=red", "colour is not a broker setting, so it is ignored"),
    ] {
        let (_, warnings) = start(pair).unwrap();
        assert!(matches!(&warnings[..], [only] if only.to_string().ends_with(expected)), "{pair}: {warnings:?}");
    }
}

#[test]
fn a_bad_or_unsafe_setting_stops_the_start() {
    for (pairs, expected) in [
        ("num.partitions=0", r#"num.partitions is "0", but it must be an integer from 1 to 2147483647"#),
        ("log.retention.hours=week", r#"log.retention.hours is "week""#),
        ("log.dirs=a,a/", "log.dirs has a/ twice"),
        ("log.dirs=,", "at least one directory"),
        ("node.id=1 broker.id=2", "two names for one setting"),
        ("authorizer.class.name=Acl", "must be one of org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
        ("principal.builder.class=com.example.DefaultKafkaPrincipalBuilder", "cannot run Java classes"),
        ("listener.name.a.plain.sasl.server.callback.handler.class=Ldap", "cannot run Java classes"),
        ("security.inter.broker.protocol=SSL", "has SSL, which is not in listeners"),
        ("queued.max.request.bytes=2000000000", "less than queued.max.bytes"),
        ("remote.log.storage.system.enable=TRUE", "remote.log.storage.url must name the store"),
        ("process.roles=broker", "must say where the controllers are"),
        ("controller.quorum.voters=1@a:1,2@b:1", "listeners needs one that controller.listener.names names"),
        ("controller.quorum.voters=1@a:1,1@b:1", "has node 1 twice"),
        ("controller.quorum.voters=a:1", "not of the form id@host:port"),
        ("process.roles=broker controller.quorum.voters=1@a:1", "process.roles lacks controller"),
        ("inter.broker.listener.name=inner", "has INNER, which is not in listeners"),
        ("controller.listener.names=C listeners=SSL://:1,C://:2", "listener C has no entry"),
        ("controller.quorum.voters=2@b:1", "does not name this node, 1"),
        ("listeners=OUTER://:1", "no entry in listener.security.protocol.map"),
        ("listeners=localhost:9092", "not of the form NAME://host:port"),
        ("listeners=PLAINTEXT://:65536", "not of the form NAME://host:port"),
        ("listeners=PLAINTEXT://:1,plaintext://:2", "listeners has PLAINTEXT twice"),
        ("listeners=C://:1 controller.listener.names=C", "no listener for clients"),
        ("advertised.listeners=OUTER://h:1", "not in listeners"),
        ("advertised.listeners=PLAINTEXT://0.0.0.0:1", "no client can connect"),
    ] {
        let error = start(pairs).expect_err(pairs).to_string();
        assert!(error.contains(expected), "{pairs}: {error}");
    }
}

#[test]
fn a_node_is_alone_only_if_the_one_address_is_plainly_its_own() {
    for (own, seed, is_alone) in [
        ("", "localhost", true),
        ("localhost", "127.0.0.1", true),
        ("127.0.0.2", "127.0.0.2", true),
        ("127.0.0.2", "127.0.0.1", false),
        ("10.0.0.2", "localhost", false),
        ("", "kafka", false),
    ] {
        let (settings, _) = start(&format!(
            "listeners=PLAINTEXT://:9092,CONTROLLER://{own}:9093 controller.listener.names=CONTROLLER \
             controller.quorum.bootstrap.servers={seed}:9093"
        ))
        .unwrap();
        assert_eq!(settings.cluster.is_alone(settings.node_id), is_alone, "{own} and {seed}");
        assert_eq!(settings.groups.topic.replication_factor(&NewCluster(0)), if is_alone { 1 } else { 3 });
    }
}

#[test]
fn a_listeners_own_setting_beats_the_nodes_and_no_secret_is_shown() {
    let (settings, warnings) = start(
        "ssl.key.password=hush-1 listener.name.a.ssl.key.password=hush-2 listener.name.b.ssl.key.password= \
         listener.name.a.plain.connections.max.reauth.ms=5 listener.name.a.ssl.keystore.location=old \
         listeners=A://:1,B://:2 listener.security.protocol.map=A:SASL_SSL,B:SSL",
    )
    .unwrap();
    assert_eq!(warnings, []);
    let changed = [("listener.name.a.ssl.keystore.location".to_owned(), "new".to_owned())].into();
    let of = |listener| settings.view([&changed]).of_listener(listener);
    let passwords = ["A", "B", "C"].map(|listener| of(listener).get::<String>("ssl.key.password"));
    assert_eq!(passwords, [Some("hush-2".into()), None, Some("hush-1".into())]);
    assert_eq!(of("A").get("ssl.keystore.location"), Some("new".to_owned()));
    assert_eq!(
        ["PLAIN", "OAUTHBEARER"].map(|it| of("A").of_mechanism(it).get("connections.max.reauth.ms")),
        [Some(5), Some(0)]
    );

    let shown = format!("{settings:?} {:?}", settings.describe_broker(&NewCluster(0)));
    assert!(shown.contains("listener.name.a.ssl.key.password") && !shown.contains("hush"));
}

#[test]
fn settings_that_protect_less_than_they_seem_to_get_a_warning() {
    for (name, value, is_doubtful) in [
        ("listener.name.plaintext.ssl.client.auth", "required", false),
        ("listener.name.plaintext.plain.sasl.jaas.config", "x", false),
        ("listener.name.outer.ssl.client.auth", "required", true),
        ("listener.name.plaintext.plain.ssl.client.auth", "required", true),
        ("super.users", "User:CN=a,OU=b;User:c", false),
        ("super.users", "User:a, User:b", true),
    ] {
        let (_, warnings) = Settings::new([(name.into(), value.into())]).unwrap();
        assert_eq!(!warnings.is_empty(), is_doubtful, "{name}={value}");
    }
}

#[test]
fn the_internal_topics_take_three_replicas_once_three_brokers_are_registered() {
    let cluster = NewCluster(3);
    for (given, replicas, min_isr) in [("node.id=1", 3, "2"), ("transaction.state.log.replication.factor=2", 2, "1")] {
        let (settings, _) = start(given).unwrap();
        assert_eq!(settings.groups.topic.replication_factor(&cluster), 3);
        assert_eq!(settings.transactions.topic.replication_factor(&cluster), replicas);
        assert!(settings.transactions.topic.configs(&cluster).contains(&("min.insync.replicas", min_isr.into())));
        let described =
            settings.describe_broker(&cluster).into_iter().find(|it| it.name == "default.replication.factor");
        assert_eq!(described.unwrap().value.as_deref(), Some("3"));
    }
}
