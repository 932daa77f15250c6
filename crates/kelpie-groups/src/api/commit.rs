//! OffsetCommit and TxnOffsetCommit.

use kelpie_coordinator::Step;
use kelpie_metadata::Topic;
use kelpie_wire::batch::Producer;
use kelpie_wire::messages::offset_commit::{self, OffsetCommitRequest, OffsetCommitResponse, PartitionResult};
use kelpie_wire::messages::txn_offset_commit::{self, TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use kelpie_wire::{ErrorCode, LeaderEpoch, Offset, Str, Timestamp, Uuid};

use super::{code_of, find_topic, require_id};
use crate::assignor::Partition;
use crate::context::Context;
use crate::group::{Group, Protocol};
use crate::owned::Text;
use crate::progress::CommitScope;
use crate::records::{Key, OffsetCommitKey, OffsetCommitValue};
use crate::roster::Identity;
use crate::streams::TaskScope;
use crate::{Answer, Client, Groups};

/// What the two requests have in common, apart from their partitions.
struct Committer<'a> {
    group_id: &'a Str,
    who: Identity<'a>,
    /// A generation or a member epoch.
    epoch: i32,
    version: i16,
    transaction: Option<Producer>,
    expiry: Option<Timestamp>,
}

/// One partition of either request.
struct Proposal<'a> {
    /// An error if the topic or the partition does not exist.
    topic: Result<&'a Topic, ErrorCode>,
    partition: i32,
    offset: Offset,
    leader_epoch: Option<LeaderEpoch>,
    metadata: &'a str,
}

