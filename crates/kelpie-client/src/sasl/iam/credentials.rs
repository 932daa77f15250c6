//! Where AWS's keys come from.
//!
//! The first source that is configured decides. If it fails there is no login, since the next would be someone else.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use kelpie_secret::Secret;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, ECSCredentialProvider, IMDSv2CredentialProvider,
    SharedConfig,
};
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, SigningCredential};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::profile;
use super::source::{Failure, Source, first_of, in_environment, sts};

/// Keys in a file do not say when they end, so all are fetched again after this long.
const MAX_AGE: Duration = Duration::from_secs(5 * 60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(crate) struct Credentials {
    profile: Option<String>,
    role: Option<Role>,
    retries: Retries,
    /// Locked while keys are fetched, so that connections which open together share them.
    latest: Mutex<Option<(Instant, Credential)>>,
}

/// A role to assume.
#[derive(Debug)]
pub(crate) struct Role {
    pub(crate) arn: String,
    pub(crate) session_name: String,
    pub(crate) external_id: Option<Secret>,
    /// Unless it is the broker's.
    pub(crate) sts_region: Option<String>,
    /// Who assumes it, unless that is whoever the profile or the environment says.
    pub(crate) keys: Option<Keys>,
}

#[derive(Debug)]
pub(crate) struct Keys {
    pub(crate) id: Secret,
    pub(crate) secret: Secret,
    pub(crate) session_token: Option<Secret>,
}

/// How a source that fails for the moment is asked again.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Retries {
    pub(crate) count: u32,
    pub(crate) longest_pause: Duration,
}

impl Credentials {
    pub(crate) fn new(profile: Option<String>, role: Option<Role>, retries: Retries) -> Self {
        Self { profile, role, retries, latest: Mutex::default() }
    }

    pub(super) fn shared_config(&self) -> SharedConfig {
        self.profile.iter().fold(SharedConfig::new(), SharedConfig::with_profile)
    }

    /// Fresh keys, or while their source fails, the last ones for as long as they last.
    pub(super) async fn get(&self, context: &Context, region: &str) -> Result<Credential, String> {
        let latest = &mut *self.latest.lock().await;
        if let Some((_, keys)) = latest.as_ref().filter(|(since, keys)| since.elapsed() < MAX_AGE && keys.is_valid()) {
            return Ok(keys.clone());
        }
        let spare = latest.as_ref().map(|(_, keys)| keys.clone()).filter(|keys| keys.is_valid_at(Timestamp::now()));
        let delays = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(self.retries.longest_pause)
            .with_max_times(self.retries.count as usize);
        let fetch = || self.fetch(context, region);
        match fetch.retry(delays).when(|failure| failure.may_pass && spare.is_none()).await {
            Ok(keys) => {
                *latest = Some((Instant::now(), keys.clone()));
                Ok(keys)
            }
            Err(failure) => spare.ok_or(failure.why),
        }
    }

    async fn fetch(&self, context: &Context, region: &str) -> Result<Credential, Failure> {
        let Some(role) = &self.role else { return self.own(context, region).await };
        let region = role.sts_region.as_deref().unwrap_or(region);
        let assumer = match &role.keys {
            Some(keys) => Credential {
                access_key_id: keys.id.expose().to_owned(),
                secret_access_key: keys.secret.expose().to_owned(),
                session_token: keys.session_token.as_ref().map(|token| token.expose().to_owned()),
                expires_in: None,
            },
            None => self.own(context, region).await?,
        };
        let mut sts = sts(&role.arn, &assumer, region, context).with_role_session_name(role.session_name.clone());
        if let Some(id) = &role.external_id {
            sts = sts.with_external_id(id.expose().to_owned());
        }
        first_of(&[("awsRoleArn", &sts)], context).await?.ok_or_else(|| Failure::lasting("awsRoleArn gave no keys"))
    }

    /// The user's or the machine's own keys, in the order of AWS's Java SDK.
    async fn own(&self, context: &Context, region: &str) -> Result<Credential, Failure> {
        if self.profile.is_none() {
            if let Some(keys) = in_environment(context).await? {
                return Ok(keys);
            }
            let web_identity = AssumeRoleWithWebIdentityCredentialProvider::new();
            if let Some(keys) = first_of(&[("the web identity", &web_identity)], context).await? {
                return Ok(keys);
            }
        }
        let named = self.profile.clone().or_else(|| context.env_var("AWS_PROFILE").filter(|name| !name.is_empty()));
        if let Some(keys) = profile::keys(named.as_deref().unwrap_or("default"), region, context).await? {
            return Ok(keys);
        } else if let Some(name) = named {
            return Err(Failure::lasting(format!("the AWS profile {name} does not exist or has no credentials")));
        }
        let of_machine: &[Source<'_>] = &[
            ("the container's endpoint", &ECSCredentialProvider::new()),
            (
                "neither the environment nor a profile has AWS credentials, and the instance",
                &IMDSv2CredentialProvider::new(),
            ),
        ];
        let none = || {
            Failure::lasting(
                "there are no AWS credentials; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            )
        };
        first_of(of_machine, context).await?.ok_or_else(none)
    }
}
