//! The topics in which the coordinators keep their state.

use kelpie_coordinator::partition_of;
use kelpie_metadata::{Image, OFFSETS_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC};
use kelpie_replicas::Catalog;
use kelpie_settings::Settings;
use kelpie_wire::NodeId;
use kelpie_wire::messages::create_topics::{NewConfig, NewTopic};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum InternalTopic {
    Offsets,
    Transactions,
    ShareState,
}

impl InternalTopic {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Offsets => OFFSETS_TOPIC,
            Self::Transactions => TRANSACTIONS_TOPIC,
            Self::ShareState => SHARE_STATE_TOPIC,
        }
    }

    /// The partition that has a group, a transactional id or a share partition, once the topic exists.
    pub(crate) fn index_of(self, catalog: &Catalog, id: &str) -> Option<i32> {
        Some(partition_of(id, catalog.topic(self.name()).ok()?.metadata.partitions.len()) as i32)
    }

    /// The broker that leads that partition.
    pub(crate) fn coordinator_of(self, catalog: &Catalog, id: &str) -> Option<NodeId> {
        catalog.topic(self.name()).ok()?.state(self.index_of(catalog, id)?)?.leader
    }

    /// The topic as it is to be made.
    pub(crate) fn new_topic(self, settings: &Settings, image: &Image) -> NewTopic {
        let settings = match self {
            Self::Offsets => &settings.groups.topic,
            Self::Transactions => &settings.transactions.topic,
            Self::ShareState => &settings.groups.share.topic,
        };
        let config =
            |(name, value): &(&str, String)| NewConfig { name: (*name).into(), value: Some(value.as_str().into()) };
        NewTopic {
            name: self.name().into(),
            num_partitions: settings.partitions,
            replication_factor: settings.replication_factor(image),
            assignments: Vec::new(),
            configs: settings.configs(image).iter().map(config).collect(),
        }
    }
}
