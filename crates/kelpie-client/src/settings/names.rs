//! The settings that the client reads, each under Java's names and librdkafka's.

use kelpie_settings::near_miss;

/// All the names of one setting.
pub(crate) type Names = &'static [&'static str];

macro_rules! settings {
    ($($setting:ident: $($name:literal),+;)*) => {
        $(pub(crate) const $setting: Names = &[$($name),+];)*
        const READ: &[Names] = &[$($setting),*];
    };
}

// A name that begins with `jaas:` is an option in `sasl.jaas.config`.
settings! {
    BOOTSTRAP: "bootstrap.servers", "metadata.broker.list";
    CLIENT_ID: "client.id";
    CONNECT_TIMEOUT: "socket.connection.setup.timeout.ms";
    REQUEST_TIMEOUT: "request.timeout.ms", "socket.timeout.ms";
    NEWEST_RELEASE: "broker.version.max";
    CONFIG_PROVIDERS: "config.providers";
    PROTOCOL: "security.protocol";
    COMPRESSION: "compression.type", "compression.codec";

    TRUSTED: "ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem";
    TRUSTED_PASSWORD: "ssl.truststore.password";
    KEY: "ssl.keystore.location", "ssl.keystore.key", "ssl.key.location", "ssl.key.pem";
    CERTIFICATE: "ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem";
    STORE_PASSWORD: "ssl.keystore.password";
    KEY_PASSWORD: "ssl.key.password";
    CHECK_NAME: "ssl.endpoint.identification.algorithm";
    CHECK_ISSUER: "enable.ssl.certificate.verification";
    TLS_VERSIONS: "ssl.enabled.protocols";

    MECHANISM: "sasl.mechanism", "sasl.mechanisms";
    JAAS: "sasl.jaas.config";
    HANDLER: "sasl.login.callback.handler.class";
    CLIENT_HANDLER: "sasl.client.callback.handler.class";
    USERNAME: "jaas:username", "sasl.username";
    PASSWORD: "jaas:password", "sasl.password";
    DELEGATION_TOKEN: "jaas:tokenauth";

    TOKEN: "sasl.oauthbearer.token";
    TOKEN_URL: "sasl.oauthbearer.token.endpoint.url";
    OAUTH_ID: "jaas:clientId", "sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id";
    OAUTH_SECRET: "jaas:clientSecret", "sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret";
    OAUTH_SCOPE: "jaas:scope", "sasl.oauthbearer.scope";
    OAUTH_TRUSTED: "jaas:ssl.truststore.location", "jaas:ssl.truststore.certificates", "https.ca.location", "https.ca.pem";
    OAUTH_TRUSTED_PASSWORD: "jaas:ssl.truststore.password";
    LOGIN_BACKOFF: "sasl.login.retry.backoff.ms";
    LOGIN_BACKOFF_MAX: "sasl.login.retry.backoff.max.ms";
    EXTENSIONS: "sasl.oauthbearer.extensions";
    UNSECURED_OPTIONS: "sasl.oauthbearer.config";
    UNSECURED_LIFETIME: "jaas:unsecuredLoginLifetimeSeconds";

    AWS_PROFILE: "jaas:awsProfileName";
    AWS_ROLE: "jaas:awsRoleArn";
    AWS_SESSION_NAME: "jaas:awsRoleSessionName";
    AWS_EXTERNAL_ID: "jaas:awsRoleExternalId";
    AWS_KEY_ID: "jaas:awsRoleAccessKeyId";
    AWS_SECRET_KEY: "jaas:awsRoleSecretAccessKey";
    AWS_SESSION_TOKEN: "jaas:awsRoleSessionToken";
    AWS_STS_REGION: "jaas:awsStsRegion";
    AWS_ADD_DEFAULT_PROVIDERS: "jaas:awsAddDefaultProviders";
    AWS_DEBUG: "jaas:awsDebugCreds";
    AWS_FIPS: "jaas:awsShouldUseFips";
    AWS_MAX_RETRIES: "jaas:awsMaxRetries";
    AWS_MAX_BACKOFF: "jaas:awsMaxBackOffTimeMs";
    AWS_REGION_PROVIDER: "jaas:awsMskRegionProvider";
}

