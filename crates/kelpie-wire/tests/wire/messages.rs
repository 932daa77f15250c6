//! The codec, through the messages that use most of it.

use kelpie_wire::frame::{self, RequestFrame, SIZE_BYTES};
use kelpie_wire::messages::fetch::*;
use kelpie_wire::messages::metadata::{MetadataRequest, TopicQuery};
use kelpie_wire::messages::produce::ProduceRequest;
use kelpie_wire::{Bytes, DecodeError, Gap, LeaderEpoch, Message, Offset, Records, Uuid, Writer};

fn fetch_with_every_field() -> FetchRequest {
    let partition = FetchPartition {
        partition: 3,
        current_leader_epoch: Some(LeaderEpoch(4)),
        fetch_offset: Offset(5),
        last_fetched_epoch: Some(LeaderEpoch(6)),
        log_start_offset: Some(Offset(7)),
        partition_max_bytes: 8,
        replica_directory_id: Uuid([9; 16]),
        high_watermark: Offset(10),
    };
    FetchRequest {
        cluster_id: Some("cluster".into()),
        replica_id: 1,
        replica_state: ReplicaState { replica_id: 1, replica_epoch: 2 },
        topics: vec![FetchTopic { topic: "orders".into(), topic_id: Uuid([1; 16]), partitions: vec![partition] }],
        rack_id: "north".into(),
        ..FetchRequest::default()
    }
}

#[test]
fn a_field_survives_exactly_the_versions_that_have_it() {
    for version in FetchRequest::VERSIONS {
        let framed = frame::encode_request(&fetch_with_every_field(), version, 77, "test");
        let body = Bytes::from(framed).slice(SIZE_BYTES..);
        let mut frame = RequestFrame::parse(&body).unwrap();
        assert_eq!((frame.header.api_key, frame.header.correlation_id), (1, 77));

        let request: FetchRequest = frame.decode().unwrap();
        let (topic, partition) = (&request.topics[0], request.topics[0].partitions[0]);
        assert_eq!(partition.fetch_offset, Offset(5));
        assert_eq!(partition.current_leader_epoch.is_some(), version >= 9);
        assert_eq!(request.cluster_id.is_some(), version >= 12);
        assert_eq!(topic.topic == "orders", version <= 12);
        assert_eq!(topic.topic_id == Uuid::ZERO, version <= 12);
        assert_eq!(
            (request.replica_id, request.replica_state.replica_id),
            if version < 15 { (1, -1) } else { (-1, 1) }
        );
        assert_eq!(partition.high_watermark, Offset(if version >= 18 { 10 } else { i64::MAX }));
    }
}

#[test]
fn a_known_tag_in_a_version_that_lacks_it_is_refused() {
    let bytes = fetch_with_every_field().to_bytes(18).into();
    assert_eq!(FetchRequest::from_bytes(&bytes, 17), Err(DecodeError::TagTooEarly { tag: 1, version: 17 }));
}

#[test]
fn null_is_refused_and_never_written_before_its_version() {
    let null = Bytes::from_static(&[0xff; 4]);
    assert_eq!(MetadataRequest::from_bytes(&null, 0), Err(DecodeError::UnexpectedNull));
    assert_eq!(MetadataRequest::from_bytes(&null, 1).unwrap().topics, None);
    assert_eq!(MetadataRequest::default().to_bytes(0), [0; 4]);
}

#[test]
fn deferred_records_leave_a_gap_that_completes_the_same_frame() {
    let encode = |records, version| {
        let partitions = vec![PartitionData { records: Some(records), ..PartitionData::default() }];
        let responses = vec![TopicResponse { partitions, ..TopicResponse::default() }];
        let response = FetchResponse { responses, ..FetchResponse::default() };
        frame::encode_response::<FetchRequest>(Writer::default(), &response, version, 1)
    };
    for version in FetchRequest::VERSIONS {
        let mut deferred = encode(Records::Deferred(300), version);
        let [Gap { at, len: 300 }] = deferred.gaps[..] else { panic!("{:?}", deferred.gaps) };
        deferred.bytes.splice(at..at, [7; 300]);
        assert_eq!(deferred.bytes, encode(Records::Bytes(vec![7; 300].into()), version).bytes);
    }
}

#[test]
fn a_count_is_believed_only_as_far_as_the_frame_and_the_budget_go() {
    let two_billion = Bytes::from(i32::MAX.to_be_bytes().to_vec());
    assert_eq!(MetadataRequest::from_bytes(&two_billion, 1), Err(DecodeError::Truncated));

    // Each empty name takes two bytes to send and far more to hold.
    let count = (8 << 20) / size_of::<TopicQuery>() + 1;
    let empty_names = [&(count as i32).to_be_bytes()[..], &vec![0; 2 * count]].concat().into();
    assert_eq!(MetadataRequest::from_bytes(&empty_names, 1), Err(DecodeError::OverBudget));
}

#[test]
fn damaged_requests_give_errors_and_never_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..20_000 {
        let version = random.i16(FetchRequest::VERSIONS);
        let mut bytes = fetch_with_every_field().to_bytes(version);
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        let bytes = Bytes::from(bytes);
        refused += usize::from(FetchRequest::from_bytes(&bytes, version).is_err());
        refused += usize::from(ProduceRequest::from_bytes(&bytes, version).is_err());
    }
    assert!(refused > 10_000, "only {refused} were refused");
}
