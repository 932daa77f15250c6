//! Which levels of `kelpie.version` the other controllers have.

use futures_util::future::join_all;
use kelpie_metadata::{KELPIE_VERSION, KELPIE_VERSION_FEATURE};
use kelpie_wire::{ErrorCode, NodeId};

use super::{Member, Quorum};
use crate::refusal::Refusal;

impl Quorum {
    /// The members that do not answer that they have this release's level. One that is down may come back with any.
    pub(crate) async fn outdated_members(&self) -> Vec<NodeId> {
        let mut others = self.members();
        others.retain(|member| member.voter != self.voter);
        join_all(others.into_iter().map(|member| self.if_outdated(member))).await.into_iter().flatten().collect()
    }

    async fn if_outdated(&self, Member { voter, address, .. }: Member) -> Option<NodeId> {
        let is_upgraded = self.is_at(voter, &address).await.is_ok_and(|it| it.kelpie_version >= KELPIE_VERSION);
        (!is_upgraded).then_some(voter.node_id)
    }

    /// Refuses a controller whose highest level is below the cluster's.
    pub(super) fn check_release(&self, highest: i16) -> Result<(), Refusal> {
        let level = self.image().feature(KELPIE_VERSION_FEATURE);
        if highest >= level {
            return Ok(());
        }
        let message = format!(
            "The cluster runs kelpie.version at level {level}, which this controller does not support. Start it with \
             the release that the others run."
        );
        // The one code at which an applicant of any release stops and shows the message, and does not try again.
        Err(Refusal::new(ErrorCode::DUPLICATE_VOTER, message))
    }
}
