//! One connection to one broker, with one request at a time.

use std::io::{self, ErrorKind};
use std::ops::RangeBounds;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::net::{self, TcpStream};
use kelpie_wire::frame::{self, SIZE_BYTES};
use kelpie_wire::messages::Request;
use kelpie_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use crate::{Address, Fault, Settings};

/// Leaves room for the largest batch that a broker takes by default (`socket.request.max.bytes`).
const MAX_RESPONSE_BYTES: u32 = 128 << 20;

/// Up to this size a response's buffer is made at once. Beyond it, the buffer grows only with what arrives.
const MAX_RESERVED_BYTES: usize = 32 << 20;

/// Brokers close a connection after ten idle minutes, and some load balancers forget one silently after four.
const MAX_IDLE: Duration = Duration::from_secs(3 * 60);

trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

/// A connection that knows its broker's versions. After a fault it may be in the middle of a frame, so drop it.
pub(crate) struct Connection {
    stream: Box<dyn Stream>,
    settings: Arc<Settings>,
    apis: Vec<ApiVersion>,
    correlation_id: i32,
    last_used: Instant,
    /// When its login is about to run out.
    retires_at: Option<Instant>,
}

impl Connection {
    /// Connects, and logs in if the settings say so.
    pub(crate) async fn open(address: &Address, settings: &Arc<Settings>) -> Result<Self, Fault> {
        Self::connect_and_log_in(address, settings).await.map_err(|fault| fault.blaming(settings.login_slip.as_deref()))
    }

    async fn connect_and_log_in(address: &Address, settings: &Arc<Settings>) -> Result<Self, Fault> {
        let login = match &settings.sasl {
            Some(sasl) => Some(sasl.prepare(&address.host, settings.login_backoff).await?),
            None => None,
        };
        let mut connection = within(settings.timeouts.connect, Self::greet(address, settings)).await?;
        if let Some(login) = login {
            let start = Instant::now();
            let lifetime = within(settings.timeouts.request, login.log_in(&mut connection)).await?;
            connection.retires_at = lifetime.and_then(|lifetime| start.checked_add(lifetime / 5 * 4));
        }
        Ok(connection)
    }

    async fn greet(address: &Address, settings: &Arc<Settings>) -> Result<Self, Fault> {
        let socket = dial(address).await?;
        let Some(tls) = &settings.tls else { return Self::over(Box::new(socket), settings).await };
        let handshake = tls.handshake();
        let stream = handshake.run(&address.host, socket).await?;
        Self::over(Box::new(stream), settings).await.map_err(|fault| handshake.explain(fault))
    }

    async fn over(stream: Box<dyn Stream>, settings: &Arc<Settings>) -> Result<Self, Fault> {
        let (settings, last_used) = (Arc::clone(settings), Instant::now());
        let mut connection = Self { stream, settings, apis: vec![], correlation_id: 0, last_used, retires_at: None };
        // Every broker answers v0, and later versions add nothing that this client uses.
        connection.apis = connection.exchange(&ApiVersionsRequest::default(), 0).await?.api_keys;
        Ok(connection)
    }

    /// Whether the broker can be expected to take another request. If not, a new connection logs in afresh.
    pub(crate) fn is_usable(&self) -> bool {
        self.last_used.elapsed() < MAX_IDLE && self.retires_at.is_none_or(|time| Instant::now() < time)
    }

    /// Whether it has been asked for nothing but its broker's versions, so not for a login either.
    pub(crate) fn is_untried(&self) -> bool {
        self.correlation_id == 1
    }

    /// The newest version that both sides speak, of those that keep a request's meaning.
    pub(crate) fn version<R: Request>(&self, usable: impl RangeBounds<i16>) -> Result<i16, Fault> {
        let served = self.apis.iter().find(|api| api.api_key == R::KEY as i16);
        let ceiling = self.settings.ceiling.map_or(Some(i16::MAX), |release| release.newest(R::KEY));
        let (served, ceiling) = served.zip(ceiling).ok_or(Fault::Unsupported(R::KEY))?;
        let served = served.min_version..=served.max_version.min(ceiling);
        R::VERSIONS.rev().find(|v| usable.contains(v) && served.contains(v)).ok_or(Fault::Unsupported(R::KEY))
    }

    pub(crate) async fn exchange<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response, Fault> {
        let broken = |error: io::Error| Fault::of_io(&error, Fault::Closed(R::KEY));
        self.correlation_id = self.correlation_id.wrapping_add(1);
        let request = frame::encode_request(request, version, self.correlation_id, &self.settings.client_id);
        let prefix = self.send(&request).await.map_err(broken)?;
        let response = self.receive(frame_size(prefix)?).await.map_err(broken)?;
        self.last_used = Instant::now();
        match frame::decode_response::<R>(&response.into(), version) {
            Ok((id, response)) if id == self.correlation_id => Ok(response),
            _ => Err(Fault::Garbled),
        }
    }

    /// Sends a frame, and waits for the first bytes of the answer.
    async fn send(&mut self, frame: &[u8]) -> io::Result<[u8; SIZE_BYTES]> {
        self.stream.write_all(frame).await?;
        self.stream.flush().await?;
        let mut prefix = [0; SIZE_BYTES];
        self.stream.read_exact(&mut prefix).await?;
        Ok(prefix)
    }

    async fn receive(&mut self, size: u32) -> io::Result<Vec<u8>> {
        let mut frame = Vec::with_capacity(MAX_RESERVED_BYTES.min(size as usize));
        let mut rest = (&mut self.stream).take(size.into());
        while rest.limit() > 0 {
            if rest.read_buf(&mut frame).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(frame)
    }
}

/// Gives up on a step that a silent peer would hold for ever.
pub(crate) async fn within<T>(limit: Duration, step: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    timeout(limit, step).await.unwrap_or(Err(Fault::Silent(limit)))
}

async fn dial(address: &Address) -> Result<TcpStream, Fault> {
    let resolved = net::resolve(&address.host, address.port).await.map_err(|_| Fault::UnknownHost)?;
    let mut fault = Fault::UnknownHost;
    for candidate in resolved {
        match TcpStream::connect(candidate).await {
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
        [TLS_ALERT, TLS_MAJOR_VERSION, ..] => Err(Fault::TlsExpected),
        b"HTTP" => Err(Fault::Http),
        _ => Some(u32::from_be_bytes(prefix)).filter(|&size| size <= MAX_RESPONSE_BYTES).ok_or(Fault::Garbled),
    }
}
