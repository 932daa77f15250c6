//! A member of a consumer group, which may speak either protocol.

use kelpie_metadata::Image;
use kelpie_wire::Str;
use kelpie_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use kelpie_wire::messages::consumer_protocol::ConsumerProtocolSubscription;

use super::progress::Progress;
use crate::names::Names;
use crate::owned::{Blob, Text};
pub(crate) use crate::records::ConsumerGroupMemberMetadataValue as Profile;
use crate::records::{ClassicMemberMetadata, ClassicProtocol};
use crate::roster::Instance;
use crate::tagged::Tagged;
use crate::{Client, classic, embedded};

#[derive(Debug, Clone, Default)]
pub(crate) struct Member {
    pub(crate) profile: Profile,
    pub(super) progress: Progress,
}

impl Member {
    pub(crate) fn epoch(&self) -> i32 {
        self.progress.epoch
    }

    /// Its partitions as a SyncGroup gives them, if it is a classic member.
    pub(crate) fn classic_assignment(&self, image: &Image) -> Option<Blob> {
        let subscription = &self.profile.classic_protocols()?.first()?.metadata;
        Some(embedded::encode_assignment(self.progress.assigned(), subscription, image))
    }
}

impl Instance for Member {
    fn instance_id(&self) -> Option<&Text> {
        self.profile.instance_id.as_ref()
    }
}

impl Profile {
    pub(crate) fn of_classic(member: classic::Member, subscription: &ConsumerProtocolSubscription) -> Self {
        let classic::Member { session_timeout_ms, protocols: supported_protocols, .. } = member;
        Self {
            instance_id: member.instance_id,
            rack_id: subscription.rack_id.as_deref().filter(|rack| !rack.is_empty()).map(Text::copy),
            client_id: member.client_id,
            client_host: member.client_host,
            subscribed_topic_names: Names::copy(&subscription.topics),
            rebalance_timeout_ms: member.rebalance_timeout_ms,
            classic_member_metadata: Some(Tagged(ClassicMemberMetadata { session_timeout_ms, supported_protocols })),
            ..Self::default()
        }
    }

    /// The reverse of [`Self::of_classic`], without an assignment.
    pub(crate) fn to_classic(&self) -> Option<classic::Member> {
        let Tagged(classic) = self.classic_member_metadata.as_ref()?;
        Some(classic::Member {
            instance_id: self.instance_id.clone(),
            client_id: self.client_id.clone(),
            client_host: self.client_host.clone(),
            rebalance_timeout_ms: self.rebalance_timeout_ms,
            session_timeout_ms: classic.session_timeout_ms,
            protocols: classic.supported_protocols.clone(),
            assignment: Blob::default(),
        })
    }

    /// The profile after a heartbeat, if that changes it. Most heartbeats do not, and cost no copy.
    pub(super) fn updated(&self, request: &ConsumerGroupHeartbeatRequest, client: Client<'_>) -> Option<Self> {
        let texts = [&request.instance_id, &request.rack_id, &request.subscribed_topic_regex, &request.server_assignor];
        let ours = [&self.instance_id, &self.rack_id, &self.subscribed_topic_regex, &self.server_assignor];
        let is_same = |(said, ours): (&Option<Str>, &Option<Text>)| said.is_none() || said.as_ref() == ours.as_deref();
        let rebalance_timeout_ms = match request.rebalance_timeout_ms {
            -1 => self.rebalance_timeout_ms,
            timeout_ms => timeout_ms,
        };
        let names = request.subscribed_topic_names.as_deref().map(Names::copy);
        if texts.into_iter().zip(ours).all(is_same)
            && rebalance_timeout_ms == self.rebalance_timeout_ms
            && names.as_ref().is_none_or(|names| *names == self.subscribed_topic_names)
            && (client.id, client.host) == (self.client_id.as_str(), self.client_host.as_str())
            && !self.is_classic()
        {
            return None;
        }
        let latest = |said: &Option<Str>, ours: &Option<Text>| said.as_deref().map(Text::copy).or_else(|| ours.clone());
        Some(Self {
            instance_id: latest(&request.instance_id, &self.instance_id),
            rack_id: latest(&request.rack_id, &self.rack_id),
            client_id: Text::copy(client.id),
            client_host: Text::copy(client.host),
            subscribed_topic_names: names.unwrap_or_else(|| self.subscribed_topic_names.clone()),
            subscribed_topic_regex: latest(&request.subscribed_topic_regex, &self.subscribed_topic_regex),
            rebalance_timeout_ms,
            server_assignor: latest(&request.server_assignor, &self.server_assignor),
            classic_member_metadata: None,
        })
    }

    pub(super) fn is_classic(&self) -> bool {
        self.classic_member_metadata.is_some()
    }

    pub(super) fn classic_protocols(&self) -> Option<&[ClassicProtocol]> {
        Some(&self.classic_member_metadata.as_ref()?.0.supported_protocols)
    }

    /// A member drops its pattern by sending an empty one.
    pub(super) fn pattern(&self) -> Option<&Text> {
        self.subscribed_topic_regex.as_ref().filter(|pattern| !pattern.is_empty())
    }

    pub(super) fn subscription(&self) -> Subscription<'_> {
        Subscription { names: &self.subscribed_topic_names, pattern: self.pattern() }
    }
}

/// What a member reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subscription<'a> {
    pub(super) names: &'a Names,
    pub(super) pattern: Option<&'a Text>,
}
