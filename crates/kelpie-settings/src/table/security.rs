//! The settings of TLS, SASL, access rules, quotas and the limits on connections.

use super::{Kind, Setting, int, long};

const STORE_TYPE: &str = "Not needed: PEM, PKCS#12 and JKS are told apart by their content.";

/// Grouped by subject, which is the order of the reference page.
pub(crate) static SECURITY: &[Setting] = &[
    Setting::optional(
        "authorizer.class.name",
        Kind::OneOf(&["org.apache.kafka.metadata.authorizer.StandardAuthorizer"]),
        "Turns access rules on. Unset: every client may do everything.",
    ),
    Setting::optional("super.users", Kind::Text, "The principals that no rule binds, with semicolons between them."),
    Setting::new(
        "allow.everyone.if.no.acl.found",
        Kind::Boolean,
        "false",
        "Opens a resource to everyone for as long as no rule is about it.",
    ),
    Setting::optional(
        "security.inter.broker.protocol",
        Kind::Text,
        "Another way to give inter.broker.listener.name, for a listener that is named after its protocol.",
    ),
    Setting::optional("sasl.mechanism.inter.broker.protocol", Kind::Text, "How this node logs in to brokers."),
    Setting::optional("sasl.mechanism.controller.protocol", Kind::Text, "How this node logs in to controllers."),
    Setting::optional(
        "sasl.scram.initial.credentials",
        Kind::Password,
        "The first users of a new cluster, each as SCRAM-SHA-512=[name=NAME,password=PASSWORD]. It has no effect once \
         the cluster has started.",
    ),
    Setting::optional("metrics.token", Kind::Password, "The bearer token that /metrics asks for."),
    Setting::optional(
        "metrics.open",
        Kind::Boolean,
        "Whether /metrics is served to anyone while metrics.token is unset. Unset: only without a login or an authorizer.",
    ),
    Setting::new(
        "connections.max.authentication.ms",
        int(1),
        "30000",
        "A connection is closed if its TLS handshake and its login take longer.",
    ),
    Setting::new(
        "connection.failed.authentication.delay.ms",
        int(0),
        "100",
        "How long a failed login waits for its answer.",
    ),
    Setting::new(
        "max.connections.per.ip",
        int(0),
        "2147483647",
        "The most connections from one address. A further one is closed at once.",
    )
    .dynamic(),
    Setting::optional(
        "max.connections.per.ip.overrides",
        Kind::List,
        "Other limits for some addresses, each as host:count.",
    )
    .dynamic(),
    Setting::new(
        "quota.window.num",
        int(1),
        "11",
        "A client may save up its quota for one window fewer than this, and for at least one.",
    ),
    Setting::new("quota.window.size.seconds", int(1), "1", "The length of such a window."),
    Setting::optional(
        "config.providers",
        Kind::List,
        "Names for Kafka's file, directory and environment providers, which fill in ${name:path:key} in other values.",
    ),
];

/// Each may also be given for one listener, after `listener.name.NAME.`, and those of SASL for one of its mechanisms.
pub(crate) static LISTENER: &[Setting] = &[
    Setting::new(
        "max.connections",
        int(0),
        "2147483647",
        "The most connections. A further one waits for a place. Of several listeners, the one between brokers is bound \
         only by a limit of its own.",
    )
    .dynamic(),
    Setting::new("max.connection.creation.rate", int(1), "2147483647", "The most new connections a second, likewise.")
        .dynamic(),
    Setting::optional("ssl.keystore.location", Kind::Text, "The file with this node's private key and certificates.").dynamic(),
    Setting::optional("ssl.keystore.password", Kind::Password, "That file's password.").dynamic(),
    Setting::optional("ssl.key.password", Kind::Password, "The key's password. Unset: the file's.").dynamic(),
    Setting::optional("ssl.keystore.key", Kind::Password, "The private key in PEM, in place of a file.").dynamic(),
    Setting::optional("ssl.keystore.certificate.chain", Kind::Password, "Its certificates in PEM.").dynamic(),
    Setting::optional("ssl.keystore.type", Kind::Text, STORE_TYPE).dynamic(),
    Setting::optional(
        "ssl.truststore.location",
        Kind::Text,
        "The file with the certificates that this node trusts. Unset: the system's for other nodes, and none for clients.",
    )
    .dynamic(),
    Setting::optional("ssl.truststore.password", Kind::Password, "That file's password.").dynamic(),
    Setting::optional("ssl.truststore.certificates", Kind::Password, "The same in PEM, in place of a file.").dynamic(),
    Setting::optional("ssl.truststore.type", Kind::Text, STORE_TYPE).dynamic(),
    Setting::new(
        "ssl.client.auth",
        Kind::Text,
        "none",
        "Whether a client's certificate is required, requested or none. A SASL_SSL listener heeds only its own value.",
    ),
    Setting::new("ssl.enabled.protocols", Kind::List, "TLSv1.2,TLSv1.3", "The versions of TLS. There are no older ones."),
    Setting::optional("ssl.cipher.suites", Kind::List, "The cipher suites that clients may use. Unset: all that there are."),
    Setting::new(
        "ssl.endpoint.identification.algorithm",
        Kind::Text,
        "https",
        "Empty: another node's certificate need not name its host.",
    ),
    Setting::new(
        "ssl.principal.mapping.rules",
        Kind::Text,
        "DEFAULT",
        "How a certificate's distinguished name becomes a user's name.",
    ),
    Setting::optional(
        "sasl.enabled.mechanisms",
        Kind::List,
        "How clients may log in: any of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER.",
    ),
    Setting::optional(
        "sasl.jaas.config",
        Kind::Password,
        "For one listener and mechanism: the users of PLAIN, and what this node logs in with.",
    ),
    Setting::new("sasl.server.max.receive.size", int(1), "524288", "The largest request before a login is complete."),
    Setting::new(
        "connections.max.reauth.ms",
        long(0),
        "0",
        "How long a login lasts before the client must log in again. 0: as long as its token, or else its connection.",
    ),
    Setting::optional(
        "sasl.oauthbearer.jwks.endpoint.url",
        Kind::Url,
        "Where the keys that sign tokens are: an https:, http: or file: URL.",
    ),
    Setting::new("sasl.oauthbearer.jwks.endpoint.refresh.ms", long(1), "3600000", "How often those keys are read again."),
    Setting::optional("sasl.oauthbearer.expected.issuer", Kind::Text, "The issuer that a token must name."),
    Setting::optional("sasl.oauthbearer.expected.audience", Kind::List, "The audiences of which a token must name one."),
    Setting::new("sasl.oauthbearer.allow.unverified.issuer", Kind::Boolean, "false", "Lets the issuer be left unset."),
    Setting::new("sasl.oauthbearer.allow.unverified.audience", Kind::Boolean, "false", "Lets the audiences be left unset."),
    Setting::new("sasl.oauthbearer.clock.skew.seconds", int(0), "30", "How far the issuer's clock may differ."),
    Setting::new("sasl.oauthbearer.sub.claim.name", Kind::Text, "sub", "The claim that names the user."),
    Setting::optional("sasl.oauthbearer.token.endpoint.url", Kind::Url, "Where this node gets a token of its own."),
    Setting::optional("sasl.oauthbearer.client.credentials.client.id", Kind::Text, "The id that it asks with."),
    Setting::optional("sasl.oauthbearer.client.credentials.client.secret", Kind::Password, "The secret that it asks with."),
    Setting::optional("sasl.oauthbearer.scope", Kind::Text, "The scope that it asks for."),
];
