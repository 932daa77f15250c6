//! What a listener reads before it knows who is there, and the rules that name a certificate's user.

use std::fs;
use std::sync::{Arc, LazyLock};

use kelpie_host::net::TcpListener;
use kelpie_metadata::Image;
use kelpie_security::{EntryError, Realm, Security};
use kelpie_settings::Settings;
use kelpie_wire::Bytes;
use kelpie_wire::frame::{self, SIZE_BYTES};
use kelpie_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use kelpie_wire::messages::sasl_handshake::SaslHandshakeRequest;
use tempfile::NamedTempFile;
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};

use crate::{Target, pieces};

/// The frames of a SASL login. Only one that has the password may succeed.
pub const LOGINS: Target = Target { check: authenticator, seeds: login_seeds };

/// The value of `ssl.principal.mapping.rules`.
pub const PRINCIPAL_RULES: Target = Target { check: principal_rules, seeds: principal_rules_seeds };

const PROOF: &[u8] = b"\0alice\0secret";
/// An Ed25519 key that has signed nothing.
const SIGNING_KEYS: &str =
    r#"{"keys":[{"kty":"OKP","crv":"Ed25519","x":"AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE"}]}"#;

/// A login begins with a connection, so this listens on the loopback interface. The frames do not go through it.
struct Node {
    runtime: Runtime,
    socket: TcpListener,
    security: Arc<Security>,
    image: Image,
}

static NODE: LazyLock<Node> = LazyLock::new(|| {
    let keys = NamedTempFile::new().expect("there is a temporary directory");
    fs::write(&keys, SIGNING_KEYS).expect("the file can be written");
    let security = secure(&[
        ("listeners", "SASL_PLAINTEXT://127.0.0.1:0"),
        ("inter.broker.listener.name", "SASL_PLAINTEXT"),
        ("connection.failed.authentication.delay.ms", "0"),
        ("connections.max.reauth.ms", "3600000"),
        ("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,OAUTHBEARER"),
        ("listener.name.sasl_plaintext.plain.sasl.jaas.config", "PlainLoginModule required user_alice=secret;"),
        ("sasl.scram.initial.credentials", "SCRAM-SHA-256=[name=bob,password=unknown]"),
        ("sasl.oauthbearer.jwks.endpoint.url", &format!("file:{}", keys.path().display())),
        ("sasl.oauthbearer.expected.issuer", "i"),
        ("sasl.oauthbearer.expected.audience", "a"),
    ]);
    let (security, mut image) = (security.expect("the settings are valid"), Image::default());
    image.apply(security.bootstrap_users()[0].clone().into()).expect("a user follows from anything");
    let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime can be made");
    let socket =
        runtime.block_on(async { TcpListener::bind(([127, 0, 0, 1], 0).into()) }).expect("there is a free port");
    Node { runtime, socket, security, image }
});

fn secure(pairs: &[(&str, &str)]) -> Result<Arc<Security>, String> {
    let pairs = pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    let (settings, _) = Settings::new(pairs).map_err(|error| error.to_string())?;
    Security::new(&Arc::new(settings)).map_err(|error| error.to_string())
}

fn authenticator(input: &[u8]) -> Option<()> {
    let Node { runtime, socket, security, image } = &*NODE;
    runtime.block_on(async {
        let client = TcpStream::connect(socket.local_addr().expect("it is bound")).await.expect("it listens");
        // Otherwise closed connections would use up the ports.
        client.set_zero_linger().expect("it is open");
        let pending = security.acceptor("SASL_PLAINTEXT").accept(socket).await;
        let (_stream, mut authenticator) = pending.open().await.expect("there is no TLS");
        drop(client);
        let send = |answer: Vec<u8>| async move {
            if let Some((size, rest)) = answer.split_first_chunk() {
                assert_eq!(u32::from_be_bytes(*size) as usize, rest.len());
            }
            Ok::<(), EntryError>(())
        };
        for frame in pieces::split(input) {
            authenticator.answer(Bytes::copy_from_slice(frame), Realm { image, cluster_id: "c" }, send).await.ok()?;
            if authenticator.limits().is_none() {
                assert!(input.windows(PROOF.len()).any(|window| window == PROOF), "a stranger has logged in");
                assert_eq!(authenticator.authorizer().identity().name(), "alice");
            }
        }
        Some(())
    })
}

fn login_seeds() -> Vec<Vec<u8>> {
    // The header is {"alg":"EdDSA"}, and there are no claims.
    let bearer = b"n,a=bob,\x01auth=Bearer eyJhbGciOiJFZERTQSJ9.e30.AAAA\x01\x01";
    let mut seeds = Vec::new();
    for (mechanism, token) in [("PLAIN", PROOF), ("SCRAM-SHA-256", b"n,a=bob,n=bob,r=abc,x=y"), ("OAUTHBEARER", bearer)]
    {
        let request = SaslHandshakeRequest { mechanism: mechanism.into() };
        let handshake = |version| frame::encode_request(&request, version, 1, "c").split_off(SIZE_BYTES);
        let request = SaslAuthenticateRequest { auth_bytes: token.into() };
        let framed = frame::encode_request(&request, 2, 2, "c").split_off(SIZE_BYTES);
        seeds.extend([pieces::join(&[handshake(0), token.to_vec()]), pieces::join(&[handshake(1), framed])]);
    }
    seeds
}

fn principal_rules(input: &[u8]) -> Option<()> {
    const NAME: &str = "ssl.principal.mapping.rules";
    let (rules, unusable_store) = (str::from_utf8(input).ok()?, "-----BEGIN ");
    let listener = [("listeners", "SSL://127.0.0.1:0"), ("inter.broker.listener.name", "SSL")];
    let refusal = secure(&[&listener[..], &[(NAME, rules), ("ssl.truststore.certificates", unusable_store)]].concat());
    // The rules are read first, so a complaint about a store means that they were taken.
    (!refusal.expect_err("there is no key").contains(NAME)).then_some(())
}

fn principal_rules_seeds() -> Vec<Vec<u8>> {
    [r"RULE:^CN=(.*?),OU=a$/$1/L, DEFAULT", r"RULE:O=([\w-.]{1,9})\/(.)/$2\/\$1$7/U,RULE:a/b/"].map(Vec::from).into()
}
