//! From `remote.log.storage.url` to a store. Credentials come from each cloud's usual environment variables.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::fs;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use url::{Position, Url};

use crate::{Store, cause};

/// Why the settings name no store.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum LocationError {
    #[error("remote.log.storage.url cannot be used: {0}")]
    Url(String),
    #[error("remote.log.storage.endpoint must be a URL such as https://host:9000")]
    Endpoint,
    #[error("the environment's {0}")]
    Environment(&'static str),
}

impl Store {
    /// The part of a store that belongs to one cluster. It makes no request, so the store need not be up.
    pub fn at(url: &str, endpoint: Option<&str>, cluster_id: &str) -> Result<Self, LocationError> {
        let refuse = |cause: &dyn ToString| LocationError::Url(cause.to_string());
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.contains('@') || bucket.contains(':') && prefix.contains('@') {
            return Err(refuse(&"it must have no user or password; credentials come from the environment"));
        }
        let prefix = Path::parse(prefix).map_err(|cause| refuse(&cause))?;
        let (objects, directory) = match scheme {
            "file" if bucket.is_empty() && !prefix.is_root() => {
                let directory = PathBuf::from(rest);
                if let Err(cause) = fs::create_dir_all(&directory) {
                    tracing::warn!(?directory, %cause, "cannot make the directory for tiered storage");
                }
                (Arc::new(LocalFileSystem::new().with_fsync(true)) as _, Some(directory))
            }
            "file" => return Err(refuse(&"a directory must be given in full, as in file:///mnt/archive")),
            "s3" | "gs" | "az" if bucket.is_empty() => return Err(refuse(&"it names no bucket")),
            "s3" | "gs" | "az" if rest.contains('?') => {
                return Err(refuse(&"it must have no query; credentials and options come from the environment"));
            }
            "s3" | "gs" | "az" if !bucket.chars().all(|it| it.is_ascii_alphanumeric() || "._-$".contains(it)) => {
                return Err(refuse(&"a bucket's name has only letters, digits, dots, dashes and underscores"));
            }
            "s3" | "gs" | "az" => {
                if scheme == "s3" {
                    check_aws_environment(endpoint.is_some())?;
                }
                let objects = cloud(scheme, bucket, endpoint.map(parse_endpoint).transpose()?);
                (objects.map_err(|error| refuse(&cause::describe(&error)))?, None)
            }
            _ => return Err(refuse(&"it must begin with file://, s3://, gs:// or az://")),
        };
        Ok(Self::new(objects, prefix.join(cluster_id), directory))
    }
}

/// The libraries take any text for an endpoint, and panic at the first request.
fn parse_endpoint(endpoint: &str) -> Result<Url, LocationError> {
    let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    // A password with a `/` in it would pass for a port and a path.
    let mut url = url.filter(|url| !url[Position::BeforePath..].contains('@')).ok_or(LocationError::Endpoint)?;
    // No store is sent these, so they could only end up in an error.
    url.set_password(None).and_then(|()| url.set_username("")).map_err(|()| LocationError::Endpoint)?;
    Ok(url)
}

/// The library panics at these too. A key from a file often ends in a newline.
fn check_aws_environment(has_own_endpoint: bool) -> Result<(), LocationError> {
    use AmazonS3ConfigKey::{AccessKeyId, Endpoint, S3Endpoint, SecretAccessKey, Token};

    let environment = AmazonS3Builder::from_env();
    let value = |key| environment.get_config_value(&key);
    if [AccessKeyId, SecretAccessKey, Token].into_iter().filter_map(value).any(|it| it.contains(char::is_control)) {
        return Err(LocationError::Environment("AWS key or session token has a newline or another control character"));
    }
    match value(S3Endpoint).or_else(|| value(Endpoint)) {
        Some(endpoint) if !has_own_endpoint && parse_endpoint(&endpoint).is_err() => {
            Err(LocationError::Environment("AWS endpoint must be a URL such as https://host:9000"))
        }
        _ => Ok(()),
    }
}

/// What the settings say comes after the environment, and undoes whatever in that would lead somewhere else.
fn cloud(scheme: &str, bucket: &str, endpoint: Option<Url>) -> object_store::Result<Arc<dyn ObjectStore>> {
    // Readers and tier managers try again by themselves, and should hear of an outage soon.
    let retry = RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
    let endpoint = endpoint.as_ref().map(|url| url.as_str().trim_end_matches('/'));
    Ok(match scheme {
        "s3" => {
            let mut store = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
            if let Some(endpoint) = endpoint {
                // `with_endpoint` would give way to AWS_ENDPOINT_URL_S3.
                store = store.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint).with_allow_http(true);
                // In that style the library leaves the bucket out, which is right only if the endpoint has it.
                if !endpoint.contains(&format!("://{bucket}.")) && !endpoint.ends_with(&format!("/{bucket}")) {
                    store = store.with_virtual_hosted_style_request(false);
                }
            }
            Arc::new(store.build()?)
        }
        "gs" => {
            let mut store = GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket).with_retry(retry);
            if let Some(endpoint) = endpoint {
                store = store.with_base_url(endpoint);
                store = store.with_config(GoogleConfigKey::Client(ClientConfigKey::AllowHttp), "true");
            }
            Arc::new(store.build()?)
        }
        _ => {
            let mut store = MicrosoftAzureBuilder::from_env().with_container_name(bucket).with_retry(retry);
            if let Some(endpoint) = endpoint {
                store = store.with_endpoint(endpoint.into()).with_use_emulator(false).with_allow_http(true);
            }
            Arc::new(store.build()?)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_that_names_no_store_is_refused_with_the_reason() {
        for (url, expected) in [
            ("/mnt/archive", "must begin with"),
            ("http://host/bucket", "must begin with"),
            ("file://archive", "in full"),
            ("file:///", "in full"),
            ("s3://", "no bucket"),
            ("s3://bucket/a/../b", ".."),
            ("s3://bucket/a?secret_key=b", "no query"),
            ("s3://my bucket", "only letters"),
            ("s3://key:secret@bucket", "no user or password"),
            ("s3://key:sec//ret@bucket", "no user or password"),
        ] {
            let error = Store::at(url, None, "c").unwrap_err().to_string();
            assert!(error.contains(expected), "{url}: {error}");
        }
    }

    #[test]
    fn an_endpoint_is_a_web_address_and_loses_its_user() {
        assert_eq!(parse_endpoint("http://me:secret@host:9000/a").unwrap().as_str(), "http://host:9000/a");
        for wrong in ["host:9000", "host", "ftp://host", "https://", "https://a b", "https://me:12/34@host"] {
            assert!(parse_endpoint(wrong).is_err(), "{wrong}");
        }
    }
}
