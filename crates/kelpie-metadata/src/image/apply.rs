//! What each record does to an image.

use std::sync::Arc;

use kelpie_settings::Configs;
use kelpie_wire::{Bytes, LeaderEpoch, NodeId, Offset, Str, Uuid};

use super::{Broker, Image, Partition, Topic};
use crate::acl::Acl;
use crate::records::{
    BrokerEndpoint, BrokerFeature, BrokerRegistrationChangeRecord, ConfigRecord, FormerReplica, LastRecovery,
    PartitionChangeRecord, PartitionRecord, Record, RegisterBrokerRecord, TopicRecord, UserScramCredentialRecord,
};

/// Of one topic.
const MAX_PARTITIONS: usize = 1 << 20;

/// Why a record does not follow from the ones before it, which means that the log is damaged.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum ApplyError {
    #[error("a record creates topic {name}, whose name or id is taken")]
    TopicExists { name: String },
    #[error("a record refers to topic {topic}, which does not exist")]
    NoTopic { topic: String },
    #[error("a record refers to partition {index} of topic {topic}, which has no place for it")]
    NoPartition { topic: Uuid, index: i32 },
    #[error("a record refers to broker {id} in epoch {epoch}, which is not registered")]
    NoBroker { id: NodeId, epoch: i64 },
    #[error("a record begins a transaction inside another")]
    NestedTransaction,
}

impl Image {
    /// Applies the record at [`Self::end_offset`]. After an error the image is as it was.
    pub fn apply(&mut self, record: Record) -> Result<(), ApplyError> {
        match record {
            Record::RegisterBroker(record) => self.register_broker(record),
            Record::UnregisterBroker(record) => drop(self.brokers.remove(&record.broker_id)),
            Record::BrokerRegistrationChange(record) => self.change_broker(record)?,
            Record::Topic(record) => self.add_topic(&record)?,
            Record::RemoveTopic(record) => self.remove_topic(record.topic_id)?,
            Record::Partition(record) => self.put_partition(record)?,
            Record::PartitionChange(record) => self.change_partition(record)?,
            Record::Config(record) => self.configure(&record),
            Record::FeatureLevel(record) if record.feature_level == 0 => drop(self.features.remove(&record.name)),
            Record::FeatureLevel(record) => drop(self.features.insert(detached(&record.name), record.feature_level)),
            Record::ProducerIds(record) => self.next_producer_id = record.next_producer_id,
            Record::AccessControlEntry(record) => self.add_acl(record),
            Record::RemoveAccessControlEntry(record) => Arc::make_mut(&mut self.acls).remove(record.id),
            Record::UserScramCredential(record) => self.put_credential(&record),
            Record::RemoveUserScramCredential(record) => {
                self.credentials.remove(&(record.mechanism, record.name));
            }
            Record::ClientQuota(record) => Arc::make_mut(&mut self.quotas).apply(&record),
            Record::FenceBroker(record) => self.change_broker(fencing(record.id, record.epoch, true))?,
            Record::UnfenceBroker(record) => self.change_broker(fencing(record.id, record.epoch, false))?,
            Record::RegisterController(record) => drop(self.controllers.insert(record.controller_id)),
            Record::UnregisterController(record) => drop(self.controllers.remove(&record.controller_id)),
            Record::ClearElr(record) => self.clear_eligible(&record.topic_name)?,
            Record::BeginTransaction(_) if self.is_in_transaction() => return Err(ApplyError::NestedTransaction),
            Record::BeginTransaction(_) => self.before_transaction = Some(Arc::new(self.clone())),
            Record::EndTransaction(_) => self.before_transaction = None,
            Record::AbortTransaction(_) => {
                if let Some(before) = self.before_transaction.take() {
                    *self = Self { end_offset: self.end_offset, ..Arc::unwrap_or_clone(before) };
                }
            }
        }
        self.end_offset = self.end_offset + 1;
        Ok(())
    }

