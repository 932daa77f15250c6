//! AlterClientQuotas v0-v1 (KIP-546). An entity gets all of its changes or none.
//!
//! Quotas on addresses and on the controller's work are refused, since nothing would enforce them.

use kelpie_metadata::quota::{CLIENT_ID, Kind, USER};
use kelpie_metadata::records::{ClientQuotaRecord, Record};
use kelpie_wire::Float;
use kelpie_wire::messages::alter_client_quotas::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, Alteration, EntityPart, Entry, EntryResult,
};

use super::{Context, Decision, Operation, Refusal, distinct, tally};

impl Operation for AlterClientQuotasRequest {
    fn decide(&self, _: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let sorted = |entry: &Entry| {
            let mut entity = entry.entity.clone();
            entity.sort();
            entity
        };
        let (mut records, mut entries) = (Vec::new(), Vec::new());
        for (entry, is_repeated) in distinct(&self.entries, sorted) {
            let plan = if is_repeated { Err("The entity is named twice.".into()) } else { plan(entry) };
            entries.push(result(entry, plan.as_ref().err().map(Refusal::invalid_request).as_ref()));
            records.extend(plan.unwrap_or_default());
        }
        Decision::for_client(records, AlterClientQuotasResponse { throttle_time_ms: 0, entries }, self.validate_only)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let entries = self.entries.iter().map(|entry| result(entry, Some(refusal))).collect();
        AlterClientQuotasResponse { throttle_time_ms: 0, entries }
    }
}

fn plan(Entry { entity, ops }: &Entry) -> Result<Vec<Record>, String> {
    let is_known = |part: &EntityPart| matches!(&*part.entity_type, USER | CLIENT_ID);
    if entity.is_empty()
        || !entity.iter().all(is_known)
        || tally(entity.iter().map(|it| &it.entity_type)).len() < entity.len()
    {
        return Err(
            "An entity is a user, a client-id, or one of each. For addresses there is max.connections.per.ip.".into()
        );
    } else if tally(ops.iter().map(|alteration| &alteration.key)).len() < ops.len() {
        return Err("A quota is named twice.".into());
    }
    let record = |&Alteration { ref key, value: Float(value), remove }: &Alteration| {
        let Some(kind) = Kind::named(key) else {
            return Err(format!(
                "The quotas are consumer_byte_rate, producer_byte_rate and request_percentage, not {key}."
            ));
        };
        let is_sound = value > 0.0 && value <= i64::MAX as f64 && (kind == Kind::Request || value.fract() == 0.0);
        if !remove && !is_sound {
            return Err(format!("Quota {key} must be greater than 0, and a rate of bytes must be a whole number."));
        }
        Ok(ClientQuotaRecord { entity: entity.clone(), key: key.clone(), value: Float(value), remove }.into())
    };
    ops.iter().map(record).collect()
}

fn result(entry: &Entry, refusal: Option<&Refusal>) -> EntryResult {
    let (error_code, error_message) = Refusal::fields(refusal);
    EntryResult { error_code, error_message, entity: entry.entity.clone() }
}
