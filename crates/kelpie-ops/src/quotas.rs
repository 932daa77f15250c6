//! Changing client quotas.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use kelpie_client::{Client, Error, QuotaEntity};
use kelpie_wire::Str;

use crate::spreading;

/// Sets an entity's quotas, or with `None` removes them, and gives the brokers a moment to hear of it.
pub fn alter<'a>(
    client: &'a Client,
    entity: &'a QuotaEntity,
    changes: &'a BTreeMap<Str, Option<f64>>,
) -> BoxFuture<'a, Result<(), Error>> {
    Box::pin(async move {
        client.alter_quotas(entity, changes).await?;
        let shows_it = |broker| async move {
            let now = client.quotas(Some(&broker)).await?.remove(entity).unwrap_or_default();
            Ok(changes.iter().all(|(key, value)| now.get(key) == value.as_ref()))
        };
        spreading::everywhere(client, shows_it).await;
        Ok(())
    })
}