    fn register_broker(&mut self, record: RegisterBrokerRecord) {
        let endpoint = |at: BrokerEndpoint| BrokerEndpoint { name: detached(&at.name), host: detached(&at.host), ..at };
        let feature = |feature: BrokerFeature| BrokerFeature { name: detached(&feature.name), ..feature };
        let known = self.broker(record.broker_id);
        let intact = known.filter(|known| known.log_dirs.iter().all(|dir| record.log_dirs.contains(dir)));
        let log_dirs_since = record.log_dirs_since.or(intact.map(|known| known.log_dirs_since));
        let broker = Broker {
            id: record.broker_id,
            epoch: record.broker_epoch,
            incarnation_id: record.incarnation_id,
            endpoints: record.end_points.into_iter().map(endpoint).collect(),
            features: record.features.into_iter().map(feature).collect(),
            rack: record.rack.as_deref().map(detached),
            fenced: record.fenced,
            is_leaving: record.in_controlled_shutdown,
            log_dirs: record.log_dirs,
            log_dirs_since: log_dirs_since.unwrap_or(Offset(record.broker_epoch)),
            log_end_bounds: imbl::OrdMap::new(),
        };
        self.brokers.insert(broker.id, Arc::new(broker));
    }

    fn change_broker(&mut self, record: BrokerRegistrationChangeRecord) -> Result<(), ApplyError> {
        let (id, epoch) = (record.broker_id, record.broker_epoch);
        let broker = self.brokers.get_mut(&id).filter(|broker| broker.epoch == epoch);
        let broker = Arc::make_mut(broker.ok_or(ApplyError::NoBroker { id, epoch })?);
        if record.fenced != 0 {
            broker.fenced = record.fenced == BrokerRegistrationChangeRecord::FENCE;
        }
        broker.update_bounds(record.log_end_bounds);
        broker.is_leaving |= record.in_controlled_shutdown == 1;
        if !record.log_dirs.is_empty() {
            (broker.log_dirs, broker.log_dirs_since) = (record.log_dirs, self.end_offset);
        }
        Ok(())
    }

    fn add_topic(&mut self, record: &TopicRecord) -> Result<(), ApplyError> {
        let (name, id) = (detached(&record.name), record.topic_id);
        if self.topic_ids.contains_key(&name) || self.topics.contains_key(&id) {
            return Err(ApplyError::TopicExists { name: name.to_string() });
        }
        self.topic_ids.insert(name.clone(), id);
        self.topics.insert(id, Arc::new(Topic { name, id, partitions: Vec::new(), configs: Configs::new() }));
        Ok(())
    }

    fn remove_topic(&mut self, id: Uuid) -> Result<(), ApplyError> {
        let topic = self.topics.remove(&id).ok_or_else(|| no_topic(id))?;
        self.topic_ids.remove(&topic.name);
        self.deleted_topics.insert(id);
        for mut broker in Vec::from_iter(self.brokers.values().filter(|it| !it.log_end_bounds.is_empty()).cloned()) {
            Arc::make_mut(&mut broker).forget_bounds_of(&topic);
            self.brokers.insert(broker.id, broker);
        }
        Ok(())
    }

    fn put_partition(&mut self, record: PartitionRecord) -> Result<(), ApplyError> {
        let PartitionRecord { replicas, directories, isr, leader, leader_epoch, partition_epoch, .. } = record;
        let partition = Partition {
            replicas,
            directories,
            isr,
            elr: record.eligible_leader_replicas.unwrap_or_default(),
            last_known_elr: record.last_known_elr.unwrap_or_default(),
            adding: record.adding_replicas,
            removing: record.removing_replicas,
            former_replicas: record.former_replicas,
            passed_over: record.passed_over,
            leader,
            leader_epoch,
            partition_epoch,
            raised_offset_bound: record.offset_bound,
            recovery: record.recovery,
            may_lag_store: record.may_lag_store,
        };
        let partitions = &mut self.topic_mut(record.topic_id)?.partitions;
        match usize::try_from(record.partition_id) {
            Ok(index) if index < partitions.len() => partitions[index] = partition,
            // Kafka writes a topic's partitions in the order of a hash table.
            Ok(index) if index < MAX_PARTITIONS => {
                partitions.resize_with(index, Partition::default);
                partitions.push(partition);
            }
            _ => return Err(ApplyError::NoPartition { topic: record.topic_id, index: record.partition_id }),
        }
        Ok(())
    }

