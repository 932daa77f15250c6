//! Looking for damage in the logs that are in use: slowly in all of them, and at once where a read has failed.
//!
//! A failed read is only a suspicion. It may pass, or be the fault of what a client once stored, and every replica would
//! have that. Only a batch that fails its check, here or in a reader, has a replica [copied again](crate::replicas::Partition::condemn).

use std::sync::Arc;
use std::time::Duration;

use kelpie_wire::Offset;
use tokio::time::sleep;

use crate::broker::Broker;
use crate::replicas::Partition;

/// What a step counts as at least, so that many small segments take their time too.
const MIN_STEP_BYTES: u64 = 64 << 10;
/// For suspects, which somebody is waiting for. It is a limit only so that a client cannot keep the disk busy.
const URGENT_BYTES_PER_SECOND: u64 = 128 << 20;

pub(crate) async fn patrol(broker: Arc<Broker>, bytes_per_second: u64) {
    let mut delay = broker.settings.initial_task_delay;
    loop {
        // What is appended from here on has just been checked, and is left to the next round.
        let round: Vec<_> = (broker.replicas.catalog().partitions())
            .filter(|(_, partition)| partition.log().peek().size() > 0)
            .map(|(_, partition)| (Arc::downgrade(partition), partition.log().peek().end().offset()))
            .collect();
        sleep(std::mem::take(&mut delay)).await;
        for (partition, end) in round {
            let mut offset = Offset(0);
            while let Some(partition) =
                partition.upgrade().filter(|it| offset < end.min(it.log().peek().end().offset()))
            {
                offset = check(&broker, &partition, offset, bytes_per_second).await;
            }
        }
        sleep(broker.settings.scrub_interval).await;
    }
}

pub(crate) async fn investigate(broker: Arc<Broker>) {
    loop {
        let (partition, offset) = broker.replicas.agenda.suspects.next().await;
        check(&broker, &partition, offset, URGENT_BYTES_PER_SECOND).await;
    }
}

/// Checks the segment that holds `offset`, and gives where it ends.
async fn check(broker: &Broker, partition: &Partition, offset: Offset, bytes_per_second: u64) -> Offset {
    let (mut scrub, mut is_reported) = (partition.log().view().scrub(offset), false);
    while !scrub.is_done() && !partition.is_deleted() {
        let checked;
        (checked, scrub) = broker.pools.scrub.run(move || (scrub.step(), scrub)).await;
        if let Err(error) = &checked
            && error.is_damage()
            && !std::mem::replace(&mut is_reported, true)
        {
            partition.condemn(error);
        }
        let bytes = checked.unwrap_or(0).max(MIN_STEP_BYTES);
        sleep(Duration::from_secs_f64(bytes as f64 / bytes_per_second as f64)).await;
    }
    scrub.end()
}
