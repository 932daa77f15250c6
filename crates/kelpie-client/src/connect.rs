//! Opening a connection: TCP, TLS, the broker's versions, and the login.

use std::io::ErrorKind;

use futures_util::future::BoxFuture;
use kelpie_host::net::{self, TcpStream};
use tokio::time::Instant;

use crate::connection::{Connection, within};
use crate::{Address, Fault, Settings};

/// Connects, and logs in if the settings say so.
pub(crate) fn open<'a>(address: &'a Address, settings: &'a Settings) -> BoxFuture<'a, Result<Connection, Fault>> {
    Box::pin(async move {
        connect_and_log_in(address, settings).await.map_err(|fault| fault.blaming(settings.login_slip.as_deref()))
    })
}

async fn connect_and_log_in(address: &Address, settings: &Settings) -> Result<Connection, Fault> {
    let login = match &settings.sasl {
        Some(sasl) => Some(sasl.prepare(&address.host, settings.login_backoff).await?),
        None => None,
    };
    let mut connection = within(settings.timeouts.connect, greet(address, settings)).await?;
    if let Some(login) = login {
        let start = Instant::now();
        let lifetime = within(settings.timeouts.request, login.log_in(&mut connection)).await?;
        connection.retire_at(lifetime.and_then(|lifetime| start.checked_add(lifetime / 5 * 4)));
    }
    Ok(connection)
}

async fn greet(address: &Address, settings: &Settings) -> Result<Connection, Fault> {
    let Settings { tls, client_id, ceiling, .. } = settings;
    let socket = dial(address).await?;
    let Some(tls) = tls else { return Connection::over(Box::new(socket), client_id, *ceiling).await };
    let handshake = tls.handshake();
    let stream = handshake.run(&address.host, socket).await?;
    Connection::over(Box::new(stream), client_id, *ceiling).await.map_err(|fault| handshake.explain(fault))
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
