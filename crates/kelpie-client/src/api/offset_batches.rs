//! Changing more of a group's commits than one request can.
//!
//! A coordinator writes a request as one batch of `__consumer_offsets`, so that topic's `max.message.bytes` limits it.

use std::collections::BTreeSet;

use kelpie_wire::ErrorCode;

use crate::{Answers, Error, TopicPartition};

/// Within the default limit. Most groups fit into one such batch, and then move all at once or not at all.
const BATCH_BYTES: usize = 768 << 10;
/// What a record takes besides the names and the metadata, rounded up.
const RECORD_OVERHEAD_BYTES: usize = 64;

/// Has `write` store the partitions, each given with the size of its metadata, in batches that the coordinator takes.
pub(super) async fn write_in_batches<F: Future<Output = Answers<()>>>(
    group: &str,
    records: Vec<(TopicPartition, usize)>,
    write: impl Fn(BTreeSet<TopicPartition>) -> F,
) -> Answers<()> {
    let size = |(partition, metadata_bytes): &(TopicPartition, usize)| {
        RECORD_OVERHEAD_BYTES + group.len() + partition.topic.len() + metadata_bytes
    };
    let mut answers = Answers::new();
    let mut unsent = records.as_slice();
    let mut limit_bytes = BATCH_BYTES;
    while !unsent.is_empty() {
        let totals = unsent.iter().scan(0, |total, record| {
            *total += size(record);
            Some(*total)
        });
        let (batch, rest) = unsent.split_at(totals.take_while(|&total| total <= limit_bytes).count().max(1));
        let given = write(batch.iter().map(|(partition, _)| partition.clone()).collect()).await;
        let failure = given.values().filter_map(|answer| answer.as_ref().err()).find(|it| stops_all(it)).cloned();
        answers.extend(given);
        match failure {
            None => unsent = rest,
            Some(error) if may_be_too_large(&error) && batch.len() > 1 => {
                limit_bytes = batch.iter().map(size).sum::<usize>() / 2;
            }
            Some(error) => {
                answers.extend(rest.iter().map(|(partition, _)| (partition.clone(), Err(error.clone()))));
                break;
            }
        }
    }
    answers
}

/// Whether an error is about the group or its coordinator, so that the other batches would meet it too.
fn stops_all(error: &Error) -> bool {
    !matches!(error, Error::Topic { .. } | Error::Partition(_))
}

/// Kafka 4 has no code of its own for this.
fn may_be_too_large(error: &Error) -> bool {
    matches!(error.code(), Some(ErrorCode::INVALID_COMMIT_OFFSET_SIZE | ErrorCode::UNKNOWN_SERVER_ERROR))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// How many of 20,000 partitions are stored, and in how many requests, if a batch over a size gets this code.
    async fn stored(most: usize, code: ErrorCode) -> (usize, u32) {
        let records = (0..20_000).map(|number| (TopicPartition::of(&"orders".into(), number), 0)).collect();
        let requests = Cell::new(0);
        let write = async |batch: BTreeSet<TopicPartition>| {
            requests.set(requests.get() + 1);
            let answer = if batch.len() <= most { Ok(()) } else { Err(Error::group("billing", code)) };
            batch.into_iter().map(|partition| (partition, answer.clone())).collect()
        };
        let answers = write_in_batches("billing", records, &write).await;
        assert_eq!(answers.len(), 20_000);
        (answers.values().flatten().count(), requests.get())
    }

    #[tokio::test]
    async fn batches_shrink_until_the_coordinator_takes_them() {
        assert_eq!(stored(15_000, ErrorCode::UNKNOWN_SERVER_ERROR).await, (20_000, 2));
        assert_eq!(stored(3_000, ErrorCode::INVALID_COMMIT_OFFSET_SIZE).await, (20_000, 10));
    }

    #[tokio::test]
    async fn a_refusal_of_the_group_is_not_asked_for_again_and_again() {
        assert_eq!(stored(0, ErrorCode::UNKNOWN_MEMBER_ID).await, (0, 1));
        assert_eq!(stored(0, ErrorCode::UNKNOWN_SERVER_ERROR).await, (0, 14));
    }
}
