//! CreateTopics v2-v7: defaults for -1 (KIP-464), settings in the reply (KIP-525), topic ids (KIP-516).

use std::collections::BTreeMap;

use kelpie_metadata::acl::Operation::{Create, DescribeConfigs};
use kelpie_metadata::acl::Resource;
use kelpie_metadata::{Image, METADATA_TOPIC, Partition, Topic, validate_topic_name};
use kelpie_settings::{Configs, DEFAULT_MIN_ISR_CONFIG, Described, Scope, default_min_isr};
use kelpie_wire::messages::create_topics::{Config, CreateTopicsRequest, CreateTopicsResponse, NewTopic, TopicResult};
use kelpie_wire::{ErrorCode, Uuid};

use super::placement::{self, MAX_NEW_PARTITIONS, bad_assignment};
use super::{Context, Decision, Operation, Refusal, distinct};

impl Operation for CreateTopicsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let count = |wanted: &NewTopic| match wanted.assignments.len() {
            0 => partition_count(context, wanted).max(0).into(),
            assigned => assigned as i64,
        };
        if self.topics.iter().map(count).sum::<i64>() > MAX_NEW_PARTITIONS {
            let message = "Excessively large number of partitions per request.";
            return Err(Refusal::new(ErrorCode::POLICY_VIOLATION, message));
        }

        let (mut records, mut topics) = (Vec::new(), Vec::new());
        for (wanted, is_repeated) in distinct(&self.topics, |wanted| &wanted.name) {
            let plan = if is_repeated {
                Err(Refusal::invalid_request("Duplicate topic name."))
            } else {
                plan(context, wanted)
            };
            topics.push(match plan {
                Ok(topic) => {
                    records.extend(topic.records());
                    created(context, &topic)
                }
                Err(refusal) => refused(wanted, &refusal),
            });
        }
        let reply = CreateTopicsResponse { throttle_time_ms: 0, topics };
        Decision::for_client(records, reply, self.validate_only)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let topics = self.topics.iter().map(|wanted| refused(wanted, refusal)).collect();
        CreateTopicsResponse { throttle_time_ms: 0, topics }
    }
}

/// The checks come in Kafka's order, so that a request with two faults gets the same code from both.
fn plan(context: &mut Context<'_>, wanted: &NewTopic) -> Result<Topic, Refusal> {
    context.authorizer.require_on_cluster_or(context.image, Create, &wanted.name).map_err(Refusal::denied)?;
    check_name(context.image, &wanted.name)?;
    let mut configs = configs(wanted)?;
    let tiering = context.settings.check_tiering(context.image, &Configs::new(), &configs);
    tiering.map_err(|error| Refusal::new(ErrorCode::INVALID_CONFIG, error))?;
    let partitions =
        if wanted.assignments.is_empty() { spread(context, wanted) } else { assign(context.image, wanted) }?;
    let min_isr = default_min_isr(partitions[0].replicas.len() as i16);
    if min_isr == 1 || !context.image.has_kelpie_version(1) {
        configs.remove(DEFAULT_MIN_ISR_CONFIG);
    } else {
        configs.entry(DEFAULT_MIN_ISR_CONFIG.into()).or_insert_with(|| min_isr.to_string());
    }
    Ok(Topic { name: wanted.name.clone(), id: Uuid::random(&mut context.random), partitions, configs })
}

fn check_name(image: &Image, name: &str) -> Result<(), Refusal> {
    if name == METADATA_TOPIC {
        return Err(Refusal::invalid_request(format!("Creation of internal topic {name} is prohibited.")));
    }
    if image.topic(name).is_some() {
        return Err(Refusal::new(ErrorCode::TOPIC_ALREADY_EXISTS, format!("Topic '{name}' already exists.")));
    }
    validate_topic_name(name).map_err(|error| Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, error))?;
    if let Some(other) = lookalike(image, name) {
        let message = format!("Topic '{name}' collides with existing topic: {other}");
        return Err(Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, message));
    }
    Ok(())
}

