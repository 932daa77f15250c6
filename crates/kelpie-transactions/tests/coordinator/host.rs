//! A host with a log in memory, a clock that the test moves, and the topics `a` and `b` of three partitions each.

use std::time::{Duration, Instant};

use kelpie_coordinator::{Coordinator, Entry, Now, Step};
use kelpie_metadata::records::{FeatureLevelRecord, PartitionChangeRecord, PartitionRecord, Record, TopicRecord};
use kelpie_metadata::{Image, TRANSACTIONS_TOPIC};
use kelpie_settings::Settings;
use kelpie_transactions::{AddPartitionsMode, Markers, Transactions};
use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::messages::end_txn::EndTxnRequest;
use kelpie_wire::messages::init_producer_id::InitProducerIdRequest;
use kelpie_wire::{ErrorCode, LeaderEpoch, Offset, ProducerId, Str, Timestamp, Uuid};

pub(crate) const ID: &str = "app";
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);
/// The versions of EndTxn for the two protocols.
pub(crate) const CLASSIC: i16 = 4;
pub(crate) const KIP_890: i16 = 5;

pub(crate) fn producer(id: i64, epoch: i16) -> Producer {
    Producer { id: ProducerId(id), epoch }
}

pub(crate) struct Host {
    pub(crate) coordinator: Transactions,
    pub(crate) log: Vec<Entry>,
    /// Asked for, and not yet reported as written.
    pub(crate) markers: Vec<Markers>,
    pub(crate) now: Now,
    pub(crate) max_write_bytes: usize,
    /// The next to be given out.
    pub(crate) spare_id: Option<ProducerId>,
    image: Image,
    epoch: LeaderEpoch,
}

impl Host {
    pub(crate) fn new() -> Self {
        Self::at_level(2)
    }

    pub(crate) fn at_level(feature_level: i16) -> Self {
        let mut image = Image::default();
        let mut apply = |record| image.apply(record).unwrap();
        apply(Record::FeatureLevel(FeatureLevelRecord { name: "transaction.version".into(), feature_level }));
        for (name, topic_id) in [("a", Uuid([1; 16])), ("b", Uuid([2; 16]))] {
            apply(Record::Topic(TopicRecord { name: name.into(), topic_id }));
            for partition_id in 0..3 {
                apply(Record::Partition(PartitionRecord { partition_id, topic_id, ..PartitionRecord::default() }));
            }
        }
        Self {
            coordinator: unloaded(),
            log: Vec::new(),
            markers: Vec::new(),
            now: Now { instant: Instant::now(), wall: Timestamp(1_000_000), doubt: Duration::ZERO },
            max_write_bytes: 1 << 20,
            spare_id: Some(ProducerId(1)),
            image,
            epoch: LeaderEpoch(0),
        }
    }

    /// With [`ID`] held by producer 1 at an epoch that would take too long to reach by asking.
    pub(crate) fn at_epoch(epoch: i16) -> Self {
        let mut host = Self::new();
        host.init(ID, None).unwrap();
        let mut value = host.log[0].value.take().unwrap().to_vec();
        value[10..12].copy_from_slice(&epoch.to_be_bytes());
        host.log[0].value = Some(value.into());
        host.reload();
        host
    }

