//! The settings of `aws-msk-iam-auth`: its callback handlers, and its options in `sasl.jaas.config`.

use std::time::Duration;

use super::names::{self, Names};
use super::properties::Setting;
use super::{Properties, SettingsError};
use crate::sasl::iam::credentials::{Credentials, Keys, Retries, Role};
use crate::sasl::iam::{Form, Iam};
use crate::sasl::web::Web;

const PACKAGE: &str = "software.amazon.msk.auth.iam.";
const DEFAULT_SESSION_NAME: &str = "aws-msk-iam-auth";
const DEFAULT_RETRIES: u32 = 3;
const DEFAULT_LONGEST_PAUSE_MS: u32 = 5000;

/// The form of login that a callback handler is for, if it is one of MSK's.
pub(super) fn form_of(handler: &str) -> Option<Form> {
    match handler.strip_prefix(PACKAGE)? {
        "IAMClientCallbackHandler" => Some(Form::AwsMskIam),
        "IAMOAuthBearerLoginCallbackHandler" => Some(Form::OAuthBearer),
        _ => None,
    }
}

pub(super) fn read(properties: &Properties, form: Form) -> Result<Iam, SettingsError> {
    refuse_unsupported(properties)?;
    let profile = properties.value(names::AWS_PROFILE).map(String::from);
    let role = role(properties)?;
    if properties.switch(names::AWS_ADD_DEFAULT_PROVIDERS)? == Some(false) && profile.is_none() && role.is_none() {
        return Err(SettingsError::Missing("awsAddDefaultProviders=false", "awsProfileName or awsRoleArn"));
    }
    let retries = Retries {
        count: number(properties, names::AWS_MAX_RETRIES)?.unwrap_or(DEFAULT_RETRIES),
        longest_pause: Duration::from_millis(
            number(properties, names::AWS_MAX_BACKOFF)?.unwrap_or(DEFAULT_LONGEST_PAUSE_MS).into(),
        ),
    };
    let names_key = properties.switch(names::AWS_DEBUG)?.unwrap_or(false);
    Ok(Iam::new(form, Credentials::new(profile, role, retries), names_key, Web::read(properties)?))
}

/// An option that was passed over could make the login someone else's.
fn refuse_unsupported(properties: &Properties) -> Result<(), SettingsError> {
    let is_unknown = |option: &Setting<'_>| option.name.starts_with("jaas:") && !names::is_for_iam(option.name);
    if let Some(option) = properties.iter().find(is_unknown) {
        return Err(SettingsError::Unknown { name: option.title(), meant: names::meant_for_iam(option.name) });
    }
    if let Some(provider) = properties.get(names::AWS_REGION_PROVIDER) {
        return Err(provider.invalid("left out, since Java classes cannot be run; set AWS_REGION"));
    }
    match properties.get(names::AWS_FIPS) {
        Some(fips) if properties.switch(names::AWS_FIPS)? == Some(true) => {
            Err(fips.invalid("left out; put the FIPS endpoint in AWS_ENDPOINT_URL_STS"))
        }
        _ => Ok(()),
    }
}

fn role(properties: &Properties) -> Result<Option<Role>, SettingsError> {
    let secret = |names| properties.value(names).map(Into::into);
    let keys = match (secret(names::AWS_KEY_ID), secret(names::AWS_SECRET_KEY), secret(names::AWS_SESSION_TOKEN)) {
        (Some(id), Some(secret), session_token) => Some(Keys { id, secret, session_token }),
        (None, None, None) => None,
        _ => return Err(SettingsError::Missing("a role's key", "both awsRoleAccessKeyId and awsRoleSecretAccessKey")),
    };
    if let Some(profile) = properties.get(names::AWS_PROFILE).filter(|_| keys.is_some()) {
        return Err(profile.invalid("left out beside awsRoleAccessKeyId"));
    }
    let session_name = properties.value(names::AWS_SESSION_NAME);
    let external_id = secret(names::AWS_EXTERNAL_ID);
    let Some(arn) = properties.value(names::AWS_ROLE) else {
        let is_wanted = keys.is_some() || session_name.is_some() || external_id.is_some();
        return if is_wanted { Err(SettingsError::Missing("an option about a role", "awsRoleArn")) } else { Ok(None) };
    };
    // STS's global endpoint is in this region.
    let sts_region =
        properties.value(names::AWS_STS_REGION).map(|it| if it == "aws-global" { "us-east-1" } else { it });
    Ok(Some(Role {
        arn: arn.to_owned(),
        session_name: session_name.unwrap_or(DEFAULT_SESSION_NAME).to_owned(),
        external_id,
        sts_region: sts_region.map(String::from),
        keys,
    }))
}

fn number(properties: &Properties, names: Names) -> Result<Option<u32>, SettingsError> {
    properties.get(names).map(|it| it.value.parse().map_err(|_| it.invalid("a whole number"))).transpose()
}
