//! What the signing library needs of its host, made of what the client has already.

use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::{digest, hmac};
use kelpie_host::threads::spawn_blocking;
use kelpie_wire::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, OsEnv, Result, Sleep};
use ureq::http::uri::Scheme;
use ureq::http::{Request, Response};

use crate::read_small_file;
use crate::sasl::web::{self, Web};

/// For the metadata service of an instance, which answers at once or is not there.
const INSTANCE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn context(web: Web) -> Context {
    (Context::new().with_env(OsEnv).with_http_send(Http(Arc::new(web))))
        .with_file_read(Machine)
        .with_command_execute(Machine)
        .with_sleep(Machine)
        .with_crypto(Machine)
}

struct Http(Arc<Web>);

impl HttpSend for Http {
    async fn http_send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let web = Arc::clone(&self.0);
        blocking(move || send(&web, request).map_err(|error| Error::unexpected(web::explain(&error)))).await
    }
}

fn send(web: &Web, request: Request<Bytes>) -> std::result::Result<Response<Bytes>, ureq::Error> {
    let agent = web.agent();
    let is_local = request.uri().scheme() == Some(&Scheme::HTTP);
    let is_for_instance =
        ["/latest/api/token", "/latest/meta-data/"].iter().any(|it| request.uri().path().contains(it));
    let mut request = agent.configure_request(request.map(Vec::from)).http_status_as_error(false);
    if is_local {
        // A proxy would answer with the keys of its own machine.
        request = request.proxy(None);
    }
    if is_for_instance {
        request = request.timeout_global(Some(INSTANCE_TIMEOUT));
    }
    let (parts, body) = agent.run(request.build())?.into_parts();
    Ok(Response::from_parts(parts, web::body(Ok(Response::new(body)))?.into()))
}

impl fmt::Debug for Http {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Http").finish_non_exhaustive()
    }
}

#[derive(Debug)]
pub(super) struct Machine;

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(read_small_file(Path::new(path))?)
    }
}

impl CommandExecute for Machine {
    /// A `credential_process` may talk to the user on stderr. Stdin is not its to read: it may hold records.
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let mut command = Command::new(program);
        command.args(args).stdin(Stdio::null()).stderr(Stdio::inherit());
        let output = blocking(move || Ok(command.output()?)).await?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

impl Sleep for Machine {
    async fn sleep(&self, duration: Duration) -> Result<()> {
        tokio::time::sleep(duration).await;
        Ok(())
    }
}

impl CryptoProvider for Machine {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn sized<const BYTES: usize>(digest: impl AsRef<[u8]>) -> Result<[u8; BYTES]> {
    Ok(digest.as_ref().try_into().expect("each algorithm's digests have one size"))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    spawn_blocking(work).await.map_err(|_| Error::unexpected("it was not asked"))?
}
