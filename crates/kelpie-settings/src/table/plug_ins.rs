//! The settings by which Kafka loads Java classes, which Kelpie cannot run.

/// Settings that name a Java class which protects something in Kafka, with the classes whose work is built in here.
pub(crate) const PLUG_INS: &[(&str, &[&str])] = &[
    ("alter.config.policy.class.name", &[]),
    ("create.topic.policy.class.name", &[]),
    ("client.quota.callback.class", &[]),
    ("principal.builder.class", &["DefaultKafkaPrincipalBuilder"]),
    ("sasl.oauthbearer.jwt.validator.class", &["DefaultJwtValidator", "BrokerJwtValidator"]),
    (
        "sasl.server.callback.handler.class",
        &["OAuthBearerValidatorCallbackHandler", "PlainServerCallbackHandler", "ScramServerCallbackHandler"],
    ),
    ("ssl.engine.factory.class", &["DefaultSslEngineFactory"]),
];