/// What a committer may commit offsets for.
enum Scope<'a> {
    Partitions(CommitScope<'a, Partition>),
    Tasks(TaskScope<'a>),
}

/// The two requests list their partitions in types of the same shape.
macro_rules! proposals {
    ($request:expr, $image:expr, $has_ids:expr) => {{
        let mut proposals = Vec::new();
        for asked in &$request.topics {
            let topic = find_topic($image, &asked.name, $has_ids.then_some(asked.topic_id));
            proposals.extend(asked.partitions.iter().map(|partition| Proposal {
                topic: topic.and_then(|topic| match Partition::of(topic, partition.partition_index) {
                    Some(_) => Ok(topic),
                    None => Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
                }),
                partition: partition.partition_index,
                offset: partition.committed_offset,
                leader_epoch: partition.committed_leader_epoch,
                metadata: partition.committed_metadata.as_deref().unwrap_or_default(),
            }));
        }
        proposals
    }};
}

impl Groups {
    /// OffsetCommit.
    pub fn commit_offsets(
        &mut self,
        request: &OffsetCommitRequest,
        client: Client<'_>,
        step: &mut Step<'_, Answer>,
    ) -> OffsetCommitResponse {
        let retention_ms = Some(request.retention_time_ms).filter(|&retention_ms| retention_ms != -1);
        let committer = Committer {
            group_id: &request.group_id,
            who: Identity { member_id: &request.member_id, instance_id: request.group_instance_id.as_deref() },
            epoch: request.generation_id_or_member_epoch,
            version: client.version,
            transaction: None,
            expiry: retention_ms.map(|retention_ms| Timestamp(step.now.wall.0.saturating_add(retention_ms).max(0))),
        };
        let proposals = proposals!(request, step.image, client.version >= 10);
        let mut results = self.commit(&committer, &proposals, step).into_iter();
        let topics = request.topics.iter().map(|topic| offset_commit::TopicResult {
            name: topic.name.clone(),
            topic_id: topic.topic_id,
            partitions: results.by_ref().take(topic.partitions.len()).collect(),
        });
        OffsetCommitResponse { topics: topics.collect(), ..Default::default() }
    }

    /// TxnOffsetCommit. The caller has made sure that this partition is part of the producer's open transaction.
    pub fn commit_transactional_offsets(
        &mut self,
        request: &TxnOffsetCommitRequest,
        client: Client<'_>,
        step: &mut Step<'_, Answer>,
    ) -> TxnOffsetCommitResponse {
        let committer = Committer {
            group_id: &request.group_id,
            who: Identity { member_id: &request.member_id, instance_id: request.group_instance_id.as_deref() },
            epoch: request.generation_id_or_member_epoch,
            version: client.version,
            transaction: Some(Producer { id: request.producer_id, epoch: request.producer_epoch }),
            expiry: None,
        };
        let proposals = proposals!(request, step.image, client.version >= 6);
        let mut results = self.commit(&committer, &proposals, step).into_iter();
        let topics = request.topics.iter().map(|topic| txn_offset_commit::TopicResult {
            name: topic.name.clone(),
            topic_id: topic.topic_id,
            partitions: results.by_ref().take(topic.partitions.len()).collect(),
        });
        TxnOffsetCommitResponse { topics: topics.collect(), ..Default::default() }
    }

    /// Gives a result for each proposal, in order.
    fn commit(
        &mut self,
        committer: &Committer<'_>,
        proposals: &[Proposal<'_>],
        step: &mut Step<'_, Answer>,
    ) -> Vec<PartitionResult> {
        let max_metadata = self.settings.offset_metadata_max_bytes;
        let outcome = self.commit_to_group(committer, proposals, step).map_err(|code| committer.known_form_of(code));
        let results = proposals.iter().map(|proposal| PartitionResult {
            partition_index: proposal.partition,
            error_code: code_of(proposal.topic.and(outcome).and_then(|()| proposal.check_metadata(max_metadata))),
        });
        results.collect()
    }

    fn commit_to_group(
        &mut self,
        committer: &Committer<'_>,
        proposals: &[Proposal<'_>],
        step: &mut Step<'_, Answer>,
    ) -> Result<(), ErrorCode> {
        let id = committer.group_id;
        if committer.transaction.is_some() {
            require_id(id)?;
        }
        let store = |group: &mut Group, cx: &mut Context<'_>| store(group, committer, proposals, cx);
        match committer.epoch {
            // A consumer that picks its own partitions uses a group only to keep offsets in.
            ..0 => self.visit_or_create(id, step, store)?,
            0.. => self.visit(id, step, store).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)??,
        }
        if let Some(producer) = committer.transaction {
            self.add_to_transaction(id, producer);
        }
        Ok(())
    }
}

/// Commits every proposal that is sound in itself, or none.
fn store(
    group: &mut Group,
    committer: &Committer<'_>,
    proposals: &[Proposal<'_>],
    cx: &mut Context<'_>,
) -> Result<(), ErrorCode> {
    let Committer { group_id, who, epoch, version, transaction, expiry } = *committer;
    let plain_version = transaction.is_none().then_some(version);
    let scope = match &mut group.protocol {
        Protocol::Classic(group) => {
            group.accept_commit(who, epoch, transaction.is_some(), cx).map(|()| Scope::Partitions(CommitScope::ANY))
        }
        Protocol::Consumer(group) => group.commit_scope(who, epoch, plain_version).map(Scope::Partitions),
        Protocol::Streams(group) => group.commit_scope(who, epoch, plain_version).map(Scope::Tasks),
        Protocol::Share(_) => Err(ErrorCode::GROUP_ID_NOT_FOUND),
    }?;
    // No version of the record has both an expiry and the id, and older lag monitors read none that has the id.
    let keeps_topic_id = expiry.is_none() && !cx.settings.legacy_lag_monitors;
    let mut commits = Vec::with_capacity(proposals.len());
    for proposal in proposals {
        let (Ok(topic), Ok(())) = (proposal.topic, proposal.check_metadata(cx.settings.offset_metadata_max_bytes))
        else {
            continue;
        };
        match &scope {
            Scope::Partitions(scope) => {
                scope.check(|| Some(Partition { topic: topic.id, index: proposal.partition }))?;
            }
            Scope::Tasks(scope) => scope.check(&topic.name, proposal.partition)?,
        }
        let key = OffsetCommitKey { group: group_id.clone(), topic: topic.name.clone(), partition: proposal.partition };
        let value = OffsetCommitValue {
            offset: proposal.offset,
            leader_epoch: proposal.leader_epoch.filter(|epoch| epoch.0 >= 0),
            metadata: Text::copy(proposal.metadata),
            commit_timestamp: cx.now.wall,
            expire_timestamp: expiry,
            topic_id: if keeps_topic_id { topic.id } else { Uuid::ZERO },
        };
        commits.push((key, value));
    }
    cx.log_in(transaction, commits.iter().map(|(key, value)| key.put(value)))?;
    for (key, value) in commits {
        group.offsets.put(&key.topic, key.partition, value, transaction.map(|producer| producer.id));
    }
    Ok(())
}

impl Committer<'_> {
    /// Two codes came with OffsetCommit v9 (KIP-848) and TxnOffsetCommit v6 (KIP-1319).
    fn known_form_of(&self, code: ErrorCode) -> ErrorCode {
        let is_old = self.version < if self.transaction.is_some() { 6 } else { 9 };
        match code {
            ErrorCode::GROUP_ID_NOT_FOUND | ErrorCode::STALE_MEMBER_EPOCH if is_old => ErrorCode::ILLEGAL_GENERATION,
            code => code,
        }
    }
}

impl Proposal<'_> {
    /// Despite its name, Kafka's `offset.metadata.max.bytes` counts UTF-16 units.
    fn check_metadata(&self, max_units: usize) -> Result<(), ErrorCode> {
        let fits = self.metadata.len() <= max_units || self.metadata.encode_utf16().count() <= max_units;
        if fits { Ok(()) } else { Err(ErrorCode::OFFSET_METADATA_TOO_LARGE) }
    }
}
