//! A limit on how many threads one kind of work may take, so that no kind can starve another.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use super::background::Background;
use super::blocking::{joined, spawn_blocking_on};
use super::permits::Permits;
use crate::clock;

tokio::task_local! {
    static BUSY: Cell<Duration>;
}

/// Says how long threads spent on `work`, in its own task and in pools. Waiting does not count.
pub async fn timed<T>(mut work: Pin<&mut impl Future<Output = T>>) -> (T, Duration) {
    let counting = poll_fn(move |context| {
        let (start, progress) = (clock::now(), work.as_mut().poll(context));
        BUSY.with(|total| total.set(total.get() + clock::since(start)));
        progress.map(|output| (output, BUSY.with(Cell::get)))
    });
    BUSY.scope(Cell::default(), counting).await
}

/// Runs a job that computes for long, outside any pool. It may [give way](super::give_way) to other threads.
pub async fn apart<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    run_timed(&Handle::current(), "blocking", move || {
        let _background = Background::enter();
        job()
    })
    .await
}

async fn run_timed<T: Send + 'static>(
    runtime: &Handle,
    pool: &'static str,
    job: impl FnOnce() -> T + Send + 'static,
) -> T {
    let running = spawn_blocking_on(runtime, pool, move || {
        let start = clock::now();
        (job(), clock::since(start))
    });
    let (output, busy) = joined(running).await;
    // There is none unless the task is being timed.
    let _ = BUSY.try_with(|total| total.set(total.get() + busy));
    output
}

/// Runs so many jobs at once, first come first served. Its clones share that limit.
#[derive(Debug, Clone)]
pub struct ThreadPool {
    name: &'static str,
    threads: Arc<Permits>,
    runtime: Handle,
    is_background: bool,
}

impl ThreadPool {
    /// The threads are the current runtime's, which starts them on demand and ends them when they are idle.
    pub fn new(name: &'static str, threads: usize) -> Self {
        Self { name, threads: Arc::new(Permits::new(threads)), runtime: Handle::current(), is_background: false }
    }

    /// One for jobs that compute for long. They may [give way](super::give_way) to other threads.
    pub fn background(name: &'static str, threads: usize) -> Self {
        Self { is_background: true, ..Self::new(name, threads) }
    }

    /// Changes the limit, for its clones too. No job is interrupted.
    pub fn resize(&self, threads: usize) {
        self.threads.resize(threads);
    }

    /// Runs a job and gives its result. One that has begun runs to its end even if the caller is dropped.
    pub async fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let (thread, is_background) = (self.threads.take().await, self.is_background);
        run_timed(&self.runtime, self.name, move || {
            let _held = (thread, is_background.then(Background::enter));
            job()
        })
        .await
    }

    /// Runs a job that nobody waits for. It may be called from any thread, and the job outlives the caller's event loop.
    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.spawn_boxed(Box::new(job));
    }

    /// As [`Self::spawn`], but no sooner than `time`. It takes no thread until then.
    pub fn spawn_at(&self, time: Instant, job: impl FnOnce() + Send + 'static) {
        if time <= clock::now() {
            return self.spawn(job);
        }
        let pool = self.clone();
        self.runtime.spawn(async move {
            tokio::time::sleep_until(time.into()).await;
            pool.spawn(job);
        });
    }

    fn spawn_boxed(&self, job: Box<dyn FnOnce() + Send>) {
        match self.threads.try_take() {
            Some(thread) => {
                let is_background = self.is_background;
                spawn_blocking_on(&self.runtime, self.name, move || {
                    let _held = (thread, is_background.then(Background::enter));
                    job();
                });
            }
            None => {
                let pool = self.clone();
                self.runtime.spawn(async move { pool.run(job).await });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_full_pool_holds_up_its_own_jobs_and_no_others() {
        let (full, other) = (ThreadPool::new("full", 1), ThreadPool::new("other", 1));
        let ((release, released), (finish, mut finished)) = (mpsc::channel(), oneshot::channel());
        full.spawn(move || released.recv().unwrap());
        full.spawn(move || finish.send(()).unwrap());
        assert_eq!(other.run(|| 7).await, 7);
        assert!(finished.try_recv().is_err());
        release.send(()).unwrap();
        finished.await.unwrap();
    }
}
