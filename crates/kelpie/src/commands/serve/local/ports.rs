//! Giving every node ports of its own.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::TcpListener;

use anyhow::{bail, ensure};
use kelpie_settings::Address;

/// The ports that have been given out.
#[derive(Debug, Default)]
pub(super) struct Ports(BTreeSet<u16>);

impl Ports {
    /// Gives so many addresses, counting up from this one and passing over those given before.
    pub(super) fn count_up(&mut self, first: &Address, count: u16) -> anyhow::Result<Vec<Address>> {
        ensure!(first.port != 0, "--nodes counts ports up from {first}, which must name one other than 0");
        let count = usize::from(count);
        let ports: Vec<_> = (first.port..=u16::MAX).filter(|port| !self.0.contains(port)).take(count).collect();
        ensure!(ports.len() == count, "there are too few ports above {first} for the nodes; choose a lower one");
        self.0.extend(&ports);
        Ok(ports.into_iter().map(|port| Address { host: first.host.clone(), port }).collect())
    }
}

/// Looks for a taken port before any node starts. A node reports whatever else keeps it from listening.
pub(super) fn require_free(address: &Address, setting: &str) -> anyhow::Result<()> {
    let host = if address.host.is_empty() { "0.0.0.0" } else { &address.host };
    match TcpListener::bind((host, address.port)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => bail!(
            "cannot listen on {address}, because the port is already in use; stop what has it, or change {setting}"
        ),
        _ => Ok(()),
    }
}
