//! Metadata, v0 to v13. It creates the topics that it is asked about, if the request and the settings allow that.

use std::pin::pin;
use std::sync::Arc;

use kelpie_fetch::{Naming, Unavailable};
use kelpie_host::collections::{HashMap, HashSet};
use kelpie_host::threads::give_way;
use kelpie_metadata::acl::Operation::{Create, Describe};
use kelpie_metadata::acl::Resource;
use kelpie_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC, is_internal_topic};
use kelpie_network::{Answer, Hangup, Reply};
use kelpie_replicas::{Catalog, HostedTopic};
use kelpie_security::Authorizer;
use kelpie_wire::frame::{RequestFrame, RequestHeader};
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, NewTopic};
use kelpie_wire::messages::leaders::NodeEndpoint;
use kelpie_wire::messages::metadata::{Broker, MetadataRequest, MetadataResponse, Partition, Topic, TopicQuery};
use kelpie_wire::{ErrorCode, Message, Str, Uuid};

use super::describing::{self, missing_topic, operations_if};
use super::{MAX_QUICK_ITEMS, RequestContext, encode, quotas};
use crate::admin::AUTO_CREATE_TIMEOUT;
use crate::internal_topics::InternalTopic;
use crate::{Admin, codes};

/// One request creates no more topics than this. The client asks again for the rest.
const MAX_CREATED: usize = 1000;

/// A request whose topics have been created, with all that is needed to answer it on any thread.
struct Question {
    /// Its topics are distinct, and `None` for all.
    request: MetadataRequest,
    /// The codes of the topics that could not be created.
    refusals: HashMap<Str, ErrorCode>,
    admin: Arc<Admin>,
    catalog: Arc<Catalog>,
    authorizer: Authorizer,
    listener: Arc<str>,
}

pub(super) async fn answer(context: RequestContext<'_, Admin>, mut frame: RequestFrame<'_>) -> Result<Answer, Hangup> {
    let (request, account) = (frame.decode()?, context.account(&frame.header, false));
    let RequestHeader { version, correlation_id, .. } = frame.header;
    let answer_if_quick = async {
        let question = Question::new(request, version, context).await;
        if question.is_quick() { Ok(question.answer()) } else { Err(question) }
    };
    let (answered, throttle_time) = account.run(pin!(answer_if_quick)).await;
    let finish = move |response| {
        let response = MetadataResponse { throttle_time_ms: quotas::millis(throttle_time), ..response };
        encode::<MetadataRequest>(&response, version, correlation_id)
    };
    let encoded = match answered {
        Ok(response) => finish(response),
        Err(question) => {
            let pool = question.admin.metadata_pool.clone();
            // As with a fetch's bytes, it is the next request that is told of this debt.
            account.run(pin!(pool.run(move || finish(question.answer())))).await.0
        }
    };
    Ok(Answer { reply: Reply::Now(encoded), throttle_time })
}

impl Question {
    async fn new(mut request: MetadataRequest, version: i16, context: RequestContext<'_, Admin>) -> Self {
        let (admin, authorizer) = context.item_by_item();
        request.topics.take_if(|topics| version == 0 && topics.is_empty());
        let mut refusals = HashMap::default();
        if let Some(asked) = &mut request.topics {
            let mut seen = HashSet::default();
            asked.retain(|query| {
                seen.insert((query.name.clone().filter(|_| query.topic_id == Uuid::ZERO), query.topic_id))
            });
            if request.allow_auto_topic_creation && admin.replicas.settings().auto_create_topics {
                refusals = create_missing(admin, authorizer, asked).await;
            }
        }
        Self {
            request,
            refusals,
            admin: Arc::clone(admin),
            catalog: admin.replicas.catalog(),
            authorizer: authorizer.clone(),
            listener: Arc::clone(context.listener()),
        }
    }

    /// Whether the answer is small enough for a network thread to make. It stops counting once it is not.
    fn is_quick(&self) -> bool {
        let (image, mut items) = (&self.catalog.image, 0);
        let mut fits = |partitions: usize| {
            items += 1 + partitions;
            items <= MAX_QUICK_ITEMS
        };
        let Some(asked) = &self.request.topics else { return image.topics().all(|topic| fits(topic.partitions.len())) };
        asked.iter().all(|TopicQuery { topic_id, name }| {
            let topic = image.topic_by_id(*topic_id).or_else(|| image.topic(name.as_deref()?));
            fits(topic.map_or(0, |topic| topic.partitions.len()))
        })
    }

