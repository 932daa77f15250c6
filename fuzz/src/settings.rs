//! Properties files, and the settings of nodes and topics.

use std::sync::LazyLock;

use kelpie_metadata::Image;
use kelpie_metadata::records::ConfigRecord;
use kelpie_settings::{Configs, Scope, Settings, describe_cluster_defaults, parse_properties};

use crate::Target;

/// A properties file, whose pairs must survive being written out again. They are given to a node, put on a topic and
/// put on all brokers. Whatever is taken must then be usable.
pub const SETTINGS: Target = Target { check, seeds };

pub(crate) static DEFAULTS: LazyLock<Settings> = LazyLock::new(|| Settings::new([]).expect("defaults are valid").0);

fn check(input: &[u8]) -> Option<()> {
    let pairs = parse_properties(input).ok()?;
    let escape = |text: &str| String::from_iter(text.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
    let written = String::from_iter(pairs.iter().map(|(name, value)| format!("{}={}\n", escape(name), escape(value))));
    assert_eq!(parse_properties(written.as_bytes()).as_ref(), Ok(&pairs));

    let (configs, mut image) = (Configs::from_iter(pairs.clone()), Image::default());
    let node = Settings::new(pairs).map(|(settings, _)| settings).map_err(|error| error.to_string());
    if let Ok(settings) = &node {
        settings.of_topic(&image, &Configs::new());
        settings.describe_broker(&image);
    }
    let on_topic = Scope::Topic.validate(&configs).map(|()| {
        DEFAULTS.of_topic(&image, &configs);
        DEFAULTS.describe_topic(&image, &configs);
        let _ = DEFAULTS.check_tiering(&image, &Configs::new(), &configs);
    });
    if Scope::Broker.validate(&configs).is_ok() {
        for (name, value) in configs {
            let (name, value) = (name.into(), Some(value.into()));
            let record = ConfigRecord { resource_type: ConfigRecord::BROKER, resource_name: "".into(), name, value };
            image.apply(record.into()).expect("a setting follows from anything");
        }
        DEFAULTS.of_topic(&image, &Configs::new());
        describe_cluster_defaults(&image);
    }
    (node.is_ok() || on_topic.is_ok()).then_some(())
}

fn seeds() -> Vec<Vec<u8>> {
    let image = Image::default();
    let described = [DEFAULTS.describe_broker(&image), DEFAULTS.describe_topic(&image, &Configs::new())].concat();
    let defaults = described.into_iter().map(|it| format!("{}={}", it.name, it.value.unwrap_or_default()));
    let files = [
        "\u{feff}# A comment\r\nbroker.rack : \\u00e9\\\r\n  \\t\nlog.dirs a,b\nmetrics.listener=127.0.0.1:9404",
        "process.roles=broker,controller\nnode.id=1\nlisteners=A://127.0.0.1:1,C://[::1]:2\n\
         advertised.listeners=A://a:1\nlistener.security.protocol.map=A:SASL_SSL,C:PLAINTEXT\n\
         inter.broker.listener.name=A\ncontroller.listener.names=C\ncontroller.quorum.voters=1@[::1]:2,2@b:2\n\
         listener.name.a.plain.sasl.jaas.config=x",
        "max.connections.per.ip.overrides=127.0.0.1:1\nsuper.users=User:a;User:b",
        "cleanup.policy=compact,delete\nleader.replication.throttled.replicas=0:1,1:2",
        "remote.storage.enable=true\nlocal.retention.ms=1\nretention.ms=2",
    ];
    defaults.chain(files.map(String::from)).map(Vec::from).collect()
}