/// A topic whose name differs only in `.` for `_`, which the names of metrics cannot tell apart.
///
/// Tries both characters at each position, and follows only the prefixes that some topic has, so it does not scan them all.
fn lookalike(image: &Image, name: &str) -> Option<String> {
    let is_in_use = |prefix: &String| image.topics_from(prefix).next().is_some_and(|it| it.name.starts_with(prefix));
    let mut parts = name.split(['.', '_']);
    let mut prefixes = vec![parts.next()?.to_owned()];
    for part in parts {
        let longer = prefixes.iter().flat_map(|prefix| ['.', '_'].map(|mark| format!("{prefix}{mark}{part}")));
        prefixes = longer.filter(is_in_use).collect();
    }
    prefixes.into_iter().find(|other| image.topic(other).is_some())
}

fn configs(wanted: &NewTopic) -> Result<Configs, Refusal> {
    let nulls: Vec<&str> = wanted.configs.iter().filter(|it| it.value.is_none()).map(|it| &*it.name).collect();
    if !nulls.is_empty() {
        let message = format!("Null value not supported for topic configs: {}", nulls.join(","));
        return Err(Refusal::new(ErrorCode::INVALID_CONFIG, message));
    }
    let configs =
        wanted.configs.iter().filter_map(|it| Some((it.name.to_string(), it.value.as_ref()?.to_string()))).collect();
    Scope::Topic.validate(&configs).map_err(|error| Refusal::new(ErrorCode::INVALID_CONFIG, error))?;
    Ok(configs)
}

fn partition_count(context: &Context<'_>, wanted: &NewTopic) -> i32 {
    if wanted.num_partitions == -1 { context.settings.num_partitions } else { wanted.num_partitions }
}

fn spread(context: &mut Context<'_>, wanted: &NewTopic) -> Result<Vec<Partition>, Refusal> {
    let factor = match wanted.replication_factor {
        -1 => context.settings.replication_factor(context.image),
        factor @ 1.. => factor,
        _ => {
            let message = "Replication factor must be larger than 0, or -1 to use the default value.";
            return Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, message));
        }
    };
    let count @ 1.. = partition_count(context, wanted) else {
        let message = "Number of partitions was set to an invalid non-positive value.";
        return Err(Refusal::new(ErrorCode::INVALID_PARTITIONS, message));
    };
    placement::spread(context, count as usize, factor as usize)
}

fn assign(image: &Image, wanted: &NewTopic) -> Result<Vec<Partition>, Refusal> {
    for (field, value) in
        [("replication factor", wanted.replication_factor.into()), ("numPartitions", wanted.num_partitions)]
    {
        if value != -1 {
            let message = format!("A manual partition assignment was specified, but {field} was not set to -1.");
            return Err(Refusal::invalid_request(message));
        }
    }
    let factor = wanted.assignments.first().map_or(0, |first| first.broker_ids.len());
    let mut partitions = BTreeMap::new();
    for assignment in &wanted.assignments {
        let index = assignment.partition_index;
        if partitions.insert(index, placement::assign(image, index, &assignment.broker_ids, factor)?).is_some() {
            return Err(bad_assignment(format!("Found multiple manual partition assignments for partition {index}")));
        }
    }
    if !partitions.keys().zip(0..).all(|(&index, expected)| index == expected) {
        return Err(bad_assignment("partitions should be a consecutive 0-based integer sequence"));
    }
    Ok(partitions.into_values().collect())
}

fn created(context: &Context<'_>, topic: &Topic) -> TopicResult {
    let config = |setting: Described| Config {
        name: (*setting.name).into(),
        value: setting.value.map(Into::into),
        read_only: setting.read_only,
        config_source: setting.source as i8,
        is_sensitive: false,
    };
    let bare = TopicResult { name: topic.name.clone(), topic_id: topic.id, ..Default::default() };
    if !context.authorizer.may(context.image, DescribeConfigs, Resource::Topic(&topic.name)) {
        return TopicResult { topic_config_error_code: ErrorCode::TOPIC_AUTHORIZATION_FAILED, ..bare };
    }
    TopicResult {
        num_partitions: topic.partitions.len() as i32,
        replication_factor: topic.partitions[0].replicas.len() as i16,
        configs: Some(context.settings.describe_topic(context.image, &topic.configs).into_iter().map(config).collect()),
        ..bare
    }
}

