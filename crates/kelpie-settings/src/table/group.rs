//! The settings that one group may have.

use super::{Kind, Setting, int};

/// One row of the table.
#[derive(Debug)]
pub(crate) struct GroupSetting {
    pub(crate) own: Setting,
    /// The broker setting that stands in when the group does not set it.
    pub(crate) fallback: Option<&'static str>,
    /// The broker settings that give its least and its greatest value.
    pub(crate) bounds: [Option<&'static str>; 2],
    /// The group setting that it must be less than.
    pub(crate) below: Option<&'static str>,
}

impl GroupSetting {
    /// One that no broker setting bears on.
    const fn alone(own: Setting) -> Self {
        Self { own, fallback: None, bounds: [None; 2], below: None }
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
        bounds: [Some("group.consumer.min.session.timeout.ms"), Some("group.consumer.max.session.timeout.ms")],
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "consumer.heartbeat.interval.ms",
            int(1),
            "How often the members that use the consumer protocol are told to send heartbeats.",
        ),
        fallback: Some("group.consumer.heartbeat.interval.ms"),
        bounds: [Some("group.consumer.min.heartbeat.interval.ms"), Some("group.consumer.max.heartbeat.interval.ms")],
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
        bounds: [None; 2],
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "share.session.timeout.ms",
            int(1),
            "A member of a share group is removed after this long without a heartbeat.",
        ),
        fallback: Some("group.share.session.timeout.ms"),
        bounds: [Some("group.share.min.session.timeout.ms"), Some("group.share.max.session.timeout.ms")],
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "share.heartbeat.interval.ms",
            int(1),
            "How often the members of a share group are told to send heartbeats.",
        ),
        fallback: Some("group.share.heartbeat.interval.ms"),
        bounds: [Some("group.share.min.heartbeat.interval.ms"), Some("group.share.max.heartbeat.interval.ms")],
        below: Some("share.session.timeout.ms"),
    },
    GroupSetting {
        own: Setting::optional(
            "share.record.lock.duration.ms",
            int(1000),
            "How long a member has to acknowledge a record.",
        ),
        fallback: Some("group.share.record.lock.duration.ms"),
        bounds: [Some("group.share.min.record.lock.duration.ms"), Some("group.share.max.record.lock.duration.ms")],
        below: None,
    },
    GroupSetting {
        own: Setting::optional("share.delivery.count.limit", int(2), "How many times a record is delivered at most."),
        fallback: Some("group.share.delivery.count.limit"),
        bounds: [Some("group.share.min.delivery.count.limit"), Some("group.share.max.delivery.count.limit")],
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "share.partition.max.record.locks",
            int(100),
            "How far delivery may go past a partition's oldest unfinished record.",
        ),
        fallback: Some("group.share.partition.max.record.locks"),
        bounds: [
            Some("group.share.min.partition.max.record.locks"),
            Some("group.share.max.partition.max.record.locks"),
        ],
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
    GroupSetting {
        own: Setting::optional(
            "streams.session.timeout.ms",
            int(1),
            "A member of a streams group is removed after this long without a heartbeat.",
        ),
        fallback: Some("group.streams.session.timeout.ms"),
        bounds: [Some("group.streams.min.session.timeout.ms"), Some("group.streams.max.session.timeout.ms")],
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "streams.heartbeat.interval.ms",
            int(1),
            "How often the members of a streams group are told to send heartbeats.",
        ),
        fallback: Some("group.streams.heartbeat.interval.ms"),
        bounds: [Some("group.streams.min.heartbeat.interval.ms"), Some("group.streams.max.heartbeat.interval.ms")],
        below: Some("streams.session.timeout.ms"),
    },
    GroupSetting {
        own: Setting::optional(
            "streams.initial.rebalance.delay.ms",
            int(0),
            "How long a streams group that was empty waits for more members before it assigns tasks.",
        ),
        fallback: Some("group.streams.initial.rebalance.delay.ms"),
        bounds: [None; 2],
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "streams.num.standby.replicas",
            int(0),
            "How many other processes keep a copy of each task's state.",
        ),
        fallback: Some("group.streams.num.standby.replicas"),
        bounds: [None, Some("group.streams.max.standby.replicas")],
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "streams.task.offset.interval.ms",
            int(1),
            "How often members are told to report how much of each task's state they have.",
        ),
        fallback: Some("group.streams.task.offset.interval.ms"),
        bounds: [Some("group.streams.min.task.offset.interval.ms"), None],
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "streams.acceptable.recovery.lag",
            Kind::Long { min: 0 },
            "How far behind its changelog a task counts as caught up. Members are told, and the assignor does not use it.",
        ),
        fallback: Some("group.streams.acceptable.recovery.lag"),
        bounds: [None; 2],
        below: None,
    },
    GroupSetting {
        own: Setting::optional(
            "streams.rack.aware.assignment.tags",
            Kind::List,
            "Client tags that a member is warned about if it lacks them. The assignor does not use them.",
        ),
        fallback: Some("group.streams.rack.aware.assignment.tags"),
        bounds: [None; 2],
        below: None,
    },
    GroupSetting::alone(Setting::new(
        "streams.assignor.name",
        Kind::OneOf(&["sticky"]),
        "sticky",
        "What assigns a streams group's tasks.",
    )),
    GroupSetting::alone(
        Setting::new(
            "streams.assignment.interval.ms",
            int(0),
            "0",
            "Has no effect. A streams group is always assigned within the heartbeat that needs it.",
        )
        .inert(),
    ),
    GroupSetting::alone(
        Setting::new(
            "streams.assignor.offload.enable",
            Kind::Boolean,
            "true",
            "Has no effect. Tasks are never assigned on a network thread.",
        )
        .inert(),
    ),
    GroupSetting::alone(
        Setting::new(
            "streams.num.warmup.replicas",
            int(0),
            "0",
            "Has no effect. No warm-up tasks are assigned, as in Kafka 4.4.",
        )
        .inert(),
    ),
];
