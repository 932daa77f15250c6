//! WriteTxnMarkers, v1 and v2, from another broker's coordinator, or from an operator who aborts a transaction.

use kelpie_log::Origin;
use kelpie_metadata::acl::Operation::{Alter, ClusterAction};
use kelpie_metadata::acl::Resource;
use kelpie_wire::ErrorCode;
use kelpie_wire::batch::{Marker, Producer, TxnResult};
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::offset_commit::PartitionResult;
use kelpie_wire::messages::offset_delete::TopicResult;
use kelpie_wire::messages::write_txn_markers::{
    self, MarkerResult, Topic, WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};

use crate::TransactionCoordinator;
use crate::api::repeats::merge_repeats;
use crate::api::{Handle, RequestContext};

impl Handle for WriteTxnMarkersRequest {
    type Part = TransactionCoordinator;

    async fn handle(self, context: RequestContext<'_, Self::Part>, header: &RequestHeader) -> WriteTxnMarkersResponse {
        let may_alter = context.may(Alter, Resource::Cluster);
        // Kafka's brokers and ours name themselves so. Among those who are authorized, it guards against a slip.
        let is_broker = context.is_broker() && header.client_id.as_ref().is_some_and(|id| id.starts_with("broker-"));
        let admitted = context.require(if may_alter { Alter } else { ClusterAction }, Resource::Cluster);
        let origin = if is_broker { Origin::Coordinator } else { Origin::Client };
        let mut markers = Vec::new();
        for mut asked in self.markers {
            merge_repeats(&mut asked.topics);
            let mut codes = match admitted {
                Ok(coordinator) => write(coordinator, &asked, origin).await.into_iter(),
                Err(code) => vec![code; asked.topics.iter().map(|it| it.partition_indexes.len()).sum()].into_iter(),
            };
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

    fn is_between_brokers(_: i16) -> bool {
        true
    }
}

/// Gives a code for each partition, in their order.
async fn write(
    coordinator: &TransactionCoordinator,
    asked: &write_txn_markers::Marker,
    origin: Origin,
) -> Vec<ErrorCode> {
    let partitions: Vec<_> = (asked.topics.iter())
        .flat_map(|topic| topic.partition_indexes.iter().map(|&index| (topic.name.clone(), index)))
        .collect();
    if asked.producer_id.0 < 0 || asked.producer_epoch < 0 {
        return vec![ErrorCode::INVALID_REQUEST; partitions.len()];
    }
    let marker = Marker {
        producer: Producer { id: asked.producer_id, epoch: asked.producer_epoch },
        txn_result: if asked.transaction_result { TxnResult::Commit } else { TxnResult::Abort },
        coordinator_epoch: asked.coordinator_epoch,
    };
    coordinator.write_markers(marker, origin, asked.transaction_version, partitions).await
}
