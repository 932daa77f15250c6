//! The protections that are Kelpie's own.

use std::sync::Arc;

use kelpie_security::Security;
use kelpie_settings::Settings;
use kelpie_wire::messages::api_versions::ApiVersionsRequest;
use tokio::io::AsyncReadExt;

use crate::fixture::TestNode;

const AUTHORIZER: (&str, &str) = ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer");
const SASL: (&str, &str) = ("listeners", "SASL_PLAINTEXT://127.0.0.1:0");

#[tokio::test]
async fn with_an_authorizer_the_metrics_need_a_token_or_an_operators_word() {
    for (setting, expected) in [
        (("broker.rack", "a"), [401, 401, 401]),
        (("metrics.token", "sesame"), [401, 401, 200]),
        (("metrics.open", "true"), [200, 200, 200]),
    ] {
        let node = TestNode::start(&[AUTHORIZER, setting]).await;
        let status = async |header| node.get_with("/metrics", header).await.0;
        let [empty, right] = ["Authorization: Bearer ", "authorization: bearer sesame"];
        assert_eq!([status("Host: test").await, status(empty).await, status(right).await], expected, "{setting:?}");
        assert_eq!(node.get("/health").await.0, 200);
    }
}

#[tokio::test]
async fn a_login_on_any_listener_for_clients_closes_the_metrics() {
    let scram = ("sasl.enabled.mechanisms", "SCRAM-SHA-256");
    let mixed = ("listeners", "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0");
    let key = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let (certificate, key) = (key.cert.pem(), key.signing_key.serialize_pem());
    let tls = |client_auth| {
        vec![
            ("listeners", "SSL://127.0.0.1:0"),
            ("ssl.keystore.type", "PEM"),
            ("ssl.keystore.key", &*key),
            ("ssl.keystore.certificate.chain", &certificate),
            ("ssl.truststore.type", "PEM"),
            ("ssl.truststore.certificates", &certificate),
            ("ssl.client.auth", client_auth),
        ]
    };
    for (why, settings, expected) in [
        ("SASL", vec![SASL, scram], [401, 401]),
        ("SASL beside plaintext", vec![mixed, scram], [401, 401]),
        ("a token", vec![SASL, scram, ("metrics.token", "sesame")], [401, 200]),
        ("an operator's word", vec![SASL, scram, ("metrics.open", "true")], [200, 200]),
        ("certificates", tls("required"), [401, 401]),
        ("certificates that a client may omit", tls("requested"), [200, 200]),
    ] {
        let node = TestNode::start(&settings).await;
        let with_token = node.get_with("/metrics", "Authorization: Bearer sesame").await.0;
        assert_eq!([node.get("/metrics").await.0, with_token], expected, "{why}");
        assert_eq!([node.get("/health").await.0, node.get("/live").await.0], [200, 200], "{why}");
    }
}

#[tokio::test]
async fn a_client_that_does_not_log_in_is_dropped() {
    let mechanism = ("sasl.enabled.mechanisms", "SCRAM-SHA-256");
    let node = TestNode::start(&[SASL, mechanism, ("connections.max.authentication.ms", "50")]).await;
    assert_eq!(node.connect().await.0.read(&mut [0]).await.unwrap(), 0);
    let node = TestNode::start(&[SASL, mechanism]).await;
    assert!(!node.connect().await.call(&ApiVersionsRequest::default(), 0).await.api_keys.is_empty());
}

#[test]
fn settings_that_would_protect_less_than_they_say_stop_the_start() {
    let refusal = |pairs: &[(&str, &str)]| {
        let settings = Settings::new(pairs.iter().map(|&(name, value)| (name.into(), value.into())));
        settings.map_or_else(|error| error.to_string(), |(it, _)| Security::new(&Arc::new(it)).unwrap_err().to_string())
    };
    let with = |mechanism| [SASL, ("sasl.enabled.mechanisms", mechanism)];
    for (pairs, named) in [
        (&[("authorizer.class.name", "com.example.Ranger")][..], "authorizer.class.name"),
        (&[SASL], "sasl.enabled.mechanisms"),
        (&with("GSSAPI"), "sasl.enabled.mechanisms"),
        (&with("PLAIN"), "sasl.jaas.config"),
        (&with("OAUTHBEARER"), "sasl.oauthbearer.jwks.endpoint.url"),
        (&[("listeners", "SSL://127.0.0.1:0")], "ssl.keystore.location"),
        (&[("max.connections.per.ip.overrides", "10.0.0.1")], "host:count"),
    ] {
        assert!(refusal(pairs).contains(named), "{}", refusal(pairs));
    }
}
