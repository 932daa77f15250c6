//! What DescribeLogDirs tells of a broker's disks and, with Kelpie's additions, of its object store.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use kelpie_wire::messages::describe_log_dirs::{DescribeLogDirsRequest, DescribeLogDirsResponse, Directory};
use kelpie_wire::{ErrorCode, Str};

use crate::{Broker, Client, Error, TopicPartition};

/// Where a broker does not say which disks are full, one with less room than this counts as full.
const MIN_USABLE_BYTES: i64 = 4 << 20;

/// Something that is wrong with where a broker keeps its data.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StorageTrouble {
    /// The directory with this path has failed.
    DirectoryOffline(Str),
    /// The disk of the directory with this path has no room for records.
    DiskFull(Str),
    /// The object store fails, in the way that this says.
    StoreFailing(Str),
}

impl Client {
    /// The bytes that each of a broker's replicas has on its disks. Those in tiered storage do not count.
    pub fn replica_bytes<'a>(
        &'a self,
        broker: &'a Broker,
    ) -> BoxFuture<'a, Result<BTreeMap<TopicPartition, i64>, Error>> {
        Box::pin(async move {
            let request = DescribeLogDirsRequest { topics: None, with_replicas: false, with_troubles: false };
            let response = self.connect(broker).await?.call(&request, 1..).await?;
            ensure_answered(&response).map_err(Error::Cluster)?;
            let mut sizes = BTreeMap::new();
            for topic in response.results.iter().flat_map(|directory| &directory.topics) {
                let current = topic.partitions.iter().filter(|it| !it.is_future_key);
                sizes
                    .extend(current.map(|it| (TopicPartition::of(&topic.name, it.partition_index), it.partition_size)));
            }
            Ok(sizes)
        })
    }

    /// Kafka tells nothing of its store, nor before 3.3 of the room on its disks.
    pub fn storage_troubles<'a>(&'a self, broker: &'a Broker) -> BoxFuture<'a, Result<Vec<StorageTrouble>, Error>> {
        Box::pin(async move {
            let request =
                DescribeLogDirsRequest { topics: Some(Vec::new()), with_replicas: false, with_troubles: true };
            troubles(self.connect(broker).await?.call(&request, 2..).await?).map_err(Error::Cluster)
        })
    }
}

/// Every broker has a directory. Before version 3 a refusal had no code.
fn ensure_answered(response: &DescribeLogDirsResponse) -> Result<(), ErrorCode> {
    response.error_code.into_result()?;
    if response.results.is_empty() { Err(ErrorCode::CLUSTER_AUTHORIZATION_FAILED) } else { Ok(()) }
}

fn troubles(response: DescribeLogDirsResponse) -> Result<Vec<StorageTrouble>, ErrorCode> {
    ensure_answered(&response)?;
    let DescribeLogDirsResponse { results, full_log_dirs, store_trouble, .. } = response;
    let paths = |is_wanted: fn(&Directory) -> bool| {
        Vec::from_iter(results.iter().filter(|it| is_wanted(it)).map(|it| it.log_dir.clone()))
    };
    let offline = paths(|it| it.error_code != ErrorCode::NONE);
    let full = full_log_dirs
        .unwrap_or_else(|| paths(|it| it.total_bytes > 0 && (0..MIN_USABLE_BYTES).contains(&it.usable_bytes)));
    let disks =
        offline.into_iter().map(StorageTrouble::DirectoryOffline).chain(full.into_iter().map(StorageTrouble::DiskFull));
    Ok(disks.chain(store_trouble.map(StorageTrouble::StoreFailing)).collect())
}

#[cfg(test)]
mod tests {
    use super::StorageTrouble::{DirectoryOffline, DiskFull};
    use super::*;

    #[test]
    fn a_broker_that_does_not_say_which_disks_are_full_is_judged_by_their_room() {
        let unsized_disk = Directory { log_dir: "/d".into(), ..Directory::default() };
        let disk = |usable_bytes| Directory { total_bytes: 1 << 30, usable_bytes, ..unsized_disk.clone() };
        let failed = Directory { error_code: ErrorCode::KAFKA_STORAGE_ERROR, ..unsized_disk.clone() };
        for (why, directory, full_log_dirs, expected) in [
            ("it has room", disk(1 << 29), None, None),
            ("only a freed reserve is left", disk(2 << 20), None, Some(DiskFull("/d".into()))),
            ("Kafka before 3.3", unsized_disk.clone(), None, None),
            ("it has failed", failed, None, Some(DirectoryOffline("/d".into()))),
            ("the broker says that it is not", disk(2 << 20), Some(vec![]), None),
            ("a quota is used up", disk(1 << 29), Some(vec!["/d".into()]), Some(DiskFull("/d".into()))),
        ] {
            let response = DescribeLogDirsResponse { results: vec![directory], full_log_dirs, ..Default::default() };
            assert_eq!(troubles(response), Ok(Vec::from_iter(expected)), "{why}");
        }
        assert!(troubles(DescribeLogDirsResponse::default()).is_err(), "no directories is no answer");
    }
}
