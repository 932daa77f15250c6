//! From the settings of one node to those of each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use kelpie_settings::{Address, Listener, Settings};

use super::ports::{self, Ports};
use crate::local_cluster;

/// What makes a node the one that it is. A file that was written for one node has these, and they are left out.
const CHOSEN_HERE: [&str; 5] =
    ["node.id", "broker.id", "process.roles", "controller.quorum.voters", "controller.quorum.bootstrap.servers"];

/// The nodes of a local cluster. They are numbered from 1, and the first few are its voters.
///
/// It holds secrets, and so has no `Debug`.
pub(crate) struct Plan {
    pub(super) nodes: u16,
    given: BTreeMap<String, String>,
    /// The settings as a node that is alone would have them.
    template: Settings,
    /// For each of the template's listeners, every node's address.
    listeners: Vec<Vec<Address>>,
    voters: Vec<Address>,
    metrics: Vec<Address>,
}

impl Plan {
    /// Also gives the warnings about the settings.
    pub(crate) fn new(nodes: u16, pairs: Vec<(String, String)>) -> anyhow::Result<(Self, Vec<String>)> {
        let mut given: BTreeMap<_, _> = pairs.into_iter().collect();
        let ignored: Vec<_> = CHOSEN_HERE.into_iter().filter(|&name| given.remove(name).is_some()).collect();
        let (template, warnings) = Settings::new(given.clone())?;
        let ignored = ignored.iter().map(|name| format!("{name} has no effect with --nodes, which chooses it"));
        let warnings = warnings.iter().map(ToString::to_string).chain(ignored).collect();

        let mut ports = Ports::default();
        let listeners = template.listeners.iter().map(|listener| ports.count_up(&listener.address, nodes));
        let listeners = listeners.collect::<Result<_, _>>()?;
        let metrics = template.metrics_listener.as_ref().map_or(Ok(vec![]), |first| ports.count_up(first, nodes))?;
        let port = template.cluster.controller_listener.as_ref().unwrap_or(&template.listeners[0]).address.port;
        // A certificate may name only `localhost`.
        let is_named = template.cluster.controller_listener.as_ref().is_some_and(|own| own.address.host == "localhost");
        let voters = ports.count_up(
            &Address { host: if is_named { "localhost" } else { "127.0.0.1" }.into(), port },
            voter_count(nodes),
        )?;
        Ok((Self { nodes, given, template, listeners, voters, metrics }, warnings))
    }

    /// Checks that the nodes can start, and makes the cluster's id if it has none yet.
    pub(crate) fn prepare(&self) -> anyhow::Result<()> {
        let Settings { log_dirs, metadata_log_dir, cluster_id, .. } = &self.template;
        log_dirs
            .iter()
            .chain([metadata_log_dir])
            .try_for_each(|directory| local_cluster::refuse_single_node(directory))?;
        let is_new = self.recorded_id()?.is_none();
        let mut listeners = self.listeners.iter().flatten().chain(&self.voters);
        listeners.try_for_each(|address| ports::require_free(address, "listeners"))?;
        self.metrics.iter().try_for_each(|address| ports::require_free(address, "metrics.listener"))?;
        if is_new {
            local_cluster::require_unused(self.home())?;
            local_cluster::write(
                self.home(),
                &cluster_id.clone().unwrap_or_else(local_cluster::new_cluster_id),
                self.nodes,
            )?;
        }
        // Each node closes its own directory, and warns if it cannot.
        let _ = kelpie_host::fs::access::close_to_others(self.home());
        Ok(())
    }

    /// The settings of one node of a cluster that has been [prepared](Self::prepare).
    pub(crate) fn settings(&self, node: u16) -> anyhow::Result<Settings> {
        let cluster_id = self.recorded_id()?;
        let home = self.home();
        self.settings_in(cluster_id.with_context(|| format!("{home:?} holds no cluster yet; leave out --node"))?, node)
    }

    /// Where clients on this machine find a node.
    pub(super) fn address(&self, node: u16) -> Address {
        let Address { host, port } = self.listeners[0][index(node)].clone();
        let is_everywhere = matches!(&*host, "" | "0.0.0.0" | "::");
        Address { host: if is_everywhere { "localhost".into() } else { host }, port }
    }

    pub(super) fn is_voter(&self, node: u16) -> bool {
        index(node) < self.voters.len()
    }

    fn home(&self) -> &Path {
        &self.template.log_dirs[0]
    }

    fn recorded_id(&self) -> anyhow::Result<Option<String>> {
        local_cluster::find(self.home(), self.nodes, self.template.cluster_id.as_deref())
    }

