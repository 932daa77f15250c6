//! Replicas whose files have gone. An empty log never takes the place of one that anybody counts on.
//!
//! A lost segment shows when its log is opened, and a lost folder in its directory's ledger. A lost directory takes its
//! ledger with it, so then every partition that has no folder is presumed to have been there.
//!
//! Such a replica [heals](crate::partition) as a damaged one does. If it cannot, it stays offline until its files are back
//! or an operator [agrees to go on](crate::partition).

use std::sync::Arc;

use kelpie_host::fs;
use kelpie_log::{DataDir, PartitionName};
use kelpie_metadata::Image;
use kelpie_wire::{NodeId, Uuid};

use super::disposal::holders;
use crate::partition::is_released;

/// Brings the ledgers up to date with the image that a broker starts from, before any log is opened. Blocks.
pub(super) fn begin_ledgers(directories: &[Arc<DataDir>], node: NodeId, image: &Image) {
    let broker = image.broker(node).expect("the image has this broker's registration");
    // A ledger from before a directory was lost knows neither what that held, nor what was made while it was away.
    let is_complete = |directory: &Arc<DataDir>| {
        directory.ledger_epoch().is_some_and(|epoch| (broker.log_dirs_since.0..broker.epoch).contains(&epoch))
    };
    let mut presumed =
        if directories.iter().all(is_complete) { Vec::new() } else { unaccounted(directories, node, image) };
    let mut directories = directories.to_vec();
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
fn unaccounted(directories: &[Arc<DataDir>], node: NodeId, image: &Image) -> Vec<(PartitionName, Uuid)> {
    let mut unaccounted = Vec::new();
    for topic in image.topics() {
        for (state, index) in topic.partitions.iter().zip(0..).filter(|(it, _)| it.replicas.contains(&node)) {
            let name = PartitionName { topic: (*topic.name).into(), index };
            let is_in_ledger = directories.iter().any(|directory| directory.has_held(&name, topic.id));
            // One whose id cannot be read is reported when it is opened.
            let has_folder = holders(directories, &name)
                .any(|directory| !directory.topic_id(&name).is_ok_and(|id| id != Some(topic.id)));
            if !state.was_never_led() && !is_released(node, state) && !is_in_ledger && !has_folder {
                unaccounted.push((name, topic.id));
            }
        }
    }
    unaccounted
}
