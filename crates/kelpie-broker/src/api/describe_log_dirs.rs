//! DescribeLogDirs, v1 to v5. No replica is ever moving between directories, and no directory can be cordoned.

use std::path::Path;
use std::sync::Arc;

use kelpie_host::collections::HashSet;
use kelpie_log::{DataDir, Space};
use kelpie_metadata::acl::Operation::Describe;
use kelpie_metadata::acl::Resource;
use kelpie_replicas::{Catalog, Tiering};
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::describe_log_dirs::{
    DescribeLogDirsRequest, DescribeLogDirsResponse, Directory, Partition, Topic,
};
use kelpie_wire::{ErrorCode, Str};

use super::{Handle, Inspector, RequestContext};

impl Handle for DescribeLogDirsRequest {
    type Part = Inspector;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> DescribeLogDirsResponse {
        let inspector = match context.require(Describe, Resource::Cluster) {
            Ok(inspector) => inspector,
            Err(error_code) => return DescribeLogDirsResponse { error_code, ..Default::default() },
        };
        let (pool, inspector) = (&inspector.pool, Arc::clone(inspector));
        let describe_all = move || {
            let asked: Option<HashSet<(&str, i32)>> = self.topics.as_ref().map(|topics| {
                topics.iter().flat_map(|asked| asked.partitions.iter().map(|&index| (&*asked.topic, index))).collect()
            });
            let (catalog, is_asked) = (inspector.replicas.catalog(), |name: &str, index| {
                asked.as_ref().is_none_or(|asked| asked.contains(&(name, index)))
            });
            let results =
                inspector.replicas.directories().iter().map(|directory| describe(&catalog, directory, is_asked));
            let replicas = (self.with_replicas && catalog.image.has_kelpie_version(1)).then(|| {
                // A directory that cannot be listed is reported among the results.
                let listed = inspector.replicas.directories().iter().filter_map(|it| it.stray_folders().ok());
                let strays = Vec::from_iter(listed.flatten());
                let asked = catalog.states().filter(|(topic, index, _)| is_asked(&topic.metadata.name, *index));
                asked
                    .filter_map(|(topic, index, _)| topic.describe_replica(catalog.node, index as usize, &strays))
                    .collect()
            });
            let is_described = |path: &&Path| inspector.replicas.directories().iter().any(|it| it.path() == *path);
            let others = inspector.directories.offline().filter(|path| !is_described(path));
            let results = results.chain(others.map(offline)).collect();
            let mut response = DescribeLogDirsResponse { results, replicas, ..Default::default() };
            if self.with_troubles {
                let is_full = |it: &&Arc<DataDir>| it.is_full() || it.space().is_ok_and(Space::is_used_up);
                let full = inspector.directories.open().filter(is_full);
                response.full_log_dirs = Some(full.map(|directory| name_of(directory.path())).collect());
                response.store_trouble = inspector.tiering.as_deref().and_then(Tiering::store_trouble).map(Str::from);
            }
            response
        };
        pool.run(describe_all).await
    }

    fn items(response: &Self::Response) -> usize {
        response.results.iter().flat_map(|directory| &directory.topics).map(|topic| topic.partitions.len()).sum()
    }
}

fn name_of(path: &Path) -> Str {
    path.to_string_lossy().into_owned().into()
}

fn offline(path: &Path) -> Directory {
    Directory { error_code: ErrorCode::KAFKA_STORAGE_ERROR, log_dir: name_of(path), ..Directory::default() }
}

fn describe(catalog: &Catalog, directory: &Arc<DataDir>, is_asked: impl Fn(&str, i32) -> bool) -> Directory {
    let log_dir = name_of(directory.path());
    let Some(space) = directory.space().ok().filter(|_| !directory.is_offline()) else {
        return offline(directory.path());
    };
    let topics = catalog.topics().filter_map(|topic| {
        let logs = topic.partitions().map(|partition| partition.log());
        let here =
            logs.filter(|log| Arc::ptr_eq(log.directory(), directory) && is_asked(&log.name().topic, log.name().index));
        let partitions: Vec<_> = here
            .map(|log| Partition {
                partition_index: log.name().index,
                partition_size: log.peek().size() as i64,
                ..Partition::default()
            })
            .collect();
        (!partitions.is_empty()).then(|| Topic { name: topic.metadata.name.clone(), partitions })
    });
    let signed = |bytes: u64| bytes.try_into().unwrap_or(i64::MAX);
    let (total_bytes, usable_bytes) = (signed(space.total_bytes), signed(space.usable_bytes));
    Directory { log_dir, topics: topics.collect(), total_bytes, usable_bytes, ..Directory::default() }
}
