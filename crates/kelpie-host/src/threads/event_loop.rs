//! Threads that run tasks apart from the node's main thread.

use std::io;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinHandle};

use crate::machine;

/// A runtime of its own. Dropping it ends every task on it, wherever that stands.
#[derive(Debug)]
pub struct EventLoop {
    spawner: Spawner,
    threads: Option<Threads>,
}

#[derive(Debug)]
enum Threads {
    /// It ends when the sender is dropped.
    One(oneshot::Sender<()>, thread::JoinHandle<()>),
    Many(Runtime),
}

/// Starts tasks on an [`EventLoop`], from any thread.
#[derive(Debug, Clone)]
pub struct Spawner {
    runtime: Handle,
    /// If the runtime is not the loop's own, the tasks that it must end one by one.
    guests: Option<Arc<Mutex<Guests>>>,
}

#[derive(Debug, Default)]
struct Guests {
    tasks: Vec<AbortHandle>,
    has_ended: bool,
}

impl EventLoop {
    /// With one thread. Nothing is stolen or handed over, so a task that is woken wakes that thread, once.
    pub fn start(name: String) -> io::Result<Self> {
        if machine::simulated().is_some() {
            return Ok(Self::on_current_runtime());
        }
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let spawner = Spawner { runtime: runtime.handle().clone(), guests: None };
        let (running, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name(name).spawn(move || drop(runtime.block_on(stopped)))?;
        Ok(Self { spawner, threads: Some(Threads::One(running, thread)) })
    }

    /// With several threads, which share the tasks.
    pub fn start_with_threads(name: &str, count: usize) -> io::Result<Self> {
        if machine::simulated().is_some() {
            return Ok(Self::on_current_runtime());
        }
        let runtime = Builder::new_multi_thread().worker_threads(count).thread_name(name).enable_all().build()?;
        let spawner = Spawner { runtime: runtime.handle().clone(), guests: None };
        Ok(Self { spawner, threads: Some(Threads::Many(runtime)) })
    }

    /// With no thread of its own: its tasks run on the current runtime, and end with it.
    pub fn on_current_runtime() -> Self {
        Self { spawner: Spawner { runtime: Handle::current(), guests: Some(Arc::default()) }, threads: None }
    }

    /// What starts its tasks.
    pub fn spawner(&self) -> &Spawner {
        &self.spawner
    }

    /// As dropping it. For a loop with one thread, this also waits for the task that is running to yield.
    pub fn stop(mut self) {
        if let Some(Threads::One(running, thread)) = self.threads.take_if(|it| matches!(it, Threads::One(..))) {
            drop(running);
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

impl Drop for EventLoop {
    fn drop(&mut self) {
        if let Some(Threads::Many(runtime)) = self.threads.take() {
            runtime.shutdown_background();
        }
        if let Some(mut guests) = self.spawner.guests.as_ref().map(|guests| guests.lock()) {
            guests.has_ended = true;
            guests.tasks.drain(..).for_each(|task| task.abort());
        }
    }
}

impl Spawner {
    /// For the runtime that the caller is on.
    pub fn current() -> Self {
        Self { runtime: Handle::current(), guests: None }
    }

    /// Starts a task. If the loop has ended, it is dropped.
    pub fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        let task = self.runtime.spawn(task);
        if let Some(guests) = &self.guests {
            guests.lock().admit(task.abort_handle());
        }
        task
    }

    /// Starts a job that may block, on a thread of this loop's runtime.
    pub fn spawn_blocking<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
        super::blocking::spawn_blocking_on(&self.runtime, "blocking", job)
    }
}

impl Guests {
    fn admit(&mut self, task: AbortHandle) {
        if self.has_ended {
            return task.abort();
        }
        if self.tasks.len() == self.tasks.capacity() {
            // Leaving room for as many again keeps this sweep rare.
            self.tasks.retain(|task| !task.is_finished());
            self.tasks.reserve(self.tasks.len());
        }
        self.tasks.push(task);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_loop_runs_tasks_on_its_own_thread_and_drops_them_when_it_stops() {
        let event_loop = EventLoop::start("own".into()).unwrap();
        let name = event_loop.spawner().spawn(async { thread::current().name().map(str::to_owned) });
        assert_eq!(name.await.unwrap().as_deref(), Some("own"));
        let endless = event_loop.spawner().spawn(std::future::pending::<()>());
        event_loop.stop();
        assert!(endless.await.unwrap_err().is_cancelled());
    }
}
