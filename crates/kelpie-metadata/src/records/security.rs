//! The records that hold access rules, passwords and quotas.

#![expect(missing_docs, reason = "Kafka's specs document the fields")]

use std::fmt;

use kelpie_wire::messages::alter_client_quotas::EntityPart;
use kelpie_wire::{Bytes, Float, Message, Str, Uuid};

/// Adds an access rule. [`crate::acl`] says what its numbers mean.
#[derive(Message, Debug, Clone, PartialEq, Eq, Hash)]
#[message(versions = 0..=0, flexible = 0)]
pub struct AccessControlEntryRecord {
    pub id: Uuid,
    pub resource_type: i8,
    pub resource_name: Str,
    pub pattern_type: i8,
    pub principal: Str,
    pub host: Str,
    pub operation: i8,
    pub permission_type: i8,
}

/// Removes an access rule.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct RemoveAccessControlEntryRecord {
    pub id: Uuid,
}

/// Sets what proves a user's password under one SCRAM mechanism (RFC 5802).
#[derive(Message, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct UserScramCredentialRecord {
    pub name: Str,
    pub mechanism: i8,
    pub salt: Bytes,
    pub stored_key: Bytes,
    pub server_key: Bytes,
    pub iterations: i32,
}

impl fmt::Debug for UserScramCredentialRecord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("UserScramCredentialRecord").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Removes a user's password for one SCRAM mechanism.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct RemoveUserScramCredentialRecord {
    pub name: Str,
    pub mechanism: i8,
}

/// Sets or removes one quota of one entity.
#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0, flexible = 0)]
pub struct ClientQuotaRecord {
    pub entity: Vec<EntityPart>,
    pub key: Str,
    pub value: Float,
    pub remove: bool,
}
