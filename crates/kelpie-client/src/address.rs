//! Where a broker listens.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

const DEFAULT_PORT: u16 = 9092;
const PROTOCOLS: [&str; 4] = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];

/// A host and a port. It parses from `host`, `host:port` and `[::1]:port`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Address {
    /// The host is a name, or an IP address without brackets.
    pub fn new(host: &str, port: u16) -> Self {
        Self { host: host.to_owned(), port }
    }

    /// An address as a response carries it.
    pub fn advertised(host: &str, port: i32) -> Option<Self> {
        Some(Self { host: host.to_owned(), port: port.try_into().ok()? })
    }
}

/// Why some text is not an [`Address`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidAddress {
    /// The host is missing, or cannot be one.
    #[error("an address is HOST:PORT, such as localhost:9092 or [::1]:9092")]
    Host,
    /// What follows the colon is not a port.
    #[error("a port is a number from 1 to 65535")]
    Port,
}

impl FromStr for Address {
    type Err = InvalidAddress;

    fn from_str(text: &str) -> Result<Self, InvalidAddress> {
        // People paste addresses from a broker's `listeners` setting.
        let text = match text.trim().split_once("://") {
            Some((protocol, rest)) if PROTOCOLS.iter().any(|known| known.eq_ignore_ascii_case(protocol)) => rest,
            _ => text.trim(),
        };
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, Some(port)),
            _ => (text, None),
        };
        let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(host) if host.parse::<Ipv6Addr>().is_ok() => host,
            None if !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c)) => host,
            _ => return Err(InvalidAddress::Host),
        };
        let port = port.map_or(Some(DEFAULT_PORT), |port| port.parse().ok().filter(|&port| port != 0));
        Ok(Self { host: host.to_owned(), port: port.ok_or(InvalidAddress::Port)? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(formatter, "[{host}]:{port}") } else { write!(formatter, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_read_as_people_write_them() {
        for (text, expected) in [
            ("kafka-1.internal:9093", Ok("kafka-1.internal:9093")),
            (" localhost ", Ok("localhost:9092")),
            ("PLAINTEXT://localhost:1", Ok("localhost:1")),
            ("[::1]:9093", Ok("[::1]:9093")),
            ("[::1]", Ok("[::1]:9092")),
            ("::1", Err(InvalidAddress::Host)),
            (":9092", Err(InvalidAddress::Host)),
            ("sasl_ssl://localhost:9093", Ok("localhost:9093")),
            ("http://localhost:9093", Err(InvalidAddress::Host)),
            ("localhost:", Err(InvalidAddress::Port)),
            ("localhost:0", Err(InvalidAddress::Port)),
            ("localhost:65536", Err(InvalidAddress::Port)),
        ] {
            let read = text.parse::<Address>().map(|address| address.to_string());
            assert_eq!(read, expected.map(String::from), "{text}");
        }
    }
}
