//! The `sasl.*` settings.

use std::time::Duration;

use kelpie_secret::Secret;
use serde_json::{Map, Number, Value};

use super::names::{self, Names};
use super::properties::{Setting, list};
use super::{Properties, SettingsError, iam, jaas};
use crate::sasl::iam::Form;
use crate::sasl::oauth::{OAuth, TokenSource};
use crate::sasl::scram::{Hash, Scram};
use crate::sasl::token_endpoint::{Backoff, TokenEndpoint};
use crate::sasl::web::Web;
use crate::sasl::{Credentials, Sasl};

const MODULES: [(&str, ()); 4] =
    [("PlainLoginModule", ()), ("ScramLoginModule", ()), ("OAuthBearerLoginModule", ()), ("IAMLoginModule", ())];
const UNSECURED_LIFETIME: Duration = Duration::from_secs(3600);

/// The settings whose values only a broker or an identity provider can judge.
pub(super) const LOGIN: &[Names] = &[
    names::USERNAME,
    names::PASSWORD,
    names::TOKEN,
    names::TOKEN_URL,
    names::OAUTH_ID,
    names::OAUTH_SECRET,
    names::OAUTH_SCOPE,
];

#[derive(Clone, Copy)]
enum Mechanism {
    Plain,
    Scram(Hash),
    OAuthBearer,
    Iam(Form),
}

const MECHANISMS: [(&str, Mechanism); 5] = [
    ("PLAIN", Mechanism::Plain),
    ("SCRAM-SHA-256", Mechanism::Scram(Hash::Sha256)),
    ("SCRAM-SHA-512", Mechanism::Scram(Hash::Sha512)),
    ("OAUTHBEARER", Mechanism::OAuthBearer),
    ("AWS_MSK_IAM", Mechanism::Iam(Form::AwsMskIam)),
];

pub(super) fn read(properties: &Properties) -> Result<Sasl, SettingsError> {
    let mechanism = mechanism(properties)?;
    let properties = &with_jaas_options(properties)?;
    let user = || {
        credentials(properties, names::USERNAME, names::PASSWORD).ok_or(SettingsError::Missing(
            "the login",
            "sasl.username and sasl.password, or a username and a password in sasl.jaas.config, where each line but \
             the last must end in a backslash",
        ))
    };
    Ok(match mechanism {
        Mechanism::Plain => Sasl::Plain(user()?),
        Mechanism::Scram(hash) => {
            let is_token = properties.switch(names::DELEGATION_TOKEN)?.unwrap_or(false);
            Sasl::Scram(Scram { hash, credentials: user()?, is_token })
        }
        Mechanism::OAuthBearer => {
            Sasl::OAuthBearer(OAuth { source: token_source(properties)?, extensions: extensions(properties)? })
        }
        Mechanism::Iam(form) => Sasl::Iam(Box::new(iam::read(properties, form)?)),
    })
}

/// MSK's callback handler makes OAUTHBEARER a login with IAM.
fn mechanism(properties: &Properties) -> Result<Mechanism, SettingsError> {
    let wanted = "sasl.mechanism: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM";
    let mut mechanism =
        properties.choice(names::MECHANISM, &MECHANISMS)?.ok_or(SettingsError::Missing("SASL", wanted))?;
    for handler in [names::HANDLER, names::CLIENT_HANDLER].into_iter().filter_map(|names| properties.get(names)) {
        match (iam::form_of(handler.value), mechanism) {
            (Some(form @ Form::OAuthBearer), Mechanism::OAuthBearer) => mechanism = Mechanism::Iam(form),
            (Some(_), Mechanism::Iam(_)) => {}
            (Some(_), _) => return Err(handler.invalid("one that goes with sasl.mechanism")),
            (None, _) if handler.value.starts_with("org.apache.kafka.") => {}
            (None, _) => return Err(handler.invalid("one of Kafka's own or MSK's, since Java classes cannot be run")),
        }
    }
    Ok(mechanism)
}

pub(super) fn backoff(properties: &Properties) -> Result<Backoff, SettingsError> {
    let read = |names, default| match properties.get(names) {
        Some(Setting { value: "0", .. }) => Ok(Duration::ZERO),
        Some(setting) => setting.positive().map(Duration::from_millis),
        None => Ok(default),
    };
    let Backoff { first_pause, total } = Backoff::default();
    Ok(Backoff { first_pause: read(names::LOGIN_BACKOFF, first_pause)?, total: read(names::LOGIN_BACKOFF_MAX, total)? })
}

/// Puts the JAAS entry's options in its place, so that they and librdkafka's names override each other in order.
pub(super) fn with_jaas_options(properties: &Properties) -> Result<Properties, SettingsError> {
    let Some(entry) = properties.value(names::JAAS).map(jaas::parse).transpose()? else {
        return Ok(properties.clone());
    };
    Setting { name: "jaas:the login module", value: &entry.module }.choice(&MODULES)?;
    let mut pairs: Vec<_> = properties.iter().map(|setting| (setting.name.to_owned(), setting.value)).collect();
    let place = pairs.iter().rposition(|(name, _)| names::JAAS.contains(&name.as_str())).unwrap_or_default();
    pairs.splice(place..place, entry.options.iter().map(|(name, value)| (format!("jaas:{name}"), value.as_str())));
    Ok(pairs.into_iter().collect())
}

