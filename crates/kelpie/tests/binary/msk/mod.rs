//! The commands log in with IAM, against mocks of MSK and of the services that give out keys.

mod aws;
mod broker;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::{fs, thread};

use tempfile::TempDir;

const REGION: &str = "eu-west-1";

const USER: &str = "AKIAUSER000000000000";
const OTHER: &str = "AKIAOTHER00000000000";
const ROLE: &str = "ASIAROLE000000000000";
const CONTAINER: &str = "ASIACONTAINER0000000";
const INSTANCE: &str = "ASIAINSTANCE00000000";

const ARN: &str = "arn:aws:iam::123456789012:role";

const AWS_MSK_IAM: &str = "\
sasl.mechanism = AWS_MSK_IAM
sasl.client.callback.handler.class = software.amazon.msk.auth.iam.IAMClientCallbackHandler
sasl.jaas.config = software.amazon.msk.auth.iam.IAMLoginModule required";

const OAUTHBEARER: &str = "\
sasl.mechanism=OAUTHBEARER
sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler
sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required";

fn secret_of(key: &str) -> String {
    format!("hunter2/{key}")
}

/// Only temporary keys have one. It has the characters that are escaped in a URL.
fn token_of(key: &str) -> Option<String> {
    key.starts_with("ASIA").then(|| format!("hunter2+{key}/=="))
}

fn listen(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        thread::scope(|scope| {
            for stream in listener.incoming() {
                scope.spawn(|| serve(stream.unwrap()));
            }
        });
    });
    address
}

fn variables_of(key: &str) -> String {
    format!("AWS_ACCESS_KEY_ID={key} AWS_SECRET_ACCESS_KEY={}", secret_of(key))
}

