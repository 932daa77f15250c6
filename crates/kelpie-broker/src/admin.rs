//! Having the controller change the cluster, and waiting to see the result.

use std::sync::Arc;
use std::time::Duration;

use kelpie_controller::Refusable;
use kelpie_host::collections::HashSet;
use kelpie_host::process;
use kelpie_host::threads::ThreadPool;
use kelpie_replicas::cluster::ControllerLink;
use kelpie_replicas::{Applied, ReplicaManager};
use kelpie_security::{Identity, Security, SetupError};
use kelpie_settings::{Configs, DEFAULT_MIN_ISR_CONFIG};
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, CreateTopicsResponse, NewConfig, NewTopic};
use kelpie_wire::{ErrorCode, Str};
use tokio::time;

use crate::internal_topics::InternalTopic;

/// How long the controller has to create a topic that no client has asked for in so many words.
pub(crate) const AUTO_CREATE_TIMEOUT: Duration = Duration::from_secs(5);

/// A broker's side of administrative requests.
pub struct Admin {
    pub(crate) replicas: Arc<ReplicaManager>,
    pub(crate) controller: Arc<ControllerLink>,
    security: Arc<Security>,
    /// For the answers to Metadata that list many partitions.
    pub(crate) metadata_pool: ThreadPool,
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
            metadata_pool: ThreadPool::background("metadata", process::cores()),
        })
    }

    /// Has the controller carry out a client's request, and waits until this broker has acted on the result.
    pub(crate) async fn forward<R: Refusable>(
        &self,
        request: &R,
        version: i16,
        client: &Identity,
        timeout: Duration,
    ) -> R::Response {
        let before = self.controller.images().borrow().end_offset();
        let response = self.controller.forward(request, version, client, timeout).await;
        if let Some(decided) = self.controller.receive_all_decided().await {
            // The records may include another client's, whose work hangs. The change is made either way.
            let _ = time::timeout(timeout, self.wait_until(|applied| applied.covers(&(before..decided)))).await;
        }
        response
    }

    /// Has the controller create topics for a client, and waits until this broker can serve them.
    pub(crate) async fn create_topics(
        &self,
        mut request: CreateTopicsRequest,
        version: i16,
        client: &Identity,
        timeout: Duration,
    ) -> CreateTopicsResponse {
        self.state_own_defaults(&mut request);
        let response = self.controller.forward(&request, version, client, timeout).await;
        self.see_created(&response).await;
        response
    }

    /// Makes a coordinator's topic, unless it exists. If that fails, the catalog goes on lacking it.
    pub(crate) async fn create_internal_topic(&self, topic: InternalTopic) {
        if self.replicas.catalog().topic(topic.name()).is_ok() {
            return;
        }
        self.create_own_topic(self.replicas.with_image(|image| topic.new_topic(self.replicas.settings(), image))).await;
    }

    /// Makes a topic in this broker's own name. If that fails, the catalog goes on lacking it.
    pub(crate) async fn create_own_topic(&self, topic: NewTopic) {
        let request = CreateTopicsRequest { topics: vec![topic], timeout_ms: 5000, validate_only: false };
        let code =
            |response: &CreateTopicsResponse| response.topics.first().map_or(ErrorCode::NONE, |it| it.error_code);
        let Some(response) = self.controller.call(&request, AUTO_CREATE_TIMEOUT, code).await else { return };
        self.see_created(&response).await;
        if let Some(result) = response.topics.first()
            && !matches!(result.error_code, ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS)
        {
            let (topic, cause) = (&*result.name, result.error_message.as_deref().unwrap_or_default());
            tracing::warn!(topic, code = %result.error_code, cause, "cannot create a topic that this broker needs");
        }
    }

    /// Loads the key stores that this broker would have with these dynamic settings, and changes nothing.
    pub(crate) async fn check_key_stores(&self, configs: Configs) -> Result<(), SetupError> {
        let (security, image) = (Arc::clone(&self.security), self.replicas.with_image(Arc::clone));
        self.replicas.pools().upkeep.run(move || security.check_stores(&configs, &image)).await
    }

    /// Controllers that run apart from the brokers may lack the settings that those were given, and would put their own
    /// defaults in their place.
    fn state_own_defaults(&self, request: &mut CreateTopicsRequest) {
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

    /// Waits until the topics that have just been created are ready here, so that a client can use them at once.
    async fn see_created(&self, response: &CreateTopicsResponse) {
        let Some(decided) = self.controller.receive_all_decided().await else { return };
        let created = response.topics.iter().filter(|topic| topic.error_code == ErrorCode::NONE);
        let names: HashSet<&Str> = created.map(|topic| &topic.name).collect();
        self.wait_until(|applied| applied.end >= decided && !applied.is_busy_with(|name| names.contains(name))).await;
    }

    async fn wait_until(&self, is_done: impl FnMut(&Applied) -> bool) {
        // It fails only if the broker is stopping.
        let _ = self.replicas.applied().wait_for(is_done).await;
    }
}
