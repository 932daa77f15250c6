//! Joining and leaving the quorum.

use kelpie_controller::ControllerError;
use kelpie_wire::messages::add_raft_voter::AddRaftVoterRequest;
use kelpie_wire::messages::describe_quorum::Listener;
use kelpie_wire::messages::remove_raft_voter::RemoveRaftVoterRequest;
use kelpie_wire::{ErrorCode, NodeId, Uuid};

use crate::cluster::{BROKER, Cluster, MANY, others, voters_setting};
use crate::node::{HOST, Node, Port};
use crate::waiting::until;

fn addition(node: &Node) -> AddRaftVoterRequest {
    AddRaftVoterRequest {
        cluster_id: Some("c".into()),
        timeout_ms: 30_000,
        voter_id: node.id,
        voter_directory_id: node.directory_id,
        listeners: vec![Listener { name: "CONTROLLER".into(), host: HOST.into(), port: node.port.number() }],
    }
}

fn removal(node: &Node) -> RemoveRaftVoterRequest {
    RemoveRaftVoterRequest { cluster_id: None, voter_id: node.id, voter_directory_id: node.directory_id }
}

impl Cluster {
    async fn add(&self, request: &AddRaftVoterRequest) -> ErrorCode {
        self.ask(request, |it| it.error_code).await.error_code
    }

    async fn remove(&self, request: &RemoveRaftVoterRequest) -> ErrorCode {
        let leaving = || self.running().filter(|node| node.id == request.voter_id);
        until("the voter to finish starting", || leaving().all(|node| node.controller().has_enrolled())).await;
        self.ask(request, |it| it.error_code).await.error_code
    }

    /// The settings of a controller that knows where the voters are, and is not listed among them.
    fn settings_of_outsider(&self) -> String {
        let servers: Vec<_> = self.nodes[..3].iter().map(|node| node.port.address().to_string()).collect();
        format!("{} controller.quorum.voters= controller.quorum.bootstrap.servers={}", self.settings, servers.join(","))
    }

    async fn start_outsider(&mut self, settings: &str) {
        let mut node = Node::new(self.nodes.len() as i32);
        node.start(&format!("{} {settings}", self.settings_of_outsider())).await;
        self.nodes.push(node);
    }
}

/// Long enough that no election falls within a change of the voters, whose second attempt would get another answer.
const STEADY: &str = "controller.quorum.election.timeout.ms=1000";

#[tokio::test]
async fn a_lone_node_grows_to_three_and_keeps_its_data() {
    for (first, partitions) in [(0, 1), (2, MANY)] {
        let mut cluster = Cluster::planned(3);
        cluster[first].start_with_only("broker.session.timeout.ms=3600000").await.unwrap();
        cluster.register_broker(BROKER, None).await;
        cluster.commit(partitions).await;
        cluster[first].kill();

        for index in others(first).into_iter().chain([first]) {
            cluster.start(index).await;
        }
        cluster.has_voters(&[0, 1, 2]).await;
        cluster.commit(1).await;
        cluster.agree().await;

        cluster[first].kill();
        cluster.commit(1).await;
        cluster.agree().await;
        let alone_again = cluster[first].start_with_only("").await;
        assert!(matches!(alone_again, Err(ControllerError::NoListener { voters: 3, .. })), "{alone_again:?}");
    }
}

#[tokio::test]
async fn an_operator_adds_a_voter_and_removes_the_first_three() {
    let mut cluster = Cluster::of_three(STEADY).await;
    cluster.start_outsider("").await;
    cluster.commit(1).await;
    cluster.has_voters(&[0, 1, 2]).await;

    assert_eq!(cluster.add(&addition(&cluster[3])).await, ErrorCode::NONE);
    let mut voters = vec![0, 1, 2, 3];
    cluster.has_voters(&voters).await;
    cluster.agree().await;

    let leader = cluster.leader().await;
    let [follower, last] = others(leader);
    for leaving in [follower, leader, last] {
        assert_eq!(cluster.remove(&removal(&cluster[leaving])).await, ErrorCode::NONE);
        voters.retain(|&index| index != leaving);
        until("a voter to lead", || cluster.present_leader().is_some_and(|index| voters.contains(&index))).await;
        cluster.has_voters(&voters).await;
        cluster.commit(1).await;
    }
    assert_eq!(cluster.remove(&removal(&cluster[3])).await, ErrorCode::INVALID_REQUEST, "the last voter");
    (0..3).for_each(|index| cluster[index].kill());
    cluster.commit(1).await;
    cluster.agree().await;
}

