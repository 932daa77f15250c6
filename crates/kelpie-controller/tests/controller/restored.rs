//! Voters that come back on copies of their disks.

use crate::cluster::{Cluster, ELECTION_TIMEOUT};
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
