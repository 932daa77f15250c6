//! Three voters, through the loss and the return of some.

use futures_util::future::join_all;
use kelpie_wire::ErrorCode;

use crate::cluster::{BROKER, Cluster, ELECTION_TIMEOUT, MANY, creation, others, voters_setting};
use crate::node::Node;
use crate::waiting::{never, until};

#[tokio::test]
async fn a_quorum_is_founded_once_all_its_voters_are_there() {
    let mut cluster = Cluster::planned(3);
    cluster.start(0).await;
    cluster.start(1).await;
    never("two of three founded a quorum", 4 * ELECTION_TIMEOUT, || cluster.present_leader().is_some()).await;

    cluster.start(2).await;
    cluster.has_voters(&[0, 1, 2]).await;
    cluster.register_broker(BROKER, None).await;
    cluster.commit(1).await;
    cluster.agree().await;
    until("all to name one leader", || {
        let leader = cluster[0].active_controller().leader;
        leader.is_some() && cluster.running().all(|node| node.active_controller().leader == leader)
    })
    .await;
}

#[tokio::test]
async fn settings_that_could_found_two_quorums_found_none() {
    let mut cluster = Cluster::planned(3);
    for (index, listed) in [(0, 0..2), (1, 0..3)] {
        let settings = format!("{} {}", cluster.settings, voters_setting(&cluster.nodes[listed]));
        cluster[index].start(&settings).await;
    }
    // It reaches itself, under a name that could lead every other node to itself too.
    let (port, usual) = (cluster[2].port.number(), cluster.settings.clone());
    let own = format!("controller.quorum.bootstrap.servers=127.1:{port}");
    cluster[2].start(&format!("{usual} controller.quorum.voters= {own}")).await;
    never("a quorum was founded", 4 * ELECTION_TIMEOUT, || cluster.present_leader().is_some()).await;
}

#[tokio::test]
async fn each_leader_in_turn_can_be_lost() {
    let mut cluster = Cluster::of_three("").await;
    for _ in 0..3 {
        cluster.commit(1).await;
        let lost = cluster.leader().await;
        let epoch = cluster[lost].active_controller().epoch;
        cluster[lost].kill();
        cluster.commit(1).await;
        assert!(cluster[cluster.leader().await].active_controller().epoch > epoch);
        cluster.start(lost).await;
        cluster.agree().await;
    }
}

#[tokio::test]
async fn all_can_crash_at_once_and_any_two_go_on() {
    let mut cluster = Cluster::of_three("").await;
    for absent in 0..3 {
        cluster.commit(1).await;
        cluster.nodes.iter_mut().for_each(Node::kill);
        for index in others(absent) {
            cluster.start(index).await;
        }
        cluster.agree().await;
    }
}

#[tokio::test]
async fn a_leader_that_shuts_down_hands_over_without_an_election_timeout() {
    // Longer than a test waits for anything.
    let mut cluster = Cluster::of_three("controller.quorum.election.timeout.ms=60000").await;
    let leaving = cluster.leader().await;
    assert_eq!(
        cluster[others(leaving)[0]].call(&creation("t", 1)).await.topics[0].error_code,
        ErrorCode::NOT_CONTROLLER
    );
    cluster[leaving].controller().shutdown().await;
    cluster[leaving].kill();
    cluster.commit(1).await;
    cluster.agree().await;
}

#[tokio::test]
async fn a_leader_without_a_majority_says_that_it_is_not_the_controller() {
    let mut cluster = Cluster::of_three("").await;
    let left = cluster.leader().await;
    others(left).into_iter().for_each(|index| cluster[index].kill());

    // The first is proposed before the leader knows, and the second waits behind it.
    let requests = [creation("proposed", 1), creation("queued", 1)];
    for response in join_all(requests.iter().map(|request| cluster[left].call(request))).await {
        assert_eq!(response.topics[0].error_code, ErrorCode::NOT_CONTROLLER);
    }
    until("the leader to stop naming itself", || cluster[left].active_controller().leader.is_none()).await;
    assert_eq!(cluster[left].call(&creation("late", 1)).await.topics[0].error_code, ErrorCode::NOT_CONTROLLER);
    assert_eq!(cluster[left].image().topics().count(), 0);

    cluster.start(others(left)[0]).await;
    cluster.commit(1).await;
    cluster.agree().await;
    assert!(["queued", "late"].iter().all(|name| cluster[left].image().topic(name).is_none()));
}

#[tokio::test]
async fn what_a_deposed_leader_never_committed_is_dropped() {
    let mut cluster = Cluster::of_three("").await;
    let deposed = cluster.leader().await;
    others(deposed).into_iter().for_each(|index| cluster[index].kill());
    assert_eq!(cluster[deposed].call(&creation("doomed", 1)).await.topics[0].error_code, ErrorCode::NOT_CONTROLLER);
    cluster[deposed].kill();

    for index in others(deposed) {
        cluster.start(index).await;
    }
    cluster.commit(1).await;
    cluster.start(deposed).await;
    cluster.agree().await;
    assert!(cluster[deposed].image().topic("doomed").is_none());
}

#[tokio::test]
async fn a_voter_that_is_behind_the_journal_gets_a_snapshot() {
    let mut cluster = Cluster::of_three("").await;
    let [laggard, _] = others(cluster.leader().await);
    cluster[laggard].kill();
    cluster.commit(MANY).await;
    cluster.commit(1).await;
    until("snapshots", || cluster.running().all(Node::has_short_journal)).await;

    cluster.start(laggard).await;
    cluster.agree().await;
    assert!(cluster[laggard].has_checkpoint());

    // What it was given lasts through a crash, and is enough to make a majority with.
    cluster[laggard].kill();
    cluster[others(laggard)[0]].kill();
    cluster.start(laggard).await;
    cluster.commit(1).await;
    cluster.agree().await;
}
