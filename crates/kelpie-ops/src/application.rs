//! What kind of program is behind a group, which decides what its commits mean and what is true of moving them.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use kelpie_client::{Commits, Group};
use kelpie_wire::Str;

use crate::standing::{Delivery, Standing};

/// How Kafka Streams ends the names of the topics that an application both writes and reads.
const INTERNAL_SUFFIXES: [&str; 3] =
    ["-repartition", "-subscription-registration-topic", "-subscription-response-topic"];

/// Kafka's default for `share.record.lock.duration.ms`.
const DEFAULT_LOCK_DURATION: Duration = Duration::from_secs(30);

/// The program behind a group, as far as the group shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Application {
    /// Consumers that join the group, by the classic protocol or that of KIP-848.
    Consumers,
    /// Nothing has joined the group. What commits to it assigns itself partitions, as Flink and Spark do, or is a tool.
    SelfAssigned,
    /// Kafka Streams, by the classic protocol or that of KIP-1071.
    Streams,
    /// The Kafka Connect sink connector of this name.
    ConnectSink(Str),
    /// The members of a share group (KIP-932), which has these settings.
    ShareConsumers(Delivery),
}

/// A group whose members commit no offsets.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum NotConsumers {
    #[error("group {0} is Kafka Connect's workers, and has no offsets; each sink connector has a group connect-NAME")]
    ConnectWorkers(Str),
    #[error("group {group} has no offsets: its protocol type is {protocol_type}, so its members are not consumers")]
    Other { group: Str, protocol_type: Str },
}

impl Application {
    /// Goes by the protocol, the members' default client ids and, for a group that has stopped, what it left behind.
    pub fn of(name: &Str, group: &Group, commits: &Commits) -> Result<Self, NotConsumers> {
        let client_ids = || group.members.iter().map(|member| &*member.client_id);
        let has_run_streams = client_ids().any(|id| id.contains("-StreamThread-"))
            || commits
                .iter()
                .any(|(it, commit)| is_internal_topic(name, &it.topic) || has_stream_time(&commit.metadata));
        let connector = client_ids().find_map(connector_of).or(name.strip_prefix("connect-"));
        match (&*group.protocol_type, connector) {
            ("streams", _) => Ok(Self::Streams),
            ("consumer" | "", _) if has_run_streams => Ok(Self::Streams),
            ("consumer" | "", Some(connector)) => Ok(Self::ConnectSink(connector.into())),
            ("consumer", None) => Ok(Self::Consumers),
            ("", None) => Ok(Self::SelfAssigned),
            ("share", _) => Ok(Self::ShareConsumers(Delivery::default())),
            ("connect", _) => Err(NotConsumers::ConnectWorkers(name.clone())),
            _ => Err(NotConsumers::Other { group: name.clone(), protocol_type: group.protocol_type.clone() }),
        }
    }

    /// As [`Self::of`], with a share group's settings.
    pub(crate) fn behind(name: &Str, group: &Group, standing: &Standing) -> Result<Self, NotConsumers> {
        Ok(match Self::of(name, group, &standing.commits)? {
            Self::ShareConsumers(_) => Self::ShareConsumers(standing.delivery),
            other => other,
        })
    }

    /// How often it commits by default, and the setting for that, if it is less often than a plain consumer. For a share
    /// group, it is how long a member may work on a record.
    pub fn commit_interval(&self) -> Option<(Duration, &'static str)> {
        match self {
            Self::Streams => Some((Duration::from_secs(30), "commit.interval.ms")),
            Self::ConnectSink(_) => Some((Duration::from_secs(60), "offset.flush.interval.ms")),
            Self::ShareConsumers(delivery) => {
                Some((delivery.lock_duration.unwrap_or(DEFAULT_LOCK_DURATION), "share.record.lock.duration.ms"))
            }
            Self::Consumers | Self::SelfAssigned => None,
        }
    }
}

/// Whether a topic is one through which a Kafka Streams application passes records to itself.
pub(crate) fn is_internal_topic(application_id: &str, topic: &str) -> bool {
    let own = topic.strip_prefix(application_id).filter(|rest| rest.starts_with('-'));
    own.is_some_and(|rest| INTERNAL_SUFFIXES.iter().any(|suffix| rest.ends_with(suffix)))
}

/// Kafka Streams commits a version, 1 or 2, and then eight bytes of time, in Base64.
fn has_stream_time(metadata: &str) -> bool {
    BASE64.decode(metadata).is_ok_and(|bytes| matches!(*bytes, [1 | 2, _, _, _, _, _, _, _, _, ..]))
}

/// A sink task's client id is `connector-consumer-NAME-TASK`.
fn connector_of(client_id: &str) -> Option<&str> {
    Some(client_id.strip_prefix("connector-consumer-")?.rsplit_once('-')?.0)
}

#[cfg(test)]
mod tests {
    use kelpie_client::{Commit, Member, TopicPartition};
    use kelpie_wire::Offset;

    use super::*;

    #[test]
    fn a_group_shows_what_runs_it() {
        let sink = || Ok(Application::ConnectSink("to-s3".into()));
        let workers = Err(NotConsumers::ConnectWorkers("connect-cluster".into()));
        for (name, protocol_type, client_id, topic, metadata, expected) in [
            ("app", "consumer", Some("app-1"), "orders", "host-7", Ok(Application::Consumers)),
            ("app", "consumer", None, "other-counts-repartition", "", Ok(Application::Consumers)),
            ("app", "", None, "orders", "", Ok(Application::SelfAssigned)),
            ("app", "streams", None, "orders", "", Ok(Application::Streams)),
            ("app", "consumer", Some("app-1f-StreamThread-1-consumer"), "orders", "", Ok(Application::Streams)),
            ("app", "consumer", None, "app-counts-repartition", "", Ok(Application::Streams)),
            ("app", "consumer", None, "orders", "AgAAAZcrWqYA", Ok(Application::Streams)),
            ("connect-to-s3", "consumer", None, "orders", "", sink()),
            ("renamed", "consumer", Some("connector-consumer-to-s3-0"), "orders", "", sink()),
            ("connect-cluster", "connect", Some("connect-1"), "orders", "", workers),
        ] {
            let member = |client_id: &str| Member {
                id: "1".into(),
                instance_id: None,
                client_id: client_id.into(),
                host: "10.0.0.7".into(),
                assignment: [].into(),
                target: None,
                thread: None,
            };
            let members = client_id.into_iter().map(member).collect();
            let group = Group { protocol_type: protocol_type.into(), state: "Stable".into(), epoch: None, members };
            let commit = Commit { offset: Offset(1), metadata: metadata.into() };
            let commits = [(TopicPartition { topic: topic.into(), partition: 0 }, commit)].into();
            assert_eq!(Application::of(&name.into(), &group, &commits), expected, "{name} {protocol_type} {topic}");
        }
    }
}
