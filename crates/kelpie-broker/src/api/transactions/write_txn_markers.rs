//! WriteTxnMarkers, v1 and v2, with which an operator aborts a transaction.

use kelpie_wire::batch::{Marker, Producer, Verdict};
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::offset_commit::PartitionResult;
use kelpie_wire::messages::offset_delete::TopicResult;
use kelpie_wire::messages::write_txn_markers::{MarkerResult, Topic, WriteTxnMarkersRequest, WriteTxnMarkersResponse};

use crate::api::{Caller, Handle, codes};

impl Handle for WriteTxnMarkersRequest {
    async fn handle(self, caller: &Caller, _: &RequestHeader) -> WriteTxnMarkersResponse {
        let mut markers = Vec::new();
        for asked in self.markers {
            let marker = Marker {
                producer: Producer { id: asked.producer_id, epoch: asked.producer_epoch },
                verdict: if asked.transaction_result { Verdict::Commit } else { Verdict::Abort },
                coordinator_epoch: asked.coordinator_epoch,
            };
            let partitions = asked
                .topics
                .iter()
                .flat_map(|topic| topic.partition_indexes.iter().map(|&index| (topic.name.clone(), index)));
            let outcomes = caller.broker.write_markers(marker, asked.transaction_version, partitions.collect()).await;
            let mut codes = outcomes.iter().map(|outcome| outcome.as_ref().err().map(codes::write).unwrap_or_default());
            let results = |Topic { name, partition_indexes }| {
                let partitions = partition_indexes.into_iter().zip(&mut codes);
                TopicResult {
                    name,
                    partitions: partitions
                        .map(|(partition_index, error_code)| PartitionResult { partition_index, error_code })
                        .collect(),
                }
            };
            markers.push(MarkerResult {
                producer_id: asked.producer_id,
                topics: asked.topics.into_iter().map(results).collect(),
            });
        }
        WriteTxnMarkersResponse { markers }
    }
}
