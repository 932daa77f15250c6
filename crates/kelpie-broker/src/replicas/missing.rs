//! Replicas whose files have gone. An empty log never takes the place of one that anybody counts on.
//!
//! A lost segment shows when its log is opened, and a lost folder in its directory's ledger. A lost directory takes its
//! ledger with it, so then every partition that has no folder is presumed to have been there.
//!
//! Such a replica [heals](super::healing) as a damaged one does. If it cannot, it stays offline until its files are back
//! or an operator [agrees to go on](super::recovering).

use std::sync::Arc;

use kelpie_host::fs;
use kelpie_log::{DataDir, PartitionName, Remains, StrayFolder};
use kelpie_metadata::Image;
use kelpie_wire::messages::describe_log_dirs;
use kelpie_wire::{ErrorCode, NodeId, Uuid};

use super::catalog::Replica;
use super::healing::is_released;
use super::opening::holders;
use super::{HostedTopic, Replicas};

/// What a replica has lost, and what it has left.
#[derive(Debug)]
pub(super) struct Missing {
    pub(super) description: String,
    pub(super) remains: Option<Remains>,
}

impl Replicas {
    /// Brings the ledgers up to date with the image that a broker starts from, before any log is opened. Blocks.
    pub(super) fn begin_ledgers(&self, image: &Image) {
        let node = self.settings.node_id;
        let broker = image.broker(node).expect("the image has this broker's registration");
        // A ledger from before a directory was lost knows neither what that held, nor what was made while it was away.
        let is_complete = |directory: &Arc<DataDir>| {
            directory.ledger_epoch().is_some_and(|epoch| (broker.log_dirs_since.0..broker.epoch).contains(&epoch))
        };
        let mut presumed = if self.directories.iter().all(is_complete) { Vec::new() } else { self.unaccounted(image) };
        let mut directories = self.directories.clone();
        // A new directory is likely to be in the place of the lost one, so it comes first and takes those.
        directories.sort_by_key(|directory| directory.ledger_epoch());
        for directory in &directories {
            let is_wanted = |name: &PartitionName, id| {
                let state = image.topic_by_id(id).and_then(|topic| topic.partition(name.index));
                let has_left = image.is_topic_deleted(id) || state.is_some_and(|it| !it.replicas.contains(&node));
                !has_left && (fs::exists(directory.folder(name)) || holders(&directories, name).next().is_none())
            };
            directory.begin_ledger(broker.epoch, is_wanted, std::mem::take(&mut presumed));
            if let Err(error) = directory.save_ledger() {
                tracing::warn!(%error, "cannot record which partitions a directory has");
            }
        }
    }

    /// This broker's partitions that may have had records here, and of which no directory has any sign.
    fn unaccounted(&self, image: &Image) -> Vec<(PartitionName, Uuid)> {
        let (node, mut unaccounted) = (self.settings.node_id, Vec::new());
        for topic in image.topics() {
            for (state, index) in topic.partitions.iter().zip(0..).filter(|(it, _)| it.replicas.contains(&node)) {
                let name = PartitionName { topic: (*topic.name).into(), index };
                let is_in_ledger = self.directories.iter().any(|directory| directory.has_held(&name, topic.id));
                // One whose id cannot be read is reported when it is opened.
                let has_folder = holders(&self.directories, &name)
                    .any(|directory| !directory.topic_id(&name).is_ok_and(|id| id != Some(topic.id)));
                if !state.was_never_led() && !is_released(node, state) && !is_in_ledger && !has_folder {
                    unaccounted.push((name, topic.id));
                }
            }
        }
        unaccounted
    }
}

impl HostedTopic {
    /// What `kelpie recover` needs to know of this broker's replica, if it has one.
    pub(crate) fn describe_replica(
        &self,
        node: NodeId,
        index: usize,
        strays: &[StrayFolder],
    ) -> Option<describe_log_dirs::Replica> {
        let state = &self.metadata.partitions[index];
        let (error_code, missing, remains) = match &self.replicas[index] {
            Replica::Elsewhere => return None,
            Replica::Missing(missing) => (ErrorCode::NONE, Some(missing.description.clone()), missing.remains),
            Replica::Open(partition) if !self.is_offline(index) => {
                let view = partition.log().view();
                let end = view.end().offset();
                let missing = if state.leader == Some(node) && state.is_before_recovery(end) {
                    Some("its log is from before the last recovery".to_owned())
                } else {
                    state
                        .has_lost_all_in_sync()
                        .then(|| "it may be behind, and no replica that was in sync is left".into())
                };
                (ErrorCode::NONE, missing, Some(Remains { end, epoch: view.epochs().at(end + -1) }))
            }
            _ => (ErrorCode::KAFKA_STORAGE_ERROR, None, None),
        };
        let own = strays.iter().filter(|stray| (stray.topic_id, stray.index) == (self.metadata.id, index as i32));
        let furthest = own.max_by_key(|stray| (stray.remains.epoch, stray.remains.end));
        Some(describe_log_dirs::Replica {
            topic_id: self.metadata.id,
            partition_index: index as i32,
            leader_epoch: state.leader_epoch,
            offset_bound: state.offset_bound(),
            error_code,
            missing: missing.map(Into::into),
            log_end_offset: remains.map(|remains| remains.end),
            last_epoch: remains.and_then(|remains| remains.epoch),
            set_aside: furthest.map(|StrayFolder { path, remains, .. }| describe_log_dirs::SetAside {
                folder: path.to_string_lossy().into_owned().into(),
                log_end_offset: remains.end,
                last_epoch: remains.epoch,
            }),
        })
    }
}
