//! What a topic may be called. The name becomes a directory's, so the rules are about file systems.

/// The name of the metadata log, which no topic may take.
pub const METADATA_TOPIC: &str = "__cluster_metadata";
/// Its fixed id.
pub const METADATA_TOPIC_ID: kelpie_wire::Uuid = kelpie_wire::Uuid(1_u128.to_be_bytes());

/// Where the group coordinators keep their state.
pub const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// Where the transaction coordinators keep theirs.
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";

/// Where the share coordinators keep theirs.
pub const SHARE_STATE_TOPIC: &str = "__share_group_state";

/// Leaves room for a dash and five digits in a file name of 255 bytes.
const MAX_LENGTH: usize = 249;

/// Why a name cannot be a topic's. Clients show these texts to people, so they are the ones that Kafka sends.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum TopicNameError {
    #[error("Topic name is invalid: the empty string is not allowed")]
    Empty,
    #[error("Topic name is invalid: '{0}' is not allowed")]
    Dots(String),
    #[error("Topic name is invalid: the length of '{0}' is longer than the max allowed length {MAX_LENGTH}")]
    TooLong(String),
    #[error(
        "Topic name is invalid: '{0}' contains one or more characters other than ASCII alphanumerics, '.', '_' and '-'"
    )]
    BadCharacter(String),
}

/// Checks the form of a name, not whether it is free.
pub fn validate_topic_name(name: &str) -> Result<(), TopicNameError> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-');
    match name {
        "" => Err(TopicNameError::Empty),
        "." | ".." => Err(TopicNameError::Dots(name.to_owned())),
        _ if name.len() > MAX_LENGTH => Err(TopicNameError::TooLong(name.to_owned())),
        _ if !name.bytes().all(is_allowed) => Err(TopicNameError::BadCharacter(name.to_owned())),
        _ => Ok(()),
    }
}

/// Whether the name is one under which Kafka's coordinators keep their state. Clients may read such a topic only.
pub fn is_internal_topic(name: &str) -> bool {
    matches!(name, OFFSETS_TOPIC | TRANSACTIONS_TOPIC | SHARE_STATE_TOPIC)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_must_be_safe_as_a_directory() {
        for name in ["a", "...", "A-z_0.9", &"n".repeat(249)] {
            assert_eq!(validate_topic_name(name), Ok(()), "{name}");
        }
        for name in ["", ".", "..", "a/b", "a b", "é", &"n".repeat(250)] {
            assert!(validate_topic_name(name).is_err(), "{name}");
        }
    }
}
