//! A group's topology, and how many partitions it gives its repartition topics.

use std::collections::{BTreeMap, BTreeSet};

use kelpie_coordinator::java_hash;
use kelpie_host::threads::give_way;
use kelpie_wire::Str;
use kelpie_wire::messages::streams_group_heartbeat::{self as wire, Subtopology};

use crate::owned::{Text, detached};
use crate::records::StreamsGroupTopologyValue;

/// Numbers of partitions, by topic.
pub(super) type Counts<'a> = BTreeMap<&'a str, i32>;

#[derive(Debug)]
pub(super) struct Topology {
    /// As the log has it.
    pub(super) value: StreamsGroupTopologyValue,
    /// Where each subtopology is in that, by its id.
    positions: BTreeMap<Text, usize>,
    /// The subtopology that reads each input.
    pub(super) readers: BTreeMap<Text, Text>,
    /// The topics whose partitions matter: the inputs and the changelogs.
    pub(super) required_topics: BTreeSet<Text>,
}

impl Topology {
    pub(super) fn new(value: StreamsGroupTopologyValue) -> Self {
        let value = detached(value);
        let (mut positions, mut readers, mut required_topics) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
        for (position, subtopology) in value.subtopologies.iter().enumerate() {
            let id = Text::copy(&subtopology.subtopology_id);
            readers.extend(subtopology.inputs().map(|topic| (Text::copy(topic), id.clone())));
            required_topics.extend(subtopology.state_changelog_topics.iter().map(|topic| Text::copy(&topic.name)));
            positions.insert(id, position);
        }
        required_topics.extend(readers.keys().cloned());
        Self { value, positions, readers, required_topics }
    }

    pub(super) fn of_request(topology: &wire::Topology) -> Self {
        Self::new(StreamsGroupTopologyValue { epoch: topology.epoch, subtopologies: topology.subtopologies.clone() })
    }

    pub(super) fn epoch(&self) -> i32 {
        self.value.epoch
    }

    /// In the order of their ids.
    pub(super) fn subtopologies(&self) -> impl Iterator<Item = (&Text, &Subtopology)> {
        self.positions.iter().map(|(id, &position)| (id, &self.value.subtopologies[position]))
    }

    pub(super) fn subtopology(&self, id: &str) -> Option<(&Text, &Subtopology)> {
        self.positions.get_key_value(id).map(|(id, &position)| (id, &self.value.subtopologies[position]))
    }

    /// The order of the subtopologies does not count.
    pub(super) fn is_same_as(&self, other: &wire::Topology) -> bool {
        let is_ours = |theirs: &Subtopology| self.subtopology(&theirs.subtopology_id).is_some_and(|it| it.1 == theirs);
        self.epoch() == other.epoch
            && self.positions.len() == other.subtopologies.len()
            && other.subtopologies.iter().all(is_ours)
    }
}

/// The order in which Kafka goes through subtopologies, which is that of a `HashMap` of their ids.
///
/// The partitions of a repartition topic can depend on it. If we chose another number than Kafka, the topic would be
/// wrongly partitioned whenever the group moved from one to the other.
pub(super) fn in_kafkas_order(subtopologies: &[Subtopology]) -> Vec<&Subtopology> {
    let buckets = (subtopologies.len() * 4).div_ceil(3).next_power_of_two().max(16);
    let mut ordered = Vec::from_iter(subtopologies);
    ordered.sort_by_cached_key(|subtopology| {
        let hash = java_hash(&subtopology.subtopology_id).cast_unsigned();
        (hash ^ hash >> 16) as usize % buckets
    });
    ordered
}

/// The repartition topics whose partitions the application has chosen.
pub(super) fn fixed_counts<'a>(subtopologies: &[&'a Subtopology]) -> Counts<'a> {
    let topics = subtopologies.iter().flat_map(|subtopology| &subtopology.repartition_source_topics);
    topics.filter(|topic| topic.partitions != 0).map(|topic| (&*topic.name, topic.partitions)).collect()
}

/// Gives each other repartition topic as many partitions as the widest known input of its first writer. The error is a
/// topic that gets none: nothing writes to it, or only a loop does.
pub(super) fn repartition_counts<'a>(
    subtopologies: &[&'a Subtopology],
    partitions_of_source: impl Fn(&str) -> Option<i32>,
) -> Result<Counts<'a>, &'a Str> {
    let (mut counts, mut waiting) = (fixed_counts(subtopologies), subtopologies.to_vec());
    loop {
        let waited = waiting.len();
        waiting.retain(|subtopology| {
            let sources = subtopology.source_topics.iter().filter_map(|name| partitions_of_source(name));
            let others = subtopology.repartition_source_topics.iter().filter_map(|topic| counts.get(&*topic.name));
            let Some(widest) = sources.chain(others.copied()).max() else { return true };
            subtopology.repartition_sink_topics.iter().for_each(|sink| _ = counts.entry(sink).or_insert(widest));
            false
        });
        if waiting.len() == waited {
            break;
        }
        give_way();
    }
    let mut read = subtopologies.iter().flat_map(|it| &it.repartition_source_topics).map(|topic| &topic.name);
    read.find(|&name| !counts.contains_key(&**name)).map_or(Ok(counts), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtopologies_are_gone_through_as_in_a_java_hash_map() {
        let order = |count: i32| {
            let numbered = |id: i32| Subtopology { subtopology_id: id.to_string().into(), ..Default::default() };
            let all = Vec::from_iter((0..count).map(numbered));
            Vec::from_iter(in_kafkas_order(&all).iter().map(|it| &*it.subtopology_id)).join(" ")
        };
        assert_eq!(order(12), "0 11 1 2 3 4 5 6 7 8 9 10");
        assert_eq!(order(13), "11 12 0 1 2 3 4 5 6 7 8 9 10");
    }
}
