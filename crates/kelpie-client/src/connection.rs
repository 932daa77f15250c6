//! One connection to one broker, with one request at a time.

use std::io::{self, ErrorKind};
use std::time::Duration;

use kelpie_wire::frame::SIZE_BYTES;
use kelpie_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use crate::Fault;
use crate::call::{AnyCall, Api, Call, Receipt};
use crate::release::Release;

/// Leaves room for the largest batch that a broker takes by default (`socket.request.max.bytes`).
const MAX_RESPONSE_BYTES: u32 = 128 << 20;

/// Up to this size a response's buffer is made at once. Beyond it, the buffer grows only with what arrives.
const MAX_RESERVED_BYTES: usize = 32 << 20;

/// Brokers close a connection after ten idle minutes, and some load balancers forget one silently after four.
const MAX_IDLE: Duration = Duration::from_secs(3 * 60);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

/// A connection that knows its broker's versions. After a fault it may be in the middle of a frame, so drop it.
pub(crate) struct Connection {
    stream: Box<dyn Stream>,
    client_id: String,
    ceiling: Option<Release>,
    apis: Vec<ApiVersion>,
    correlation_id: i32,
    last_used: Instant,
    /// When its login is about to run out.
    retires_at: Option<Instant>,
}

impl Connection {
    /// Asks the broker at the other end for its versions, of which none is used that `ceiling` lacks.
    pub(crate) async fn over(
        stream: Box<dyn Stream>,
        client_id: &str,
        ceiling: Option<Release>,
    ) -> Result<Self, Fault> {
        let mut connection = Self {
            stream,
            client_id: client_id.to_owned(),
            ceiling,
            apis: vec![],
            correlation_id: 0,
            last_used: Instant::now(),
            retires_at: None,
        };
        let request = ApiVersionsRequest::default();
        let mut call = Call::new(&request, ..);
        // Every broker answers v0, and later versions add nothing that this client uses.
        connection.exchange(&mut call, 0).await?;
        connection.apis = call.into_response().api_keys;
        Ok(connection)
    }

    /// Takes it out of use at the time when its login is about to run out, if that ever does.
    pub(crate) fn retire_at(&mut self, time: Option<Instant>) {
        self.retires_at = time;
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
    pub(crate) fn version(&self, api: &Api) -> Result<i16, Fault> {
        let served = self.apis.iter().find(|served| served.api_key == api.key as i16);
        let ceiling = self.ceiling.map_or(Some(i16::MAX), |release| release.newest(api.key));
        let (served, ceiling) = served.zip(ceiling).ok_or(Fault::Unsupported(api.key))?;
        api.newest_version(served.min_version..=served.max_version.min(ceiling)).ok_or(Fault::Unsupported(api.key))
    }

    /// Sends a call's request, and hands it the response.
    pub(crate) async fn exchange(&mut self, call: &mut dyn AnyCall, version: i16) -> Result<Receipt, Fault> {
        let key = call.api().key;
        let broken = |error: io::Error| Fault::of_io(&error, Fault::Closed(key));
        self.correlation_id = self.correlation_id.wrapping_add(1);
        let request = call.encode_request(version, self.correlation_id, &self.client_id);
        let prefix = self.send(&request).await.map_err(broken)?;
        let response = self.receive(frame_size(prefix)?).await.map_err(broken)?;
        self.last_used = Instant::now();
        let receipt = call.decode_response(&response.into(), version);
        receipt.filter(|receipt| receipt.correlation_id == self.correlation_id).ok_or(Fault::Garbled)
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
