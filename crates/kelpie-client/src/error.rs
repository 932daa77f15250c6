//! What can go wrong, each as a sentence that names the likely cause.

use kelpie_wire::{ErrorCode, NodeId, Str};

use crate::{Address, Fault};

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
    /// The cluster answers, and names an address for one of its brokers that does not.
    #[error(
        "broker {node} is down or its advertised.listeners is wrong for this machine: {address} {}",
        fault.symptom()
    )]
    Advertised {
        /// The broker.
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
    /// A group's coordinator refused, or there is none.
    #[error("group {group} {}", meaning(*code))]
    Group {
        /// The group's id.
        group: String,
        /// The cluster's answer.
        code: ErrorCode,
    },
    /// A transactional id's coordinator refused, or there is none.
    #[error("transactional id {id} {}", meaning(*code))]
    Transaction {
        /// The transactional id.
        id: String,
        /// The cluster's answer.
        code: ErrorCode,
    },
    /// A broker refused a request as a whole.
    #[error("the cluster {}", meaning(*.0))]
    Cluster(ErrorCode),
    /// A broker refused a change or a batch, and said why in its own words.
    #[error("{reason}")]
    Rejected {
        /// The broker's answer.
        code: ErrorCode,
        /// The broker's sentence.
        reason: String,
    },
    /// The client's own settings forbid a change, so it was not sent.
    #[error("{0}")]
    ReadOnly(String),
    /// A response left out something that the request named.
    #[error("the broker's response left out what was asked for")]
    Unanswered,
}

impl Error {
    /// The code that a broker answered with, if one answered.
    pub fn code(&self) -> Option<ErrorCode> {
        match *self {
            Self::Topic { code, .. }
            | Self::Partition(code)
            | Self::Group { code, .. }
            | Self::Transaction { code, .. }
            | Self::Cluster(code)
            | Self::Rejected { code, .. } => Some(code),
            Self::NoAddress | Self::Broker { .. } | Self::Advertised { .. } | Self::ReadOnly(_) | Self::Unanswered => {
                None
            }
        }
    }

    /// Whether the broker is too old for the question.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::Broker { fault: Fault::Unsupported(_), .. })
            || self.code() == Some(ErrorCode::UNSUPPORTED_VERSION)
    }

    /// Whether asking again, perhaps of another broker, may give another answer.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Broker { fault, .. } | Self::Advertised { fault, .. } => fault.may_pass(),
            Self::Unanswered => true,
            // The cluster's word that a whole topic is missing is final, unlike one leader's about a partition.
            Self::Topic { code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, .. }
            | Self::Rejected { code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, .. } => false,
            _ => self.code().is_some_and(|code| PASSING.contains(&code)),
        }
    }

    /// Whether the question was turned away only for being over a quota.
    pub(crate) fn is_throttle(&self) -> bool {
        self.code() == Some(ErrorCode::THROTTLING_QUOTA_EXCEEDED)
    }

    /// The outcome of a request about the cluster as a whole.
    pub(crate) fn of_cluster(code: ErrorCode, message: Option<Str>) -> Result<(), Self> {
        code.into_result().map_err(|code| Self::Cluster(code).explained(message))
    }

    pub(crate) fn topic(name: &str, code: ErrorCode) -> Self {
        Self::Topic { topic: name.to_owned(), code }
    }

    pub(crate) fn group(id: &str, code: ErrorCode) -> Self {
        Self::Group { group: id.to_owned(), code }
    }

    pub(crate) fn transaction(id: &str, code: ErrorCode) -> Self {
        Self::Transaction { id: id.to_owned(), code }
    }

    /// Prefers the broker's own sentence where there is one, for codes whose cause only the broker knows.
    pub(crate) fn explained(self, message: Option<Str>) -> Self {
        match (self.code(), message.filter(|message| !message.is_empty())) {
            (Some(code), Some(reason)) if known_meaning(code).is_none() => {
                Self::Rejected { code, reason: reason.trim_end_matches('.').to_owned() }
            }
            _ => self,
        }
    }
}

/// What brokers answer while a leader, a coordinator or the controller moves.
const PASSING: [ErrorCode; 17] = [
    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode::LEADER_NOT_AVAILABLE,
    ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ErrorCode::REQUEST_TIMED_OUT,
    ErrorCode::REPLICA_NOT_AVAILABLE,
    ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode::COORDINATOR_NOT_AVAILABLE,
    ErrorCode::NOT_COORDINATOR,
    ErrorCode::NOT_ENOUGH_REPLICAS,
    ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    ErrorCode::NOT_CONTROLLER,
    ErrorCode::KAFKA_STORAGE_ERROR,
    ErrorCode::FENCED_LEADER_EPOCH,
    ErrorCode::UNKNOWN_LEADER_EPOCH,
    ErrorCode::OFFSET_NOT_AVAILABLE,
    ErrorCode::UNKNOWN_TOPIC_ID,
    ErrorCode::INCONSISTENT_TOPIC_ID,
];

/// What a code says about the topic, partition or group that the sentence begins with.
fn meaning(code: ErrorCode) -> String {
    known_meaning(code).map_or_else(|| format!("was refused with {code}"), String::from)
}

fn known_meaning(code: ErrorCode) -> Option<&'static str> {
    Some(match code {
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
        | ErrorCode::UNKNOWN_TOPIC_ID
        | ErrorCode::GROUP_ID_NOT_FOUND
        | ErrorCode::TRANSACTIONAL_ID_NOT_FOUND => "does not exist",
        ErrorCode::NON_EMPTY_GROUP => "has members; stop them first",
        ErrorCode::TOPIC_ALREADY_EXISTS => "already exists",
        ErrorCode::TOPIC_AUTHORIZATION_FAILED
        | ErrorCode::GROUP_AUTHORIZATION_FAILED
        | ErrorCode::CLUSTER_AUTHORIZATION_FAILED
        | ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED => "is closed to this user by the cluster's ACLs",
        ErrorCode::SECURITY_DISABLED => "has no authorizer, and so no ACLs; see authorizer.class.name",
        ErrorCode::LEADER_NOT_AVAILABLE => "has no leader; its replicas may all be down",
        ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH | ErrorCode::UNKNOWN_LEADER_EPOCH => {
            "is still changing its leader"
        }
        ErrorCode::OFFSET_NOT_AVAILABLE => "has a new leader that is still catching up",
        ErrorCode::KAFKA_STORAGE_ERROR => "is on a disk that its broker cannot read",
        ErrorCode::OFFSET_OUT_OF_RANGE => "lost records to a deletion while they were being read",
        ErrorCode::NOT_ENOUGH_REPLICAS | ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND => {
            "has fewer in-sync replicas than min.insync.replicas"
        }
        ErrorCode::MESSAGE_TOO_LARGE => "takes no batch this large; see the topic's max.message.bytes",
        ErrorCode::COORDINATOR_NOT_AVAILABLE | ErrorCode::NOT_COORDINATOR => "has no coordinator; a broker may be down",
        ErrorCode::COORDINATOR_LOAD_IN_PROGRESS => "has a coordinator that is still loading",
        ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::REBALANCE_IN_PROGRESS => {
            "has members, and only they can commit its offsets"
        }
        ErrorCode::THROTTLING_QUOTA_EXCEEDED => {
            "stays throttled; this client's quota may be too small for a single request"
        }
        _ => return None,
    })
}
