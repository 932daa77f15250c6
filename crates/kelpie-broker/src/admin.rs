//! Having the controller change the cluster, and waiting to see the result.

use std::sync::Arc;
use std::time::Duration;

use kelpie_controller::Refusable;
use kelpie_replicas::ReplicaManager;
use kelpie_replicas::cluster::ControllerLink;
use kelpie_security::{Identity, Security, SetupError};
use kelpie_settings::{Configs, DEFAULT_MIN_ISR_CONFIG};
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, CreateTopicsResponse, NewConfig};

use crate::internal_topics::InternalTopic;

/// How long the controller has to create a topic that no client has asked for in so many words.
pub(crate) const AUTO_CREATE_TIMEOUT: Duration = Duration::from_secs(5);

/// A broker's side of administrative requests.
pub struct Admin {
    pub(crate) replicas: Arc<ReplicaManager>,
    pub(crate) controller: Arc<ControllerLink>,
    security: Arc<Security>,
}

impl Admin {
    /// Changes are made by the controller, and seen in the replicas' catalog.
    pub fn new(
        replicas: &Arc<ReplicaManager>,
        controller: &Arc<ControllerLink>,
        security: &Arc<Security>,
    ) -> Arc<Self> {
        Arc::new(Self {
            replicas: Arc::clone(replicas),
            controller: Arc::clone(controller),
            security: Arc::clone(security),
        })
    }

    /// Has the controller carry out a client's request.
    pub(crate) async fn forward<R: Refusable>(
        &self,
        request: &R,
        version: i16,
        client: &Identity,
        timeout: Duration,
    ) -> R::Response {
        self.and_see_result(self.controller.forward(request, version, client, timeout)).await
    }

    /// Makes a coordinator's topic, unless it exists. If that fails, the catalog goes on lacking it.
    pub(crate) async fn create_internal_topic(&self, topic: InternalTopic) {
        if self.replicas.catalog().topic(topic.name()).is_ok() {
            return;
        }
        let topics = vec![self.replicas.with_image(|image| topic.new_topic(self.replicas.settings(), image))];
        let request = CreateTopicsRequest { topics, timeout_ms: 5000, validate_only: false };
        let code =
            |response: &CreateTopicsResponse| response.topics.first().map_or(ErrorCode::NONE, |it| it.error_code);
        let response = self.and_see_result(self.controller.call(&request, AUTO_CREATE_TIMEOUT, code)).await;
        if let Some(result) = response.and_then(|mut response| response.topics.pop())
            && !matches!(result.error_code, ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS)
        {
            let (topic, cause) = (topic.name(), result.error_message.as_deref().unwrap_or_default());
            tracing::warn!(topic, code = %result.error_code, cause, "cannot create a coordinator's topic");
        }
    }

    /// Loads the key stores that this broker would have with these dynamic settings, and changes nothing.
    pub(crate) async fn check_key_stores(&self, configs: Configs) -> Result<(), SetupError> {
        let (security, image) = (Arc::clone(&self.security), self.replicas.with_image(Arc::clone));
        self.replicas.pools().upkeep.run(move || security.check_stores(&configs, &image)).await
    }

    /// Controllers that run apart from the brokers may lack the settings that those were given, and would put their own
    /// defaults in their place.
    pub(crate) fn state_own_defaults(&self, request: &mut CreateTopicsRequest) {
        let (settings, image) = (self.replicas.settings(), &self.replicas.catalog().image);
        if settings.cluster.is_controller || !image.has_kelpie_version(1) {
            return;
        }
        let has_min_isr = settings.has_static_min_isr(image);
        for topic in &mut request.topics {
            if topic.replication_factor == -1 && topic.assignments.is_empty() {
                topic.replication_factor = settings.default_replication_factor.unwrap_or(-1);
            }
            if has_min_isr {
                topic.configs.push(NewConfig { name: DEFAULT_MIN_ISR_CONFIG.into(), value: Some("1".into()) });
            }
        }
    }

    /// Makes a call to the controller, and then waits until this broker has acted on all that was decided meanwhile. So a
    /// client can use what it has just been told exists.
    async fn and_see_result<T>(&self, call: impl Future<Output = T>) -> T {
        let before = self.controller.images().borrow().end_offset();
        let response = call.await;
        if let Some(decided) = self.controller.receive_all_decided().await {
            // It fails only if the broker is stopping.
            let _ = self.replicas.applied().wait_for(|applied| applied.covers(&(before..decided))).await;
        }
        response
    }
}
