//! AlterClientQuotas v0-v1 (KIP-546). An entity gets all of its changes or none.
//!
//! A quota on the controller's work is refused, since nothing would enforce it.

use std::net::IpAddr;

use kelpie_metadata::quota::{CLIENT_ID, CONNECTION_RATE, IP, Kind, USER};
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
    let address = entity.first().filter(|only| only.entity_type == IP && entity.len() == 1);
    if address.is_none() {
        check_client(entity)?;
    }
    if tally(ops.iter().map(|alteration| &alteration.key)).len() < ops.len() {
        return Err("A quota is named twice.".into());
    }
    let record = |alteration @ &Alteration { ref key, value, remove }: &Alteration| {
        address.map_or_else(|| check_client_quota(alteration), |address| check_connection_rate(address, alteration))?;
        Ok(ClientQuotaRecord { entity: entity.clone(), key: key.clone(), value, remove }.into())
    };
    ops.iter().map(record).collect()
}

fn check_client(entity: &[EntityPart]) -> Result<(), String> {
    let is_known = |part: &EntityPart| matches!(&*part.entity_type, USER | CLIENT_ID);
    let is_repeated = tally(entity.iter().map(|it| &it.entity_type)).len() < entity.len();
    if entity.is_empty() || !entity.iter().all(is_known) || is_repeated {
        return Err("An entity is a user, a client-id, one of each, or an ip by itself.".into());
    }
    Ok(())
}

fn check_client_quota(&Alteration { ref key, value: Float(value), remove }: &Alteration) -> Result<(), String> {
    let Some(kind) = Kind::named(key) else {
        return Err(format!(
            "The quotas are consumer_byte_rate, producer_byte_rate and request_percentage, not {key}."
        ));
    };
    let is_sound = value > 0.0 && value <= i64::MAX as f64 && (kind == Kind::Request || value.fract() == 0.0);
    if !remove && !is_sound {
        return Err(format!("Quota {key} must be greater than 0, and a rate of bytes must be a whole number."));
    }
    Ok(())
}

/// A decision resolves no names. One that came with Kafka's metadata can still be removed.
fn check_connection_rate(address: &EntityPart, alteration: &Alteration) -> Result<(), String> {
    let &Alteration { ref key, value: Float(value), remove } = alteration;
    match &address.entity_name {
        _ if key != CONNECTION_RATE => Err(format!("The quota of an ip is {CONNECTION_RATE}, not {key}.")),
        _ if remove => Ok(()),
        Some(name) if name.parse::<IpAddr>().is_err() => Err(format!("{name} is not a valid IP. Give no host's name.")),
        _ if (1.0..=f64::from(i32::MAX)).contains(&value) && value.fract() == 0.0 => Ok(()),
        _ => Err(format!("Quota {key} must be a whole number from 1 to {}.", i32::MAX)),
    }
}

fn result(entry: &Entry, refusal: Option<&Refusal>) -> EntryResult {
    let (error_code, error_message) = Refusal::fields(refusal);
    EntryResult { error_code, error_message, entity: entry.entity.clone() }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::ErrorCode;

    use super::super::fixture::Cluster;
    use super::*;

    #[test]
    fn an_address_has_one_quota_and_stands_alone() {
        let part =
            |kind: &str, name: Option<&str>| EntityPart { entity_type: kind.into(), entity_name: name.map(Into::into) };
        let address = || vec![part(IP, Some("10.0.0.1"))];
        for (entity, key, value, is_taken) in [
            (address(), CONNECTION_RATE, 5.0, true),
            (vec![part(IP, Some("::1"))], CONNECTION_RATE, 5.0, true),
            (vec![part(IP, None)], CONNECTION_RATE, 5.0, true),
            (vec![part(IP, Some("localhost"))], CONNECTION_RATE, 5.0, false),
            (vec![part(IP, None), part(USER, None)], CONNECTION_RATE, 5.0, false),
            (vec![part(USER, None)], CONNECTION_RATE, 5.0, false),
            (address(), "producer_byte_rate", 5.0, false),
            (address(), CONNECTION_RATE, 0.0, false),
            (address(), CONNECTION_RATE, 1.5, false),
            (address(), CONNECTION_RATE, f64::NAN, false),
        ] {
            let (mut cluster, ops) =
                (Cluster::of(1), vec![Alteration { key: key.into(), value: Float(value), remove: false }]);
            let request = AlterClientQuotasRequest { entries: vec![Entry { entity, ops }], validate_only: false };
            let code = cluster.run(request.clone()).entries[0].error_code;
            let expected = if is_taken { (ErrorCode::NONE, 1) } else { (ErrorCode::INVALID_REQUEST, 0) };
            assert_eq!((code, cluster.image.quotas().connection_rates().count()), expected, "{request:?}");
        }
    }
}
