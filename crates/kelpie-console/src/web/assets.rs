//! The style, the scripts and the icon, which are part of the binary.

use std::sync::LazyLock;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::get;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = concat!(
    include_str!("../../assets/base.css"),
    include_str!("../../assets/parts.css"),
    include_str!("../../assets/chart.css"),
    include_str!("../../assets/records.css"),
);

/// Each one's name, type and text.
const ASSETS: [(&str, &str, &str); 8] = [
    ("style.css", "text/css; charset=utf-8", STYLE),
    ("icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
    ("main.js", SCRIPT, include_str!("../../assets/main.js")),
    ("chart.js", SCRIPT, include_str!("../../assets/chart.js")),
    ("dom.js", SCRIPT, include_str!("../../assets/dom.js")),
    ("keys.js", SCRIPT, include_str!("../../assets/keys.js")),
    ("live.js", SCRIPT, include_str!("../../assets/live.js")),
    ("search.js", SCRIPT, include_str!("../../assets/search.js")),
];

/// It is another for each run, so a browser can keep the files, and never has those of another version.
pub(crate) static DIRECTORY: LazyLock<String> = LazyLock::new(|| format!("/assets/{}", &super::random_name()[..8]));

pub(crate) fn router() -> Router {
    ASSETS.into_iter().fold(Router::new(), |router, (name, kind, text)| {
        let headers = [(CONTENT_TYPE, kind), (CACHE_CONTROL, "private, max-age=86400, immutable")];
        router.route(&format!("{}/{name}", *DIRECTORY), get(async move || (headers, text)))
    })
}
