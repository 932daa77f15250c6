//! CreateTopics, which the controller decides.

use kelpie_settings::DEFAULT_MIN_ISR_CONFIG;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, CreateTopicsResponse, NewConfig};

use super::controller::forward_as;
use super::{Asker, Handle};
use crate::broker::Broker;

impl Handle for CreateTopicsRequest {
    async fn handle(mut self, asker: Asker<'_>, header: &RequestHeader) -> CreateTopicsResponse {
        let (caller, authorizer) = asker.item_by_item();
        caller.broker.state_own_defaults(&mut self);
        forward_as(&self, &caller.broker, authorizer.identity(), header.version, Some(self.timeout_ms)).await
    }
}

impl Broker {
    /// Controllers that run apart from the brokers may lack the settings that those were given, and would put their own
    /// defaults in their place.
    pub(super) fn state_own_defaults(&self, request: &mut CreateTopicsRequest) {
        let image = &self.replicas.catalog().image;
        if self.settings.cluster.is_controller || !image.has_kelpie_version(1) {
            return;
        }
        let has_min_isr = self.settings.has_static_min_isr(image);
        for topic in &mut request.topics {
            if topic.replication_factor == -1 && topic.assignments.is_empty() {
                topic.replication_factor = self.settings.default_replication_factor.unwrap_or(-1);
            }
            if has_min_isr {
                topic.configs.push(NewConfig { name: DEFAULT_MIN_ISR_CONFIG.into(), value: Some("1".into()) });
            }
        }
    }
}
