//! One connection to one broker, with one request at a time.

use std::io::{self, ErrorKind};
use std::ops::RangeBounds;

use kelpie_wire::frame::{self, SIZE_BYTES};
use kelpie_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest};
use kelpie_wire::messages::{ApiKey, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use crate::{Address, Fault, Settings};

const CLIENT_ID: &str = "kelpie";

/// Leaves room for the largest batch that a broker takes by default (`socket.request.max.bytes`).
const MAX_RESPONSE_BYTES: u32 = 128 << 20;

/// A connection that knows its broker's versions. After a fault it may be in the middle of a frame, so drop it.
#[derive(Debug)]
pub(crate) struct Connection {
    stream: TcpStream,
    apis: Vec<ApiVersion>,
    correlation_id: i32,
}

impl Connection {
    pub(crate) async fn open(address: &Address, settings: &Settings) -> Result<Self, Fault> {
        let open = async {
            let stream = dial(address).await?;
            let mut connection = Self { stream, apis: vec![], correlation_id: 0 };
            // Every broker answers v0, and later versions add nothing that this client uses.
            connection.apis = connection.exchange(&ApiVersionsRequest::default(), 0).await?.api_keys;
            Ok(connection)
        };
        let limit = settings.timeouts.connect;
        timeout(limit, open).await.unwrap_or(Err(Fault::Silent(limit)))
    }

    /// The newest version that both sides speak, of those that keep a request's meaning.
    pub(crate) fn version<R: Request>(&self, usable: impl RangeBounds<i16>) -> Result<i16, Fault> {
        let served = self.apis.iter().find(|api| api.api_key == R::KEY as i16);
        let served = served.map(|api| api.min_version..=api.max_version).ok_or(Fault::Unsupported(R::KEY))?;
        R::VERSIONS.rev().find(|v| usable.contains(v) && served.contains(v)).ok_or(Fault::Unsupported(R::KEY))
    }

    pub(crate) async fn exchange<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response, Fault> {
        self.correlation_id = self.correlation_id.wrapping_add(1);
        let request = frame::encode_request(request, version, self.correlation_id, CLIENT_ID);
        self.stream.write_all(&request).await.map_err(|error| broken(&error, R::KEY))?;
        let response = self.read_frame(R::KEY).await?;
        match frame::decode_response::<R>(&response.into(), version) {
            Ok((id, response)) if id == self.correlation_id => Ok(response),
            _ => Err(Fault::Garbled),
        }
    }

    async fn read_frame(&mut self, api: ApiKey) -> Result<Vec<u8>, Fault> {
        let mut prefix = [0; SIZE_BYTES];
        self.stream.read_exact(&mut prefix).await.map_err(|error| broken(&error, api))?;
        let size = frame_size(prefix)?;
        // The buffer grows with what arrives, not with what the peer claims.
        let mut frame = Vec::new();
        match (&mut self.stream).take(size.into()).read_to_end(&mut frame).await {
            Ok(read) if read == size as usize => Ok(frame),
            Ok(_) => Err(Fault::Closed(api)),
            Err(error) => Err(broken(&error, api)),
        }
    }
}

async fn dial(address: &Address) -> Result<TcpStream, Fault> {
    let resolved = lookup_host((address.host.as_str(), address.port)).await.map_err(|_| Fault::UnknownHost)?;
    let mut fault = Fault::UnknownHost;
    for candidate in resolved {
        match TcpStream::connect(candidate).await.and_then(|stream| stream.set_nodelay(true).map(|()| stream)) {
            Ok(stream) => return Ok(stream),
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => fault = Fault::Refused,
            // A refusal over IPv4 says more than the lack of a route over IPv6.
            Err(_) if fault == Fault::Refused => {}
            Err(error) => fault = Fault::Network(error.kind()),
        }
    }
    Err(fault)
}

/// Reads a frame's size. Other protocols' first bytes make sizes far too large, which tells them apart.
fn frame_size(prefix: [u8; SIZE_BYTES]) -> Result<u32, Fault> {
    const TLS_ALERT: u8 = 21;
    const TLS_MAJOR_VERSION: u8 = 3;
    match &prefix {
        [TLS_ALERT, TLS_MAJOR_VERSION, ..] => Err(Fault::Tls),
        b"HTTP" => Err(Fault::Http),
        _ => Some(u32::from_be_bytes(prefix)).filter(|&size| size <= MAX_RESPONSE_BYTES).ok_or(Fault::Garbled),
    }
}

fn broken(error: &io::Error, api: ApiKey) -> Fault {
    match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => Fault::Closed(api),
        kind => Fault::Network(kind),
    }
}
