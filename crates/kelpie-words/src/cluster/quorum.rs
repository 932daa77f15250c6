//! The quorum, and each node's part in it.

use std::collections::BTreeSet;

use kelpie_client::{Quorum, QuorumMember};
use kelpie_ops::cluster::{QuorumHealth, is_in_touch};
use kelpie_wire::NodeId;

use crate::Tone;

/// Who leads it, or why that cannot be said.
pub fn quorum(health: &QuorumHealth) -> Vec<(Tone, String)> {
    match health {
        QuorumHealth::Led(Quorum { leader, epoch, .. }) => {
            vec![(Tone::Plain, format!("Node {leader} leads the quorum, in epoch {epoch}."))]
        }
        QuorumHealth::Leaderless => vec![
            (Tone::Failure, "No leader of the quorum answers: most voters are down, or cut off.".into()),
            (Tone::Plain, "No partition can change its leader, and all else here may be out of date.".into()),
        ],
        QuorumHealth::Unsupported => {
            vec![(Tone::Plain, "The quorum cannot be shown: the cluster uses ZooKeeper, or is too old to say.".into())]
        }
        QuorumHealth::Unknown(error) => vec![(Tone::Failure, format!("The quorum cannot be shown: {error}."))],
    }
}

/// Its voters and then its observers, each with its role.
pub fn roles(quorum: &Quorum) -> impl Iterator<Item = (&'static str, &QuorumMember)> {
    let voters = quorum.voters.iter().map(|voter| (if voter.id == quorum.leader { "leader" } else { "voter" }, voter));
    voters.chain(quorum.observers.iter().map(|observer| ("observer", observer)))
}

/// What is wrong with one of them.
pub fn member_trouble(member: &QuorumMember, not_serving: &BTreeSet<NodeId>) -> Option<&'static str> {
    if is_in_touch(member) { not_serving.contains(&member.id).then_some("not serving") } else { Some("out of touch") }
}
