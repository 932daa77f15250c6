//! A share coordinator with a log in memory, and one topic of one partition.

use std::time::{Duration, Instant};

use kelpie_coordinator::{Coordinator, Entry, Now, Step};
use kelpie_metadata::records::{Record, RemoveTopicRecord};
use kelpie_metadata::{Image, Partition, Topic, encode_batch};
use kelpie_share::{Prune, Rules, Serve, SharePartitionKey, ShareStates};
use kelpie_wire::messages::share_group_state::{
    InitializePartition, InitializeShareGroupStateRequest, ReadPartition, ReadResult, ReadShareGroupStateRequest,
    WritePartition, WriteShareGroupStateRequest,
};
use kelpie_wire::{ErrorCode, LeaderEpoch, NodeId, Offset, Timestamp, Uuid};

const TOPIC_ID: Uuid = Uuid([7; 16]);
const UPDATES_PER_SNAPSHOT: usize = 3;

pub(crate) const RULES: Rules = Rules {
    lock_duration: Duration::from_secs(10),
    delivery_count_limit: 4,
    max_record_locks: 12,
    may_renew: true,
    has_dead_letters: false,
};

pub(crate) struct Host {
    states: ShareStates,
    image: Image,
    pub(crate) log: Vec<Entry>,
    pub(crate) prunings_asked: usize,
}

pub(crate) fn key() -> SharePartitionKey {
    SharePartitionKey { group_id: "a:group".into(), topic_id: TOPIC_ID, partition: 0 }
}

impl Host {
    pub(crate) fn new() -> Self {
        let states = ShareStates::new(UPDATES_PER_SNAPSHOT);
        let mut host = Self { states, image: Image::default(), log: Vec::new(), prunings_asked: 0 };
        let (replicas, directories) = (vec![NodeId(1)], vec![Partition::UNASSIGNED_DIRECTORY]);
        let partitions = vec![Partition { isr: replicas.clone(), replicas, directories, ..Partition::default() }];
        let topic = Topic { name: "t".into(), id: TOPIC_ID, partitions, configs: Default::default() };
        host.change_image(&Vec::from_iter(topic.records()));
        host
    }

    fn step<T>(&mut self, call: impl FnOnce(&mut ShareStates, &mut Step<'_, Prune>) -> T) -> T {
        let now = Now { instant: Instant::now(), wall: Timestamp(1), doubt: Duration::ZERO };
        let (random, writes, effects) = (&mut fastrand::Rng::with_seed(0), Vec::new(), Vec::new());
        let mut step = Step { now, image: &self.image, random, max_write_bytes: 4096, writes, effects };
        let outcome = call(&mut self.states, &mut step);
        self.log.extend(step.writes.into_iter().flat_map(|write| write.entries));
        self.prunings_asked += step.effects.len();
        outcome
    }

    pub(crate) fn serve<R: Serve>(&mut self, asked: &R::Partition) -> Result<R::Result, ErrorCode> {
        self.step(|states, step| R::serve(states, &key(), asked, step))
    }

    pub(crate) fn initialize(&mut self, state_epoch: i32, start: Option<i64>) -> Result<(), ErrorCode> {
        let asked = InitializePartition { partition: 0, state_epoch, start_offset: start.map(Offset) };
        self.serve::<InitializeShareGroupStateRequest>(&asked).map(drop)
    }

    pub(crate) fn read(&mut self, leader_epoch: i32) -> Result<ReadResult, ErrorCode> {
        self.serve::<ReadShareGroupStateRequest>(&ReadPartition {
            partition: 0,
            leader_epoch: Some(LeaderEpoch(leader_epoch)),
        })
    }

    pub(crate) fn write(&mut self, write: &WritePartition) -> Result<(), ErrorCode> {
        self.serve::<WriteShareGroupStateRequest>(write).map(drop)
    }

    /// Loses all that is not in the log.
    pub(crate) fn reload(&mut self) {
        self.states = ShareStates::new(UPDATES_PER_SNAPSHOT);
        self.log.iter().for_each(|entry| self.states.replay(entry, None).unwrap());
        self.step(|states, step| states.begin(LeaderEpoch(0), step));
    }

    /// Deletes the log before a place, as the host does when it is asked to.
    pub(crate) fn prune(&mut self, end: usize) {
        self.step(ShareStates::snapshot_all);
        self.log.drain(..end);
    }

    pub(crate) fn delete_topic(&mut self) {
        self.change_image(&[RemoveTopicRecord { topic_id: TOPIC_ID }.into()]);
    }

    fn change_image(&mut self, records: &[Record]) {
        let before = self.image.clone();
        self.image.replay(&encode_batch(records, before.end_offset(), LeaderEpoch(1), Timestamp(1))).unwrap();
        self.step(|states, step| states.metadata_changed(&before, step));
    }
}
