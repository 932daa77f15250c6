//! UpdateFeatures: change the levels that a cluster runs its features at (KIP-584, KIP-778).

use crate::{ErrorCode, Message, Str};

pub const UPGRADE: i8 = 1;
pub const SAFE_DOWNGRADE: i8 = 2;
pub const UNSAFE_DOWNGRADE: i8 = 3;

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 0)]
pub struct UpdateFeaturesRequest {
    #[field(default = 60_000)]
    pub timeout_ms: i32,
    pub feature_updates: Vec<FeatureUpdate>,
    #[field(since = 1)]
    pub validate_only: bool,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct FeatureUpdate {
    pub feature: Str,
    pub max_version_level: i16,
    #[field(until = 0)]
    pub allow_downgrade: bool,
    /// [`UPGRADE`], [`SAFE_DOWNGRADE`] or [`UNSAFE_DOWNGRADE`].
    #[field(since = 1, default = 1)]
    pub upgrade_type: i8,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=2, flexible = 0)]
pub struct UpdateFeaturesResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[field(default = Some(Str::default()))]
    pub error_message: Option<Str>,
    #[field(until = 1)]
    pub results: Vec<FeatureResult>,
}

#[derive(Message, Debug, Clone, PartialEq, Eq)]
pub struct FeatureResult {
    pub feature: Str,
    pub error_code: ErrorCode,
    #[field(default = Some(Str::default()))]
    pub error_message: Option<Str>,
}
