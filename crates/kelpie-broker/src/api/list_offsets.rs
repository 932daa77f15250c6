//! ListOffsets, v1 to v11. `docs/protocol.md` says what each version adds.
//!
//! TimeoutMs (v10) limits lookups in tiered storage only, as in Kafka.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_fetch::source::LogCatalog;
use kelpie_fetch::{Cold, Listed, OffsetQuery, ReadFailure, Reader, Stop, TierLookup, Unavailable, finish};
use kelpie_host::collections::HashSet;
use kelpie_log::Io;
use kelpie_metadata::acl::Operation::Describe;
use kelpie_replicas::{Catalog, Partition};
use kelpie_security::Authorizer;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::list_offsets::{
    self as wire, ListOffsetsRequest, ListOffsetsResponse, PartitionResponse, TopicQuery, TopicResponse,
};
use kelpie_wire::{ErrorCode, NodeId, Timestamp, Uuid};
use tokio::time;

use super::repeats::{Key, repeated};
use super::{Handle, Reads, RequestContext};
use crate::codes;

const OFFSET_NOT_AVAILABLE_SINCE: i16 = 5;
/// More searches than this would hold up a network thread's other connections.
const MAX_CACHED_SEARCHES: usize = 32;

impl Handle for ListOffsetsRequest {
    type Part = Reads;

    async fn handle(
        self,
        context: RequestContext<'_, Self::Part>,
        &RequestHeader { version, .. }: &RequestHeader,
    ) -> ListOffsetsResponse {
        let (reads, authorizer) = context.item_by_item();
        let answers = |topic: &TopicQuery| TopicResponse {
            name: topic.name.clone(),
            partitions: Vec::with_capacity(topic.partitions.len()),
        };
        let listing = Listing {
            catalog: reads.source().catalog(),
            authorizer: authorizer.clone(),
            version,
            from_any_replica: self.replica_id == wire::DEBUGGER,
            reader: if self.replica_id == wire::CONSUMER {
                Reader::Consumer(self.isolation_level)
            } else {
                Reader::Replica(NodeId(self.replica_id), None)
            },
            repeated: repeated(&self.topics),
            answers: self.topics.iter().map(answers).collect(),
            topics: self.topics,
            tier_lookups: Vec::new(),
        };
        let Listing { answers: mut topics, tier_lookups, .. } =
            finish(reads.cold_pool(), listing, Listing::answer_rest).await;
        if !tier_lookups.is_empty() {
            let usual = reads.source().in_force().tier_lookup_timeout;
            let timeout = if self.timeout_ms > 0 { Duration::from_millis(self.timeout_ms as u64) } else { usual };
            let ask = async |(slot, lookup): (Slot, TierLookup<Partition>)| {
                (slot, time::timeout(timeout, lookup.run()).await)
            };
            for ((topic, partition), listed) in join_all(tier_lookups.into_iter().map(ask)).await {
                let listed =
                    listed.map_or(Err(ErrorCode::REQUEST_TIMED_OUT), |it| it.map_err(|failure| code(failure, version)));
                let answer = &mut topics[topic].partitions[partition];
                *answer = partition_response(answer.partition_index, listed);
            }
        }
        ListOffsetsResponse { throttle_time_ms: 0, topics }
    }
}

/// A request, and its answers so far.
struct Listing {
    catalog: Arc<Catalog>,
    authorizer: Authorizer,
    version: i16,
    from_any_replica: bool,
    reader: Reader,
    repeated: HashSet<Key>,
    topics: Vec<TopicQuery>,
    answers: Vec<TopicResponse>,
    /// For the answers that tiered storage may change.
    tier_lookups: Vec<(Slot, TierLookup<Partition>)>,
}

/// The numbers of a topic and of one of its partitions in the response.
type Slot = (usize, usize);

impl Listing {
    fn answer_rest(&mut self, io: Io) -> Result<(), Cold> {
        let mut searches = 0;
        for (number, (TopicQuery { name, partitions }, answers)) in
            self.topics.iter().zip(&mut self.answers).enumerate()
        {
            let topic = self.catalog.topic_for((&self.authorizer, Describe), name);
            for asked in &partitions[answers.partitions.len()..] {
                let is_repeated = !self.repeated.is_empty()
                    && self.repeated.contains(&(name.clone(), Uuid::ZERO, asked.partition_index));
                let listed = match offset_query(asked.timestamp, self.version) {
                    _ if matches!(topic, Err(Unavailable::Forbidden)) => Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED),
                    _ if is_repeated => Err(ErrorCode::INVALID_REQUEST),
                    None => Err(ErrorCode::UNSUPPORTED_VERSION),
                    Some(query) => {
                        searches += usize::from(query.is_search());
                        if searches > MAX_CACHED_SEARCHES && io == Io::CachedOnly {
                            return Err(Cold);
                        }
                        let (index, epoch) = (asked.partition_index, asked.current_leader_epoch);
                        let local =
                            match topic.and_then(|it| self.catalog.readable(it, index, epoch, self.from_any_replica)) {
                                Err(reason) => Err(ReadFailure::Unavailable(reason)),
                                Ok(partition) => {
                                    let local = Stop::unless_cold(partition.list_offset(query, self.reader, io))?;
                                    if let Some(lookup) = partition.tier_lookup(query, self.reader, local) {
                                        self.tier_lookups.push(((number, answers.partitions.len()), lookup));
                                    }
                                    local
                                }
                            };
                        local.map_err(|failure| code(failure, self.version))
                    }
                };
                answers.partitions.push(partition_response(asked.partition_index, listed));
            }
        }
        Ok(())
    }
}

fn code(failure: ReadFailure, version: i16) -> ErrorCode {
    // KIP-207's code is new to older clients. They get one that they already know to retry.
    let is_too_new = failure == ReadFailure::CatchingUp && version < OFFSET_NOT_AVAILABLE_SINCE;
    if is_too_new { ErrorCode::LEADER_NOT_AVAILABLE } else { codes::read(failure) }
}

/// `None` for a negative time that means nothing in this version.
fn offset_query(timestamp: i64, version: i16) -> Option<OffsetQuery> {
    Some(match (timestamp, version) {
        (0.., _) => OffsetQuery::AtOrAfter(Timestamp(timestamp)),
        (wire::LATEST, _) => OffsetQuery::Latest,
        (wire::EARLIEST, _) => OffsetQuery::Earliest,
        (wire::MAX_TIMESTAMP, 7..) => OffsetQuery::MaxTimestamp,
        (wire::EARLIEST_LOCAL, 8..) => OffsetQuery::EarliestLocal,
        (wire::LATEST_TIERED, 9..) => OffsetQuery::LatestTiered,
        (wire::EARLIEST_PENDING_UPLOAD, 11..) => OffsetQuery::EarliestPendingUpload,
        _ => return None,
    })
}

fn partition_response(partition_index: i32, listed: Result<Option<Listed>, ErrorCode>) -> PartitionResponse {
    let no_match = PartitionResponse { partition_index, ..PartitionResponse::default() };
    match listed {
        Ok(Some(Listed { offset, timestamp, leader_epoch })) => {
            PartitionResponse { offset: Some(offset), timestamp, leader_epoch, ..no_match }
        }
        Ok(None) => no_match,
        Err(error_code) => PartitionResponse { error_code, ..no_match },
    }
}
