//! Text that must never be shown.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod url;

use std::fmt;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};

pub use crate::url::{redact_url, redact_urls};

/// What is shown in place of a secret.
pub const HIDDEN: &str = "[hidden]";

/// A password, a key or a token. It has no `Display`, and its `Debug` says nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// The text, for the one use that needs it.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Compares digests, so that the time taken tells neither the text nor its length.
    pub fn is(&self, guess: &[u8]) -> bool {
        let [own, guess] = [self.0.as_bytes(), guess].map(|text| digest(&SHA256, text));
        verify_slices_are_equal(own.as_ref(), guess.as_ref()).is_ok()
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(HIDDEN)
    }
}
