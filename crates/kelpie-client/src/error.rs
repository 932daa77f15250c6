//! What can go wrong, each as a sentence that names the likely cause.

use std::time::Duration;
use std::{fmt, io};

use kelpie_wire::messages::ApiKey;
use kelpie_wire::{ErrorCode, NodeId};

use crate::Address;

/// Why a question went unanswered. Its text may quote a broker, so escape it before it reaches a terminal.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The client was given nowhere to start.
    #[error("no broker's address was given")]
    NoAddress,
    /// A broker could not be talked to.
    #[error("{address} {fault}")]
    Broker {
        /// Where it was looked for.
        address: Address,
        /// What happened there.
        fault: Fault,
    },
    /// The cluster answers, and names an address for a leader that does not.
    #[error(
        "broker {node} is down or its advertised.listeners is wrong for this machine: {address} {}",
        fault.symptom()
    )]
    Advertised {
        /// The leader.
        node: NodeId,
        /// The address that it advertises.
        address: Address,
        /// What happened there.
        fault: Fault,
    },
    /// The cluster refused to describe a topic.
    #[error("topic {topic} {}", meaning(*code))]
    Topic {
        /// The topic's name.
        topic: String,
        /// The cluster's answer.
        code: ErrorCode,
    },
    /// One partition has no answer.
    #[error("the partition {}", meaning(*.0))]
    Partition(ErrorCode),
    /// A response left out a partition that the request named.
    #[error("the broker's response left the partition out")]
    Unanswered,
}

/// What went wrong on one connection. Its text continues a sentence that begins with the address.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// The host name has no address.
    UnknownHost,
    /// Nothing listens on the port.
    Refused,
    /// The connection could not be made, or broke, for a reason that the system gives.
    Network(io::ErrorKind),
    /// Nothing came back within this time.
    Silent(Duration),
    /// The peer hung up instead of answering this request.
    Closed(ApiKey),
    /// The peer answered with a TLS record.
    Tls,
    /// The peer answered in HTTP.
    Http,
    /// The peer's answer is not the response to the request.
    Garbled,
    /// The broker has no version of this API in common with the client.
    Unsupported(ApiKey),
}

impl Error {
    /// Whether asking again, perhaps of a new leader, may give another answer.
    pub(crate) fn may_pass(&self) -> bool {
        match self {
            Self::Broker { fault, .. } | Self::Advertised { fault, .. } => fault.may_pass(),
            Self::Topic { code, .. } | Self::Partition(code) => LEADER_CHANGES.contains(code),
            // A fetch that is over its quota gets a response with no partitions in it.
            Self::Unanswered => true,
            Self::NoAddress => false,
        }
    }
}

const LEADER_CHANGES: [ErrorCode; 10] = [
    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode::LEADER_NOT_AVAILABLE,
    ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ErrorCode::REPLICA_NOT_AVAILABLE,
    ErrorCode::KAFKA_STORAGE_ERROR,
    ErrorCode::FENCED_LEADER_EPOCH,
    ErrorCode::UNKNOWN_LEADER_EPOCH,
    ErrorCode::OFFSET_NOT_AVAILABLE,
    ErrorCode::UNKNOWN_TOPIC_ID,
    ErrorCode::INCONSISTENT_TOPIC_ID,
];

/// What a code says about a topic or a partition.
fn meaning(code: ErrorCode) -> String {
    match code {
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::UNKNOWN_TOPIC_ID => "does not exist",
        ErrorCode::TOPIC_AUTHORIZATION_FAILED => "is closed to this user by the cluster's ACLs",
        ErrorCode::LEADER_NOT_AVAILABLE => "has no leader; its replicas may all be down",
        ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH | ErrorCode::UNKNOWN_LEADER_EPOCH => {
            "is still changing its leader"
        }
        ErrorCode::OFFSET_NOT_AVAILABLE => "has a new leader that is still catching up",
        ErrorCode::KAFKA_STORAGE_ERROR => "is on a disk that its broker cannot read",
        ErrorCode::OFFSET_OUT_OF_RANGE => "lost records to a deletion while they were being read",
        _ => return format!("was refused with {code}"),
    }
    .to_owned()
}

impl Fault {
    fn may_pass(&self) -> bool {
        match self {
            Self::UnknownHost | Self::Refused | Self::Network(_) | Self::Silent(_) | Self::Closed(_) => true,
            Self::Tls | Self::Http | Self::Garbled | Self::Unsupported(_) => false,
        }
    }

    /// What was seen.
    fn symptom(&self) -> String {
        match self {
            Self::UnknownHost => "has a host name that does not resolve".into(),
            Self::Refused => "refused the connection".into(),
            Self::Network(kind) => format!("cannot be reached ({kind})"),
            Self::Silent(waited) => format!("did not answer within {waited:?}"),
            Self::Closed(api) => format!("closed the connection instead of answering {api:?}"),
            Self::Tls => "expects TLS".into(),
            Self::Http => "answered in HTTP".into(),
            Self::Garbled => "did not answer in Kafka's protocol".into(),
            Self::Unsupported(api) => format!("serves no usable version of {api:?}"),
        }
    }

    /// What most often lies behind it.
    fn likely_cause(&self) -> &'static str {
        match self {
            Self::UnknownHost => "it may be misspelt, or known only inside another network",
            Self::Refused => "is a broker running there?",
            Self::Network(_) => "check this machine's network",
            Self::Silent(_) => "it may be overloaded, behind a firewall, or not a Kafka broker",
            Self::Closed(ApiKey::ApiVersions) => "it may expect TLS, or not be a Kafka broker",
            // ApiVersions is all that a SASL listener answers before a login, and Metadata always comes next.
            Self::Closed(ApiKey::Metadata) => "it may expect SASL, which is not supported",
            Self::Closed(_) => "it may be shutting down",
            Self::Tls => "only plaintext listeners are supported",
            Self::Http | Self::Garbled => "is that a broker's port?",
            Self::Unsupported(_) => "it may be a controller's port, or a broker older than Kafka 2.8",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}; {}", self.symptom(), self.likely_cause())
    }
}
