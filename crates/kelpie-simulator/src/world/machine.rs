//! What `kelpie-host` asks of a simulated machine.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use kelpie_host::machine::{self, Connecting, Listener};

use super::network::Network;
use super::socket;
use crate::entropy::{duration, one_in};
use crate::{clock, logs};

#[derive(Debug)]
pub(super) struct Machine {
    pub(super) address: IpAddr,
    pub(super) network: Network,
    /// How far ahead its wall clock is, in milliseconds.
    pub(super) skew: AtomicI64,
    pub(super) boots: AtomicU32,
    disk_latency: u64,
}

impl Machine {
    pub(super) fn new(address: IpAddr, network: Network, disk_latency: u64) -> Arc<Self> {
        Arc::new(Self { address, network, skew: AtomicI64::new(0), boots: AtomicU32::new(0), disk_latency })
    }

    pub(super) fn run<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        logs::speaking_as(self.address, || machine::run_on(Arc::<Self>::clone(self), work))
    }
}

impl machine::Machine for Machine {
    fn wall_clock(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + clock::millis((clock::timestamp().0 + self.skew.load(Ordering::Relaxed)) as u64)
    }

    fn boot_id(&self) -> String {
        format!("{}-{}", self.address, self.boots.load(Ordering::Relaxed))
    }

    fn job_delay(&self, _pool: &'static str) -> Duration {
        // A job that stalls lets much else overtake it.
        if one_in(300) { duration(0..300) } else { duration(0..self.disk_latency + 1) }
    }

    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        socket::listen(&self.network, (self.address, address.port()).into())
    }

    fn connect(&self, address: SocketAddr) -> Connecting {
        Box::pin(socket::connect(self.network.clone(), self.address, address))
    }
}
