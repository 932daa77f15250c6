//! Record batches, in every codec.

use std::hash::{DefaultHasher, Hasher};
use std::ops::ControlFlow;

use kelpie_wire::batch::{
    self, Attributes, Batch, BatchBuilder, BatchError, Codec, HEADER_BYTES, Header, Marker, Moment, Outline, Producer,
    Record, Rules, TxnResult,
};
use kelpie_wire::{Bytes, LeaderEpoch, Offset, ProducerId, Timestamp};

use crate::Target;

/// A byte of choices, and a batch whose length and checksum are then put right. Every way to read it must give the same
/// records, and neither validation nor compaction may change them.
pub const BATCHES: Target = Target { check, seeds };

/// A batch that expands beyond this is only skimmed. The product's own limit is more than a target may allocate.
const MAX_PLAIN_BYTES: usize = 256 << 10;
const LENGTH_AT: usize = 8;
const LENGTH_END: usize = 12;

fn check(input: &[u8]) -> Option<()> {
    let (&choices, bytes) = input.split_first()?;
    let _ = Batch::split_from(&mut Bytes::copy_from_slice(bytes));
    let mut bytes = bytes.to_vec();
    let length = bytes.len().checked_sub(LENGTH_END)? as u32;
    bytes[LENGTH_AT..LENGTH_END].copy_from_slice(&length.to_be_bytes());
    reseal(&mut bytes);
    let batch = Batch::split_from(&mut bytes.clone().into()).ok()?;
    assert_eq!(batch.to_vec(), bytes);

    let mut outlines = Vec::new();
    let skimmed = batch::skim(&batch.header, &batch.body, MAX_PLAIN_BYTES, |outline| {
        outlines.push(outline);
        ControlFlow::<()>::Continue(())
    });
    if matches!(skimmed, Err(BatchError::Expansion { .. })) {
        return None;
    }
    let stored = batch::validate(bytes.into(), &rules(choices));
    let mut keyed = Vec::new();
    let keys = batch.skim_keys(&DefaultHasher::new(), |it| keyed.push((it.offset, it.key.map(|key| key.finish()))));
    let keep = Vec::from_iter((0..keyed.len()).map(|index| choices >> (index % 8) & 1 == 1));
    let compacted = batch.retain(&keep, (choices & 0x80 != 0).then_some(Timestamp(7)));
    if skimmed.is_err() {
        assert!(stored.is_err(), "a batch that cannot be read was taken");
        assert!(batch.header.attributes.codec() != Ok(Codec::None) || batch.records().is_err());
        return None;
    }

    let records = batch.records().expect("it could be skimmed");
    let _ = Marker::from_batch(&batch);
    let outline = |it: &Record| (Moment { offset: it.offset, timestamp: it.timestamp }, it.key.is_some());
    assert!(outlines.iter().map(|&Outline { moment, has_key, .. }| (moment, has_key)).eq(records.iter().map(outline)));
    keys.expect("it could be skimmed");
    assert!(keyed.into_iter().eq(records.iter().map(|it| (it.offset, it.key.as_deref().map(hash)))));
    let kept = records.iter().zip(keep).filter(|&(_, kept)| kept).map(|(record, _)| record.clone());
    assert_eq!(read(&compacted.expect("it could be skimmed")), Vec::from_iter(kept));
    if let Ok(stored) = stored {
        check_stored(&stored, &records, &rules(choices));
    }
    Some(())
}

fn rules(choices: u8) -> Rules {
    Rules {
        max_batch_bytes: 1 << 20,
        max_record_bytes: 1 << 16,
        compression: Codec::ALL.get(usize::from(choices & 7)).map(|&codec| codec.into()),
        append_time: (choices & 8 != 0).then_some(Timestamp(5)),
        timestamps: Timestamp(0)..=Timestamp(1 << 60),
        keys_required: choices & 16 != 0,
        zstd_allowed: true,
    }
}

fn check_stored(stored: &Batch, sent: &[Record], rules: &Rules) {
    let records = read(stored);
    let contents = |it: &Record| (it.key.clone(), it.value.clone(), it.headers.clone());
    assert!(records.iter().map(contents).eq(sent.iter().map(contents)));
    assert!(records.iter().map(|it| it.offset.0).eq(0..stored.header.next_offset().0));
    assert_eq!(records.iter().map(|it| it.timestamp).max(), Some(stored.header.max_timestamp));
    assert!(rules.compression.is_none_or(|wanted| stored.header.attributes.codec() == Ok(wanted.codec)));
}

/// The records of a batch that the product has written.
fn read(batch: &Batch) -> Vec<Record> {
    let batch = Batch::split_from(&mut batch.to_vec().into()).expect("it is whole");
    batch.verify().and_then(|()| batch.records()).expect("it is sound")
}

fn hash(key: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(key);
    hasher.finish()
}

/// Puts right the checksum of each whole batch, which no mutation would get past.
pub(crate) fn reseal(mut batches: &mut [u8]) {
    while let Ok(mut header) = Header::parse(batches)
        && let Some(batch) = batches.split_off_mut(..header.size)
    {
        header.checksum = header.checksum_with(&batch[HEADER_BYTES..]);
        batch[..HEADER_BYTES].copy_from_slice(&header.to_array());
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let mut builder = BatchBuilder::default();
    builder.push(Timestamp(300), Some(b"key"), Some(&[b'v'; 40]));
    builder.push(Timestamp(100), Some(b"gone"), None);
    let headers = vec![("name".into(), Some("value".into())), ("bare".into(), None)];
    let record = Record { offset: Offset(0), timestamp: Timestamp(200), key: None, value: None, headers };
    assert!(builder.push_within(&record, usize::MAX));
    let mut batches = Codec::ALL.map(|codec| builder.clone().finish_compressed(codec.into())).to_vec();

    // librdkafka's snappy is one block without a frame: here, its size and then one literal.
    let mut bare = builder.finish();
    let size = bare.body.len() as u8;
    (bare.header.attributes, bare.body) =
        (Attributes(Codec::Snappy as i16), [&[size, 60 << 2, size - 1], &bare.body[..]].concat().into());
    bare.seal();
    let producer = Producer { id: ProducerId(1), epoch: 0 };
    let marker = Marker { producer, txn_result: TxnResult::Commit, coordinator_epoch: LeaderEpoch(1) };
    batches.extend([bare, marker.to_batch(Timestamp(1))]);

    let with_choices = |batch: &Batch| [0x07, 0x8b].map(|choices| [vec![choices], batch.to_vec()].concat());
    batches.iter().flat_map(with_choices).collect()
}
