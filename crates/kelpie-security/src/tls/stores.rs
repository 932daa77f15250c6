//! Noticing that key stores have changed, in their settings or in their files.

use kelpie_client::mutual::Hash;
use kelpie_client::{Properties, read_small_file};
use kelpie_settings::View;
use parking_lot::Mutex;

const NAMES: &[&str] = &[
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.key.password",
    "ssl.keystore.key",
    "ssl.keystore.certificate.chain",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.truststore.certificates",
    "ssl.enabled.protocols",
    "ssl.endpoint.identification.algorithm",
];

/// A digest of the stores as they were last seen. Make it before loading them, so that no change falls in between.
pub(crate) struct Stores(Mutex<Vec<u8>>);

/// The settings that say what to load.
pub(crate) fn pairs<'a>(view: &View<'a>) -> Vec<(&'static str, &'a str)> {
    view.pairs(NAMES)
}

impl Stores {
    pub(crate) fn new(view: &View<'_>) -> Self {
        Self(Mutex::new(digest(view)))
    }

    /// Tells of each change once, so a store that is unusable is complained of once.
    pub(crate) fn if_changed(&self, view: &View<'_>) -> Option<Properties> {
        let latest = digest(view);
        (std::mem::replace(&mut *self.0.lock(), latest.clone()) != latest).then(|| pairs(view).into_iter().collect())
    }
}

/// Of contents, since tools that mount secrets swap links and keep times.
fn digest(view: &View<'_>) -> Vec<u8> {
    let mut all = Vec::new();
    for (name, value) in pairs(view) {
        all.extend(format!("{name}={value}\n").bytes());
        if name.ends_with(".location") {
            all.extend(read_small_file(value.as_ref()).unwrap_or_default());
        }
    }
    Hash::Sha256.digest(&all)
}
