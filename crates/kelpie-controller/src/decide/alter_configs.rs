//! AlterConfigs v0-v2, which replaces a resource's settings, and IncrementalAlterConfigs v0-v1 (KIP-339), which edits
//! them. Either way a resource gets all of its changes or none.
//!
//! Topics, brokers and groups have settings here. Those of loggers are no decision, since each node keeps its own.

use std::collections::{BTreeSet, HashSet};

use kelpie_metadata::records::{ConfigRecord, Record};
use kelpie_metadata::{acl, validate_topic_name};
use kelpie_settings::{Configs, DEFAULT_MIN_ISR_CONFIG, Scope, meant_for_listener};
use kelpie_wire::messages::alter_configs::{self, AlterConfigsRequest, AlterConfigsResponse, ResourceResult};
use kelpie_wire::messages::incremental_alter_configs::{
    APPEND, Alteration, DELETE, IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse, Resource, SET,
    SUBTRACT,
};
use kelpie_wire::{ErrorCode, NodeId, Str};

use super::{Context, Decision, Operation, Refusal, tally};

/// What the alterations start from.
#[derive(Clone, Copy)]
enum Base {
    Nothing,
    PresentSettings,
}

impl Operation for IncrementalAlterConfigsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let (records, responses) = alter(context, &self.resources, Base::PresentSettings);
        let reply = IncrementalAlterConfigsResponse { throttle_time_ms: 0, responses };
        Decision::for_client(records, reply, self.validate_only)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let responses = self.resources.iter().map(|resource| result(resource, Some(refusal))).collect();
        IncrementalAlterConfigsResponse { throttle_time_ms: 0, responses }
    }
}

impl Operation for AlterConfigsRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let resources: Vec<_> = self.resources.iter().map(as_alterations).collect();
        let (records, responses) = alter(context, &resources, Base::Nothing);
        let reply = AlterConfigsResponse { throttle_time_ms: 0, responses };
        Decision::for_client(records, reply, self.validate_only)
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let responses = self.resources.iter().map(|it| result(&as_alterations(it), Some(refusal))).collect();
        AlterConfigsResponse { throttle_time_ms: 0, responses }
    }
}

fn as_alterations(resource: &alter_configs::Resource) -> Resource {
    let alter_configs::Resource { resource_type, resource_name, configs } = resource.clone();
    let set = |alter_configs::Config { name, value }| Alteration { name, config_operation: SET, value };
    Resource { resource_type, resource_name, configs: configs.into_iter().map(set).collect() }
}

fn alter(context: &Context<'_>, resources: &[Resource], base: Base) -> (Vec<Record>, Vec<ResourceResult>) {
    let counts = tally(resources.iter().map(|resource| (resource.resource_type, &resource.resource_name)));
    let (mut records, mut results) = (Vec::new(), Vec::new());
    for resource in resources {
        let plan = match counts[&(resource.resource_type, &resource.resource_name)] {
            1 => plan(context, resource, base),
            _ => Err(Refusal::invalid_request("Each resource must appear at most once.")),
        };
        results.push(result(resource, plan.as_ref().err()));
        records.extend(plan.unwrap_or_default());
    }
    (records, results)
}

