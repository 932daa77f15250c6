//! Reading, writing and validating record batches.

use std::io::Write;

use kelpie_wire::batch::*;
use kelpie_wire::{Bytes, Offset, Timestamp};

fn rules() -> Rules {
    Rules {
        max_batch_bytes: 1 << 20,
        max_record_bytes: usize::MAX,
        compression: None,
        append_time: None,
        timestamps: Timestamp(0)..=Timestamp(1000),
        keys_required: false,
        zstd_allowed: true,
    }
}

/// Records large enough to span several blocks in every codec.
fn batch(codec: Codec, times: &[i64]) -> Batch {
    let mut builder = BatchBuilder::default();
    for &time in times {
        builder.push(Timestamp(time), None, Some(format!("at {time}").repeat(8000).as_bytes()));
    }
    builder.finish_compressed(codec.into())
}

fn changed(mut batch: Batch, change: impl FnOnce(&mut Batch)) -> Batch {
    change(&mut batch);
    batch.seal();
    batch
}

fn check(batch: &Batch, rules: &Rules) -> Result<Batch, Refusal> {
    validate(batch.to_vec().into(), rules)
}

#[test]
fn a_good_batch_is_stored_as_it_came() {
    for codec in Codec::ALL {
        let sent = batch(codec, &[100, 300, 200]);
        assert_eq!(check(&sent, &rules()).as_ref(), Ok(&sent));
        let read: Vec<_> = sent.records().unwrap().iter().map(|record| (record.offset.0, record.timestamp.0)).collect();
        assert_eq!(read, [(0, 100), (1, 300), (2, 200)]);
    }
}

#[test]
fn any_codec_can_be_changed_into_any_other() {
    for from in Codec::ALL {
        for to in Codec::ALL {
            let sent = batch(from, &[100, 300]);
            let stored = check(&sent, &Rules { compression: Some(to.into()), ..rules() }).unwrap();
            assert_eq!((stored.header.attributes.codec(), stored.verify()), (Ok(to), Ok(())));
            assert_eq!(stored.records(), sent.records());
        }
    }
}

#[test]
fn a_batch_that_outgrows_the_limit_when_recompressed_is_too_large() {
    let rules = Rules { compression: Some(Codec::None.into()), max_batch_bytes: 10_000, ..rules() };
    assert_eq!(check(&batch(Codec::Gzip, &[100]), &rules), Err(Refusal::TooLarge { limit_bytes: 10_000 }));
}

#[test]
fn the_largest_timestamp_is_repaired_or_replaced() {
    let lying = changed(batch(Codec::Lz4, &[100, 300, 200]), |batch| batch.header.max_timestamp = Timestamp(7));
    assert_eq!(check(&lying, &rules()), Ok(batch(Codec::Lz4, &[100, 300, 200])));

    let stamped = check(&lying, &Rules { append_time: Some(Timestamp(5000)), ..rules() }).unwrap();
    assert_eq!(stamped.verify(), Ok(()));
    assert!(stamped.records().unwrap().iter().all(|record| record.timestamp == Timestamp(5000)));
}

#[test]
fn each_record_that_breaks_a_rule_is_named() {
    let blamed = |batch: &Batch, rules: &Rules| match check(batch, rules) {
        Err(Refusal::Records(faults)) => faults.iter().map(|(index, _)| *index).collect::<Vec<_>>(),
        other => panic!("{other:?}"),
    };
    assert_eq!(blamed(&batch(Codec::None, &[5, 1001, -1, 2000]), &rules()), [1, 3]);
    assert_eq!(blamed(&batch(Codec::None, &[5]), &Rules { keys_required: true, ..rules() }), [0]);
    assert_eq!(blamed(&batch(Codec::Zstd, &[5, 500]), &Rules { max_record_bytes: 40_000, ..rules() }), [1]);

    let twice = changed(batch(Codec::None, &[5]), |batch| {
        batch.body = batch.body.repeat(2).into();
        (batch.header.record_count, batch.header.last_offset_delta) = (2, 1);
    });
    assert_eq!(check(&twice, &rules()), Err(Refusal::Records(vec![(1, BadRecord::OffsetDelta(0))])));
}

#[test]
fn a_compressed_body_that_lacks_its_end_is_refused() {
    for codec in Codec::ALL {
        for missing in [1, 4] {
            let cut = changed(batch(codec, &[100]), |batch| batch.body.truncate(batch.body.len() - missing));
            assert!(matches!(check(&cut, &rules()), Err(Refusal::Unreadable(_))), "{codec:?} less {missing}");
        }
    }
}