    fn settings_in(&self, cluster_id: String, node: u16) -> anyhow::Result<Settings> {
        let own = |directory: &PathBuf| directory.join(format!("node-{node}")).display().to_string();
        let voters = (1..).zip(&self.voters).map(|(id, address)| format!("{id}@{address}"));
        let controller = self.template.cluster.controller_listener.as_ref().map_or("CONTROLLER", |own| &own.name);
        let listeners: Vec<_> = self.listeners_of(node).collect::<Result<_, _>>()?;
        let bound = listeners.iter().map(|listener| format!("{}://{}", listener.name, listener.address));
        let bound = bound.chain(self.voters.get(index(node)).map(|address| format!("{controller}://{address}")));
        let advertised = listeners.iter().filter_map(|it| Some(format!("{}://{}", it.name, it.advertised.as_ref()?)));
        let chosen = [
            ("cluster.id", cluster_id),
            ("node.id", node.to_string()),
            ("process.roles", if self.is_voter(node) { "broker,controller" } else { "broker" }.to_owned()),
            ("controller.quorum.voters", list(voters)),
            ("controller.listener.names", controller.to_owned()),
            ("listeners", list(bound)),
            ("advertised.listeners", list(advertised)),
            ("metrics.listener", self.metrics.get(index(node)).map(ToString::to_string).unwrap_or_default()),
            ("log.dirs", list(self.template.log_dirs.iter().map(own))),
            ("metadata.log.dir", own(&self.template.metadata_log_dir)),
        ];
        let named = |(name, value): (&str, String)| (name.to_owned(), value);
        let pairs = self.defaults().map(named).into_iter().chain(self.given.clone()).chain(chosen.map(named));
        Ok(Settings::new(pairs)?.0)
    }

    /// An advertised port moves as far as the one that it stands for.
    fn listeners_of(&self, node: u16) -> impl Iterator<Item = anyhow::Result<Listener>> {
        self.template.listeners.iter().zip(&self.listeners).map(move |(first, addresses)| {
            let mut listener = Listener { address: addresses[index(node)].clone(), ..first.clone() };
            if let Some(advertised) = listener.advertised.as_mut().filter(|advertised| advertised.port != 0) {
                let step = listener.address.port - first.address.port;
                ensure!(advertised.port <= u16::MAX - step, "there are too few ports above {advertised} for the nodes");
                advertised.port += step;
            }
            Ok(listener)
        })
    }

    /// Set outright, so that they hold before the last node has registered, and for two nodes.
    fn defaults(&self) -> [(&'static str, String); 3] {
        ["default.replication.factor", "offsets.topic.replication.factor", "transaction.state.log.replication.factor"]
            .map(|name| (name, self.nodes.min(3).to_string()))
    }
}

/// An even number of voters survives no more losses than one fewer.
fn voter_count(nodes: u16) -> u16 {
    match nodes {
        ..3 => 1,
        3..5 => 3,
        5.. => 5,
    }
}

fn index(node: u16) -> usize {
    usize::from(node - 1)
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(nodes: u16, node: u16, given: &[(&str, &str)]) -> Settings {
        let pairs = given.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        Plan::new(nodes, pairs).unwrap().0.settings_in("id".into(), node).unwrap()
    }

    #[test]
    fn voters_and_replicas_suit_the_size() {
        for (nodes, voters, replicas) in [(1, 1, 1), (2, 1, 2), (3, 3, 3), (4, 3, 3), (5, 5, 3), (7, 5, 3)] {
            let last = settings(nodes, nodes, &[]);
            assert_eq!((last.cluster.seeds.len(), last.default_replication_factor), (voters, Some(replicas)));
            assert_eq!(last.cluster.is_controller, usize::from(nodes) == voters);
        }
        assert_eq!(settings(3, 1, &[("default.replication.factor", "2")]).default_replication_factor, Some(2));
    }

    #[test]
    fn a_file_for_one_node_of_kafka_gives_no_port_twice() {
        let given = [
            ("node.id", "7"),
            ("controller.quorum.bootstrap.servers", "localhost:9093"),
            ("controller.listener.names", "CONTROLLER"),
            ("listeners", "PLAINTEXT://:9092,CONTROLLER://:9093"),
            ("advertised.listeners", "PLAINTEXT://localhost:19092,CONTROLLER://localhost:9093"),
            ("metrics.listener", ":9094"),
            ("log.dirs", "a,b"),
        ];
        let Settings { node_id, listeners, metrics_listener, cluster, log_dirs, .. } = settings(3, 2, &given);
        let (clients, controllers) = (listeners[0].clone(), cluster.controller_listener.unwrap());
        let addresses = [clients.address, clients.advertised.unwrap(), metrics_listener.unwrap(), controllers.address];
        assert_eq!(addresses.map(|it| it.to_string()), [":9093", "localhost:19093", ":9096", "127.0.0.1:9099"]);
        assert_eq!((node_id.0, log_dirs), (2, vec!["a/node-2".into(), "b/node-2".into()]));
    }
}
