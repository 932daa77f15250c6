//! How a topic's settings are resolved, described and checked.

use std::time::Duration;

use kelpie_metadata::Image;
use kelpie_metadata::records::ConfigRecord;
use kelpie_settings::{Configs, Scope, Settings, Source, describe_cluster_defaults};

fn configs(pairs: &[(&str, &str)]) -> Configs {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn node(pairs: &[(&str, &str)]) -> Settings {
    Settings::new(configs(pairs)).expect("valid settings").0
}

fn set_on_broker(image: &mut Image, broker: &str, name: &str, value: &str) {
    let (resource_name, name, value) = (broker.into(), name.into(), Some(value.into()));
    let record = ConfigRecord { resource_type: ConfigRecord::BROKER, resource_name, name, value };
    image.apply(record.into()).expect("a broker's config");
}

#[test]
fn each_layer_overrides_the_ones_below() {
    let check = |settings: &Settings, image: &Image, topic: &Configs, millis: u64, source| {
        assert_eq!(settings.of_topic(image, topic).retention, Some(Duration::from_millis(millis)));
        let all = settings.describe_topic(image, topic);
        let described = all.into_iter().find(|setting| setting.name == "retention.ms").unwrap();
        assert_eq!((described.value, described.source), (Some(millis.to_string()), source));
        described.synonyms.len()
    };
    let (mut image, unset) = (Image::default(), Configs::new());
    check(&node(&[]), &image, &unset, 604_800_000, Source::Default);
    check(&node(&[("log.retention.hours", "2")]), &image, &unset, 7_200_000, Source::StaticBroker);
    let settings = node(&[("log.retention.hours", "2"), ("log.retention.minutes", "1")]);
    check(&settings, &image, &unset, 60_000, Source::StaticBroker);
    set_on_broker(&mut image, "", "log.retention.ms", "30");
    set_on_broker(&mut image, "2", "log.retention.ms", "99");
    check(&settings, &image, &unset, 30, Source::DynamicCluster);
    set_on_broker(&mut image, "1", "log.retention.ms", "20");
    check(&settings, &image, &unset, 20, Source::DynamicBroker);
    assert_eq!(check(&settings, &image, &configs(&[("retention.ms", " 10")]), 10, Source::Topic), 6);
}

#[test]
fn sentinels_become_options() {
    let topic = configs(&[("cleanup.policy", ""), ("internal.segment.bytes", "100"), ("flush.messages", "1")]);
    let resolved = node(&[("log.retention.hours", "-1")]).of_topic(&Image::default(), &topic);
    assert_eq!((resolved.retention, resolved.retention_bytes, resolved.compression), (None, None, None));
    assert_eq!((resolved.flush_messages, resolved.flush_interval), (Some(1), None));
    assert_eq!((resolved.cleanup_delete, resolved.segment_bytes), (false, 100));
}

#[test]
fn no_stored_value_causes_a_panic() {
    let (settings, image) = (node(&[]), Image::default());
    for setting in settings.describe_topic(&image, &configs(&[("internal.segment.bytes", "1")])) {
        for value in ["", "x", "-9223372036854775808", "-2", "-1", "0", "2147483647", "9223372036854775807"] {
            settings.of_topic(&image, &configs(&[(&setting.name, value)]));
        }
    }
}

#[test]
fn a_broker_describes_all_its_settings_and_the_cluster_only_those_set() {
    let mut image = Image::default();
    set_on_broker(&mut image, "", "message.max.bytes", "500");
    let all = node(&[("log.roll.hours", "1")]).describe_broker(&image);
    for (name, value, source, read_only) in [
        ("num.partitions", Some("1"), Source::Default, true),
        ("log.retention.hours", Some("168"), Source::Default, true),
        ("log.retention.ms", None, Source::Default, false),
        ("log.roll.hours", Some("1"), Source::StaticBroker, true),
        ("message.max.bytes", Some("500"), Source::DynamicCluster, false),
    ] {
        let found = all.iter().find(|setting| setting.name == name).unwrap();
        assert_eq!((found.value.as_deref(), found.source, found.read_only), (value, source, read_only), "{name}");
    }
    assert!(describe_cluster_defaults(&image).iter().map(|setting| &*setting.name).eq(["message.max.bytes"]));
}

#[test]
fn a_refused_setting_says_why() {
    for (scope, pairs, expected) in [
        (Scope::Topic, &[("log.retention.ms", "1")][..], "Unknown topic config name: log.retention.ms"),
        (Scope::Topic, &[("segment.bytes", "9")], "Invalid value 9 for configuration segment.bytes: Value must be at"),
        (Scope::Topic, &[("min.compaction.lag.ms", "2"), ("max.compaction.lag.ms", "1")], "conflict"),
        (Scope::Broker, &[("log.retention.hours", "1")], "Cannot update these configs dynamically"),
        (Scope::Broker, &[("log.retention.ms", "x")], "Invalid value x"),
    ] {
        let error = scope.validate(&configs(pairs)).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn tiering_is_refused_where_it_cannot_work_or_would_delete_unasked() {
    let on = ("remote.storage.enable", "True");
    let check = |url: &str, before: &[_], after: &[_]| {
        let (node, _) = Settings::new([("remote.log.storage.url".into(), url.into())]).unwrap();
        node.check_tiering(&Image::default(), &configs(before), &configs(after)).err().map(|error| error.to_string())
    };
    assert!(check("", &[], &[on]).unwrap().starts_with("Tiered Storage"));
    for (before, after, expected) in [
        (&[][..], &[on, ("local.retention.ms", "1"), ("local.retention.bytes", "-1")][..], None),
        (&[], &[on, ("cleanup.policy", "delete,compact")], Some("A compacted topic")),
        (&[], &[on, ("local.retention.ms", "-1")], Some("local.retention.ms must not")),
        (&[], &[on, ("retention.bytes", "5"), ("local.retention.bytes", "6")], Some("local.retention.bytes must not")),
        (&[on], &[on, ("remote.log.copy.disable", "true")], None),
        (&[on], &[on, ("remote.log.copy.disable", "true"), ("local.retention.ms", "1")], Some("With remote.log.copy")),
        (&[on], &[], Some("Turning")),
        (&[on], &[("remote.log.delete.on.disable", "true")], None),
    ] {
        let error = check("file:///a", before, after);
        assert_eq!(error.as_deref().map(|it| &it[..expected.map_or(it.len(), str::len)]), expected, "{after:?}");
    }
}

#[test]
fn any_negative_retention_on_a_broker_is_no_limit() {
    for name in ["log.retention.ms", "log.retention.hours"] {
        let (settings, _) = Settings::new([(name.into(), "-2".into())]).unwrap();
        assert_eq!(settings.of_topic(&Image::default(), &Configs::new()).retention, None);
    }
}
