//! AlterClientQuotas: set and remove quotas (KIP-546).

use crate::{ErrorCode, Float, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 1)]
pub struct AlterClientQuotasRequest {
    pub entries: Vec<Entry>,
    pub validate_only: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub entity: Vec<EntityPart>,
    pub ops: Vec<Alteration>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityPart {
    pub entity_type: Str,
    /// `None` for the default of its type.
    pub entity_name: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Alteration {
    pub key: Str,
    pub value: Float,
    pub remove: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 1)]
pub struct AlterClientQuotasResponse {
    pub throttle_time_ms: i32,
    pub entries: Vec<EntryResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct EntryResult {
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub entity: Vec<EntityPart>,
}
