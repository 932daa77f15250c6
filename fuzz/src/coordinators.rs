//! The records of the three coordinators, and the patterns that clients send them.

use std::time::{Duration, Instant};

use kelpie_coordinator::{Coordinator, Entry, Now, Step};
use kelpie_groups::{Client, Groups};
use kelpie_metadata::records::TopicRecord;
use kelpie_metadata::{Image, Partition};
use kelpie_share::ShareStates;
use kelpie_transactions::{Filter, Transactions};
use kelpie_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use kelpie_wire::messages::list_groups::ListGroupsRequest;
use kelpie_wire::messages::list_transactions::ListTransactionsRequest;
use kelpie_wire::messages::share_group_heartbeat::ShareGroupHeartbeatRequest;
use kelpie_wire::messages::streams_group_heartbeat::{StreamsGroupHeartbeatRequest, Subtopology, Topology};
use kelpie_wire::schema::MessageSchema;
use kelpie_wire::{Bytes, ErrorCode, LeaderEpoch, Message, Str, Timestamp, Uuid};

use crate::settings::DEFAULTS;
use crate::{Target, pieces, sample};

/// Keys and values in turn, where an empty value is a tombstone. A coordinator that loads them must serve and expire
/// them, and be able to load what it writes meanwhile.
pub const COORDINATORS: Target = Target { check, seeds };

/// The pattern of a subscription, or of a listing of transactions.
pub const PATTERNS: Target = Target { check: pattern, seeds: pattern_seeds };

/// A heartbeat of a streams group, whose topology may be anything.
pub const TOPOLOGIES: Target = Target { check: topology, seeds: topology_seeds };

/// The type of each key, in the order of [`kelpie_groups::schemas`].
const GROUP_TYPES: [i16; 20] = [1, 2, 3, 5, 6, 7, 8, 10, 11, 12, 13, 14, 15, 16, 17, 19, 20, 21, 22, 23];
const CLIENT: Client<'_> = Client { id: "c", host: "/127.0.0.1", version: 1 };
const NOW: Timestamp = Timestamp(1 << 40);

fn check(input: &[u8]) -> Option<()> {
    let pieces = Vec::from_iter(pieces::split(input).map(Bytes::copy_from_slice));
    let entry =
        |[key, value]: &[Bytes; 2]| Entry { key: key.clone(), value: (!value.is_empty()).then(|| value.clone()) };
    let entries = Vec::from_iter(pieces.as_chunks().0.iter().map(entry));
    let groups = host(
        &entries,
        || Groups::new(DEFAULTS.groups.clone()),
        |groups, step| {
            for group in groups.list(&ListGroupsRequest::default()) {
                groups.describe(&group.group_id, 6);
                groups.describe_consumer(&group.group_id, step);
                groups.describe_share(&group.group_id, step.image);
                groups.describe_streams(&group.group_id, true, step.image);
                groups.streams_heartbeat(&stream_thread(&group.group_id), CLIENT, step);
                let (group_id, subscribed_topic_names) = (group.group_id, Some(vec!["a".into()]));
                let joining = ShareGroupHeartbeatRequest {
                    group_id,
                    member_id: "b".into(),
                    subscribed_topic_names,
                    ..Default::default()
                };
                groups.share_heartbeat(&joining, CLIENT, step);
            }
            groups.consumer_heartbeat(&joining("a"), CLIENT, &|_| true, step);
        },
    );
    let transactions = host(
        &entries,
        || Transactions::new(DEFAULTS.transactions.clone()),
        |transactions, step| {
            let all = Filter::new(&ListTransactionsRequest::default()).expect("it has no pattern");
            for listed in transactions.list(&all, NOW) {
                transactions.describe(&listed.transactional_id);
            }
            for markers in std::mem::take(&mut step.effects) {
                transactions.markers_written(&markers, step);
            }
        },
    );
    let share_states = host(&entries, || ShareStates::new(1), ShareStates::snapshot_all);
    groups.or(transactions).or(share_states)
}

fn host<C: Coordinator>(
    entries: &[Entry],
    new: impl Fn() -> C,
    serve: impl Fn(&mut C, &mut Step<'_, C::Effect>),
) -> Option<()> {
    let mut coordinator = new();
    entries.iter().try_for_each(|entry| coordinator.replay(entry, None)).ok()?;
    let (image, mut random) = (image(), fastrand::Rng::with_seed(0));
    let (now, (writes, effects)) =
        (Now { instant: Instant::now(), wall: NOW, doubt: Duration::ZERO }, Default::default());
    let mut step = Step { now, image: &image, random: &mut random, max_write_bytes: 1 << 20, writes, effects };
    coordinator.begin(LeaderEpoch(1), &mut step);
    for wait in [Duration::from_secs(60), Duration::from_hours(30 * 24)] {
        serve(&mut coordinator, &mut step);
        step.now = Now { instant: now.instant + wait, wall: Timestamp(NOW.0 + wait.as_millis() as i64), ..now };
        coordinator.tick(&mut step);
    }
    let mut successor = new();
    for entry in entries.iter().chain(step.writes.iter().flat_map(|write| &write.entries)) {
        successor.replay(entry, None).expect("it was loaded or written before");
    }
    Some(())
}

/// Has the topic that samples refer to.
fn image() -> Image {
    let (mut image, topic_id) = (Image::default(), Uuid(1_u128.to_be_bytes()));
    let partitions = (0..3).map(|index| Partition::default().record(topic_id, index));
    for record in [TopicRecord { name: "a".into(), topic_id }.into()].into_iter().chain(partitions) {
        image.apply(record).expect("they follow");
    }
    image
}

fn joining(pattern: &str) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest {
        group_id: "a".into(),
        member_id: "b".into(),
        rebalance_timeout_ms: 1000,
        subscribed_topic_regex: Some(pattern.into()),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    }
}

