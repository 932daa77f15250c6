//! The host of a rule: `*`, an IP address, or a range of them such as `10.0.0.0/8`.

use std::net::IpAddr;

/// As in Kafka, anything without a slash is taken, and a host name then matches no client.
pub(super) fn is_well_formed(host: &str) -> bool {
    !host.contains('/') || range(host).is_some()
}

pub(super) fn includes(host: &str, client: IpAddr) -> bool {
    host == "*"
        || range(host).is_some_and(|(network, free_bits)| {
            network.is_ipv4() == client.is_ipv4() && (bits(network) ^ bits(client)).unbounded_shr(free_bits) == 0
        })
}

/// An address, and how many of its last bits may differ.
fn range(host: &str) -> Option<(IpAddr, u32)> {
    let Some((network, length)) = host.split_once('/') else { return Some((host.parse().ok()?, 0)) };
    let network: IpAddr = network.parse().ok()?;
    let width: u32 = if network.is_ipv4() { 32 } else { 128 };
    Some((network, width.checked_sub(length.parse().ok()?)?))
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}
