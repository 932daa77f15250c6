use super::*;

const PLAIN: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n";
const OAUTH: &str = "security.protocol=sasl_plaintext\nsasl.mechanisms=oauthbearer\n";
const JAAS: &str = "sasl.jaas.config=a.PlainLoginModule required username=\"java\" password=\"hunter2\";\n";

fn read(lines: &str) -> Result<Settings, SettingsError> {
    Settings::read(&lines.lines().map(|line| line.split_once('=').unwrap()).collect())
}

#[test]
fn the_last_setting_wins_under_any_of_its_names() {
    for (lines, expected) in [
        (format!("{PLAIN}{JAAS}"), "java"),
        (format!("{PLAIN}{JAAS}sasl.username=c"), "c"),
        (format!("{PLAIN}sasl.username=c\n{JAAS}"), "java"),
        (format!("{PLAIN}{JAAS}sasl.username=c\nsasl.username="), "java"),
    ] {
        let sasl = read(&lines).unwrap().sasl.unwrap();
        assert!(matches!(&*sasl, Sasl::Plain(credentials) if credentials.username == expected), "{lines}");
    }
}

#[test]
fn only_unknown_settings_about_security_are_refused() {
    for name in
        ["group.id", "schema.registry.ssl.key.password", "ssl.truststore.type", "sasl.login.refresh.window.factor"]
    {
        assert!(read(&format!("{name}=x")).is_ok(), "{name}");
    }
    for name in ["ssl.crl.location", "sasl.pasword", "SECURITY_PROTOCOL", "enable.ssl.verification", "tls"] {
        assert_eq!(read(&format!("{name}=x")).err(), Some(SettingsError::Unknown(name.into())));
        assert!(read(&format!("{name}=x\n{name}=")).is_ok(), "{name} can be unset");
    }
}

#[test]
fn a_login_without_a_protocol_is_pointed_out() {
    let idle = |pairs: &[(&str, &str)]| Properties::from_iter(pairs.iter().copied()).idle_security().map(String::from);
    assert_eq!(idle(&[("sasl.password", "x")]).as_deref(), Some("sasl.password"));
    assert_eq!(idle(&[("sasl.password", "x"), ("security.protocol", "PLAINTEXT")]), None);
    assert_eq!(idle(&[("client.id", "x")]), None);
}

#[test]
fn a_mistake_names_its_setting_and_no_secret() {
    for (lines, expected) in [
        ("security.protocol=hunter2".into(), "must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"),
        ("security.protocol=\"SSL\"".into(), "SASL_SSL, without quotes"),
        ("broker.version.max=hunter2".into(), "broker.version.max must be 2.8"),
        ("sasl.password:hunter2==".into(), "sasl.password must be followed by a plain ="),
        ("security.protocol＝hunter2=".into(), "security.protocol must be followed by a plain ="),
        ("request.timeout.ms=0".into(), "request.timeout.ms must be a whole number above zero"),
        ("security.protocol=SASL_PLAINTEXT".into(), "SASL needs sasl.mechanism"),
        (format!("{PLAIN}sasl.mechanism=GSSAPI"), "sasl.mechanism must be PLAIN, SCRAM-SHA-256"),
        (format!("{PLAIN}sasl.password=hunter2"), "the login needs sasl.username"),
        (format!("{PLAIN}sasl.jaas.config=PlainLoginModule required hunter2;"), "sasl.jaas.config must look like"),
        (format!("{PLAIN}sasl.jaas.config=a.Krb5LoginModule required;"), "the login module in sasl.jaas.config must"),
        (format!("{PLAIN}config.providers=file\nsasl.password=${{file:hunter2}}"), "sasl.password must be written out"),
        (format!("{OAUTH}sasl.login.callback.handler.class=com.Handler"), "Java classes cannot be run"),
        (format!("{OAUTH}sasl.oauthbearer.token.endpoint.url=https://hunter2"), "a token endpoint needs"),
        (OAUTH.into(), "OAUTHBEARER needs sasl.oauthbearer.token"),
        ("security.protocol=SSL\nssl.key.location=-----BEGIN hunter2".into(), "ssl.key.location is not a whole PEM"),
        ("security.protocol=SSL\nssl.ca.location=/dev/zero".into(), "/dev/zero (ssl.ca.location) cannot be read"),
        ("security.protocol=SSL\nssl.enabled.protocols=TLSv1".into(), "includes TLSv1.2 or TLSv1.3"),
    ] {
        let error = read(&lines).unwrap_err();
        assert!(error.to_string().contains(expected), "{lines}: {error}");
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn debug_output_holds_no_secret() {
    let endpoint = "sasl.oauthbearer.token.endpoint.url=https://a:hunter2@b\nsasl.oauthbearer.client.id=a";
    for lines in [
        format!("{PLAIN}{JAAS}"),
        format!("{OAUTH}sasl.oauthbearer.token=hunter2\nsasl.oauthbearer.extensions=key=hunter2"),
        format!("{OAUTH}{endpoint}\nsasl.oauthbearer.client.secret=hunter2"),
    ] {
        assert!(!format!("{:?}", read(&lines).unwrap()).contains("hunter2"), "{lines}");
    }
}
