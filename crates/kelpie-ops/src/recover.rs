//! Letting partitions that have lost files, and cannot heal from a replica, go on without those records.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use kelpie_client::{Broker, Client, Metadata, Partition, TopicPartition};
use kelpie_wire::messages::describe_log_dirs::{Replica, SetAside};
use kelpie_wire::messages::elect_leaders::RecoveryElection;
use kelpie_wire::{ErrorCode, NodeId, Offset, Uuid};

use crate::Target;

/// How long a new leader has to open its log and skip ahead.
const TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Why partitions cannot be looked at, or one was not recovered.
#[derive(Debug, Clone, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Error {
    #[error("recover needs Kelpie, in this release or a later one, on every broker and controller of the cluster")]
    NeedsKelpie,
    #[error("none of its replicas answers; start one of their brokers, on an empty disk if its own is gone")]
    NoReplica,
    #[error("the controller has agreed, but broker {0} has not gone on; its log says why")]
    NotResumed(NodeId),
    #[error(transparent)]
    Target(#[from] crate::Error),
    #[error(transparent)]
    Client(#[from] kelpie_client::Error),
}

/// What would be done for each partition that cannot be served. The others are left out.
pub type Plan = BTreeMap<TopicPartition, PartitionRecovery>;

/// One partition that cannot be served.
#[derive(Debug, Clone)]
pub struct PartitionRecovery {
    /// What each of its brokers has. `None` for one that is down or cannot open its log, which may have every record.
    pub replicas: Vec<(NodeId, Option<Replica>)>,
    /// `None` if no replica could lead.
    pub recovery: Option<RecoveryElection>,
}

/// Looks at the replicas of the targets or, with none, of every partition. None is to go on before `min_offset`.
pub fn plan<'a>(client: &'a Client, targets: &'a [Target], min_offset: Offset) -> BoxFuture<'a, Result<Plan, Error>> {
    Box::pin(async move {
        for target in targets {
            target.check(client).await?;
        }
        let names: BTreeSet<_> = targets.iter().map(|target| target.topic().clone()).collect();
        let metadata = if targets.is_empty() { client.all_metadata().await? } else { client.metadata(&names).await? };
        let mut wanted = Vec::new();
        for (name, topic) in &metadata.topics {
            let topic = topic.as_ref().map_err(Clone::clone)?;
            let partitions = topic
                .partitions
                .iter()
                .map(|(&number, state)| (TopicPartition { topic: name.clone(), partition: number }, state));
            let is_wanted =
                |partition: &TopicPartition| targets.is_empty() || targets.iter().any(|it| it.covers(partition));
            wanted.extend(partitions.filter(|(it, _)| is_wanted(it)).map(|(it, state)| (it, topic.id, state)));
        }
        let mut held = survey(client, &metadata, &Vec::from_iter(wanted.iter().map(|(it, ..)| it.clone()))).await?;
        let cases = wanted.into_iter().filter_map(|(partition, topic_id, state)| {
            let replicas = state.replicas.iter().map(|&id| (id, held.remove(&(id, topic_id, partition.partition))));
            Some((partition.clone(), PartitionRecovery::new(state, replicas.collect(), min_offset)?))
        });
        Ok(cases.collect())
    })
}

/// The usable replicas of the brokers that answer, by broker, topic and partition.
async fn survey(
    client: &Client,
    metadata: &Metadata,
    partitions: &[TopicPartition],
) -> Result<BTreeMap<(NodeId, Uuid, i32), Replica>, Error> {
    let ask = async |broker: &Broker| (broker.id, client.replicas(broker, partitions.iter().cloned()).await);
    let mut held = BTreeMap::new();
    for (id, answer) in join_all(metadata.brokers.values().map(ask)).await {
        let replicas = match answer {
            Err(error) if error.may_pass() => continue,
            answer => answer?.ok_or(Error::NeedsKelpie)?,
        };
        let usable = replicas.into_iter().filter(|replica| replica.error_code == ErrorCode::NONE);
        held.extend(usable.map(|replica| ((id, replica.topic_id, replica.partition_index), replica)));
    }
    Ok(held)
}

impl PartitionRecovery {
    /// `None` if the partition is served, or is about to be without any loss.
    fn new(state: &Partition, replicas: Vec<(NodeId, Option<Replica>)>, min_offset: Offset) -> Option<Self> {
        let is_whole = |replica: &Option<Replica>| replica.as_ref().is_some_and(|it| it.missing.is_none());
        let has_heir = replicas.iter().any(|(id, replica)| is_whole(replica) && state.isr.contains(id));
        if has_heir || replicas.iter().all(|(_, replica)| is_whole(replica)) {
            return None;
        }
        let answers = || replicas.iter().filter_map(|(id, replica)| Some((*id, replica.as_ref()?)));
        let next_offset =
            answers().flat_map(|(_, it)| it.log_end_offset.map(|end| end + 1).into_iter().chain([it.offset_bound]));
        let next_offset = next_offset.fold(min_offset, Offset::max);
        // Of those that are alike, the last is taken, which is then the preferred one.
        let best = answers().rev().max_by_key(|(_, it)| (it.last_epoch, it.log_end_offset, it.missing.is_none()));
        let recovery = best.map(|(leader, it)| RecoveryElection {
            topic_id: it.topic_id,
            partition_index: it.partition_index,
            leader_epoch: it.leader_epoch,
            leader,
            next_offset,
        });
        Some(Self { replicas, recovery })
    }

    /// The brokers of which it is not known what they have.
    pub fn unavailable(&self) -> impl Iterator<Item = NodeId> {
        self.replicas.iter().filter(|(_, replica)| replica.is_none()).map(|&(id, _)| id)
    }

    /// The folder that reaches furthest, and its broker, if one that was set aside reaches further than any replica.
    pub fn better_set_aside(&self) -> Option<(NodeId, &SetAside)> {
        let answers = || self.replicas.iter().filter_map(|(id, replica)| Some((*id, replica.as_ref()?)));
        let best = answers().map(|(_, it)| (it.last_epoch, it.log_end_offset)).max()?;
        let reach = |folder: &SetAside| (folder.last_epoch, Some(folder.log_end_offset));
        let folders = answers().filter_map(|(id, it)| Some((id, it.set_aside.as_ref()?)));
        let has_more = |folder: &SetAside| folder.log_end_offset > Offset(0) && reach(folder) > best;
        folders.filter(|(_, folder)| has_more(folder)).max_by_key(|(_, folder)| reach(folder))
    }

    /// Returns once the new leader has gone on.
    pub fn execute<'a>(
        &'a self,
        client: &'a Client,
        partition: &'a TopicPartition,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let recovery = self.recovery.ok_or(Error::NoReplica)?;
            let brokers = client.metadata(&BTreeSet::new()).await?.brokers;
            let leader = brokers.get(&recovery.leader).ok_or(Error::NoReplica)?;
            client.recover(recovery).await?;
            let has_resumed = |it: &Replica| it.missing.is_none() && it.log_end_offset >= Some(recovery.next_offset);
            let resumed = async {
                while !client
                    .replicas(leader, [partition.clone()])
                    .await
                    .is_ok_and(|it| it.iter().flatten().any(has_resumed))
                {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
            };
            client.within(TIMEOUT, resumed).await.ok_or(Error::NotResumed(recovery.leader))
        })
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::LeaderEpoch;

    use super::*;

    const BOUND: i64 = 1000;

    fn whole(epoch: i32, end: i64) -> Option<Replica> {
        let (last_epoch, log_end_offset) = (Some(LeaderEpoch(epoch)), Some(Offset(end)));
        Some(Replica { offset_bound: Offset(BOUND), last_epoch, log_end_offset, ..Replica::default() })
    }

    fn holed(epoch: i32, end: i64) -> Option<Replica> {
        whole(epoch, end).map(|replica| Replica { missing: Some("a segment".into()), ..replica })
    }

    #[test]
    fn a_folder_that_was_set_aside_counts_if_it_reaches_further_than_any_replica() {
        for (epoch, end, expected) in [(1, 10, true), (2, 3, true), (1, 9, false), (0, 50, false)] {
            let (last_epoch, log_end_offset) = (Some(LeaderEpoch(epoch)), Offset(end));
            let set_aside = Some(SetAside { folder: "t-0.1-stray".into(), log_end_offset, last_epoch });
            let copying = whole(1, 2).map(|replica| Replica { set_aside, ..replica });
            let case =
                PartitionRecovery { replicas: vec![(NodeId(1), copying), (NodeId(2), holed(1, 9))], recovery: None };
            assert_eq!(case.better_set_aside().is_some(), expected, "to {end}, in epoch {epoch}");
        }
    }

    #[test]
    fn the_replica_with_the_most_leads_and_only_if_none_in_sync_is_whole() {
        let wiped = || holed(0, 0).map(|replica| Replica { last_epoch: None, log_end_offset: None, ..replica });
        for (why, replicas, isr, expected) in [
            ("healthy", vec![whole(1, 9)], vec![1], None),
            ("it heals", vec![wiped(), whole(1, 9)], vec![1, 2], None),
            ("an election is due", vec![whole(1, 9), whole(1, 9)], vec![], None),
            ("a sole replica", vec![wiped()], vec![1], Some(Some((1, BOUND)))),
            ("one that is behind", vec![wiped(), whole(1, 5)], vec![1], Some(Some((2, BOUND)))),
            ("the later epoch", vec![holed(2, 5), whole(1, 9)], vec![1], Some(Some((1, BOUND)))),
            ("older than bounds", vec![holed(1, 5000)], vec![1], Some(Some((1, 5001)))),
            ("down", vec![None], vec![], Some(None)),
        ] {
            let (ids, isr) = ((1..).map(NodeId), isr.into_iter().map(NodeId).collect());
            let state = Partition { leader: None, leader_epoch: None, replicas: Vec::new(), isr };
            let case = PartitionRecovery::new(&state, ids.zip(replicas).collect(), Offset(0));
            assert_eq!(case.map(|case| case.recovery.map(|it| (it.leader.0, it.next_offset.0))), expected, "{why}");
        }
    }
}
