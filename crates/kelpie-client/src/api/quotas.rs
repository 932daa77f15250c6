//! Client quotas (KIP-546).

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::alter_client_quotas::{AlterClientQuotasRequest, Alteration, EntityPart, Entry};
use kelpie_wire::messages::describe_client_quotas::DescribeClientQuotasRequest;
use kelpie_wire::{Float, Str};

use crate::{Broker, Client, Error};

/// Whom a quota is for: a name for each of `user`, `client-id` or `ip`, or `None` for the default of that type.
pub type QuotaEntity = BTreeMap<Str, Option<Str>>;

/// Each entity's quotas, by their keys.
pub type Quotas = BTreeMap<QuotaEntity, BTreeMap<Str, f64>>;

impl Client {
    /// Lists every quota, as this broker or else any has them.
    pub fn quotas<'a>(&'a self, broker: Option<&'a Broker>) -> BoxFuture<'a, Result<Quotas, Error>> {
        Box::pin(async move {
            let request = DescribeClientQuotasRequest { components: vec![], strict: false };
            let response = self.ask_at(broker, &request, 0..).await?;
            Error::of_cluster(response.error_code, response.error_message)?;
            let mut quotas = Quotas::new();
            for entry in response.entries.ok_or(Error::Unanswered)? {
                let entity = entry.entity.into_iter().map(|part| (part.entity_type, part.entity_name)).collect();
                quotas.insert(entity, entry.values.into_iter().map(|it| (it.key, it.value.0)).collect());
            }
            Ok(quotas)
        })
    }

    /// Sets an entity's quotas, or with `None` removes them.
    pub fn alter_quotas<'a>(
        &'a self,
        entity: &'a QuotaEntity,
        changes: &'a BTreeMap<Str, Option<f64>>,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let part = |(entity_type, entity_name)| EntityPart { entity_type, entity_name };
            let alteration = |(key, value): (Str, Option<f64>)| Alteration {
                key,
                value: Float(value.unwrap_or_default()),
                remove: value.is_none(),
            };
            let entry = Entry {
                entity: entity.clone().into_iter().map(part).collect(),
                ops: changes.clone().into_iter().map(alteration).collect(),
            };
            let request = AlterClientQuotasRequest { entries: vec![entry], validate_only: false };
            let alter = |_| async {
                let result = self.connect_to_controller().await?.call(&request, ..).await?.entries.pop();
                result.map_or(Err(Error::Unanswered), |it| Error::of_cluster(it.error_code, it.error_message))
            };
            self.retry_one(alter).await
        })
    }
}
