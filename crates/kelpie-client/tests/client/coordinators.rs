//! A group's question reaches its coordinator, in old versions and new.

use std::time::Duration;

use kelpie_client::{Client, Error, Fault, Settings, Timeouts};
use kelpie_wire::{ErrorCode, NodeId};

use crate::fake::{Cluster, client, closed_port, without_retries};

/// The node that answered for each of two groups.
async fn answerers(client: &Client) -> Vec<Result<i64, Error>> {
    let answers = client.committed(&["a".into(), "b".into()].into()).await;
    answers.into_values().map(|commits| Ok(commits?.pop_first().unwrap().1.offset.0)).collect()
}

#[tokio::test]
async fn groups_share_requests_where_the_version_allows() {
    for (ceiling, expected) in [("", &[0, 6, 9][..]), ("2.8", &[0, 3, 3, 7, 7])] {
        let cluster = Cluster::start(1).await;
        let settings = Settings::read(&[("broker.version.max", ceiling)].into_iter().collect()).unwrap();
        let client = client(&cluster.script().advertised, settings);
        assert_eq!(answerers(&client).await, [Ok(0), Ok(0)]);
        assert_eq!(cluster.script().versions, expected);
    }
}

#[tokio::test]
async fn a_new_coordinator_is_found_and_waited_for() {
    let cluster = Cluster::start(2).await;
    let (client, _) = cluster.connect(Timeouts::default()).await;
    assert_eq!(answerers(&client).await, [Ok(0), Ok(0)]);
    cluster.script().coordinator = NodeId(1);
    cluster.script().loading = 2;
    assert_eq!(answerers(&client).await, [Ok(1), Ok(1)]);
}

#[tokio::test]
async fn the_last_error_stands_when_time_is_up() {
    let cluster = Cluster::start(1).await;
    cluster.script().loading = 1;
    let (client, _) = cluster.connect(without_retries()).await;
    let loading =
        |group: &str| Err(Error::Group { group: group.into(), code: ErrorCode::COORDINATOR_LOAD_IN_PROGRESS });
    assert_eq!(answerers(&client).await, [loading("a"), loading("b")]);
}

#[tokio::test]
async fn a_cluster_that_was_never_reached_is_not_waited_for() {
    let (_socket, closed) = closed_port();
    let client = client(&[closed], Timeouts { retry: Duration::MAX, ..Timeouts::default() });
    assert!(matches!(answerers(&client).await[0], Err(Error::Broker { fault: Fault::Refused, .. })));
}
