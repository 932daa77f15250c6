//! Kafka's metadata records (KIP-631), as far as we use them.
//!
//! In the log, a record's key is null. Its value is three unsigned varints (the frame version, which is 1; the
//! record's type; its version) and then the body.

mod bodies;
mod foreign;
mod security;

use kelpie_wire::schema::MessageSchema;
use kelpie_wire::{Bytes, DecodeError, Message, Reader, Writer};

pub use self::bodies::*;
pub use self::foreign::*;
pub use self::security::*;

const FRAME_VERSION: u32 = 1;
/// The types that change nothing here: a delegation token and its removal, a no-op, and the state of a move from ZooKeeper.
const IRRELEVANT: [u32; 4] = [10, 26, 20, 21];

macro_rules! records {
    ($($id:literal $variant:ident($body:ident);)*) => {
        /// One change to the cluster's metadata.
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum Record {
            $(#[doc = concat!("Type ", $id, ".")] $variant($body),)*
        }

        $(impl From<$body> for Record {
            fn from(body: $body) -> Self {
                Self::$variant(body)
            }
        })*

        impl Record {
            pub(crate) fn encode(&self) -> Vec<u8> {
                match self {
                    $(Self::$variant(body) => frame($id, body),)*
                }
            }

            fn decode_body(id: u32, version: i16, reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                match id {
                    $($id => reader.message(version).map(Self::$variant),)*
                    _ => Err(DecodeError::UnknownValue { name: "metadata record type", value: id.into() }),
                }
            }
        }

        /// The declaration of every record, to be compared with Kafka's specs.
        pub fn schemas() -> Vec<MessageSchema> {
            vec![
                $(MessageSchema::of::<$body>(),)*
                MessageSchema::of::<SnapshotHeaderRecord>(),
                MessageSchema::of::<SnapshotFooterRecord>(),
                MessageSchema::of::<VotersRecord>(),
            ]
        }
    };
}

records! {
    0 RegisterBroker(RegisterBrokerRecord);
    1 UnregisterBroker(UnregisterBrokerRecord);
    2 Topic(TopicRecord);
    3 Partition(PartitionRecord);
    4 Config(ConfigRecord);
    5 PartitionChange(PartitionChangeRecord);
    7 FenceBroker(FenceBrokerRecord);
    8 UnfenceBroker(UnfenceBrokerRecord);
    9 RemoveTopic(RemoveTopicRecord);
    11 UserScramCredential(UserScramCredentialRecord);
    12 FeatureLevel(FeatureLevelRecord);
    14 ClientQuota(ClientQuotaRecord);
    15 ProducerIds(ProducerIdsRecord);
    17 BrokerRegistrationChange(BrokerRegistrationChangeRecord);
    18 AccessControlEntry(AccessControlEntryRecord);
    19 RemoveAccessControlEntry(RemoveAccessControlEntryRecord);
    22 RemoveUserScramCredential(RemoveUserScramCredentialRecord);
    23 BeginTransaction(BeginTransactionRecord);
    24 EndTransaction(EndTransactionRecord);
    25 AbortTransaction(AbortTransactionRecord);
    27 RegisterController(RegisterControllerRecord);
    28 ClearElr(ClearElrRecord);
    29 UnregisterController(UnregisterControllerRecord);
}

impl Record {
    /// `None` for a record that is known not to matter. One that is not known is an error.
    pub(crate) fn decode(value: &Bytes) -> Result<Option<Self>, DecodeError> {
        let mut reader = Reader::new(value);
        let frame_version = reader.unsigned_varint()?;
        if frame_version != FRAME_VERSION {
            return Err(DecodeError::UnknownValue { name: "metadata frame version", value: frame_version.into() });
        }
        let (id, version) = (reader.unsigned_varint()?, reader.unsigned_varint()?);
        let version = version.try_into().unwrap_or(i16::MAX);
        (!IRRELEVANT.contains(&id)).then(|| Self::decode_body(id, version, &mut reader)).transpose()
    }
}

/// Writes the newest version, which for each of these records is the one of [`crate::METADATA_VERSION`].
fn frame<M: Message>(id: u32, body: &M) -> Vec<u8> {
    let version = *M::VERSIONS.end();
    let mut writer = Writer::default();
    for number in [FRAME_VERSION, id, version as u32] {
        writer.unsigned_varint(number);
    }
    writer.message(body, version);
    writer.finish().bytes
}
