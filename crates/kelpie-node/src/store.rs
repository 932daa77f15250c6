//! Finding the store that the settings name, and the threads that talk to it.

use std::sync::Arc;

use kelpie_host::threads::EventLoop;
use kelpie_secret::Secret;
use kelpie_settings::Settings;
use kelpie_tier::{ObjectStore, Store};

use crate::NodeError;

const THREADS: usize = 2;

/// `None` unless the settings name one. If there are `objects`, they stand for it.
pub(crate) fn open_store(
    settings: &Settings,
    cluster_id: &str,
    objects: Option<Arc<dyn ObjectStore>>,
) -> Result<Option<(Store, EventLoop)>, NodeError> {
    let Some((tier, url)) = settings.tier.as_ref().and_then(|tier| Some((tier, tier.url.as_ref()?))) else {
        return Ok(None);
    };
    let store = match objects {
        Some(objects) => Store::over(objects, cluster_id),
        None => Store::at(url.expose(), tier.endpoint.as_ref().map(Secret::expose), cluster_id)?,
    };
    Ok(Some((store, EventLoop::start_with_threads("tier", THREADS).map_err(NodeError::Threads)?)))
}
