//! The jobs that are under way: at most one for each partition's name, since a name is a folder.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::collections::{HashMap, HashSet};
use kelpie_host::threads::ThreadPool;
use kelpie_metadata::Image;
use kelpie_settings::DynamicSettings;
use kelpie_wire::{Offset, Str};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::copies::Copies;
use super::disposal::remove_strays;
use super::job::Job;
use super::step::{Step, Target};
use crate::ReplicaManager;
use crate::catalog::Replica;
use crate::manager::Unfinished;

/// So many partitions may hang in the same kind of work before any other has to wait.
const LEAST_THREADS: usize = 8;
/// A job is reported after this long, and again whenever its time has doubled.
const SLOW_AFTER: Duration = Duration::from_secs(10);

/// A topic's name and a partition's index.
pub(super) type Name = (Str, usize);

#[derive(Debug)]
pub(super) struct Jobs {
    replicas: Arc<ReplicaManager>,
    copies: Arc<Copies>,
    /// A pool for each kind of step, so that a failover queues behind neither deletions nor a large new topic.
    is_recovering: bool,
    opening: ThreadPool,
    roles: ThreadPool,
    deletion: ThreadPool,
    /// With one thread, so that no two remove the same folder.
    strays: ThreadPool,
    tasks: JoinSet<Outcome>,
    busy: HashMap<Name, Busy>,
    /// The causes of the removals of strays that are under way.
    sweeps: Vec<Range<Offset>>,
}

/// A partition that has a job.
#[derive(Debug)]
pub(super) struct Busy {
    /// The latest that is known for it. `None` if its topic is gone.
    pub(super) wanted: Option<Target>,
    /// Whether it needs another look once the job has ended.
    pub(super) is_outdated: bool,
    /// The records of the metadata that have called for the work.
    pub(super) cause: Range<Offset>,
}

impl Busy {
    /// Notes the latest target, for when the job has ended. Says whether it calls for anything new.
    pub(super) fn want(&mut self, wanted: Option<Target>, cause: Range<Offset>) -> bool {
        let is_news = match (&self.wanted, &wanted) {
            (Some(before), Some(now)) => before.differs_from(now),
            (before, now) => before.is_some() || now.is_some(),
        };
        if is_news {
            self.cause.end = cause.end;
        }
        (self.wanted, self.is_outdated) = (wanted, true);
        is_news
    }
}

/// A job that has ended.
pub(super) struct Finished {
    pub(super) name: Name,
    pub(super) job: Job,
    pub(super) replica: Replica,
}

enum Outcome {
    Partition(Finished),
    Strays(Range<Offset>),
}

impl Jobs {
    /// Logs are opened on `num.recovery.threads.per.data.dir` threads until [`Self::end_recovery`].
    pub(super) fn new(replicas: &Arc<ReplicaManager>) -> Self {
        let threads = recovery_threads(replicas, &replicas.in_force());
        Self {
            replicas: Arc::clone(replicas),
            copies: Arc::default(),
            opening: ThreadPool::new("opening", threads),
            roles: ThreadPool::new("roles", threads.max(LEAST_THREADS)),
            deletion: ThreadPool::new("deletion", threads.max(LEAST_THREADS)),
            strays: ThreadPool::new("deletion", 1),
            tasks: JoinSet::new(),
            busy: HashMap::default(),
            sweeps: Vec::new(),
            is_recovering: true,
        }
    }

    pub(super) fn end_recovery(&mut self) {
        self.is_recovering = false;
        self.resize_pools(&self.replicas.in_force());
    }

    pub(super) fn resize_pools(&self, in_force: &DynamicSettings) {
        let threads = recovery_threads(&self.replicas, in_force);
        self.opening.resize(if self.is_recovering { threads } else { threads.max(LEAST_THREADS) });
        self.roles.resize(threads.max(LEAST_THREADS));
        self.deletion.resize(threads.max(LEAST_THREADS));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(super) fn busy(&mut self, name: &Name) -> Option<&mut Busy> {
        self.busy.get_mut(name)
    }

    /// Frees the name of a job that has ended.
    pub(super) fn release(&mut self, name: &Name) -> Busy {
        self.busy.remove(name).expect("a job keeps its partition busy")
    }

    /// What is under way, with the partitions of one topic and one cause counted once.
    pub(super) fn unfinished(&self) -> Vec<Unfinished> {
        let work = |topic, cause: &Range<Offset>| Unfinished { topic, cause: cause.clone() };
        let partitions = self.busy.iter().map(|((topic, _), busy)| work(Some(topic.clone()), &busy.cause));
        let sweeps = self.sweeps.iter().map(|cause| work(None, cause));
        partitions.chain(sweeps).collect::<HashSet<_>>().into_iter().collect()
    }

    pub(super) fn start(&mut self, name: Name, job: Job, busy: Busy) {
        let pool = match job.step {
            Step::Open { .. } => self.opening.clone(),
            Step::TakeRole | Step::Refuse => self.roles.clone(),
            Step::DropTopic(_) | Step::MoveAway(_) => self.deletion.clone(),
        };
        let (replicas, copies) = (Arc::clone(&self.replicas), Arc::clone(&self.copies));
        self.busy.insert(name.clone(), busy);
        let ((begun, has_begun), (partition, step)) = (oneshot::channel::<()>(), (name.clone(), job.step));
        let work = move || {
            drop(begun);
            let replica = job.run(&replicas, &copies);
            Outcome::Partition(Finished { name, job, replica })
        };
        self.tasks.spawn(async move {
            tokio::select! {
                outcome = pool.run(work) => outcome,
                never = report_if_slow(partition, step, has_begun) => match never {},
            }
        });
    }

    /// Starts removing what was once set aside of the topics that have been deleted.
    pub(super) fn remove_strays(&mut self, image: &Arc<Image>, cause: Range<Offset>) {
        let (pool, replicas, image) = (self.strays.clone(), Arc::clone(&self.replicas), Arc::clone(image));
        self.sweeps.push(cause.clone());
        self.tasks.spawn(async move {
            pool.run(move || remove_strays(&image, replicas.directories())).await;
            Outcome::Strays(cause)
        });
    }

    /// Waits until a job ends, and gives it if it was a partition's. Nothing is lost if this is cancelled.
    pub(super) async fn next(&mut self) -> Option<Finished> {
        match self.tasks.join_next().await {
            Some(Ok(Outcome::Partition(finished))) => Some(finished),
            Some(Ok(Outcome::Strays(cause))) => {
                self.sweeps.retain(|sweep| *sweep != cause);
                None
            }
            Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // There is none, or the runtime is shutting down.
            Some(Err(_)) | None => std::future::pending().await,
        }
    }
}

/// Names a partition whose job has been running for long, since its clients are told only to try again.
async fn report_if_slow((topic, index): Name, step: Step, has_begun: oneshot::Receiver<()>) -> Infallible {
    // It ends when the job drops the sender.
    let _ = has_begun.await;
    let mut waited = Duration::ZERO;
    loop {
        let pause = waited.max(SLOW_AFTER);
        sleep(pause).await;
        waited += pause;
        let (partition, seconds) = (format!("{topic}-{index}"), waited.as_secs());
        tracing::warn!(%partition, ?step, seconds, "the partition is still waiting for its disk");
    }
}

fn recovery_threads(replicas: &ReplicaManager, in_force: &DynamicSettings) -> usize {
    in_force.recovery_threads_per_dir * replicas.settings().log_dirs.len()
}
