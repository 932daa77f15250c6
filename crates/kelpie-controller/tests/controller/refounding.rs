//! Most controllers lose their disks, and an operator founds the quorum again on one that is left.

use kelpie_controller::ControllerError;

use crate::cluster::{BROKER, Cluster, MANY, creation};

#[tokio::test]
async fn wiped_controllers_join_a_quorum_that_is_founded_again() {
    for partitions in [1, MANY] {
        let mut cluster = Cluster::of_three("").await;
        cluster.commit(partitions).await;
        cluster.commit(1).await;
        cluster.agree().await;
        cluster[2].kill();
        for index in [0, 1] {
            cluster[index].wipe();
            cluster.start(index).await;
        }
        let plan = cluster[2].plan_refounding().unwrap();
        assert_eq!((plan.other_voters().len(), plan.image().topics().count()), (2, 2));
        plan.execute().unwrap();
        assert_eq!(cluster[2].plan_refounding().unwrap().other_voters(), []);

        cluster.start(2).await;
        cluster.has_voters(&[0, 1, 2]).await;
        cluster.register_broker(BROKER, None).await;
        cluster.commit(1).await;
        cluster.agree().await;

        // The new disks have votes of their own.
        cluster[2].kill();
        cluster.commit(1).await;
        cluster.start(2).await;
        cluster.agree().await;
    }
}

#[tokio::test]
async fn a_quorum_that_is_founded_again_on_an_old_copy_reuses_no_epoch_and_trusts_no_replica() {
    let mut cluster = Cluster::of_three("").await;
    cluster.commit(1).await;
    cluster.agree().await;
    cluster[2].kill();
    cluster.ask(&creation("missed", 1), |it| it.topics[0].error_code).await;
    cluster.agree().await;
    let (lost, deposed) = (cluster[0].image(), cluster[0].active_controller());
    cluster[0].wipe();
    cluster[1].kill();

    cluster[2].plan_refounding().unwrap().execute().unwrap();
    cluster.start(2).await;
    let image = cluster[2].image();
    let [before, after] = [&lost, &image].map(|image| &image.topic("t0").unwrap().partitions[0]);
    assert!(image.end_offset() > lost.end_offset() && cluster[2].active_controller().epoch > deposed.epoch);
    assert!(after.leader_epoch > before.leader_epoch && image.next_producer_id() > lost.next_producer_id());
    assert!(after.offset_bound() > before.offset_bound());
    assert_eq!((after.leader, &after.isr[..], image.live_broker(BROKER)), (None, &[][..], None));

    // A survivor that was not chosen gives its own copy up.
    for index in [0, 1] {
        cluster.start(index).await;
    }
    cluster.has_voters(&[0, 1, 2]).await;
    cluster.agree().await;
    assert!(cluster[1].image().topic("missed").is_none());
}

#[tokio::test]
async fn no_quorum_is_founded_again_on_an_empty_disk() {
    let mut cluster = Cluster::planned(3);
    assert!(matches!(cluster[0].plan_refounding(), Err(ControllerError::NoCopy { .. })));
    cluster.start(0).await;
    cluster[0].kill();
    assert!(matches!(cluster[0].plan_refounding(), Err(ControllerError::NoCopy { .. })));
}
