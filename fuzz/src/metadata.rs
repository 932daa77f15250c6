//! Metadata records, and the checkpoints that hold a snapshot of them.

use kelpie_metadata::{Image, schemas};
use kelpie_settings::Scope;
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use crate::batches::reseal;
use crate::settings::DEFAULTS;
use crate::{Target, pieces, sample};

/// A 0 and a checkpoint, whose checksums are put right, or else records. The image must survive its own checkpoint.
pub const METADATA: Target = Target { check, seeds };

/// The type of each record, in the order of [`schemas`].
const TYPES: [u8; 23] = [0, 1, 2, 3, 4, 5, 7, 8, 9, 11, 12, 14, 15, 17, 18, 19, 22, 23, 24, 25, 27, 28, 29];

fn check(input: &[u8]) -> Option<()> {
    let image = match input {
        [0, checkpoint @ ..] => {
            let mut checkpoint = checkpoint.to_vec();
            reseal(&mut checkpoint);
            Image::from_checkpoint(checkpoint.into(), Offset(1)).ok()?
        }
        records => replay(records)?,
    };
    let checkpoint = image.to_checkpoint(LeaderEpoch(1), Timestamp(1));
    let restored = Image::from_checkpoint(checkpoint.into(), image.end_offset()).expect("we wrote it");
    // A checkpoint of ours leaves these out.
    if !image.is_in_transaction() && image.kafka_controllers().next().is_none() && image.next_producer_id().0 >= 0 {
        assert_eq!(restored, image);
    }
    for topic in image.topics().filter(|topic| Scope::Topic.check_known(&topic.configs).is_ok()) {
        DEFAULTS.of_topic(&Image::default(), &topic.configs);
    }
    Some(())
}

fn replay(records: &[u8]) -> Option<Image> {
    let (mut builder, mut image) = (BatchBuilder::default(), Image::default());
    pieces::split(records).for_each(|record| builder.push(Timestamp(1), None, Some(record)));
    image.replay(&builder.finish()).ok().map(|()| image)
}

fn seeds() -> Vec<Vec<u8>> {
    let (schemas, mut records) = (schemas(), Vec::new());
    for (schema, id) in schemas.iter().zip(TYPES) {
        let record = |version| [vec![1, id, version as u8], sample::message(schema, version)].concat();
        records.extend(schema.versions.clone().map(record));
    }
    assert_eq!(schemas[TYPES.len()].name, "SnapshotHeaderRecord", "a type of record is left out");
    let of_type = |id| records.iter().rfind(|record| record[1] == id).expect("each type has a version").clone();
    // A broker, a topic and a partition, for the other records to refer to.
    let base = [0, 2, 3].map(of_type);
    let after_base = |record: &Vec<u8>| pieces::join(&[&base[..], std::slice::from_ref(record)].concat());
    let mut seeds: Vec<_> = records.iter().filter(|record| record[1] != 2).map(after_base).collect();
    let rich = pieces::join(&[0, 2, 3, 4, 11, 12, 14, 15, 18].map(of_type));
    let checkpoint = replay(&rich).expect("they follow").to_checkpoint(LeaderEpoch(1), Timestamp(1));
    seeds.extend([rich, [vec![0], checkpoint].concat()]);
    seeds
}
