//! A cloud's store on loopback that holds nothing, and a node's command that can reach no other.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use super::fixture::serve;

pub(crate) struct MockStore {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl MockStore {
    /// It refuses every request as S3 does: with an answer that repeats the request's headers.
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let store = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&store.requests);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                requests.lock().unwrap().extend(refuse(&stream));
            }
        });
        store
    }

    /// The head of each request so far.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn refuse(mut stream: &TcpStream) -> io::Result<String> {
    let lines = BufReader::new(stream.take(1 << 16)).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
    let body = format!("<Error><Code>SignatureDoesNotMatch</Code><CanonicalRequest>{head}</CanonicalRequest></Error>");
    write!(stream, "HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    Ok(head)
}

/// `kelpie serve` with credentials for each cloud, so that none asks the machine for its own.
pub(crate) fn serve_with_credentials(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = serve(directory, arguments);
    command.env_clear().envs([
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "key"),
        ("AZURE_STORAGE_ACCOUNT_NAME", "account"),
        ("AZURE_STORAGE_ACCOUNT_KEY", "a2V5"),
        ("GOOGLE_BEARER_TOKEN", "token"),
    ]);
    command
}