/// The checks come in Kafka's order, in which a bad value is found before a missing topic.
fn plan(context: &Context<'_>, resource: &Resource, base: Base) -> Result<Vec<Record>, Refusal> {
    check_form(&resource.configs)?;
    let guarded = acl::Resource::of_settings(resource.resource_type, &resource.resource_name);
    context.authorizer.require(context.image, acl::Operation::AlterConfigs, guarded).map_err(Refusal::denied)?;
    let (scope, present) = find(context, resource)?;
    let nothing = Configs::new();
    let before = present.unwrap_or(&nothing);

    let mut after = match base {
        // No client sees the topic's own default, so none could give it again.
        Base::Nothing => before.clone().into_iter().filter(|(name, _)| name == DEFAULT_MIN_ISR_CONFIG).collect(),
        Base::PresentSettings => before.clone(),
    };
    for alteration in &resource.configs {
        apply(scope, alteration, &mut after)?;
    }
    let check_change = |()| match scope {
        Scope::Topic => context.settings.check_tiering(context.image, before, &after),
        Scope::Group => context.settings.check_group(context.image, before, &after),
        Scope::Broker => Ok(()),
    };
    let mut checked = after.clone();
    checked.retain(|name, value| scope.knows(name) || before.get(name) != Some(value));
    scope.validate(&checked).and_then(check_change).map_err(|error| match scope {
        Scope::Topic | Scope::Group => Refusal::new(ErrorCode::INVALID_CONFIG, error),
        Scope::Broker => Refusal::invalid_request(error),
    })?;
    if scope == Scope::Broker {
        refuse_misspelt_listeners(context, after.keys().filter(|name| !before.contains_key(*name)))?;
    }
    if scope == Scope::Group {
        refuse_unusable_dead_letter_topic(context, before, &after)?;
    }
    if scope == Scope::Topic && present.is_none() {
        let message = format!("The topic '{}' does not exist.", resource.resource_name);
        return Err(Refusal::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message));
    }

    let removed = before.keys().filter(|name| !after.contains_key(*name));
    let changed = after.keys().filter(|name| before.get(*name) != after.get(*name));
    let record = |name: &String| ConfigRecord {
        resource_type: resource.resource_type,
        resource_name: resource.resource_name.clone(),
        name: name.as_str().into(),
        value: after.get(name).map(|value| Str::from(value.as_str())),
    };
    Ok(removed.chain(changed).map(record).map(Record::from).collect())
}

/// Any other slip makes a name that cannot be set at all. This one would be stored, and do nothing.
fn refuse_misspelt_listeners<'a>(
    context: &Context<'_>,
    mut names: impl Iterator<Item = &'a String>,
) -> Result<(), Refusal> {
    let of_brokers = context.image.brokers().flat_map(|broker| &broker.endpoints).map(|endpoint| &*endpoint.name);
    let of_controllers = context.settings.cluster.to_controllers.iter().map(|(name, _)| name.as_str());
    let listeners = Vec::from_iter(BTreeSet::from_iter(of_brokers.chain(of_controllers).map(str::to_lowercase)));
    match names.find_map(|name| Some((name, meant_for_listener(name, &listeners)?))) {
        Some((name, meant)) => Err(Refusal::invalid_request(format!("{name} is not a setting; did you mean {meant}?"))),
        None => Ok(()),
    }
}

/// No broker would write to it, so each of the group's failed records would be finished without a letter.
fn refuse_unusable_dead_letter_topic(context: &Context<'_>, before: &Configs, after: &Configs) -> Result<(), Refusal> {
    let share = &context.settings.groups.share;
    let [before, after] = [before, after].map(|configs| share.of_group(Some(configs)).dead_letter_topic);
    let Some(name) = after.filter(|name| before.as_ref() != Some(name)) else { return Ok(()) };
    validate_topic_name(&name).map_err(|error| Refusal::new(ErrorCode::INVALID_CONFIG, error))?;
    if share.allows_dead_letter_topic(&name) {
        return Ok(());
    }
    let message = format!(
        "{name} cannot be a dead-letter topic. Its name must not begin with '__', and must begin with '{}', which is \
         the controller's errors.deadletterqueue.topic.name.prefix.",
        share.dead_letter_prefix
    );
    Err(Refusal::new(ErrorCode::INVALID_CONFIG, message))
}

fn check_form(alterations: &[Alteration]) -> Result<(), Refusal> {
    if tally(alterations.iter().map(|alteration| &alteration.name)).len() < alterations.len() {
        return Err(Refusal::invalid_request("Error due to duplicate config keys"));
    }
    let is_null = |alteration: &&Alteration| alteration.value.is_none() && alteration.config_operation != DELETE;
    let nulls: Vec<&str> = alterations.iter().filter(is_null).map(|alteration| &*alteration.name).collect();
    if !nulls.is_empty() {
        return Err(Refusal::invalid_request(format!("Null value not supported for : {}", nulls.join(", "))));
    }
    Ok(())
}