fn credentials(properties: &Properties, username: Names, password: Names) -> Option<Credentials> {
    Some(Credentials { username: properties.value(username)?.into(), password: properties.value(password)?.into() })
}

fn token_source(properties: &Properties) -> Result<TokenSource, SettingsError> {
    if let Some(token) = properties.value(names::TOKEN) {
        return Ok(TokenSource::Given(token.into()));
    }
    let Some(url) = properties.get(names::TOKEN_URL) else { return unsecured(properties) };
    if let Some(path) = url.value.strip_prefix("file:") {
        return Ok(TokenSource::File(path.strip_prefix("//").unwrap_or(path).into()));
    }
    if !["https://", "http://"].iter().any(|scheme| url.value.starts_with(scheme)) {
        return Err(url.invalid("a URL that begins with https://, http:// or file:"));
    }
    let client = credentials(properties, names::OAUTH_ID, names::OAUTH_SECRET).ok_or(SettingsError::Missing(
        "a token endpoint",
        "sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret, or clientId and clientSecret in sasl.jaas.config",
    ))?;
    let web = Web::read(properties)?;
    Ok(TokenSource::Endpoint(TokenEndpoint::new(url.value, client, properties.value(names::OAUTH_SCOPE), web)))
}

fn unsecured(properties: &Properties) -> Result<TokenSource, SettingsError> {
    let mut claims = Map::new();
    for (claim, setting) in prefixed(properties, "jaas:unsecuredLoginStringClaim_") {
        claims.insert(claim.into(), setting.value.into());
    }
    for (claim, setting) in prefixed(properties, "jaas:unsecuredLoginNumberClaim_") {
        claims.insert(claim.into(), setting.value.parse::<Number>().map_err(|_| setting.invalid("a number"))?.into());
    }
    for (claim, setting) in prefixed(properties, "jaas:unsecuredLoginListClaim_") {
        // The first character is the one that separates the items.
        let mut characters = setting.value.chars();
        let items = characters.next().map(|separator| characters.as_str().split(separator).collect::<Value>());
        claims.insert(claim.into(), items.unwrap_or(Value::Array(vec![])));
    }
    let options = unsecured_options(properties)?;
    if let Some(principal) = options.value(&["principal"]) {
        claims.insert(options.value(&["principalClaimName"]).unwrap_or("sub").into(), principal.into());
    }
    if let Some(scope) = options.value(&["scope"]) {
        claims.insert(options.value(&["scopeClaimName"]).unwrap_or("scope").into(), list(scope).collect());
    }
    if claims.is_empty() {
        let wanted = "sasl.oauthbearer.token, sasl.oauthbearer.token.endpoint.url, or the claims of an unsecured token";
        return Err(SettingsError::Missing("OAUTHBEARER", wanted));
    }
    let seconds = properties.get(names::UNSECURED_LIFETIME).or(options.get(&["lifeSeconds"])).map(Setting::positive);
    Ok(TokenSource::Unsecured {
        claims,
        lifetime: seconds.transpose()?.map_or(UNSECURED_LIFETIME, Duration::from_secs),
    })
}

fn extensions(properties: &Properties) -> Result<Vec<(String, Secret)>, SettingsError> {
    let listed = pairs(properties, names::EXTENSIONS, ',')?;
    let options = unsecured_options(properties)?;
    let all = prefixed(properties, "jaas:extension_")
        .chain(prefixed(properties, "jaas:unsecuredLoginExtension_"))
        .chain(prefixed(&options, "extension_"))
        .chain(prefixed(&listed, ""));
    Ok(all.map(|(name, setting)| (name.to_owned(), setting.value.into())).collect())
}

/// librdkafka's way to describe an unsecured token.
fn unsecured_options(properties: &Properties) -> Result<Properties, SettingsError> {
    pairs(properties, names::UNSECURED_OPTIONS, ' ')
}

/// The `name=value` pairs inside one setting.
fn pairs(properties: &Properties, names: Names, separator: char) -> Result<Properties, SettingsError> {
    let Some(setting) = properties.get(names) else { return Ok(Properties::default()) };
    let items = setting.value.split(separator).map(str::trim).filter(|item| !item.is_empty());
    items.map(|item| item.split_once('=').ok_or_else(|| setting.invalid("a list of name=value"))).collect()
}

/// The settings whose names begin alike, each with the rest of its name.
fn prefixed<'a>(properties: &'a Properties, prefix: &'a str) -> impl Iterator<Item = (&'a str, Setting<'a>)> {
    properties.iter().filter_map(move |setting| Some((setting.name.strip_prefix(prefix)?, setting)))
}
