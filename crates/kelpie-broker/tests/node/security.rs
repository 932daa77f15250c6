//! The protections that are Kelpie's own.

use std::sync::Arc;

use kelpie_metadata::Settings;
use kelpie_security::Security;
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
