//! Serving pages, whatever is on them: connections, who may ask, links, lists and text.

pub(crate) mod access;
pub(crate) mod assets;
mod connections;
pub(crate) mod link;
pub(crate) mod listener;
pub(crate) mod paging;
pub(crate) mod text;
pub(crate) mod zone;

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

/// Text that cannot be guessed, and needs no escaping in a URL or a cookie.
pub(crate) fn random_name() -> String {
    let mut bytes = [0; 24];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has a source of randomness");
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// The values of the cookies with this name. Other programs on the host may have set cookies that are not text.
fn cookies<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = headers.get_all(COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.filter_map(move |pair| str::from_utf8(pair).ok()?.trim().strip_prefix(name)?.strip_prefix('='))
}