    fn change_partition(&mut self, record: PartitionChangeRecord) -> Result<(), ApplyError> {
        let metadata_offset = self.end_offset;
        let may_lose_records = self.may_lose_records(&record);
        let partitions = &mut self.topic_mut(record.topic_id)?.partitions;
        let partition = usize::try_from(record.partition_id).ok().and_then(|index| partitions.get_mut(index));
        let partition =
            partition.ok_or(ApplyError::NoPartition { topic: record.topic_id, index: record.partition_id })?;
        if record.leader != PartitionChangeRecord::SAME_LEADER {
            if may_lose_records {
                partition.passed_over = partition.replicas.clone();
            }
            partition.leader = record.leader;
            partition.leader_epoch = LeaderEpoch(partition.leader_epoch.0.saturating_add(1));
        }
        let is_removed = |id: &NodeId| record.replicas.as_ref().is_some_and(|replicas| !replicas.contains(id));
        let removed = Vec::from_iter(partition.replicas.iter().copied().filter(is_removed));
        for (list, change) in [
            (&mut partition.replicas, record.replicas),
            (&mut partition.isr, record.isr),
            (&mut partition.elr, record.eligible_leader_replicas),
            (&mut partition.last_known_elr, record.last_known_elr),
            (&mut partition.adding, record.adding_replicas),
            (&mut partition.removing, record.removing_replicas),
        ] {
            if let Some(change) = change {
                *list = change;
            }
        }
        partition.release(removed, metadata_offset);
        partition.raised_offset_bound = partition.raised_offset_bound.max(record.offset_bound);
        if let Some(next_offset) = record.recovered_at {
            partition.recovery = Some(LastRecovery { leader_epoch: partition.leader_epoch, next_offset });
        }
        if record.may_lag_store != 0 {
            partition.may_lag_store = record.may_lag_store > 0;
        }
        if let Some(directories) = record.directories {
            partition.directories = directories;
        }
        partition.partition_epoch = partition.partition_epoch.saturating_add(1);
        Ok(())
    }

    /// Whether a change elects a replica that is not known to be whole.
    fn may_lose_records(&self, record: &PartitionChangeRecord) -> bool {
        let before = self.topic_by_id(record.topic_id).and_then(|topic| topic.partition(record.partition_id));
        let Some((before, leader)) = before.zip(record.leader) else { return false };
        // The report that completes a move also brings the new leader into the ISR.
        let is_handed_over =
            record.replicas.is_some() && before.leader.is_some_and(|id| self.live_broker(id).is_some());
        !before.isr.contains(&leader) && !before.elr.contains(&leader) && !is_handed_over
    }

    fn clear_eligible(&mut self, name: &str) -> Result<(), ApplyError> {
        let has_any = |partition: &Partition| !partition.elr.is_empty() || !partition.last_known_elr.is_empty();
        let named = if name.is_empty() { Vec::from_iter(self.topics()) } else { Vec::from_iter(self.topic(name)) };
        for id in
            Vec::from_iter(named.into_iter().filter(|topic| topic.partitions.iter().any(has_any)).map(|topic| topic.id))
        {
            for partition in self.topic_mut(id)?.partitions.iter_mut().filter(|partition| has_any(partition)) {
                (partition.elr, partition.last_known_elr) = (Vec::new(), Vec::new());
                partition.partition_epoch = partition.partition_epoch.saturating_add(1);
            }
        }
        Ok(())
    }

