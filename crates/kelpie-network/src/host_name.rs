//! The name that a listener advertises when its settings give it no host.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use kelpie_host::threads::spawn_blocking;
use tokio::time::timeout;

/// Outlasts one name server that is down, which resolvers give five seconds.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(8);

/// This machine's canonical name. In a StatefulSet, that is the only one which other pods resolve.
///
/// Where Kafka would not start, because the host name does not resolve, this is the host name itself.
pub(crate) async fn canonical_host_name() -> String {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    resolve_within(LOOKUP_TIMEOUT, host, System).await
}

async fn resolve_within(limit: Duration, host: String, resolver: impl Resolver) -> String {
    let asked = host.clone();
    let lookup = spawn_blocking(move || canonical_name(&asked, &resolver));
    let outcome = async { timeout(limit, lookup).await?? }.await;
    outcome.unwrap_or_else(|error| {
        tracing::warn!(%host, %error, "advertising a host name that does not resolve here; set advertised.listeners");
        host
    })
}

/// Java's `getLocalHost().getCanonicalHostName()`: the name of the host's first address, if that name leads back to it.
fn canonical_name(host: &str, resolver: &impl Resolver) -> io::Result<String> {
    let address = resolver.addresses(host)?.into_iter().min_by_key(IpAddr::is_ipv6).ok_or(io::ErrorKind::NotFound)?;
    let leads_back = |name: &String| resolver.addresses(name).is_ok_and(|addresses| addresses.contains(&address));
    Ok(match resolver.name(address).ok().filter(leads_back) {
        Some(name) if name.split('.').next() != Some("localhost") => name,
        // Kafka would send every client to itself. Other machines may well know the host name.
        _ if address.is_loopback() => host.to_owned(),
        _ => address.to_string(),
    })
}

/// Its calls block.
trait Resolver: Send + 'static {
    fn addresses(&self, name: &str) -> io::Result<Vec<IpAddr>>;
    fn name(&self, address: IpAddr) -> io::Result<String>;
}

struct System;

impl Resolver for System {
    fn addresses(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(dns_lookup::lookup_host(name)?.collect())
    }

    fn name(&self, address: IpAddr) -> io::Result<String> {
        Ok(dns_lookup::lookup_addr(&address)?)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, channel};

    use super::*;

    /// The lines of a hosts file.
    struct Hosts(&'static [&'static str]);

    impl Resolver for Hosts {
        fn addresses(&self, name: &str) -> io::Result<Vec<IpAddr>> {
            let lines = self.0.iter().filter(|line| line.split(' ').any(|word| word == name));
            Ok(lines.map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect())
        }

        /// A name that ends in `?` is one that only the reverse lookup knows.
        fn name(&self, address: IpAddr) -> io::Result<String> {
            let names = self.0.iter().find_map(|line| line.strip_prefix(&format!("{address} "))).unwrap();
            Ok(names.split(' ').next().unwrap().trim_end_matches('?').to_owned())
        }
    }

    /// Answers nothing until the other end is dropped.
    struct Silent(Receiver<()>);

    impl Resolver for Silent {
        fn addresses(&self, _: &str) -> io::Result<Vec<IpAddr>> {
            Err(io::Error::other(self.0.recv().unwrap_err()))
        }

        fn name(&self, _: IpAddr) -> io::Result<String> {
            Err(io::Error::other(self.0.recv().unwrap_err()))
        }
    }

    #[tokio::test]
    async fn the_name_is_one_that_other_machines_can_use() {
        for (hosts, expected) in [
            (&["10.0.0.7 kafka-0.kafka.svc kafka-0"][..], "kafka-0.kafka.svc"),
            (&["fd00::7 six.example kafka-0", "10.0.0.7 four.example kafka-0"], "four.example"),
            (&["10.0.0.7 stale.example? kafka-0"], "10.0.0.7"),
            (&["127.0.0.1 localhost kafka-0"], "kafka-0"),
            (&[], "kafka-0"),
        ] {
            assert_eq!(resolve_within(Duration::MAX, "kafka-0".into(), Hosts(hosts)).await, expected, "{hosts:?}");
        }
    }

    #[tokio::test]
    async fn a_silent_resolver_does_not_hold_up_the_start() {
        let (_held, silence) = channel();
        assert_eq!(resolve_within(Duration::from_millis(1), "kafka-0".into(), Silent(silence)).await, "kafka-0");
    }
}
