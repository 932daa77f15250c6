//! Client quotas (KIP-55, KIP-124): the limits that are set on users and client ids, and which one binds a client.

use std::collections::BTreeMap;
use std::net::IpAddr;

use kelpie_host::collections::HashMap;
use kelpie_wire::messages::alter_client_quotas::EntityPart;
use kelpie_wire::{Float, Str};

use crate::records::ClientQuotaRecord;

/// The type of an entity's part that names a user.
pub const USER: &str = "user";
/// The type of one that names a client id.
pub const CLIENT_ID: &str = "client-id";
/// The type of one that names an address (KIP-612). It is its entity's only part.
pub const IP: &str = "ip";
/// The one quota that an address has: new connections a second.
pub const CONNECTION_RATE: &str = "connection_creation_rate";

/// What a quota limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Bytes of Fetch responses, a second.
    Consume,
    /// Bytes of Produce requests, a second.
    Produce,
    /// The time of the broker's threads, in hundredths of one thread.
    Request,
}

impl Kind {
    /// Each, at the index of its number.
    pub const ALL: [Self; 3] = [Self::Consume, Self::Produce, Self::Request];

    /// The one with Kafka's name for it.
    pub fn named(key: &str) -> Option<Self> {
        let keys = ["consumer_byte_rate", "producer_byte_rate", "request_percentage"];
        keys.into_iter().zip(Self::ALL).find_map(|(name, kind)| (name == key).then_some(kind))
    }
}

/// The quota that binds a client, and with whom the client shares it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limit {
    /// In the unit of its kind.
    pub value: f64,
    /// Whether only clients of the same user share it.
    pub is_by_user: bool,
    /// Whether only clients with the same id do.
    pub is_by_client_id: bool,
}

/// The quotas of a cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Quotas {
    /// An entity's parts are in the order of their types.
    by_entity: BTreeMap<Vec<EntityPart>, BTreeMap<Str, Float>>,
    /// The same, for looking up: by user, then by client id, then by kind.
    index: Choices<Choices<[Option<Float>; Kind::ALL.len()]>>,
}

/// What is set for each way in which an entity can mention a user, or a client id.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Choices<T> {
    named: HashMap<Str, T>,
    default: T,
    unmentioned: T,
}

impl Quotas {
    /// Whether no client has any.
    pub fn is_empty(&self) -> bool {
        self.by_entity.is_empty()
    }

    /// Every entity that has any, with their values by name.
    pub fn iter(&self) -> impl Iterator<Item = (&[EntityPart], &BTreeMap<Str, Float>)> {
        self.by_entity.iter().map(|(entity, values)| (entity.as_slice(), values))
    }

    /// The connections a second that addresses may make. `None` stands for all the others. A host's name, which
    /// Kafka's controllers take, is passed over.
    pub fn connection_rates(&self) -> impl Iterator<Item = (Option<IpAddr>, f64)> {
        self.iter().filter_map(|(entity, values)| {
            let name = entity.first().filter(|part| part.entity_type == IP)?.entity_name.as_ref();
            let address = name.map(|name| name.parse::<IpAddr>()).transpose().ok()?;
            Some((address.map(|address| address.to_canonical()), values.get(CONNECTION_RATE)?.0))
        })
    }

    /// The most specific quota of each kind. The user counts for more than the client id, and a name than a default.
    pub fn binding(&self, user: &str, client_id: &str) -> [Option<Limit>; Kind::ALL.len()] {
        let mut limits = [None; _];
        for (of_user, is_by_user) in self.index.in_order(user) {
            for (values, is_by_client_id) in of_user.in_order(client_id) {
                for (limit, value) in limits.iter_mut().zip(values) {
                    *limit = limit.or(value.map(|Float(value)| Limit { value, is_by_user, is_by_client_id }));
                }
            }
        }
        limits
    }

    pub(crate) fn apply(&mut self, record: &ClientQuotaRecord) {
        let copy = |part: &EntityPart| EntityPart {
            entity_type: Str::from(&*part.entity_type),
            entity_name: part.entity_name.as_deref().map(Str::from),
        };
        let mut entity: Vec<_> = record.entity.iter().map(copy).collect();
        entity.sort();
        let value = (!record.remove).then_some(record.value);
        if let Some(kind) = Kind::named(&record.key) {
            let part = |wanted: &str| entity.iter().find(|part| part.entity_type == wanted);
            self.index.change(part(USER), |of_user| of_user.change(part(CLIENT_ID), |all| all[kind as usize] = value));
        }
        let values = self.by_entity.entry(entity.clone()).or_default();
        match value {
            Some(value) => values.insert(Str::from(&*record.key), value),
            None => values.remove(&record.key),
        };
        if values.is_empty() {
            self.by_entity.remove(&entity);
        }
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = ClientQuotaRecord> {
        self.by_entity.iter().flat_map(|(entity, values)| {
            let record = |(key, &value): (&Str, _)| ClientQuotaRecord {
                entity: entity.clone(),
                key: key.clone(),
                value,
                remove: false,
            };
            values.iter().map(record)
        })
    }
}

impl<T: Default + PartialEq> Choices<T> {
    /// Strongest first, each with whether it mentions the name at all.
    fn in_order(&self, name: &str) -> impl Iterator<Item = (&T, bool)> {
        self.named.get(name).map(|it| (it, true)).into_iter().chain([(&self.default, true), (&self.unmentioned, false)])
    }

    fn change(&mut self, part: Option<&EntityPart>, change: impl FnOnce(&mut T)) {
        let Some(part) = part else { return change(&mut self.unmentioned) };
        let Some(name) = &part.entity_name else { return change(&mut self.default) };
        let entry = self.named.entry(name.clone()).or_default();
        change(entry);
        if *entry == T::default() {
            self.named.remove(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotas_bind_in_kafkas_order() {
        let (user, client, default) = (Some(Some("u")), Some(Some("c")), Some(None));
        let strongest_first = [
            (user, client),
            (user, default),
            (user, None),
            (default, client),
            (default, default),
            (default, None),
            (None, client),
            (None, default),
        ];
        let record = |rank: usize, remove| {
            let parts = [(USER, strongest_first[rank].0), (CLIENT_ID, strongest_first[rank].1)].into_iter();
            let part = |(kind, name): (&str, Option<Option<&str>>)| {
                Some(EntityPart { entity_type: kind.into(), entity_name: name?.map(Str::from) })
            };
            let (entity, key) = (parts.filter_map(part).collect(), "producer_byte_rate".into());
            ClientQuotaRecord { entity, key, value: Float(rank as f64), remove }
        };
        let mut quotas = Quotas::default();
        (0..8).for_each(|rank| quotas.apply(&record(rank, false)));
        assert_eq!(quotas.binding("other", "other")[1].unwrap().value, 4.0);
        for (rank, (user, client)) in strongest_first.into_iter().enumerate() {
            let limit = Limit { value: rank as f64, is_by_user: user.is_some(), is_by_client_id: client.is_some() };
            assert_eq!(quotas.binding("u", "c"), [None, Some(limit), None]);
            quotas.apply(&record(rank, true));
        }
        assert_eq!(quotas, Quotas::default());
    }
}
