//! ShareFetch, v1 and v2. Version 2 adds a strict limit on records (KIP-1206) and renewals (KIP-1222).
//!
//! BatchSize is passed over. It asks for acquired ranges of some size, and any part of a range can be acknowledged.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kelpie_fetch::Cursors;
use kelpie_metadata::acl::Operation::Read;
use kelpie_metadata::quota::Kind;
use kelpie_network::{Answer, Hangup, MemoryPermit, Peer, Reply, Response};
use kelpie_share::Acquisition;
use kelpie_wire::frame::RequestFrame;
use kelpie_wire::messages::share_fetch::{
    BATCH_OPTIMIZED, CLOSE, OPEN, PartitionData, RECORD_LIMIT, ShareFetchRequest, ShareFetchResponse, TopicResponse,
};
use kelpie_wire::messages::share_group_state::by_topic;
use kelpie_wire::{ErrorCode, Records};

use crate::SharePartitionManager;
use crate::api::describing::Redirects;
use crate::api::fetch::keep_within_quota;
use crate::api::quotas::{self, QuotaAccount};
use crate::api::{RequestContext, encode};
use crate::share::{Delivered, MemberKey, OwnSessions, PartitionId, Policy, ShareFetch, ShareSession, params};

/// A client that is refused a session asks again at once, so the refusal takes its MaxWaitMs, up to this.
const MAX_REFUSAL_DELAY: Duration = Duration::from_secs(1);

type Context<'a> = RequestContext<'a, SharePartitionManager>;

#[derive(Default)]
struct Served {
    response: ShareFetchResponse,
    permit: MemoryPermit,
    /// How long the client has to wait before its quota has room for records.
    owed_time: Duration,
    replay_throttle: Duration,
}

pub(in crate::api) async fn answer(
    context: Context<'_>,
    mut frame: RequestFrame<'_>,
    own: &mut OwnSessions,
    cursors: &mut Cursors,
    peer: Peer<'_>,
) -> Result<Answer, Hangup> {
    let (request, header) = (frame.decode::<ShareFetchRequest>()?, &frame.header);
    let account = context.account(header, false);
    let (served, busy_throttle) = account.run(pin!(serve(request, context, &account, own, cursors, peer))).await;
    let refusal =
        |error_code| Served { response: ShareFetchResponse { error_code, ..Default::default() }, ..Default::default() };
    let Served { mut response, permit, owed_time, replay_throttle } = served.unwrap_or_else(refusal);
    let quota_throttle = busy_throttle.max(owed_time);
    response.throttle_time_ms = quotas::millis(quota_throttle);
    let response = Response { permit, ..encode::<ShareFetchRequest>(&response, header.version, header.correlation_id) };
    account.charge(Kind::Consume, if owed_time.is_zero() { response.size() } else { 0 });
    Ok(Answer { reply: Reply::Now(response), throttle_time: quota_throttle.max(replay_throttle) })
}

async fn serve(
    request: ShareFetchRequest,
    context: Context<'_>,
    account: &QuotaAccount<'_>,
    own: &mut OwnSessions,
    cursors: &mut Cursors,
    peer: Peer<'_>,
) -> Result<Served, ErrorCode> {
    let member = MemberKey::new(request.group_id.as_deref(), request.member_id.as_deref())?;
    let (manager, (_, authorizer)) = (context.require_share_group(Read, &member.group_id)?, context.item_by_item());
    check(&request)?;
    let (settings, policy) = (manager.replicas().settings(), Policy::of(manager.replicas(), &member.group_id));
    let max_wait = Duration::from_millis(request.max_wait_ms.max(0) as u64)
        .min(settings.connections_max_idle.unwrap_or(Duration::MAX));
    let named =
        request.topics.iter().flat_map(|topic| topic.partitions.iter().map(|it| (topic.topic_id, it.partition_index)));
    let named = Vec::from_iter(named);
    let session = match enter_session(manager, member, &request, &named, own) {
        Err(code @ ErrorCode::SHARE_SESSION_LIMIT_REACHED) => {
            tokio::time::sleep(max_wait.min(MAX_REFUSAL_DELAY)).await;
            return Err(code);
        }
        session => session?,
    };
    let pending = manager.acknowledge(&session.member, authorizer, request.topics, request.is_renew_ack, &policy.rules);

    let max_bytes = settings.fetch_max_bytes.min(request.max_bytes.max(0) as usize);
    let mut params = params(policy.isolation(), request.min_bytes.max(0) as u64, max_bytes);
    let owed_time = keep_within_quota(&mut params, account);
    let mut delivered = Delivered::default();
    if request.share_session_epoch == CLOSE {
        manager.sessions.close(&session);
    } else if request.max_records > 0 && request.max_bytes > 0 && !params.is_over_quota {
        let acquisition = Acquisition {
            member_id: session.member.member_id.clone(),
            max_records: request.max_records.into(),
            is_strict: request.share_acquire_mode == RECORD_LIMIT,
        };
        let max_wait = if pending.has_failures() { Duration::ZERO } else { max_wait };
        let fetch = ShareFetch { session: &session, authorizer, rules: policy.rules, params, max_wait, acquisition };
        delivered = manager.fetch(fetch, cursors, peer.gone()).await;
    }
    // The acknowledgements have been on their way to the share coordinators meanwhile.
    let mut acknowledged = pending.stored().await;
    named.into_iter().for_each(|id| _ = acknowledged.entry(id).or_default());
    Ok(Served { owed_time, ..respond(context, delivered, acknowledged, &policy) })
}

