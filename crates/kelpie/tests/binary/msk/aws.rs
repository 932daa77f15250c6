//! STS, and the endpoints of an instance and of a container, on one port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{CONTAINER, INSTANCE, REGION, ROLE, USER, listen, secret_of, token_of};

/// How late the answer is to a path that begins with `/slow`.
const SLOW: Duration = Duration::from_millis(1500);

pub(crate) fn start() -> SocketAddr {
    let has_throttled = AtomicBool::new(false);
    listen(move |mut stream| {
        let mut request = read_request(&stream);
        if request.contains(" /slow/") {
            thread::sleep(SLOW);
            request = request.replace(" /slow/", " /");
        }
        let is_throttled = request.contains("%2Fbusy") && !has_throttled.swap(true, Ordering::Relaxed);
        let (status, body) = if is_throttled { (400, error("Throttling", "")) } else { answer(&request) };
        // The client may have given up.
        _ = write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    })
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head = Vec::from_iter((&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut request = head.join("\n") + "\n\n";
    reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
    request
}

fn answer(request: &str) -> (u16, String) {
    let has = |text: &str| request.contains(text);
    let is_from_user = has(&format!("Credential={USER}/")) && has(&format!("/{REGION}/sts/"));
    let is_admitted = !has("%2Fguarded") || has("ExternalId=sesame") && has("RoleSessionName=night");
    match request.split(' ').nth(1).unwrap_or_default() {
        "/latest/api/token" => (200, "session".into()),
        "/latest/meta-data/placement/region" => (200, REGION.into()),
        "/latest/meta-data/iam/security-credentials/" => (200, "node".into()),
        "/latest/meta-data/iam/security-credentials/node" => (200, as_json(INSTANCE)),
        "/container" => (200, as_json(CONTAINER)),
        _ if has("Action=AssumeRole&") && is_from_user && is_admitted => (200, as_xml("AssumeRole")),
        _ if has("WebIdentityToken=pod") => (200, as_xml("AssumeRoleWithWebIdentity")),
        _ => (403, error("AccessDenied", "hunter2")),
    }
}

/// Sooner than a signature ends.
fn expiration() -> String {
    (Timestamp::now() + SignedDuration::from_mins(10)).to_string()
}

fn as_json(key: &str) -> String {
    let (secret, token) = (secret_of(key), token_of(key));
    json!({"Code": "Success", "AccessKeyId": key, "SecretAccessKey": secret, "Token": token, "Expiration": expiration()})
        .to_string()
}

fn as_xml(action: &str) -> String {
    let (secret, token, expiration) = (secret_of(ROLE), token_of(ROLE).unwrap(), expiration());
    format!(
        "<{action}Response><{action}Result><Credentials><AccessKeyId>{ROLE}</AccessKeyId>\
         <SecretAccessKey>{secret}</SecretAccessKey><SessionToken>{token}</SessionToken>\
         <Expiration>{expiration}</Expiration></Credentials></{action}Result></{action}Response>"
    )
}

fn error(code: &str, message: &str) -> String {
    format!("<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>")
}
