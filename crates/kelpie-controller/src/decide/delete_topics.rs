//! DeleteTopics v1-v6: by name, and from v6 by id (KIP-516).

use std::collections::HashSet;

use kelpie_metadata::Topic;
use kelpie_metadata::acl::Operation::{Delete, Describe};
use kelpie_metadata::acl::Resource;
use kelpie_metadata::records::RemoveTopicRecord;
use kelpie_wire::messages::delete_topics::{DeleteTopicsRequest, DeleteTopicsResponse, DoomedTopic, TopicResult};
use kelpie_wire::{ErrorCode, Str, Uuid};

use super::{Context, Decision, Operation, Refusal, distinct, is_coordinators_topic};

impl Operation for DeleteTopicsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        if !context.settings.delete_topic_enable {
            return Err(Refusal::new(ErrorCode::TOPIC_DELETION_DISABLED, "Topic deletion is disabled."));
        }
        let asked = asked(self);
        let ids_of = |by_name: bool| -> HashSet<Uuid> {
            let alike = asked.iter().filter(|asked| asked.name.is_some() == by_name);
            alike.filter_map(|asked| Some(find(context, asked, false).ok()?.id)).collect()
        };
        let asked_both_ways = &ids_of(true) & &ids_of(false);

        let (mut records, mut responses) = (Vec::new(), Vec::new());
        for (asked, is_repeated) in distinct(&asked, |asked| (&asked.name, asked.topic_id)) {
            let found = find(context, asked, is_repeated);
            match found.clone().and_then(|topic| deletable(context, topic)) {
                Err(refusal) => {
                    let name = found.ok().map(|topic| topic.name.clone()).or(asked.name.clone());
                    responses.push(result(name, asked.topic_id, Some(&refusal)));
                }
                Ok(topic) if !asked_both_ways.contains(&topic.id) => {
                    records.push(RemoveTopicRecord { topic_id: topic.id }.into());
                    responses.push(result(Some(topic.name.clone()), topic.id, None));
                }
                Ok(topic) if asked.name.is_some() => {
                    let message = "The provided topic name maps to an ID that was already supplied.";
                    responses.push(result(asked.name.clone(), topic.id, Some(&Refusal::invalid_request(message))));
                }
                Ok(_) => {} // The answer to its name covers its id.
            }
        }
        Decision::for_client(records, DeleteTopicsResponse { throttle_time_ms: 0, responses }, false)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let responses = asked(self).into_iter().map(|it| result(it.name, it.topic_id, Some(refusal))).collect();
        DeleteTopicsResponse { throttle_time_ms: 0, responses }
    }
}

/// `TOPIC_DELETION_DISABLED` came with v3 (KIP-322); an older client needs a code that it knows.
pub(crate) fn for_version(mut response: DeleteTopicsResponse, version: i16) -> DeleteTopicsResponse {
    for result in &mut response.responses {
        if version < 3 && result.error_code == ErrorCode::TOPIC_DELETION_DISABLED {
            result.error_code = ErrorCode::INVALID_REQUEST;
        }
    }
    response
}

/// The topics of a request of any version.
fn asked(request: &DeleteTopicsRequest) -> Vec<DoomedTopic> {
    let named = request.topic_names.iter().map(|name| DoomedTopic { name: Some(name.clone()), topic_id: Uuid::ZERO });
    named.chain(request.topics.iter().cloned()).collect()
}

/// A topic is found only by one who may know of it.
fn find<'a>(context: &Context<'a>, asked: &DoomedTopic, is_repeated: bool) -> Result<&'a Topic, Refusal> {
    let unknown_id = || Refusal::new(ErrorCode::UNKNOWN_TOPIC_ID, "This server does not host this topic ID.");
    let (Context { image, authorizer, .. }, is_free) =
        (context, context.authorizer.may(context.image, Delete, Resource::Cluster));
    let look = |name| if is_free { Ok(()) } else { authorizer.require(image, Describe, Resource::Topic(name)) };
    let look = |name| look(name).map_err(Refusal::denied);
    match (&asked.name, asked.topic_id) {
        (None, Uuid::ZERO) => Err(Refusal::invalid_request("Neither topic name nor id were specified.")),
        (None, _) if is_repeated => Err(Refusal::invalid_request("Duplicate topic id.")),
        (None, id) => {
            let topic = image.topic_by_id(id).ok_or_else(unknown_id)?;
            look(&topic.name).map(|()| &**topic)
        }
        (Some(_), Uuid::ZERO) if is_repeated => Err(Refusal::invalid_request("Duplicate topic name.")),
        (Some(name), Uuid::ZERO) => {
            look(name).and_then(|()| Ok(&**image.topic(name).ok_or_else(Refusal::unknown_topic)?))
        }
        (Some(_), _) => Err(Refusal::invalid_request("You may not specify both topic name and topic id.")),
    }
}