#[tokio::test]
async fn a_leader_that_is_removed_hands_over_without_an_election_timeout() {
    // Longer than a test waits for anything.
    let mut cluster = Cluster::of_three("controller.quorum.election.timeout.ms=60000").await;
    let leader = cluster.leader().await;
    assert_eq!(cluster.remove(&removal(&cluster[leader])).await, ErrorCode::NONE);
    until("another to lead", || cluster.present_leader().is_some_and(|index| index != leader)).await;
    cluster.commit(1).await;
}

#[tokio::test]
async fn a_controller_that_may_join_by_itself_does() {
    let mut cluster = Cluster::of_three("").await;
    cluster.start_outsider("controller.quorum.auto.join.enable=true").await;
    cluster.has_voters(&[0, 1, 2, 3]).await;
    cluster.agree().await;
}

#[tokio::test]
async fn a_change_of_the_voters_that_cannot_work_is_refused() {
    let mut cluster = Cluster::of_three(STEADY).await;
    cluster.start_outsider("").await;
    let (good, closed) = (addition(&cluster[3]), Port::new());
    let nobody = vec![Listener { port: closed.number(), ..good.listeners[0].clone() }];
    for (request, expected) in [
        (AddRaftVoterRequest { cluster_id: Some("d".into()), ..good.clone() }, ErrorCode::INCONSISTENT_CLUSTER_ID),
        (AddRaftVoterRequest { listeners: Vec::new(), ..good.clone() }, ErrorCode::INVALID_REQUEST),
        (AddRaftVoterRequest { listeners: nobody, ..good.clone() }, ErrorCode::REQUEST_TIMED_OUT),
        (AddRaftVoterRequest { voter_directory_id: Uuid([9; 16]), ..good.clone() }, ErrorCode::INVALID_REQUEST),
        (AddRaftVoterRequest { voter_id: NodeId(1), ..good.clone() }, ErrorCode::DUPLICATE_VOTER),
    ] {
        assert_eq!(cluster.add(&request).await, expected, "{request:?}");
    }
    assert_eq!(cluster.remove(&removal(&cluster[3])).await, ErrorCode::VOTER_NOT_FOUND);
    cluster.has_voters(&[0, 1, 2]).await;
}

#[tokio::test]
async fn of_three_voters_with_one_dead_only_that_one_can_be_removed() {
    let mut cluster = Cluster::of_three("").await;
    let [dead, alive] = others(cluster.leader().await);
    cluster[dead].kill();
    let in_touch = || cluster.present_leader().map(|leader| cluster[leader].controller().voters());
    until("the leader to miss it", || in_touch() == Some((3, 2))).await;
    assert_eq!(cluster.remove(&removal(&cluster[alive])).await, ErrorCode::INVALID_REQUEST);
    cluster.remove(&removal(&cluster[dead])).await;
    cluster.has_voters(&others(dead)).await;
}

#[tokio::test]
async fn a_voter_can_come_back_at_another_address() {
    let mut cluster = Cluster::planned(3);
    cluster.settings = cluster.settings_of_outsider();
    for index in 0..3 {
        cluster.start(index).await;
    }
    cluster.register_broker(BROKER, None).await;
    cluster.agree().await;

    let [moved, _] = others(cluster.leader().await);
    cluster[moved].kill();
    let _old = std::mem::replace(&mut cluster[moved].port, Port::new());
    cluster.commit(1).await;
    cluster.start(moved).await;
    cluster.agree().await;
}

#[tokio::test]
async fn a_listed_controller_that_was_removed_joins_again_at_its_next_start() {
    let mut cluster = Cluster::of_three("").await;
    let [removed, _] = others(cluster.leader().await);
    assert_eq!(cluster.remove(&removal(&cluster[removed])).await, ErrorCode::NONE);
    cluster[removed].kill();
    cluster.start(removed).await;
    cluster.has_voters(&[0, 1, 2]).await;
}

#[tokio::test]
async fn a_controller_of_another_cluster_is_refused() {
    let mut cluster = Cluster::of_three("").await;
    cluster[1].wipe();
    cluster[1].cluster_id = "another";
    cluster.start(1).await;
    let failure = cluster[1].failure().await;
    assert!(failure.contains("is of cluster c, not another"), "{failure}");
    assert_eq!(cluster[1].image().last_offset(), None);
    cluster.commit(1).await;
}

#[tokio::test]
async fn a_controller_with_the_id_of_a_live_one_is_refused() {
    let cluster = Cluster::of_three("").await;
    let mut twin = Node::new(1);
    let lists_itself = format!("{} {}", cluster.settings, voters_setting([&cluster[0], &twin, &cluster[2]]));
    for (settings, reason) in [(&cluster.settings, "has the same node.id"), (&lists_itself, "is a voter already")] {
        twin.start(settings).await;
        let failure = twin.failure().await;
        assert!(failure.contains(reason), "{failure}");
        twin.kill();
    }
    cluster.has_voters(&[0, 1, 2]).await;
}
