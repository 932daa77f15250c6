//! What changed from one image to another, so that a reader's work follows the change and not the cluster's size.

use std::sync::Arc;

use imbl::ordmap::DiffItem;

use super::{Image, Topic};

/// The difference between two images.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct MetadataDelta {
    /// The topics that are new or have changed, as they are now, in the order of their names.
    pub changed_topics: Vec<Arc<Topic>>,
    /// The topics that are gone, as they were, in the order of their names. A new topic may have one of those names.
    ///
    /// A topic is also gone from an image that is older than it. Only [`Image::is_topic_deleted`] allows its data to go.
    pub removed_topics: Vec<Arc<Topic>>,
    /// Whether a broker's registration was added, removed or changed, as by fencing.
    pub brokers_changed: bool,
    /// Whether the dynamic settings of any broker, or of all brokers, have changed.
    pub broker_configs_changed: bool,
    /// Whether the level of any feature has changed.
    pub features_changed: bool,
}

impl MetadataDelta {
    /// Compares any two images.
    ///
    /// If one was made from the other, however many records apart, they share all that those records left alone, and
    /// that is skipped by pointer. Unrelated images, as after loading a snapshot, are compared topic by topic.
    pub fn between(before: &Image, after: &Image) -> Self {
        let mut changed_topics = Vec::new();
        let mut removed_topics = Vec::new();
        for difference in before.topics.diff(&after.topics) {
            match difference {
                DiffItem::Add(_, topic) | DiffItem::Update { new: (_, topic), .. } => {
                    changed_topics.push(Arc::clone(topic));
                }
                DiffItem::Remove(_, topic) => removed_topics.push(Arc::clone(topic)),
            }
        }
        changed_topics.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        removed_topics.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        Self {
            changed_topics,
            removed_topics,
            brokers_changed: before.brokers != after.brokers,
            broker_configs_changed: before.broker_configs != after.broker_configs,
            features_changed: before.features != after.features,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use kelpie_wire::{LeaderEpoch, NodeId, Timestamp, Uuid};

    use super::*;
    use crate::records::{
        ConfigRecord, FeatureLevelRecord, PartitionRecord, Record, RegisterBrokerRecord, RemoveTopicRecord, TopicRecord,
    };

    const BROKERS: i32 = 3;

    fn random_record(image: &Image, names: u32, random: &mut fastrand::Rng) -> Record {
        let name = format!("topic-{}", random.u32(..names));
        let broker_id = NodeId(random.i32(0..BROKERS));
        let config = |resource_type, resource_name: String, value: u8| {
            let value = (value > 0).then(|| value.to_string().into());
            ConfigRecord { resource_type, resource_name: resource_name.into(), name: "setting".into(), value }.into()
        };
        match (random.u8(..10), image.topic(&name)) {
            (0, _) => RegisterBrokerRecord { broker_id, fenced: random.bool(), ..Default::default() }.into(),
            (1, _) => config(ConfigRecord::BROKER, broker_id.to_string(), random.u8(..3)),
            (2, _) => FeatureLevelRecord { name: "feature".into(), feature_level: random.i16(0..3) }.into(),
            (_, None) => TopicRecord { name: name.into(), topic_id: Uuid::random(random) }.into(),
            (3..=5, Some(topic)) => RemoveTopicRecord { topic_id: topic.id }.into(),
            (6 | 7, Some(_)) => config(ConfigRecord::TOPIC, name, random.u8(..3)),
            (_, Some(topic)) => {
                let leader = Some(broker_id);
                PartitionRecord { topic_id: topic.id, partition_id: 0, leader, ..Default::default() }.into()
            }
        }
    }

    fn plain_comparison(before: &Image, after: &Image) -> MetadataDelta {
        let is_changed = |topic: &&Arc<Topic>| before.topic_by_id(topic.id).is_none_or(|old| **old != ***topic);
        let is_removed = |topic: &&Arc<Topic>| after.topic_by_id(topic.id).is_none();
        let configs_differ = |id| before.broker_configs(Some(NodeId(id))) != after.broker_configs(Some(NodeId(id)));
        MetadataDelta {
            changed_topics: after.topics().filter(is_changed).cloned().collect(),
            removed_topics: before.topics().filter(is_removed).cloned().collect(),
            brokers_changed: before.brokers().ne(after.brokers()),
            broker_configs_changed: (0..BROKERS).any(configs_differ),
            features_changed: before.features().ne(after.features()),
        }
    }

    #[test]
    fn a_delta_is_what_a_plain_comparison_finds() {
        for seed in 0..12 {
            let mut random = fastrand::Rng::with_seed(seed);
            let names = [5, 100, 1500][seed as usize % 3];
            let mut history = vec![Image::default()];
            for step in 0..40 {
                let mut image = history[step].clone();
                let records = if random.u8(..4) == 0 { random.u32(..names) } else { random.u32(..4) };
                for _ in 0..records {
                    image.apply(random_record(&image, names, &mut random)).unwrap();
                }
                if random.u8(..10) == 0 {
                    let snapshot = image.to_checkpoint(LeaderEpoch(1), Timestamp(1));
                    image = Image::from_checkpoint(snapshot.into(), image.end_offset()).unwrap();
                }
                let (previous, earlier) = (&history[step], &history[random.usize(..=step)]);
                for (before, after) in [(previous, &image), (earlier, &image), (&image, earlier)] {
                    let is_same = MetadataDelta::between(before, after) == plain_comparison(before, after);
                    assert!(is_same, "seed {seed}, step {step}");
                }
                history.push(image);
            }
        }
    }

    /// imbl's documentation does not bound the cost of a diff, so an upgrade could lose this unnoticed.
    #[test]
    fn a_diff_skips_what_two_maps_share() {
        #[derive(Clone)]
        struct Counted<'a>(&'a Cell<usize>);

        impl PartialEq for Counted<'_> {
            fn eq(&self, _: &Self) -> bool {
                self.0.update(|count| count + 1);
                true
            }
        }

        let comparisons = Cell::new(0);
        let before: imbl::OrdMap<u32, Counted<'_>> = (0..10_000_u32).map(|n| (2 * n, Counted(&comparisons))).collect();
        for key in [1, 9_999, 20_001] {
            assert_eq!(before.diff(&before.update(key, Counted(&comparisons))).count(), 1);
            assert!(comparisons.take() < 100, "adding {key}");
        }
    }
}