    fn answer(self) -> MetadataResponse {
        let Self { request, refusals, admin, catalog, ref authorizer, listener } = self;
        let found = |topic: &HostedTopic| {
            let (is_asked, resource) =
                (request.include_topic_authorized_operations, Resource::Topic(&topic.metadata.name));
            let topic_authorized_operations = operations_if(is_asked, authorizer, &catalog.image, resource);
            Topic { topic_authorized_operations, ..describe(&catalog, topic) }
        };
        let answer = |TopicQuery { topic_id, name }| match name.filter(|_| topic_id == Uuid::ZERO) {
            Some(name) => {
                catalog.topic_for((authorizer, Describe), &name).map(|topic| found(topic)).unwrap_or_else(|reason| {
                    let error_code = match reason {
                        Unavailable::Forbidden => codes::unavailable(reason),
                        _ => refusals.get(&name).copied().unwrap_or_else(|| missing_topic(&name)),
                    };
                    let is_internal = is_internal_topic(&name) && reason != Unavailable::Forbidden;
                    Topic { error_code, is_internal, name: Some(name), ..Topic::default() }
                })
            }
            None => match catalog.find_for((authorizer, Describe), Naming::ById, "", topic_id) {
                Ok(topic) => found(topic),
                Err(reason) => Topic { error_code: codes::unavailable(reason), topic_id, ..Topic::default() },
            },
        };
        let visible =
            catalog.image.topics().filter(|it| authorizer.may(&catalog.image, Describe, Resource::Topic(&it.name)));
        let all = visible.map(|topic| TopicQuery { topic_id: topic.id, name: None });
        let live = catalog
            .image
            .brokers()
            .filter(|broker| !broker.fenced)
            .filter_map(|broker| describing::endpoint(&listener, broker));
        MetadataResponse {
            brokers: live
                .map(|NodeEndpoint { node_id, host, port, rack }| Broker { node_id, host, port, rack })
                .collect(),
            cluster_id: Some(admin.replicas.cluster_id().into()),
            // Clients send administrative requests there, and any broker passes them on.
            controller_id: Some(catalog.node),
            topics: request.topics.unwrap_or_else(|| all.collect()).into_iter().map(answer).collect(),
            cluster_authorized_operations: operations_if(
                request.include_cluster_authorized_operations,
                authorizer,
                &catalog.image,
                Resource::Cluster,
            ),
            ..MetadataResponse::default()
        }
    }
}

/// Gives the error codes of the topics that could not be created.
async fn create_missing(admin: &Admin, authorizer: &Authorizer, asked: &[TopicQuery]) -> HashMap<Str, ErrorCode> {
    let (settings, catalog) = (admin.replicas.settings(), admin.replicas.catalog());
    let names = asked.iter().filter(|query| query.topic_id == Uuid::ZERO).filter_map(|query| query.name.clone());
    let new_topic = |name: Str| match &*name {
        OFFSETS_TOPIC => Some(InternalTopic::Offsets.new_topic(settings, &catalog.image)),
        TRANSACTIONS_TOPIC => Some(InternalTopic::Transactions.new_topic(settings, &catalog.image)),
        other if is_internal_topic(other) => None,
        _ => Some(NewTopic { name, num_partitions: -1, replication_factor: -1, ..NewTopic::default() }),
    };
    let (mut topics, mut refusals) = (Vec::new(), HashMap::default());
    for name in
        names.filter(|it| catalog.topic(it).is_err() && authorizer.may(&catalog.image, Describe, Resource::Topic(it)))
    {
        match authorizer.require_on_cluster_or(&catalog.image, Create, &name) {
            Ok(()) => topics.extend(new_topic(name).filter(|_| topics.len() < MAX_CREATED)),
            Err(code) => drop(refusals.insert(name, code)),
        }
    }
    // Without a controller, the rest of the answer is worth more now than later. The client asks again.
    if topics.is_empty() || admin.controller.active().borrow().is_none() {
        return refusals;
    }
    let request = CreateTopicsRequest { topics, timeout_ms: 5000, validate_only: false };
    let results = admin
        .create_topics(request, *CreateTopicsRequest::VERSIONS.end(), authorizer.identity(), AUTO_CREATE_TIMEOUT)
        .await
        .topics;
    let is_refusal = |code| {
        !matches!(
            code,
            ErrorCode::NONE
                | ErrorCode::TOPIC_ALREADY_EXISTS
                | ErrorCode::REQUEST_TIMED_OUT
                | ErrorCode::NOT_CONTROLLER
        )
    };
    let refused = results.into_iter().filter(|result| is_refusal(result.error_code));
    refusals.extend(refused.map(|result| (result.name, result.error_code)));
    refusals
}

fn describe(catalog: &Catalog, topic: &HostedTopic) -> Topic {
    let leader = |index| topic.usable_leader(index, catalog.node);
    let partition = |(index, state): (usize, &kelpie_metadata::Partition)| Partition {
        error_code: if leader(index).is_some() { ErrorCode::NONE } else { ErrorCode::LEADER_NOT_AVAILABLE },
        partition_index: index as i32,
        leader_id: leader(index),
        leader_epoch: Some(state.leader_epoch),
        replica_nodes: state.replicas.clone(),
        isr_nodes: state.isr.clone(),
        offline_replicas: describing::offline_replicas(catalog, topic, index),
    };
    Topic {
        name: Some(topic.metadata.name.clone()),
        topic_id: topic.metadata.id,
        is_internal: is_internal_topic(&topic.metadata.name),
        partitions: topic.metadata.partitions.iter().enumerate().map(partition).inspect(|_| give_way()).collect(),
        ..Topic::default()
    }
}
