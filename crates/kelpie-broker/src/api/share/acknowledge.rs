//! ShareAcknowledge, v1 and v2. Version 2 adds renewals (KIP-1222).

use kelpie_metadata::acl::Operation::Read;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::share_acknowledge::{
    PartitionData, ShareAcknowledgeRequest, ShareAcknowledgeResponse, TopicResponse,
};
use kelpie_wire::messages::share_fetch::{CLOSE, OPEN};
use kelpie_wire::messages::share_group_state::by_topic;

use crate::SharePartitionManager;
use crate::api::describing::Redirects;
use crate::api::{Handle, RequestContext};
use crate::share::{MemberKey, Policy};

impl Handle for ShareAcknowledgeRequest {
    type Part = SharePartitionManager;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> ShareAcknowledgeResponse {
        let answered = acknowledge(self, context).await;
        answered.unwrap_or_else(|error_code| ShareAcknowledgeResponse { error_code, ..Default::default() })
    }
}

async fn acknowledge(
    request: ShareAcknowledgeRequest,
    context: RequestContext<'_, SharePartitionManager>,
) -> Result<ShareAcknowledgeResponse, ErrorCode> {
    let ShareAcknowledgeRequest { group_id, member_id, share_session_epoch: epoch, is_renew_ack, topics } = request;
    let member = MemberKey::new(group_id.as_deref(), member_id.as_deref())?;
    let (manager, (_, authorizer)) = (context.require_share_group(Read, &member.group_id)?, context.item_by_item());
    if epoch == OPEN {
        return Err(ErrorCode::INVALID_SHARE_SESSION_EPOCH);
    }
    let (session, policy) =
        (manager.sessions.resume(&member, epoch)?, Policy::of(manager.replicas(), &member.group_id));
    let named = topics.iter().flat_map(|topic| topic.partitions.iter().map(|it| (topic.topic_id, it.partition_index)));
    let named = Vec::from_iter(named);
    let pending = manager.acknowledge(&member, authorizer, topics, is_renew_ack, &policy.rules);
    if epoch == CLOSE {
        manager.sessions.close(&session);
    }
    let mut codes = pending.stored().await;
    named.into_iter().for_each(|id| _ = codes.entry(id).or_default());

    let (catalog, mut redirects) = (context.catalog(), Redirects::default());
    let partitions = codes.into_iter().map(|((topic_id, partition_index), error_code)| {
        let current_leader = redirects.after(error_code, || catalog.topic_by_id(topic_id).ok()?.state(partition_index));
        (topic_id, PartitionData { partition_index, error_code, error_message: None, current_leader })
    });
    let responses = by_topic(partitions).map(|(topic_id, partitions)| TopicResponse { topic_id, partitions }).collect();
    Ok(ShareAcknowledgeResponse {
        acquisition_lock_timeout_ms: policy.lock_timeout_ms(),
        responses,
        node_endpoints: redirects.endpoints(context.listener(), &catalog.image),
        ..Default::default()
    })
}
