//! Taking a group's commits away (KIP-496).

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use kelpie_wire::Str;
use kelpie_wire::messages::offset_delete::{OffsetDeleteRequest, Partition, Topic};

use super::offset_batches::write_in_batches;
use crate::{Answers, Client, Error, TopicPartition};

impl Client {
    /// Makes a group forget its commits in these partitions, which no member may be reading.
    pub fn delete_commits<'a>(
        &'a self,
        group: &'a Str,
        partitions: BTreeSet<TopicPartition>,
    ) -> BoxFuture<'a, Answers<()>> {
        Box::pin(async move {
            let ask = |partitions, attempt| async move {
                let mut coordinator = self.connect_to_coordinator(group, attempt).await?;
                let response = coordinator.call(&request(group, partitions), ..).await?;
                response.error_code.into_result().map_err(|code| Error::group(group, code))?;
                let mut answers = Answers::new();
                for topic in response.topics {
                    for answer in topic.partitions {
                        let outcome = answer.error_code.into_result().map_err(Error::Partition);
                        answers.insert(TopicPartition::of(&topic.name, answer.partition_index), outcome);
                    }
                }
                Ok(answers)
            };
            let tombstones = partitions.into_iter().map(|partition| (partition, 0)).collect();
            write_in_batches(group, tombstones, |partitions| self.retry_each(partitions, ask)).await
        })
    }
}

fn request(group: &Str, partitions: BTreeSet<TopicPartition>) -> OffsetDeleteRequest {
    let mut topics = BTreeMap::<Str, Vec<_>>::new();
    for TopicPartition { topic, partition } in partitions {
        topics.entry(topic).or_default().push(Partition { partition_index: partition });
    }
    let topics = topics.into_iter().map(|(name, partitions)| Topic { name, partitions });
    OffsetDeleteRequest { group_id: group.clone(), topics: topics.collect() }
}
