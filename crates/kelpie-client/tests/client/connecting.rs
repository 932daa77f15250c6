//! Finding a broker, agreeing on versions, and saying what is there instead.

use std::net::SocketAddr;
use std::time::Duration;

use kelpie_client::{Address, Bound, Error, Fault, Peers, Settings, Timeouts};
use kelpie_wire::messages::ApiKey;
use kelpie_wire::messages::metadata::MetadataRequest;
use kelpie_wire::{Offset, Uuid};
use tokio::io::AsyncWriteExt;

use crate::fake::{Cluster, FAR_FUTURE, KAFKA_2_8, client, closed_port, list, listen, read_frame};

async fn fault_at(address: SocketAddr, timeouts: Timeouts) -> Option<Fault> {
    match list(&client(&[address], timeouts)).await {
        Err(Error::Broker { fault, .. }) => Some(fault),
        _ => None,
    }
}

async fn silent_port() -> SocketAddr {
    listen(|mut stream| async move { while read_frame(&mut stream).await.is_some() {} }).await
}

#[tokio::test]
async fn the_newest_common_version_is_used() {
    let id = Uuid([7; 16]);
    for (release, topic_id, expected) in
        [(KAFKA_2_8, id, [11, 6, 12]), (FAR_FUTURE, id, [13, 11, 18]), (FAR_FUTURE, Uuid::ZERO, [13, 11, 12])]
    {
        let cluster = Cluster::start(1).await;
        cluster.script().release = release;
        cluster.script().topic_id = topic_id;
        let (client, partitions) = cluster.connect(Timeouts::default()).await;
        assert!(client.bound(partitions.iter().cloned(), Bound::Latest).await.values().all(Result::is_ok));
        let positions = partitions.into_iter().map(|partition| (partition, Offset(0))).collect();
        assert!(client.fetch(positions).await.values().all(Result::is_ok));
        assert_eq!(cluster.script().versions[1..], expected);
    }
}

#[tokio::test]
async fn a_broker_that_would_create_the_topic_is_not_asked() {
    let cluster = Cluster::start(1).await;
    cluster.script().release = [3, 1, 4];
    let address = cluster.script().advertised[0];
    assert_eq!(fault_at(address, Timeouts::default()).await, Some(Fault::Unsupported(ApiKey::Metadata)));
}

#[tokio::test]
async fn a_node_that_lacked_a_request_is_asked_again_what_it_serves() {
    let cluster = Cluster::start(1).await;
    let (peers, address) = (Peers::new("node".into(), &Settings::default()), cluster.script().advertised[0]);
    let address = Address::new(&address.ip().to_string(), address.port());
    let request = MetadataRequest { allow_auto_topic_creation: false, ..Default::default() };
    for (release, is_served) in [([-1, 1, 4], false), (FAR_FUTURE, true)] {
        cluster.script().release = release;
        assert_eq!(peers.call(&address, &request, Duration::from_secs(30)).await.is_ok(), is_served);
    }
}

#[tokio::test]
async fn another_protocol_is_told_by_its_answer() {
    for (answer, expected) in [
        (&b"\x15\x03\x03\x00\x02\x02\x50"[..], Fault::TlsExpected),
        (b"HTTP/1.1 400 Bad Request\r\n", Fault::Http),
        (b"SSH-2.0-OpenSSH\r\n", Fault::Garbled),
        (b"\xff\xff\xff\xff", Fault::Garbled),
        (b"\0\0\0\x0a\0\0\0\x01\0\0\x7f\xff\xff\xff", Fault::Garbled),
        (b"\0\0\0\x0a\0\0\0\x09\0\0\0\0\0\0", Fault::Garbled),
        (b"\x07\0\0\0 and no more", Fault::Closed(ApiKey::ApiVersions)),
        (b"", Fault::Closed(ApiKey::ApiVersions)),
    ] {
        let address = listen(move |mut stream| async move {
            read_frame(&mut stream).await;
            stream.write_all(answer).await.unwrap();
        });
        assert_eq!(fault_at(address.await, Timeouts::default()).await, Some(expected), "{}", answer.escape_ascii());
    }
}

#[tokio::test]
async fn silence_ends_at_the_timeout() {
    let connect = Duration::from_millis(20);
    let fault = fault_at(silent_port().await, Timeouts { connect, ..Timeouts::default() }).await;
    assert_eq!(fault, Some(Fault::Silent(connect)));
}

#[tokio::test]
async fn one_good_bootstrap_address_is_enough() {
    let ((_socket, closed), cluster) = (closed_port(), Cluster::start(1).await);
    let bootstrap = [silent_port().await, closed, cluster.script().advertised[0]];
    let timeouts = Timeouts { connect: Duration::from_secs(3600), ..Timeouts::default() };
    assert_eq!(list(&client(&bootstrap, timeouts)).await.unwrap().len(), 1);
}
