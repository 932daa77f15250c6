//! A broker that takes logins as MSK is documented to. It checks each signature with none of the client's code.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use kelpie_wire::frame::{RequestFrame, encode_response};
use kelpie_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use kelpie_wire::messages::metadata::{Broker, MetadataRequest, MetadataResponse};
use kelpie_wire::messages::sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
use kelpie_wire::messages::sasl_handshake::{SaslHandshakeRequest, SaslHandshakeResponse};
use kelpie_wire::messages::{ApiKey, Request};
use kelpie_wire::{Bytes, ErrorCode, Writer};

use super::{REGION, listen, secret_of, token_of};

/// The parameters that are signed, in their order.
const SIGNED: [&str; 7] = [
    "Action",
    "X-Amz-Algorithm",
    "X-Amz-Credential",
    "X-Amz-Date",
    "X-Amz-Expires",
    "X-Amz-Security-Token",
    "X-Amz-SignedHeaders",
];

/// By name, in lower case.
type Fields = BTreeMap<String, String>;

/// Starts a broker that lets in one access key.
pub(crate) fn start(key: &'static str) -> SocketAddr {
    listen(move |stream| {
        serve(stream, key);
    })
}

fn serve(mut stream: TcpStream, key: &str) -> Option<()> {
    let (address, mut mechanism, mut is_in) = (stream.local_addr().unwrap(), String::new(), false);
    loop {
        let mut size = [0; 4];
        stream.read_exact(&mut size).ok()?;
        let mut frame = vec![0; u32::from_be_bytes(size) as usize];
        stream.read_exact(&mut frame).ok()?;
        let bytes = Bytes::from(frame);
        let frame = RequestFrame::parse(&bytes).unwrap();
        let response = match frame.header.api_key {
            api if api == ApiKey::ApiVersions as i16 => answer(frame, |_: ApiVersionsRequest| versions()),
            api if api == ApiKey::SaslHandshake as i16 => answer(frame, |request: SaslHandshakeRequest| {
                mechanism = request.mechanism.to_string();
                SaslHandshakeResponse::default()
            }),
            api if api == ApiKey::SaslAuthenticate as i16 => answer(frame, |request: SaslAuthenticateRequest| {
                let response = authenticate(&mechanism, str::from_utf8(&request.auth_bytes).unwrap(), key);
                is_in = response.error_code == ErrorCode::NONE;
                response
            }),
            _ if is_in => answer(frame, |_: MetadataRequest| {
                let own = Broker { host: "127.0.0.1".into(), port: address.port().into(), ..Default::default() };
                MetadataResponse { brokers: vec![own], ..Default::default() }
            }),
            _ => return None,
        };
        stream.write_all(&response).ok()?;
    }
}

fn answer<R: Request>(mut frame: RequestFrame<'_>, respond: impl FnOnce(R) -> R::Response) -> Vec<u8> {
    let (version, id) = (frame.header.version, frame.header.correlation_id);
    encode_response::<R>(Writer::default(), &respond(frame.decode().unwrap()), version, id).bytes
}

fn versions() -> ApiVersionsResponse {
    let apis = [(ApiKey::SaslHandshake, 1), (ApiKey::SaslAuthenticate, 2), (ApiKey::Metadata, 12)];
    let api_keys = apis.map(|(key, max_version)| ApiVersion { api_key: key as i16, min_version: 0, max_version });
    ApiVersionsResponse { api_keys: api_keys.into(), ..Default::default() }
}

fn authenticate(mechanism: &str, message: &str, key: &str) -> SaslAuthenticateResponse {
    let (fields, host, welcome) = if mechanism == "AWS_MSK_IAM" {
        let fields: Fields = serde_json::from_str(message).unwrap();
        assert_eq!((&*fields["version"], &*fields["host"]), ("2020_10_22", "127.0.0.1"));
        (fields, "127.0.0.1".to_owned(), r#"{"version":"2020_10_22","request-id":"1"}"#)
    } else {
        assert_eq!(mechanism, "OAUTHBEARER");
        let token = message.strip_prefix("n,,\x01auth=Bearer ").unwrap().strip_suffix("\x01\x01").unwrap();
        let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
        let (host, query) = url.strip_prefix("https://").unwrap().split_once("/?").unwrap();
        assert_eq!(host, format!("kafka.{REGION}.amazonaws.com"));
        let fields = form_urlencoded::parse(query.as_bytes()).map(|(name, value)| (name.to_lowercase(), value.into()));
        (fields.collect(), host.to_owned(), "")
    };
    if is_signed_by(key, &fields, &host) {
        return SaslAuthenticateResponse { auth_bytes: welcome.into(), ..Default::default() };
    }
    // AWS's refusals can quote the request.
    let error_message = Some(format!("Access denied: {message}").into());
    SaslAuthenticateResponse { error_code: ErrorCode::SASL_AUTHENTICATION_FAILED, error_message, ..Default::default() }
}

fn is_signed_by(key: &str, fields: &Fields, host: &str) -> bool {
    assert!(fields.contains_key("user-agent"));
    let fixed = ["action", "x-amz-algorithm", "x-amz-expires", "x-amz-signedheaders"].map(|name| &*fields[name]);
    assert_eq!(fixed, ["kafka-cluster:Connect", "AWS4-HMAC-SHA256", "900", "host"]);
    let time = &fields["x-amz-date"];
    let scope = format!("{}/{REGION}/kafka-cluster/aws4_request", &time[..8]);

    let query = SIGNED.iter().filter_map(|name| Some(format!("{name}={}", encode(fields.get(&name.to_lowercase())?))));
    let request = format!("GET\n/\n{}\nhost:{host}\n\nhost\n{}", Vec::from_iter(query).join("&"), sha256(""));
    let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256(&request));
    let sign = |key: Vec<u8>, part: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    };
    let signature = scope.split('/').chain([&*text]).fold(format!("AWS4{}", secret_of(key)).into_bytes(), sign);

    fields["x-amz-credential"] == format!("{key}/{scope}")
        && fields.get("x-amz-security-token") == token_of(key).as_ref()
        && fields["x-amz-signature"] == hex(&signature)
}

fn encode(text: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-._~".contains(it);
    text.chars().map(|it| if is_plain(it) { it.to_string() } else { format!("%{:02X}", it as u8) }).collect()
}

fn sha256(text: &str) -> String {
    hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
