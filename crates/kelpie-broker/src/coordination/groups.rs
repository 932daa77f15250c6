//! Hosting the group coordinator.

use std::sync::Arc;

use kelpie_groups::{Answer, Groups};
use kelpie_metadata::OFFSETS_TOPIC;
use kelpie_settings::{InternalTopicSettings, Settings};

use super::{Hosted, Shard, Shards};
use crate::broker::Broker;

impl Hosted for Groups {
    const TOPIC: &'static str = OFFSETS_TOPIC;

    fn empty(settings: &Settings) -> Self {
        Self::new(settings.groups.clone())
    }

    fn topic_settings(settings: &Settings) -> &InternalTopicSettings {
        &settings.groups.topic
    }

    fn shards(broker: &Broker) -> &Shards<Self> {
        &broker.groups
    }

    fn perform(shard: &Arc<Shard<Self>>, answer: Answer) {
        shard.answer(answer.ticket, answer);
    }
}
