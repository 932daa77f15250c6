//! The consumer protocol that classic consumers embed in the opaque bytes of JoinGroup and SyncGroup.

use kelpie_metadata::Image;
use kelpie_wire::messages::consumer_protocol::{ConsumerProtocolAssignment, TopicPartitions};
use kelpie_wire::{Bytes, Message, Reader, Writer};

use crate::assignor::{Partition, Partitions, by_topic};
use crate::owned::Blob;

/// The protocol type of groups whose members are consumers, as against those of Kafka Connect, for example.
pub(crate) const CONSUMER: &str = "consumer";

/// A later version only adds fields at the end, so it is read as the last that we know.
fn version<M: Message>(reader: &mut Reader<'_>) -> Option<i16> {
    Some(reader.get::<i16>().ok()?.clamp(0, *M::VERSIONS.end()))
}

pub(crate) fn decode<M: Message>(bytes: &Bytes) -> Option<M> {
    let mut reader = Reader::new(bytes);
    let version = version::<M>(&mut reader)?;
    reader.message(version).ok()
}

/// Encodes an assignment in the version of the member's own subscription.
pub(crate) fn encode_assignment(
    partitions: impl Iterator<Item = Partition>,
    subscription: &Bytes,
    image: &Image,
) -> Blob {
    let named = |(id, partitions)| Some(TopicPartitions { topic: image.topic_by_id(id)?.name.clone(), partitions });
    let assigned_partitions = by_topic(partitions).filter_map(named).collect();
    let version = version::<ConsumerProtocolAssignment>(&mut Reader::new(subscription)).unwrap_or(0);
    let mut writer = Writer::default();
    writer.put(&version);
    writer.message(&ConsumerProtocolAssignment { assigned_partitions, user_data: None }, version);
    Blob::copy(&writer.finish().bytes)
}

/// Those of the named partitions that exist.
pub(crate) fn resolve(named: &[TopicPartitions], image: &Image) -> Partitions {
    let known = named.iter().filter_map(|named| Some((image.topic(&named.topic)?, &named.partitions)));
    known.flat_map(|(topic, indexes)| indexes.iter().filter_map(|&index| Partition::of(topic, index))).collect()
}
