//! Creating the repartition and changelog topics that streams groups lack.

use std::sync::Arc;
use std::time::Duration;

use kelpie_groups::summary;
use kelpie_host::collections::HashMap;
use kelpie_security::Identity;
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, NewTopic};
use kelpie_wire::{ErrorCode, Message};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::admin::AUTO_CREATE_TIMEOUT;
use crate::{Admin, GroupCoordinator};

/// How long a topic that was refused is not asked for again. Every heartbeat of every member would ask.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// The controller creates no more in one request. A later heartbeat asks for the rest.
const MAX_PARTITIONS_AT_ONCE: i64 = 10_000;
/// Beyond this, all attempts are forgotten, which at worst repeats a request.
const MAX_ATTEMPTS: usize = 20_000;

/// The group coordinator, with a way to create topics.
pub struct StreamsGroups {
    pub(crate) groups: Arc<GroupCoordinator>,
    admin: Arc<Admin>,
    /// By the topic's name.
    attempts: Mutex<HashMap<String, Attempt>>,
}

struct Attempt {
    retry_at: Instant,
    /// Why the topic was last refused.
    refusal: Option<String>,
}

impl StreamsGroups {
    /// `admin` creates the topics.
    pub fn new(groups: &Arc<GroupCoordinator>, admin: &Arc<Admin>) -> Arc<Self> {
        Arc::new(Self { groups: Arc::clone(groups), admin: Arc::clone(admin), attempts: Mutex::default() })
    }

    /// Has topics created in a client's name, without waiting for it. Tells why earlier attempts at them failed.
    pub(crate) fn create(self: &Arc<Self>, topics: Vec<NewTopic>, client: &Identity) -> Option<String> {
        let (mut attempts, now) = (self.attempts.lock(), Instant::now());
        if attempts.len() > MAX_ATTEMPTS {
            attempts.clear();
        }
        let (mut due, mut partitions, mut refusals) = (Vec::new(), 0, Vec::new());
        for topic in topics {
            let attempt = attempts.entry(topic.name.to_string()).or_insert(Attempt { retry_at: now, refusal: None });
            refusals.extend(attempt.refusal.as_ref().map(|refusal| format!("{} ({refusal})", topic.name)));
            let fits = due.is_empty() || partitions + i64::from(topic.num_partitions) <= MAX_PARTITIONS_AT_ONCE;
            if attempt.retry_at <= now && fits {
                attempt.retry_at = now + RETRY_INTERVAL;
                partitions += i64::from(topic.num_partitions);
                due.push(topic);
            }
        }
        drop(attempts);
        if !due.is_empty() {
            tokio::spawn(Arc::clone(self).attempt(due, client.clone()));
        }
        (!refusals.is_empty()).then(|| summary(refusals.iter().map(String::as_str)))
    }

    async fn attempt(self: Arc<Self>, topics: Vec<NewTopic>, client: Identity) {
        let request = CreateTopicsRequest { topics, timeout_ms: 5000, validate_only: false };
        let version = *CreateTopicsRequest::VERSIONS.end();
        let response = self.admin.create_topics(request, version, &client, AUTO_CREATE_TIMEOUT).await;
        let mut attempts = self.attempts.lock();
        for result in response.topics {
            if matches!(result.error_code, ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS) {
                attempts.remove(&*result.name);
            } else if let Some(attempt) = attempts.get_mut(&*result.name) {
                let code = result.error_code;
                attempt.refusal =
                    Some(result.error_message.map_or_else(|| code.to_string(), |it| format!("{:.500}", &*it)));
            }
        }
    }
}
