//! The settings that one group may have.

use super::{Setting, int};

/// One row of the table.
#[derive(Debug)]
pub(crate) struct GroupSetting {
    pub(crate) own: Setting,
    /// The broker setting that stands in when the group does not set it.
    pub(crate) fallback: Option<&'static str>,
    /// The broker settings that give its least and its greatest value.
    pub(crate) bounds: Option<[&'static str; 2]>,
    /// The group setting that it must be less than.
    pub(crate) below: Option<&'static str>,
}

pub(crate) static GROUP: &[GroupSetting] = &[
    GroupSetting {
        own: Setting::optional(
            "consumer.session.timeout.ms",
            int(1),
            "A member that uses the consumer protocol is removed after this long without a heartbeat.",
        ),
        fallback: Some("group.consumer.session.timeout.ms"),
        bounds: Some(["group.consumer.min.session.timeout.ms", "group.consumer.max.session.timeout.ms"]),
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "consumer.heartbeat.interval.ms",
            int(1),
            "How often the members that use the consumer protocol are told to send heartbeats.",
        ),
        fallback: Some("group.consumer.heartbeat.interval.ms"),
        bounds: Some(["group.consumer.min.heartbeat.interval.ms", "group.consumer.max.heartbeat.interval.ms"]),
        below: Some("consumer.session.timeout.ms"),
    },
    GroupSetting {
        own: Setting::new(
            "consumer.assignment.interval.ms",
            int(0),
            "0",
            "Has no effect. A group is always assigned within the heartbeat that needs it, as with 0 in Kafka.",
        )
        .inert(),
        fallback: None,
        bounds: None,
        below: None,
    },
];
