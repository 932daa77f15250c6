//! What the controller decides without being asked.

use kelpie_metadata::records::{BrokerRegistrationChangeRecord as Change, Record};
use kelpie_wire::NodeId;

use super::Context;
use super::leadership::{self, Election, Loss};

/// Fences a broker that is not heard from, unless it has registered again since `epoch`.
pub(crate) fn fence(context: &Context<'_>, id: NodeId, epoch: i64) -> Vec<Record> {
    if context.image.live_broker(id).is_none_or(|broker| broker.epoch != epoch) {
        return Vec::new();
    }
    let change = Change { broker_id: id, broker_epoch: epoch, fenced: Change::FENCE, ..Change::default() };
    leadership::with_consequences(context, change.into(), id, Loss::Nothing)
}

/// Brings the partitions into line with their topics' settings.
pub(crate) fn obey_settings(context: &Context<'_>) -> Vec<Record> {
    leadership::settle_all(context, Election::IfNeeded)
}

/// Gives each partition back to its first replica, where that is in sync.
pub(crate) fn balance_leaders(context: &Context<'_>) -> Vec<Record> {
    leadership::settle_all(context, Election::Preferred)
}
