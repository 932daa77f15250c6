//! Holding a topology against the cluster's topics: what is missing, what is wrongly partitioned, and what tasks it has.

use std::collections::{BTreeMap, BTreeSet};

use kelpie_metadata::Image;
use kelpie_wire::messages::create_topics::{NewConfig, NewTopic};
use kelpie_wire::messages::streams_group_describe::{KeyValue, TopicInfo};
use kelpie_wire::messages::streams_group_heartbeat::{CopartitionGroup, Status, Subtopology};

use super::topology::{Counts, Topology, fixed_counts, in_kafkas_order, repartition_counts};
use crate::owned::Text;

/// The most partitions that a group's subtopologies may read together. It has no more tasks than that.
pub(super) const MAX_INPUT_PARTITIONS: usize = 100_000;
/// How many topics a status names.
const MAX_NAMED: usize = 3;

/// The tasks of each subtopology, by its id.
pub(super) type Layout = BTreeMap<Text, Tasks>;

#[derive(Debug, Clone, Copy)]
pub(super) struct Tasks {
    pub(super) count: i32,
    /// Only tasks that have a changelog can have standbys.
    pub(super) are_stateful: bool,
}

/// Why a group can have no tasks for now.
#[derive(Debug)]
pub(super) struct NotReady {
    pub(super) status: Status,
    /// The internal topics to create, if nothing else is wrong.
    pub(super) missing: Vec<NewTopic>,
}

pub(super) fn partitions_of(topic: &str, image: &Image) -> Option<i32> {
    image.topic(topic).map(|topic| topic.partitions.len() as i32)
}

pub(super) fn configure(topology: &Topology, image: &Image) -> Result<Layout, NotReady> {
    let subtopologies = in_kafkas_order(&topology.value.subtopologies);
    let sources = subtopologies.iter().flat_map(|it| &it.source_topics).map(|name| &**name);
    let absent = BTreeSet::from_iter(sources.filter(|name| image.topic(name).is_none()));
    if !absent.is_empty() {
        let detail = format!("Source topics {} are missing.", summary(absent.into_iter()));
        return Err(NotReady { status: Status::new(Status::MISSING_SOURCE_TOPICS, detail), missing: Vec::new() });
    }
    let decided = repartition_counts(&subtopologies, |name| partitions_of(name, image))
        .map_err(|topic| wrongly_partitioned(format!("No source topic leads to repartition topic {topic}.")))?;
    let mut plan = Plan { image, fixed: fixed_counts(&subtopologies), decided };
    plan.copartition(&subtopologies)?;

    let input_partitions = subtopologies.iter().flat_map(|it| it.inputs()).map(|name| plan.count(name) as u64);
    if input_partitions.fold(0, u64::saturating_add) > MAX_INPUT_PARTITIONS as u64 {
        return Err(wrongly_partitioned(format!("A topology may read {MAX_INPUT_PARTITIONS} partitions at most.")));
    }
    for subtopology in &subtopologies {
        let tasks = plan.tasks(subtopology).count;
        plan.decided.extend(subtopology.state_changelog_topics.iter().map(|topic| (&*topic.name, tasks)));
    }
    plan.require_internal_topics(&subtopologies)?;
    Ok(topology.subtopologies().map(|(id, subtopology)| (id.clone(), plan.tasks(subtopology))).collect())
}

/// The partitions that the internal topics are to have.
struct Plan<'a> {
    image: &'a Image,
    fixed: Counts<'a>,
    decided: Counts<'a>,
}

impl<'a> Plan<'a> {
    /// What a topic has, or else what it will have.
    fn count(&self, topic: &str) -> i32 {
        partitions_of(topic, self.image).or_else(|| self.decided.get(topic).copied()).unwrap_or(0)
    }

    fn tasks(&self, subtopology: &Subtopology) -> Tasks {
        let count = subtopology.inputs().map(|name| self.count(name)).max().unwrap_or(0);
        Tasks { count, are_stateful: !subtopology.state_changelog_topics.is_empty() }
    }

