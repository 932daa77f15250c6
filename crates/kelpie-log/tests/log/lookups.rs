//! Lookups by time among batches that are larger than the model's, where the index spares reading some.

use kelpie_log::Io;
use kelpie_wire::batch::BatchBuilder;
use kelpie_wire::{Offset, Timestamp};

use crate::fixture::*;

#[test]
fn a_time_is_found_among_batches_of_every_size() {
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut disk = Disk::with_segments_of(1000);
        disk.config.index_interval_bytes = random.choice([0, 4096, 30_000]).unwrap();
        let (log, mut times) = (disk.create(), Vec::new());
        for _ in 0..40 {
            let (mut batch, size) = (BatchBuilder::default(), random.choice([10, 1000, 3000, 10_000, 40_000]).unwrap());
            for _ in 0..random.u8(1..6) {
                let time = *times.push_mut(Timestamp(times.len() as i64 + random.i64(0..4)));
                batch.push(time, None, Some(&vec![0; size]));
            }
            log.put(batch.finish(), PLAIN);
        }
        // The traces that lookups leave outlive the deletions.
        for start in [0, random.usize(..10), random.usize(10..20)] {
            log.delete_records(start as i64);
            let (view, mut asked) = (log.view(), Vec::from_iter((0..times.len() as i64 + 4).map(Timestamp)));
            random.shuffle(&mut asked);
            for time in asked {
                let expected = (start..times.len()).find(|&offset| times[offset] >= time);
                let found = view.find_time(time, view.high_watermark(), Io::Blocking).unwrap();
                assert_eq!(found.map(|it| it.offset), expected.map(|it| Offset(it as i64)), "seed {seed}, time {time}");
            }
        }
    }
}
