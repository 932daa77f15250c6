//! The settings that decide which records a group gets, and for how long it may keep one.

use std::collections::BTreeMap;
use std::time::Duration;

use kelpie_wire::{IsolationLevel, Str};

/// A group's settings, as far as the cluster tells them. A consumer keeps its own, so those are never known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Delivery {
    /// `share.isolation.level`.
    pub isolation: Option<IsolationLevel>,
    /// `share.record.lock.duration.ms`.
    pub lock_duration: Option<Duration>,
    /// `share.delivery.count.limit`.
    pub count_limit: Option<u16>,
    /// `share.partition.max.record.locks`.
    pub max_locks: Option<u32>,
}

impl Delivery {
    pub(super) fn of(configs: &BTreeMap<Str, Str>) -> Self {
        let value = |name: &str| configs.get(name).map(|value| value.trim());
        Self {
            isolation: value("share.isolation.level").and_then(|level| match &*level.to_ascii_lowercase() {
                "read_committed" => Some(IsolationLevel::ReadCommitted),
                "read_uncommitted" => Some(IsolationLevel::ReadUncommitted),
                _ => None,
            }),
            lock_duration: value("share.record.lock.duration.ms")
                .and_then(|millis| millis.parse::<u32>().ok())
                .map(|millis| Duration::from_millis(millis.into())),
            count_limit: value("share.delivery.count.limit").and_then(|limit| limit.parse().ok()),
            max_locks: value("share.partition.max.record.locks").and_then(|limit| limit.parse().ok()),
        }
    }
}
