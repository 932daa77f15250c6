//! Describing a replica to `kelpie recover`.

use kelpie_log::{Remains, StrayFolder};
use kelpie_wire::messages::describe_log_dirs;
use kelpie_wire::{ErrorCode, NodeId};

use super::{HostedTopic, Replica};

impl HostedTopic {
    /// What `kelpie recover` needs to know of this broker's replica, if it has one.
    pub fn describe_replica(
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
                let missing = if state.isr.contains(&node) && state.is_before_recovery(end) {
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
