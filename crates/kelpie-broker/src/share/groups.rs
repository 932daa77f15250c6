//! What a share group's coordinator has to ask of the share coordinators.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use kelpie_groups::StateChange;
use kelpie_replicas::cluster::BrokerClient;
use kelpie_wire::messages::delete_groups::GroupResult;
use kelpie_wire::messages::share_group_offsets::DescribedPartition;
use kelpie_wire::messages::share_group_state::{
    DeletePartition, DeleteShareGroupStateRequest, InitializePartition, InitializeShareGroupStateRequest,
    ReadPartition, ReadShareGroupStateSummaryRequest, SummaryResult,
};
use kelpie_wire::{ErrorCode, IsolationLevel, Offset, Str, Uuid};

use super::end_offsets::end_offsets;
use super::persister::{Persister, may_pass};
use super::policy::Policy;
use super::reading::PartitionId;
use crate::{Admin, GroupCoordinator, ShareCoordinator};

/// The group coordinator, with a way to the share coordinators.
pub struct ShareGroups {
    pub(crate) groups: Arc<GroupCoordinator>,
    persister: Persister,
    to_leaders: BrokerClient,
}

impl ShareGroups {
    /// `admin` makes `__share_group_state` when it is first needed.
    pub fn new(groups: &Arc<GroupCoordinator>, states: &Arc<ShareCoordinator>, admin: &Arc<Admin>) -> Arc<Self> {
        Arc::new(Self {
            groups: Arc::clone(groups),
            persister: Persister::new("share-groups", states, admin),
            to_leaders: BrokerClient::new("share-lag", admin.replicas.settings(), &admin.controller),
        })
    }

    /// Makes the state of partitions that a group has yet to read. If that fails, a later heartbeat tries again.
    pub(crate) async fn initialize(self: Arc<Self>, group_id: Str, change: StateChange) {
        let outcomes = self.set_start_offsets(&group_id, change, &BTreeMap::new()).await;
        if let Some(code) = outcomes.map_or_else(Some, |outcomes| outcomes.into_values().find_map(Result::err)) {
            tracing::warn!(group = &*group_id, %code, "cannot initialize a share group's partitions");
        }
    }

    /// AlterShareGroupOffsets, for partitions that exist.
    pub(crate) async fn alter_offsets(
        &self,
        group_id: &Str,
        offsets: &BTreeMap<PartitionId, Option<Offset>>,
    ) -> Result<BTreeMap<PartitionId, Result<(), ErrorCode>>, ErrorCode> {
        let partitions = Vec::from_iter(offsets.keys().copied());
        let change = self.groups.call(group_id, |groups, step| groups.begin_altering(group_id, partitions, step));
        self.set_start_offsets(group_id, change.await??, offsets).await
    }

    async fn set_start_offsets(
        &self,
        group_id: &Str,
        StateChange { state_epoch, partitions, added }: StateChange,
        offsets: &BTreeMap<PartitionId, Option<Offset>>,
    ) -> Result<BTreeMap<PartitionId, Result<(), ErrorCode>>, ErrorCode> {
        let asked = Vec::from_iter(partitions.iter().map(|id @ &(topic_id, partition)| {
            let start_offset = offsets.get(id).copied().unwrap_or(added.contains(id).then_some(Offset(0)));
            (topic_id, InitializePartition { partition, state_epoch, start_offset })
        }));
        let outcomes = self.persister.call::<InitializeShareGroupStateRequest>(group_id, asked).await;
        let judge = |(id, outcome)| match outcome {
            // It has state already, from before the group's own records were lost. The group goes on from there.
            Err(ErrorCode::FENCED_STATE_EPOCH) if !offsets.contains_key(&id) => (id, Ok(())),
            outcome => (id, for_client(outcome)),
        };
        let outcomes = BTreeMap::from_iter(partitions.into_iter().zip(outcomes).map(judge));
        let done = Vec::from_iter(outcomes.iter().filter(|(_, outcome)| outcome.is_ok()).map(|(&id, _)| id));
        self.groups.call(group_id, |groups, step| groups.finish_initializing(group_id, &done, step)).await??;
        Ok(outcomes)
    }