/// Its topology is older than a sample's, so that the group goes on with the one that it has loaded.
fn stream_thread(group_id: &Str) -> StreamsGroupHeartbeatRequest {
    let subtopology = Subtopology { subtopology_id: "a".into(), source_topics: vec!["a".into()], ..Default::default() };
    StreamsGroupHeartbeatRequest {
        group_id: group_id.clone(),
        member_id: "b".into(),
        rebalance_timeout_ms: 1000,
        topology: Some(Topology { epoch: 0, subtopologies: vec![subtopology] }),
        active_tasks: Some(Vec::new()),
        standby_tasks: Some(Vec::new()),
        warmup_tasks: Some(Vec::new()),
        ..Default::default()
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let (groups, transactions) = (kelpie_groups::schemas(), kelpie_transactions::schemas());
    assert_eq!(groups.len(), 2 * GROUP_TYPES.len(), "a type of record is left out");
    let prefixed = |prefix: i16, schema: &MessageSchema, version| {
        [&prefix.to_be_bytes()[..], &sample::message(schema, version)].concat()
    };
    let mut entries = Vec::new();
    let share_states = kelpie_share::schemas();
    let others = [&transactions, &share_states].into_iter().flat_map(|schemas| schemas.as_chunks().0.iter().zip(0..));
    for ([key, value], id) in groups.as_chunks().0.iter().zip(GROUP_TYPES).chain(others) {
        entries.extend(value.versions.clone().map(|version| [prefixed(id, key, 0), prefixed(version, value, version)]));
    }
    let of_types = |is_wanted: fn(u8) -> bool| {
        Vec::from_iter(entries.iter().filter(|[key, _]| is_wanted(key[1])).flatten().cloned())
    };
    let (consumer_group, share_group) = (of_types(|id| matches!(id, 3..=8 | 16)), of_types(|id| matches!(id, 10..=15)));
    let alone = entries.iter().map(|entry| pieces::join(entry));
    let deleted = entries.iter().map(|[key, _]| pieces::join(&[&consumer_group[..], &[key.clone(), vec![]]].concat()));
    let streams_group = of_types(|id| matches!(id, 17..=23));
    alone.chain(deleted).chain([&consumer_group, &share_group, &streams_group].map(|it| pieces::join(it))).collect()
}

fn topology(input: &[u8]) -> Option<()> {
    let request = StreamsGroupHeartbeatRequest::from_bytes(&Bytes::copy_from_slice(input), 1).ok()?;
    let mut settings = DEFAULTS.groups.clone();
    (settings.streams.initial_rebalance_delay, settings.streams.standby_replicas) = (Duration::ZERO, 1);
    host(
        &[],
        || Groups::new(settings.clone()),
        |groups, step| {
            groups.streams_heartbeat(&request, CLIENT, step);
            groups.streams_heartbeat(&stream_thread(&request.group_id), CLIENT, step);
            groups.describe_streams(&request.group_id, true, step.image);
        },
    )
}

fn topology_seeds() -> Vec<Vec<u8>> {
    let sample = sample::message(&MessageSchema::of::<StreamsGroupHeartbeatRequest>(), 1);
    vec![sample, stream_thread(&"a".into()).to_bytes(1)]
}

fn pattern(input: &[u8]) -> Option<()> {
    let pattern = str::from_utf8(input).ok()?;
    let listing = ListTransactionsRequest { transactional_id_pattern: Some(pattern.into()), ..Default::default() };
    let _ = Filter::new(&listing);
    let (image, mut random, (writes, effects)) = (image(), fastrand::Rng::with_seed(0), Default::default());
    let now = Now { instant: Instant::now(), wall: NOW, doubt: Duration::ZERO };
    let mut step = Step { now, image: &image, random: &mut random, max_write_bytes: 1 << 20, writes, effects };
    let mut groups = Groups::new(DEFAULTS.groups.clone());
    let code = groups.consumer_heartbeat(&joining(pattern), CLIENT, &|_| true, &mut step).error_code;
    assert!([ErrorCode::NONE, ErrorCode::INVALID_REGULAR_EXPRESSION].contains(&code), "{code:?}");
    (code == ErrorCode::NONE).then_some(())
}

fn pattern_seeds() -> Vec<Vec<u8>> {
    [r"a.*|^b+?$", r"(?i)(?P<n>[^\d_-]{1,3})(?:x)", r"\Qa.b\E[[:alpha:]]\x{41}\101", r"\p{Greek}\b\w"]
        .map(Vec::from)
        .into()
}