fn home() -> TempDir {
    let home = TempDir::new().unwrap();
    let secret = secret_of(USER);
    let credentials = format!("[user]\naws_access_key_id={USER}\naws_secret_access_key={secret}\n");
    let config = "[profile program]\ncredential_process=/bin/cat keys.json\n[profile broken]\ncredential_process=/bin/cat nothing\n";
    let config = &*format!(
        "{config}[profile role]\nrole_arn={ARN}/guarded\nsource_profile=user\nexternal_id=sesame\nrole_session_name=night\n\
         [profile pod]\nrole_arn={ARN}/a\nweb_identity_token_file=jwt\n"
    );
    let keys = format!(r#"{{"Version":1,"AccessKeyId":"{USER}","SecretAccessKey":"{secret}"}}"#);
    fs::create_dir(home.path().join(".aws")).unwrap();
    for (path, text) in
        [(".aws/credentials", &*credentials), (".aws/config", config), ("keys.json", &keys), ("jwt", "pod")]
    {
        fs::write(home.path().join(path), text).unwrap();
    }
    home
}

/// Runs a command against a broker that lets in only `key`, and gives its error. In `variables`, `MOCK` is AWS's URL.
fn log_in(key: &'static str, form: &str, options: &str, variables: &str) -> Result<(), String> {
    let (home, mock) = (home(), format!("http://{}", aws::start()));
    fs::write(home.path().join("client.properties"), format!("security.protocol=SASL_PLAINTEXT\n{form} {options};"))
        .unwrap();
    let variables =
        format!("AWS_EC2_METADATA_SERVICE_ENDPOINT=MOCK AWS_ENDPOINT_URL=MOCK {variables}").replace("MOCK", &mock);
    let output = Command::new(env!("CARGO_BIN_EXE_kelpie"))
        .args(["topics", "list", "--command-config", "client.properties", "-b", &broker::start(key).to_string()])
        .current_dir(home.path())
        .env_clear()
        .env("HOME", home.path())
        .envs(variables.split_whitespace().map(|pair| pair.split_once('=').unwrap()))
        .output()
        .unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(!errors.contains("hunter2"), "{errors}");
    if output.status.success() { Ok(()) } else { Err(errors) }
}

#[test]
fn each_source_of_credentials_signs_a_login_in_either_form() {
    let (user, other) = (&*variables_of(USER), &*variables_of(OTHER));
    let own_keys = format!(r#"awsRoleAccessKeyId={USER} awsRoleSecretAccessKey="{}""#, secret_of(USER));
    for (key, options, variables) in [
        (USER, "", &*format!("{user} AWS_REGION={REGION} AWS_EC2_METADATA_DISABLED=true")),
        (USER, "", "AWS_PROFILE=user AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY="),
        (USER, r#"awsProfileName="user""#, other),
        (USER, "awsProfileName=program", ""),
        (ROLE, &format!(r#"awsRoleArn="{ARN}/busy""#), user),
        (ROLE, &format!(r#"awsRoleArn="{ARN}/a" awsProfileName=user awsStsRegion={REGION}"#), other),
        (
            ROLE,
            &format!(r#"awsRoleArn="{ARN}/guarded" awsRoleExternalId=sesame awsRoleSessionName=night {own_keys}"#),
            other,
        ),
        (ROLE, "", &format!("AWS_ROLE_ARN={ARN}/a AWS_WEB_IDENTITY_TOKEN_FILE=jwt")),
        (ROLE, "awsProfileName=role", other),
        (ROLE, "awsProfileName=pod", other),
        (CONTAINER, "", "AWS_CONTAINER_CREDENTIALS_FULL_URI=MOCK/container"),
        (INSTANCE, "", ""),
    ] {
        for form in [AWS_MSK_IAM, OAUTHBEARER] {
            assert_eq!(log_in(key, form, options, variables), Ok(()), "{options} {variables}");
        }
    }
}

#[test]
fn a_source_that_fails_is_named_and_no_other_stands_in() {
    let user = &*variables_of(USER);
    for (options, variables, expected) in [
        ("awsProfileName=absent", user, "the AWS profile absent does not exist"),
        ("", "AWS_PROFILE=absent", "the AWS profile absent does not exist"),
        ("", &format!("AWS_ACCESS_KEY_ID={USER}"), "lacks AWS_SECRET_ACCESS_KEY"),
        ("", "AWS_SECRET_ACCESS_KEY=hunter2", "lacks AWS_ACCESS_KEY_ID"),
        ("", "AWS_SECRET_ACCESS_KEY=hunter2 AWS_ACCESS_KEY_ID=", "lacks AWS_ACCESS_KEY_ID"),
        ("awsProfileName=broken", "", "credential process failed"),
        (&format!(r#"awsRoleArn="{ARN}/guarded""#), user, "awsRoleArn gave no keys (AccessDenied)"),
        (&format!(r#"awsRoleArn="{ARN}/a" awsStsRegion=us-east-2"#), user, "AccessDenied"),
        (&format!(r#"awsRoleArn="{ARN}/busy" awsMaxRetries=0"#), user, "Throttling"),
        ("", &format!("AWS_ROLE_ARN={ARN}/a AWS_WEB_IDENTITY_TOKEN_FILE=absent"), "the web identity gave no keys"),
        ("", &format!("AWS_EC2_METADATA_DISABLED=true AWS_REGION={REGION}"), "there are no AWS credentials"),
        ("", &format!("AWS_EC2_METADATA_DISABLED=true {user}"), "set AWS_REGION"),
    ] {
        let error = log_in(INSTANCE, AWS_MSK_IAM, options, variables).unwrap_err();
        assert!(error.contains(expected), "{options} {variables}: {error}");
    }
}

#[test]
fn a_container_may_take_longer_to_answer_than_an_instance() {
    assert_eq!(log_in(CONTAINER, AWS_MSK_IAM, "", "AWS_CONTAINER_CREDENTIALS_FULL_URI=MOCK/slow/container"), Ok(()));
    let variables = format!("AWS_REGION={REGION} AWS_EC2_METADATA_SERVICE_ENDPOINT=MOCK/slow");
    let error = log_in(INSTANCE, AWS_MSK_IAM, "awsMaxRetries=0", &variables).unwrap_err();
    assert!(error.contains("the instance gave no keys"), "{error}");
}

#[test]
fn a_wrong_signature_is_refused() {
    let variables =
        format!("AWS_ACCESS_KEY_ID={ROLE} AWS_SECRET_ACCESS_KEY=x AWS_SESSION_TOKEN={}", token_of(ROLE).unwrap());
    for form in [AWS_MSK_IAM, OAUTHBEARER] {
        let error = log_in(ROLE, form, "awsDebugCreds=true", &variables).unwrap_err();
        assert!(error.contains(&format!("refused the IAM login of {ROLE} for {REGION}")), "{error}");
    }
}
