//! A classic member, as its JoinGroup describes it.

use kelpie_coordinator::Ticket;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::join_group::JoinGroupRequest;

use crate::Client;
use crate::context::{Context, millis};
use crate::owned::{Blob, Text};
use crate::records::ClassicProtocol;
use crate::roster::{Identity, Instance};

/// Clients offer a handful. The bound keeps the search for a common one cheap.
const MAX_PROTOCOLS: usize = 64;

#[derive(Debug, Clone, Default)]
pub(crate) struct Member {
    pub(crate) instance_id: Option<Text>,
    pub(crate) client_id: Text,
    pub(crate) client_host: Text,
    pub(crate) rebalance_timeout_ms: i32,
    pub(crate) session_timeout_ms: i32,
    /// Its favourite first.
    pub(crate) protocols: Vec<ClassicProtocol>,
    pub(crate) assignment: Blob,
}

impl Member {
    pub(super) fn offers(&self, name: &Text) -> bool {
        self.protocols.iter().any(|protocol| protocol.name == *name)
    }
}

impl Instance for Member {
    fn instance_id(&self) -> Option<&Text> {
        self.instance_id.as_ref()
    }
}

/// A JoinGroup that is sound in itself.
#[derive(Debug)]
pub(crate) struct Join<'a> {
    pub(crate) ticket: Ticket,
    pub(crate) version: i16,
    pub(crate) who: Identity<'a>,
    pub(crate) protocol_type: &'a str,
    pub(crate) member: Member,
}

impl<'a> Join<'a> {
    pub(crate) fn new(
        ticket: Ticket,
        request: &'a JoinGroupRequest,
        client: Client<'_>,
        cx: &Context<'_>,
    ) -> Result<Self, ErrorCode> {
        let JoinGroupRequest { protocol_type, protocols, session_timeout_ms, .. } = request;
        let sessions = cx.settings.min_session_timeout..=cx.settings.max_session_timeout;
        if *session_timeout_ms < 0 || !sessions.contains(&millis(*session_timeout_ms)) {
            return Err(ErrorCode::INVALID_SESSION_TIMEOUT);
        }
        if protocol_type.is_empty() || !(1..=MAX_PROTOCOLS).contains(&protocols.len()) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        // What could never be logged is not kept in memory either.
        let offered_bytes: usize = protocols.iter().map(|protocol| protocol.name.len() + protocol.metadata.len()).sum();
        cx.check_size(cx.group_id.len() + protocol_type.len() + offered_bytes)?;

        let who = Identity { member_id: &request.member_id, instance_id: request.group_instance_id.as_deref() };
        let protocols = protocols.iter().map(|protocol| ClassicProtocol {
            name: Text::copy(&protocol.name),
            metadata: Blob::copy(&protocol.metadata),
        });
        let member = Member {
            instance_id: who.instance_id.map(Text::copy),
            client_id: Text::copy(client.id),
            client_host: Text::copy(client.host),
            // KIP-62 split the two timeouts in v1.
            rebalance_timeout_ms: if client.version == 0 { *session_timeout_ms } else { request.rebalance_timeout_ms },
            session_timeout_ms: *session_timeout_ms,
            protocols: protocols.collect(),
            assignment: Blob::default(),
        };
        Ok(Self { ticket, version: client.version, who, protocol_type, member })
    }

    /// Whether it must first be told a member id, so that its retries do not each add a member (KIP-394).
    pub(crate) fn needs_invitation(&self) -> bool {
        self.who.member_id.is_empty() && self.who.instance_id.is_none() && self.version >= 4
    }
}