    /// Kafka's log may also have the settings of client metrics, and of topics that are gone. Those are passed over.
    fn configure(&mut self, record: &ConfigRecord) {
        let update = |configs: &mut Configs| match &record.value {
            Some(value) => configs.insert(record.name.to_string(), value.to_string()),
            None => configs.remove(&*record.name),
        };
        let name = &*record.resource_name;
        let broker = match (record.resource_type, name.parse()) {
            (ConfigRecord::TOPIC, _) => {
                let topic = self.topic_ids.get(name).and_then(|id| self.topics.get_mut(id));
                return drop(topic.map(|topic| update(&mut Arc::make_mut(topic).configs)));
            }
            (ConfigRecord::GROUP, _) => {
                let configs = Arc::make_mut(self.group_configs.entry(detached(name)).or_default());
                update(configs);
                if configs.is_empty() {
                    self.group_configs.remove(name);
                }
                return;
            }
            (ConfigRecord::STORE, _) => {
                self.store_id = record.value.as_ref().and_then(|id| id.parse().ok());
                return;
            }
            (ConfigRecord::BROKER, _) if name.is_empty() => None,
            (ConfigRecord::BROKER, Ok(id)) => Some(NodeId(id)),
            _ => return,
        };
        let configs = &mut Arc::make_mut(self.broker_configs.entry(broker).or_default()).0;
        update(configs);
        if configs.is_empty() {
            self.broker_configs.remove(&broker);
        }
    }

    fn add_acl(&mut self, acl: Acl) {
        let [resource_name, principal, host] = [&acl.resource_name, &acl.principal, &acl.host].map(|it| detached(it));
        Arc::make_mut(&mut self.acls).insert(Acl { resource_name, principal, host, ..acl });
    }

    fn put_credential(&mut self, record: &UserScramCredentialRecord) {
        let [salt, stored_key, server_key] =
            [&record.salt, &record.stored_key, &record.server_key].map(|bytes| Bytes::copy_from_slice(bytes));
        let name = detached(&record.name);
        let credential = UserScramCredentialRecord { name: name.clone(), salt, stored_key, server_key, ..*record };
        self.credentials.insert((record.mechanism, name), credential);
    }

    fn topic_mut(&mut self, id: Uuid) -> Result<&mut Topic, ApplyError> {
        self.topics.get_mut(&id).map(Arc::make_mut).ok_or_else(|| no_topic(id))
    }
}

impl Partition {
    /// Records which of the replicas that a change has removed may delete their logs.
    fn release(&mut self, removed: Vec<NodeId>, metadata_offset: Offset) {
        let (has_whole_replica, leader_epoch) = (!self.isr.is_empty() || !self.elr.is_empty(), self.leader_epoch);
        let spare = removed.into_iter().filter(|id| has_whole_replica && !self.passed_over.contains(id));
        self.former_replicas.extend(spare.map(|broker_id| FormerReplica { broker_id, leader_epoch, metadata_offset }));
        self.former_replicas.retain(|former| !self.replicas.contains(&former.broker_id));
        self.passed_over.retain(|id| self.replicas.contains(id) && !self.isr.contains(id));
    }
}

fn fencing(broker_id: NodeId, broker_epoch: i64, is_fenced: bool) -> BrokerRegistrationChangeRecord {
    let fenced =
        if is_fenced { BrokerRegistrationChangeRecord::FENCE } else { BrokerRegistrationChangeRecord::UNFENCE };
    BrokerRegistrationChangeRecord { broker_id, broker_epoch, fenced, ..Default::default() }
}

fn no_topic(topic: impl ToString) -> ApplyError {
    ApplyError::NoTopic { topic: topic.to_string() }
}

/// A copy, because a decoded string would keep its whole batch alive for as long as the image has it.
fn detached(text: &str) -> Str {
    Str::from(text)
}
