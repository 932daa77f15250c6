//! When the active controller gives a broker up.

use std::time::{Duration, Instant};

use kelpie_client::Peers;
use kelpie_wire::{ErrorCode, NodeId};

use crate::cluster::Cluster;
use crate::node::Port;
use crate::waiting::{eventually, never, until};

const ALIVE: NodeId = NodeId(101);
const GONE: NodeId = NodeId(102);
/// Several times as long as it takes to try a broker's port.
const PROBING: Duration = Duration::from_secs(1);

impl Cluster {
    async fn of_one(settings: &str) -> Self {
        let mut cluster = Self::planned(1);
        cluster.settings += &format!(" {settings}");
        cluster.start(0).await;
        cluster
    }

    fn has_fenced(&self, id: NodeId) -> bool {
        self.running().any(|node| node.image().broker(id).is_some_and(|broker| broker.fenced))
    }
}

#[tokio::test]
async fn a_broker_is_fenced_when_its_session_ends_and_serves_again_when_it_is_heard_from() {
    let cluster = Cluster::of_one("broker.session.timeout.ms=2000").await;
    let began = Instant::now();
    let (alive, gone) = (cluster.register_broker(ALIVE, None).await, cluster.register_broker(GONE, None).await);
    eventually("the session to end", async || {
        assert!(!cluster.has_fenced(ALIVE));
        cluster[0].call(&alive).await;
        cluster.has_fenced(GONE).then_some(())
    })
    .await;
    assert!(began.elapsed() >= Duration::from_secs(2));
    assert!(!cluster[0].call(&gone).await.is_fenced);
}

#[tokio::test]
async fn a_broker_whose_connection_closes_is_fenced_at_once_only_if_its_port_refuses() {
    let cluster = Cluster::of_one("").await;
    let (ports, peers) = ([Port::new(), Port::new()], Peers::new("broker".into(), &Default::default()));
    let [_alive, gone] = ports.each_ref().map(Port::listen);
    for (id, port) in [ALIVE, GONE].into_iter().zip(&ports) {
        let heartbeat = cluster.register_broker(id, Some(port)).await;
        assert_eq!(
            cluster[0].call_over(&Peers::new("earlier".into(), &Default::default()), &heartbeat).await.error_code,
            ErrorCode::NONE
        );
        if id == GONE {
            cluster[0].call_over(&peers, &heartbeat).await;
        }
    }
    never("a broker that listens was fenced", PROBING, || cluster.has_fenced(ALIVE) || cluster.has_fenced(GONE)).await;

    drop((gone, peers));
    until("the fencing", || cluster.has_fenced(GONE)).await;
    assert!(!cluster.has_fenced(ALIVE));
}

#[tokio::test]
async fn a_broker_that_dies_with_the_active_controller_is_fenced_by_the_next() {
    let mut cluster = Cluster::of_three("").await;
    let ports = [Port::new(), Port::new()];
    let [_alive, gone] = ports.each_ref().map(Port::listen);
    cluster.register_broker(ALIVE, Some(&ports[0])).await;
    cluster.register_broker(GONE, Some(&ports[1])).await;

    let leader = cluster.leader().await;
    drop(gone);
    cluster[leader].kill();
    until("the fencing", || cluster.has_fenced(GONE)).await;
    assert!(!cluster.has_fenced(ALIVE));
}