    /// Deletes a group's state for some topics, or else for all. Gives an outcome for each topic that had any.
    pub(crate) async fn delete_offsets(
        &self,
        group_id: &Str,
        topics: Option<&BTreeSet<Uuid>>,
    ) -> Result<BTreeMap<Uuid, Result<(), ErrorCode>>, ErrorCode> {
        let change = self.groups.call(group_id, |groups, step| groups.begin_deleting(group_id, topics, step)).await??;
        let asked =
            Vec::from_iter(change.partitions.iter().map(|&(id, partition)| (id, DeletePartition { partition })));
        let outcomes = self.persister.call::<DeleteShareGroupStateRequest>(group_id, asked).await;
        let mut by_topic = BTreeMap::new();
        for ((topic_id, _), outcome) in change.partitions.into_iter().zip(outcomes) {
            let of_topic = by_topic.entry(topic_id).or_insert(Ok(()));
            *of_topic = of_topic.and(for_client(outcome));
        }
        let done = BTreeSet::from_iter(by_topic.iter().filter(|(_, outcome)| outcome.is_ok()).map(|(&id, _)| id));
        self.groups.call(group_id, |groups, step| groups.finish_deleting(group_id, &done, step)).await??;
        Ok(by_topic)
    }

    /// One group of a DeleteGroups, of any kind. A share group's state goes first.
    pub(crate) async fn delete_group(&self, id: &Str) -> Result<GroupResult, ErrorCode> {
        if self.groups.call(id, |groups, _| groups.share_partitions(id).is_some()).await? {
            self.delete_offsets(id, None).await?.into_values().collect::<Result<(), _>>()?;
        }
        self.groups.call(id, |groups, step| groups.delete(id, step)).await
    }

    /// As DescribeShareGroupOffsets has these partitions, for a page of metrics. Also gives the group's isolation level.
    pub fn measure<'a>(
        &'a self,
        group_id: &'a Str,
        partitions: Vec<PartitionId>,
    ) -> BoxFuture<'a, (IsolationLevel, BTreeMap<PartitionId, DescribedPartition>)> {
        Box::pin(async move {
            let isolation = Policy::of(&self.groups.replicas, group_id).isolation();
            (isolation, self.describe_offsets(group_id, partitions).await)
        })
    }

    /// The start offset and the lag of each of these partitions, which exist.
    pub(crate) async fn describe_offsets(
        &self,
        group_id: &Str,
        partitions: Vec<PartitionId>,
    ) -> BTreeMap<PartitionId, DescribedPartition> {
        let asked = partitions.iter().map(|&(id, partition)| (id, ReadPartition { partition, leader_epoch: None }));
        let asked = Vec::from_iter(asked);
        let summaries = self.persister.call::<ReadShareGroupStateSummaryRequest>(group_id, asked).await;
        let ends = end_offsets(&self.groups.replicas, &self.to_leaders, &partitions).await;
        let describe = |(id @ (_, partition_index), summary): (PartitionId, Result<SummaryResult, ErrorCode>)| {
            let blank = DescribedPartition { partition_index, ..DescribedPartition::default() };
            let described = match summary {
                Ok(SummaryResult { start_offset, leader_epoch, delivery_complete_count: complete, .. }) => {
                    let span = ends.get(&id).zip(start_offset).filter(|_| complete >= 0);
                    let lag = span.map_or(-1, |(&end, start)| (end - start).saturating_sub(complete.into()).max(0));
                    DescribedPartition { start_offset, leader_epoch, lag, ..blank }
                }
                Err(code) => DescribedPartition { error_code: client_code(code), ..blank },
            };
            (id, described)
        };
        partitions.iter().copied().zip(summaries).map(describe).collect()
    }
}

fn for_client<T>(outcome: Result<T, ErrorCode>) -> Result<(), ErrorCode> {
    outcome.map(drop).map_err(client_code)
}

/// A client would take a share coordinator's codes to be about the group's own coordinator.
fn client_code(code: ErrorCode) -> ErrorCode {
    if may_pass(code) { ErrorCode::COORDINATOR_NOT_AVAILABLE } else { code }
}
