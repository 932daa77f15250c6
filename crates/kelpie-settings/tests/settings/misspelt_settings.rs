//! A near miss of a setting stops the start, and no other unknown name does.

use kelpie_settings::{SettingError, Settings, parse_properties};

const LISTENERS: &str = "listeners=INTERNAL://:1,SASL_SSL://:2,BROKER1://:3\n\
                         listener.security.protocol.map=INTERNAL:SSL,BROKER1:SSL,INTERNALS:SSL";

fn refusal(line: &str) -> Option<SettingError> {
    Settings::new(parse_properties(format!("{LISTENERS}\n{line}").as_bytes()).expect("a well-formed line")).err()
}

#[test]
fn a_near_miss_is_refused_by_the_name_that_was_meant() {
    for (line, expected) in [
        ("authorizer.classname=x", "authorizer.class.name"),
        ("authorizer.class=x", "authorizer.class.name"),
        ("ssl.client.auht=required", "ssl.client.auth"),
        ("min.insync.replica=2", "min.insync.replicas"),
        ("min.in.sync.replicas=2", "min.insync.replicas"),
        ("log.retention.hour=-1", "log.retention.hours"),
        ("Log-Retention-Hours=-1", "log.retention.hours"),
        ("retention.hours=-1", "log.retention.hours"),
        ("retention.hour=-1", "log.retention.hours"),
        ("retention.byte=-1", "log.retention.bytes"),
        ("kafka.authorizer.class.name=x", "authorizer.class.name"),
        ("segment.ms=1", "log.roll.ms"),
        ("superUsers=User:a", "super.users"),
        ("\"super.users\": \"User:a\"", "super.users"),
        ("KAFKA_CFG_SUPER_USERS=User:a", "super.users"),
        ("export KAFKA_SUPER_USERS=User:a", "super.users"),
        ("create.topic.policy.classname=x", "create.topic.policy.class.name"),
        ("ssl.client\u{200b}.auth=required", "ssl.client.auth"),
        ("ssl.client.auth\u{200e}=required", "ssl.client.auth"),
        ("log.retention. hours = -1", "log.retention.hours"),
        ("super.users＝hunter2", "super.users"),
        ("listener.name.internal.ssl.client.auth：hunter2", "listener.name.internal.ssl.client.auth"),
        ("listener.name.internal.ssl.client.auht=required", "listener.name.internal.ssl.client.auth"),
        ("listener.name.elsewhere.ssl.client.auht=required", "listener.name.elsewhere.ssl.client.auth"),
        ("listener.name.INTERNAL.ssl.client.auth=required", "listener.name.internal.ssl.client.auth"),
        ("listener.name.intrenal.ssl.client.auth=required", "listener.name.internal.ssl.client.auth"),
        ("listeners.name.internal.ssl.client.auth=required", "listener.name.internal.ssl.client.auth"),
        ("listener.internal.ssl.client.auth=required", "listener.name.internal.ssl.client.auth"),
        ("listener.name.sasl.ssl.plain.sasl.jaas.config=hunter2", "listener.name.sasl_ssl.plain.sasl.jaas.config"),
        ("listener.name.sasl_ssl.plian.sasl.jaas.config=hunter2", "listener.name.sasl_ssl.plain.sasl.jaas.config"),
        ("listener.name.sasl_ssl.principal.builder.clas=x", "listener.name.sasl_ssl.principal.builder.class"),
    ] {
        let error = refusal(line).expect(line);
        assert!(matches!(&error, SettingError::Misspelt { meant, .. } if meant == expected), "{line}: {error}");
        assert!(error.to_string().is_ascii() && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn the_settings_of_plug_ins_vendors_and_other_nodes_pass() {
    let names = "\
        broker.session.uuid broker.users client.id confluent.balancer.enable confluent.license.topic.replication.factor \
        confluent.metrics.reporter.bootstrap.servers confluent.tier.enable cruise.control.metrics.topic \
        cruise.control.metrics.reporter.ssl.truststore.location elasticstream.enable kafka.csv.metrics.dir \
        kafka.rest.bootstrap.servers ldap.ssl.truststore.location log.cleanup.interval.mins \
        log.deletion.max.segments.per.run max.connections.per.tenant metrics.reporters opa.authorizer.url \
        prometheus.metrics.reporter.listener ranger.jaas.context replica.lag.max.messages \
        rlmm.config.remote.log.metadata.topic.replication.factor rsm.config.storage.s3.bucket.name s3.data.buckets \
        sasl.mechanism sasl.server.authn.async.enable security.protocol strimzi.authorization.client.id \
        listener.name.internal.oauthbearer.sasl.login.callback.handler.class listener.name.internal.ssl.protocol \
        listener.name.internal.confluent.security.event.logger.enable listener.name.internal.num.network.threads \
        listener.name.internal.aws_msk_iam.sasl.jaas.config listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config \
        listener.name.external.ssl.client.auth listener.name.internals.ssl.client.auth \
        listener.name.broker2.ssl.client.auth";
    for name in names.split_whitespace() {
        assert_eq!(refusal(&format!("{name}=a=b")), None, "{name}");
    }
}
