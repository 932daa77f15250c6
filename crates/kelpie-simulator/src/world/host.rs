//! A machine with its disks, and a node that is started again whenever it ends, as systemd would.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use kelpie_blackout::Disk;
use kelpie_node::{Node, NodeError};
use kelpie_settings::Settings;
use kelpie_wire::NodeId;
use object_store::ObjectStore;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::machine::Machine;
use super::network::Network;
use super::process::Process;
use super::store::Store;
use crate::scenario::Scenario;
use crate::{clock, entropy, report};

const RESTART_DELAY: Duration = Duration::from_millis(700);

pub(crate) struct Host {
    pub(crate) node: NodeId,
    /// A controller's metadata is on the first.
    pub(crate) disks: Vec<Disk>,
    /// The store that the node gets at its next start.
    pub(crate) store: Store,
    /// The errors that the node has exited with, since it last stayed up.
    pub(crate) errors: Vec<String>,
    /// Whether a disk has returned errors to this run of the node.
    pub(crate) has_met_io_errors: bool,
    machine: Arc<Machine>,
    settings: Settings,
    run: Option<Run>,
    down_until: Duration,
    paused_until: Duration,
}

/// One run of the node.
struct Run {
    process: Process,
    exit: JoinHandle<Result<(), NodeError>>,
    signals: Arc<Signals>,
}

#[derive(Default)]
struct Signals {
    has_started: AtomicBool,
    terminate: Notify,
}

impl Host {
    pub(crate) fn new(scenario: &Scenario, node: NodeId, address: IpAddr, network: &Network, store: &Store) -> Self {
        let machine = Machine::new(address, network.clone(), scenario.disk_latency);
        let mount = |path| machine.run(|| Disk::at(path, entropy::number(0..u64::MAX)));
        let disks = Vec::from_iter(scenario.mount_points(node, address).into_iter().map(mount));
        let eviction_chance = entropy::pick([0.0, 0.02, 0.3]);
        disks.iter().for_each(|disk| disk.set_eviction_chance(eviction_chance));
        Self {
            node,
            disks,
            store: store.clone(),
            errors: Vec::new(),
            has_met_io_errors: false,
            machine,
            settings: scenario.settings(node, address),
            run: None,
            down_until: clock::now() + entropy::duration(0..200),
            paused_until: Duration::ZERO,
        }
    }

    /// Does something on this machine, such as to its disks.
    pub(crate) fn locally<T>(&self, work: impl FnOnce() -> T) -> T {
        self.machine.run(work)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.run.is_some()
    }

    pub(crate) fn is_serving(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.signals.has_started.load(Ordering::Relaxed))
    }

    pub(crate) fn uptime(&self) -> Duration {
        self.run.as_ref().map_or(Duration::ZERO, |run| clock::now() - run.process.started)
    }

    pub(crate) fn is_paused(&self) -> bool {
        clock::now() < self.paused_until
    }

    pub(crate) fn has_right_time(&self) -> bool {
        self.machine.skew.load(Ordering::Relaxed) == 0
    }

    pub(crate) fn set_clock_ahead(&self, millis: i64) {
        self.machine.skew.store(millis, Ordering::Relaxed);
    }

    pub(crate) fn pause_for(&mut self, duration: Duration) {
        self.paused_until = clock::now() + duration;
    }

    /// The node does not start before this much time has passed.
    pub(crate) fn keep_down_for(&mut self, duration: Duration) {
        self.down_until = clock::now() + duration;
    }

    /// The node does not start until it is given a time, or released.
    pub(crate) fn keep_down(&mut self) {
        self.down_until = Duration::MAX;
    }

    /// Lets a node that is paused or down go on.
    pub(crate) fn release(&mut self) {
        (self.down_until, self.paused_until) = Default::default();
    }

    /// SIGTERM.
    pub(crate) fn terminate(&mut self) {
        self.paused_until = Duration::ZERO;
        self.run.iter().for_each(|run| run.signals.terminate.notify_one());
    }

    /// SIGKILL. Its sockets are closed, and what it has written stays in the page cache.
    pub(crate) fn kill(&mut self) {
        // The disks stop first, so that no destructor can write to them.
        self.locally(|| self.disks.iter().for_each(Disk::kill_process));
        (self.run, self.paused_until) = Default::default();
        self.locally(|| self.disks.iter().for_each(Disk::restart));
    }

    /// The machine falls silent until the node is next started.
    pub(crate) fn cut_power(&mut self) {
        self.machine.network.lock().switch_off(self.machine.address);
        self.machine.boots.fetch_add(1, Ordering::Relaxed);
        self.locally(|| self.disks.iter().for_each(Disk::cut_power));
        self.kill();
    }

    pub(super) fn step(&mut self) {
        if self.run.is_none() && clock::now() >= self.down_until {
            return self.start();
        }
        let is_paused = self.is_paused();
        let Some(run) = self.run.as_mut().filter(|_| !is_paused) else { return };
        run.process.step();
        if self.disks.iter().any(Disk::is_stopped) {
            report::tell(format_args!("node {} loses power in the middle of its writes", self.node));
            report::count(report::Kind::Faults, "power cuts that came between two writes", 1);
            self.cut_power();
            self.down_until = self.down_until.max(clock::now() + entropy::duration(200..3000));
        } else if run.exit.is_finished() {
            let exit = (&mut run.exit).now_or_never().expect("it has finished");
            self.note_exit(exit.expect("a panic ends the simulation"));
        }
    }

    fn note_exit(&mut self, exit: Result<(), NodeError>) {
        if self.uptime() > 10 * RESTART_DELAY {
            self.errors.clear();
        }
        if let Err(error) = exit.map_err(|error| error.to_string()) {
            if self.errors.last() != Some(&error) {
                report::tell(format_args!("node {} exits: {error}", self.node));
            }
            self.errors.push(error);
            self.down_until = self.down_until.max(clock::now() + RESTART_DELAY);
        }
        self.kill();
    }

    fn start(&mut self) {
        self.machine.network.lock().switch_on(self.machine.address);
        clock::note_start(self.machine.skew.load(Ordering::Relaxed));
        let (process, signals) = (Process::start(Arc::clone(&self.machine)), Arc::<Signals>::default());
        let exit = process.spawn(serve(self.settings.clone(), Arc::new(self.store.clone()), Arc::clone(&signals)));
        self.run = Some(Run { process, exit, signals });
    }
}

/// What `kelpie serve` does.
async fn serve(settings: Settings, store: Arc<dyn ObjectStore>, signals: Arc<Signals>) -> Result<(), NodeError> {
    let mut node = tokio::select! {
        node = Node::start_with_store(settings, Some(store)) => node?,
        () = signals.terminate.notified() => return Ok(()),
    };
    signals.has_started.store(true, Ordering::Relaxed);
    let failure = tokio::select! {
        () = signals.terminate.notified() => None,
        failure = node.failure() => Some(failure),
    };
    signals.has_started.store(false, Ordering::Relaxed);
    let stopped = node.stop().await;
    failure.map_or(stopped, Err)
}