    pub(crate) fn call<T>(
        &mut self,
        call: impl FnOnce(&mut Transactions, &mut Option<ProducerId>, &mut Step<'_, Markers>) -> T,
    ) -> T {
        let mut step = Step {
            now: self.now,
            image: &self.image,
            random: &mut fastrand::Rng::with_seed(0),
            max_write_bytes: self.max_write_bytes,
            writes: Vec::new(),
            effects: Vec::new(),
        };
        let mut spare_id = self.spare_id;
        let answer = call(&mut self.coordinator, &mut spare_id, &mut step);
        self.spare_id = spare_id.or(self.spare_id.map(|taken| ProducerId(taken.0 + 1)));
        for write in step.writes {
            assert!((1..=self.max_write_bytes).contains(&write.entries.iter().map(Entry::size).sum()));
            self.log.extend(write.entries);
        }
        self.markers.extend(step.effects);
        answer
    }

    /// Loses all but the log.
    pub(crate) fn reload(&mut self) {
        self.coordinator = unloaded();
        self.markers.clear();
        self.log.iter().for_each(|entry| self.coordinator.replay(entry, None).unwrap());
        self.epoch.0 += 1;
        let epoch = self.epoch;
        self.call(|coordinator, _, step| coordinator.begin(epoch, step));
    }

    /// `kelpie recover` gives up all but so many entries of the log.
    pub(crate) fn recover(&mut self, kept: usize) {
        let (name, topic_id) = (TRANSACTIONS_TOPIC.into(), Uuid([3; 16]));
        let recovery =
            PartitionChangeRecord { topic_id, partition_id: 0, recovered_at: Some(Offset(1000)), ..Default::default() };
        self.image.apply(TopicRecord { name, topic_id }.into()).unwrap();
        self.image.apply(PartitionRecord { topic_id, partition_id: 0, ..Default::default() }.into()).unwrap();
        self.image.apply(recovery.into()).unwrap();
        self.log.truncate(kept);
        self.reload();
    }

    pub(crate) fn wait(&mut self, duration: Duration) {
        self.now.instant += duration;
        self.now.wall.0 += duration.as_millis() as i64;
        if self.coordinator.next_deadline().is_some_and(|deadline| deadline <= self.now.instant) {
            self.call(|coordinator, _, step| coordinator.tick(step));
        }
    }

    /// Reports every marker as written, and gives each one's producer and result.
    pub(crate) fn write_markers(&mut self) -> Vec<(Producer, TxnResult)> {
        let written = std::mem::take(&mut self.markers);
        for markers in &written {
            self.call(|coordinator, _, step| coordinator.markers_written(markers, step));
        }
        written.iter().map(|markers| (markers.marker.producer, markers.marker.txn_result)).collect()
    }

    pub(crate) fn init(&mut self, id: &str, claim: Option<Producer>) -> Result<Producer, ErrorCode> {
        self.send_init(&InitProducerIdRequest {
            transactional_id: Some(id.into()),
            transaction_timeout_ms: TIMEOUT.as_millis() as i32,
            producer_id: claim.map(|claim| claim.id),
            producer_epoch: claim.map_or(-1, |claim| claim.epoch),
        })
    }

    pub(crate) fn send_init(&mut self, request: &InitProducerIdRequest) -> Result<Producer, ErrorCode> {
        let answer = self.call(|coordinator, spare_id, step| coordinator.init_producer(request, 5, spare_id, step));
        answer.error_code.into_result().map(|()| producer(answer.producer_id.unwrap().0, answer.producer_epoch))
    }

    pub(crate) fn add_partitions(
        &mut self,
        id: &str,
        by: Producer,
        partitions: &[(&str, i32)],
        how: AddPartitionsMode,
    ) -> Vec<ErrorCode> {
        let partitions: Vec<_> = partitions.iter().map(|&(topic, index)| (Str::from(topic), index)).collect();
        self.call(|coordinator, _, step| coordinator.add_partitions(id, by, &partitions, how, step))
    }

    /// Adds `a-1`.
    pub(crate) fn add(&mut self, id: &str, by: Producer) -> Result<(), ErrorCode> {
        self.add_partitions(id, by, &[("a", 1)], AddPartitionsMode::Add)[0].into_result()
    }

    /// Starts a producer and a transaction.
    pub(crate) fn open(&mut self, id: &str) -> Producer {
        let producer = self.init(id, None).unwrap();
        self.add(id, producer).unwrap();
        producer
    }

    pub(crate) fn end(
        &mut self,
        id: &str,
        by: Producer,
        txn_result: TxnResult,
        version: i16,
    ) -> Result<Producer, ErrorCode> {
        let request = EndTxnRequest {
            transactional_id: id.into(),
            producer_id: by.id,
            producer_epoch: by.epoch,
            committed: txn_result == TxnResult::Commit,
        };
        let answer = self.call(|coordinator, spare_id, step| coordinator.end(&request, version, spare_id, step));
        answer.error_code.into_result().map(|()| producer(answer.producer_id.unwrap().0, answer.producer_epoch))
    }

    /// Empty for an unknown id.
    pub(crate) fn state(&self, id: &str) -> Str {
        self.coordinator.describe(&id.into()).transaction_state
    }
}

fn unloaded() -> Transactions {
    Transactions::new(Settings::new([]).unwrap().0.transactions)
}