/// The beginnings of names about security that can be ignored: they choose among another client's implementations,
/// tune its timers, or say what the client finds out for itself.
const HARMLESS: Names = &[
    "enable.sasl.oauthbearer.unsecure.jwt",
    "sasl.kerberos.",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.login.refresh.",
    "sasl.oauthbearer.method",
    "sasl.oauthbearer.scope.claim.name",
    "sasl.oauthbearer.sub.claim.name",
    "security.providers",
    // Every suite that rustls offers is one that a list of strong ones would keep.
    "ssl.cipher.suites",
    "ssl.keymanager.algorithm",
    "ssl.keystore.type",
    "ssl.protocol",
    "ssl.provider",
    "ssl.secure.random.implementation",
    "ssl.trustmanager.algorithm",
    "ssl.truststore.type",
];

/// The beginnings of names that only a broker reads. They say what it asks of others, so a client that ignores them is
/// no less safe, and guides put them in clients' files.
const FOR_BROKERS: Names = &[
    "sasl.enabled.mechanisms",
    "sasl.mechanism.controller.protocol",
    "sasl.mechanism.inter.broker.protocol",
    "sasl.oauthbearer.clock.skew.seconds",
    "sasl.oauthbearer.expected.",
    "sasl.oauthbearer.jwks.endpoint.",
    "sasl.oauthbearer.jwt.validator.class",
    "sasl.server.",
    "security.inter.broker.protocol",
    "ssl.allow.dn.changes",
    "ssl.allow.san.changes",
    "ssl.client.auth",
    "ssl.principal.mapping.rules",
];

/// Whether a name is meant for `bootstrap.servers`, however it is spelt, and under any prefix such as Spring's.
pub(super) fn resembles_bootstrap(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect();
    letters.to_ascii_lowercase().trim_end_matches('s').ends_with("bootstrapserver")
        || near_miss(name, BOOTSTRAP).is_some()
}

/// Whether the client reads this setting.
pub(super) fn is_read(name: &str) -> bool {
    READ.iter().any(|names| names.contains(&name))
}

/// Whether this is an option of an IAM login.
pub(super) fn is_for_iam(name: &str) -> bool {
    name.starts_with("jaas:aws") && is_read(name)
}

/// The option of an IAM login that a name is a near miss of.
pub(super) fn meant_for_iam(name: &str) -> Option<&'static str> {
    near_miss(name, READ.iter().copied().flatten().copied().filter(|read| is_for_iam(read)))?.strip_prefix("jaas:")
}

/// The start of a name that matters, if something that no name has comes after it, such as a full-width `＝`.
pub(super) fn before_stray_character(name: &str) -> Option<&str> {
    let (start, _) = name.split_once(|it: char| !it.is_ascii_alphanumeric() && !"._-".contains(it))?;
    (is_read(start) || is_unknown_security(start)).then_some(start)
}

/// Whether a setting is about this connection's security, and the client would not honour it.
///
/// Another component's settings, such as `schema.registry.ssl.*`, are not about this connection.
pub(super) fn is_unknown_security(name: &str) -> bool {
    (is_about_security(name) || meant_security(name).is_some())
        && !is_read(name)
        && !HARMLESS.iter().chain(FOR_BROKERS).any(|start| name.starts_with(start))
}

/// The setting about security that a name is a near miss of.
pub(super) fn meant_security(name: &str) -> Option<&'static str> {
    let read = READ.iter().copied().flatten().copied().filter(|read| is_about_security(read));
    // librdkafka has this one, which is two letters from `ssl.ca.location`.
    near_miss(name, read.chain(["ssl.crl.location"])).filter(|meant| is_read(meant))
}

fn is_about_security(name: &str) -> bool {
    let lowercase = name.to_ascii_lowercase();
    let subject = lowercase.split(['.', '_', '-']).find(|&word| word != "enable");
    matches!(subject, Some("security" | "ssl" | "tls" | "sasl" | "https"))
}
