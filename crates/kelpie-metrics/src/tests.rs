//! The server, over real sockets. The clients block the test's own runtime, which the server must not need.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::connections::MAX_CONNECTIONS;
use crate::{Server, Source};

#[derive(Default)]
struct Watched {
    /// A scrape blocks its thread while this is held.
    page: Mutex<String>,
    scrapes: AtomicUsize,
}

impl Source for Watched {
    async fn metrics(self: Arc<Self>) -> Result<String, String> {
        self.scrapes.fetch_add(1, Ordering::SeqCst);
        Ok(self.page.lock().clone())
    }

    async fn health(&self) -> Result<(), String> {
        Ok(())
    }
}

async fn start(page: &str) -> (Server, SocketAddr, Arc<Watched>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let watched = Arc::new(Watched { page: Mutex::new(page.into()), ..Default::default() });
    let address = listener.local_addr().unwrap();
    (Server::start(listener.into_std().unwrap(), Arc::clone(&watched)).unwrap(), address, watched)
}

fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    // Less than any of the server's timeouts, so that none of those can be what lets a test pass.
    stream.set_read_timeout(Some(Duration::from_secs(5))).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

fn receive(mut stream: TcpStream) -> (u16, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    (text["HTTP/1.1 ".len()..][..3].parse().unwrap(), text.split_once("\r\n\r\n").unwrap().1.to_owned())
}

fn ask(address: SocketAddr, request: &str) -> (u16, String) {
    receive(send(address, &format!("{request} HTTP/1.1\r\n\r\n")))
}

#[tokio::test]
async fn each_route_and_method_has_its_status() {
    let (server, address, _) = start("up 1\n").await;
    for (request, status, body) in [
        ("GET /metrics?debug=1", 200, "up 1\n"),
        ("HEAD /metrics", 200, ""),
        ("GET /health", 200, "ok\n"),
        ("GET /live", 200, "ok\n"),
        ("POST /health", 405, "use GET\n"),
        ("GET /", 404, "there are /metrics, /health and /live\n"),
    ] {
        assert_eq!(ask(address, request), (status, body.into()), "{request}");
    }
    server.stop().await;
    assert!(TcpStream::connect(address).is_err());
}

#[tokio::test]
async fn idle_and_slow_connections_give_way() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    for said in ["", "GET /metrics HTTP/1.1\r\nHost"] {
        let (_server, address, _) = start("up 1\n").await;
        let mut crowd: Vec<_> = (0..MAX_CONNECTIONS + 50).map(|_| send(address, said)).collect();
        assert_eq!([ask(address, "GET /health").0, ask(address, "GET /metrics").0], [200, 200]);
        assert_eq!(crowd[0].read(&mut [0]).unwrap(), 0, "the oldest has been closed");
    }
}

#[tokio::test]
async fn scrapes_that_are_stuck_share_one_attempt_and_hold_up_no_probe() {
    let (_server, address, watched) = start("up 1\n").await;
    let stuck = watched.page.lock();
    let scrapes: Vec<_> = (0..50).map(|_| send(address, "GET /metrics HTTP/1.1\r\n\r\n")).collect();
    assert_eq!([ask(address, "GET /health").0, ask(address, "GET /live").0], [200, 200]);
    for scrape in scrapes {
        assert_eq!(receive(scrape), (503, "nothing could be measured in time\n".into()));
    }
    assert_eq!(watched.scrapes.load(Ordering::SeqCst), 1);
    drop(stuck);
    assert_eq!(ask(address, "GET /metrics"), (200, "up 1\n".into()));
}
