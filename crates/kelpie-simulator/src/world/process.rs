//! A process: a Tokio runtime whose clock moves only while it is stepped. Dropping it is `kill -9`.

use std::future::pending;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::{self, Instant};

use super::machine::Machine;
use crate::clock::{self, TICK};

pub(super) struct Process {
    machine: Arc<Machine>,
    /// It is taken only by `drop`.
    runtime: Option<Runtime>,
    pub(super) started: Duration,
    /// What the runtime's clock said then.
    origin: Instant,
}

impl Process {
    pub(super) fn start(machine: Arc<Machine>) -> Self {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().expect("it needs nothing");
        let origin = runtime.block_on(async { Instant::now() });
        Self { machine, runtime: Some(runtime), started: clock::now(), origin }
    }

    pub(super) fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.runtime().spawn(task)
    }

    /// Runs its tasks up to the simulation's time.
    pub(super) fn step(&self) {
        self.step_with(pin!(pending::<()>()));
    }

    /// The same, and gives the output of `work` if that finishes meanwhile.
    pub(super) fn step_with<T>(&self, work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
        let end = self.origin + (clock::now() - self.started);
        let turn = async {
            // After a pause, all its timers find themselves late.
            let missed = end.duration_since(Instant::now()).saturating_sub(TICK);
            if !missed.is_zero() {
                time::advance(missed).await;
            }
            time::timeout_at(end, work).await.ok()
        };
        self.machine.run(|| self.runtime().block_on(turn))
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("it has not been dropped")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let runtime = self.runtime.take();
        self.machine.run(|| drop(runtime));
        // Values that refer to one another outlive their tasks, with their sockets.
        self.machine.network.lock().close_all(self.machine.address);
    }
}