fn refused(wanted: &NewTopic, refusal: &Refusal) -> TopicResult {
    let (error_code, error_message) = Refusal::fields(Some(refusal));
    TopicResult { name: wanted.name.clone(), error_code, error_message, ..Default::default() }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::messages::create_topics::NewConfig;

    use super::super::fixture::{Cluster, assigned, counted};
    use super::*;

    fn create(cluster: &mut Cluster, topics: Vec<NewTopic>) -> Vec<ErrorCode> {
        let reply = cluster.run(CreateTopicsRequest { topics, ..Default::default() });
        reply.topics.iter().map(|topic| topic.error_code).collect()
    }

    #[test]
    fn a_topic_that_cannot_be_leaves_no_trace() {
        let configured = |value: Option<&str>| NewTopic {
            configs: vec![NewConfig { name: "retention.ms".into(), value: value.map(Into::into) }],
            ..counted("t", 1, 1)
        };
        let mut gapped = assigned("t", &[&[1], &[1]]);
        gapped.assignments[1].partition_index = 2;
        for (wanted, expected) in [
            (counted("a.b_c", 0, 0), ErrorCode::TOPIC_ALREADY_EXISTS),
            (counted("a_b.c", 1, 1), ErrorCode::INVALID_TOPIC_EXCEPTION),
            (counted("a/b", 1, 1), ErrorCode::INVALID_TOPIC_EXCEPTION),
            (counted(METADATA_TOPIC, 1, 1), ErrorCode::INVALID_REQUEST),
            (counted("t", 0, 1), ErrorCode::INVALID_PARTITIONS),
            (counted("t", i32::MAX, 1), ErrorCode::POLICY_VIOLATION),
            (counted("t", 10_000, 1), ErrorCode::POLICY_VIOLATION),
            (counted("t", 0, -2), ErrorCode::INVALID_REPLICATION_FACTOR),
            (counted("t", 1, 3), ErrorCode::INVALID_REPLICATION_FACTOR),
            (configured(None), ErrorCode::INVALID_CONFIG),
            (configured(Some("long")), ErrorCode::INVALID_CONFIG),
            (NewTopic { num_partitions: 1, ..assigned("t", &[&[1]]) }, ErrorCode::INVALID_REQUEST),
            (assigned("t", &[&[]]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
            (assigned("t", &[&[9]]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
            (assigned("t", &[&[1, 1]]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
            (assigned("t", &[&[1], &[1, 2]]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
            (gapped, ErrorCode::INVALID_REPLICA_ASSIGNMENT),
        ] {
            let mut cluster = Cluster::of(2).with_topic("a.b_c", &[&[1]]);
            let before = cluster.image.clone();
            assert_eq!(create(&mut cluster, vec![wanted.clone()]), [expected], "{wanted:?}");
            assert_eq!(cluster.image, before);
        }
    }

    #[test]
    fn a_repeated_name_is_answered_once_and_spoils_no_other() {
        let mut cluster = Cluster::of(1).with_topic("b.cd", &[&[1]]);
        let codes = create(&mut cluster, vec![counted("a", 1, 1), counted("b_c", -1, -1), counted("a", 2, 1)]);
        assert_eq!(codes, [ErrorCode::INVALID_REQUEST, ErrorCode::NONE]);
        assert!(cluster.image.topic("a").is_none());
        assert_eq!(cluster.leadership("b_c"), (Some(1), 0, vec![1]));
    }

    #[test]
    fn validating_creates_nothing() {
        let mut cluster = Cluster::of(1);
        let request = CreateTopicsRequest { topics: vec![counted("t", 2, 1)], validate_only: true, timeout_ms: 0 };
        assert_eq!(cluster.run(request).topics[0].num_partitions, 2);
        assert!(cluster.image.topic("t").is_none());
    }

    #[test]
    fn leaders_are_spread_evenly() {
        let mut cluster = Cluster::of(3);
        create(&mut cluster, vec![counted("t", 9, 2)]);
        let led = super::super::tally(cluster.image.topic("t").unwrap().partitions.iter().map(|it| it.leader));
        assert!(led.values().eq(&[3, 3, 3]));
    }
}
