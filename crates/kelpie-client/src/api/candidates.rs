//! Asking Kelpie's brokers where to read. Kafka's give an error that [`Error::is_unsupported`].

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use futures_util::future::BoxFuture;
use kelpie_wire::messages::find_candidates::{
    Candidate, FindCandidatesRequest, FindCandidatesResponse, PartitionQuery, PartitionResponse, Sought,
};
use kelpie_wire::{Offset, Uuid};

use crate::routing::leaders::{Asked, LeaderApi};
use crate::{Answers, Client, Error, TopicPartition};

/// One page of the offsets that may hold what is sought.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Candidates {
    /// The topic that they are in.
    pub topic_id: Uuid,
    /// In order.
    pub candidates: Vec<Candidate>,
    /// There are no others before this.
    pub end: Offset,
    /// Whether asking from there would learn more.
    pub has_more: bool,
}

impl Client {
    /// Gives the first page for each partition's range. Candidates with fewer than `min_gap_bytes` between them are one.
    pub fn find_candidates<'a>(
        &'a self,
        ranges: BTreeMap<TopicPartition, Range<Offset>>,
        sought: &'a Sought,
        min_gap_bytes: i32,
    ) -> BoxFuture<'a, Answers<Candidates>> {
        Box::pin(async move { self.ask_leaders(&FindCandidates { sought, min_gap_bytes }, ranges).await })
    }
}

struct FindCandidates<'a> {
    sought: &'a Sought,
    min_gap_bytes: i32,
}

impl LeaderApi for FindCandidates<'_> {
    type Request = FindCandidatesRequest;
    type Question = Range<Offset>;
    type Answer = Candidates;

    fn request(&self, asked: &[Asked<Range<Offset>>]) -> (FindCandidatesRequest, RangeInclusive<i16>) {
        let partitions = asked.iter().map(|Asked { partition, route, question }| PartitionQuery {
            topic_id: route.topic_id,
            partition_index: partition.partition,
            current_leader_epoch: route.epoch,
            start_offset: question.start,
            end_offset: question.end,
        });
        let (sought, partitions) = (self.sought.clone(), partitions.collect());
        (FindCandidatesRequest { sought, min_gap_bytes: self.min_gap_bytes, partitions }, 0..=i16::MAX)
    }

    fn answers(asked: &[Asked<Range<Offset>>], response: FindCandidatesResponse) -> Answers<Candidates> {
        let answer = |(asked, answer): (&Asked<_>, _)| {
            let PartitionResponse { error_code, end_offset: end, has_more, candidates } = answer;
            let page = Candidates { topic_id: asked.route.topic_id, candidates, end, has_more };
            (asked.partition.clone(), error_code.into_result().map(|()| page).map_err(Error::Partition))
        };
        asked.iter().zip(response.partitions).map(answer).collect()
    }
}
