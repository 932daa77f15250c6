//! What the listener makes of bytes that no node would send. `src/quorum/receive` has the cases that are well-formed.

use futures_util::FutureExt;
use kelpie_client::Peers;
use kelpie_wire::frame::{SIZE_BYTES, encode_request};
use kelpie_wire::messages::ApiKey;
use kelpie_wire::messages::api_versions::ApiVersionsRequest;
use kelpie_wire::messages::envelope::EnvelopeRequest;
use kelpie_wire::{Bytes, ErrorCode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::cluster::{BROKER, Cluster};
use crate::node::{HOST, Node};
use crate::waiting::in_time;

/// How a conversation ended.
#[derive(Debug, PartialEq, Eq)]
enum Outcome {
    Answered,
    Closed,
}

async fn lone_controller() -> Cluster {
    let mut cluster = Cluster::planned(1);
    cluster.settings += " connections.max.stall.ms=1000";
    cluster.start(0).await;
    cluster.register_broker(BROKER, None).await;
    cluster
}

/// Sends the bytes, and keeps its own side of the connection open.
async fn send(node: &Node, bytes: &[u8]) -> Outcome {
    let mut stream = TcpStream::connect((HOST, node.port.number())).await.unwrap();
    let reply = async {
        stream.write_all(bytes).await?;
        stream.read_i32().await
    };
    in_time("an answer or a close", reply).await.map_or(Outcome::Closed, |_| Outcome::Answered)
}

/// A frame whose header has no client id. In a flexible version the body starts with the header's tags.
fn framed(key: i16, version: i16, body: &[u8]) -> Vec<u8> {
    let request = [&key.to_be_bytes()[..], &version.to_be_bytes(), &[0, 0, 0, 0, 0xff, 0xff], body].concat();
    [&(request.len() as i32).to_be_bytes()[..], &request].concat()
}

#[tokio::test]
async fn a_malformed_frame_closes_its_connection_and_nothing_else() {
    let mut cluster = lone_controller().await;
    let raft = ApiKey::KelpieRaft as i16;
    // No tags, cluster "c", no recipient, and an append with a vote of zeros and nothing before it.
    let append = [&[0, 2, b'c', 0xff, 1][..], &[0; 31], &[0xff]].concat();
    for (why, bytes) in [
        ("a negative size", (-1_i32).to_be_bytes().into()),
        ("a size over the limit", i32::MAX.to_be_bytes().into()),
        ("a size whose bytes never come", (100_i32 << 20).to_be_bytes().into()),
        ("no header", 0_i32.to_be_bytes().into()),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".into()),
        ("an API of brokers", framed(ApiKey::Metadata as i16, 0, &[0; 4])),
        ("a version from the future", framed(raft, 9, &[0; 16])),
        ("no body", framed(raft, 0, &[])),
        ("two billion topics", framed(ApiKey::CreateTopics as i16, 4, &i32::MAX.to_be_bytes())),
        ("two billion entries", framed(raft, 0, &[&append[..], &[0xff, 0xff, 0xff, 0xff, 0x07]].concat())),
        (
            "a million entries, each a byte",
            framed(raft, 0, &[&append[..], &[0x80, 0x80, 0x40], &[0; 1 << 20]].concat()),
        ),
    ] {
        assert_eq!(send(&cluster[0], &bytes).await, Outcome::Closed, "{why}");
    }
    let no_entries = [&append[..], &[1, 0xff, 0, 0xff, 0xff, 0xff, 0xff, 0]].concat();
    assert_eq!(send(&cluster[0], &framed(raft, 0, &no_entries)).await, Outcome::Answered);
    assert!(cluster[0].controller().failed().now_or_never().is_none());
    cluster.commit(1).await;
}

#[tokio::test]
async fn an_envelope_holds_only_what_a_client_may_ask() {
    let cluster = lone_controller().await;
    let wrapped =
        |frame: Vec<u8>| kelpie_security::Identity::default().envelope(Bytes::from(frame).slice(SIZE_BYTES..));
    let greeting = framed(ApiKey::KelpieRaft as i16, 0, &[0, 2, b'c', 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0]);
    assert_eq!(send(&cluster[0], &greeting).await, Outcome::Answered);
    for inner in [greeting, encode_request(&EnvelopeRequest::default(), 0, 0, ""), vec![0; 5]] {
        assert_eq!(cluster[0].call(&wrapped(inner)).await.error_code, ErrorCode::INVALID_REQUEST);
    }
}

#[tokio::test]
async fn noise_in_any_api_and_version_is_survived() {
    let mut cluster = lone_controller().await;
    let served = cluster[0]
        .call_over(&Peers::new("test".into(), &Default::default()), &ApiVersionsRequest::default())
        .await
        .api_keys;
    let mut random = fastrand::Rng::with_seed(1);
    for api in served {
        for _ in 0..100 {
            // Mostly the bytes that make short lists and small numbers, so that many of these decode.
            let body: Vec<_> =
                (0..200).map(|_| random.choice([0, 0, 0, 0, 0, 1, 1, 2, 2, 0x7f, 0xff]).unwrap()).collect();
            send(&cluster[0], &framed(api.api_key, random.i16(api.min_version..=api.max_version), &body)).await;
        }
    }
    assert!(cluster[0].controller().failed().now_or_never().is_none());
    cluster.commit(1).await;
}
