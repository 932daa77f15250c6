//! What a client is configured with: its settings, JAAS entries, addresses and key stores.

use std::fs;
use std::sync::LazyLock;

use kelpie_client::mutual::{TlsMaterial, jaas};
use kelpie_client::{Properties, Settings};
use kelpie_settings::parse_properties;
use rcgen::{CertifiedKey, KeyPair};
use tempfile::NamedTempFile;

use crate::Target;

/// A client's properties file. Its addresses and JAAS entries must survive being written out again.
pub const CLIENT_SETTINGS: Target = Target { check: settings, seeds: settings_seeds };

/// A file that serves as a trust store and as a key store. A key that is taken must be that of its certificate.
pub const KEY_STORES: Target = Target { check: key_store, seeds: key_store_seeds };

static IDENTITY: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(["a".to_owned()]).expect("the name is valid"));

/// Spares each input the loading of the system's roots.
const TRUSTED: (&str, &str) =
    ("ssl.truststore.certificates", "-----BEGIN CERTIFICATE-----AQID-----END CERTIFICATE-----");

fn settings(input: &[u8]) -> Option<()> {
    let pairs = parse_properties(input).ok()?;
    let entries = Vec::from_iter(pairs.iter().filter_map(|(_, value)| jaas::parse(value).ok()));
    for jaas::Entry { options, .. } in &entries {
        let quote = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let written =
            String::from_iter(options.iter().map(|(name, value)| format!(" {}={}", quote(name), quote(value))));
        assert_eq!(&jaas::parse(&format!("Module required{written};")).expect("we wrote it").options, options);
    }
    // An input does not get to choose files.
    if pairs.iter().chain(entries.iter().flat_map(|it| &it.options)).any(|(name, _)| name.ends_with(".location")) {
        return None;
    }
    let properties = Properties::from_iter([TRUSTED].into_iter().chain(pairs.iter().map(|(a, b)| (&**a, &**b))));
    for address in properties.bootstrap().unwrap_or_default() {
        assert_eq!(address.to_string().parse(), Ok(address));
    }
    properties.idle_security();
    Settings::read(&properties).map(drop).map_err(|error| error.to_string()).ok()
}

fn settings_seeds() -> Vec<Vec<u8>> {
    let logins = [
        "PLAIN\nsasl.jaas.config=a.PlainLoginModule required /* c */ username=\"a\\\\\"\" password='b';",
        "SCRAM-SHA-512\nsasl.username=a\nsasl.password=b\nrequest.timeout.ms=1",
        "OAUTHBEARER\nsasl.oauthbearer.config=principal=a scope=b,c lifeSeconds=1\nsasl.oauthbearer.extensions=a=b",
        "OAUTHBEARER\nsasl.jaas.config=OAuthBearerLoginModule required unsecuredLoginListClaim_a=\"|b|c\" \
         unsecuredLoginNumberClaim_n=1 extension_x=y;",
    ];
    let plain = "bootstrap.servers=a,SSL://b:1,[::1]:2\nclient.id=c\nbroker.version.max=2.8";
    let tls = "security.protocol=SSL\nssl.enabled.protocols=TLSv1.2\nssl.endpoint.identification.algorithm=";
    let logins = logins.map(|login| format!("security.protocol=SASL_PLAINTEXT\nsasl.mechanism={login}"));
    logins.into_iter().map(Vec::from).chain([plain, tls].map(Vec::from)).collect()
}

fn key_store(input: &[u8]) -> Option<()> {
    let file = NamedTempFile::new().expect("there is a temporary directory");
    fs::write(&file, input).expect("the file can be written");
    let path = file.path().to_str().expect("its path is text");
    let as_identity = TlsMaterial::read(&Properties::from_iter([TRUSTED, ("ssl.keystore.location", path)]));
    if let Ok(TlsMaterial { identity, .. }) = &as_identity {
        assert!(identity.as_ref().is_some_and(|identity| {
            let key = identity.key.public_key().expect("it was matched by that");
            identity.cert[0].windows(key.len()).any(|window| window == &*key)
        }));
    }
    TlsMaterial::read(&Properties::from_iter([("ssl.truststore.location", path)])).or(as_identity).ok().map(drop)
}

fn key_store_seeds() -> Vec<Vec<u8>> {
    let CertifiedKey { cert, signing_key } = &*IDENTITY;
    let blob = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let certificate = [&b"\0\x05X.509"[..], &blob(cert.der())].concat();
    let entry = |kind: u8, rest: &[&[u8]]| [&[0, 0, 0, kind, 0, 1, b'a'][..], &[0; 8], &rest.concat()].concat();
    let sealed_key = blob(&[&b"\x30\x30\x30\x00\x04\x2c"[..], &[7; 44]].concat());
    let entries = [entry(1, &[&sealed_key, &[0, 0, 0, 1], &certificate]), entry(2, &[&certificate])].concat();
    let jks = [&b"\xfe\xed\xfe\xed\0\0\0\x02\0\0\0\x02"[..], &entries, &[0; 20]].concat();
    let pem = signing_key.serialize_pem() + &cert.pem();
    vec![jks, cert.der().to_vec(), pem.replace("PRIVATE", "ENCRYPTED PRIVATE").into(), pem.into()]
}