/// The kind of resource, and its settings if the image has it.
fn find<'a>(context: &Context<'a>, resource: &Resource) -> Result<(Scope, Option<&'a Configs>), Refusal> {
    let (image, name) = (context.image, &*resource.resource_name);
    let refuse = |message: String| Err(Refusal::invalid_request(message));
    match resource.resource_type {
        ConfigRecord::TOPIC if name.is_empty() => refuse("Default topic resources are not allowed.".to_owned()),
        ConfigRecord::TOPIC => {
            validate_topic_name(name).map_err(|error| Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, error))?;
            Ok((Scope::Topic, image.topic(name).map(|topic| &topic.configs)))
        }
        ConfigRecord::BROKER if name.is_empty() && resource.configs.iter().any(|it| it.name.contains(".ssl.")) => {
            refuse("A key store is set on one broker at a time, which tries it first.".to_owned())
        }
        ConfigRecord::BROKER if name.is_empty() => Ok((Scope::Broker, image.broker_configs(None))),
        ConfigRecord::BROKER => match name.parse().map(NodeId) {
            Ok(id) if image.broker(id).is_some() || (context.is_controller)(id) => {
                Ok((Scope::Broker, image.broker_configs(Some(id))))
            }
            Ok(_) => {
                refuse(format!("Unexpected broker id, expected {}, but received {name}", context.settings.node_id))
            }
            Err(_) => refuse(format!("Node id must be an integer, but it is: {name}")),
        },
        ConfigRecord::GROUP if name.is_empty() => refuse("Default group resources are not allowed.".to_owned()),
        // An older controller would leave them out of its snapshots.
        ConfigRecord::GROUP if !image.has_kelpie_version(1) => {
            refuse("Groups can have settings once every node is upgraded.".to_owned())
        }
        ConfigRecord::GROUP => Ok((Scope::Group, image.group_configs(name))),
        ConfigRecord::BROKER_LOGGER => refuse("Loggers are changed with IncrementalAlterConfigs.".to_owned()),
        ConfigRecord::CLIENT_METRICS => refuse("Kelpie does not collect the metrics of clients.".to_owned()),
        other => refuse(format!("Unknown resource type {other}")),
    }
}

fn apply(scope: Scope, alteration: &Alteration, configs: &mut Configs) -> Result<(), Refusal> {
    let (name, operand) = (&*alteration.name, alteration.value.as_deref().unwrap_or_default());
    let list = |verb: &str| match scope.list_default(name) {
        Some(default) => Ok(configs.get(name).cloned().unwrap_or(default)),
        None => {
            let message = format!("Can't {verb} to key {name} because its type is not LIST.");
            Err(Refusal::new(ErrorCode::INVALID_CONFIG, message))
        }
    };
    let value = match alteration.config_operation {
        SET => operand.to_owned(),
        APPEND => join_unseen(items(&list("APPEND")?).chain(items(operand)), HashSet::new()),
        SUBTRACT => join_unseen(items(&list("SUBTRACT")?), items(operand).collect()),
        DELETE => {
            configs.remove(name);
            return Ok(());
        }
        other => return Err(Refusal::invalid_request(format!("Unknown operations type {other}"))),
    };
    // Appending can make a string that no request could carry, and that no record can.
    if value.len() > i16::MAX as usize {
        let message =
            "The configuration value cannot be added because it exceeds the maximum value size of 32767 bytes.";
        return Err(Refusal::new(ErrorCode::INVALID_CONFIG, message));
    }
    configs.insert(name.to_owned(), value);
    Ok(())
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn join_unseen<'a>(items: impl Iterator<Item = &'a str>, mut seen: HashSet<&'a str>) -> String {
    items.filter(|item| seen.insert(item)).collect::<Vec<_>>().join(",")
}

