//! DescribeClientQuotas: the quotas of the entities that match a filter (KIP-546).

use super::alter_client_quotas::EntityPart;
use crate::{ErrorCode, Float, Message, Str};

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 1)]
pub struct DescribeClientQuotasRequest {
    pub components: Vec<Component>,
    /// Whether an entity with further parts is left out.
    pub strict: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Component {
    pub entity_type: Str,
    pub match_type: i8,
    pub r#match: Option<Str>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=1, flexible = 1)]
pub struct DescribeClientQuotasResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<Str>,
    pub entries: Option<Vec<Entry>>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub entity: Vec<EntityPart>,
    pub values: Vec<Value>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Value {
    pub key: Str,
    pub value: Float,
}
