//! What is wrong with a heartbeat whatever its group is like, and the limits on a topology.

use std::collections::BTreeSet;

use kelpie_metadata::{is_internal_topic, validate_topic_name};
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::streams_group_describe::{TaskIds, TaskOffset};
use kelpie_wire::messages::streams_group_heartbeat::{StreamsGroupHeartbeatRequest as Request, Subtopology, Topology};

use super::topics::MAX_INPUT_PARTITIONS;
use super::topology::repartition_counts;
use crate::consumer::Refusal;
use crate::progress::{AWAY, JOINING};

/// With the next, it bounds the work of counting partitions, which may take a round for each subtopology.
const MAX_SUBTOPOLOGIES: usize = 1000;
/// A topic counts each time that it is named.
const MAX_TOPICS: usize = 10_000;
/// Kafka Streams numbers its subtopologies. Every task is compared by this id.
const MAX_SUBTOPOLOGY_ID_BYTES: usize = 255;

/// Refuses a heartbeat that would be wrong for any group.
pub(crate) fn check_heartbeat(request: &Request) -> Result<(), Refusal> {
    let is_blank = |text: Option<&str>| text.is_some_and(|text| text.trim().is_empty());
    let (epoch, is_joining) = (request.member_epoch, request.member_epoch == JOINING);
    let tasks = [&request.active_tasks, &request.standby_tasks, &request.warmup_tasks].map(Option::as_deref);
    let offsets = [&request.task_offsets, &request.task_end_offsets].map(|list| list.as_deref().unwrap_or_default());
    let mut subtopologies = request.topology.iter().flat_map(|topology| &topology.subtopologies);
    let has_patterns = subtopologies.any(|subtopology| !subtopology.source_topic_regex.is_empty());
    let tags = request.client_tags.as_deref().unwrap_or_default();
    let faults = [
        (has_patterns, "A streams group cannot name its source topics by a pattern."),
        (is_blank(Some(&request.member_id)), "The member id is empty."),
        (is_blank(Some(&request.group_id)), "The group id is empty."),
        (is_blank(request.instance_id.as_deref()), "The instance id is empty."),
        (is_blank(request.rack_id.as_deref()), "The rack id is empty."),
        (is_joining && request.rebalance_timeout_ms == -1, "A member that joins must give its rebalance timeout."),
        (is_joining && tasks != [Some(&[][..]); 3], "A member that joins must give empty lists of tasks."),
        (is_joining != request.topology.is_some(), "A member gives its topology when it joins, and only then."),
        (epoch == AWAY && request.instance_id.is_none(), "Only a member with an instance id can leave for a while."),
        (epoch < AWAY, "The member epoch is below -2."),
        (tasks.contains(&None) && tasks != [None; 3], "A member gives all three lists of tasks, or none."),
        (!tasks.into_iter().flatten().all(are_within_limits), "No topology can have these tasks."),
        (!offsets.into_iter().all(are_distinct), "The task offsets name a task twice, or too many tasks."),
        (has_repeats(tags.iter().map(|tag| &tag.key)), "A client tag is given twice."),
    ];
    if let Some((_, reason)) = faults.into_iter().find(|&(applies, _)| applies) {
        return Err(Refusal::new(ErrorCode::INVALID_REQUEST, reason));
    }
    let invalid = |reason: String| Refusal { code: ErrorCode::STREAMS_INVALID_TOPOLOGY, reason: Some(reason.into()) };
    request.topology.as_ref().map_or(Ok(()), check_topology).map_err(invalid)
}

fn are_within_limits(tasks: &[TaskIds]) -> bool {
    tasks.iter().all(|ids| ids.subtopology_id.len() <= MAX_SUBTOPOLOGY_ID_BYTES)
        && tasks.iter().map(|ids| ids.partitions.len()).sum::<usize>() <= MAX_INPUT_PARTITIONS
}

fn are_distinct(offsets: &[TaskOffset]) -> bool {
    offsets.len() <= MAX_INPUT_PARTITIONS && !has_repeats(offsets.iter().map(|it| (it.partition, &it.subtopology_id)))
}

fn has_repeats<T: Ord>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.any(|item| !seen.insert(item))
}

fn check_topology(Topology { epoch, subtopologies }: &Topology) -> Result<(), String> {
    if *epoch < 0 {
        return Err("The topology's epoch is negative.".into());
    } else if subtopologies.len() > MAX_SUBTOPOLOGIES {
        return Err(format!("A topology may have {MAX_SUBTOPOLOGIES} subtopologies at most."));
    } else if subtopologies.iter().flat_map(Subtopology::topics).count() > MAX_TOPICS {
        return Err(format!("A topology may name {MAX_TOPICS} topics at most."));
    } else if subtopologies.iter().any(|it| it.subtopology_id.len() > MAX_SUBTOPOLOGY_ID_BYTES) {
        return Err(format!("A subtopology's id may have {MAX_SUBTOPOLOGY_ID_BYTES} bytes at most."));
    } else if has_repeats(subtopologies.iter().map(|it| &it.subtopology_id)) {
        return Err("Two subtopologies have the same id.".into());
    }
    for subtopology in subtopologies {
        check_subtopology(subtopology).map_err(|flaw| format!("Subtopology {} {flaw}.", subtopology.subtopology_id))?;
    }
    match repartition_counts(&Vec::from_iter(subtopologies), |_| Some(1)) {
        Ok(_) => Ok(()),
        Err(topic) => Err(format!("No source topic leads to repartition topic {topic}, so it has no partition count.")),
    }
}

/// The error goes on from the subtopology's name.
fn check_subtopology(subtopology: &Subtopology) -> Result<(), String> {
    let Subtopology { source_topics, state_changelog_topics: changelogs, repartition_source_topics: shuffled, .. } =
        subtopology;
    let is_outside = |indexes: &[i16], len| indexes.iter().any(|&at| !usize::try_from(at).is_ok_and(|at| at < len));
    let has_bad_index = subtopology.copartition_groups.iter().any(|group| {
        is_outside(&group.source_topics, source_topics.len())
            || is_outside(&group.repartition_source_topics, shuffled.len())
    });
    // Kafka fails on each of these repeats, and must be able to serve a group that we have made.
    let repeats = [changelogs, shuffled].into_iter().any(|topics| {
        has_repeats(topics.iter().map(|topic| &topic.name))
            || topics.iter().any(|topic| has_repeats(topic.topic_configs.iter().map(|config| &config.key)))
    });
    if let Some(name) = subtopology.topics().find(|name| is_internal_topic(name)) {
        Err(format!("uses {name}, which is one of the brokers' own topics"))
    } else if let Some(name) = subtopology.topics().find(|name| validate_topic_name(name).is_err()) {
        Err(format!("names the topic {name:.249}, which is not a valid name"))
    } else if subtopology.inputs().next().is_none() {
        Err("reads no topic".into())
    } else if let Some(topic) = changelogs.iter().find(|topic| topic.partitions != 0) {
        Err(format!("gives changelog {} a partition count, which only the coordinator may", topic.name))
    } else if let Some(topic) = shuffled.iter().find(|topic| topic.partitions < 0) {
        Err(format!("gives repartition topic {} a negative partition count", topic.name))
    } else if has_bad_index {
        Err("has a copartition group with an index outside its lists of topics".into())
    } else if repeats {
        Err("lists an internal topic twice, or a setting of one".into())
    } else {
        Ok(())
    }
}
