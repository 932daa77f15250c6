//! The settings say where the store is, whatever the environment says.

use tempfile::TempDir;

use super::fixture::{ANY_PORT, Running, eventually};
use super::mock_store::{MockStore, serve_with_credentials};

#[test]
fn the_endpoint_and_the_bucket_beat_the_environment() {
    for scheme in ["s3", "gs", "az"] {
        let (directory, named, other) = (TempDir::new().unwrap(), MockStore::start(), MockStore::start());
        let url = format!("--set=remote.log.storage.url={scheme}://bucket/prefix");
        let endpoint = format!("--set=remote.log.storage.endpoint={}/", named.url);
        let mut command = serve_with_credentials(directory.path(), &[ANY_PORT, &url, &endpoint]);
        let endpoints = [
            "AWS_ENDPOINT",
            "AWS_ENDPOINT_URL",
            "AWS_ENDPOINT_URL_S3",
            "AZURE_STORAGE_ENDPOINT",
            "AZURITE_BLOB_STORAGE_URL",
            "GOOGLE_BASE_URL",
        ];
        command.envs(endpoints.map(|name| (name, &other.url)));
        command.envs(["AWS_BUCKET", "AZURE_CONTAINER_NAME", "GOOGLE_BUCKET"].map(|name| (name, "other")));
        command.envs(["AWS_ALLOW_HTTP", "AZURE_ALLOW_HTTP", "GOOGLE_ALLOW_HTTP"].map(|name| (name, "false")));
        command.envs(["AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "AZURE_STORAGE_USE_EMULATOR"].map(|name| (name, "true")));
        let _node = Running::start_with(command);
        eventually("a store is asked", || named.requests().len() + other.requests().len() > 0);
        assert_eq!(other.requests(), [""; 0], "{scheme}");
        assert!(named.requests()[0].starts_with("GET /bucket"), "{scheme}: {:?}", named.requests());
    }
}

#[test]
fn a_malformed_key_or_endpoint_in_the_environment_stops_the_start() {
    for (name, value, expected) in [
        ("AWS_ACCESS_KEY_ID", "id\n", "has a newline"),
        ("AWS_SESSION_TOKEN", "token\r", "has a newline"),
        ("AWS_ENDPOINT_URL", "localhost:9", "must be a URL"),
    ] {
        let (directory, store) = (TempDir::new().unwrap(), MockStore::start());
        let mut command =
            serve_with_credentials(directory.path(), &[ANY_PORT, "--set=remote.log.storage.url=s3://bucket"]);
        let output = command.env("AWS_ENDPOINT_URL", &store.url).env(name, value).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains(expected), "{name}: {message}");
    }
}
