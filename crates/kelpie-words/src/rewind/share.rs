//! What a move does to a share group's acknowledgements.

use kelpie_ops::rewind::{Effect, Plan, Uncounted};

use super::moves::moves;
use crate::{count, some_of};

/// What is delivered again beyond the records between the two offsets. A consumer group's plan has nothing of the kind.
pub(super) fn about_acknowledgements(plan: &Plan) -> Vec<String> {
    let finished = plan.finished();
    let moved = moves(plan).filter(|(it, step)| finished.contains_key(it) && step.effect() != Effect::Stays);
    let moved = some_of(moved.map(|(partition, _)| partition));
    let forgetting = some_of(moves(plan).filter(|(_, step)| step.forgotten > 0).map(|(partition, _)| partition));
    let unrestored = plan.unrestored();
    let notes = [
        moves(plan).any(|(_, step)| step.count.uncounted == Some(Uncounted::UnknownIsolation)).then(|| {
            "The group's share.isolation.level could not be read, so aborted records were counted too. That takes the \
             right to DescribeConfigs on the group."
                .to_owned()
        }),
        (!forgetting.is_empty()).then(|| {
            format!(
                "Warning: the group may have finished records past its start offset in {forgetting}. The move forgets \
                 that, so those from the new offset on are delivered again. No broker tells which they are."
            )
        }),
        (!moved.is_empty() && !plan.is_undo())
            .then(|| format!("An undo restores the start offset in {moved}, and not what was finished past it.")),
        (!unrestored.is_empty()).then(|| {
            format!(
                "Warning: before the rewind, the group had finished up to {} past the saved offset in {}. An undo \
                 cannot restore that, so they are delivered again.",
                count(unrestored.values().copied().fold(0, i64::saturating_add), "record"),
                some_of(unrestored.keys())
            )
        }),
    ];
    notes.into_iter().flatten().collect()
}
