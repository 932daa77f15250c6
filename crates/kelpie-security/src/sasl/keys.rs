//! The keys that an identity provider signs tokens with (RFC 7517), from a URL or a file.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use kelpie_client::mutual::{Web, jaas};
use kelpie_client::read_small_file;
use kelpie_host::threads::spawn_blocking;
use kelpie_settings::View;
use serde_json::Value;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::jwk::{Key, PublicKey};
use super::jwt::Token;
use crate::error::Flaw;

const URL: &str = "sasl.oauthbearer.jwks.endpoint.url";
/// Tokens that name unknown keys have the provider asked no more often.
const MIN_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct SigningKeys {
    published: Arc<Published>,
    refresh_interval: Duration,
    /// When the provider was last asked. It is locked while an answer is awaited.
    asked_at: Arc<Mutex<Option<Instant>>>,
}

struct Published {
    source: Source,
    keys: ArcSwap<Vec<Key>>,
}

enum Source {
    File(PathBuf),
    Web(Web, String),
}

impl SigningKeys {
    /// A file must be usable now. A provider is first asked at the first login, so that its outage stops no start.
    pub(super) fn new(view: &View<'_>) -> Result<Self, Flaw> {
        let url: String = view.get(URL).ok_or(Flaw::Missing("OAUTHBEARER, which takes no unsecured tokens,", URL))?;
        let (keys, source) = if let Some(path) = url.strip_prefix("file:") {
            let source = Source::File(path.strip_prefix("//").unwrap_or(path).into());
            (source.read().map_err(|cause| Flaw::Unusable(URL, cause))?, source)
        } else if url.starts_with("https://") || url.starts_with("http://") {
            let entry = view.secret("sasl.jaas.config").map(|text| jaas::parse(text.expose())).transpose()?;
            let options = entry.into_iter().flat_map(|entry| entry.options);
            let properties = options.map(|(name, value)| (format!("jaas:{name}"), value)).collect();
            (Vec::new(), Source::Web(Web::read(&properties)?, url))
        } else {
            return Err(Flaw::Invalid(URL, "a URL that begins with https://, http:// or file:".into()));
        };
        Ok(Self {
            published: Arc::new(Published { source, keys: ArcSwap::from_pointee(keys) }),
            refresh_interval: Duration::from_millis(view.get("sasl.oauthbearer.jwks.endpoint.refresh.ms").unwrap_or(0)),
            asked_at: Arc::default(),
        })
    }

    /// The keys that may have signed a token. It waits for the provider if there is none, or if it is time to ask again.
    pub(super) async fn candidates(&self, token: &Token<'_>) -> Vec<PublicKey> {
        let fits =
            |key: &&Key| key.public.is_for(token.algorithm) && (token.key_id.is_none() || token.key_id == key.id);
        let look =
            || -> Vec<_> { self.published.keys.load().iter().filter(fits).map(|it| it.public.clone()).collect() };
        let (refresh_guard, interval) = match look().is_empty() {
            true => (Some(Arc::clone(&self.asked_at).lock_owned().await), MIN_INTERVAL.min(self.refresh_interval)),
            // While one login waits for a slow provider, the others go on with the keys that there are.
            false => (Arc::clone(&self.asked_at).try_lock_owned().ok(), self.refresh_interval),
        };
        if let Some(refresh_guard) = refresh_guard.filter(|asked_at| asked_at.is_none_or(|at| at.elapsed() >= interval))
        {
            // A panic there has been printed, and has left the keys as they were.
            let _ = self.ask(refresh_guard).await;
        }
        look()
    }

    /// It goes on if the client leaves. After a failure the old keys stay.
    fn ask(&self, mut asked_at: OwnedMutexGuard<Option<Instant>>) -> JoinHandle<()> {
        let published = Arc::clone(&self.published);
        spawn_blocking(move || {
            match published.source.read() {
                Ok(keys) => published.keys.store(Arc::new(keys)),
                Err(cause) => tracing::warn!("{URL} {cause}"),
            }
            *asked_at = Some(Instant::now());
        })
    }
}

impl Source {
    /// Keys of kinds that cannot check a signature are passed over. An error goes on from the setting's name.
    fn read(&self) -> Result<Vec<Key>, String> {
        let document = match self {
            Self::File(path) => read_small_file(path).map_err(|cause| format!("names {path:?}: {cause}"))?,
            Self::Web(web, url) => web.get(url)?,
        };
        let document: Value = serde_json::from_slice(&document).map_err(|_| "has no JSON")?;
        let keys: Vec<_> = document["keys"].as_array().into_iter().flatten().filter_map(Key::parse).collect();
        if keys.is_empty() { Err("has no public key that signs".into()) } else { Ok(keys) }
    }
}
