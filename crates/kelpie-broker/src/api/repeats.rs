//! The things that a request names more than once.

use kelpie_host::collections::{HashMap, HashSet};
use kelpie_wire::messages::{delete_records, describe_producers, fetch, list_offsets, produce, write_txn_markers};
use kelpie_wire::{Str, Uuid};

/// A request's mention of a topic, with some of its partitions. A topic may be mentioned several times.
pub(super) trait Mention {
    type Partition;

    /// One of the two is empty.
    fn topic(&self) -> (&Str, Uuid);
    fn partitions(&self) -> &[Self::Partition];
    fn partitions_mut(&mut self) -> &mut Vec<Self::Partition>;
    fn index(partition: &Self::Partition) -> i32;
}

macro_rules! mentions {
    ($($topic:ty { $name:ident, $id:expr, $partitions:ident: $partition:ty => $index:expr })*) => {$(
        impl Mention for $topic {
            type Partition = $partition;

            fn topic(&self) -> (&Str, Uuid) {
                let id: fn(&Self) -> Uuid = $id;
                (&self.$name, id(self))
            }

            fn partitions(&self) -> &[$partition] {
                &self.$partitions
            }

            fn partitions_mut(&mut self) -> &mut Vec<$partition> {
                &mut self.$partitions
            }

            fn index(partition: &$partition) -> i32 {
                let index: fn(&$partition) -> i32 = $index;
                index(partition)
            }
        }
    )*};
}

mentions! {
    fetch::FetchTopic { topic, |topic| topic.topic_id, partitions: fetch::FetchPartition => |it| it.partition }
    produce::TopicData { name, |topic| topic.topic_id, partition_data: produce::PartitionData => |it| it.index }
    list_offsets::TopicQuery { name, |_| Uuid::ZERO, partitions: list_offsets::PartitionQuery => |it| it.partition_index }
    delete_records::Topic { name, |_| Uuid::ZERO, partitions: delete_records::Partition => |it| it.partition_index }
    describe_producers::TopicQuery { name, |_| Uuid::ZERO, partition_indexes: i32 => |it| *it }
    write_txn_markers::Topic { name, |_| Uuid::ZERO, partition_indexes: i32 => |it| *it }
}

/// A partition, by its topic's name or id and its index.
pub(super) type Key = (Str, Uuid, i32);

pub(super) fn repeated<M: Mention>(topics: &[M]) -> HashSet<Key> {
    // The usual request, which needs no set: one topic, and its partitions in order.
    if let [topic] = topics
        && topic.partitions().is_sorted_by(|one, next| M::index(one) < M::index(next))
    {
        return HashSet::default();
    }
    let mut seen = HashSet::default();
    seen.reserve(topics.iter().map(|topic| topic.partitions().len()).sum());
    let keys =
        topics.iter().flat_map(|topic| topic.partitions().iter().map(|partition| (topic.topic(), M::index(partition))));
    keys.filter(|&key| !seen.insert(key)).map(|((name, id), index)| (name.clone(), id, index)).collect()
}

/// As in Kafka, a partition that is named twice keeps its first place and takes its last mention.
pub(super) fn merge_repeats<M: Mention<Partition: Clone>>(topics: &mut [M]) {
    if repeated(topics).is_empty() {
        return;
    }
    let key = |topic: &M, partition: &M::Partition| (topic.topic().0.clone(), topic.topic().1, M::index(partition));
    let mentions = topics
        .iter()
        .flat_map(|topic| topic.partitions().iter().map(move |partition| (key(topic, partition), partition.clone())));
    let mut last_mentions: HashMap<Key, _> = mentions.collect();
    for topic in topics {
        *topic.partitions_mut() =
            topic.partitions().iter().filter_map(|partition| last_mentions.remove(&key(topic, partition))).collect();
    }
}

/// Keeps the first of the questions about each group or transactional id, since an answer can be far larger.
pub(super) fn distinct<T>(mut questions: Vec<T>, id: fn(&T) -> &Str) -> Vec<T> {
    let mut seen = HashSet::default();
    questions.retain(|question| seen.insert(id(question).clone()));
    questions
}

#[cfg(test)]
mod tests {
    use kelpie_wire::Offset;

    use super::*;

    fn mention(name: &str, partitions: &[(i32, i64)]) -> delete_records::Topic {
        let partition =
            |&(partition_index, offset)| delete_records::Partition { partition_index, offset: Some(Offset(offset)) };
        delete_records::Topic { name: name.into(), partitions: partitions.iter().map(partition).collect() }
    }

    #[test]
    fn the_last_mention_wins_within_a_topic_and_across_its_mentions() {
        let mut topics =
            [mention("a", &[(1, 10), (0, 20), (1, 30)]), mention("b", &[(0, 40)]), mention("a", &[(0, 50)])];
        assert_eq!(repeated(&topics).len(), 2);
        merge_repeats(&mut topics);
        assert_eq!(topics, [mention("a", &[(1, 30), (0, 50)]), mention("b", &[(0, 40)]), mention("a", &[])]);
    }
}
