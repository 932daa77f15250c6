//! A broker's place in the cluster: it registers fenced, asks to serve once its logs are open, and leaves (KIP-631).

use std::sync::Arc;

use kelpie_controller::Controller;
use kelpie_log::DataDir;
use kelpie_metadata::{FEATURES, Settings};
use kelpie_wire::messages::broker_heartbeat::BrokerHeartbeatRequest;
use kelpie_wire::messages::broker_registration::{BrokerRegistrationRequest, Feature, Listener};
use kelpie_wire::{ErrorCode, NodeId, Uuid};

use crate::network::BoundListener;

/// Kafka's number for a listener without TLS or SASL.
const PLAINTEXT: i16 = 0;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Membership {
    pub(crate) broker_id: NodeId,
    pub(crate) broker_epoch: i64,
}

impl Membership {
    pub(crate) async fn register(
        controller: &Controller,
        settings: &Settings,
        listeners: &[BoundListener],
        directories: &[Arc<DataDir>],
    ) -> Result<Self, ErrorCode> {
        let listener = |bound: &BoundListener| Listener {
            name: (*bound.name).into(),
            host: bound.advertised.host.as_str().into(),
            port: bound.advertised.port,
            security_protocol: PLAINTEXT,
        };
        let features = FEATURES.map(|(name, levels)| Feature {
            name: name.into(),
            min_supported_version: *levels.start(),
            max_supported_version: *levels.end(),
        });
        // The last stop was clean only if every directory says so, and of the same run.
        let clean_stop_epoch = directories[0].clean_stop_epoch();
        let was_clean = directories.iter().all(|directory| directory.clean_stop_epoch() == clean_stop_epoch);
        let request = BrokerRegistrationRequest {
            broker_id: settings.node_id,
            cluster_id: directories[0].cluster_id().into(),
            incarnation_id: Uuid::random(&mut fastrand::Rng::new()),
            listeners: listeners.iter().map(listener).collect(),
            features: features.into(),
            rack: settings.rack.as_deref().map(Into::into),
            is_migrating_zk_broker: false,
            log_dirs: directories.iter().map(|directory| directory.id()).collect(),
            previous_broker_epoch: clean_stop_epoch.filter(|_| was_clean).unwrap_or(-1),
        };
        let response = controller.register_broker(request).await;
        response.error_code.into_result()?;
        Ok(Self { broker_id: settings.node_id, broker_epoch: response.broker_epoch })
    }

    /// Asks to be unfenced, which makes this broker lead its partitions again, each in a new epoch.
    pub(crate) async fn begin_serving(self, controller: &Controller) -> Result<(), ErrorCode> {
        controller.broker_heartbeat(self.heartbeat()).await.error_code.into_result()
    }

    /// Gives up every leadership.
    pub(crate) async fn leave(self, controller: &Controller) -> Result<(), ErrorCode> {
        let request = BrokerHeartbeatRequest { want_shut_down: true, ..self.heartbeat() };
        controller.broker_heartbeat(request).await.error_code.into_result()
    }

    fn heartbeat(self) -> BrokerHeartbeatRequest {
        let Self { broker_id, broker_epoch } = self;
        // A broker's epoch is the offset of its registration, which it has applied before it sends a heartbeat.
        BrokerHeartbeatRequest { broker_id, broker_epoch, current_metadata_offset: broker_epoch, ..Default::default() }
    }
}
