//! What settings depend on besides the node's own file.

use std::collections::BTreeMap;
use std::sync::Arc;

use kelpie_wire::NodeId;

/// The dynamic settings of one resource, by name.
pub type Configs = BTreeMap<String, String>;

/// The part of the cluster's metadata that decides which value is in force.
pub trait ClusterView {
    /// The dynamic settings of one broker or, for `None`, those of all brokers.
    fn broker_configs(&self, broker: Option<NodeId>) -> Option<&Configs>;

    /// How many brokers are registered, fenced or not.
    fn broker_count(&self) -> usize;
}

impl<T: ClusterView> ClusterView for Arc<T> {
    fn broker_configs(&self, broker: Option<NodeId>) -> Option<&Configs> {
        T::broker_configs(self, broker)
    }

    fn broker_count(&self) -> usize {
        T::broker_count(self)
    }
}

/// A cluster of so many brokers, in which nothing has been set dynamically.
#[derive(Debug, Clone, Copy)]
pub struct NewCluster(pub usize);

impl ClusterView for NewCluster {
    fn broker_configs(&self, _: Option<NodeId>) -> Option<&Configs> {
        None
    }

    fn broker_count(&self) -> usize {
        self.0
    }
}
