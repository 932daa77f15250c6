//! Reading a log for a share group, through the same path as any fetch.

use std::ops::Range;
use std::time::Duration;

use kelpie_fetch::source::LogCatalog;
use kelpie_fetch::{Fetch, FetchParams, FetchService, Naming, OffsetQuery, ReadFailure, Reader, SessionRequest, Stop};
use kelpie_log::Io;
use kelpie_replicas::ReplicaManager;
use kelpie_security::Authorizer;
use kelpie_wire::messages::fetch::{FetchPartition, FetchTopic};
use kelpie_wire::messages::share_group_state::by_topic;
use kelpie_wire::{IsolationLevel, LeaderEpoch, Offset, Uuid};

pub(super) type Reads = FetchService<ReplicaManager>;

/// A topic's id, and the index of one of its partitions.
pub(crate) type PartitionId = (Uuid, i32);

pub(crate) fn params(isolation: IsolationLevel, min_bytes: u64, max_bytes: usize) -> FetchParams {
    FetchParams {
        reader: Reader::Consumer(isolation),
        from_any_replica: false,
        naming: Naming::ById,
        min_bytes,
        max_bytes,
        is_over_quota: false,
        is_encrypted: false,
        is_inspected: true,
    }
}

/// A fetch of partitions that the reader is known to be authorized for. Its results come in their order.
pub(super) fn fetch_of(
    wanted: impl IntoIterator<Item = (PartitionId, LeaderEpoch, Offset)>,
    params: FetchParams,
    max_wait: Duration,
) -> Fetch {
    let partitions = wanted.into_iter().map(|((topic_id, partition), epoch, fetch_offset)| {
        let (current_leader_epoch, partition_max_bytes) = (Some(epoch), i32::MAX);
        (
            topic_id,
            FetchPartition { partition, current_leader_epoch, fetch_offset, partition_max_bytes, ..Default::default() },
        )
    });
    let topics =
        by_topic(partitions).map(|(topic_id, partitions)| FetchTopic { topic_id, partitions, ..Default::default() });
    Fetch {
        authorizer: Authorizer::default(),
        params,
        max_wait,
        rack: None,
        session: SessionRequest::None { closing: 0 },
        topics: topics.collect(),
        forgotten: Vec::new(),
    }
}

/// Looks an offset up in a partition that this broker leads, and in its tiered part.
pub(super) async fn list_offset(
    reads: &Reads,
    (topic_id, index): PartitionId,
    query: OffsetQuery,
    isolation: IsolationLevel,
) -> Result<Option<Offset>, ReadFailure> {
    let (catalog, reader) = (reads.source().catalog(), Reader::Consumer(isolation));
    let look = move || {
        let topic = LogCatalog::find(&*catalog, Naming::ById, "", topic_id)?;
        let partition = catalog.readable(topic, index, None, false)?;
        let local = Stop::unless_cold(partition.list_offset(query, reader, Io::Blocking));
        let local = local.unwrap_or(Err(ReadFailure::Unreadable));
        Ok((local, partition.tier_lookup(query, reader, local)))
    };
    let listed = match reads.cold_pool().run(look).await.map_err(ReadFailure::Unavailable)? {
        (_, Some(in_tier)) => in_tier.run().await,
        (local, None) => local,
    };
    Ok(listed?.map(|listed| listed.offset))
}

/// From the log's start to its end. `None` unless this broker leads the partition.
pub(super) fn log_range(replicas: &ReplicaManager, (topic_id, index): PartitionId) -> Option<Range<Offset>> {
    let catalog = replicas.catalog();
    let led = catalog.led(catalog.topic_by_id(topic_id), index, None).ok()?;
    let view = led.partition.log().peek();
    Some(view.start()..view.end().offset())
}