fn result(resource: &Resource, refusal: Option<&Refusal>) -> ResourceResult {
    let (error_code, error_message) = Refusal::fields(refusal);
    let Resource { resource_type, resource_name, .. } = resource;
    ResourceResult { error_code, error_message, resource_type: *resource_type, resource_name: resource_name.clone() }
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::records::{BrokerEndpoint, RegisterBrokerRecord};

    use super::super::fixture::Cluster;
    use super::*;

    fn resource(resource_type: i8, name: &str, alterations: &[(i8, &str, Option<&str>)]) -> Resource {
        let alteration = |&(config_operation, name, value): &(i8, &str, Option<&str>)| Alteration {
            name: name.into(),
            config_operation,
            value: value.map(Into::into),
        };
        Resource { resource_type, resource_name: name.into(), configs: alterations.iter().map(alteration).collect() }
    }

    fn topic(alterations: &[(i8, &str, Option<&str>)]) -> Resource {
        resource(ConfigRecord::TOPIC, "t", alterations)
    }

    fn alter(cluster: &mut Cluster, resources: Vec<Resource>) -> ErrorCode {
        cluster.run(IncrementalAlterConfigsRequest { resources, validate_only: false }).responses[0].error_code
    }

    fn set_on_topic(cluster: &Cluster) -> String {
        cluster.image.topic("t").unwrap().configs.iter().map(|(name, value)| format!("{name}={value};")).collect()
    }

    #[test]
    fn alterations_build_on_one_another_and_the_older_request_replaces_them() {
        let mut cluster = Cluster::of(1).with_topic("t", &[&[1]]);
        for (alteration, expected) in [
            ((APPEND, "cleanup.policy", Some("compact,delete")), "cleanup.policy=delete,compact;"),
            ((SUBTRACT, "cleanup.policy", Some("delete")), "cleanup.policy=compact;"),
            ((SET, "flush.ms", Some("5")), "cleanup.policy=compact;flush.ms=5;"),
            ((DELETE, "cleanup.policy", None), "flush.ms=5;"),
            ((DELETE, "no.such.setting", None), "flush.ms=5;"),
        ] {
            assert_eq!(alter(&mut cluster, vec![topic(&[alteration])]), ErrorCode::NONE);
            assert_eq!(set_on_topic(&cluster), expected);
        }
        let configs = vec![alter_configs::Config { name: "segment.ms".into(), value: Some("9".into()) }];
        let whole = alter_configs::Resource { resource_type: ConfigRecord::TOPIC, resource_name: "t".into(), configs };
        cluster.run(AlterConfigsRequest { resources: vec![whole], validate_only: false });
        assert_eq!(set_on_topic(&cluster), "segment.ms=9;");
    }

    #[test]
    fn a_broker_takes_the_synonyms_of_topic_settings() {
        let mut cluster = Cluster::of(1);
        for (name, id) in [("", None), ("1", Some(NodeId(1)))] {
            alter(&mut cluster, vec![resource(ConfigRecord::BROKER, name, &[(SET, "log.roll.ms", Some("5"))])]);
            assert_eq!(cluster.image.broker_configs(id).unwrap()["log.roll.ms"], "5");
        }
    }

    #[test]
    fn a_refusal_names_every_setting_that_it_refuses() {
        let unknown = Vec::from_iter((0..100).map(|number| format!("no.such.broker.setting.{number}")));
        let mut alterations = Vec::from_iter(unknown.iter().map(|name| (SET, &**name, Some("1"))));
        alterations.extend(["num.io.threads", "num.replica.fetchers", "node.id"].map(|name| (SET, name, Some("0"))));
        let good = (SET, "log.cleaner.threads", Some("2"));
        let resources = vec![resource(ConfigRecord::BROKER, "", &[&alterations[..], &[good]].concat())];
        let response = Cluster::of(1).run(IncrementalAlterConfigsRequest { resources, validate_only: false });
        let message = response.responses[0].error_message.clone().unwrap();
        assert!(message.starts_with("Cannot update these configs dynamically: ["), "{message}");
        assert!(
            alterations.iter().all(|(_, name, _)| message.contains(name)) && !message.contains(good.1),
            "{message}"
        );
    }

    #[test]
    fn a_groups_settings_keep_within_the_brokers_bounds() {
        let (session, heartbeat) = ("consumer.session.timeout.ms", "consumer.heartbeat.interval.ms");
        let mut cluster = Cluster::of(1);
        let lowered = [("group.consumer.min.session.timeout.ms".into(), "6000".into())];
        cluster.settings = kelpie_settings::Settings::new(lowered).unwrap().0;
        let group = |alteration| vec![resource(ConfigRecord::GROUP, "g", &[alteration])];
        for (alteration, expected) in [
            ((SET, session, Some("5999")), ErrorCode::INVALID_CONFIG),
            ((SET, session, Some("60001")), ErrorCode::INVALID_CONFIG),
            ((SET, session, Some("soon")), ErrorCode::INVALID_CONFIG),
            ((SET, session, Some("6000")), ErrorCode::NONE),
            ((SET, heartbeat, Some("6000")), ErrorCode::INVALID_CONFIG),
            ((DELETE, session, None), ErrorCode::NONE),
            ((SET, heartbeat, Some("6000")), ErrorCode::NONE),
            ((SET, session, Some("6000")), ErrorCode::INVALID_CONFIG),
            ((DELETE, heartbeat, None), ErrorCode::NONE),
        ] {
            assert_eq!(alter(&mut cluster, group(alteration)), expected, "{alteration:?}");
        }
        assert_eq!(cluster.image.configured_groups().count(), 0);
        assert_eq!(alter(&mut Cluster::outdated(1), group((SET, session, Some("50000")))), ErrorCode::INVALID_REQUEST);
    }

    #[test]
    fn a_dead_letter_topic_that_could_never_get_a_letter_is_refused() {
        for (prefix, name, is_taken) in [
            ("dlq.", "dlq.jobs", true),
            ("dlq.", "", true),
            ("dlq.", "jobs-dead", false),
            ("dlq.", "dlq.a b", false),
            ("", "jobs-dead", true),
            ("", "__consumer_offsets", false),
        ] {
            let mut cluster = Cluster::of(1);
            cluster.settings.groups.share.dead_letter_prefix = prefix.into();
            let group = resource(ConfigRecord::GROUP, "g", &[(SET, "errors.deadletterqueue.topic.name", Some(name))]);
            let expected = if is_taken { ErrorCode::NONE } else { ErrorCode::INVALID_CONFIG };
            assert_eq!(alter(&mut cluster, vec![group]), expected, "{name}");
        }
    }

    #[test]
    fn a_near_miss_of_a_listeners_name_is_refused() {
        let mut cluster = Cluster::of(1);
        let end_points = vec![BrokerEndpoint { name: "CLIENTS".into(), ..Default::default() }];
        cluster
            .image
            .apply(RegisterBrokerRecord { broker_id: NodeId(2), end_points, ..Default::default() }.into())
            .unwrap();
        for (listener, expected) in
            [("clients", ErrorCode::NONE), ("others", ErrorCode::NONE), ("cleints", ErrorCode::INVALID_REQUEST)]
        {
            let name = format!("listener.name.{listener}.max.connections");
            let resources = vec![resource(ConfigRecord::BROKER, "", &[(SET, &name, Some("5"))])];
            assert_eq!(alter(&mut cluster, resources), expected, "{listener}");
        }
    }

    #[test]
    fn a_refused_resource_gets_none_of_its_changes() {
        let good = (SET, "retention.ms", Some("1"));
        let replicas = (0..6000).map(|partition| format!("{partition}:1")).collect::<Vec<_>>().join(",");
        let overlong = (APPEND, "leader.replication.throttled.replicas", Some(&*replicas));
        for (resources, expected) in [
            (vec![topic(&[good, (SET, "compression.type", Some("zip"))])], ErrorCode::INVALID_CONFIG),
            (vec![topic(&[good, (APPEND, "flush.ms", Some("1"))])], ErrorCode::INVALID_CONFIG),
            (vec![topic(&[good, overlong])], ErrorCode::INVALID_CONFIG),
            (vec![topic(&[good, (SET, "flush.ms", None)])], ErrorCode::INVALID_REQUEST),
            (vec![topic(&[good, (9, "flush.ms", Some("1"))])], ErrorCode::INVALID_REQUEST),
            (vec![topic(&[good, good])], ErrorCode::INVALID_REQUEST),
            (vec![topic(&[good]), topic(&[good])], ErrorCode::INVALID_REQUEST),
            (vec![resource(ConfigRecord::TOPIC, "other", &[good])], ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
            (vec![resource(ConfigRecord::TOPIC, "a/b", &[good])], ErrorCode::INVALID_TOPIC_EXCEPTION),
            (vec![resource(ConfigRecord::BROKER, "2", &[])], ErrorCode::INVALID_REQUEST),
            (vec![resource(ConfigRecord::BROKER, "1", &[(SET, "node.id", Some("2"))])], ErrorCode::INVALID_REQUEST),
            (vec![resource(ConfigRecord::GROUP, "", &[])], ErrorCode::INVALID_REQUEST),
            (vec![resource(ConfigRecord::GROUP, "g", &[good])], ErrorCode::INVALID_CONFIG),
            (vec![resource(ConfigRecord::CLIENT_METRICS, "m", &[])], ErrorCode::INVALID_REQUEST),
        ] {
            let mut cluster = Cluster::of(1).with_topic("t", &[&[1]]);
            let before = cluster.image.clone();
            assert_eq!(alter(&mut cluster, resources.clone()), expected, "{resources:?}");
            assert_eq!(cluster.image, before);
        }
    }
}
