//! The settings of a schema registry, under the names that Confluent's clients use.
//!
//! Each but the URL may have `schema.registry.` before it, or not.

use percent_encoding::percent_decode_str;

use super::properties::{Setting, list};
use super::{Properties, SettingsError, names, sasl};
use crate::registry::{Login, SchemaRegistry};
use crate::sasl::Credentials;
use crate::sasl::token_endpoint::TokenEndpoint;
use crate::sasl::web::Web;
use crate::tls::{Roots, TlsMaterial};

const PREFIX: &str = "schema.registry.";
const URL: &str = "schema.registry.url";
const HEADERS: [(&str, &str); 2] = [
    ("target-sr-cluster", "bearer.auth.logical.cluster"),
    ("Confluent-Identity-Pool-Id", "bearer.auth.identity.pool.id"),
];

impl SchemaRegistry {
    /// The registry that the settings name, if they name one. Nothing is asked of it yet.
    pub fn read(properties: &Properties) -> Result<Option<Self>, SettingsError> {
        let Some(setting) = properties.get(&[URL]) else { return Ok(None) };
        let invalid = || setting.invalid("a list of URLs that begin with https:// or http://");
        let split: Vec<_> = list(setting.value).map(split_login).collect::<Option<_>>().ok_or_else(invalid)?;
        let in_url = split.first().ok_or_else(invalid)?.1.clone();
        let urls: Vec<_> = split.into_iter().map(|(url, _)| url).collect();
        let headers =
            HEADERS.iter().filter_map(|&(header, name)| Some((header, get(properties, name)?.value.to_owned())));
        let is_encrypted = urls.iter().any(|url| url.starts_with("https:"));
        let tls = TlsMaterial::read(&if is_encrypted { tls_properties(properties) } else { Properties::default() });
        let tls = tls.map_err(|error| SettingsError::Registry(Box::new(error)))?;
        Ok(Some(Self::new(urls, login(properties, in_url)?, headers.collect(), tls)))
    }
}

fn get<'a>(properties: &'a Properties, name: &str) -> Option<Setting<'a>> {
    properties.get(&[&format!("{PREFIX}{name}"), name])
}

/// A URL without its `USER:PASSWORD`, and that.
fn split_login(url: &str) -> Option<(String, Option<String>)> {
    let (scheme, rest) = url.split_once("://").map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest))?;
    let (login, place) = rest.rsplit_once('@').map_or((None, rest), |(login, place)| (Some(login), place));
    let url = format!("{scheme}://{}", place.trim_end_matches('/'));
    let is_url = matches!(&*scheme, "http" | "https") && url.parse::<ureq::http::Uri>().is_ok();
    is_url.then(|| (url, login.map(|login| percent_decode_str(login).decode_utf8_lossy().into_owned())))
}

/// As in Confluent's Java client, a registry without `ssl.*` settings of its own has the brokers'. It keeps its checks.
fn tls_properties(properties: &Properties) -> Properties {
    let own = properties.iter().filter_map(|it| Some((it.name.strip_prefix(PREFIX)?, it.value)));
    let own: Vec<_> = own.filter(|(name, _)| name.contains("ssl.")).collect();
    let brokers = properties.iter().filter(|it| it.name.starts_with("ssl.") && !names::CHECK_NAME.contains(&it.name));
    if own.is_empty() { brokers.map(|it| (it.name, it.value)).collect() } else { own.into_iter().collect() }
}

fn login(properties: &Properties, in_url: Option<String>) -> Result<Login, SettingsError> {
    let value = |name| get(properties, name).map(|setting| setting.value);
    if let Some(token) = value("bearer.auth.token") {
        return Ok(Login::Token(token.into()));
    } else if let Some(url) = value("bearer.auth.issuer.endpoint.url") {
        let missing =
            SettingsError::Missing("the registry's token endpoint", "bearer.auth.client.id and .client.secret");
        let (id, secret) = value("bearer.auth.client.id").zip(value("bearer.auth.client.secret")).ok_or(missing)?;
        let client = Credentials { username: id.into(), password: secret.into() };
        let endpoint = TokenEndpoint::new(url, client, value("bearer.auth.scope"), Web::trusting(Roots::System));
        return Ok(Login::OAuth(endpoint, Default::default()));
    } else if let Some(source) = get(properties, "bearer.auth.credentials.source") {
        return Err(source.invalid("given with bearer.auth.token or bearer.auth.issuer.endpoint.url"));
    }
    let sources = [("USER_INFO", false), ("URL", false), ("SASL_INHERIT", true)];
    let inherits = get(properties, "basic.auth.credentials.source").map(|it| it.choice(&sources)).transpose()?;
    if inherits == Some(true) {
        let properties = sasl::with_jaas_options(properties)?;
        let login = properties.value(names::USERNAME).zip(properties.value(names::PASSWORD));
        let (user, password) = login.ok_or(SettingsError::Missing("SASL_INHERIT", "a SASL user name and password"))?;
        return Ok(Login::Basic(format!("{user}:{password}").as_str().into()));
    }
    match get(properties, "basic.auth.user.info") {
        Some(setting) if !setting.value.contains(':') => Err(setting.invalid("USER:PASSWORD")),
        setting => {
            Ok(setting.map(|it| it.value).or(in_url.as_deref()).map_or(Login::None, |it| Login::Basic(it.into())))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn properties(settings: &str) -> Properties {
        settings.split(' ').map(|setting| setting.split_once('=').unwrap()).collect()
    }

    #[test]
    fn a_login_leaves_its_url() {
        assert_eq!(
            split_login("HTTPS://a%40b:p@ss@host:1/api/"),
            Some(("https://host:1/api".into(), Some("a@b:p@ss".into())))
        );
        assert_eq!(split_login("host:8081"), None);
    }

    #[test]
    fn each_way_to_name_a_user_is_read() {
        for settings in [
            "basic.auth.user.info=me:pw",
            "basic.auth.credentials.source=USER_INFO schema.registry.basic.auth.user.info=me:pw",
            "basic.auth.credentials.source=SASL_INHERIT sasl.username=me sasl.password=pw",
        ] {
            let login = login(&properties(settings), Some("in:url".into()));
            assert!(matches!(login, Ok(Login::Basic(it)) if it.expose() == "me:pw"), "{settings}");
        }
        assert!(matches!(login(&properties("sasl.username=me sasl.password=pw"), None), Ok(Login::None)));
    }

    #[test]
    fn the_brokers_tls_settings_count_only_if_the_registry_has_none() {
        let names =
            |settings| tls_properties(&properties(settings)).iter().map(|it| it.value.to_owned()).collect::<Vec<_>>();
        assert_eq!(names("ssl.ca.location=a ssl.endpoint.identification.algorithm=none"), ["a"]);
        assert_eq!(names("ssl.ca.location=a schema.registry.ssl.truststore.location=b"), ["b"]);
    }
}
