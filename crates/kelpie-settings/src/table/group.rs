//! The settings that one group may have.

use super::{Kind, Setting, int};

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

impl GroupSetting {
    /// One that no broker setting bears on.
    const fn alone(own: Setting) -> Self {
        Self { own, fallback: None, bounds: None, below: None }
    }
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
    GroupSetting {
        own: Setting::optional(
            "share.session.timeout.ms",
            int(1),
            "A member of a share group is removed after this long without a heartbeat.",
        ),
        fallback: Some("group.share.session.timeout.ms"),
        bounds: Some(["group.share.min.session.timeout.ms", "group.share.max.session.timeout.ms"]),
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "share.heartbeat.interval.ms",
            int(1),
            "How often the members of a share group are told to send heartbeats.",
        ),
        fallback: Some("group.share.heartbeat.interval.ms"),
        bounds: Some(["group.share.min.heartbeat.interval.ms", "group.share.max.heartbeat.interval.ms"]),
        below: Some("share.session.timeout.ms"),
    },
    GroupSetting {
        own: Setting::optional(
            "share.record.lock.duration.ms",
            int(1000),
            "How long a member has to acknowledge a record.",
        ),
        fallback: Some("group.share.record.lock.duration.ms"),
        bounds: Some(["group.share.min.record.lock.duration.ms", "group.share.max.record.lock.duration.ms"]),
        below: None,
    },
    GroupSetting {
        own: Setting::optional("share.delivery.count.limit", int(2), "How many times a record is delivered at most."),
        fallback: Some("group.share.delivery.count.limit"),
        bounds: Some(["group.share.min.delivery.count.limit", "group.share.max.delivery.count.limit"]),
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "share.partition.max.record.locks",
            int(100),
            "How far delivery may go past a partition's oldest unfinished record.",
        ),
        fallback: Some("group.share.partition.max.record.locks"),
        bounds: Some(["group.share.min.partition.max.record.locks", "group.share.max.partition.max.record.locks"]),
        below: None,
    },
    GroupSetting::alone(Setting::new(
        "share.auto.offset.reset",
        Kind::OffsetReset,
        "latest",
        "Where a share group starts in a partition that it has never read.",
    )),
    GroupSetting::alone(Setting::new(
        "share.isolation.level",
        Kind::OneOf(&["read_committed", "read_uncommitted"]),
        "read_uncommitted",
        "Whether a share group is given the records of open and aborted transactions.",
    )),
    GroupSetting::alone(Setting::new(
        "share.renew.acknowledge.enable",
        Kind::Boolean,
        "true",
        "Lets members renew their locks.",
    )),
    GroupSetting::alone(
        Setting::new(
            "share.assignment.interval.ms",
            int(0),
            "0",
            "Has no effect. A share group is always assigned within the heartbeat that needs it.",
        )
        .inert(),
    ),
    GroupSetting::alone(Setting::new(
        "errors.deadletterqueue.topic.name",
        Kind::Text,
        "",
        "The topic that gets a share group's failed records. Empty: none.",
    )),
    GroupSetting::alone(Setting::new(
        "errors.deadletterqueue.copy.record.enable",
        Kind::Boolean,
        "false",
        "Gives a dead letter its record's key and value.",
    )),
];
