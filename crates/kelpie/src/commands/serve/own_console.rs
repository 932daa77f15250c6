//! `--console`: a console in the node's process. It is a client like any other, with no rights of its own.

use std::net::{IpAddr, Ipv4Addr};

use kelpie_client::Address;
use kelpie_console::Server;
use kelpie_node::Node;
use kelpie_settings::{Protocol, Settings};

use crate::cluster::Cluster;
use crate::commands::console::{Opening, Options};
use crate::exit::UsageError;

pub(super) struct OwnConsole {
    opening: Opening,
    /// Which of the node's listeners it connects to.
    listener: usize,
}

impl OwnConsole {
    pub(super) fn bind(settings: &Settings, address: Option<String>) -> anyhow::Result<Self> {
        let is_open = |listener: &kelpie_settings::Listener| listener.protocol == Protocol::Plaintext;
        let listener = settings.listeners.iter().position(is_open).filter(|_| settings.cluster.is_broker);
        let unfit = "--console needs a broker with a PLAINTEXT listener; run kelpie console beside this node instead";
        Ok(Self { listener: listener.ok_or(UsageError(unfit.into()))?, opening: Options::at(address).bind()? })
    }

    pub(super) fn open(self, node: &Node) -> anyhow::Result<Server> {
        let bound = node.addresses()[self.listener];
        let host = if bound.ip().is_unspecified() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { bound.ip() };
        let cluster = Cluster::at(Address::new(&host.to_string(), bound.port()));
        self.opening.open(&cluster, &cluster.connect()?)
    }
}