fn check(request: &ShareFetchRequest) -> Result<(), ErrorCode> {
    let mut partitions = request.topics.iter().flat_map(|topic| &topic.partitions);
    let limits = [request.max_wait_ms, request.min_bytes, request.max_bytes, request.max_records];
    let is_wrong = ![BATCH_OPTIMIZED, RECORD_LIMIT].contains(&request.share_acquire_mode)
        // A renewal must not wait for records, or its locks could run out meanwhile.
        || request.is_renew_ack && limits != [0; 4]
        || request.share_session_epoch == OPEN && partitions.any(|it| !it.acknowledgement_batches.is_empty());
    if is_wrong { Err(ErrorCode::INVALID_REQUEST) } else { Ok(()) }
}

fn enter_session(
    manager: &SharePartitionManager,
    member: MemberKey,
    request: &ShareFetchRequest,
    named: &[PartitionId],
    own: &mut OwnSessions,
) -> Result<Arc<ShareSession>, ErrorCode> {
    let session = match request.share_session_epoch {
        OPEN => manager.sessions.open(member, own)?,
        CLOSE => return manager.sessions.resume(&member, CLOSE),
        epoch => manager.sessions.resume(&member, epoch)?,
    };
    let forgotten = request.forgotten_topics_data.iter();
    let forgotten = forgotten.flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic_id, index)));
    manager.sessions.update(&session, named.iter().copied(), forgotten)?;
    Ok(session)
}

fn respond(
    context: Context<'_>,
    Delivered { partitions: delivered, permit, throttle_time }: Delivered,
    acknowledged: BTreeMap<PartitionId, ErrorCode>,
    policy: &Policy,
) -> Served {
    let mut partitions = BTreeMap::<_, PartitionData>::new();
    for (id, code) in acknowledged {
        partitions.entry(id).or_default().acknowledge_error_code = code;
    }
    for (id, outcome) in delivered {
        let data = partitions.entry(id).or_default();
        match outcome {
            Ok((records, acquired)) => (data.records, data.acquired_records) = (Records::Bytes(records), acquired),
            Err(code) => data.error_code = code,
        }
    }
    let (catalog, mut redirects) = (context.catalog(), Redirects::default());
    let partitions = partitions.into_iter().map(|((topic_id, partition_index), data)| {
        let code = data.error_code.into_result().err().unwrap_or(data.acknowledge_error_code);
        let current_leader = redirects.after(code, || catalog.topic_by_id(topic_id).ok()?.state(partition_index));
        (topic_id, PartitionData { partition_index, current_leader, ..data })
    });
    let responses = by_topic(partitions).map(|(topic_id, partitions)| TopicResponse { topic_id, partitions }).collect();
    let response = ShareFetchResponse {
        acquisition_lock_timeout_ms: policy.lock_timeout_ms(),
        responses,
        node_endpoints: redirects.endpoints(context.listener(), &catalog.image),
        ..Default::default()
    };
    Served { response, permit, owed_time: Duration::ZERO, replay_throttle: throttle_time }
}
