//! Voters that come back on copies of their disks.

use crate::cluster::{BROKER, Cluster, ELECTION_TIMEOUT};
use crate::waiting::never;

#[tokio::test]
async fn a_voter_from_a_backup_and_a_laggard_wait_for_the_one_that_has_the_commits() {
    let [restored, laggard, up_to_date] = [0, 1, 2];
    let mut cluster = Cluster::of_three("").await;
    cluster[restored].kill();
    let backup = cluster[restored].back_up();
    cluster.start(restored).await;
    cluster[laggard].kill();
    cluster.commit(1).await;
    cluster[up_to_date].kill();
    cluster[restored].restore(backup);

    cluster.start(laggard).await;
    // A restart does not make it trust itself.
    for _ in 0..2 {
        cluster[restored].kill();
        cluster.start(restored).await;
        never("a quorum came about without the commit", 6 * ELECTION_TIMEOUT, || cluster.present_leader().is_some())
            .await;
    }
    cluster.start(up_to_date).await;
    cluster.commit(1).await;
    cluster.agree().await;

    cluster[up_to_date].kill();
    cluster.commit(1).await;
    cluster.agree().await;
}

#[tokio::test]
async fn voters_that_are_all_on_copies_go_on_from_the_best() {
    let mut cluster = Cluster::of_three("").await;
    cluster[0].kill();
    cluster.commit(1).await;
    for index in 0..3 {
        cluster[index].kill();
        let copy = cluster[index].back_up();
        cluster[index].restore(copy);
    }
    for index in 0..3 {
        cluster.start(index).await;
    }
    cluster.commit(1).await;
    cluster.agree().await;
}

#[tokio::test]
async fn a_backup_from_when_it_was_the_only_voter_founds_no_second_quorum() {
    let mut cluster = Cluster::of_three("").await;
    (0..3).for_each(|index| cluster[index].kill());
    cluster[0].plan_refounding().unwrap().execute().unwrap();
    let backup = cluster[0].back_up();
    for index in 0..3 {
        cluster.start(index).await;
    }
    cluster.has_voters(&[0, 1, 2]).await;
    cluster.register_broker(BROKER, None).await;
    cluster.commit(1).await;
    cluster.agree().await;
    (0..3).for_each(|index| cluster[index].kill());

    cluster[0].restore(backup);
    cluster.start(0).await;
    never("the backup led alone", 6 * ELECTION_TIMEOUT, || cluster.present_leader().is_some()).await;
    for index in [1, 2] {
        cluster.start(index).await;
    }
    cluster.commit(1).await;
    cluster.agree().await;
}
