//! BrokerRegistration: a broker that starts tells the controller who it is (KIP-631).

use crate::{ErrorCode, Message, NodeId, Str, Uuid};

/// A `previous_broker_epoch` of Kelpie's own: the directories are copies, which may lack even what was synced. A
/// controller that does not know it takes it for a crash.
pub const OUTDATED_DIRECTORIES: i64 = -2;

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=4, flexible = 0)]
pub struct BrokerRegistrationRequest {
    pub broker_id: NodeId,
    pub cluster_id: Str,
    pub incarnation_id: Uuid,
    pub listeners: Vec<Listener>,
    pub features: Vec<Feature>,
    pub rack: Option<Str>,
    #[field(since = 1)]
    pub is_migrating_zk_broker: bool,
    #[field(since = 2)]
    pub log_dirs: Vec<Uuid>,
    /// The epoch in which the broker last shut down cleanly, or -1.
    #[field(since = 3, default = -1)]
    pub previous_broker_epoch: i64,
    /// Kelpie's own: a directory is a copy of the one that the broker last ran on, and so may be a backup.
    #[field(tag = 10000)]
    pub is_copy: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Listener {
    pub name: Str,
    pub host: Str,
    pub port: u16,
    pub security_protocol: i16,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct Feature {
    pub name: Str,
    pub min_supported_version: i16,
    pub max_supported_version: i16,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=4, flexible = 0)]
pub struct BrokerRegistrationResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[field(default = -1)]
    pub broker_epoch: i64,
}
