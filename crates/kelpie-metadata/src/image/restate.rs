//! An image as the fewest records that build it.

use kelpie_settings::Configs;
use kelpie_wire::{NodeId, ProducerId, Str, Uuid};

use super::{Broker, Image, Partition, Topic};
use crate::records::{
    ConfigRecord, FeatureLevelRecord, PartitionRecord, ProducerIdsRecord, Record, RegisterBrokerRecord, TopicRecord,
};

impl Image {
    /// Features come first, because Kafka needs `metadata.version` before any other record.
    pub(crate) fn records(&self) -> impl Iterator<Item = Record> {
        let features = self
            .features()
            .map(|(name, feature_level)| FeatureLevelRecord { name: name.clone(), feature_level }.into());
        let broker_configs = self.broker_configs.iter().flat_map(|(broker, configs)| {
            config_records(ConfigRecord::BROKER, broker.map(|id| id.to_string()).unwrap_or_default().into(), &configs.0)
        });
        let group_configs =
            self.group_configs.iter().flat_map(|(group, it)| config_records(ConfigRecord::GROUP, group.clone(), it));
        let next_producer_id = self.next_producer_id;
        let producer_ids = (next_producer_id > ProducerId(0))
            .then(|| ProducerIdsRecord { broker_id: NodeId(-1), broker_epoch: -1, next_producer_id }.into());
        features
            .chain(self.brokers().flat_map(Broker::records))
            .chain(broker_configs)
            .chain(group_configs)
            .chain(self.deleted_topics.records())
            .chain(self.topics().flat_map(|topic| topic.records()))
            .chain(producer_ids)
            .chain(self.store_id.map(|id| ConfigRecord::of_store_id(id).into()))
            .chain(self.acls.iter().cloned().map(Record::from))
            .chain(self.credentials.values().cloned().map(Record::from))
            .chain(self.quotas.records().map(Record::from))
    }
}

impl Topic {
    /// The records that create this topic.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let topic = TopicRecord { name: self.name.clone(), topic_id: self.id }.into();
        let configs = config_records(ConfigRecord::TOPIC, self.name.clone(), &self.configs);
        let partitions = self.partitions.iter().zip(0..).map(|(partition, index)| partition.record(self.id, index));
        std::iter::once(topic).chain(configs).chain(partitions)
    }
}

impl Partition {
    /// The record that puts this partition at `index` of a topic.
    pub fn record(&self, topic_id: Uuid, index: i32) -> Record {
        Record::Partition(PartitionRecord {
            partition_id: index,
            topic_id,
            replicas: self.replicas.clone(),
            isr: self.isr.clone(),
            leader: self.leader,
            leader_epoch: self.leader_epoch,
            partition_epoch: self.partition_epoch,
            directories: self.directories.clone(),
            removing_replicas: self.removing.clone(),
            adding_replicas: self.adding.clone(),
            eligible_leader_replicas: Some(self.elr.clone()).filter(|elr| !elr.is_empty()),
            last_known_elr: Some(self.last_known_elr.clone()).filter(|elr| !elr.is_empty()),
            former_replicas: self.former_replicas.clone(),
            passed_over: self.passed_over.clone(),
            offset_bound: self.raised_offset_bound,
            recovery: self.recovery,
            may_lag_store: self.may_lag_store,
        })
    }
}

impl Broker {
    fn records(&self) -> impl Iterator<Item = Record> {
        let bounds = (!self.log_end_bounds.is_empty()).then(|| self.bounds_record(self.log_end_bounds.clone()));
        std::iter::once(self.registration()).chain(bounds)
    }

    fn registration(&self) -> Record {
        Record::RegisterBroker(RegisterBrokerRecord {
            broker_id: self.id,
            incarnation_id: self.incarnation_id,
            broker_epoch: self.epoch,
            end_points: self.endpoints.clone(),
            features: self.features.clone(),
            rack: self.rack.clone(),
            fenced: self.fenced,
            in_controlled_shutdown: self.is_leaving,
            log_dirs: self.log_dirs.clone(),
            log_dirs_since: Some(self.log_dirs_since),
            ..RegisterBrokerRecord::default()
        })
    }
}

fn config_records(resource_type: i8, resource_name: Str, configs: &Configs) -> impl Iterator<Item = Record> {
    configs.iter().map(move |(name, value)| {
        let (name, value) = (name.as_str().into(), Some(value.as_str().into()));
        ConfigRecord { resource_type, resource_name: resource_name.clone(), name, value }.into()
    })
}