fn deletable<'a>(context: &Context<'_>, topic: &'a Topic) -> Result<&'a Topic, Refusal> {
    context.authorizer.require_on_cluster_or(context.image, Delete, &topic.name).map_err(Refusal::denied)?;
    if is_coordinators_topic(&topic.name) {
        let message = format!("The topic {} cannot be deleted, because it holds a coordinator's state.", topic.name);
        return Err(Refusal::invalid_request(message));
    }
    Ok(topic)
}

fn result(name: Option<Str>, topic_id: Uuid, refusal: Option<&Refusal>) -> TopicResult {
    let (error_code, error_message) = Refusal::fields(refusal);
    TopicResult { name, topic_id, error_code, error_message }
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};

    use super::super::fixture::Cluster;
    use super::*;

    #[test]
    fn a_topic_is_deleted_only_when_it_is_asked_for_in_exactly_one_way() {
        let original = Cluster::of(1).with_topic("t", &[&[1]]);
        let id = original.image.topic("t").unwrap().id;
        let asked = |name: Option<&str>, topic_id| DoomedTopic { name: name.map(Into::into), topic_id };
        let (by_name, by_id) = (asked(Some("t"), Uuid::ZERO), asked(None, id));
        for (topics, expected) in [
            (vec![by_name.clone()], ErrorCode::NONE),
            (vec![by_id.clone()], ErrorCode::NONE),
            (vec![asked(Some("other"), Uuid::ZERO)], ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
            (vec![asked(None, Uuid([7; 16]))], ErrorCode::UNKNOWN_TOPIC_ID),
            (vec![asked(None, Uuid::ZERO)], ErrorCode::INVALID_REQUEST),
            (vec![asked(Some("t"), id)], ErrorCode::INVALID_REQUEST),
            (vec![by_name.clone(), by_name.clone()], ErrorCode::INVALID_REQUEST),
            (vec![by_id.clone(), by_id.clone()], ErrorCode::INVALID_REQUEST),
            (vec![by_id, by_name], ErrorCode::INVALID_REQUEST),
        ] {
            let mut cluster = original.clone();
            let reply = cluster.run(DeleteTopicsRequest { topics: topics.clone(), ..Default::default() });
            assert!(reply.responses.iter().map(|result| result.error_code).eq([expected]), "{topics:?}");
            assert_eq!(cluster.image.topic("t").is_none(), expected == ErrorCode::NONE, "{topics:?}");
        }
    }

    #[test]
    fn a_coordinators_topic_is_deleted_neither_by_name_nor_by_id() {
        for name in [OFFSETS_TOPIC, TRANSACTIONS_TOPIC] {
            let mut cluster = Cluster::of(1).with_topic(name, &[&[1]]);
            let by_name = DoomedTopic { name: Some(name.into()), topic_id: Uuid::ZERO };
            let by_id = DoomedTopic { name: None, topic_id: cluster.image.topic(name).unwrap().id };
            for asked in [by_name, by_id] {
                let reply = cluster.run(DeleteTopicsRequest { topics: vec![asked], ..Default::default() });
                assert_eq!(reply.responses[0].error_code, ErrorCode::INVALID_REQUEST, "{name}");
                assert!(cluster.image.topic(name).is_some(), "{name}");
            }
        }
    }

    #[test]
    fn deletion_can_be_turned_off() {
        let mut cluster = Cluster::of(1).with_topic("t", &[&[1]]);
        cluster.settings.delete_topic_enable = false;
        let reply = cluster.run(DeleteTopicsRequest { topic_names: vec!["t".into()], ..Default::default() });
        assert_eq!(for_version(reply.clone(), 3).responses[0].error_code, ErrorCode::TOPIC_DELETION_DISABLED);
        assert_eq!(for_version(reply, 2).responses[0].error_code, ErrorCode::INVALID_REQUEST);
    }
}
