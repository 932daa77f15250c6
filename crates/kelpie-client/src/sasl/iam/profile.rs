//! The keys of a profile in `~/.aws`.
//!
//! The library can follow `source_profile` too, but only to AWS's own STS, whatever endpoint is configured.

use reqsign_aws_v4::{
    Credential, DefaultCredentialProvider, ECSCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider,
    Profile, ProfileCredentialProvider, SSOCredentialProvider, SharedConfig,
};
use reqsign_core::Context;

use super::source::{Failure, Source, first_of, in_environment, sts};

/// `None` if the profile does not exist or names no keys. Roles are assumed in its region, or else in the one given.
pub(super) async fn keys(name: &str, region: &str, context: &Context) -> Result<Option<Credential>, Failure> {
    let mut roles: Vec<Profile> = vec![];
    let mut profile = load(name, context).await?;
    let own_region = profile.region().filter(|region| !region.is_empty()).map(String::from);
    let first_keys = loop {
        match ["role_arn", "source_profile", "credential_source"].map(|key| profile.get(key)) {
            [None, ..] => break without_role(&profile, context).await?,
            [_, None, None] => break of_web_identity(&profile, context).await?,
            [_, Some(_), Some(_)] => return Err(flaw(&profile, "has both source_profile and credential_source")),
            [_, None, Some(source)] => {
                let keys = of_credential_source(&profile, source, context).await?;
                roles.push(profile);
                break keys;
            }
            [_, Some(source), None] => {
                if roles.iter().any(|role| role.name() == profile.name()) {
                    return Err(flaw(&profile, "leads back to itself by source_profile"));
                }
                let source = load(source, context).await?;
                roles.push(std::mem::replace(&mut profile, source));
            }
        }
    };
    let mut keys = first_keys;
    for role in roles.iter().rev() {
        let assumer = keys.ok_or_else(|| flaw(role, "has a source that does not exist or has no credentials"))?;
        keys = assume(role, &assumer, own_region.as_deref().unwrap_or(region), context).await?;
    }
    Ok(keys)
}

async fn load(name: &str, context: &Context) -> Result<Profile, Failure> {
    SharedConfig::new().with_profile(name).load(context).await.map_err(|error| Failure::of(&title(name), &error))
}

async fn without_role(profile: &Profile, context: &Context) -> Result<Option<Credential>, Failure> {
    let name = profile.name();
    let title = &*title(profile.name());
    let sources: &[Source<'_>] = &[
        (title, &ProfileCredentialProvider::new().with_profile(name)),
        (title, &SSOCredentialProvider::new().with_profile(name)),
        (title, &ProcessCredentialProvider::new().with_profile(name)),
    ];
    first_of(sources, context).await
}

async fn of_web_identity(profile: &Profile, context: &Context) -> Result<Option<Credential>, Failure> {
    if profile.get("web_identity_token_file").is_none() {
        return Err(flaw(profile, "needs source_profile, credential_source or web_identity_token_file for its role"));
    }
    // Only the library's whole chain reads these from a named profile, and it would put the environment's keys first.
    let chain = DefaultCredentialProvider::builder().with_profile(profile.name()).no_env().build();
    first_of(&[(&title(profile.name()), &chain)], context).await
}

async fn of_credential_source(
    profile: &Profile,
    source: &str,
    context: &Context,
) -> Result<Option<Credential>, Failure> {
    match source {
        "Environment" => in_environment(context).await,
        "EcsContainer" => first_of(&[("the container's endpoint", &ECSCredentialProvider::new())], context).await,
        "Ec2InstanceMetadata" => first_of(&[("the instance", &IMDSv2CredentialProvider::new())], context).await,
        _ => Err(flaw(profile, "has a credential_source other than Environment, EcsContainer or Ec2InstanceMetadata")),
    }
}

async fn assume(
    role: &Profile,
    assumer: &Credential,
    region: &str,
    context: &Context,
) -> Result<Option<Credential>, Failure> {
    let mut sts = sts(role.get("role_arn").unwrap_or_default(), assumer, region, context);
    if let Some(name) = role.get("role_session_name") {
        sts = sts.with_role_session_name(name.to_owned());
    }
    if let Some(id) = role.get("external_id") {
        sts = sts.with_external_id(id.to_owned());
    }
    if let Some(seconds) = role.get("duration_seconds") {
        sts = sts.with_duration_seconds(
            seconds.parse().map_err(|_| flaw(role, "has a duration_seconds that is no number"))?,
        );
    }
    first_of(&[(&title(role.name()), &sts)], context).await
}

