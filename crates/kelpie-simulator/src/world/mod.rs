//! Simulated machines, the network between them and an object store, all moved on a tick at a time.
//!
//! `turmoil` 0.7 is built the same way, and was not enough. It cannot pause a host. Its partitions drop a stream's
//! segments for good, and its `hold`, which keeps them, cannot be one-way. And it seeds Tokio only under
//! `--cfg tokio_unstable`.

mod host;
mod machine;
mod network;
mod process;
mod socket;
mod store;

use std::net::{IpAddr, Ipv4Addr};
use std::pin::pin;
use std::time::Duration;

use kelpie_wire::NodeId;
use tokio::task::AbortHandle;

pub(crate) use self::host::Host;
use self::machine::Machine;
pub(crate) use self::network::Network;
use self::process::Process;
pub(crate) use self::store::{Store, Weather};
use crate::clock;
use crate::scenario::{Scenario, address_of};

/// The machine that the clients and the operator's commands run on.
pub(crate) const CLIENTS: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 0, 1, 1));

type Mend = Box<dyn FnOnce(&mut World)>;

pub(crate) struct World {
    /// The cluster's nodes in the order of their ids, and then any impostor.
    pub(crate) hosts: Vec<Host>,
    pub(crate) network: Network,
    pub(crate) store: Store,
    clients: Process,
    mends: Vec<(Duration, Mend)>,
}

impl World {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        let (network, store) = (Network::default(), Store::default());
        let host = |node| Host::new(scenario, node, address_of(node), &network, &store);
        let hosts = scenario.nodes().into_iter().map(host).collect();
        let clients = Process::start(Machine::new(CLIENTS, network.clone(), 0));
        Self { hosts, network, store, clients, mends: Vec::new() }
    }

    pub(crate) fn host(&self, node: NodeId) -> &Host {
        &self.hosts[node.0 as usize - 1]
    }

    pub(crate) fn host_mut(&mut self, node: NodeId) -> &mut Host {
        &mut self.hosts[node.0 as usize - 1]
    }

    /// Starts a task on the clients' machine.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        self.clients.spawn(task).abort_handle()
    }

    /// Does some work on the clients' machine, while time goes on.
    pub(crate) fn complete<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            self.tick_hosts();
            if let Some(output) = self.clients.step_with(work.as_mut()) {
                return output;
            }
        }
    }

    pub(crate) fn run_for(&mut self, duration: Duration) {
        self.run_until(duration, |_| false);
    }

    /// Says whether the condition came to hold in time.
    pub(crate) fn run_until(&mut self, timeout: Duration, condition: impl Fn(&Self) -> bool) -> bool {
        let deadline = clock::now() + timeout;
        while !condition(self) && clock::now() < deadline {
            self.tick_hosts();
            self.clients.step();
        }
        condition(self)
    }

    /// Has a fault end after a while.
    pub(crate) fn mend_after(&mut self, delay: Duration, mend: impl FnOnce(&mut Self) + 'static) {
        self.mends.push((clock::now() + delay, Box::new(mend)));
    }

    /// Ends every fault that would end by itself.
    pub(crate) fn mend_now(&mut self) {
        self.mend_until(Duration::MAX);
        self.hosts.iter_mut().for_each(Host::release);
    }

    /// Whether no node can take itself for a leader unknown to the others.
    pub(crate) fn is_connected(&self) -> bool {
        self.network.is_whole() && !self.hosts.iter().any(Host::is_paused)
    }

    /// Whether no fault is under way, other than nodes that are down.
    pub(crate) fn is_calm(&self) -> bool {
        self.is_connected() && self.mends.is_empty()
    }

    fn tick_hosts(&mut self) {
        clock::tick();
        self.mend_until(clock::now());
        self.network.deliver();
        self.hosts.iter_mut().for_each(Host::step);
    }

    fn mend_until(&mut self, time: Duration) {
        while let Some(index) = self.mends.iter().position(|(due, _)| *due <= time) {
            let (_, mend) = self.mends.remove(index);
            mend(self);
        }
    }
}
