//! A voter loses its disk while another lags. Those two are a majority, and neither has what was committed.
//!
//! `KELPIE_SEEDS=0..50` runs other seeds than the usual few.

use std::env;

use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;

use crate::cluster::{Cluster, ELECTION_TIMEOUT, MANY};
use crate::node::{HOST, Port};
use crate::waiting::{never, until};

#[tokio::test]
async fn a_wiped_voter_and_a_laggard_wait_for_the_one_that_has_the_commits() {
    let seeds = env::var("KELPIE_SEEDS").unwrap_or("0..4".into());
    let (first, end) = seeds.split_once("..").expect("a range");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        scenario(seed).await;
    }
}

async fn scenario(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut roles = [0, 1, 2];
    random.shuffle(&mut roles);
    let [wiped, laggard, up_to_date] = roles;
    let (shared, missed) = (random.usize(0..4), random.usize(1..40));
    let snapshot_at = random.bool().then(|| random.usize(..shared + missed));
    let size = |commit| if Some(commit) == snapshot_at { MANY } else { 1 };
    println!("seed {seed}: wiped {wiped}, laggard {laggard}, {shared} + {missed} commits, snapshot at {snapshot_at:?}");

    let mut cluster = Cluster::of_three("").await;
    for commit in 0..shared + missed {
        if commit == shared {
            cluster[laggard].kill();
        }
        cluster.commit(size(commit)).await;
    }
    cluster[up_to_date].kill();
    cluster[wiped].wipe();

    let mut returning = [wiped, laggard];
    random.shuffle(&mut returning);
    for index in returning {
        cluster.start(index).await;
    }
    never("a quorum came about without the commits", 8 * ELECTION_TIMEOUT, || {
        cluster.present_leader().is_some() || cluster[wiped].controller().voters().0 > 0
    })
    .await;

    cluster.start(up_to_date).await;
    cluster.has_voters(&[0, 1, 2]).await;
    cluster.commit(1).await;
    cluster.agree().await;

    // The new disk has the old one's vote.
    cluster[up_to_date].kill();
    cluster.commit(1).await;
    cluster.agree().await;
}

#[tokio::test]
async fn two_wiped_voters_found_no_second_quorum() {
    let mut cluster = Cluster::of_three("").await;
    for index in [0, 1] {
        cluster[index].wipe();
    }
    until("no controller to be active", || cluster.present_leader().is_none()).await;
    for index in [0, 1] {
        cluster.start(index).await;
    }
    never("a second quorum was founded", 8 * ELECTION_TIMEOUT, || {
        cluster.present_leader().is_some() || cluster[0].controller().voters().0 > 0
    })
    .await;
}

#[tokio::test]
async fn an_old_disk_gets_its_vote_back_though_its_node_cannot_reach_itself_at_first() {
    let mut cluster = Cluster::of_three("").await;
    let old_disk = cluster[0].unmount();
    cluster.start(0).await;
    cluster.has_voters(&[0, 1, 2]).await;
    cluster[0].restore(old_disk);
    cluster.commit(1).await;

    let (proxy, own_port) = (Port::new(), cluster[0].port.number());
    let listener = proxy.listen();
    tokio::spawn(async move {
        drop(listener.accept().await);
        while let Ok((mut client, _)) = listener.accept().await {
            let mut node = TcpStream::connect((HOST, own_port)).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut node).await });
        }
    });
    let seeds = [&proxy, &cluster[1].port, &cluster[2].port].map(|port| port.address().to_string());
    cluster[0].start(&format!("controller.quorum.bootstrap.servers={}", seeds.join(","))).await;
    cluster.has_voters(&[0, 1, 2]).await;
}