fn title(name: &str) -> String {
    format!("the AWS profile {name}")
}

fn flaw(profile: &Profile, flaw: &str) -> Failure {
    Failure::lasting(format!("{} {flaw}", title(profile.name())))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use kelpie_wire::Bytes;
    use parking_lot::Mutex;
    use reqsign_core::{FileRead, HttpSend, StaticEnv};
    use ureq::http::{Request, Response};

    use super::super::platform::Machine;
    use super::*;

    const CONFIG: &str = "\
[profile base]\naws_access_key_id=AKIABASE000000000000\naws_secret_access_key=x
[profile one]\nrole_arn=arn:aws:iam::123456789012:role/one\nsource_profile=base
[profile two]\nrole_arn=arn:aws:iam::123456789012:role/two\nsource_profile=one\nregion=us-east-2
[profile env]\nrole_arn=arn:aws:iam::123456789012:role/env\ncredential_source=Environment
[profile circle]\nrole_arn=arn:aws:iam::123456789012:role/a\nsource_profile=circle
[profile orphan]\nrole_arn=arn:aws:iam::123456789012:role/a\nsource_profile=absent
[profile bare]\nrole_arn=arn:aws:iam::123456789012:role/a
";
    const ANSWER: &str = "<AssumeRoleResponse><AssumeRoleResult><Credentials>\
        <AccessKeyId>ASIAROLE000000000000</AccessKeyId><SecretAccessKey>x</SecretAccessKey><SessionToken>t</SessionToken>\
        <Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>";

    /// Stands in for the files and the network. It notes each request's host, role, signer and region.
    #[derive(Debug, Default, Clone)]
    struct World(Arc<Mutex<Vec<String>>>);

    impl FileRead for World {
        async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
            Ok(if path.ends_with("config") { CONFIG.into() } else { vec![] })
        }
    }

    impl HttpSend for World {
        async fn http_send(&self, request: Request<Bytes>) -> reqsign_core::Result<Response<Bytes>> {
            let (uri, signature) = (request.uri(), request.headers()["authorization"].to_str().unwrap());
            let scope: Vec<_> = signature.split_once("Credential=").unwrap().1.split('/').collect();
            let role = &uri.query().unwrap().split_once("role%2F").unwrap().1[..3];
            self.0.lock().push(format!("{} {role} {} {}", uri.authority().unwrap(), &scope[0][..8], scope[2]));
            Ok(Response::new(ANSWER.into()))
        }
    }

    async fn requests(name: &str, variables: &[(&str, &str)]) -> Result<Vec<String>, String> {
        let envs = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let world = World::default();
        let context = (Context::new().with_env(StaticEnv { home_dir: Some("/home".into()), envs }))
            .with_file_read(world.clone())
            .with_http_send(world.clone())
            .with_crypto(Machine);
        let keys = keys(name, "eu-west-1", &context).await.map_err(|failure| failure.why)?;
        assert_eq!(keys.unwrap().access_key_id, "ASIAROLE000000000000");
        Ok(world.0.lock().clone())
    }

    #[tokio::test]
    async fn roles_are_assumed_at_the_configured_endpoint_alone() {
        let (all, sts) = (("AWS_ENDPOINT_URL", "http://127.0.0.1:1"), ("AWS_ENDPOINT_URL_STS", "http://127.0.0.1:2"));
        assert_eq!(requests("one", &[all]).await.unwrap(), ["127.0.0.1:1 one AKIABASE eu-west-1"]);
        assert_eq!(
            requests("two", &[all, sts]).await.unwrap(),
            ["127.0.0.1:2 one AKIABASE us-east-2", "127.0.0.1:2 two ASIAROLE us-east-2"]
        );
        let variables = [sts, ("AWS_ACCESS_KEY_ID", "AKIAUSER000000000000"), ("AWS_SECRET_ACCESS_KEY", "x")];
        assert_eq!(requests("env", &variables).await.unwrap(), ["127.0.0.1:2 env AKIAUSER eu-west-1"]);
        assert_eq!(requests("one", &variables).await.unwrap(), ["127.0.0.1:2 one AKIABASE eu-west-1"]);
        assert_eq!(requests("one", &[]).await.unwrap(), ["sts.eu-west-1.amazonaws.com one AKIABASE eu-west-1"]);
    }

    #[tokio::test]
    async fn a_role_that_nobody_can_assume_is_an_error() {
        for (name, expected) in [
            ("circle", "leads back to itself"),
            ("orphan", "has a source that does not exist"),
            ("env", "has no credentials"),
            ("bare", "needs source_profile"),
        ] {
            let error = requests(name, &[]).await.unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
