//! Running one job on a thread that may block.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::{JoinError, JoinHandle};

use crate::machine;

/// Runs a job, outside any pool, and gives its result.
pub async fn blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    joined(spawn_blocking(job)).await
}

/// Starts a job outside any pool. It runs to its end even if nobody waits for it.
pub fn spawn_blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    spawn_blocking_on(&Handle::current(), "blocking", job)
}

/// The result of a task or a job. Its panic becomes the caller's.
pub async fn joined<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}

pub(super) fn spawn_blocking_on<T: Send + 'static>(
    runtime: &Handle,
    pool: &'static str,
    job: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    // Boxed, so that the runtime's machinery is compiled once for each type of result, and not for each job.
    spawn_boxed(runtime, pool, Box::new(job))
}

fn spawn_boxed<T: Send + 'static>(
    runtime: &Handle,
    pool: &'static str,
    job: Box<dyn FnOnce() -> T + Send>,
) -> JoinHandle<T> {
    let Some(machine) = machine::simulated() else { return runtime.spawn_blocking(job) };
    let (before, after) = (machine.job_delay(pool), machine.job_delay(pool));
    runtime.spawn(async move {
        pause(before).await;
        let output = job();
        pause(after).await;
        output
    })
}

async fn pause(delay: Duration) {
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
}
