//! Which nodes the quorum knows of, and which of those do not serve.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_client::{Client, Error, Quorum, QuorumMember};
use kelpie_wire::{ErrorCode, NodeId};
use tokio::time::{Instant, sleep};

use super::CONTROLLER_TIMEOUT;

/// A member of the quorum that is well is heard from several times within this.
const LONG_SILENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);

/// What became of the question about the quorum.
#[derive(Debug)]
pub enum QuorumHealth {
    /// Its leader answered.
    Led(Quorum),
    /// No leader did in time.
    Leaderless,
    /// The cluster uses ZooKeeper, or is too old to say.
    Unsupported,
    /// The question was refused, or did not arrive.
    Unknown(Error),
}

/// The brokers that the cluster lists.
pub(super) struct Registered {
    pub(super) ids: BTreeSet<NodeId>,
    /// Whether the fenced ones are among them.
    pub(super) is_complete: bool,
}

/// Whether the leader has heard from a member lately.
pub fn is_in_touch(member: &QuorumMember) -> bool {
    member.lag.is_some() && member.silence.is_none_or(|silence| silence < LONG_SILENCE)
}

/// A voter that has just stopped looks well, so each must be heard from anew. That takes two contacts, since Kafka's
/// leader counts it as one when it answers the fetch that a dead voter left behind.
pub(super) async fn ask(client: &Client) -> QuorumHealth {
    match await_contact(client).await {
        QuorumHealth::Led(_) => await_contact(client).await,
        health => health,
    }
}

/// Asks until every voter has been heard from since the first question, or is out of touch.
async fn await_contact(client: &Client) -> QuorumHealth {
    let start = Instant::now();
    loop {
        let waited = start.elapsed();
        let is_in_doubt = |voter: &QuorumMember| is_in_touch(voter) && voter.silence.is_some_and(|it| it > waited);
        match ask_once(client).await {
            QuorumHealth::Led(quorum) if quorum.voters.iter().any(is_in_doubt) => sleep(PAUSE).await,
            health => return health,
        }
    }
}

async fn ask_once(client: &Client) -> QuorumHealth {
    const NO_LEADER: [ErrorCode; 3] =
        [ErrorCode::NOT_LEADER_OR_FOLLOWER, ErrorCode::NOT_CONTROLLER, ErrorCode::REQUEST_TIMED_OUT];
    match client.within(CONTROLLER_TIMEOUT, client.quorum()).await {
        Some(Ok(quorum)) => QuorumHealth::Led(quorum),
        Some(Err(error)) if error.is_unsupported() => QuorumHealth::Unsupported,
        Some(Err(error)) if error.code().is_none_or(|code| !NO_LEADER.contains(&code)) => QuorumHealth::Unknown(error),
        _ => QuorumHealth::Leaderless,
    }
}

/// The nodes that have yet to take up their roles, and the voters that could not say what theirs are.
pub(super) async fn not_serving(
    client: &Client,
    health: &QuorumHealth,
    brokers: &Registered,
) -> (BTreeSet<NodeId>, Vec<(NodeId, Error)>) {
    let QuorumHealth::Led(quorum) = health else { return Default::default() };
    let mut nodes = idle_observers(quorum, brokers);
    let mut unknown = vec![];
    let ask = async |voter: &QuorumMember| {
        let ask = async { client.has_broker_role(voter.id, voter.address.as_ref().ok_or(Error::NoAddress)?).await };
        (voter.id, ask.await)
    };
    for (id, has_broker_role) in join_all(voters_to_ask(quorum, brokers).into_iter().map(ask)).await {
        match has_broker_role {
            Ok(has_broker_role) => nodes.extend(has_broker_role.then_some(id)),
            Err(error) => unknown.push((id, error)),
        }
    }
    (nodes, unknown)
}

/// The observers that are no brokers: a broker that has yet to register, or a controller that has yet to get its vote.
///
/// A leader remembers an observer for five minutes. A silent one has been retired only if it is known not to be fenced.
fn idle_observers(quorum: &Quorum, brokers: &Registered) -> BTreeSet<NodeId> {
    let is_retired = |observer: &QuorumMember| {
        let has_vote = quorum.voters.iter().any(|voter| voter.id == observer.id);
        (brokers.is_complete || has_vote) && observer.silence.is_some_and(|silence| silence >= LONG_SILENCE)
    };
    let observers = quorum.observers.iter().filter(|observer| !is_retired(observer));
    observers.map(|observer| observer.id).filter(|id| !brokers.ids.contains(id)).collect()
}

/// The voters that are no brokers, where others are. Only they know whether that is meant.
///
/// Where no voter is a broker the controllers are dedicated, and their ports are not for clients.
fn voters_to_ask<'a>(quorum: &'a Quorum, brokers: &Registered) -> Vec<&'a QuorumMember> {
    let is_broker = |voter: &QuorumMember| brokers.ids.contains(&voter.id);
    let has_brokers = quorum.voters.iter().any(is_broker);
    quorum.voters.iter().filter(|voter| has_brokers && !is_broker(voter) && is_in_touch(voter)).collect()
}

#[cfg(test)]
mod tests {
    use kelpie_wire::LeaderEpoch;

    use super::*;

    /// Nodes 1 to 3 vote. Each observer is an id and its seconds of silence.
    fn quorum(observers: &[(i32, u64)]) -> Quorum {
        let member = |&(id, seconds): &(i32, u64)| {
            let silence = Some(Duration::from_secs(seconds));
            QuorumMember { id: NodeId(id), directory: None, address: None, lag: Some(0), silence }
        };
        let [voters, observers] = [&[(1, 0), (2, 0), (3, 0)], observers].map(|it| it.iter().map(member).collect());
        Quorum { leader: NodeId(1), epoch: LeaderEpoch(1), voters, observers }
    }

    fn registered(ids: &[i32], is_complete: bool) -> Registered {
        Registered { ids: ids.iter().copied().map(NodeId).collect(), is_complete }
    }

    #[test]
    fn an_observer_must_be_a_broker_or_be_gone_for_good() {
        for (why, observer, lists_fenced, is_idle) in [
            ("a broker", (4, 0), true, false),
            ("a broker's former disk", (4, 60), false, false),
            ("yet to register", (5, 0), true, true),
            ("a voter's broker that has yet to register", (3, 0), true, true),
            ("a voter's former disk", (3, 60), false, false),
            ("retired", (5, 60), true, false),
            ("retired, or else dead", (5, 60), false, true),
        ] {
            let idle = idle_observers(&quorum(&[observer]), &registered(&[4], lists_fenced));
            assert_eq!(idle, is_idle.then_some(NodeId(observer.0)).into_iter().collect(), "{why}");
        }
    }

    #[test]
    fn only_a_voter_that_differs_from_the_others_is_asked_for_its_roles() {
        for (brokers, expected) in [(&[1, 2, 3][..], &[][..]), (&[4, 5], &[]), (&[2, 4], &[1, 3])] {
            let quorum = quorum(&[]);
            let asked: Vec<_> = voters_to_ask(&quorum, &registered(brokers, true)).iter().map(|it| it.id.0).collect();
            assert_eq!(asked, expected, "brokers {brokers:?}");
        }
    }
}