#[test]
fn raw_snappy_is_read_unless_it_claims_the_impossible() {
    let plain = batch(Codec::None, &[100]);
    let snappy = |body: Vec<u8>| changed(batch(Codec::Snappy, &[100]), |batch| batch.body = body.into());
    assert_eq!(snappy(snap::raw::Encoder::new().compress_vec(&plain.body).unwrap()).records(), plain.records());

    let four_gibibytes = snappy(vec![0xff, 0xff, 0xff, 0xff, 0x0f]).records().unwrap_err();
    assert_eq!(four_gibibytes, BatchError::Decompression("a snappy block claims an impossible size".into()));
}

#[test]
fn a_zstd_frame_with_a_large_window_is_read_up_to_a_lower_limit() {
    let with_large_window = |value_bytes| {
        let mut builder = BatchBuilder::default();
        builder.push(Timestamp(1), None, Some(&vec![0; value_bytes]));
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(27).unwrap();
        encoder.write_all(&builder.finish().body).unwrap();
        changed(batch(Codec::Zstd, &[1]), |batch| batch.body = encoder.finish().unwrap().into())
    };
    assert!(check(&with_large_window(1000), &rules()).is_ok());
    assert_eq!(
        check(&with_large_window(33 << 20), &rules()),
        Err(BatchError::Expansion { limit_bytes: 32 << 20 }.into())
    );
}

#[test]
fn whatever_passes_validation_can_be_read() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut passed = 0;
    for _ in 0..5000 {
        let mut builder = BatchBuilder::default();
        (0..3).for_each(|time| builder.push(Timestamp(time), Some(b"key"), Some(b"value")));
        let mut bytes = builder.finish_compressed(random.choice(Codec::ALL).unwrap().into()).to_vec();
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
        let Ok(damaged) = Batch::split_from(&mut Bytes::from(bytes)) else { continue };
        if let Ok(stored) = check(&changed(damaged, |_| {}), &rules()) {
            let offsets: Vec<_> = stored.records().unwrap().iter().map(|record| record.offset).collect();
            assert_eq!(offsets, [Offset(0), Offset(1), Offset(2)]);
            passed += 1;
        }
    }
    assert!((100..4000).contains(&passed), "{passed} passed");
}

#[test]
fn a_record_with_too_many_headers_can_be_passed_over_but_not_built() {
    let record = |count| {
        let headers = vec![(Bytes::new(), None); count];
        Record { offset: Offset(1), timestamp: Timestamp(0), key: None, value: None, headers }
    };
    let mut builder = BatchBuilder::default();
    assert!([1_000_001, 2].iter().all(|&count| builder.push_within(&record(count), usize::MAX)));
    let batch = builder.finish();
    assert!(matches!(batch.records(), Err(BatchError::Malformed(_))));
    assert_eq!(batch.unpack().unwrap().next_where(|moment| moment.offset == Offset(1)), Ok(Some(record(2))));
}

/// The keys that it was shown, with `None` for one that it was not.
#[derive(Default)]
struct Keys(Vec<Option<Vec<u8>>>);

impl Observer for Keys {
    fn time(&mut self, _: Timestamp) {}
    fn header(&mut self, _: &[u8]) {}

    fn key(&mut self, key: &[u8]) {
        self.0.push(Some(key.to_vec()));
    }

    fn overlook(&mut self) {
        self.0.push(None);
    }
}

#[test]
fn an_observer_sees_each_key_whole_unless_that_would_take_much_memory() {
    let keys =
        [0, 5, 40_000, 3, 100_000, 2 << 20, 1].map(|len| Vec::from_iter((0..len).map(|it: u32| (it % 251) as u8)));
    for codec in Codec::ALL {
        let (mut builder, mut seen) = (BatchBuilder::default(), Keys::default());
        keys.iter().for_each(|key| builder.push(Timestamp(0), Some(key), None));
        builder.push(Timestamp(0), None, None);
        let sent = builder.finish_compressed(codec.into()).to_vec().into();
        validate_observed(sent, &Rules { max_batch_bytes: usize::MAX, ..rules() }, &mut seen).unwrap();
        let is_shown = |key: &Vec<u8>| codec == Codec::None || key.len() < 1 << 20;
        assert!(seen.0 == keys.clone().map(|key| Some(key).filter(is_shown)), "{codec:?}");
    }
}
