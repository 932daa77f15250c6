//! CreatePartitions v0-v3 (KIP-195). New partitions get as many replicas as the topic's first one has.

use kelpie_metadata::acl::Operation::Alter;
use kelpie_metadata::acl::Resource;
use kelpie_metadata::records::Record;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::create_partitions::{
    CreatePartitionsRequest, CreatePartitionsResponse, Growth, TopicResult,
};

use super::placement::{self, MAX_NEW_PARTITIONS, bad_assignment};
use super::{Context, Decision, Operation, Refusal, distinct, is_coordinators_topic};

impl Operation for CreatePartitionsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let added = |growth: &Growth| {
            let may_grow = context.authorizer.may(context.image, Alter, Resource::Topic(&growth.name));
            let present = context.image.topic(&growth.name).filter(|_| may_grow)?.partitions.len();
            Some((i64::from(growth.count) - present as i64).max(0))
        };
        if self.topics.iter().filter_map(added).sum::<i64>() > MAX_NEW_PARTITIONS {
            let message = "Excessively large number of additional partitions per request.";
            return Err(Refusal::new(ErrorCode::POLICY_VIOLATION, message));
        }

        let (mut records, mut results) = (Vec::new(), Vec::new());
        for (growth, is_repeated) in distinct(&self.topics, |growth| &growth.name) {
            let plan = if is_repeated {
                Err(Refusal::invalid_request("Duplicate topic name."))
            } else {
                plan(context, growth)
            };
            results.push(result(growth, plan.as_ref().err()));
            records.extend(plan.unwrap_or_default());
        }
        let reply = CreatePartitionsResponse { throttle_time_ms: 0, results };
        Decision::for_client(records, reply, self.validate_only)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let results = self.topics.iter().map(|growth| result(growth, Some(refusal))).collect();
        CreatePartitionsResponse { throttle_time_ms: 0, results }
    }
}

fn plan(context: &mut Context<'_>, growth: &Growth) -> Result<Vec<Record>, Refusal> {
    let (image, Growth { name, count, assignments }) = (context.image, growth);
    context.authorizer.require(image, Alter, Resource::Topic(name)).map_err(Refusal::denied)?;
    let topic = image.topic(name).ok_or_else(Refusal::unknown_topic)?;
    if is_coordinators_topic(name) {
        let message = format!("The topic {name} cannot grow, because its coordinator would no longer find its state.");
        return Err(Refusal::invalid_request(message));
    }
    let present = topic.partitions.len() as i32;
    if *count <= present {
        let message = match *count == present {
            true => format!("Topic already has {present} partition(s)."),
            false => {
                format!("The topic {name} currently has {present} partition(s); {count} would not be an increase.")
            }
        };
        return Err(Refusal::new(ErrorCode::INVALID_PARTITIONS, message));
    }

    let added = (count - present) as usize;
    let factor = topic.partitions.first().map_or(1, |first| first.replicas.len() - first.removing.len());
    let partitions = match assignments {
        None => placement::spread(context, added, factor),
        Some(assignments) if assignments.len() == added => (assignments.iter().zip(present..))
            .map(|(assignment, index)| placement::assign(image, index, &assignment.broker_ids, factor))
            .collect(),
        Some(assignments) => Err(bad_assignment(format!(
            "Attempted to add {added} additional partition(s), but only {} assignment(s) were specified.",
            assignments.len()
        ))),
    }?;
    Ok(partitions.iter().zip(present..).map(|(partition, index)| partition.record(topic.id, index)).collect())
}

fn result(growth: &Growth, refusal: Option<&Refusal>) -> TopicResult {
    let (error_code, error_message) = Refusal::fields(refusal);
    TopicResult { name: growth.name.clone(), error_code, error_message }
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
    use kelpie_wire::NodeId;
    use kelpie_wire::messages::create_partitions::Assignment;

    use super::super::fixture::Cluster;
    use super::*;

    #[test]
    fn a_topic_grows_only_when_the_request_adds_up() {
        let to = |count| Growth { name: "t".into(), count, assignments: None };
        let on =
            |id, count| Growth { assignments: Some(vec![Assignment { broker_ids: vec![NodeId(id)] }]), ..to(count) };
        for (topics, validate_only, expected, partitions) in [
            (vec![to(5)], false, ErrorCode::NONE, 5),
            (vec![on(1, 3)], false, ErrorCode::NONE, 3),
            (vec![to(5)], true, ErrorCode::NONE, 2),
            (vec![to(2)], false, ErrorCode::INVALID_PARTITIONS, 2),
            (vec![to(i32::MIN)], false, ErrorCode::INVALID_PARTITIONS, 2),
            (vec![to(i32::MAX)], false, ErrorCode::POLICY_VIOLATION, 2),
            (vec![to(3), to(4)], false, ErrorCode::INVALID_REQUEST, 2),
            (vec![on(9, 3)], false, ErrorCode::INVALID_REPLICA_ASSIGNMENT, 2),
            (vec![on(1, 4)], false, ErrorCode::INVALID_REPLICA_ASSIGNMENT, 2),
            (vec![Growth { name: "other".into(), ..to(3) }], false, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, 2),
        ] {
            let mut cluster = Cluster::of(1).with_topic("t", &[&[1], &[1]]);
            let reply = cluster.run(CreatePartitionsRequest { topics: topics.clone(), timeout_ms: 0, validate_only });
            assert!(reply.results.iter().map(|result| result.error_code).eq([expected]), "{topics:?}");
            assert_eq!(cluster.image.topic("t").unwrap().partitions.len(), partitions, "{topics:?}");
        }
    }

    #[test]
    fn a_coordinators_topic_never_grows() {
        for name in [OFFSETS_TOPIC, TRANSACTIONS_TOPIC] {
            let mut cluster = Cluster::of(1).with_topic(name, &[&[1]]);
            let topics = vec![Growth { name: name.into(), count: 2, assignments: None }];
            let reply = cluster.run(CreatePartitionsRequest { topics, ..Default::default() });
            assert_eq!(reply.results[0].error_code, ErrorCode::INVALID_REQUEST, "{name}");
            assert_eq!(cluster.image.topic(name).unwrap().partitions.len(), 1, "{name}");
        }
    }
}
