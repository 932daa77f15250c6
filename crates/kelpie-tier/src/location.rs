//! From `remote.log.storage.url` to a store. Credentials come from each cloud's usual environment variables.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, RetryConfig};

use crate::Store;

/// Why a URL names no store.
#[derive(Debug, thiserror::Error)]
#[error("remote.log.storage.url cannot be used: {0}")]
pub struct LocationError(String);

impl Store {
    /// The part of a store that belongs to one cluster. It makes no request, so the store need not be up.
    pub fn at(url: &str, endpoint: Option<&str>, cluster_id: &str) -> Result<Self, LocationError> {
        let refuse = |cause: &dyn ToString| LocationError(cause.to_string());
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let prefix = Path::parse(prefix).map_err(|cause| refuse(&cause))?;
        let (objects, directory) = match scheme {
            "file" if bucket.is_empty() && !prefix.is_root() => {
                let directory = PathBuf::from(rest);
                if let Err(cause) = std::fs::create_dir_all(&directory) {
                    tracing::warn!(?directory, %cause, "cannot make the directory for tiered storage");
                }
                (Arc::new(LocalFileSystem::new().with_fsync(true)) as _, Some(directory))
            }
            "file" => return Err(refuse(&"a directory must be given in full, as in file:///mnt/archive")),
            "s3" | "gs" | "az" if bucket.is_empty() => return Err(refuse(&"it names no bucket")),
            "s3" | "gs" | "az" => (cloud(scheme, bucket, endpoint).map_err(|cause| refuse(&cause))?, None),
            _ => return Err(refuse(&"it must begin with file://, s3://, gs:// or az://")),
        };
        Ok(Self::new(objects, prefix.join(cluster_id), directory))
    }
}

fn cloud(scheme: &str, bucket: &str, endpoint: Option<&str>) -> object_store::Result<Arc<dyn ObjectStore>> {
    // Readers and keepers try again by themselves, and should hear of an outage soon.
    let retry = RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
    Ok(match scheme {
        "s3" => {
            let mut store = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
            if let Some(endpoint) = endpoint {
                store = store.with_endpoint(endpoint).with_allow_http(true);
            }
            Arc::new(store.build()?)
        }
        "gs" => {
            let mut store = GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket).with_retry(retry);
            if let Some(endpoint) = endpoint {
                store = store.with_base_url(endpoint);
            }
            Arc::new(store.build()?)
        }
        _ => {
            let mut store = MicrosoftAzureBuilder::from_env().with_container_name(bucket).with_retry(retry);
            if let Some(endpoint) = endpoint {
                store = store.with_endpoint(endpoint.into()).with_allow_http(true);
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
        ] {
            let error = Store::at(url, None, "c").unwrap_err().to_string();
            assert!(error.contains(expected), "{url}: {error}");
        }
    }
}