    /// Topics that are joined must have the same partitions. Those that the application has not fixed follow the rest.
    fn copartition(&mut self, subtopologies: &[&'a Subtopology]) -> Result<(), NotReady> {
        let shuffled = subtopologies.iter().flat_map(|it| &it.repartition_source_topics);
        let shuffled = BTreeSet::from_iter(shuffled.map(|topic| &*topic.name));
        // Kafka gives this to a group of repartition topics even if it has no fixed one, and we must choose as it does.
        let mut fixed = self.fixed.keys().map(|name| self.count(name));
        let usual = fixed.next().filter(|&first| fixed.all(|count| count == first));
        for (subtopology, group) in
            subtopologies.iter().flat_map(|&it| it.copartition_groups.iter().map(move |group| (it, group)))
        {
            let topics = joined_topics(subtopology, group);
            let is_given = |name: &str| !shuffled.contains(name) || self.fixed.contains_key(name);
            let given = BTreeSet::from_iter(topics.iter().filter(|name| is_given(name)).map(|name| self.count(name)));
            if given.len() > 1 {
                let counts =
                    topics.iter().filter(|name| is_given(name)).map(|name| format!("{name}={}", self.count(name)));
                let counts = summary(Vec::from_iter(counts).iter().map(String::as_str));
                return Err(wrongly_partitioned(format!(
                    "Topics that are joined differ in their partitions: {counts}."
                )));
            }
            let widest = || topics.iter().map(|name| self.count(name)).max();
            if let Some(count) = given.first().copied().or(usual).or_else(widest) {
                self.decided
                    .extend(topics.into_iter().filter(|name| shuffled.contains(name)).map(|name| (name, count)));
            }
        }
        Ok(())
    }

    fn require_internal_topics(&self, subtopologies: &[&'a Subtopology]) -> Result<(), NotReady> {
        let mut missing = BTreeMap::new();
        for topic in
            subtopologies.iter().flat_map(|it| it.repartition_source_topics.iter().chain(&it.state_changelog_topics))
        {
            let name = &*topic.name;
            let expected = self.fixed.get(name).or_else(|| self.decided.get(name)).copied().unwrap_or(0);
            match partitions_of(name, self.image) {
                None => drop(missing.insert(name, new_topic(topic, expected))),
                Some(found) if found == expected => {}
                Some(found) => {
                    let detail =
                        format!("Internal topic {name} has {found} partitions, and the topology needs {expected}.");
                    return Err(wrongly_partitioned(detail));
                }
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let detail = format!("Internal topics are missing: {}", summary(missing.keys().copied()));
        Err(NotReady {
            status: Status::new(Status::MISSING_INTERNAL_TOPICS, detail),
            missing: missing.into_values().collect(),
        })
    }
}

fn joined_topics<'a>(subtopology: &'a Subtopology, group: &CopartitionGroup) -> BTreeSet<&'a str> {
    let sources = group.source_topics.iter().filter_map(|&at| subtopology.source_topics.get(at as usize));
    let shuffled = group.repartition_source_topics.iter();
    let shuffled = shuffled.filter_map(|&at| Some(&subtopology.repartition_source_topics.get(at as usize)?.name));
    sources.chain(shuffled).map(|name| &**name).collect()
}

fn new_topic(topic: &TopicInfo, num_partitions: i32) -> NewTopic {
    let config = |KeyValue { key, value }: &KeyValue| NewConfig { name: key.clone(), value: Some(value.clone()) };
    NewTopic {
        name: topic.name.clone(),
        num_partitions,
        replication_factor: if topic.replication_factor == 0 { -1 } else { topic.replication_factor },
        assignments: Vec::new(),
        configs: topic.topic_configs.iter().map(config).collect(),
    }
}

fn wrongly_partitioned(detail: String) -> NotReady {
    NotReady { status: Status::new(Status::INCORRECTLY_PARTITIONED_TOPICS, detail), missing: Vec::new() }
}

/// The first few, and how many more there are.
pub fn summary<'a>(items: impl ExactSizeIterator<Item = &'a str>) -> String {
    let (more, named) = (items.len().saturating_sub(MAX_NAMED), Vec::from_iter(items.take(MAX_NAMED)).join(", "));
    if more == 0 { named } else { format!("{named} and {more} more") }
}
