//! Asking an identity provider, over HTTP or HTTPS. Errors quote neither URL nor response, since both can hold secrets.

use std::time::Duration;

use ureq::http::Response;
use ureq::{Agent, Body};

use crate::tls::{Roots, explain_handshake, https};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RESPONSE_BYTES: u64 = 1 << 20;

/// The way to an identity provider. Its calls block, and an error continues a sentence that begins with the provider.
pub struct Web {
    roots: Roots,
}

impl Web {
    pub(crate) fn trusting(roots: Roots) -> Self {
        Self { roots }
    }

    /// The document at a URL.
    pub fn get(&self, url: &str) -> Result<Vec<u8>, String> {
        body(self.agent().get(url).call()).map_err(|error| explain(&error))
    }

    pub(super) fn agent(&self) -> Agent {
        // Secrets and trust are for this address alone, so a redirect is not followed.
        https::agent(Agent::config_builder().timeout_global(Some(TIMEOUT)).max_redirects(0).build(), &self.roots)
    }
}

pub(super) fn body(response: Result<Response<Body>, ureq::Error>) -> Result<Vec<u8>, ureq::Error> {
    response?.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec()
}

pub(crate) fn explain(error: &ureq::Error) -> String {
    match error {
        ureq::Error::StatusCode(status) => format!("answered HTTP {status}"),
        ureq::Error::Timeout(_) => format!("did not answer within {TIMEOUT:?}"),
        ureq::Error::HostNotFound => "has a host name that does not resolve".into(),
        ureq::Error::Io(error) => format!("cannot be reached ({})", explain_handshake(error)),
        ureq::Error::Rustls(error) => format!("cannot be reached ({error})"),
        _ => "gave no usable answer; check its URL".into(),
    }
}
