//! FindCandidates, which is Kelpie's own. It tells of a topic's contents, so it needs the right to Read.

use std::sync::Arc;
use std::time::Duration;

use kelpie_fetch::source::LogCatalog;
use kelpie_fetch::{Candidates, Naming};
use kelpie_log::blocks::Query;
use kelpie_metadata::acl::Operation::Read;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::find_candidates::{
    FindCandidatesRequest, FindCandidatesResponse, PartitionQuery, PartitionResponse,
};
use tokio::time::Instant;

use super::{Handle, Reads, RequestContext};
use crate::codes;

/// Each is looked up in every block.
const MAX_KEYS: usize = 16;
/// After so long, or with so many candidates, the other partitions are told to ask again.
const MAX_TIME: Duration = Duration::from_secs(2);
const MAX_CANDIDATES: usize = 100_000;

impl Handle for FindCandidatesRequest {
    type Part = Reads;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> FindCandidatesResponse {
        let (reads, authorizer) = context.item_by_item();
        let catalog = reads.source().catalog();
        let query = Arc::new(Query::new(&self.sought, self.min_gap_bytes.try_into().unwrap_or_default()));
        let deadline = Instant::now() + MAX_TIME;
        let find = async |asked: PartitionQuery, has_room: bool| {
            let topic = catalog.find_for((authorizer, Read), Naming::ById, "", asked.topic_id);
            let led =
                topic.and_then(|it| catalog.readable(it, asked.partition_index, asked.current_leader_epoch, false));
            let led = led.map_err(codes::unavailable)?;
            if self.sought.keys.len() > MAX_KEYS {
                return Err(ErrorCode::INVALID_REQUEST);
            } else if !has_room || Instant::now() > deadline {
                return Ok(Candidates { candidates: Vec::new(), end: asked.start_offset, has_more: true });
            }
            let offsets = asked.start_offset..asked.end_offset;
            led.find_candidates(&query, offsets, reads.cold_pool()).await.map_err(codes::unavailable)
        };
        let mut partitions = Vec::with_capacity(self.partitions.len());
        let mut total = 0;
        for &asked in &self.partitions {
            partitions.push(match find(asked, total < MAX_CANDIDATES).await {
                Ok(Candidates { candidates, end, has_more }) => {
                    total += candidates.len();
                    PartitionResponse { error_code: ErrorCode::NONE, end_offset: end, has_more, candidates }
                }
                Err(error_code) => PartitionResponse { error_code, ..PartitionResponse::default() },
            });
        }
        FindCandidatesResponse { throttle_time_ms: 0, partitions }
    }
}
