//! The settings of TLS, SASL, ACLs, quotas and the limits on connections.

use super::{Kind, Setting, int, long};

const STORE_TYPE: &str = "Not needed: PEM, PKCS#12 and JKS are told apart by their content.";

/// Grouped by subject, which is the order of the reference page.
pub(crate) static SECURITY: &[Setting] = &[
    Setting::optional(
        "authorizer.class.name",
        Kind::OneOf(&["org.apache.kafka.metadata.authorizer.StandardAuthorizer"]),
        "Turns ACLs on. Unset: every client may do everything.",
    ),
    Setting::optional(
        "super.users",
        Kind::Text,
        "The principals that may do everything whatever the ACLs say, separated by semicolons.",
    ),
    Setting::new(
        "allow.everyone.if.no.acl.found",
        Kind::Boolean,
        "false",
        "Lets everyone use a resource that has no ACL.",
    ),
    Setting::optional(
        "security.inter.broker.protocol",
        Kind::Text,
        "Another way to give inter.broker.listener.name, for a listener that is named after its protocol.",
    ),
    Setting::optional(
        "sasl.mechanism.inter.broker.protocol",
        Kind::Text,
        "The SASL mechanism with which this node authenticates to brokers.",
    ),
    Setting::optional(
        "sasl.mechanism.controller.protocol",
        Kind::Text,
        "The SASL mechanism with which this node authenticates to controllers.",
    ),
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
        "Whether /metrics is served to anyone while metrics.token is unset. Unset: only if the node has neither \
         authentication nor an authorizer.",
    ),
    Setting::new(
        "connections.max.authentication.ms",
        int(1),
        "30000",
        "A connection is closed if its TLS handshake and SASL authentication together take longer than this.",
    ),
    Setting::new(
        "connection.failed.authentication.delay.ms",
        int(0),
        "100",
        "How long the response to a failed authentication is delayed.",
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
        "Replaces max.connections.per.ip for some addresses, each as host:count.",
    )
    .dynamic(),
    Setting::new(
        "quota.window.num",
        int(1),
        "11",
        "How long a client may save up unused quota, in windows of quota.window.size.seconds. It is one window fewer \
         than this number, and at least one.",
    ),
    Setting::new(
        "quota.window.size.seconds",
        int(1),
        "1",
        "The length of each of the quota.window.num windows over which client quotas are measured.",
    ),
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
        "The most connections. A further one waits until another closes. If there are several listeners, the \
         inter-broker listener is bound only by a limit that is set for it.",
    )
    .dynamic(),
    Setting::new(
        "max.connection.creation.rate",
        int(1),
        "2147483647",
        "The most new connections a second. A further one waits. If there are several listeners, the inter-broker \
         listener is bound only by a limit that is set for it.",
    )
    .dynamic(),
    Setting::optional(
        "ssl.keystore.location",
        Kind::Text,
        "The key store: the file with this node's private key and certificates.",
    )
    .dynamic(),
    Setting::optional("ssl.keystore.password", Kind::Password, "The password of the key store.").dynamic(),
    Setting::optional(
        "ssl.key.password",
        Kind::Password,
        "The password of the private key. Unset: ssl.keystore.password.",
    )
    .dynamic(),
    Setting::optional("ssl.keystore.key", Kind::Password, "The private key in PEM, in place of ssl.keystore.location.")
        .dynamic(),
    Setting::optional(
        "ssl.keystore.certificate.chain",
        Kind::Password,
        "The certificate chain of ssl.keystore.key, in PEM.",
    )
    .dynamic(),
    Setting::optional("ssl.keystore.type", Kind::Text, STORE_TYPE).dynamic(),
    Setting::optional(
        "ssl.truststore.location",
        Kind::Text,
        "The trust store: the file with the certificates that this node trusts. Unset: it trusts the system's for \
         other nodes, and none for clients.",
    )
    .dynamic(),
    Setting::optional("ssl.truststore.password", Kind::Password, "The password of the trust store.").dynamic(),
    Setting::optional(
        "ssl.truststore.certificates",
        Kind::Password,
        "The trusted certificates in PEM, in place of ssl.truststore.location.",
    )
    .dynamic(),
    Setting::optional("ssl.truststore.type", Kind::Text, STORE_TYPE).dynamic(),
    Setting::new(
        "ssl.client.auth",
        Kind::Text,
        "none",
        "Whether a client's certificate is required, requested or none. On a SASL_SSL listener it applies only if it \
         is set with that listener's prefix.",
    ),
    Setting::new(
        "ssl.enabled.protocols",
        Kind::List,
        "TLSv1.2,TLSv1.3",
        "The versions of TLS that may be used. None older than TLSv1.2 is supported.",
    ),
    Setting::optional(
        "ssl.cipher.suites",
        Kind::List,
        "The cipher suites that clients may use. Unset: all that are supported.",
    ),
    Setting::new(
        "ssl.endpoint.identification.algorithm",
        Kind::Text,
        "https",
        "If empty, this node does not check the host name in another node's certificate.",
    ),
    Setting::new(
        "ssl.principal.mapping.rules",
        Kind::Text,
        "DEFAULT",
        "How a certificate's distinguished name becomes the name of a principal.",
    ),
    Setting::optional(
        "sasl.enabled.mechanisms",
        Kind::List,
        "The SASL mechanisms with which clients may authenticate: any of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and \
         OAUTHBEARER.",
    ),
    Setting::optional(
        "sasl.jaas.config",
        Kind::Password,
        "For one listener and mechanism: the users of PLAIN, and the credentials with which this node authenticates \
         to other nodes.",
    ),
    Setting::new(
        "sasl.server.max.receive.size",
        int(1),
        "524288",
        "The largest request that is accepted before SASL authentication is complete.",
    ),
    Setting::new(
        "connections.max.reauth.ms",
        long(0),
        "0",
        "How long a SASL session lasts before the client must re-authenticate. 0: until its OAuth token expires, or \
         else as long as its connection.",
    ),
    Setting::optional(
        "sasl.oauthbearer.jwks.endpoint.url",
        Kind::Url,
        "Where the JWKS is, which has the keys that tokens are signed with: an https:, http: or file: URL.",
    ),
    Setting::new(
        "sasl.oauthbearer.jwks.endpoint.refresh.ms",
        long(1),
        "3600000",
        "How often the JWKS is read again from sasl.oauthbearer.jwks.endpoint.url.",
    ),
    Setting::optional("sasl.oauthbearer.expected.issuer", Kind::Text, "The issuer that a token must name."),
    Setting::optional(
        "sasl.oauthbearer.expected.audience",
        Kind::List,
        "The audiences of which a token must name one.",
    ),
    Setting::new(
        "sasl.oauthbearer.allow.unverified.issuer",
        Kind::Boolean,
        "false",
        "Lets sasl.oauthbearer.expected.issuer be left unset.",
    ),
    Setting::new(
        "sasl.oauthbearer.allow.unverified.audience",
        Kind::Boolean,
        "false",
        "Lets sasl.oauthbearer.expected.audience be left unset.",
    ),
    Setting::new(
        "sasl.oauthbearer.clock.skew.seconds",
        int(0),
        "30",
        "How far the clock of a token's issuer may differ from this node's.",
    ),
    Setting::new(
        "sasl.oauthbearer.sub.claim.name",
        Kind::Text,
        "sub",
        "The claim of a token that names the principal.",
    ),
    Setting::optional(
        "sasl.oauthbearer.token.endpoint.url",
        Kind::Url,
        "Where this node gets the OAuth token with which it authenticates to other nodes.",
    ),
    Setting::optional(
        "sasl.oauthbearer.client.credentials.client.id",
        Kind::Text,
        "The OAuth client id with which this node requests its token.",
    ),
    Setting::optional(
        "sasl.oauthbearer.client.credentials.client.secret",
        Kind::Password,
        "The OAuth client secret with which this node requests its token.",
    ),
    Setting::optional("sasl.oauthbearer.scope", Kind::Text, "The OAuth scope that this node requests for its token."),
];
